package upsert

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

// insert writes those rows of a staged batch that are inserted as they are.
func (m *Merge) insert(ctx context.Context, staged *column.Batch, first int64) error {
	var rows []int32
	ordinals := m.inserts.Iterator()
	ordinals.AdvanceIfNeeded(uint64(first))
	for ordinals.HasNext() && int64(ordinals.PeekNext()) < first+int64(staged.Rows) {
		rows = append(rows, int32(int64(ordinals.Next())-first))
	}
	if rows == nil {
		return nil
	}
	batch := &column.Batch{Rows: len(rows), Vectors: slices.Clone(staged.Vectors)}
	if len(rows) < staged.Rows {
		batch = staged.Empty()
		batch.AppendRows(staged, rows)
		defer ownVectors(batch).Free()
	}
	leaves := len(m.table.Leaves)
	tags := events.Numbers(&batch.Vectors[leaves])
	batch.Vectors = batch.Vectors[:leaves]
	return m.insertRows(ctx, batch, tags, func(row int64) int64 { return first + int64(rows[row]) })
}

// insertRows completes and writes new rows, whose vectors it may replace.
func (m *Merge) insertRows(
	ctx context.Context, batch *column.Batch, tags []int64, ordinalOf func(row int64) int64,
) error {
	shapes := m.staged.SoFar()
	supplied := func(leaf, row int) bool { return shapes[events.Tag(tags[row]).Shape()].Supplies(leaf) }
	blame := func(bad *column.ValueError) error {
		return m.staged.Blame(ordinalOf(bad.Row), events.Tag(tags[bad.Row]).Number(), bad)
	}
	if ok, err := m.completeOrBlame(batch, 0, false, supplied, blame); !ok {
		return err
	}
	return m.writeNew(ctx, output.Insert, batch)
}

// ownVectors returns a batch's present vectors, to be freed.
// Those that the table's rules put in their place may share memory.
func ownVectors(batch *column.Batch) *column.Batch {
	return &column.Batch{Vectors: slices.Clone(batch.Vectors)}
}

// completeOrBlame completes a batch that starts at an offset among the rows that supplied and blame
// know, and reports whether it may be written. Where events are set aside, it blames each bad one.
func (m *Merge) completeOrBlame(
	batch *column.Batch, offset int, updated bool,
	supplied func(leaf, row int) bool, blame func(*column.ValueError) error,
) (ok bool, err error) {
	err = m.complete(batch, updated, func(leaf, row int) bool { return supplied(leaf, offset+row) })
	bad, isBadRow := errors.AsType[*column.ValueError](err)
	if !isBadRow {
		return err == nil, err
	}
	if batch.Rows == 1 || m.staged.SetAside == nil {
		bad.Row += int64(offset)
		return false, blame(bad)
	}
	for _, half := range [][2]int{{0, batch.Rows / 2}, {batch.Rows / 2, batch.Rows}} {
		part := batch.Empty()
		part.AppendRange(batch, half[0], half[1])
		if _, err := m.completeOrBlame(part, offset+half[0], updated, supplied, blame); err != nil {
			return false, err
		}
	}
	return false, nil
}

// complete lets the table's rules fill and check new rows, and then checks NOT NULL.
func (m *Merge) complete(batch *column.Batch, updated bool, supplied func(leaf, row int) bool) error {
	if m.rules.Complete != nil {
		if err := m.rules.Complete(batch, updated, supplied); err != nil {
			return err
		}
	}
	for leaf := range batch.Vectors {
		if err := m.checkRequired(leaf, &batch.Vectors[leaf]); err != nil {
			return err
		}
	}
	return nil
}

// checkRequired refuses a null that a source's lack of a leaf has left where the table allows none.
func (m *Merge) checkRequired(leaf int, v *column.Vector) error {
	bad, failed := errors.AsType[*column.ValueError](column.CheckRequired(m.table.Leaves[leaf], v))
	if !failed {
		return nil
	}
	if m.staged.Withholds(leaf) {
		return fault.BadData("column %q is NOT NULL, and a row would have no value for it: its event has %s, "+
			"and no earlier one since the key's last delete has arrived; load the files together with the "+
			"earlier ones, or run alter --drop-not-null", bad.Column, events.Placeholder)
	}
	return fault.Rejected("%s lacks column %q, which is NOT NULL or has such a field, "+
		"and a row needs a value for it; add the column to the source", m.staged.Lacking(leaf), bad.Column)
}

func (m *Merge) writeNew(ctx context.Context, kind output.ChangeType, batch *column.Batch) error {
	if err := m.changes.Write(ctx, kind, batch, nil); err != nil {
		return err
	}
	return m.sink.Write(ctx, batch, nil)
}

// resolveRows builds a patch's whole rows, given the stored values of some leaves, in order.
func (p *patch) resolveRows(leaves []int, stored *column.Batch) (*column.Batch, error) {
	batch := &column.Batch{Rows: len(p.rows), Vectors: make([]column.Vector, len(p.merge.table.Leaves))}
	for leaf := range batch.Vectors {
		var old *column.Vector
		if i, found := slices.BinarySearch(leaves, leaf); found {
			old = &stored.Vectors[i]
		}
		v, err := p.resolve(leaf, old)
		if err != nil {
			return nil, err
		}
		batch.Vectors[leaf] = *v
	}
	return batch, nil
}

// gatherRows is gather for those of the table's leaves that are wanted.
func (s *rowGroup) gatherRows(
	p *patch, wanted func(leaf int) bool, visit func(part *patch, leaves []int, stored *column.Batch) error,
) error {
	var leaves []int
	for leaf := range p.merge.table.Leaves {
		if wanted(leaf) {
			leaves = append(leaves, leaf)
		}
	}
	s.expect(leaves, wanted)
	return s.gather(p, leaves, func(part *patch, stored *column.Batch) error {
		return visit(part, leaves, stored)
	})
}

// newVersions shows a patch's rows as they are to be. stored is nil for rows that are inserted.
func (m *Merge) newVersions(
	p *patch, leaves []int, stored *column.Batch, visit func(*column.Batch) error,
) error {
	batch, err := p.resolveRows(leaves, stored)
	if err != nil {
		return err
	}
	defer ownVectors(batch).Free()
	if leaf := m.rules.RowVersion; leaf >= 0 {
		// Null stands for the version of the commit that adds the file.
		batch.Vectors[leaf] = batch.Vectors[leaf].Empty()
		batch.Vectors[leaf].AppendNulls(batch.Rows)
	}
	blame := func(bad *column.ValueError) error { return p.blameFirstToBreak(bad, leaves, stored) }
	if ok, err := m.completeOrBlame(batch, 0, stored != nil, p.supplies, blame); !ok {
		return err
	}
	return visit(batch)
}

// update handles a patch's rows, all of which change. Those that move are written anew. The others
// are left to the file's copy, and are built here only if rules or the change feed must see them.
func (m *Merge) update(ctx context.Context, at *rowGroup, p *patch, move bool) error {
	if len(p.rows) == 0 || !move && m.changes == nil && m.rules.Complete == nil && !p.lacksRequired() {
		return nil
	}
	write := m.writeNew
	if !move {
		write = func(ctx context.Context, kind output.ChangeType, batch *column.Batch) error {
			return m.changes.Write(ctx, kind, batch, nil)
		}
	}
	isNeeded := func(leaf int) bool { return m.changes != nil || p.keeps(leaf) }
	return at.gatherRows(p, isNeeded, func(part *patch, leaves []int, stored *column.Batch) error {
		return m.newVersions(part, leaves, stored, func(batch *column.Batch) error {
			if err := m.changes.Write(ctx, output.Preimage, stored, nil); err != nil {
				return err
			}
			return write(ctx, output.Postimage, batch)
		})
	})
}

// lacksRequired reports whether a source of the patch lacks a NOT NULL field,
// so that a row may be left without its value.
func (p *patch) lacksRequired() bool {
	isRequired := func(f protocol.Field) bool { return !f.Nullable }
	for leaf, l := range p.merge.table.Leaves {
		lacksLeaf := func(s *events.Shape) bool { return s.Bindings[leaf].Absent }
		if slices.ContainsFunc(l.Path, isRequired) && p.touches(leaf) &&
			slices.ContainsFunc(p.inUse, lacksLeaf) {
			return true
		}
	}
	return false
}

// deletedToChangeFeed sends a target's deleted rows to the change feed.
func (m *Merge) deletedToChangeFeed(ctx context.Context, t *target, f *lake.DataFile) error {
	if m.changes == nil {
		return nil
	}
	t.describe(f)
	at := &rowGroup{file: f}
	defer at.close()
	write := func(stored *column.Batch) error { return m.changes.Write(ctx, output.Delete, stored, nil) }
	expectSmallGroups(f, func(group int) bool {
		first, rows := f.GroupRows(group)
		deleted := t.deleted.Iterator()
		deleted.AdvanceIfNeeded(uint64(first))
		return deleted.HasNext() && int64(deleted.PeekNext()) < first+rows
	})
	for group, positions := range t.runs(t.deleted, m.windowRows()) {
		at.turnTo(group)
		if err := at.readRows(m, positions, write); err != nil {
			return err
		}
	}
	return nil
}
