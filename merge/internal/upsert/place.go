package upsert

import (
	"bytes"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
)

// A placer works out what one key's events do to a row, so that the row is what all the key's
// events give in their order, however late these are. It serves one goroutine.
type placer struct {
	*index
	found matches
	// toRemember is nil without an order.
	toRemember *remembered.Events
	late       Late

	entry int
	// chain holds the key's events that no remembered delete follows, newest first.
	// Only the last can be a delete.
	chain []*event
	// deleted is the order of the key's last delete before this load, or nil.
	deleted []byte
	moments []moment
	// applied holds the tags of the events that go into the row, newest first.
	applied []events.Tag
}

// A moment is the events of one key that have one order, and are no deletes.
type moment struct {
	order   []byte
	columns remembered.Columns
	// noted is what is remembered of them, if anything is.
	noted remembered.Columns
}

func (x *index) newPlacer() *placer {
	p := &placer{index: x}
	if x.ordered {
		p.toRemember = x.merge.record.NewEvents()
	}
	return p
}

// turnTo starts on a key.
func (p *placer) turnTo(entry int) {
	e := &p.entries[entry]
	p.entry, p.chain, p.applied, p.moments = entry, p.chain[:0], p.applied[:0], p.moments[:0]
	p.deleted = p.merge.truncated
	for at := e.notes; at != none; at = p.notes[at].next {
		if n := &p.notes[at]; n.columns == remembered.Deleted {
			p.deleted = greater(p.deleted, p.orders.Bytes(int(n.order)))
		}
	}
	for at := e.newest; at != none; at = p.events[at].older {
		if !p.isDeleted(&p.events[at]) {
			p.chain = append(p.chain, &p.events[at])
		}
	}
}

// isDeleted reports whether a remembered delete or a truncate follows an event.
func (p *placer) isDeleted(e *event) bool {
	if !p.ordered || p.merge.rules.DeleteMissing { // a snapshot says that the key is there
		return false
	}
	order, truncate := p.orderOf(e), p.merge.truncate
	if bytes.Equal(order, truncate.Order) && !e.tag.Deletes() && e.tag.Number() < truncate.Before {
		return true
	}
	return bytes.Compare(order, greater(p.deleted, truncate.Order)) < 0
}

func greater(a, b []byte) []byte {
	if bytes.Compare(a, b) < 0 {
		return b
	}
	return a
}

// asNewRow applies the events to no row.
func (p *placer) asNewRow() {
	for _, e := range p.chain {
		if !e.tag.Deletes() {
			p.applied = append(p.applied, e.tag)
		}
	}
	p.rememberColumns()
}

// ontoStored applies the events to a stored row of some order, or reports that they delete it.
func (p *placer) ontoStored(order []byte) (deletes bool) {
	newer := p.chain
	for len(newer) > 0 && bytes.Compare(p.orderOf(newer[len(newer)-1]), order) < 0 {
		newer = newer[:len(newer)-1]
	}
	for _, e := range newer {
		if e.tag.Deletes() {
			return p.deleteOrReplace(e)
		}
		p.applied = append(p.applied, e.tag)
	}
	if p.ordered {
		p.recallMoments(order)
		p.applyLate(p.chain[len(newer):])
		p.rememberColumns()
	}
	return false
}

// deleteOrReplace reports whether a delete takes the stored row away.
func (p *placer) deleteOrReplace(deletion *event) bool {
	if !p.isUndone(deletion) {
		return true
	}
	if newest := p.shapes[p.chain[0].tag.Shape()]; !newest.Whole {
		p.clear(deletion, func(int) bool { return true })
	}
	p.rememberColumns()
	return false
}

// isUndone reports whether a delete's own file brings the key back, which makes it an update.
func (p *placer) isUndone(deletion *event) bool {
	newest := p.chain[0]
	return p.ordered && newest != deletion && p.areOfOneSource(newest.tag.Number(), deletion.tag.Number())
}

// recallMoments finds the events that a stored row is made of, newest first.
func (p *placer) recallMoments(stored []byte) {
	for at := p.entries[p.entry].notes; at != none; at = p.notes[at].next {
		n := &p.notes[at]
		order := p.orders.Bytes(int(n.order))
		if n.columns != remembered.Deleted &&
			bytes.Compare(order, p.deleted) >= 0 && bytes.Compare(order, stored) <= 0 {
			p.moments = append(p.moments, moment{order, n.columns, n.columns})
		}
	}
	if !slices.ContainsFunc(p.moments, func(m moment) bool { return bytes.Equal(m.order, stored) }) {
		p.moments = append(p.moments, moment{order: stored, columns: p.merge.record.Usual(stored)})
	}
	p.sortMoments()
}

// sortMoments puts the newest first, and joins those of one order.
func (p *placer) sortMoments() {
	slices.SortFunc(p.moments, func(a, b moment) int { return bytes.Compare(b.order, a.order) })
	joined := p.moments[:0]
	for _, m := range p.moments {
		if last := len(joined) - 1; last >= 0 && bytes.Equal(joined[last].order, m.order) {
			joined[last].columns = joined[last].columns.With(m.columns)
			joined[last].noted = joined[last].noted.With(m.noted)
		} else {
			joined = append(joined, m)
		}
	}
	p.moments = joined
}

// applyLate applies, of events that are older than the stored row, the columns that no newer one carried.
func (p *placer) applyLate(late []*event) {
	var overtaken remembered.Columns
	next := 0
	for _, e := range late {
		for ; next < len(p.moments) && bytes.Compare(p.moments[next].order, p.orderOf(e)) > 0; next++ {
			overtaken = overtaken.With(p.moments[next].columns)
		}
		if !e.tag.Deletes() {
			if !overtaken.Covers(p.merge.record.Carried(e.tag.Shape())) {
				p.applyPart(e, overtaken)
			}
			continue
		}
		var older remembered.Columns
		for _, m := range p.moments[next:] {
			older = older.With(m.columns)
		}
		if !overtaken.Covers(older) {
			p.clear(e, func(column int) bool { return older.Has(column) && !overtaken.Has(column) })
		}
		p.moments = p.moments[:next]
	}
}

func (p *placer) applyPart(e *event, overtaken remembered.Columns) {
	var edits []events.Edit
	for leaf, column := range p.merge.record.ColumnOf {
		if overtaken.Has(column) {
			edits = append(edits, events.Edit{Leaf: leaf, Kind: events.Overtaken})
		}
	}
	p.applyAs(e, edits)
}

// clear lets a delete set some columns to null, in a row that newer events have brought back.
// What the table fills in stays.
func (p *placer) clear(deletion *event, clears func(column int) bool) {
	var edits []events.Edit
	for leaf, column := range p.merge.record.ColumnOf {
		kind := events.Overtaken
		if clears(column) && !slices.Contains(p.merge.staged.Filled, leaf) {
			kind = events.Cleared
		}
		edits = append(edits, events.Edit{Leaf: leaf, Kind: kind})
	}
	p.applyAs(deletion, edits)
}

func (p *placer) applyAs(e *event, edits []events.Edit) {
	shape := p.merge.staged.Vary(e.tag.Shape(), edits)
	p.applied = append(p.applied, events.NewTag(e.tag.Number(), shape, false))
}

// rememberColumns remembers which events the row's columns are now from. The newest need not be,
// if it has the usual columns and is not collapsed: the row itself has its order.
func (p *placer) rememberColumns() {
	if !p.ordered {
		return
	}
	record := p.merge.record
	for _, e := range p.chain {
		if !e.tag.Deletes() {
			p.moments = append(p.moments, moment{order: p.orderOf(e), columns: record.Carried(e.tag.Shape())})
		}
	}
	p.sortMoments()
	var overtaken remembered.Columns
	for i, m := range p.moments {
		isPlain := i == 0 && p.merge.stager == nil && m.noted == "" && m.columns == record.Usual(m.order)
		if !isPlain && m.noted != m.columns && !overtaken.Covers(m.columns) {
			p.toRemember.Add(p.keys.Bytes(p.entry), m.order, m.columns)
		}
		overtaken = overtaken.With(m.columns)
	}
}

// rememberDelete remembers the key's last delete, unless a known one is as new.
func (p *placer) rememberDelete() {
	if !p.ordered || len(p.chain) == 0 {
		return
	}
	last := p.chain[len(p.chain)-1]
	if last.tag.Deletes() && bytes.Compare(p.orderOf(last), greater(p.deleted, p.merge.truncate.Order)) > 0 {
		p.toRemember.Add(p.keys.Bytes(p.entry), p.orderOf(last), remembered.Deleted)
	}
}

// lacksWithheld reports whether an applied event has a placeholder for a value that no other has.
func (p *placer) lacksWithheld() bool {
	for _, tag := range p.applied {
		for _, leaf := range p.shapes[tag.Shape()].Withheld {
			sets := func(other events.Tag) bool { return !p.shapes[other.Shape()].Lacks[leaf] }
			if !slices.ContainsFunc(p.applied, sets) {
				return true
			}
		}
	}
	return false
}
