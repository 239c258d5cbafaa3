package upsert

import (
	"context"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
)

// foresee tells what applyTo would write for a file. It only compares, and leaves all as it is.
func (m *Merge) foresee(ctx context.Context, env Env, t *target, f *lake.DataFile) (rewrite.Forecast, error) {
	staying := f.LiveCount() - int64(t.deleted.GetCardinality())
	if m.rules.DeleteMissing {
		staying = int64(t.kept.GetCardinality())
	}
	changed, leaving, err := m.countChanges(ctx, t, f)
	staying -= leaving
	changes := changed > 0 || staying < f.LiveCount()
	outdated := env.Rewriter.IsOutdated(f)

	var forecast rewrite.Forecast
	if changed > 0 && m.movesAll(env.Rewriter.UseVectors && !outdated) {
		staying -= changed
		forecast.Moved = m.sink
	}
	if changes {
		forecast.Changes = m.changes
	}
	forecast.Readded = staying > 0 && (changes || outdated)
	return forecast, err
}

// countChanges counts the matched rows of a file that change within its partition, and that leave it.
func (m *Merge) countChanges(ctx context.Context, t *target, f *lake.DataFile) (changed, leaving int64, _ error) {
	err := m.eachPatch(t, f, func(_ *window, at *rowGroup, p *patch) error {
		_, within, beyond, err := m.sortOut(ctx, at, p)
		changed += int64(len(within))
		leaving += int64(len(beyond))
		return err
	})
	return changed, leaving, err
}
