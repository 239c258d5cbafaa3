package upsert

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// The tags that follow the leaves of a row in a window.
const (
	stagedTag = iota // with its position in its source
	eventTag         // with its ordinal, and the shape in which it applies
	refTag
	rankTag
	windowTags
)

// A window is a run of rows within one row group, whose updates fit in memory.
type window struct {
	group int
	// updates holds the source rows for the window's rows, in no order.
	updates *spill.Bucket
	// patch is kept where memory allows, and else order, so that the updates are sorted only once.
	patch *patch
	order *spill.Bucket
}

func (w *window) free() {
	w.updates.Free()
	if w.order != nil {
		w.order.Free()
	}
	w.patch = nil
}

// route sends each staged row to the sink, to the windows that it updates, or nowhere.
func (m *Merge) route(ctx context.Context) error {
	if err := m.pairs.Close(ctx); err != nil {
		return err
	}
	windows, err := m.makeWindows()
	if err != nil {
		return err
	}
	index := 0
	err = m.staged.Rows.Drain(func(batch *column.Batch) error {
		pairs, first := m.pairs.Buckets[index], m.batchStarts[index]
		index++
		if err := m.insert(ctx, batch, first); err != nil {
			return err
		}
		// A row is copied for each table row that it matches, so at most a batch is copied at once.
		waiting := newPairs()
		err := pairs.Drain(func(b *column.Batch) error {
			for from := 0; from < b.Rows; {
				to := min(from+batch.Rows-waiting.Rows, b.Rows)
				waiting.AppendRange(b, from, to)
				from = to
				if waiting.Rows == batch.Rows {
					if err := windows.send(ctx, batch, first, waiting); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return windows.send(ctx, batch, first, waiting)
	})
	if err == nil {
		err = windows.Close(ctx)
	}
	for i := 0; i < len(m.targets) && err == nil; i++ {
		m.targets[i].windows, err = m.splitEach(ctx, m.targets[i].windows)
	}
	return err
}

// makeWindows cuts each target into windows, and returns what fills them.
func (m *Merge) makeWindows() (router, error) {
	var windows []*window
	var starts []rowRef
	shape := m.staged.EmptyBatch(windowTags)
	for i, t := range m.targets {
		for group, positions := range t.runs(t.updated, m.windowRows()) {
			if !m.table.Files.Add(budget.MatchedGroup) {
				continue // the refusal names the memory for all
			}
			w := &window{group: group, updates: m.staged.Store.NewBucket(shape)}
			t.windows = append(t.windows, w)
			windows = append(windows, w)
			starts = append(starts, refOf(i, positions[0]))
		}
	}
	if err := m.table.Files.Err(); err != nil {
		return router{}, err
	}
	return m.newRouter(windows, starts), nil
}

// split returns windows in the place of one whose updates are so far above the mean size that they
// do not fit.
func (m *Merge) split(ctx context.Context, w *window) ([]*window, error) {
	bytes, fitting := w.updates.Content(), max(m.table.Budget.Patch(), 1)
	if bytes <= 2*fitting {
		return []*window{w}, nil
	}
	tag := len(m.table.Leaves) + refTag
	tags, err := w.updates.Leaf(tag)
	if err != nil {
		return nil, err
	}
	refs := slices.Compact(slices.Sorted(slices.Values(events.Numbers(tags))))
	if len(refs) == 1 {
		return []*window{w}, nil
	}
	var parts []*window
	var starts []rowRef
	shape := m.staged.EmptyBatch(windowTags)
	for run := range slices.Chunk(refs, max(len(refs)/int(bytes/fitting+1), 1)) {
		parts = append(parts, &window{group: w.group, updates: m.staged.Store.NewBucket(shape)})
		starts = append(starts, run[0])
	}
	to := m.newRouter(parts, starts)
	err = w.updates.Drain(func(b *column.Batch) error {
		return to.Add(ctx, b.Vectors, spill.Deal{To: to.windowsOf(&b.Vectors[tag])})
	})
	if err != nil {
		return nil, err
	}
	if err := to.Close(ctx); err != nil {
		return nil, err
	}
	return m.splitEach(ctx, parts)
}

func (m *Merge) splitEach(ctx context.Context, windows []*window) (all []*window, _ error) {
	for _, w := range windows {
		parts, err := m.split(ctx, w)
		if err != nil {
			return nil, err
		}
		all = append(all, parts...)
	}
	return all, nil
}

// windowRows returns how many updates of the mean size are applied at a time.
func (m *Merge) windowRows() int {
	const bookkeeping = 64
	return int(max(m.table.Budget.Patch()/(m.sourceRowBytes+bookkeeping), 1))
}

// runs cuts some rows of a target into runs of limited length, and yields each with its row group.
func (t *target) runs(rows *roaring64.Bitmap, most int) iter.Seq2[int, []int64] {
	return func(yield func(int, []int64) bool) {
		var run []int64
		for positions := rows.Iterator(); positions.HasNext(); {
			group := lastAtOrBefore(t.groupStarts, int64(positions.PeekNext()))
			end := int64(1 << positionBits)
			if group+1 < len(t.groupStarts) {
				end = t.groupStarts[group+1]
			}
			run = run[:0]
			for len(run) < most && positions.HasNext() && int64(positions.PeekNext()) < end {
				run = append(run, int64(positions.Next()))
			}
			if !yield(group, run) {
				return
			}
		}
	}
}

// newPairs returns an empty batch of the tags that the join gives a row in a window.
func newPairs() *column.Batch {
	return &column.Batch{Vectors: slices.Repeat([]column.Vector{column.Longs(nil)}, windowTags-eventTag)}
}

// A router fills some windows, given the start of each.
type router struct {
	*spill.Fan
	starts []rowRef
}

func (m *Merge) newRouter(windows []*window, starts []rowRef) router {
	buckets := make([]*spill.Bucket, len(windows))
	for i, w := range windows {
		buckets[i] = w.updates
	}
	return router{spill.NewFan(buckets, m.table.Budget.Workers()), starts}
}

func (r router) windowsOf(refs *column.Vector) []int32 {
	windows := make([]int32, refs.Rows())
	for i, ref := range events.Numbers(refs) {
		windows[i] = int32(lastAtOrBefore(r.starts, ref))
	}
	return windows
}

// send copies rows of a staged batch to their windows, and empties the pairs that name them.
func (r router) send(ctx context.Context, batch *column.Batch, first int64, pairs *column.Batch) error {
	defer pairs.Reset()
	rows := make([]int32, pairs.Rows)
	for i, tag := range events.Numbers(&pairs.Vectors[0]) {
		rows[i] = int32(events.Tag(tag).Number() - first)
	}
	to := r.windowsOf(&pairs.Vectors[refTag-eventTag])
	return r.Add(ctx, batch.Vectors, spill.Deal{To: to, Rows: rows, Tags: pairs.Vectors})
}
