package upsert

import (
	"bytes"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
)

// Collapsed rows are merged later, perhaps after other batches that still wait. So their events
// are placed ahead of time, against the row that the table will have by then. For that all of them
// are remembered: no stored row shows their orders yet.

// Late lists the values that are older than their key's row and still go into it, since the newer
// events lacked their column. Each has an encoded key, the encoded order of that row, and a leaf.
type Late struct {
	Keys, Orders column.Values
	Leaves       []int32
}

// NeedsStoredOrders reports whether Collapse must be given the table's files.
func (m *Merge) NeedsStoredOrders() bool {
	return m.record != nil && (m.rules.InsertOnly || m.record.MayMixEvents())
}

// noteStoredOrders gives the source keys the greatest order that the table has for them.
func (x *index) noteStoredOrders(r *records) {
	hits := x.lookUp(r)
	x.merge.mu.Lock()
	defer x.merge.mu.Unlock()
	for _, h := range hits {
		e, order := &x.entries[h.entry], r.order(int(h.row))
		if e.stored == none || bytes.Compare(order, x.orders.Bytes(int(e.stored))) > 0 {
			e.stored = x.keep(order)
		}
	}
}

// expectedOrder returns the order of the key's row once the waiting batches are merged,
// or nil if no row is known.
func (p *placer) expectedOrder() (order []byte) {
	e := &p.entries[p.entry]
	if e.stored != none {
		order = p.orders.Bytes(int(e.stored))
	}
	for at := e.notes; at != none; at = p.notes[at].next {
		if n := &p.notes[at]; n.columns != remembered.Deleted {
			order = greater(order, p.orders.Bytes(int(n.order)))
		}
	}
	if bytes.Compare(order, p.deleted) < 0 {
		return nil
	}
	return order
}

// placeAhead remembers the key's events, and lists those of their values that are late.
func (p *placer) placeAhead() {
	stored := p.expectedOrder()
	if stored != nil && p.merge.rules.InsertOnly {
		return
	}
	if stored == nil || p.ontoStored(stored) {
		p.rememberColumns()
		return
	}
	if oldest := p.chain[len(p.chain)-1]; bytes.Compare(p.orderOf(oldest), stored) < 0 {
		p.listLate(stored)
	}
}

func (p *placer) listLate(stored []byte) {
	shapes := p.merge.staged.All
	for leaf := range p.merge.record.ColumnOf {
		sets := func(tag events.Tag) bool { return !shapes[tag.Shape()].Lacks[leaf] }
		if i := slices.IndexFunc(p.applied, sets); i >= 0 && shapes[p.applied[i].Shape()].Late {
			p.late.Keys.AppendBytes(p.keys.Bytes(p.entry))
			p.late.Orders.AppendBytes(stored)
			p.late.Leaves = append(p.late.Leaves, int32(leaf))
		}
	}
}
