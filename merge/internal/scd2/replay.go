package scd2

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
)

// A kind says where an event is from. Among events with one order, they apply in this sequence,
// but this load's own in that of its files.
type kind uint8

const (
	// oldDelete is one that the stored versions have taken account of.
	oldDelete kind = iota
	// storedStart is the event that opened a stored version.
	storedStart
	// oldEvent is a remembered event. Its values are those of the stored version that it lies in.
	oldEvent
	// newDelete is this load's, for a key that it does not name: by a truncate or a snapshot.
	newDelete
	newEvent
)

type event struct {
	key, order []byte
	kind       kind
	// row is that of a storedStart or newEvent in the part, and tag that of a newEvent.
	// The tag of a newDelete has the ordinal that follows it.
	row     int32
	tag     events.Tag
	columns remembered.Columns
}

func inOrder(a, b event) int {
	if order := bytes.Compare(a.order, b.order); order != 0 {
		return order
	}
	if min(a.kind, b.kind) >= newDelete && a.tag.Number() != b.tag.Number() {
		return cmp.Compare(a.tag, b.tag)
	}
	return cmp.Compare(a.kind, b.kind)
}

// A replay goes through the keys of one part.
type replay struct {
	*history
	// views show the part's rows, and after them the row null.
	views []*column.View
	null  int32
	tags  []int64
	// These are encoded, and have a value for each row. keys goes on with those that are recalled.
	keys, orders, starts, ends *column.Values

	timeline
	changes    changeList
	toRemember *remembered.Events
}

func (h *history) replay(ctx context.Context, p part) error {
	batch, err := p.rows.Take()
	if err != nil {
		return err
	}
	defer batch.Free()
	r := h.newReplay(batch)
	all, err := r.events(p)
	if err != nil {
		return err
	}
	for len(all) > 0 {
		count := 1
		for count < len(all) && bytes.Equal(all[count].key, all[0].key) {
			count++
		}
		if err := r.replayKey(all[:count]); err != nil {
			return err
		}
		all = all[count:]
		if len(all) == 0 || r.changes.isFull() {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (h *history) newReplay(batch *column.Batch) *replay {
	s := h.Staged
	encode := func(tuple keys.Tuple, leaves []int) *column.Values {
		return tuple.NewEncoder().Encode(events.Pick(batch.Vectors, leaves))
	}
	r := &replay{
		history: h, null: int32(batch.Rows), tags: events.Numbers(&batch.Vectors[len(h.leaves)]),
		keys: encode(s.Key, s.Keys), orders: encode(s.Order, s.OrderBy),
		starts: encode(h.order, h.start), ends: encode(h.order, h.end),
	}
	r.changes = h.newChangeList(batch)
	for leaf := range h.leaves {
		batch.Vectors[leaf].AppendNulls(1)
		r.views = append(r.views, column.ViewOf(&batch.Vectors[leaf]))
	}
	if h.Record != nil {
		r.toRemember = h.Record.NewEvents()
	}
	return r
}

// events returns those of the part, by key.
func (r *replay) events(p part) ([]event, error) {
	recalled := &remembered.Events{}
	if p.recalled != nil {
		batch, err := p.recalled.Take()
		if err != nil {
			return nil, err
		}
		recalled = remembered.EventsOf(batch)
		r.keys.AppendRange(&recalled.Keys, 0, recalled.Len())
	}
	byKey := func(a, b int) int { return bytes.Compare(r.keys.Bytes(a), r.keys.Bytes(b)) }
	all := make([]event, 0, r.keys.Len())
	for _, i := range keys.Sorted(r.keys, byKey) {
		if i < len(r.tags) {
			all = append(all, r.eventOf(i))
		} else if e := r.recalledEvent(recalled, i-len(r.tags)); bytes.Compare(e.order, r.least) >= 0 {
			all = append(all, e)
		}
	}
	return all, nil
}

func (r *replay) isStaged(row int32) bool { return row < r.null && r.tags[row] >= 0 }

func (r *replay) eventOf(row int) event {
	e := event{key: r.keys.Bytes(row), order: r.now, kind: newEvent, row: int32(row), tag: events.Tag(r.tags[row])}
	if !r.isStaged(e.row) {
		e.kind, e.order = storedStart, r.startOf(e.row)
	} else if r.Record != nil {
		e.order = r.orders.Bytes(row)
	}
	return e
}

func (r *replay) recalledEvent(recalled *remembered.Events, i int) event {
	e := event{key: recalled.Keys.Bytes(i), order: recalled.Orders.Bytes(i), kind: oldEvent}
	e.columns = r.Record.Intern(recalled.Columns(i))
	if e.columns == remembered.Deleted {
		e.kind = oldDelete
	}
	return e
}

// startOf returns where a stored version starts. A row from before the table kept history starts at its order.
func (r *replay) startOf(row int32) []byte {
	start := r.starts.Bytes(int(row))
	if r.Record != nil && keys.IsNull(start) {
		return r.orders.Bytes(int(row))
	}
	return start
}

// endOf returns where a stored version ends, or nil for a current one.
func (r *replay) endOf(row int32) []byte {
	if end := r.ends.Bytes(int(row)); !keys.IsNull(end) {
		return end
	}
	return nil
}

// replayKey works out the versions of one key, and what makes them of the stored ones.
func (r *replay) replayKey(known []event) error {
	isNamed := slices.ContainsFunc(known, func(e event) bool { return e.kind == newEvent })
	if !isNamed && !r.concernsAll() {
		return nil
	}
	slices.SortFunc(known, inOrder)
	if err := r.checkRepeats(known); err != nil {
		return err
	}
	r.begin(known, isNamed)
	for rest := r.all; len(rest) > 0; {
		count := 1
		for count < len(rest) && bytes.Equal(rest[count].order, rest[0].order) {
			count++
		}
		r.advance(rest[:count])
		rest = rest[count:]
	}
	if changed := r.compare(known); !changed && isNamed {
		r.unchanged.Add(1)
	}
	return nil
}

// checkRepeats refuses a key that one source has twice, if nothing says which row is newer.
func (r *replay) checkRepeats(known []event) error {
	s := r.Staged
	if r.Record != nil || s.InRowOrder {
		return nil
	}
	for i, later := range known[1:] {
		earlier := known[i]
		if earlier.kind == newEvent && later.kind == newEvent &&
			s.SourceOf(earlier.tag.Number()) == s.SourceOf(later.tag.Number()) {
			if err := s.Duplicate(earlier.tag.Number(), later.tag.Number()); err != nil {
				return err
			}
		}
	}
	return nil
}
