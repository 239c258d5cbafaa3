// Package rekey carries values over from a row's old key to its new one.
//
// A feed sends a change of key as a delete and an insert with one position in the database's log.
// If the insert has placeholders, their values are in the row that the delete is about to remove.
package rekey

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// A cell is one leaf of one key.
type cell struct {
	key  string
	leaf int
}

// A value is what a cell has held from some order on.
type value struct {
	// order is that of the event that set the value, and rowOrder that of the row that held it.
	// The second is later if events with placeholders have followed.
	order, rowOrder string
	// row indexes the transfer's vector for the cell's leaf.
	row int
}

// A pastUpsert is a remembered event that is no delete.
type pastUpsert struct {
	order   string
	columns remembered.Columns
}

// A transfer gathers the values of the old keys, and stages them under the new ones.
type transfer struct {
	*events.Staged
	record *remembered.Record
	// leaves are those for which some insert has a placeholder.
	leaves []int
	// oldKeys holds, by order, the key that is deleted with an insert. isOld holds the same keys.
	oldKeys map[string]string
	isOld   map[string]bool
	upserts map[string][]pastUpsert

	mu      sync.Mutex
	vectors []column.Vector
	values  map[cell][]value
}

// Stage adds, for each staged insert with placeholders whose delete is staged too, an event with
// the old key's values. files are those of the table that may hold a staged key.
func Stage(
	ctx context.Context, s *events.Staged, record *remembered.Record,
	files []protocol.Add, rewriter *rewrite.Rewriter,
) error {
	t := &transfer{Staged: s, record: record, vectors: s.EmptyBatch(0).Vectors, values: map[cell][]value{}}
	if err := t.findOldKeys(); err != nil || len(t.oldKeys) == 0 {
		return err
	}
	if err := t.recall(ctx); err != nil {
		return err
	}
	lookup := upsert.Lookup{Staged: s, Files: files, Rewriter: rewriter, Filter: t.filter()}
	takeStored := func(rows *column.Batch, _ []upsert.Place) error { return t.take(rows.Vectors, nil) }
	if _, err := lookup.Run(ctx, takeStored); err != nil {
		return err
	}
	err := s.EachNumbered(func(vectors []column.Vector) error {
		return t.take(vectors, events.Numbers(&vectors[len(vectors)-1]))
	})
	if err != nil {
		return err
	}
	return t.stage(ctx)
}

func (t *transfer) findOldKeys() error {
	isInsert := map[string]bool{}
	for _, insert := range t.Incomplete {
		isInsert[insert.Order] = true
		t.leaves = append(t.leaves, t.All[insert.Shape].Withheld...)
		t.leaves = slices.Compact(slices.Sorted(slices.Values(t.leaves)))
	}
	t.oldKeys, t.isOld = map[string]string{}, map[string]bool{}
	key, order := t.Key.NewEncoder(), t.Order.NewEncoder()
	return t.Rows.Read(append(t.JoinLeaves(), len(t.Table.Leaves)), func(b *column.Batch) error {
		keys, orders := key.Encode(b.Vectors), order.Encode(b.Vectors[len(t.Keys):])
		for row, tag := range events.Numbers(&b.Vectors[len(b.Vectors)-1]) {
			if events.Tag(tag).Deletes() && isInsert[string(orders.Bytes(row))] {
				t.oldKeys[string(orders.Bytes(row))] = string(keys.Bytes(row))
				t.isOld[string(keys.Bytes(row))] = true
			}
		}
		return nil
	})
}

// recall keeps what is remembered of the old keys. It drops a change of key whose delete is
// remembered, since an earlier load has carried those values over.
func (t *transfer) recall(ctx context.Context) error {
	recalled, err := t.record.Recall(ctx)
	if err != nil {
		return err
	}
	t.upserts = map[string][]pastUpsert{}
	return recalled.Drain(func(b *column.Batch) error {
		e := remembered.EventsOf(b)
		for i := range e.Len() {
			key, n := string(e.Keys.Bytes(i)), pastUpsert{string(e.Orders.Bytes(i)), t.record.Intern(e.Columns(i))}
			switch {
			case !t.isOld[key]:
			case n.columns != remembered.Deleted:
				t.upserts[key] = append(t.upserts[key], n)
			case t.oldKeys[n.order] == key:
				delete(t.oldKeys, n.order)
			}
		}
		return nil
	})
}

// setAt returns the order of the event that gave a cell its value, in a stored row of some order.
func (t *transfer) setAt(at cell, stored string) string {
	set, isRemembered := "", false
	for _, n := range t.upserts[at.key] {
		isRemembered = isRemembered || n.order == stored
		if n.order <= stored && n.columns.Has(t.record.ColumnOf[at.leaf]) {
			set = max(set, n.order)
		}
	}
	if !isRemembered {
		return stored
	}
	return set
}

func (t *transfer) filter() keys.Filter {
	encoded := t.Key.NewValues()
	for key := range t.isOld {
		encoded.AppendString(key)
	}
	filter := keys.NewFilter(16 * int64(encoded.Len()))
	for _, hash := range keys.Hash(nil, &encoded) {
		filter.Add(hash)
	}
	return filter
}

// take keeps the values that some rows give the old keys. tags is nil for stored rows.
func (t *transfer) take(vectors []column.Vector, tags []int64) error {
	keys := t.Key.NewEncoder().Encode(events.Pick(vectors, t.Keys))
	orders := t.Order.NewEncoder().Encode(events.Pick(vectors, t.OrderBy))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, leaf := range t.leaves {
		view, kept := column.ViewOf(&vectors[leaf]), &t.vectors[leaf]
		count := kept.Rows()
		for row := range keys.Len() {
			if t.isOld[string(keys.Bytes(row))] && (tags == nil || t.sets(events.Tag(tags[row]), leaf)) {
				at := cell{string(keys.Bytes(row)), leaf}
				v := value{string(orders.Bytes(row)), string(orders.Bytes(row)), count}
				if tags == nil {
					v.order = t.setAt(at, v.rowOrder)
				}
				t.values[at] = append(t.values[at], v)
				kept.AppendRange(view, row, row+1)
				count++
			}
		}
	}
	if size := (&column.Batch{Vectors: t.vectors}).Size(); int64(size) > t.Table.Budget.Row() {
		return fault.BadData("the large values of the %d rows whose key changes do not fit in memory; "+
			"raise --memory, or load fewer files at a time with --max-files", len(t.oldKeys))
	}
	return nil
}

func (t *transfer) sets(tag events.Tag, leaf int) bool {
	return !tag.Deletes() && !t.All[tag.Shape()].Lacks[leaf]
}

// stage goes through the inserts in their order, since a key may change again.
func (t *transfer) stage(ctx context.Context) error {
	whole, views := t.BeginMadeOf(t.Staged), map[int]*column.View{}
	for _, leaf := range t.leaves {
		views[leaf] = column.ViewOf(&t.vectors[leaf])
	}
	slices.SortFunc(t.Incomplete, func(a, b events.Insert) int { return cmp.Compare(a.Order, b.Order) })
	for _, insert := range t.Incomplete {
		oldKey, changesKey := t.oldKeys[insert.Order]
		if !changesKey {
			continue
		}
		row, joinLeaves := t.EmptyBatch(0).Vectors, t.JoinLeaves()
		placed := events.Pick(row, joinLeaves)
		t.Key.Decode(placed, []byte(insert.Key))
		t.Order.Decode(placed[len(t.Keys):], []byte(insert.Order))
		var omitted []events.Edit
		for leaf := range row {
			last, isKnown := t.lastValue(cell{oldKey, leaf}, insert.Order)
			switch at := slices.Index(joinLeaves, leaf); {
			case at >= 0:
				row[leaf] = placed[at]
			case isKnown && slices.Contains(t.All[insert.Shape].Withheld, leaf):
				row[leaf].AppendRange(views[leaf], last, last+1)
				moved := cell{insert.Key, leaf}
				t.values[moved] = append(t.values[moved], value{insert.Order, insert.Order, last})
			default:
				row[leaf].AppendNulls(1)
				omitted = append(omitted, events.Edit{Leaf: leaf, Kind: events.Omitted})
			}
		}
		tag := events.NewTag(insert.Ordinal+1, t.Vary(whole, omitted), false)
		if err := t.Add(ctx, row, []int64{int64(tag)}); err != nil {
			return err
		}
	}
	t.Cover.Close()
	t.record.LearnShapes()
	return nil
}

// lastValue returns the row of what a cell held at some order.
func (t *transfer) lastValue(at cell, order string) (row int, isKnown bool) {
	var last value
	for _, v := range t.values[at] {
		if v.rowOrder <= order && cmp.Or(cmp.Compare(v.order, last.order), cmp.Compare(v.rowOrder, last.rowOrder)) >= 0 {
			last, isKnown = v, true
		}
	}
	return last.row, isKnown
}
