package scd2

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A part holds all that is known of some keys.
type part struct {
	// rows has the staged rows and the stored versions, as the table's leaves and a tag.
	// A staged row's tag has its ordinal. A stored version's is the complement of its place.
	rows *spill.Bucket
	// recalled is nil without a record.
	recalled *spill.Bucket
}

// split shares all out to parts that fit in memory. Each has a range of keys, so that new
// versions are written in the order of their keys, and later loads can skip files.
func (h *history) split(ctx context.Context, stored *spill.Bucket) ([]part, error) {
	const bookkeeping, maxParts = 160, 4096
	s := h.Staged
	storedRows, _ := stored.Size()
	size := s.Rows.Content() + stored.Content() + bookkeeping*(s.Count+storedRows)
	partSize := max(s.Table.Budget.Batch()/4, 1) // rows are gathered from all over a part, so it is best in the cache
	count := min(size/partSize+1, maxParts)
	encoder := s.Key.NewEncoder()
	ranges, err := keys.NewRanges(int(count), s.Keys, encoder.Encode, s.Rows, stored)
	if err != nil {
		return nil, err
	}
	rows := stored.Siblings(len(ranges) + 1)
	scatter := func(vectors []column.Vector) error {
		shares := ranges.Shares(encoder.Encode(events.Pick(vectors, s.Keys)), rows)
		return spill.Scatter(ctx, vectors, shares, s.Table.Budget.Workers())
	}
	if err := stored.Drain(func(b *column.Batch) error { return scatter(b.Vectors) }); err != nil {
		return nil, err
	}
	if err := s.EachNumbered(scatter); err != nil {
		return nil, err
	}
	parts := make([]part, len(rows))
	for i := range parts {
		parts[i].rows = rows[i]
	}
	if h.Record == nil {
		return parts, nil
	}
	recalled, err := h.Record.Recall(ctx)
	if err != nil {
		return nil, err
	}
	buckets := recalled.Siblings(len(parts))
	for i := range parts {
		parts[i].recalled = buckets[i]
	}
	return parts, remembered.Split(ctx, recalled, buckets, ranges.Shares)
}
