package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

// An upkeepResult is a whole report, the part of it that all upkeep has, and its lines for people.
type upkeepResult struct {
	report  any
	common  *upkeep.Report
	summary string
}

// An upkeepFunc does the work of optimize, vacuum or restore.
type upkeepFunc func(context.Context) (upkeepResult, error)

// withUpkeep gives a command --dry-run, and has it fill in the options, do its work and print the report.
func withUpkeep(inv *invocation, cmd *cobra.Command, options *upkeep.Options, do upkeepFunc) *cobra.Command {
	addFlags(cmd, ownGroup, switchFlag("dry-run", "say what would be done, and change nothing", &options.DryRun))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return inv.runUpkeep(cmd.Context(), options, do) }
	return cmd
}

func (inv *invocation) runUpkeep(ctx context.Context, options *upkeep.Options, do upkeepFunc) error {
	progress := console.StartProgress(inv.stderr)
	options.Table = inv.table
	options.Progress = func(p merge.Progress) { progress.Update(p.Stage, p.Done, p.Total) }
	result, err := do(ctx)
	progress.Stop()
	common := result.common
	if common == nil {
		return err
	}
	common.Error = errorText(explainInterruption(ctx, err))
	inv.committed = err == nil && !options.DryRun && common.Status != merge.StatusUnchanged
	for _, warning := range common.Warnings {
		inv.stderr.Warn(warning)
	}
	inv.stderr.Record("result", inv.table+": "+string(common.Status),
		console.Field{Name: "report", Value: result.report})
	if inv.json {
		inv.printJSON(result.report)
	} else if err == nil {
		inv.stdout.Printf("%s%s is at version %d.\n",
			result.summary, console.Escape(inv.table), *common.Version)
	}
	return err
}

// didOrWould picks the verb for a report.
func didOrWould(r upkeep.Report, did, would string) string {
	if r.Status == merge.StatusPlanned {
		return "Would " + would
	}
	return did
}

// filesText spells a number of files and their size, as in "12 files (1.5MiB)".
func filesText[N int | int64](count N, bytes int64) string {
	return fmt.Sprintf("%s (%s)", console.Count(count, "file"), storage.FormatSize(bytes))
}

func optimizeCommand(inv *invocation) *cobra.Command {
	var options upkeep.OptimizeOptions
	cmd := &cobra.Command{
		Use:   "optimize TABLE",
		Short: "join small data files, and purge deletion vectors",
		Long: `Replaces each partition's files of under half the target size, and those with
deletion vectors, by full files, in one commit that changes no row. Large row
groups are copied as they are stored. The old files stay until a vacuum.`,
		Example: `  # Compact a table
  lakemerge optimize lake/orders

  # See what larger files would take
  lakemerge optimize s3://lake/orders --target-file-size 1GiB --dry-run`,
	}
	addFlags(cmd, ownGroup,
		loadFlag("target-file-size", option.Size(&options.TargetFileSize)),
		loadFlag("memory", option.Size(&options.Memory)),
		loadFlag("temp-dir", option.String(&options.TempDir)),
	)
	return withUpkeep(inv, cmd, &options.Options, func(ctx context.Context) (upkeepResult, error) {
		options.Memory = limitMemory(options.Memory)
		r, err := upkeep.Optimize(ctx, options)
		return upkeepResult{r, &r.Report, optimizeSummary(r)}, err
	})
}

func optimizeSummary(r *upkeep.OptimizeReport) string {
	if r.Status == merge.StatusUnchanged {
		return "Nothing to compact. "
	}
	removed := filesText(r.Files.Removed, r.Bytes.Removed)
	added := filesText(r.Files.Added, r.Bytes.Added)
	if r.Status == merge.StatusPlanned {
		added = "about " + added
	}
	text := fmt.Sprintf("%s %s by %s", didOrWould(r.Report, "Replaced", "replace"), removed, added)
	if r.Partitions > 1 {
		text += " in " + console.Count(r.Partitions, "partition")
	}
	if r.RowsPurged > 0 {
		text += ", without " + console.Count(r.RowsPurged, "deleted row")
	}
	return text + ".\n"
}

func vacuumCommand(inv *invocation) *cobra.Command {
	var vacuum upkeep.VacuumOptions
	cmd := &cobra.Command{
		Use:   "vacuum TABLE",
		Short: "delete files that are no longer needed, and the expired log",
		Long: `Deletes the files that no version within the retention needs, what crashed runs
have left, and the part of the log that is past delta.logRetentionDuration.
Versions older than the retention may no longer be read or restored.`,
		Example: `  # List what would go
  lakemerge vacuum lake/orders --dry-run

  # Keep a month of versions
  lakemerge vacuum s3://lake/orders --retain 30d`,
	}
	addFlags(cmd, ownGroup,
		flag{"retain", "TIME", "keep what was in use within this time, such as 168h or 7d " +
			"(default: the table's retention)", optionalTime(&vacuum.Retain)},
		switchFlag("force", "allow a --retain below the table's retention", &vacuum.Force),
		flag{"forget-deletes", "TIME", "forget the deletes that were loaded longer ago than this, such as 90d; " +
			"0s forgets all", optionalTime(&vacuum.ForgetDeletes)},
	)
	return withUpkeep(inv, cmd, &vacuum.Options, func(ctx context.Context) (upkeepResult, error) {
		limitMemory(0)
		r, err := upkeep.Vacuum(ctx, vacuum)
		return upkeepResult{r, &r.Report, vacuumSummary(r)}, err
	})
}

// optionalTime leaves its target nil unless the flag is given.
func optionalTime(target **time.Duration) option.Setter {
	return func(value string) error {
		length, err := option.ParseDuration(value)
		*target = &length
		return err
	}
}

func vacuumSummary(r *upkeep.VacuumReport) string {
	if r.Status == merge.StatusUnchanged {
		return "Nothing to delete. "
	}
	var text strings.Builder
	if r.Forgotten > 0 || r.Files.Total == 0 {
		fmt.Fprintf(&text, "%s %s.\n", didOrWould(r.Report, "Forgot", "forget"), console.Count(r.Forgotten, "delete"))
	}
	if r.Files.Total == 0 {
		return text.String()
	}
	if r.Status == merge.StatusPlanned {
		for _, path := range r.Paths {
			text.WriteString(console.Escape(path) + "\n")
		}
	}
	kinds := amounts(
		amount{int64(r.Files.Data), "of data"},
		amount{int64(r.Files.Temporary), "temporary"},
		amount{int64(r.Files.Ledger), "of the ledger"},
		amount{int64(r.Files.Log), "of the log"},
	)
	fmt.Fprintf(&text, "%s %s: %s.\n", didOrWould(r.Report, "Deleted", "delete"),
		filesText(r.Files.Total, r.Bytes), strings.Join(kinds, ", "))
	return text.String()
}

func restoreCommand(inv *invocation) *cobra.Command {
	var options upkeep.Options
	var version *int64
	var catalog string
	cmd := &cobra.Command{
		Use:   "restore TABLE",
		Short: "go back to an earlier version, in a new commit",
		Long: `Gives the table the rows, schema and properties of an earlier version, in one
new commit. The record of loaded files goes back too, so the next load takes
the undone files again, unless they are taken out of the sources.`,
		Example: `  # Undo all after version 41
  lakemerge restore lake/orders --version 41

  # Check that a version can still be restored
  lakemerge restore s3://lake/orders --version 7 --dry-run`,
	}
	addFlags(cmd, ownGroup,
		countFlag("version", "the version to go back to (required)", &version),
		loadFlag("catalog", option.String(&catalog)),
	)
	return withUpkeep(inv, cmd, &options, func(ctx context.Context) (upkeepResult, error) {
		if version == nil {
			return upkeepResult{}, usagef("restore needs --version N, the version to go back to; " +
				"lakemerge history lists them")
		}
		limitMemory(0)
		r, err := upkeep.Restore(ctx, upkeep.RestoreOptions{
			Options: options, Version: *version, UserMetadata: userMetadata(), Catalog: catalog,
		})
		return upkeepResult{r, &r.Report, catalogSummary(r.Catalog) + restoreSummary(r)}, err
	})
}

func restoreSummary(r *upkeep.RestoreReport) string {
	if r.Status == merge.StatusUnchanged {
		return fmt.Sprintf("Nothing differs from version %d. ", r.RestoredVersion)
	}
	text := fmt.Sprintf("%s version %d: %s back, %s out",
		didOrWould(r.Report, "Restored", "restore"), r.RestoredVersion,
		filesText(r.Files.Added, r.Bytes.Added), filesText(r.Files.Removed, r.Bytes.Removed))
	if r.Metadata {
		text += ", with its schema and properties"
	}
	lines := []string{text + "."}
	if len(r.Sources) > 0 {
		lines = append(lines,
			"What was last loaded from these is out, and comes back only if a load still finds it:")
	}
	for _, uri := range firstFiles(r.Sources) {
		lines = append(lines, "  "+console.Escape(uri))
	}
	return strings.Join(lines, "\n") + "\n"
}
