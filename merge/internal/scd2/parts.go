package scd2

import (
	"context"
	"math"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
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

// A division shares rows out by ranges of keys, so that new versions are written in the order of
// their keys, and later loads can skip files.
type division struct {
	staged *events.Staged
	ranges keys.Ranges
	// rows has a bucket for each range.
	rows *spill.Fan
}

// replaySize returns the memory that going through some rows takes.
func replaySize(buckets ...*spill.Bucket) (size int64) {
	const bookkeeping = 160
	for _, b := range buckets {
		rows, _ := b.Size()
		size += b.Content() + bookkeeping*rows
	}
	return size
}

// partSize is small, since rows are gathered from all over a part, which is then best in the cache.
func (h *history) partSize(total int64) int64 {
	const maxParts = 4096
	return max(h.Staged.Table.Budget.Batch()/4, total/maxParts, 1)
}

// divide returns an empty division with about so many ranges of a sample's keys. It has fewer where
// each range would get only a row or two of a batch, since two passes then cost far less than one.
func (h *history) divide(sample *spill.Bucket, count int64) (*division, error) {
	const leastVector, fewRanges = 256, 16
	s := h.Staged
	count = min(count, max(s.Table.Budget.Batch()/int64(leastVector*len(h.leaves)), fewRanges))
	ranges, err := keys.NewRanges(int(count), s.Keys, s.Key.NewEncoder().Encode, sample)
	return &division{s, ranges, spill.NewFan(sample.Siblings(len(ranges)+1), s.Table.Budget.Workers())}, err
}

// divideLikeStaged returns an empty division with room for the staged rows, and a stored version of each.
func (h *history) divideLikeStaged() (*division, error) {
	size := replaySize(h.Staged.Rows)
	if len(h.Files) > 0 {
		size *= 2
	}
	return h.divide(h.Staged.Rows, size/h.partSize(size)+1)
}

// add is safe for concurrent use.
func (d *division) add(ctx context.Context, vectors []column.Vector) error {
	s := d.staged
	encoder := s.Key.NewEncoder()
	defer encoder.Free()
	encoded := encoder.Encode(events.Pick(vectors, s.Keys))
	return d.rows.Add(ctx, vectors, d.ranges.Share(encoded, len(d.rows.Buckets)))
}

// refine cuts again those ranges of a closed division that hold too much for a part.
// A range that has got allRows is that of one key.
func (h *history) refine(
	ctx context.Context, d *division, partSize, allRows int64,
) (ranges keys.Ranges, parts []*spill.Bucket, err error) {
	for i, rows := range d.rows.Buckets {
		inner, pieces := keys.Ranges(nil), []*spill.Bucket{rows}
		if count, _ := rows.Size(); replaySize(rows) > 2*partSize && count < allRows {
			if inner, pieces, err = h.cut(ctx, rows, partSize); err != nil {
				return nil, nil, err
			}
		}
		ranges, parts = append(ranges, inner...), append(parts, pieces...)
		if i < len(d.ranges) {
			ranges = append(ranges, d.ranges[i])
		}
	}
	return ranges, parts, nil
}

// cut moves a bucket's rows to ranges of the size of a part.
func (h *history) cut(ctx context.Context, rows *spill.Bucket, partSize int64) (keys.Ranges, []*spill.Bucket, error) {
	count, _ := rows.Size()
	pieces, err := h.divide(rows, replaySize(rows)/partSize+1)
	if err != nil {
		return nil, nil, err
	}
	if err := rows.Drain(func(b *column.Batch) error { return pieces.add(ctx, b.Vectors) }); err != nil {
		return nil, nil, err
	}
	if err := pieces.rows.Close(ctx); err != nil {
		return nil, nil, err
	}
	return h.refine(ctx, pieces, partSize, count)
}

// checkFits refuses the rows of one key, which no division can part, if they may not fit.
func (h *history) checkFits(part *spill.Bucket) error {
	// This is what a row that opens a version takes besides its values.
	const perRow = 1 << 10
	rows, _ := part.Size()
	limit := h.Staged.Table.Budget.Expansion()
	needed := (rows*perRow + 2*part.Content()) * 4 / 3 // a quarter is for buffers
	if needed <= limit {
		return nil
	}
	return fault.Usage("about %d rows and stored versions have the same key, whose history does not fit in "+
		"%d MiB of memory; check that --key names the right columns and that they are not null, "+
		"or pass --memory %dMiB or more", rows, limit>>20, needed>>20+1)
}

// parts makes parts that fit in memory of a division's rows, and of the remembered events.
func (h *history) parts(ctx context.Context, d *division) ([]part, error) {
	if err := d.rows.Close(ctx); err != nil {
		return nil, err
	}
	ranges, rows, err := h.refine(ctx, d, h.partSize(replaySize(d.rows.Buckets...)), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	parts := make([]part, len(rows))
	for i := range parts {
		if err := h.checkFits(rows[i]); err != nil {
			return nil, err
		}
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
	return parts, remembered.Split(ctx, recalled, buckets, ranges.Share)
}
