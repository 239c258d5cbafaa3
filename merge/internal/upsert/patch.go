package upsert

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A patch is some rows of a window, in order, each with the source rows that make its new values.
type patch struct {
	merge   *Merge
	updates *spill.Bucket
	rows    []patchRow
	// from indexes updates, by row and then oldest first. shapes is parallel to it.
	from, shapes []int32
	inUse        []*events.Shape
	// latest returns each row's last update.
	latest func() []int32
}

type patchRow struct {
	position int64
	// The row's sources are from[start:end].
	start, end int32
}

// An update is a row of a window's bucket, and the position that it goes to.
type update struct {
	position         int64
	row, rank, shape int32
}

func (m *Merge) patchOf(w *window) (*patch, error) {
	if w.patch != nil {
		return w.patch, nil
	}
	updates, err := m.sortedUpdates(w)
	if err != nil {
		return nil, err
	}
	p := &patch{
		merge:   m,
		updates: w.updates,
		rows:    make([]patchRow, 0, len(updates)),
		from:    make([]int32, len(updates)),
		shapes:  make([]int32, len(updates)),
	}
	used := map[int32]bool{}
	for i, u := range updates {
		if i == 0 || u.position != updates[i-1].position {
			p.rows = append(p.rows, patchRow{position: u.position, start: int32(i)})
		}
		id := u.shape
		p.rows[len(p.rows)-1].end = int32(i + 1)
		p.from[i], p.shapes[i] = u.row, id
		if (i == 0 || id != updates[i-1].shape) && !used[id] {
			used[id] = true
			p.inUse = append(p.inUse, m.staged.All[id])
		}
	}
	return p.with(p.rows), nil
}

func (m *Merge) sortedUpdates(w *window) ([]update, error) {
	rows, _ := w.updates.Size()
	updates := make([]update, 0, rows)
	if w.order != nil {
		err := w.order.Read([]int{0, 1}, func(b *column.Batch) error {
			rowsAndShapes := events.Numbers(&b.Vectors[1])
			for i, position := range events.Numbers(&b.Vectors[0]) {
				both := rowsAndShapes[i]
				updates = append(updates, update{position: position, row: int32(both >> 32), shape: int32(both)})
			}
			return nil
		})
		return updates, err
	}
	tags := len(m.table.Leaves)
	err := w.updates.Read([]int{tags + refTag, tags + rankTag, tags + eventTag}, func(b *column.Batch) error {
		ranks, applied := events.Numbers(&b.Vectors[1]), events.Numbers(&b.Vectors[2])
		for i, ref := range events.Numbers(&b.Vectors[0]) {
			_, position := splitRef(ref)
			updates = append(updates, update{position, int32(len(updates)), int32(ranks[i]), events.Tag(applied[i]).Shape()})
		}
		return nil
	})
	slices.SortFunc(updates, func(a, b update) int {
		if a.position != b.position {
			return cmp.Compare(a.position, b.position)
		}
		return cmp.Compare(a.rank, b.rank)
	})
	return updates, err
}

// keepOrder notes a window's sorted updates in a bucket, which can spill as its patch cannot.
func (m *Merge) keepOrder(w *window, p *patch) error {
	positions, rowsAndShapes := make([]int64, len(p.from)), make([]int64, len(p.from))
	for _, row := range p.rows {
		for i := row.start; i < row.end; i++ {
			positions[i], rowsAndShapes[i] = row.position, int64(p.from[i])<<32|int64(p.shapes[i])
		}
	}
	w.order = m.staged.Store.NewBucket(column.BatchOfLongs(nil, nil))
	return w.order.Add(column.BatchOfLongs(positions, rowsAndShapes))
}

// with returns the patch for some of the rows.
func (p *patch) with(rows []patchRow) *patch {
	part := *p
	part.rows = rows
	part.latest = sync.OnceValue(func() []int32 {
		latest := make([]int32, len(rows))
		for i, row := range rows {
			latest[i] = part.from[row.end-1]
		}
		return latest
	})
	return &part
}

// supplies reports whether a source gives a leaf a value in one of the patch's rows.
func (p *patch) supplies(leaf, row int) bool {
	shapes := p.shapes[p.rows[row].start:p.rows[row].end]
	return slices.ContainsFunc(shapes, func(id int32) bool {
		return p.merge.staged.All[id].Supplies(leaf)
	})
}

// isLate reports whether all of a row's source rows are older than it is.
func (p *patch) isLate(row patchRow) bool { return p.merge.staged.All[p.shapes[row.end-1]].Late }

// blameFirstToBreak names the source row after which the patch's row of an error stays bad.
// stored is as for resolveRows.
func (p *patch) blameFirstToBreak(bad *column.ValueError, leaves []int, stored *column.Batch) error {
	row, isUpdate := p.rows[bad.Row], stored != nil
	if isUpdate {
		all := stored
		stored = all.Empty()
		stored.AppendRange(all, int(bad.Row), int(bad.Row)+1)
	}
	for ; row.end-row.start > 1; row.end-- {
		earlier := p.with([]patchRow{{row.position, row.start, row.end - 1}})
		batch, err := earlier.resolveRows(leaves, stored)
		if err != nil {
			return err
		}
		wasBad, ok := errors.AsType[*column.ValueError](p.merge.complete(batch, isUpdate, earlier.supplies))
		if !ok {
			break
		}
		bad = wasBad
	}
	bad.Row = 0
	return p.with([]patchRow{row}).blame(bad)
}

// blame names the last source row that went into the patch's row of an error.
func (p *patch) blame(bad *column.ValueError) error {
	tags, from := len(p.merge.table.Leaves), p.from[p.rows[bad.Row].end-1]
	ordinals, err := p.updates.Leaf(tags + eventTag)
	if err != nil {
		return err
	}
	positions, err := p.updates.Leaf(tags + stagedTag)
	if err != nil {
		return err
	}
	ordinal, position := events.Tag(events.Numbers(ordinals)[from]), events.Tag(events.Numbers(positions)[from])
	return p.merge.staged.Blame(ordinal.Number(), position.Number(), bad)
}

// touches reports whether the patch may change a leaf.
func (p *patch) touches(leaf int) bool {
	return p.merge.staged.IsRescued(leaf) || slices.ContainsFunc(p.inUse, func(s *events.Shape) bool {
		return !s.Lacks[leaf] || s.Bindings[leaf].Def > 0
	})
}

// keeps reports whether a row's value of a leaf may be another than that of its last source row.
func (p *patch) keeps(leaf int) bool {
	return p.merge.staged.IsRescued(leaf) ||
		slices.ContainsFunc(p.inUse, func(s *events.Shape) bool { return s.Lacks[leaf] || s.Clears })
}

// resolve returns a leaf's new value for each row.
// stored has the same rows, and is needed only if the patch keeps the leaf. Nil stands for nulls.
func (p *patch) resolve(leaf int, stored *column.Vector) (*column.Vector, error) {
	all, err := p.updates.Leaf(leaf)
	if err != nil {
		return nil, err
	}
	if len(p.from) == 1 && len(p.rows) == 1 && !p.keeps(leaf) { // spares a giant row a copy
		return all, nil
	}
	defer all.Free()
	incoming, out := column.ViewOf(all), all.Empty()
	if !p.keeps(leaf) {
		out.AppendRows(incoming, p.latest())
		return &out, nil
	}
	if stored == nil {
		stored = new(all.Empty())
		stored.AppendNulls(len(p.rows))
	}
	old := column.ViewOf(stored)
	if p.merge.staged.IsRescued(leaf) {
		return p.resolveRescued(old, incoming), nil
	}
	for i, row := range p.rows {
		view, at := old, i // a nil view is a cleared value
		for j := row.start; j < row.end; j++ {
			s, from := p.merge.staged.All[p.shapes[j]], int(p.from[j])
			var level uint8
			if view != nil {
				level = view.Def[view.Entry(at)]
			}
			switch {
			case s.Clears && !s.Lacks[leaf]:
				view = nil
			// The earlier value stays only if the struct around it was there.
			case !s.Lacks[leaf], level < s.Bindings[leaf].Def:
				view, at = incoming, from
			}
		}
		if view == nil {
			out.AppendNulls(1)
		} else {
			out.AppendRange(view, at, at+1)
		}
	}
	return &out, nil
}

// resolveRescued is resolve for rescued values, of which each source row replaces some.
func (p *patch) resolveRescued(stored, incoming *column.View) *column.Vector {
	s, out := p.merge.staged, incoming.Empty()
	for i, row := range p.rows {
		values := rescued.At(stored, i)
		for j := row.start; j < row.end; j++ {
			values = s.UpdateRescued(values, rescued.At(incoming, int(p.from[j])), s.All[p.shapes[j]])
		}
		rescued.Append(&out, values)
	}
	return &out
}
