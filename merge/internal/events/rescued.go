package events

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// IsRescued reports whether a leaf holds rescued values, which an event updates one by one.
func (r *Rules) IsRescued(leaf int) bool { return slices.Contains(r.Rescued, leaf) }

// UpdateRescued returns a row's rescued values after an event of some shape. Each follows its
// column: it stays if the event leaves that alone, and else gives way. One that has no column stays
// until an event has all the others. Nil stands for null.
func (s *Staged) UpdateRescued(stored, incoming []byte, shape *Shape) []byte {
	if shape.Clears {
		incoming = nil
	}
	schema, own := s.Table.Schema, len(s.Table.Leaves)-s.Table.Hidden
	keeps := func(key string) bool {
		if path := reshape.Find(schema, key); path != nil && !rescued.IsName(key) {
			first, end := reshape.Leaves(schema, path)
			return !slices.Contains(shape.Lacks[first:end], false)
		}
		return s.isPartial(shape.Lacks[:own])
	}
	takes := func(key string) bool { return !shape.Late || !keeps(key) }
	return rescued.Update(stored, incoming, keeps, takes)
}
