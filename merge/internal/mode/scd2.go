package mode

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// keepHistory closes the versions that events replace, and inserts the new ones.
func keepHistory(ctx context.Context, w *write.Writer) (write.Operation, error) {
	operation := mergeOperation(w, append(slices.Clone(w.Plan.Load.Spec.Key), scd2.Columns(w.Plan.Schema)[0]))
	operation.Parameters["scdType"] = "2"
	staged, err := w.ReadKeyed(ctx)
	if err != nil {
		return operation, err
	}
	return operation, w.Remembering(ctx, staged, func(record *remembered.Record) error {
		env, others, err := mergeEnv(ctx, w, staged)
		if err != nil {
			return err
		}
		return runMerge(ctx, w, env, others, func(ctx context.Context, env upsert.Env) (upsert.Counts, error) {
			return scd2.Load{
				Staged: staged, Record: record, Now: w.Plan.Load.LoadedAt.UnixMicro(),
				CloseMissing: w.Plan.Load.Spec.DeleteMissing, Rules: w.MergeRules(staged), Env: env,
			}.Run(ctx)
		})
	})
}
