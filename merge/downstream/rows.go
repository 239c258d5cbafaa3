package downstream

import (
	"cmp"
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A change is some rows before and after a commit. Inserts have no old rows, and deletes no new ones.
type change struct {
	schema   *tableSchema
	old, new *column.Batch
}

// rows returns the new rows, or the old ones of a delete.
func (c change) rows() *column.Batch { return cmp.Or(c.new, c.old) }

// forChange chooses a value by what a change does.
func forChange[T any](c change, inserts, updates, deletes T) T {
	switch {
	case c.old == nil:
		return inserts
	case c.new == nil:
		return deletes
	}
	return updates
}

// expansion is about how many times its stored size a change file's rows take in memory.
const expansion = 8

// A reader emits the changes of one commit so that they can be applied in order: a key's delete
// comes before its insert.
type reader struct {
	*commit
	shares  budget.Export
	summary *Summary
	visit   func(change) error

	leaves  []int
	updates updates
	inserts *spill.Bucket
	// pending holds a preimage that ended a batch, where there is no key.
	pending  *column.Batch
	unpaired bool
}

func (c *commit) read(
	ctx context.Context, files *fileQueue, shares budget.Export, summary *Summary, visit func(change) error,
) error {
	r := &reader{commit: c, shares: shares, summary: summary, visit: visit}
	remove := func(f *lake.DataFile) error { return f.Read(ctx, r.remove) }
	if err := files.take(len(c.Removed), remove); err != nil {
		return err
	}
	insert := func(f *lake.DataFile) error { return f.Read(ctx, r.insert) }
	if err := files.take(len(c.Added), insert); err != nil {
		return err
	}
	if len(c.Feed) == 0 {
		return nil
	}
	store := spill.NewStore(shares.Delayed, shares.Batches.TempDir)
	defer store.Close()
	return r.readFeed(ctx, files, store)
}

func (r *reader) remove(rows *column.Batch) error { return r.emit(change{r.removedAs, rows, nil}) }

func (r *reader) insert(rows *column.Batch) error { return r.emit(change{r.schema, nil, rows}) }

func (r *reader) emit(c change) error {
	if c.rows().Rows == 0 {
		return nil
	}
	if err := r.visit(c); err != nil {
		return err
	}
	*forChange(c, &r.summary.Inserted, &r.summary.Updated, &r.summary.Deleted) += int64(c.rows().Rows)
	return nil
}

func (r *reader) readFeed(ctx context.Context, files *fileQueue, store *spill.Store) error {
	var size int64
	for _, file := range r.Feed {
		size += file.Size
	}
	empty := column.NewBatch(r.schema.rowType)
	r.leaves = r.pairingLeaves()
	r.inserts = store.NewBucket(empty)
	r.pending = empty.Empty()
	r.updates = r.newUpdates(size * expansion)
	readFile := func(f *lake.DataFile) error { return r.readFile(ctx, f) }
	if err := files.take(len(r.Feed), readFile); err != nil {
		return err
	}
	if err := r.pairAll(ctx, r.updates, 0); err != nil {
		return err
	}
	if r.unpaired {
		r.summary.warn(
			"version %d does not tell which old row each updated one replaces, "+
				"so they come as deletes and inserts; pass --key",
			r.version)
	}
	return r.inserts.Drain(r.insert)
}

// eachBatch visits a change file's rows, and the change type of each.
func (r *reader) eachBatch(
	ctx context.Context, file *lake.DataFile, visit func(*column.Batch, []output.ChangeType) error,
) error {
	var kinds []output.ChangeType
	return file.Read(ctx, func(batch *column.Batch) error {
		own := len(batch.Vectors) - 1
		values := &batch.Vectors[own].Values
		kinds = kinds[:0]
		for i := range values.Len() {
			for _, kind := range []output.ChangeType{
				output.Insert, output.Delete, output.Preimage, output.Postimage,
			} {
				if string(values.Bytes(i)) == string(kind) {
					kinds = append(kinds, kind)
				}
			}
		}
		if len(kinds) != batch.Rows {
			return fault.BadData(
				"the change file %q has a row without a valid %s", file.Add.Path, lake.ChangeTypeColumn)
		}
		return visit(&column.Batch{Rows: batch.Rows, Vectors: batch.Vectors[:own]}, kinds)
	})
}

// alternates reports whether each preimage of a file is followed at once by a postimage, as Spark
// writes an update.
func (r *reader) alternates(ctx context.Context, file *lake.DataFile) (bool, error) {
	regular, open := true, false
	err := r.eachBatch(ctx, file, func(_ *column.Batch, kinds []output.ChangeType) error {
		for _, kind := range kinds {
			regular = regular && open == (kind == output.Postimage)
			open = kind == output.Preimage
		}
		return nil
	})
	return regular && !open, err
}

func (r *reader) readFile(ctx context.Context, file *lake.DataFile) (err error) {
	var inPairs bool
	if r.leaves == nil {
		if inPairs, err = r.alternates(ctx, file); err != nil {
			return err
		}
		file.ExpectAll()
	}
	return r.eachBatch(ctx, file, func(batch *column.Batch, kinds []output.ChangeType) error {
		rows := map[output.ChangeType][]int32{}
		for row, kind := range kinds {
			switch {
			case r.leaves != nil || inPairs:
			case kind == output.Preimage:
				r.unpaired = true
				kind = output.Delete
			case kind == output.Postimage:
				r.unpaired = true
				kind = output.Insert
			}
			rows[kind] = append(rows[kind], int32(row))
		}
		if err := r.emit(change{r.schema, pick(batch, rows[output.Delete]), nil}); err != nil {
			return err
		}
		if err := buffer(r.inserts, batch, rows[output.Insert]); err != nil {
			return err
		}
		return r.bufferUpdates(ctx, batch, rows[output.Preimage], rows[output.Postimage])
	})
}
