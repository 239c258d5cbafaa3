package scd2

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// updateRescued returns a row that has the rescued values after an event of this load.
func (r *replay) updateRescued(leaf int, event int32, shape *events.Shape) int32 {
	view, before := r.views[leaf], r.state[leaf]
	after := r.Staged.UpdateRescued(rescued.At(view, int(before)), rescued.At(view, int(event)), shape)
	return r.rowWithRescued(leaf, after, before, event)
}

// applyStoredRescued follows applyStored. A rescued value goes with its column, so it is the stored
// version's unless this load has set that column. One without a column outlives a partial event.
func (r *replay) applyStoredRescued(leaf int, carried remembered.Columns) {
	own, before := r.columnOf[leaf], r.state[leaf]
	if !r.isNew[own] || !r.isPartial(carried) {
		r.state[leaf], r.isNew[own] = r.covering, false
		return
	}
	schema, view := r.Staged.Table.Schema, r.views[leaf]
	isNew := func(key string, withoutColumn bool) bool {
		path := reshape.Find(schema, key)
		if path == nil || rescued.IsName(key) {
			return withoutColumn
		}
		return r.isNew[schema.Index(path[0])]
	}
	stored := rescued.At(view, int(r.covering))
	values := rescued.Parse(stored)
	keeps := func(key string) bool { return !isNew(key, false) }
	takes := func(key string) bool { return isNew(key, values[key] == nil) }
	after := rescued.Update(stored, rescued.At(view, int(before)), keeps, takes)
	r.state[leaf] = r.rowWithRescued(leaf, after, r.covering, before)
}

// isPartial reports whether stored events have lacked a column that sources fill.
func (r *replay) isPartial(carried remembered.Columns) bool {
	for leaf := range r.columnOf {
		if r.Record != nil && !carried.Has(r.Record.ColumnOf[leaf]) && !slices.Contains(r.Staged.Computed, leaf) {
			return true
		}
	}
	return false
}

// rowWithRescued returns the first of some rows that has the values, and adds a row if none has.
func (r *replay) rowWithRescued(leaf int, values []byte, rows ...int32) int32 {
	view := r.views[leaf]
	for _, row := range rows {
		if rescued.Same(values, rescued.At(view, int(row))) {
			return row
		}
	}
	rescued.Append(view.Vector, values)
	return int32(view.Of(view.Vector).Rows() - 1)
}
