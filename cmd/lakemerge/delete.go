package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

func deleteCommand(inv *invocation) *cobra.Command {
	var d merge.Deletion
	cmd := &cobra.Command{
		Use:   "delete TABLE",
		Short: "delete the rows that match a condition",
		Long: `Deletes the rows for which a condition in Spark SQL is true, in one commit.
Earlier versions keep the rows until a vacuum erases their files.`,
		Example: `  # Count the rows first
  lakemerge delete lake/orders --where "email = 'ada@example.com'" --plan

  # Drop what is older than two years
  lakemerge delete lake/orders --where 'day < current_date - 730'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			apply := func(ctx context.Context, job merge.Job) (*merge.Report, error) {
				d.Table, d.Memory, d.Progress = inv.table, limitMemory(d.Memory), job.Progress
				d.UserMetadata = job.UserMetadata
				return merge.Delete(ctx, d)
			}
			result := runJob(cmd.Context(), apply, merge.Job{}, inv.stderr)
			inv.reportWith(result.Report, deleteSummary(result.Report))
			inv.record(result)
			return result.err
		},
	}
	addFlags(cmd, ownGroup,
		flag{"where", "EXPR", "delete the rows for which this is true", option.Condition(&d.Where)},
		switchFlag("plan", "count the rows, and change nothing", &d.DryRun),
		switchFlag("dry-run", "the same as --plan", &d.DryRun),
		loadFlag("memory", option.Size(&d.Memory)),
		loadFlag("temp-dir", option.String(&d.TempDir)),
	)
	addFlags(cmd, "Monitoring", metricsFlag())
	return cmd
}

func deleteSummary(r *merge.Report) string {
	table, rows := console.Escape(r.Table), console.Count(r.Rows.Deleted, "row")
	switch r.Status {
	case merge.StatusUnchanged:
		return fmt.Sprintf("No row matches. %s is at version %d.\n", table, *r.Version)
	case merge.StatusPlanned:
		return fmt.Sprintf("Would delete %s. %s is at version %d; nothing was written.\n", rows, table, *r.Version)
	case merge.StatusDeleted:
		return fmt.Sprintf("Deleted %s.\n%s is at version %d.\n", rows, table, *r.Version)
	default:
		return ""
	}
}
