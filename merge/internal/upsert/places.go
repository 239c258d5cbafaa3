package upsert

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A Place names a stored row that a Lookup has found. It is never negative.
type Place = rowRef

// Found is what a Lookup has learned of its files.
type Found struct {
	targets []*target
	hasRows atomic.Bool
}

// A Placed is a merge that is told the row of each event, and so needs no join.
// Its methods but Finish are safe for concurrent use. No two calls may name one row.
type Placed struct {
	merge *Merge
	env   Env
	found *Found
	// pairs holds each staged event's tag, with its ordinal, and its place. staging guards both.
	pairs   *spill.Bucket
	staging sync.Mutex
	// deleted holds places, and moved counts those of them whose rows are written anew.
	deleted *spill.Bucket
	moved   atomic.Int64
}

// NewPlaced starts a merge into the files of a Lookup. staged is empty, and has the events' shapes.
func NewPlaced(rules Rules, staged *events.Staged, env Env, found *Found) *Placed {
	m := New(rules, staged, nil)
	m.sink = env.Sink
	if env.Changes != nil && (found.hasRows.Load() || env.Rewriter.Outdated != nil) {
		m.changes = env.Changes()
	}
	pairs := staged.Store.NewBucket(column.BatchOfLongs(nil, nil))
	deleted := staged.Store.NewBucket(column.BatchOfLongs(nil))
	return &Placed{merge: m, env: env, found: found, pairs: pairs, deleted: deleted}
}

// Insert writes new rows at once, which spares them a second stay on disk.
func (p *Placed) Insert(ctx context.Context, rows *column.Batch, tags []int64) error {
	p.merge.count(func(c *Counts) { c.Inserted += int64(rows.Rows) })
	return p.write(ctx, rows, tags)
}

func (p *Placed) write(ctx context.Context, rows *column.Batch, tags []int64) error {
	return p.merge.insertRows(ctx, rows, tags, func(int64) int64 { return 0 })
}

// Delete deletes stored rows.
func (p *Placed) Delete(ctx context.Context, places []Place) error {
	if len(places) == 0 {
		return nil
	}
	return spill.Scatter(ctx, []column.Vector{column.Longs(places)}, []spill.Share{{Bucket: p.deleted}}, 1)
}

// Update changes stored rows. With deletion vectors the events must be whole.
func (p *Placed) Update(ctx context.Context, rows *column.Batch, tags []int64, places []Place) error {
	if p.movesUnseen() {
		p.moved.Add(int64(len(places)))
		if err := p.Delete(ctx, places); err != nil {
			return err
		}
		return p.write(ctx, rows, tags)
	}
	p.staging.Lock()
	defer p.staging.Unlock()
	staged := p.merge.staged
	pairs := []column.Vector{column.Longs(events.Numbered(tags, staged.Count)), column.Longs(places)}
	if err := spill.Scatter(ctx, pairs, []spill.Share{{Bucket: p.pairs}}, 1); err != nil {
		return err
	}
	return staged.Add(ctx, rows.Vectors, tags)
}

// movesUnseen reports whether an update is just a delete and an insert: the row leaves its file,
// and no change feed, rule or row id needs what it held.
func (p *Placed) movesUnseen() bool {
	m := p.merge
	return p.env.Rewriter.UseVectors && m.changes == nil && m.rules.Complete == nil && m.table.Hidden == 0
}

// Finish changes the stored rows.
func (p *Placed) Finish(ctx context.Context) (Counts, error) {
	m := p.merge
	m.startMatching(p.env)
	copy(m.targets, p.found.targets)
	err := p.deleted.Drain(func(b *column.Batch) error {
		return m.recordMatches(ctx, &matches{deleted: events.Numbers(&b.Vectors[0])})
	})
	if err != nil {
		return Counts{}, err
	}
	err = p.pairs.Drain(func(b *column.Batch) error {
		var found matches
		tags := events.Numbers(&b.Vectors[0])
		for i, place := range events.Numbers(&b.Vectors[1]) {
			found.update(place, []events.Tag{events.Tag(tags[i])})
		}
		return m.recordMatches(ctx, &found)
	})
	if err != nil {
		return Counts{}, err
	}
	counts, err := m.finish(ctx, p.env)
	counts.Deleted -= p.moved.Load()
	counts.Updated += p.moved.Load()
	return counts, err
}
