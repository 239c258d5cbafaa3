package main

import (
	"context"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

func loadCommand() *command {
	return withJob(merge.Load, &command{
		name: "load", summary: "evolve the table's schema and load new files, in one commit",
		about: `Evolves the table's schema and loads the files that it does not hold yet, in one
commit. The first load creates the table. A SOURCE is a file, a folder or a glob
of Parquet, Arrow, CSV or JSON files.`,
		examples: []example{
			{"Append what is new in a folder", "lake/orders incoming/orders"},
			{"Upsert a change feed on S3", "s3://lake/orders 's3://drop/orders/*.parquet' \\\n      --key id --order-by updated_at --delete-when op=D"},
			{"Accept new columns, and no other change", "lake/orders incoming/orders --strict --on add=apply"},
			{"Load a spreadsheet's export", "lake/prices prices.csv --decimal , --cast 'price=decimal(10,2)'"},
		},
	})
}

// withJob completes a command that takes a job's options and prints its report.
func withJob(do func(context.Context, merge.Job) (*merge.Report, error), cmd *command) *command {
	var job merge.Job
	for _, group := range option.Groups {
		flags := make([]flag, len(group.Options))
		for i, o := range group.Options {
			flags[i] = flag{o.Name, o.Value, o.Help, func(value string) error { return o.Set(&job, value) }}
		}
		cmd.groups = append(cmd.groups, flagGroup{group.Title, flags})
	}
	cmd.operands = []string{"TABLE", "SOURCE..."}
	cmd.failed = func(table string, err error) any {
		return complete(merge.Report{Table: table, Status: merge.StatusFailed}, err)
	}
	cmd.run = func(ctx context.Context, inv *invocation, operands []string) error {
		progress := console.StartProgress(inv.stderr)
		job.Table, job.Sources, job.Memory = operands[0], operands[1:], limitMemory(job.Memory)
		job.Progress = func(p merge.Progress) { progress.Update(p.Stage, p.Done, p.Total) }
		report, err := do(ctx, job)
		progress.Stop()
		inv.committed = report.Status == merge.StatusLoaded
		inv.report(complete(*report, explainInterruption(ctx, err)))
		return err
	}
	return cmd
}

// complete gives a report the error as it is shown, and lists that are never null.
func complete(r merge.Report, err error) *merge.Report {
	r.Changes, r.Notes, r.Warnings, r.Error = orEmpty(r.Changes), orEmpty(r.Notes), orEmpty(r.Warnings), errorText(err)
	return &r
}
