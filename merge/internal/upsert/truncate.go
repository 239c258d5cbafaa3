package upsert

import (
	"context"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

// stageTruncate stages a delete for each stored row, at the order of the load's last truncate.
// The join then sees to rows that are newer, as it does for any late delete.
func (m *Merge) stageTruncate(ctx context.Context, env Env) error {
	s := m.staged
	bindings := slices.Repeat([]column.Binding{{From: -1, Absent: true}}, len(m.table.Leaves))
	shape := s.Begin(events.Source{Name: "a truncate", Unit: "row", Bindings: bindings})
	var mu sync.Mutex
	stage := func(stored *column.Batch, _ int64, _ []int32) error {
		deletes := s.EmptyBatch(0).Vectors
		orders := events.Pick(deletes, s.OrderBy)
		for range stored.Rows {
			s.Order.Decode(orders, m.truncate.Order)
		}
		for leaf := range deletes {
			deletes[leaf].AppendNulls(stored.Rows)
		}
		for i, v := range slices.Concat(stored.Vectors, orders) {
			deletes[s.JoinLeaves()[i]] = v
		}
		mu.Lock()
		defer mu.Unlock()
		return s.Add(ctx, deletes, slices.Repeat([]int64{int64(events.NewTag(0, shape, true))}, stored.Rows))
	}
	env.Rewriter.Progress.Begin("truncating", output.TotalSize(env.Files))
	expectKeys := func(f *lake.DataFile) { f.Expect(f.FeedsOf(s.Keys), nil) }
	err := env.Rewriter.Each(ctx, env.Files, expectKeys, func(_ int, f *lake.DataFile) error {
		defer f.Keep()
		batch := &column.Batch{Vectors: events.Pick(s.EmptyBatch(0).Vectors, s.Keys)}
		for group := range f.RowGroups() {
			if err := f.LiveBatches(ctx, group, f.FeedsOf(s.Keys), batch, s.KeyBatches(), stage); err != nil {
				return err
			}
		}
		return nil
	})
	s.Cover.Close()
	return err
}
