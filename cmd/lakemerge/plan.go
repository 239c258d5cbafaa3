package main

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
)

func planCommand(inv *invocation) *cobra.Command {
	var job merge.Job
	var target downstream.Target
	cmd := &cobra.Command{
		Use:   "plan TABLE SOURCE...",
		Short: "show what a load would do, and write nothing",
		Long: `Shows what a load would do to the schema, and exits as the load would on that
decision. It takes the flags of load, writes nothing and needs only read access.`,
		Example: `  # See how new files would change the schema
  lakemerge plan lake/orders incoming/orders

  # Fail a check, with exit code 3, on any drift
  lakemerge plan lake/orders incoming/orders --strict --json

  # Prepare a warehouse for the change
  lakemerge plan lake/orders incoming/orders --ddl postgres --name public.orders`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			if target == (downstream.Target{}) {
				return inv.runAndReport(cmd.Context(), merge.Plan, job, operands).err
			}
			return inv.planWithScript(cmd.Context(), job, target, operands)
		},
	}
	addJobFlags(cmd, &job)
	addFlags(cmd, "Downstream", targetFlags("ddl", "print the change as SQL for", &target)...)
	return cmd
}

// planWithScript leaves standard output to the SQL for a change that would be made or is held,
// and reports on standard error.
func (inv *invocation) planWithScript(
	ctx context.Context, job merge.Job, target downstream.Target, operands []string,
) error {
	if err := checkTarget("ddl", target); err != nil {
		return err
	}
	var script string
	plan := func(ctx context.Context, job merge.Job) (*merge.Report, error) {
		report, err := merge.Plan(ctx, job)
		if err != nil && report.Status != merge.StatusHeld {
			return report, err
		}
		var scriptErr error
		if script, scriptErr = target.Planned(job, report); scriptErr != nil {
			report.Status = merge.StatusFailed
		}
		return report, cmp.Or(scriptErr, err)
	}
	stdout := inv.stdout
	inv.stdout = inv.stderr
	if inv.json {
		inv.stdout = console.NewStream(io.Discard)
	}
	result := inv.runAndReport(ctx, plan, job, operands)
	inv.stdout = stdout
	inv.answer(struct {
		*merge.Report
		DDL string `json:"ddl"`
	}{result.Report, script}, scriptFor(stdout, script))
	return result.err
}
