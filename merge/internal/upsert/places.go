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
// Insert and Change are safe for concurrent use.
type Placed struct {
	merge *Merge
	env   Env
	found *Found
	// pairs holds each staged event's tag, with its ordinal, and its place. staging guards both.
	pairs   *spill.Bucket
	staging sync.Mutex
}

// NewPlaced starts a merge into the files of a Lookup. staged is empty, and has the events' shapes.
func NewPlaced(rules Rules, staged *events.Staged, env Env, found *Found) *Placed {
	m := New(rules, staged, nil)
	m.sink = env.Sink
	if env.Changes != nil && (found.hasRows.Load() || env.Rewriter.Outdated != nil) {
		m.changes = env.Changes()
	}
	pair := &column.Batch{Vectors: []column.Vector{column.Longs(nil), column.Longs(nil)}}
	return &Placed{merge: m, env: env, found: found, pairs: staged.Store.NewBucket(pair)}
}

// Insert writes new rows at once, which spares them a second stay on disk.
func (p *Placed) Insert(ctx context.Context, rows *column.Batch, tags []int64) error {
	p.merge.count(func(c *Counts) { c.Inserted += int64(rows.Rows) })
	return p.merge.insertRows(ctx, rows, tags, func(int64) int64 { return 0 })
}

// Change stages events that update or delete stored rows. No two may go to one row.
func (p *Placed) Change(ctx context.Context, rows *column.Batch, tags []int64, places []Place) error {
	p.staging.Lock()
	defer p.staging.Unlock()
	staged := p.merge.staged
	pairs := []column.Vector{column.Longs(events.Numbered(tags, staged.Count)), column.Longs(places)}
	if err := spill.Scatter(ctx, pairs, []spill.Share{{Bucket: p.pairs}}, 1); err != nil {
		return err
	}
	return staged.Add(ctx, rows.Vectors, tags)
}

// Finish changes the stored rows.
func (p *Placed) Finish(ctx context.Context) (Counts, error) {
	m := p.merge
	m.startMatching(p.env)
	copy(m.targets, p.found.targets)
	err := p.pairs.Drain(func(b *column.Batch) error {
		var found matches
		tags := events.Numbers(&b.Vectors[0])
		for i, place := range events.Numbers(&b.Vectors[1]) {
			if tag := events.Tag(tags[i]); tag.Deletes() {
				found.deleted = append(found.deleted, place)
			} else {
				found.update(place, []events.Tag{tag})
			}
		}
		return m.recordMatches(ctx, &found)
	})
	if err != nil {
		return Counts{}, err
	}
	return m.finish(ctx, p.env)
}
