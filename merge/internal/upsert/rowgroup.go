package upsert

import (
	"cmp"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
)

// A rowGroup is the one that a patch applies to. Without a file, it is rows that do not exist yet.
type rowGroup struct {
	file  *lake.DataFile
	group int
	// open holds readers by leaf, so that the next window need not skip the rows of all before it.
	// A leaf has one for each pass over a window. held is their memory.
	open map[int][]*datafile.Reader
	held int64
}

// turnTo moves on to a row group of the file.
func (s *rowGroup) turnTo(group int) {
	if group != s.group {
		s.close()
	}
	s.group = group
}

func (s *rowGroup) close() {
	for _, readers := range s.open {
		for _, reader := range readers {
			reader.Close()
		}
	}
	s.open, s.held = nil, 0
}

// reader returns the leaf's reader that is nearest before a row. The caller gives it to keep.
func (s *rowGroup) reader(leaf int, row int64) *datafile.Reader {
	readers := s.open[leaf]
	slices.SortFunc(readers, func(a, b *datafile.Reader) int { return cmp.Compare(b.Row(), a.Row()) })
	i := slices.IndexFunc(readers, func(r *datafile.Reader) bool { return r.Row() <= row })
	if i < 0 {
		return s.file.Reader(s.group, s.file.Feeds[leaf])
	}
	reader := readers[i]
	s.open[leaf] = slices.Delete(readers, i, i+1)
	bytes, _ := reader.Held()
	s.held -= bytes
	return reader
}

func (s *rowGroup) keep(leaf int, reader *datafile.Reader, room int64) {
	bytes, worthKeeping := reader.Held()
	if !worthKeeping || reader.Left() == 0 || s.held > room {
		reader.Close()
		return
	}
	if s.open == nil {
		s.open = map[int][]*datafile.Reader{}
	}
	s.open[leaf] = append(s.open[leaf], reader)
	s.held += bytes
}

// read appends one leaf's stored values of some rows, skipping the pages between them. It stops
// once they have about the given bytes, and returns how many it has read.
func (s *rowGroup) read(m *Merge, leaf int, dst *column.Vector, rows []patchRow, bytes int) (int, error) {
	const spanRows, spanBytes = 8 << 10, 64 << 10
	reader := s.reader(leaf, rows[0].position)
	defer s.keep(leaf, reader, m.table.Budget.KeptReaders())
	var offsets []int32
	done := 0
	for full := dst.Size() + bytes; done < len(rows) && dst.Size() < full; {
		first := rows[done].position
		offsets = offsets[:0]
		for i := done; i < len(rows) && rows[i].position < first+spanRows; i++ {
			offsets = append(offsets, int32(rows[i].position-first))
		}
		if err := reader.Skip(first - reader.Row()); err != nil {
			return 0, s.file.Blame(err)
		}
		picked, err := reader.Pick(dst, offsets, spanBytes)
		if err != nil {
			return 0, s.file.Blame(err)
		}
		done += picked
	}
	return done, nil
}

// gather shows the stored values of some leaves for a patch's rows. Those may be far larger than
// the updates, so it takes as many parts of the patch as memory demands.
func (s *rowGroup) gather(p *patch, leaves []int, visit func(part *patch, stored *column.Batch) error) error {
	stored, done := &column.Batch{Vectors: make([]column.Vector, len(leaves))}, make([]int, len(leaves))
	for i, leaf := range leaves {
		stored.Vectors[i] = p.merge.table.Leaves[leaf].NewVector()
	}
	defer stored.Free()
	zip := column.Zip{Bytes: p.merge.table.Budget.Patch(), FirstRows: int64(len(p.rows))}
	zip.Read = func(i int, dst *column.Vector, rows, bytes int) (int, error) {
		rows, err := s.read(p.merge, leaves[i], dst, p.rows[done[i]:][:rows], bytes)
		done[i] += rows
		return rows, err
	}
	return zip.Run(stored, int64(len(p.rows)), func(first int64) error {
		if stored.Rows == len(p.rows) {
			return visit(p, stored)
		}
		return visit(p.with(p.rows[first:][:stored.Rows]), stored)
	})
}

// compare splits a patch's rows by whether they change one leaf.
func (s *rowGroup) compare(p *patch, leaf int) (same, different []patchRow, err error) {
	if !p.mayChange(leaf) {
		return p.rows, nil, nil
	}
	err = s.gather(p, []int{leaf}, func(part *patch, stored *column.Batch) error {
		after, err := part.resolve(leaf, &stored.Vectors[0])
		if err != nil {
			return err
		}
		defer after.Free()
		old, next := column.ViewOf(&stored.Vectors[0]), column.ViewOf(after)
		for i, row := range part.rows {
			side := &different
			if old.SameRow(i, next, i) {
				side = &same
			}
			if *side == nil {
				*side = make([]patchRow, 0, len(part.rows)-i)
			}
			*side = append(*side, row)
		}
		return nil
	})
	return same, different, err
}

// changes reports whether a patch may change a leaf in any row. A look at the first few usually
// tells. Where that has told once, a patch of many rows is taken to change the leaf too, which
// spares reading the chunk twice.
func (s *rowGroup) changes(p *patch, leaf int) (bool, error) {
	const few = 16
	_, groupRows := s.file.GroupRows(s.group)
	many := int(min(max(groupRows/16, 100), 1000)) // a wide table has short row groups
	oftenChanged := &p.merge.oftenChanged[leaf]
	if len(p.rows) >= many && oftenChanged.Load() && p.touches(leaf) {
		return true, nil
	}
	split := min(len(p.rows), few)
	_, different, err := s.compare(p.with(p.rows[:split]), leaf)
	if err != nil || len(different) > 0 {
		oftenChanged.Store(true)
		return true, err
	}
	_, different, err = s.compare(p.with(p.rows[split:]), leaf)
	return len(different) > 0, err
}

// readRows shows the whole rows at some ascending positions.
func (s *rowGroup) readRows(m *Merge, positions []int64, visit func(*column.Batch) error) error {
	p := &patch{merge: m, rows: make([]patchRow, len(positions))}
	for i, position := range positions {
		p.rows[i].position = position
	}
	show := func(_ *patch, _ []int, stored *column.Batch) error { return visit(stored) }
	return s.gatherRows(p, func(int) bool { return true }, show)
}
