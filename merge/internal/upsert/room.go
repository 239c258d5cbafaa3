package upsert

import (
	"context"

	"github.com/lakemerge/lakemerge/lake"
)

// needsAdd reports whether applyTo would add a file again, as a copy or with a deletion vector.
// It only compares, and leaves all as it is.
func (m *Merge) needsAdd(ctx context.Context, env Env, t *target, f *lake.DataFile) (bool, error) {
	live := f.LiveCount()
	staying := live - int64(t.deleted.GetCardinality())
	if m.rules.DeleteMissing {
		staying = int64(t.kept.GetCardinality())
	}
	outdated := env.Rewriter.IsOutdated(f)
	moveAll := m.movesAll(env.Rewriter.UseVectors && !outdated)
	at := &rowGroup{file: f}
	defer at.close()
	expectUpdatedGroups(t, f)
	for _, w := range t.windows {
		p, err := m.patchOf(w)
		if err != nil {
			return false, err
		}
		at.turnTo(w.group)
		_, changed, leaving, err := m.sortOut(ctx, at, p, moveAll)
		if err != nil {
			return false, err
		}
		if len(changed) > 0 {
			return true, nil
		}
		staying -= int64(len(leaving))
	}
	return staying > 0 && (outdated || staying < live), nil
}
