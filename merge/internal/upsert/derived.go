package upsert

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/events"
)

// A derived leaf, such as one of lineage, has new values in every load. They go into the rows that change, and
// never make one change.

// derives reports whether any of some shapes derives a leaf.
func derives(shapes []*events.Shape, leaf int) bool {
	return slices.ContainsFunc(shapes, func(s *events.Shape) bool { return s.Bindings[leaf].Derived() })
}

// derivesAny reports whether a source derives one of some leaves.
func (m *Merge) derivesAny(leaves []int) bool {
	return slices.ContainsFunc(leaves, func(leaf int) bool { return derives(m.staged.All, leaf) })
}

// compareStated is compare, where a row counts as the same if its last source derives the leaf.
func (s *rowGroup) compareStated(p *patch, leaf int) (same, different []patchRow, err error) {
	if !derives(p.inUse, leaf) {
		return s.compare(p, leaf)
	}
	stated := p.only(func(row patchRow) bool {
		shape := p.merge.staged.All[p.shapes[row.end-1]]
		return !shape.Bindings[leaf].Derived()
	})
	_, different, err = s.compare(stated, leaf)
	if len(different) == 0 {
		return p.rows, nil, err
	}
	return p.only(func(row patchRow) bool {
		_, differs := slices.BinarySearchFunc(different, row, byPosition)
		return !differs
	}).rows, different, nil
}

// leafPatch returns the patch of one leaf in a window of a file that is copied.
func (m *Merge) leafPatch(t *target, w *window, leaf int) (*patch, error) {
	p, err := m.patchOf(w)
	if err != nil || !derives(p.inUse, leaf) {
		return p, err
	}
	return p.only(func(row patchRow) bool { return t.edited.Contains(uint64(row.position)) }), nil
}

// only returns the patch for the rows that a test picks.
func (p *patch) only(picks func(patchRow) bool) *patch {
	var rows []patchRow
	for _, row := range p.rows {
		if picks(row) {
			rows = append(rows, row)
		}
	}
	return p.with(rows)
}
