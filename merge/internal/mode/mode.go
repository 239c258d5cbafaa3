// Package mode holds the ways of loading.
package mode

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// A Mode is a way of loading.
type Mode struct {
	// Mode tells the earlier stages what it means for them.
	job.Mode
	write func(context.Context, *write.Writer) (write.Operation, error)
	// Resume, if set, does the work after a commit that a run which was cut off still owes.
	// It returns the URI of a manifest if it had to write one.
	Resume func(context.Context, *job.Spec, table.State, *job.Log) (manifest string, err error)
}

// Write makes a Mode a write.Mode.
func (m Mode) Write(ctx context.Context, w *write.Writer) (write.Operation, error) {
	return m.write(ctx, w)
}

// modes is the one table of modes. A new one goes last: a job that names none gets the first that suits its key,
// and a past commit counts as made by the first with its Operation.
var modes = []Mode{
	{job.Mode{Name: "append", Operation: "WRITE", Rows: job.ToTable, OnlyAdds: true}, appendRows, nil},
	{job.Mode{Name: "merge", Operation: "MERGE", Key: job.KeyRequired, Rows: job.ToTable, Updates: true}, merge, nil},
	{job.Mode{Name: "schema", Operation: "UPDATE SCHEMA", Key: job.KeyOptional, Rows: job.NotRead}, evolveSchema, nil},
	{job.Mode{Name: "overwrite", Operation: "WRITE", Rows: job.ToTable, Replaces: job.AllRows}, overwrite, nil},
	{job.Mode{Name: "overwrite-partitions", Operation: "WRITE", Rows: job.ToTable, Replaces: job.Partitions},
		overwritePartitions, nil},
	{job.Mode{Name: "recreate", Operation: replaceTable, Rows: job.ToTable, Replaces: job.RowsAndSchema},
		overwrite, nil},
	{job.Mode{Name: "stage", Operation: "STAGE", Key: job.KeyOptional, Rows: job.ToStageDir}, stageRows, resumeStage},
	{job.Mode{Name: "scd2", Operation: "MERGE", Key: job.KeyRequired, Rows: job.ToTable, Updates: true,
		KeepsHistory: true}, keepHistory, nil},
}

const replaceTable = "CREATE OR REPLACE TABLE AS SELECT"

// All describes every mode.
func All() []job.Mode {
	all := make([]job.Mode, len(modes))
	for i, m := range modes {
		all[i] = m.Mode
	}
	return all
}

// Named describes the mode of a name. It is the zero Mode for any other.
func Named(name string) job.Mode {
	for _, m := range modes {
		if m.Name == name {
			return m.Mode
		}
	}
	return job.Mode{}
}

// Of returns the mode that a spec has chosen from All.
func Of(spec *job.Spec) Mode { return modes[slices.Index(All(), spec.Mode)] }
