package spill

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
)

// A Fan shares rows out among any number of buckets.
//
// Thousands of buckets that are filled at once would each go to disk a few rows at a time, and the
// list of those pieces would grow with the square of the rows. So the rows of neighbouring buckets
// then wait together, and are sorted out in a second pass. Each bucket's rows keep their order.
type Fan struct {
	// Buckets are of one store and shape. They have all their rows once the fan is closed.
	Buckets []*Bucket
	workers int
	// Each of waiting stands for width buckets. Its last vector says for which of them a row is.
	waiting   []*Bucket
	width     int
	isWaiting atomic.Bool
}

// A Deal is some rows of a batch, and the index of the bucket that takes each.
type Deal struct {
	To []int32
	// Rows is nil if they are all the batch's.
	Rows []int32
	// Tags are further vectors, with a row for each of To.
	Tags []column.Vector
}

// NewFan returns a fan that copies leaves with so many workers. Several goroutines may add to it.
func NewFan(buckets []*Bucket, workers int) *Fan {
	const leastPiece, leastVector, leastCount = 64 << 10, 1 << 10, 32
	f := &Fan{Buckets: buckets, workers: workers}
	if len(buckets) <= leastCount {
		return f
	}
	store, shape := buckets[0].store, buckets[0].shape
	most := int(max(store.limit/int64(max(leastPiece, leastVector*len(shape.Vectors))), leastCount))
	if len(buckets) <= most {
		return f
	}
	f.width = max(int(math.Sqrt(float64(len(buckets)))), (len(buckets)-1)/most+1)
	tagged := &column.Batch{Vectors: append(slices.Clip(shape.Vectors), column.Longs(nil))}
	f.waiting = store.NewBucket(tagged).Siblings((len(buckets)-1)/f.width + 1)
	return f
}

// Add copies some rows of the vectors.
func (f *Fan) Add(ctx context.Context, vectors []column.Vector, d Deal) error {
	// Rows that come in the order of their buckets make long pieces as they are.
	const few = 16
	if len(d.To) == 0 {
		return nil
	}
	if len(f.Buckets) == 1 && d.Rows == nil && d.Tags == nil {
		return Scatter(ctx, vectors, []Share{{Bucket: f.Buckets[0]}}, f.workers)
	}
	if !f.isWaiting.Load() {
		shares := d.group(f.Buckets)
		if f.waiting == nil || len(shares) <= few || f.Buckets[0].store.Spilled() == 0 {
			return Scatter(ctx, vectors, d.fill(shares), f.workers)
		}
		f.isWaiting.Store(true)
	}
	d = d.toRuns(f.width)
	return Scatter(ctx, vectors, d.fill(d.group(f.waiting)), f.workers)
}

// Close gives the waiting rows to their buckets.
func (f *Fan) Close(ctx context.Context) error {
	for i, rows := range f.waiting {
		run := f.Buckets[i*f.width : min((i+1)*f.width, len(f.Buckets))]
		if err := NewFan(run, f.workers).sortOut(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fan) sortOut(ctx context.Context, waiting *Bucket) error {
	const perVector = 4 << 10 // in each bucket's piece
	size := min(int64(perVector*len(waiting.shape.Vectors)*len(f.Buckets)), waiting.store.limit/4)
	var to []int32
	err := waiting.TakeEach(ctx, math.MaxInt32, size, func(batch *column.Batch) error {
		last := len(batch.Vectors) - 1
		to = to[:0]
		for _, index := range column.Numbers[int64](&batch.Vectors[last].Values) {
			to = append(to, int32(index))
		}
		return f.Add(ctx, batch.Vectors[:last], Deal{To: to})
	})
	if err != nil {
		return err
	}
	return f.Close(ctx)
}

// toRuns sends each row to its run of so many buckets, and tags it with its index there.
func (d Deal) toRuns(width int) Deal {
	runs, indexes := make([]int32, len(d.To)), make([]int64, len(d.To))
	for i, to := range d.To {
		runs[i], indexes[i] = to/int32(width), int64(to%int32(width))
	}
	return Deal{To: runs, Rows: d.Rows, Tags: append(slices.Clip(d.Tags), column.Longs(indexes))}
}

// group returns a share for each bucket that is named, whose rows are still indexes of To.
func (d Deal) group(buckets []*Bucket) (shares []Share) {
	ends := make([]int32, len(buckets))
	for _, to := range d.To {
		ends[to]++
	}
	rows, start := make([]int32, len(d.To)), int32(0)
	for i, count := range ends {
		if count > 0 {
			shares = append(shares, Share{Bucket: buckets[i], Rows: rows[start : start+count]})
		}
		ends[i] = start
		start += count
	}
	for i, to := range d.To {
		rows[ends[to]] = int32(i)
		ends[to]++
	}
	return shares
}

// fill gives such shares their tags, and their rows of the batch.
func (d Deal) fill(shares []Share) []Share {
	tags := &column.Batch{Vectors: d.Tags}
	for i := range shares {
		share := &shares[i]
		if d.Tags != nil {
			own := tags.Empty()
			own.AppendRows(tags, share.Rows)
			share.Tags = own.Vectors
		}
		if d.Rows != nil {
			for j, index := range share.Rows {
				share.Rows[j] = d.Rows[index]
			}
		}
	}
	return shares
}
