package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

func loadCommand(inv *invocation) *cobra.Command {
	var job merge.Job
	cmd := &cobra.Command{
		Use:   "load TABLE SOURCE...",
		Short: "evolve the table's schema and load new files, in one commit",
		Long: `Evolves the table's schema and loads the files that it does not hold yet, in one
commit, so a rerun is safe. The first load creates the table. A SOURCE is a
file, a folder or a glob of Parquet, Arrow, Avro, CSV, JSON or Excel files.`,
		Example: `  # Append what is new in a folder
  lakemerge load lake/orders incoming/orders

  # Upsert a change feed on S3
  lakemerge load s3://lake/orders 's3://drop/orders/*.parquet' \
      --key id --order-by updated_at --delete-when op=D

  # Keep the history of a Debezium feed, as SCD type 2
  lakemerge load lake/users cdc/users --feed debezium --key id --mode scd2

  # Accept new columns, and no other change
  lakemerge load lake/orders incoming/orders --strict --on add=apply

  # Load a vendor's CSV files, and set the bad rows aside
  lakemerge load lake/prices drop/prices --cast 'price=decimal(10,2)' \
      --quarantine bad/prices`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			return inv.runAndReport(cmd.Context(), merge.Load, job, operands).err
		},
	}
	addJobFlags(cmd, &job)
	return cmd
}

// addJobFlags gives a command all the options of a job.
func addJobFlags(cmd *cobra.Command, job *merge.Job) {
	for _, group := range option.Groups(job) {
		for _, o := range group.Options {
			addFlags(cmd, group.Title, flag{o.Name, o.Value, o.Help, o.Set})
		}
	}
	addFlags(cmd, "Monitoring", metricsFlag())
}

// runAndReport runs a job on the operands TABLE and SOURCE..., and prints its report.
func (inv *invocation) runAndReport(
	ctx context.Context, do jobFunc, job merge.Job, operands []string,
) outcome {
	job.Table, job.Sources = operands[0], operands[1:]
	job.Memory = limitMemory(job.Memory)
	result := runJob(ctx, do, job, inv.stderr)
	inv.report(result.Report)
	inv.record(result)
	return result
}

// An outcome is what became of one job.
type outcome struct {
	// Name is the entry's, in a job file.
	Name string `json:"name"`
	*merge.Report
	err  error
	took time.Duration
}

// A jobFunc is merge.Load, merge.Plan or the like.
type jobFunc func(context.Context, merge.Job) (*merge.Report, error)

// runJob runs a job, and shows its progress on a stream.
func runJob(ctx context.Context, do jobFunc, job merge.Job, stderr *console.Stream) outcome {
	start := time.Now()
	progress := console.StartProgress(stderr)
	defer progress.Stop()
	job.Progress = func(p merge.Progress) { progress.Update(p.Stage, p.Done, p.Total) }
	job.UserMetadata = userMetadata()
	report, err := do(ctx, job)
	err = withoutSecrets(explainInterruption(ctx, err))
	return outcome{Report: reportForJSON(*report, err), err: err, took: time.Since(start)}
}

// userMetadata is no flag, since it names the scheduler's run and not the job.
func userMetadata() string { return os.Getenv("LAKEMERGE_USER_METADATA") }

// record keeps an outcome for the metrics, and puts it in a structured log.
func (inv *invocation) record(o outcome) {
	inv.outcomes = append(inv.outcomes, o)
	commits := []merge.Status{merge.StatusLoaded, merge.StatusAltered, merge.StatusDeleted}
	inv.committed = inv.committed || slices.Contains(commits, o.Status)
	inv.stderr.WithSubject(o.Name).Record("result", o.Table+": "+string(o.Status),
		console.Field{Name: "seconds", Value: o.took.Seconds()},
		console.Field{Name: "report", Value: o.Report})
}

// reportForJSON gives a report the error as it is shown, and lists that are never null.
func reportForJSON(r merge.Report, err error) *merge.Report {
	r.Changes = orEmpty(r.Changes)
	r.Notes = orEmpty(r.Notes)
	r.Warnings = orEmpty(r.Warnings)
	r.Error = errorText(err)
	return &r
}
