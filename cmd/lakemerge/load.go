package main

import (
	"context"
	"time"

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
func withJob(do action, cmd *command) *command {
	var job merge.Job
	for _, group := range option.Groups {
		var flags []flag
		for _, o := range group.Options {
			flags = append(flags, jobFlags(&job, o.Name)...)
		}
		cmd.groups = append(cmd.groups, flagGroup{group.Title, flags})
	}
	cmd.groups = append(cmd.groups, monitoringFlags)
	cmd.operands = []string{"TABLE", "SOURCE..."}
	cmd.failed = failedReport
	cmd.run = func(ctx context.Context, inv *invocation, operands []string) error {
		job.Table, job.Sources, job.Memory = operands[0], operands[1:], limitMemory(job.Memory)
		result := perform(ctx, do, job, inv.stderr)
		inv.report(result.Report)
		inv.record(result)
		return result.err
	}
	return cmd
}

func failedReport(table string, err error) any {
	return complete(merge.Report{Table: table, Status: merge.StatusFailed}, err)
}

// An outcome is what became of one job.
type outcome struct {
	// Name is the entry's, in a job file.
	Name string `json:"name"`
	*merge.Report
	err  error
	took time.Duration
}

type action func(context.Context, merge.Job) (*merge.Report, error)

// perform does a job, and shows its progress on a stream.
func perform(ctx context.Context, do action, job merge.Job, stderr *console.Stream) outcome {
	start, progress := time.Now(), console.StartProgress(stderr)
	defer progress.Stop()
	job.Progress = func(p merge.Progress) { progress.Update(p.Stage, p.Done, p.Total) }
	report, err := do(ctx, job)
	err = withoutSecrets(explainInterruption(ctx, err))
	return outcome{Report: complete(*report, err), err: err, took: time.Since(start)}
}

// record keeps an outcome for the metrics, and puts it in a structured log.
func (inv *invocation) record(o outcome) {
	inv.outcomes = append(inv.outcomes, o)
	inv.committed = inv.committed || o.Status == merge.StatusLoaded || o.Status == merge.StatusAltered
	inv.stderr.About(o.Name).Record("result", o.Table+": "+string(o.Status),
		console.Field{Name: "seconds", Value: o.took.Seconds()}, console.Field{Name: "report", Value: o.Report})
}

// complete gives a report the error as it is shown, and lists that are never null.
func complete(r merge.Report, err error) *merge.Report {
	r.Changes, r.Notes, r.Warnings, r.Error = orEmpty(r.Changes), orEmpty(r.Notes), orEmpty(r.Warnings), errorText(err)
	return &r
}
