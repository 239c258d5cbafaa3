package upsert

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
)

// A Lookup reads whole stored rows by their keys, and changes none.
type Lookup struct {
	Staged   *events.Staged
	Files    []protocol.Add
	Rewriter *rewrite.Rewriter
	// Filter has some of the staged keys, and lets a few others pass. If it is nil, all keys are wanted.
	Filter keys.Filter
	// Accepts, if set, picks among those rows by the encoded values of Leaves.
	Leaves  []int
	Accepts func(encoded []byte) bool
}

// Run shows the rows and their places, from several goroutines.
func (l *Lookup) Run(ctx context.Context, visit func(*column.Batch, []Place) error) (*Found, error) {
	found := &Found{targets: make([]*target, len(l.Files))}
	show := func(rows *column.Batch, places []Place) error {
		found.hasRows.Store(true)
		return visit(rows, places)
	}
	expect := func(f *lake.DataFile) {
		f.Expect(f.FeedsOf(l.searched()), func(group int) bool { return l.mayBeIn(f, group) })
	}
	return found, l.Rewriter.Each(ctx, l.Files, expect, func(i int, f *lake.DataFile) error {
		defer f.Keep() // for the merge
		found.targets[i] = newTarget(&l.Files[i])
		found.targets[i].describe(f)
		return l.readFile(ctx, f, found.targets[i], i, show)
	})
}

// searched returns the leaves that tell whether a row is wanted.
func (l *Lookup) searched() []int { return slices.Concat(l.Staged.Keys, l.Leaves) }

func (l *Lookup) mayBeIn(f *lake.DataFile, group int) bool {
	return l.Filter == nil || l.Staged.Cover.MayBeIn(f, group, l.Staged.Keys)
}

func (l *Lookup) readFile(
	ctx context.Context, f *lake.DataFile, t *target, index int, visit func(*column.Batch, []Place) error,
) error {
	table := l.Staged.Table
	workers := (table.Budget.Workers()-1)/len(l.Files) + 1 // a lone file's row groups are read in parallel
	wanted := make([]*roaring64.Bitmap, f.RowGroups())
	err := flow.Each(ctx, len(wanted), workers, func(group int) (err error) {
		if l.mayBeIn(f, group) {
			wanted[group], err = l.search(ctx, f, group)
		}
		return err
	})
	if err != nil {
		return err
	}
	f.Expect(f.Feeds, func(group int) bool { return wanted[group] != nil })
	return flow.Each(ctx, len(wanted), workers, func(group int) error {
		if wanted[group] == nil {
			return nil
		}
		return table.Handle(ctx, f.RowBytes(group, f.Feeds), func() error {
			return l.readGroup(&rowGroup{file: f, group: group}, t, index, wanted[group], visit)
		})
	})
}

func (l *Lookup) readGroup(
	at *rowGroup, t *target, index int, wanted *roaring64.Bitmap, visit func(*column.Batch, []Place) error,
) error {
	const bytesPerPosition = 64
	defer at.close()
	table := l.Staged.Table
	for _, positions := range t.runs(wanted, int(max(table.Budget.Patch()/bytesPerPosition, 1))) {
		err := at.readRows(&Merge{table: table}, positions, func(rows *column.Batch) error {
			places := make([]Place, rows.Rows)
			for i := range places {
				places[i] = refOf(index, positions[i])
			}
			positions = positions[rows.Rows:]
			return visit(rows, places)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// search returns the positions of a row group's wanted rows, or nil if it has none.
func (l *Lookup) search(ctx context.Context, f *lake.DataFile, group int) (*roaring64.Bitmap, error) {
	s, positions := l.Staged, roaring64.New()
	batch := &column.Batch{Vectors: events.Pick(s.EmptyBatch(0).Vectors, l.searched())}
	defer batch.Free()
	key, others := s.Key.NewEncoder(), keys.TupleOf(s.Table.Leaves, l.Leaves).NewEncoder()
	picked := batch.Empty()
	var hashes []uint64
	var rows []int32
	visit := func(b *column.Batch, first int64, offsets []int32) error {
		hashes = keys.Hash(hashes, key.Encode(b.Vectors))
		rows = l.Filter.Pick(rows[:0], hashes)
		picked.Reset()
		picked.AppendRows(b, rows)
		encoded := others.Encode(picked.Vectors[len(s.Keys):])
		for i, row := range rows {
			if l.Accepts == nil || l.Accepts(encoded.Bytes(i)) {
				positions.Add(uint64(first + int64(offsets[row])))
			}
		}
		return nil
	}
	err := f.LiveBatches(ctx, group, f.FeedsOf(l.searched()), batch, s.KeyBatches(), visit)
	if err != nil || positions.IsEmpty() {
		return nil, err
	}
	return positions, nil
}
