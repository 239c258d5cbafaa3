package downstream

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// updates holds old and new rows in parts, by a hash of their key.
type updates struct {
	seed     maphash.Seed
	old, new []*spill.Bucket
}

// newUpdates returns the parts for old rows of some size. They are few enough for a batch to give
// each a useful piece, so a large one is split again.
func (r *reader) newUpdates(bytes int64) updates {
	const mostParts = 32
	count := int(min(bytes/r.shares.Paired+1, mostParts))
	return updates{maphash.MakeSeed(), r.inserts.Siblings(count), r.inserts.Siblings(count)}
}

// bufferUpdates keeps the old and new rows of updates until all are there. Without a key they
// alternate, and are emitted at once.
func (r *reader) bufferUpdates(ctx context.Context, batch *column.Batch, preimages, postimages []int32) error {
	if r.leaves == nil {
		r.pending.AppendRows(batch, preimages)
		rows := allRows(r.pending.Rows)
		paired := pick(r.pending, rows[:len(postimages)])
		r.pending = pick(r.pending, rows[len(postimages):])
		return r.emit(change{r.schema, paired, pick(batch, postimages)})
	}
	if err := r.scatter(ctx, r.updates.old, r.updates.seed, batch, preimages); err != nil {
		return err
	}
	return r.scatter(ctx, r.updates.new, r.updates.seed, batch, postimages)
}

// scatter adds some rows to the parts that their keys hash to.
func (r *reader) scatter(
	ctx context.Context, parts []*spill.Bucket, seed maphash.Seed, batch *column.Batch, rows []int32,
) error {
	if len(rows) == 0 {
		return nil
	}
	keys, shares := keysOf(batch, r.leaves), make([]spill.Share, len(parts))
	for _, row := range rows {
		part := maphash.String(seed, keys[row]) % uint64(len(parts))
		shares[part] = spill.Share{Bucket: parts[part], Rows: append(shares[part].Rows, row)}
	}
	shares = slices.DeleteFunc(shares, func(s spill.Share) bool { return s.Bucket == nil })
	return spill.Scatter(ctx, batch.Vectors, shares, 1)
}

// pairAll emits the updates part by part. A part that is too large is split first, unless it has
// all the rows of the split before, which then are those of one key.
func (r *reader) pairAll(ctx context.Context, u updates, splitRows int64) (err error) {
	const perKey = 128 // in the map that finds a row by its key
	for part, old := range u.old {
		rows, _ := old.Size()
		bytes := old.Content() + perKey*rows
		if bytes <= r.shares.Paired || rows == 1 || rows == splitRows {
			err = cmp.Or(context.Cause(ctx), r.pair(old, u.new[part]))
		} else {
			err = r.splitAndPair(ctx, old, u.new[part], r.newUpdates(2*bytes))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) splitAndPair(ctx context.Context, preimages, postimages *spill.Bucket, u updates) error {
	rows, _ := preimages.Size()
	into := func(parts []*spill.Bucket) func(*column.Batch) error {
		return func(b *column.Batch) error { return r.scatter(ctx, parts, u.seed, b, allRows(b.Rows)) }
	}
	if err := preimages.Drain(into(u.old)); err != nil {
		return err
	}
	if err := postimages.Drain(into(u.new)); err != nil {
		return err
	}
	return r.pairAll(ctx, u, rows)
}

// pair emits the updates of one part. A row whose key changed is a delete and an insert.
func (r *reader) pair(preimages, postimages *spill.Bucket) error {
	old, err := preimages.Take()
	if err != nil {
		return err
	}
	unpaired := make(map[string][]int32, old.Rows)
	taken := make([]bool, old.Rows)
	for row, key := range keysOf(old, r.leaves) {
		unpaired[key] = append(unpaired[key], int32(row))
	}
	pickOld := picker(old)
	err = postimages.Drain(func(batch *column.Batch) error {
		var before, after, inserted []int32
		for row, key := range keysOf(batch, r.leaves) {
			if rows := unpaired[key]; len(rows) > 0 {
				before = append(before, rows[0])
				after = append(after, int32(row))
				taken[rows[0]] = true
				unpaired[key] = rows[1:]
			} else {
				inserted = append(inserted, int32(row))
			}
		}
		if err := buffer(r.inserts, batch, inserted); err != nil {
			return err
		}
		return r.emit(change{r.schema, pickOld(before), pick(batch, after)})
	})
	if err != nil {
		return err
	}
	var deleted []int32
	for row := range taken {
		if !taken[row] {
			deleted = append(deleted, int32(row))
		}
	}
	return r.emit(change{r.schema, pickOld(deleted), nil})
}

func buffer(bucket *spill.Bucket, batch *column.Batch, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	kept := batch.Empty()
	kept.AppendRows(batch, rows)
	return bucket.Add(kept)
}

// isAll reports whether some distinct rows are a batch as it is, which then needs no copy.
func isAll(batch *column.Batch, rows []int32) bool {
	return len(rows) == batch.Rows && slices.IsSorted(rows)
}

// pick returns some rows of a batch, which are valid for as long as it is.
func pick(batch *column.Batch, rows []int32) *column.Batch {
	if isAll(batch, rows) {
		return batch
	}
	picked := batch.Empty()
	if len(rows) > 0 {
		picked.AppendRows(batch, rows)
	}
	return picked
}

// picker is pick for a large batch that is picked from often.
func picker(batch *column.Batch) func(rows []int32) *column.Batch {
	views := make([]*column.View, len(batch.Vectors))
	for i := range views {
		views[i] = column.ViewOf(&batch.Vectors[i])
	}
	return func(rows []int32) *column.Batch {
		if isAll(batch, rows) {
			return batch
		}
		picked := batch.Empty()
		for i, view := range views {
			picked.Vectors[i].AppendRows(view, rows)
		}
		picked.Rows = len(rows)
		return picked
	}
}

func allRows(count int) []int32 {
	rows := make([]int32, count)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
