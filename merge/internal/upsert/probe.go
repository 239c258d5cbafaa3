package upsert

import (
	"context"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// keysAtOnce is for how many keys the matches are recorded at a time.
const keysAtOnce = 64 << 10

// matches are what a placer has decided since it was last recorded.
type matches struct {
	// tags, updated and ranks are pairs: an event, the row that it goes to, and its turn there.
	tags, updated, ranks []int64
	deleted, kept        []rowRef
	counts               Counts
}

// probe matches table records against the index.
func (m *Merge) probe(ctx context.Context, x *index, r *records) error {
	if m.stager != nil {
		x.noteStoredOrders(r)
		return nil
	}
	if r.placer == nil {
		r.placer = x.newPlacer()
	}
	p, found := r.placer, &r.placer.found
	for _, h := range x.lookUp(r) {
		ref := r.refs[h.row]
		p.turnTo(int(h.entry))
		switch {
		case m.rules.InsertOnly:
			found.counts.Unchanged++
		case p.ontoStored(r.order(int(h.row))):
			found.deleted = append(found.deleted, ref)
			continue
		case len(p.applied) == 0:
			found.counts.Skipped++
		default:
			found.update(ref, p.applied)
		}
		x.entries[h.entry].survives.Store(true)
		if m.rules.DeleteMissing {
			found.kept = append(found.kept, ref)
		}
	}
	return p.flush(ctx)
}

// update sends events, which are newest first, to a row.
func (f *matches) update(ref rowRef, tags []events.Tag) {
	for i, tag := range tags {
		f.tags = append(f.tags, int64(tag))
		f.updated = append(f.updated, ref)
		f.ranks = append(f.ranks, int64(len(tags)-i))
	}
}

// finishKeys goes through the source keys once the table's rows have been probed.
func (m *Merge) finishKeys(ctx context.Context, x *index) error {
	p, finish := x.newPlacer(), m.insertKey
	if m.stager != nil {
		finish = m.gatherKey
	}
	for i := range x.entries {
		p.turnTo(i)
		p.rememberDelete()
		if !x.entries[i].survives.Load() {
			finish(p)
		}
		if i%keysAtOnce == keysAtOnce-1 || len(p.late.Leaves) >= keysAtOnce {
			if err := p.flush(ctx); err != nil {
				return err
			}
		}
	}
	return p.flush(ctx)
}

// insertKey inserts a key that no row of the table has, or keeps.
func (m *Merge) insertKey(p *placer) {
	p.asNewRow()
	switch len(p.applied) {
	case 0:
		if len(p.chain) == 0 {
			p.found.counts.Skipped++
		}
		return
	case 1:
		m.inserts.Add(uint64(p.applied[0].Number()))
	default:
		p.found.update(refOf(len(m.targets)-1, p.applied[0].Number()), p.applied)
	}
	p.found.counts.Inserted++
	if p.lacksWithheld() {
		p.found.counts.Unavailable++
	}
}

// flush hands on what a placer has decided.
func (p *placer) flush(ctx context.Context) error {
	m := p.merge
	if p.toRemember != nil {
		if err := m.record.Remember(ctx, p.toRemember); err != nil {
			return err
		}
	}
	if len(p.late.Leaves) > 0 {
		if err := m.stager.WriteLate(ctx, &p.late); err != nil {
			return err
		}
		p.late = Late{}
	}
	found := p.found
	p.found = matches{tags: found.tags[:0], updated: found.updated[:0], ranks: found.ranks[:0]}
	return m.recordMatches(ctx, &found)
}

func (m *Merge) recordMatches(ctx context.Context, found *matches) error {
	m.mu.Lock()
	mark := func(refs []rowRef, set func(*target) *roaring64.Bitmap) {
		for _, ref := range refs {
			target, position := splitRef(ref)
			if m.targets[target].rowSets == noRows {
				m.table.Files.Add(budget.MatchedFile)
			}
			set(m.targets[target].writable()).Add(uint64(position))
		}
	}
	mark(found.updated, func(t *target) *roaring64.Bitmap { return t.updated })
	mark(found.deleted, func(t *target) *roaring64.Bitmap { return t.deleted })
	mark(found.kept, func(t *target) *roaring64.Bitmap { return t.kept })
	m.counts.Inserted += found.counts.Inserted
	m.counts.Unchanged += found.counts.Unchanged
	m.counts.Skipped += found.counts.Skipped
	m.counts.Unavailable += found.counts.Unavailable
	m.mu.Unlock()
	if err := m.table.Files.Err(); err != nil {
		return err
	}

	batches := make([]int32, len(found.tags))
	for i, tag := range found.tags {
		batches[i] = int32(lastAtOrBefore(m.batchStarts, events.Tag(tag).Number()))
	}
	pairs := []column.Vector{column.Longs(found.tags), column.Longs(found.updated), column.Longs(found.ranks)}
	return m.pairs.Add(ctx, pairs, spill.Deal{To: batches})
}

// lastAtOrBefore returns the index of the last of some ascending starts that is no greater than x.
func lastAtOrBefore(starts []int64, x int64) int {
	return sort.Search(len(starts), func(i int) bool { return starts[i] > x }) - 1
}
