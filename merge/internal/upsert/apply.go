package upsert

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
)

// apply inserts the rows that are made of several source rows, and changes the table's files.
func (m *Merge) apply(ctx context.Context, env Env) error {
	last := len(m.targets) - 1
	for _, w := range m.targets[last].windows {
		if err := m.insertCombined(ctx, w); err != nil {
			return err
		}
	}
	var (
		touched []*target
		files   []protocol.Add
		total   int64
	)
	for _, t := range m.targets[:last] {
		switch {
		case m.rules.DeleteMissing && t.kept.IsEmpty() && m.changes == nil:
			if err := m.removeWhole(env, t); err != nil {
				return err
			}
		case len(t.windows) > 0 || !t.deleted.IsEmpty() || env.Rewriter.Outdated != nil ||
			m.rules.DeleteMissing && int64(t.kept.GetCardinality()) < t.liveRows():
			touched = append(touched, t)
			files = append(files, *t.add)
			total += t.add.Size
		}
	}
	foresee := func(i int, f *lake.DataFile) (rewrite.Forecast, error) { return m.foresee(ctx, env, touched[i], f) }
	if err := env.Rewriter.CheckRoom(ctx, files, foresee); err != nil {
		return err
	}
	env.Rewriter.Progress.Begin("updating files", total)
	return env.Rewriter.Each(ctx, files, nil, func(i int, f *lake.DataFile) error {
		return m.applyTo(ctx, env, touched[i], f)
	})
}

func (m *Merge) insertCombined(ctx context.Context, w *window) error {
	defer w.free()
	p, err := m.patchOf(w)
	if err != nil {
		return err
	}
	return m.newVersions(p, nil, nil, func(batch *column.Batch) error {
		return m.writeNew(ctx, output.Insert, batch)
	})
}

func (t *target) liveRows() int64 {
	if t.add.DeletionVector != nil {
		return t.rows - t.add.DeletionVector.Cardinality
	}
	return t.rows
}

func (m *Merge) removeWhole(env Env, t *target) error {
	m.counts.Deleted += t.liveRows()
	m.counts.Missing += t.liveRows() - int64(t.deleted.GetCardinality())
	env.Rewriter.Remove(*t.add, t.rows)
	return env.ChangeRefusal
}

func (m *Merge) applyTo(ctx context.Context, env Env, t *target, f *lake.DataFile) error {
	defer func() {
		for _, w := range t.windows {
			w.free()
		}
	}()
	marked := t.writable().deleted.GetCardinality()
	if m.rules.DeleteMissing {
		t.kept.Flip(0, uint64(f.Rows()))
		t.deleted = roaring64.AndNot(t.kept, f.Deleted)
	}
	deleted := int64(t.deleted.GetCardinality())
	missing := deleted - int64(marked)
	if err := m.deletedToChangeFeed(ctx, t, f); err != nil {
		return err
	}
	f.Deleted.Or(t.deleted)
	outdated := env.Rewriter.IsOutdated(f)
	hide := env.Rewriter.UseVectors && !outdated
	rows, err := m.moveRows(ctx, t, f, m.movesAll(hide))
	if err != nil {
		return err
	}
	updated := rows.moved + rows.inPlace
	m.count(func(c *Counts) {
		c.Deleted += deleted
		c.Missing += missing
		c.Updated += updated
		c.UpdatedInPlace += rows.inPlace
		c.Unchanged += int64(t.updated.GetCardinality()) - updated - rows.late
		c.Skipped += rows.late
	})
	if deleted+updated == 0 && !outdated {
		return nil
	}
	if env.ChangeRefusal != nil {
		return env.ChangeRefusal
	}
	if hide {
		return env.Rewriter.Hide(ctx, f)
	}
	return env.Rewriter.Copy(ctx, f, m.edits(t, f))
}

// movesAll reports whether every row that changes leaves its file, in which it may be hidden.
func (m *Merge) movesAll(hide bool) bool {
	// What the table fills in for a row, and the row's version, cannot be set one leaf at a time.
	return hide || m.staged.Filled != nil || m.rules.RowVersion >= 0 || m.derivesAny(m.table.PartitionLeaves)
}

// A tally counts what became of a file's matched rows. late ones are only reached by older events, and stay.
type tally struct{ moved, inPlace, late int64 }

// moveRows finds the rows that change. Those that leave their partition, or with all every
// one, go to the sink and into the file's Deleted; the others are left for the file's copy.
func (m *Merge) moveRows(ctx context.Context, t *target, f *lake.DataFile, all bool) (rows tally, _ error) {
	const bytesPerPatchRow = 28
	keepPatches := int64(t.updated.GetCardinality())*bytesPerPatchRow <= m.table.Budget.Patch()
	err := m.eachPatch(t, f, func(w *window, at *rowGroup, p *patch) error {
		if keepPatches {
			w.patch = p
		} else if err := m.keepOrder(w, p); err != nil {
			return err
		}
		return m.moveWindow(ctx, t, at, p, all, &rows)
	})
	return rows, err
}

// eachPatch shows each of a file's windows, with its row group and its patch.
func (m *Merge) eachPatch(t *target, f *lake.DataFile, visit func(*window, *rowGroup, *patch) error) error {
	updated := map[int]bool{}
	for _, w := range t.windows {
		updated[w.group] = true
	}
	expectSmallGroups(f, func(group int) bool { return updated[group] })
	at := &rowGroup{file: f}
	defer at.close()
	for _, w := range t.windows {
		p, err := m.patchOf(w)
		if err != nil {
			return err
		}
		at.turnTo(w.group)
		if err := visit(w, at, p); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merge) moveWindow(ctx context.Context, t *target, at *rowGroup, p *patch, all bool, rows *tally) error {
	if err := m.checkFixed(at, p); err != nil {
		return err
	}
	same, changed, leaving, err := m.sortOut(ctx, at, p)
	if err != nil {
		return err
	}
	if all {
		leaving, changed = slices.Concat(changed, leaving), nil
	}
	slices.SortFunc(leaving, byPosition)
	slices.SortFunc(changed, byPosition)
	if err := m.update(ctx, at, p.with(leaving), true); err != nil {
		return err
	}
	if err := m.update(ctx, at, p.with(changed), false); err != nil {
		return err
	}
	for _, row := range leaving {
		at.file.Deleted.Add(uint64(row.position))
	}
	if m.derivesAny(m.table.DataLeaves) {
		for _, row := range changed {
			t.edited.Add(uint64(row.position))
		}
	}
	rows.moved += int64(len(leaving))
	rows.inPlace += int64(len(changed))
	rows.late += int64(len(p.with(same).only(p.isLate).rows))
	return nil
}

func byPosition(a, b patchRow) int { return cmp.Compare(a.position, b.position) }

// smallGroup is the size below which fetching all of a row group costs less than asking for its leaves in turn.
const smallGroup = 4 << 20

// expectSmallGroups has those of some row groups that are small fetched whole, and together.
func expectSmallGroups(f *lake.DataFile, isRead func(group int) bool) {
	f.Expect(f.Feeds, func(group int) bool { return isRead(group) && f.GroupSize(group) < smallGroup })
}

// expect has those of some leaves of a large row group fetched together that isRead accepts.
func (s *rowGroup) expect(leaves []int, isRead func(leaf int) bool) {
	read := slices.DeleteFunc(slices.Clone(leaves), func(leaf int) bool { return !isRead(leaf) })
	if len(read) > 1 && s.file.GroupSize(s.group) >= smallGroup {
		s.file.Expect(s.file.FeedsOf(read), func(group int) bool { return group == s.group })
	}
}
