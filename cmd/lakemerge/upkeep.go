package main

import (
	"context"
	"fmt"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

func upkeepCommands() []*command {
	return []*command{optimizeCommand(), vacuumCommand(), restoreCommand()}
}

// An upkeepResult is a whole report, the part of it that all upkeep has, and its lines for people.
type upkeepResult struct {
	report  any
	common  *upkeep.Report
	summary string
}

// withUpkeep completes a command that works on a table and prints a report. blank puts a report of the command's kind around the common part.
func withUpkeep(cmd *command, blank func(upkeep.Report) any, do func(context.Context, upkeep.Options) (upkeepResult, error)) *command {
	var options upkeep.Options
	cmd.operands = []string{"TABLE"}
	cmd.groups[0].flags = append(cmd.groups[0].flags, switchFlag("dry-run", "say what would be done, and change nothing", &options.DryRun))
	cmd.failed = func(table string, err error) any {
		return blank(upkeep.Report{Table: table, Status: merge.StatusFailed, Warnings: []string{}, Error: errorText(err)})
	}
	cmd.run = func(ctx context.Context, inv *invocation, _ []string) error {
		progress := console.StartProgress(inv.stderr)
		options.Table, options.Progress = inv.table, func(p merge.Progress) { progress.Update(p.Stage, p.Done, p.Total) }
		result, err := do(ctx, options)
		progress.Stop()
		if result.common == nil {
			return err
		}
		result.common.Error = errorText(explainInterruption(ctx, err))
		inv.committed = err == nil && !options.DryRun && result.common.Status != merge.StatusUnchanged
		for _, warning := range result.common.Warnings {
			inv.stderr.Message(console.Yellow, "warning", warning)
		}
		inv.stderr.Record("result", inv.table+": "+string(result.common.Status), console.Field{Name: "report", Value: result.report})
		if inv.json {
			inv.answer(result.report)
		} else if err == nil {
			inv.stdout.Printf("%s%s is at version %d.\n", result.summary, console.Escape(inv.table), *result.common.Version)
		}
		return err
	}
	return cmd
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
