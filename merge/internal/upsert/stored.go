package upsert

import (
	"sort"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
)

// A site is the row group that a patch applies to. Without a file, it is rows that do not exist yet.
type site struct {
	file  *lake.DataFile
	group int
}

// gather reads one leaf's stored values of a patch's rows, skipping the pages between them.
func (s site) gather(p *patch, leaf int) (*column.Vector, error) {
	out := p.merge.table.Leaves[leaf].NewVector()
	if s.file == nil {
		out.AppendNulls(len(p.rows))
		return &out, nil
	}
	reader := s.file.Reader(s.group, s.file.Feeds[leaf])
	defer reader.Close()
	var (
		span   = out.Empty()
		pace   = column.NewPace(64 << 10)
		view   column.View
		picked []int32
	)
	defer span.Free()
	for rows := p.rows; len(rows) > 0; rows = rows[len(picked):] {
		first := rows[0].position
		end := first + int64(pace.Next(rows[len(rows)-1].position-first+1))
		picked = picked[:0]
		for i := 0; i < len(rows) && rows[i].position < end; i++ {
			picked = append(picked, int32(rows[i].position-first))
		}
		span.Reset()
		count := int(picked[len(picked)-1]) + 1
		err := reader.Skip(first - reader.Row())
		if err == nil {
			err = reader.Read(&span, count)
		}
		if err != nil {
			return nil, s.file.Blame(err)
		}
		pace.Saw(count, span.Size())
		out.AppendRows(view.Of(&span), picked)
	}
	return &out, nil
}

// resolve returns one leaf's new values of a patch's rows.
func (s site) resolve(p *patch, leaf int) (_ *column.Vector, err error) {
	var stored *column.Vector
	if p.keeps(leaf) {
		if stored, err = s.gather(p, leaf); err != nil {
			return nil, err
		}
		defer stored.Free()
	}
	return p.resolve(leaf, stored)
}

// compare splits a patch's rows by whether they change one leaf.
func (s site) compare(p *patch, leaf int) (same, different []patchRow, err error) {
	if len(p.rows) == 0 || !p.touches(leaf) || p.merge.isFixedByKey(leaf) {
		return p.rows, nil, nil
	}
	before, err := s.gather(p, leaf)
	if err != nil {
		return nil, nil, err
	}
	after, err := p.resolve(leaf, before)
	if err != nil {
		return nil, nil, err
	}
	defer before.Free()
	defer after.Free()
	old, next := column.ViewOf(before), column.ViewOf(after)
	for i, row := range p.rows {
		side := &different
		if old.SameRow(i, next, i) {
			side = &same
		}
		if *side == nil {
			*side = make([]patchRow, 0, len(p.rows)-i)
		}
		*side = append(*side, row)
	}
	return same, different, nil
}

// changes reports whether a patch may change a leaf in any row. A look at the first few usually tells. Where that
// has told once, a patch of many rows is taken to change the leaf too, which spares reading the chunk twice.
func (s site) changes(p *patch, leaf int) (bool, error) {
	const few, many = 16, 1000
	volatile := &p.merge.volatile[leaf]
	if len(p.rows) >= many && volatile.Load() && p.touches(leaf) {
		return true, nil
	}
	split := min(len(p.rows), few)
	if _, different, err := s.compare(p.with(p.rows[:split]), leaf); err != nil || len(different) > 0 {
		volatile.Store(true)
		return true, err
	}
	_, different, err := s.compare(p.with(p.rows[split:]), leaf)
	return len(different) > 0, err
}

// edits returns the changes to a target's file.
func (m *Merge) edits(t *target, f *lake.DataFile) rewrite.Edits {
	return func(group, leaf int) (rewrite.Editor, error) {
		at := site{f, group}
		first := sort.Search(len(t.windows), func(i int) bool { return t.windows[i].group >= group })
		end := sort.Search(len(t.windows), func(i int) bool { return t.windows[i].group > group })
		for i := first; i < end; i++ {
			p, err := m.patchOf(t.windows[i])
			if err != nil {
				return nil, err
			}
			if changed, err := at.changes(p, leaf); err != nil || changed {
				return (&editor{merge: m, site: at, leaf: leaf, windows: t.windows[i:end], out: m.table.Leaves[leaf].NewVector()}).edit, err
			}
		}
		return nil, nil
	}
}

// An editor puts one leaf's new values in the place of the stored ones.
type editor struct {
	merge   *Merge
	site    site
	leaf    int
	windows []*window
	// rows is what is left of the current window, and next the row of values that belongs to the first.
	rows         []patchRow
	next         int
	values, view column.View
	out          column.Vector
}

func (e *editor) advance() error {
	if len(e.rows) > 0 || len(e.windows) == 0 {
		return nil
	}
	p, err := e.merge.patchOf(e.windows[0])
	if err != nil {
		return err
	}
	values, err := e.site.resolve(p, e.leaf)
	if err == nil {
		err = e.merge.checkRequired(e.leaf, values)
	}
	if err != nil {
		return err
	}
	if e.values.Vector != nil {
		e.values.Free()
	}
	e.values.Of(values)
	e.windows, e.rows, e.next = e.windows[1:], p.rows, 0
	return nil
}

// overwrite changes values where they are, for as long as each has the width of the one that it replaces.
func (e *editor) overwrite(first int64, stored *column.Vector) error {
	count := len(stored.Def)
	if stored.MaxRep > 0 || stored.Values.Width() == 0 || stored.Values.Len() < count {
		return nil
	}
	for {
		if err := e.advance(); err != nil || len(e.rows) == 0 || e.rows[0].position >= first+int64(count) || e.values.IsNull(e.next) {
			return err
		}
		copy(stored.Values.Bytes(int(e.rows[0].position-first)), e.values.Values.Bytes(e.values.Value(e.next)))
		e.rows, e.next = e.rows[1:], e.next+1
	}
}

func (e *editor) edit(first int64, stored *column.Vector) (*column.Vector, error) {
	count, done := stored.Rows(), 0
	if err := e.overwrite(first, stored); err != nil {
		return nil, err
	}
	for {
		if err := e.advance(); err != nil {
			return nil, err
		}
		if len(e.rows) == 0 || e.rows[0].position >= first+int64(count) {
			break
		}
		if done == 0 {
			e.out.Reset()
			e.view.Of(stored)
		}
		start, run := int(e.rows[0].position-first), 1
		for run < len(e.rows) && start+run < count && e.rows[run].position == e.rows[0].position+int64(run) {
			run++
		}
		e.out.AppendRange(&e.view, done, start)
		e.out.AppendRange(&e.values, e.next, e.next+run)
		e.rows, e.next, done = e.rows[run:], e.next+run, start+run
	}
	if done == 0 {
		return stored, nil
	}
	e.out.AppendRange(&e.view, done, count)
	return &e.out, nil
}
