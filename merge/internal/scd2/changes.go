package scd2

import (
	"bytes"
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// startChanges makes the stage for the changes, and their two shapes.
func (h *history) startChanges() {
	s := h.Staged
	h.staging = events.New(events.Rules{Filled: s.Filled}, s.Table, s.Store)
	var others []events.Edit
	for leaf := range h.columnOf {
		if !slices.Contains(h.end, leaf) {
			others = append(others, events.Edit{Leaf: leaf, Kind: events.Omitted})
		}
	}
	h.whole = h.staging.BeginMadeOf(s)
	h.closing = h.staging.Vary(h.whole, others)
}

// A change is a row to insert or update.
type change struct {
	// version has no state if the change sets only the end.
	version
	tag events.Tag
}

type changeList struct {
	inserts, updates []change
	// updated has the place of each of updates.
	updated, deleted []upsert.Place
	// states holds those of the changes, and most is the length at which the list is flushed.
	states []int32
	most   int
}

// newChangeList has room for about as many changes as are applied at a time.
func (h *history) newChangeList(part *column.Batch) changeList {
	const lastKey = 16
	fitting := h.Staged.Table.Budget.Patch() * int64(part.Rows) / int64(part.Size()+1)
	most := min(int(fitting)+1, part.Rows, 4<<10)
	return changeList{states: make([]int32, 0, (most+lastKey)*len(h.columnOf)), most: most}
}

func (c *changeList) len() int { return len(c.inserts) + len(c.updates) + len(c.deleted) }

func (c *changeList) isFull() bool { return c.len() >= c.most }

func (c *changeList) update(place upsert.Place, to change) {
	c.updates, c.updated = append(c.updates, to), append(c.updated, place)
}

func (c *changeList) clear() {
	c.inserts, c.updates = c.inserts[:0], c.updates[:0]
	c.updated, c.deleted, c.states = c.updated[:0], c.deleted[:0], c.states[:0]
}

// compare lists the changes that make a key's versions of its stored ones, and reports whether there are any.
func (r *replay) compare(known []event) bool {
	before := r.changes.len()
	stored := r.stored[:0]
	// A change is blamed on the key's last source row, unless another opens the version.
	var blamed int64
	for _, e := range known {
		if e.kind == newEvent {
			blamed = e.tag.Number() + 1
		}
	}
	for _, e := range known {
		switch {
		case e.kind != storedStart:
		case bytes.Equal(e.order, r.starts.Bytes(int(e.row))):
			stored = append(stored, e)
		default: // a row that gains a start is a new one, since readers of the changes know it by that
			r.listDelete(e.row)
		}
	}
	r.stored = stored
	for _, v := range r.versions {
		for ; len(stored) > 0 && bytes.Compare(stored[0].order, v.start) < 0; stored = stored[1:] {
			r.listDelete(stored[0].row)
		}
		count := 0
		for count < len(stored) && bytes.Equal(stored[count].order, v.start) {
			count++
		}
		r.listVersion(v, stored[:count], blamed)
		stored = stored[count:]
	}
	for _, e := range stored {
		r.listDelete(e.row)
	}
	return r.changes.len() > before
}

func (r *replay) listDelete(row int32) { r.changes.deleted = append(r.changes.deleted, ^r.tags[row]) }

// listVersion lists what makes a version of the stored rows with its start. There is one at most,
// unless the table had a key twice before it kept history.
func (r *replay) listVersion(v version, stored []event, blamed int64) {
	if opener := v.state[r.Staged.Keys[0]]; r.isStaged(opener) {
		blamed = events.Tag(r.tags[opener]).Number() + 1
	}
	if len(stored) == 0 {
		r.changes.inserts = append(r.changes.inserts, r.wholeChange(v, blamed))
		return
	}
	last := stored[len(stored)-1].row
	isSame := r.sameValues(v.state, func(int) int32 { return last })
	for _, e := range stored {
		switch place := ^r.tags[e.row]; {
		case !isSame:
			r.changes.update(place, r.wholeChange(v, blamed))
		case bytes.Equal(v.end, r.endOf(e.row)):
		// In a file's copy only the end need change. A row that moves is whole, or it would be read again.
		case !r.Rewriter.UseVectors:
			r.changes.update(place, change{version{end: v.end}, events.NewTag(blamed, r.closing, false)})
		default:
			for leaf := range v.state {
				v.state[leaf] = e.row
			}
			r.changes.update(place, r.wholeChange(v, blamed))
		}
	}
}

func (r *replay) wholeChange(v version, blamed int64) change {
	r.changes.states = append(r.changes.states, v.state...)
	v.state = r.changes.states[len(r.changes.states)-len(v.state):]
	return change{v, events.NewTag(blamed, r.shapeOf(v.state), false)}
}

// shapeOf leaves to the table what it fills in: a default where no event has a value,
// and a generated column or an identity unless a source gives it.
func (r *replay) shapeOf(state []int32) int32 {
	var edits []events.Edit
	for _, leaf := range r.Staged.Filled {
		row := state[leaf]
		isComputed := slices.Contains(r.Staged.Computed, leaf) && !slices.Contains(r.Staged.Keys, leaf)
		if row == r.null || isComputed && !r.isStaged(row) {
			edits = append(edits, events.Edit{Leaf: leaf, Kind: events.Omitted})
			state[leaf] = r.null
		}
	}
	if edits == nil {
		return r.whole
	}
	return r.staging.Vary(r.whole, edits)
}

// flush merges the listed changes, and remembers what their keys need.
func (r *replay) flush(ctx context.Context) error {
	if r.Record != nil {
		if err := r.Record.Remember(ctx, r.toRemember); err != nil {
			return err
		}
	}
	c := &r.changes
	defer c.clear()
	if err := r.merge.Delete(ctx, c.deleted); err != nil {
		return err
	}
	insert := func(rows *column.Batch, tags []int64) error { return r.merge.Insert(ctx, rows, tags) }
	if err := r.gather(c.inserts, insert); err != nil {
		return err
	}
	return r.gather(c.updates, func(rows *column.Batch, tags []int64) error {
		return r.merge.Update(ctx, rows, tags, c.updated)
	})
}

// gather shows the rows of some changes, if there are any, and their tags.
func (r *replay) gather(list []change, visit func(*column.Batch, []int64) error) error {
	if len(list) == 0 {
		return nil
	}
	batch := r.Staged.EmptyBatch(0)
	defer batch.Free()
	rows, tags := make([]int32, len(list)), make([]int64, len(list))
	for leaf := range batch.Vectors {
		if slices.Contains(r.start, leaf) || slices.Contains(r.end, leaf) {
			continue
		}
		for i := range list {
			rows[i] = r.null
			if state := list[i].state; leaf < len(state) {
				rows[i] = state[leaf]
			}
		}
		batch.Vectors[leaf].AppendRows(r.views[leaf], rows)
	}
	r.setBound(batch, r.start, list, func(c *change) []byte { return c.start })
	r.setBound(batch, r.end, list, func(c *change) []byte { return c.end })
	for i := range list {
		tags[i] = int64(list[i].tag)
	}
	return visit(&column.Batch{Rows: len(list), Vectors: slices.Clone(batch.Vectors)}, tags)
}

// setBound fills the leaves of the changes' starts, or of their ends.
func (r *replay) setBound(batch *column.Batch, leaves []int, list []change, bound func(*change) []byte) {
	vectors := events.Pick(batch.Vectors, leaves)
	for i := range list {
		if order := bound(&list[i]); order != nil {
			r.order.Decode(vectors, order)
			continue
		}
		for j := range vectors {
			vectors[j].AppendNulls(1)
		}
	}
	for i, leaf := range leaves {
		batch.Vectors[leaf] = vectors[i]
	}
}
