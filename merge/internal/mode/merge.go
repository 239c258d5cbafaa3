package mode

import (
	"context"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// merge updates the rows that match by key, and inserts the others.
func merge(ctx context.Context, w *write.Writer) (write.Operation, error) {
	staged, err := w.ReadKeyed(ctx)
	if err != nil {
		return write.Operation{}, err
	}
	return mergeOperation(w, w.Plan.Load.Spec.Key), w.Remembering(ctx, staged, func(record *remembered.Record) error {
		env, others, err := mergeEnv(ctx, w, staged)
		if err != nil {
			return err
		}
		return runMerge(ctx, w, env, others, upsert.New(w.MergeRules(staged), staged, record).Run)
	})
}

// mergeOperation describes a merge on some columns, which readers of the changes take for the key.
func mergeOperation(w *write.Writer, key []string) write.Operation {
	return write.Operation{
		Parameters: mergeParameters(w.Plan.Load.Spec, key),
		Metrics:    func(written *write.Written) map[string]int64 { return mergeMetrics(written, w.Plan.Started) },
	}
}

// mergeEnv finds the files that the events concern, and the others if the new schema may outdate them.
func mergeEnv(
	ctx context.Context, w *write.Writer, staged *events.Staged,
) (env upsert.Env, others []protocol.Add, err error) {
	p := w.Plan
	env = upsert.Env{
		CouldMatch:    w.CouldMatch(staged),
		Rewriter:      w.Rewriter,
		ChangeRefusal: protocol.CheckChange(p.Protocol, p.Metadata),
	}
	if p.HasChangeFeed() {
		env.Changes = w.StartChanges
	}
	concerns := env.CouldMatch
	if p.Load.Spec.DeleteMissing || len(staged.Truncates) > 0 {
		concerns = func(protocol.Add) bool { return true }
	}
	env.Files, others, err = w.Files(ctx, concerns)
	w.Result.Txn.ReadFiles(env.Files...)
	w.Result.Txn.ReadWhere(concerns)
	return env, others, err
}

func runMerge(
	ctx context.Context, w *write.Writer, env upsert.Env, others []protocol.Add,
	run func(context.Context, upsert.Env) (upsert.Counts, error),
) (err error) {
	env.Sink = w.Out.NewSink(w.Spill, w.Out.Layout)
	w.Result.Counts, err = run(ctx, env)
	if err := env.Sink.Close(ctx, err); err != nil {
		return err
	}
	warnOfPlaceholders(w, w.Result.Counts.Unavailable)
	return w.RewriteOutdated(ctx, others)
}

func warnOfPlaceholders(w *write.Writer, rows int64) {
	if rows > 0 {
		w.Log.Warn("new rows with null in the place of %s, since the table has no earlier value for their key: %d; "+
			"unless the key has changed, an older event that arrives later fills it in, "+
			"and REPLICA IDENTITY FULL makes PostgreSQL send all values",
			events.Placeholder, rows)
	}
}

// mergeParameters spells the job as the clauses of Spark's MERGE.
func mergeParameters(spec *job.Spec, key []string) map[string]string {
	type clause struct {
		Predicate string `json:"predicate,omitempty"`
		Action    string `json:"actionType"`
	}
	quoted := enforce.Backquote
	var equalities []string
	for _, name := range key {
		equalities = append(equalities, "target."+quoted(name)+" <=> source."+quoted(name))
	}
	matched, bySource := []clause{}, []clause{}
	if marker := spec.DeleteWhen; marker != nil {
		values := strings.Trim(table.Parameter(marker.Values), "[]")
		matched = append(matched, clause{"source." + quoted(marker.Column) + " IN (" + values + ")", "delete"})
	}
	if !spec.InsertOnly {
		update := clause{Action: "update"}
		if spec.IsOrdered() {
			update.Predicate = orderOf("source", spec.OrderBy) + " >= " + orderOf("target", spec.OrderBy)
		}
		matched = append(matched, update)
	}
	if spec.DeleteMissing {
		bySource = append(bySource, clause{Action: "delete"})
	}
	return map[string]string{
		"predicate":                    table.Parameter([]string{strings.Join(equalities, " AND ")}),
		"matchedPredicates":            table.Parameter(matched),
		"notMatchedPredicates":         table.Parameter([]clause{{Action: "insert"}}),
		"notMatchedBySourcePredicates": table.Parameter(bySource),
	}
}

// orderOf spells one side's order columns, several as a row.
func orderOf(side string, names []string) string {
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = side + "." + enforce.Backquote(name)
	}
	if len(columns) == 1 {
		return columns[0]
	}
	return "(" + strings.Join(columns, ", ") + ")"
}

func mergeMetrics(w *write.Written, started time.Time) map[string]int64 {
	readded := make(map[string]bool, len(w.Replaced.Readded))
	for _, add := range w.Replaced.Readded {
		readded[add.Path] = true
	}
	var oldVectors, updatedVectors int64
	for _, add := range w.Replaced.Removed {
		if add.DeletionVector == nil {
			continue
		}
		oldVectors++
		if readded[add.Path] {
			updatedVectors++
		}
	}
	c := w.Counts
	removedFiles, removedBytes := w.Removed()
	return map[string]int64{
		"numSourceRows":                          c.Source,
		"numTargetRowsInserted":                  c.Inserted,
		"numTargetRowsUpdated":                   c.Updated,
		"numTargetRowsDeleted":                   c.Deleted,
		"numTargetRowsMatchedUpdated":            c.Updated,
		"numTargetRowsMatchedDeleted":            c.Deleted - c.Missing,
		"numTargetRowsNotMatchedBySourceUpdated": 0,
		"numTargetRowsNotMatchedBySourceDeleted": c.Missing,
		"numTargetRowsCopied":                    w.Replaced.RowsCopied - c.UpdatedInPlace,
		"numTargetFilesAdded":                    int64(len(w.Adds)),
		"numTargetBytesAdded":                    output.TotalSize(w.Adds),
		"numTargetFilesRemoved":                  removedFiles,
		"numTargetBytesRemoved":                  removedBytes,
		"numTargetChangeFilesAdded":              int64(len(w.ChangeFiles)),
		"numTargetDeletionVectorsAdded":          int64(len(w.Replaced.Readded)),
		"numTargetDeletionVectorsRemoved":        oldVectors,
		"numTargetDeletionVectorsUpdated":        updatedVectors,
		"executionTimeMs":                        time.Since(started).Milliseconds(),
	}
}
