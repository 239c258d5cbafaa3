package scd2

import (
	"bytes"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
)

// none stands for no row.
const none = -1

// A timeline is one key's events, as far as they have been gone through.
type timeline struct {
	key []byte
	// all holds the events in order, with the deletes that no row or record names. stored is room for some.
	all, stored []event
	// state holds, for each leaf, the row that has its present value. exists says that the key does.
	state  []int32
	exists bool
	// isNew marks the columns whose present value this load has set. Stored events leave these alone
	// if they lack them, and give all others the values that are stored.
	isNew []bool
	// covering is the stored version that the present order lies in.
	covering int32

	versions []version
	// values holds the versions' states, one after the other.
	values []int32
}

// A version is a row that the table is to have.
type version struct {
	// end is nil for the current one.
	start, end []byte
	// state is as the timeline's.
	state []int32
}

func (r *replay) begin(known []event, isNamed bool) {
	r.key, r.all = known[0].key, append(r.all[:0], known...)
	r.addEnds(known)
	if r.Record != nil {
		for _, order := range r.Record.Truncates {
			r.all = append(r.all, event{order: order, kind: oldDelete})
		}
	}
	for _, t := range r.Staged.Truncates {
		r.all = append(r.all, event{order: t.Order, kind: newDelete, tag: events.NewTag(t.Before, 0, false)})
	}
	if r.CloseMissing && !isNamed {
		r.all = append(r.all, event{order: r.now, kind: newDelete})
	}
	if len(r.all) > len(known) {
		slices.SortFunc(r.all, inOrder)
	}
	if r.state == nil {
		r.state, r.isNew = make([]int32, len(r.columnOf)), make([]bool, len(r.Staged.Table.Schema.Fields))
	}
	r.delete(false)
	r.covering, r.versions, r.values = none, r.versions[:0], r.values[:0]
}

// addEnds adds a delete at each stored version's end that is not the next one's start.
func (r *replay) addEnds(known []event) {
	var next []byte
	for _, e := range slices.Backward(known) {
		if e.kind != storedStart {
			continue
		}
		if end := r.endOf(e.row); end != nil && (next == nil || bytes.Compare(end, next) < 0) {
			r.all = append(r.all, event{order: end, kind: oldDelete})
		}
		next = e.order
	}
}

// A moment is what the events of one order come to.
type moment struct {
	order []byte
	// carried holds the columns of those since the last delete, and noted what is remembered of them.
	carried, noted remembered.Columns
	// knownDelete says that a delete is remembered already, or is a truncate.
	knownDelete bool
	// opensStored says that a stored version starts here, and hasNew that this load has an event here.
	opensStored, hasNew bool
	// withheld lists the leaves for which this load's events have a placeholder.
	withheld []int
}

// advance applies the events of one order.
func (r *replay) advance(tied []event) {
	m := moment{order: tied[0].order}
	followsNew := slices.Contains(r.isNew, true)
	if r.covering != none && r.endOf(r.covering) != nil && bytes.Compare(r.endOf(r.covering), m.order) <= 0 {
		r.covering = none
	}
	for ; len(tied) > 0 && tied[0].kind < newDelete; tied = tied[1:] {
		r.readOld(&m, tied[0])
	}
	if m.opensStored || m.noted != "" {
		r.applyStored(&m)
	}
	for _, e := range tied {
		r.applyNew(&m, e)
	}
	// Neighbours that are stored alike stay two, unless this load has a part in that.
	mayJoin := !m.opensStored || followsNew || m.hasNew
	switch {
	case !r.exists:
		r.close(m.order)
	case !m.opensStored && m.noted == "" && !m.hasNew:
	case mayJoin && r.repeatsOpen():
		r.remember(&m, false)
	default:
		r.close(m.order)
		r.values = append(r.values, r.state...)
		state := r.values[len(r.values)-len(r.state):]
		if !m.opensStored && !m.hasNew {
			r.setOrder(state, m.order)
		}
		r.versions = append(r.versions, version{m.order, nil, state})
		r.remember(&m, true)
		if slices.ContainsFunc(m.withheld, func(leaf int) bool { return r.state[leaf] == r.null }) {
			r.unavailable.Add(1)
		}
	}
}

// setOrder gives a version the order of the remembered event that opens it, which no row has yet.
func (r *replay) setOrder(state []int32, order []byte) {
	values := make([]column.Vector, len(r.Staged.OrderBy))
	for i, leaf := range r.Staged.OrderBy {
		values[i] = r.views[leaf].Empty()
	}
	r.Staged.Order.Decode(values, order)
	for i, leaf := range r.Staged.OrderBy {
		r.views[leaf].AppendVector(&values[i])
		state[leaf] = r.views[leaf].Grown()
	}
}

func (r *replay) readOld(m *moment, e event) {
	switch {
	case e.kind == storedStart:
		r.covering, m.opensStored = e.row, true
	case e.kind == oldEvent && r.covering != none:
		m.noted = m.noted.With(e.columns)
	case e.kind == oldDelete:
		m.knownDelete = m.knownDelete || e.key != nil
		if r.covering == none { // inside a version, a later event with the same order has undone it
			r.delete(false)
		}
	}
}

func (r *replay) delete(isNew bool) {
	r.exists = false
	for leaf := range r.state {
		r.state[leaf] = r.null
	}
	for column := range r.isNew {
		r.isNew[column] = isNew
	}
}

func (r *replay) applyStored(m *moment) {
	r.exists, m.carried = true, m.noted
	if r.Record != nil && m.noted == "" {
		m.carried = r.Record.Usual(m.order)
	}
	for leaf, column := range r.columnOf {
		if r.Staged.IsRescued(leaf) {
			continue
		}
		if r.Record == nil || m.carried.Has(r.Record.ColumnOf[leaf]) {
			r.isNew[column] = false
		}
		if !r.isNew[column] {
			r.state[leaf] = r.covering
		}
	}
	for _, leaf := range r.Staged.Rescued {
		r.applyStoredRescued(leaf, m.carried)
	}
}

func (r *replay) applyNew(m *moment, e event) {
	if e.kind == newDelete || e.tag.Deletes() {
		r.delete(true)
		if e.kind == newEvent && r.Record != nil && !m.knownDelete {
			r.toRemember.Add(e.key, e.order, remembered.Deleted)
		}
		m.carried, m.knownDelete = "", true
		return
	}
	shape := r.Staged.All[e.tag.Shape()]
	for leaf, column := range r.columnOf {
		view := r.views[leaf]
		if r.Staged.IsRescued(leaf) {
			r.state[leaf], r.isNew[column] = r.updateRescued(leaf, e.row, shape), true
			continue
		}
		// The earlier value stays only if the struct around it was there.
		if !shape.Lacks[leaf] || view.Def[view.Entry(int(r.state[leaf]))] < shape.Bindings[leaf].Def {
			r.state[leaf], r.isNew[column] = e.row, true
		}
	}
	m.withheld = append(m.withheld, shape.Withheld...)
	r.exists, m.hasNew = true, true
	if r.Record != nil {
		m.carried = m.carried.With(r.Record.Carried(e.tag.Shape()))
	}
}

// open returns the version that has no end yet, or nil.
func (r *replay) open() *version {
	if last := len(r.versions) - 1; last >= 0 && r.versions[last].end == nil {
		return &r.versions[last]
	}
	return nil
}

func (r *replay) close(order []byte) {
	if v := r.open(); v != nil {
		v.end = order
	}
}

func (r *replay) repeatsOpen() bool {
	v := r.open()
	return v != nil && r.sameValues(v.state, func(leaf int) int32 { return r.state[leaf] })
}

func (r *replay) sameValues(state []int32, other func(leaf int) int32) bool {
	for _, leaf := range r.compared {
		a, b, view := int(state[leaf]), int(other(leaf)), r.views[leaf]
		if a == b || view.SameRow(a, view, b) {
			continue
		}
		if !r.Staged.IsRescued(leaf) || !rescued.Same(rescued.At(view, a), rescued.At(view, b)) {
			return false
		}
	}
	return true
}

// remember remembers a moment, unless it opens a version, which has its order, with the usual columns.
func (r *replay) remember(m *moment, opens bool) {
	if r.Record == nil || m.carried == m.noted {
		return
	}
	if !opens || m.noted != "" || m.carried != r.Record.Usual(m.order) {
		r.toRemember.Add(r.key, m.order, m.carried)
	}
}
