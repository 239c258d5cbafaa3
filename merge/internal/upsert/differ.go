package upsert

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
)

func (m *Merge) checkFixed(at *rowGroup, p *patch) error {
	for _, leaf := range m.rules.Fixed {
		_, different, err := at.compare(p, leaf)
		if err != nil {
			return err
		}
		if len(different) > 0 {
			return p.with(different).blame(&column.ValueError{
				Column: m.table.Leaves[leaf].Name(), Value: "the value",
				Problem: "is not the stored one, and an identity column is never updated; " +
					"leave the column out with --exclude",
			})
		}
	}
	return nil
}

// sortOut splits a patch's rows into those that stay the same, that change within their partition,
// and that leave it.
func (m *Merge) sortOut(ctx context.Context, at *rowGroup, p *patch) (same, changed, leaving []patchRow, err error) {
	changed, leaving, err = m.differing(ctx, at, p, m.table.PartitionLeaves)
	if err == nil && !m.rules.AllChange {
		same, changed, err = m.differing(ctx, at, p.with(changed), m.cheapestFirst(at.file))
	}
	return same, changed, leaving, err
}

// differing splits a patch's rows by whether they change any of the leaves.
// It stops reading once all differ.
func (m *Merge) differing(
	ctx context.Context, at *rowGroup, p *patch, leaves []int,
) (same, different []patchRow, err error) {
	same = p.rows
	for i, leaf := range leaves {
		if err := context.Cause(ctx); err != nil {
			return nil, nil, err
		}
		// The first few leaves often tell, so they are fetched in runs that double.
		if i&(i+1) == 0 {
			at.expect(leaves[i:min(2*i+1, len(leaves))], p.mayChange)
		}
		var more []patchRow
		if same, more, err = at.compareStated(p.with(same), leaf); err != nil {
			return nil, nil, err
		}
		if different == nil {
			different = more
		} else {
			different = append(different, more...)
		}
		if len(same) == 0 {
			break
		}
	}
	return same, different, nil
}

// cheapestFirst orders the data leaves so that those the file lacks, which cost no read, come first.
func (m *Merge) cheapestFirst(f *lake.DataFile) []int {
	leaves := slices.Clone(m.table.DataLeaves)
	slices.SortStableFunc(leaves, func(a, b int) int {
		return cmp.Compare(min(f.Feeds[a].From, 0), min(f.Feeds[b].From, 0))
	})
	return leaves
}

// isFixedByKey reports whether a match means that a leaf is the same.
// Equal floats, and nulls in a struct, may differ.
func (m *Merge) isFixedByKey(leaf int) bool {
	l := m.table.Leaves[leaf]
	return len(l.Path) == 1 && !l.Type.Kind.IsFloating() && slices.Contains(m.staged.Keys, leaf)
}

// mayChange reports whether only the stored values can tell if the patch changes a leaf.
func (p *patch) mayChange(leaf int) bool {
	return len(p.rows) > 0 && p.touches(leaf) && !p.merge.isFixedByKey(leaf)
}
