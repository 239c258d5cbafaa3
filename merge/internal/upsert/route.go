package upsert

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// The tags that follow the leaves of a row in a window.
const (
	refTag = iota
	ordinalTag
	windowTags
)

// A window is a run of rows within one row group, few enough of which are updated to be handled in memory.
type window struct {
	group int
	// updates holds the source rows for the window's rows, in no order.
	updates *spill.Bucket
	// patch is kept, where memory allows, so that each leaf need not sort the updates again.
	patch *patch
}

// route sends each staged row to the sink, to the windows that it updates, or nowhere.
func (m *Merge) route(ctx context.Context, sink *output.Sink) error {
	windows, starts := m.makeWindows()
	index := 0
	return m.staged.Drain(func(batch *column.Batch) error {
		pairs, first := m.pairs[index], m.batchStarts[index]
		index++
		if err := m.insert(ctx, sink, batch, first); err != nil {
			return err
		}
		ordinals, refs := make([]int64, 0, batch.Rows), make([]int64, 0, batch.Rows)
		flush := func() error {
			shares := groupBy(len(refs), func(i int) int { return lastAtOrBefore(starts, refs[i]) },
				func(w int) *spill.Bucket { return windows[w].updates })
			err := m.send(ctx, batch, first, ordinals, refs, shares)
			ordinals, refs = ordinals[:0], refs[:0]
			return err
		}
		// A row that many table rows match is copied for each, so no more than a batch is copied at a time.
		err := pairs.Drain(func(b *column.Batch) error {
			for i, ordinal := range numbersOf(&b.Vectors[0]) {
				if ordinals, refs = append(ordinals, ordinal), append(refs, numbersOf(&b.Vectors[1])[i]); len(refs) == batch.Rows {
					if err := flush(); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return flush()
	})
}

// makeWindows cuts each target into windows, and returns them all with the rowRef at which each starts.
func (m *Merge) makeWindows() (windows []*window, starts []rowRef) {
	const bookkeeping = 64
	rows, bytes := m.staged.Size()
	shape := m.batchShape(windowTags)
	for i, t := range m.targets {
		most := max(m.table.Budget.Patch()/(max(bytes/max(rows, 1), t.rowBytes)+bookkeeping), 1)
		var inWindow, groupEnd int64
		for positions := t.updated.Iterator(); positions.HasNext(); inWindow++ {
			if position := int64(positions.Next()); position >= groupEnd || inWindow == most {
				w := &window{group: lastAtOrBefore(t.groupStarts, position), updates: m.store.NewBucket(shape)}
				if groupEnd, inWindow = 1<<positionBits, 0; w.group+1 < len(t.groupStarts) {
					groupEnd = t.groupStarts[w.group+1]
				}
				t.windows, windows, starts = append(t.windows, w), append(windows, w), append(starts, refOf(i, position))
			}
		}
	}
	return windows, starts
}

// insert writes those rows of a staged batch that are inserted as they are.
func (m *Merge) insert(ctx context.Context, sink *output.Sink, batch *column.Batch, first int64) error {
	var rows []int32
	ordinals := m.inserts.Iterator()
	for ordinals.AdvanceIfNeeded(uint64(first)); ordinals.HasNext() && int64(ordinals.PeekNext()) < first+int64(batch.Rows); {
		rows = append(rows, int32(int64(ordinals.Next())-first))
	}
	if rows == nil {
		return nil
	}
	for leaf := range m.table.Leaves {
		if v := &batch.Vectors[leaf]; column.CheckNotNull(m.table.Leaves[leaf], v) != nil {
			inserted := v.Empty()
			inserted.AppendRows(column.ViewOf(v), rows)
			if err := m.checkRequired(leaf, &inserted); err != nil {
				return err
			}
		}
	}
	return sink.Write(ctx, batch, rows)
}

// send copies rows of a staged batch to windows. The shares index ordinals and refs.
func (m *Merge) send(ctx context.Context, batch *column.Batch, first int64, ordinals, refs []int64, shares []spill.Share) error {
	if len(shares) == 0 {
		return nil
	}
	rows := make([]int32, len(ordinals))
	for i, ordinal := range ordinals {
		rows[i] = int32(ordinal - first)
	}
	leaves, workers := len(m.table.Leaves), m.table.Budget.Workers()
	vectors := make([]column.Vector, leaves, leaves+windowTags)
	err := flow.Each(ctx, leaves, workers, func(leaf int) error {
		vectors[leaf] = batch.Vectors[leaf].Empty()
		vectors[leaf].AppendRows(column.ViewOf(&batch.Vectors[leaf]), rows)
		return nil
	})
	if err != nil {
		return err
	}
	return spill.Scatter(ctx, slices.Concat(vectors, []column.Vector{refTag: longs(refs), ordinalTag: longs(ordinals)}), shares, workers)
}
