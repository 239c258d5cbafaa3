package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Write fills the bins, a few at a time, and tells the size of each old file that it has read.
// After a failure some are done; the caller discards what it does not commit.
func (c *Compactor) Write(ctx context.Context, bins []*Bin, progress func(bytes int64)) error {
	share := c.shape.Budget
	workers := max(min(len(bins), share.OpenFiles()), 1)
	share = share.Split(workers)
	err := flow.Each(ctx, len(bins), workers, func(i int) error {
		return c.fill(ctx, bins[i], share, progress)
	})
	if _, ok := errors.AsType[*column.ValueError](err); ok {
		return fault.Mark(fault.ErrBadData, err)
	}
	return err
}

// A binWriter writes one bin.
type binWriter struct {
	*Bin
	out         *output.Table
	store       *spill.Store
	partitioner *output.Partitioner
	// layout and sink come with the first file, since the new files store decimals as that does.
	layout *datafile.Layout
	sink   *output.Sink
	batch  *column.Batch
	rows   int64
}

func (c *Compactor) fill(
	ctx context.Context, bin *Bin, share budget.Budget, progress func(int64),
) (err error) {
	config := c.shape.Config
	config.Budget = share
	w := &binWriter{
		Bin:   bin,
		out:   output.NewTable(config),
		store: spill.NewStore(share.Buffered(), share.TempDir),
		batch: column.NewBatch(config.Schema),
	}
	bin.created = w.out.Created()
	defer w.store.Close()
	defer w.batch.Free()
	if w.partitioner, err = c.shape.PartitionerOf(c.projection, bin.Old[0]); err != nil {
		return err
	}
	projection := *c.projection
	projection.Cache, projection.Reading = share.NewCache(), share.Reading()
	err = projection.OpenEach(ctx, slices.Values(bin.Old), (*lake.DataFile).ExpectAll, func(f *lake.DataFile) error {
		defer progress(f.Add.Size)
		return w.take(ctx, f)
	})
	if w.sink != nil {
		err = w.sink.Close(ctx, err)
	}
	return w.finish(err)
}

// take adds the live rows of a file, and closes it once they are written.
func (w *binWriter) take(ctx context.Context, f *lake.DataFile) (err error) {
	if w.sink == nil {
		w.layout = w.out.LayoutLike(f)
		w.sink = w.out.NewSink(w.store, w.layout)
	}
	w.rows += f.LiveCount()
	for group := 0; group < f.RowGroups() && err == nil; group++ {
		first, rows := f.GroupRows(group)
		switch hidden := f.Hidden(first, rows); {
		case hidden == rows:
		case hidden == 0 && w.isWorthSplicing(f, group):
			w.Spliced++
			copied := w.out.Copied(ctx, output.CopyOf(f, group, w.layout), f.Copy)
			err = w.sink.WriteGroup(ctx, w.partitioner, copied)
		default:
			w.Encoded++
			err = w.encode(ctx, f, group)
		}
	}
	return cmp.Or(err, w.sink.After(ctx, nil, f.Close))
}

// isWorthSplicing reports whether a row group is a good one as it is. One above
// the target is cut, or the file before it could end below half the target.
func (w *binWriter) isWorthSplicing(f *lake.DataFile, group int) bool {
	return f.GroupSize(group) <= w.out.TargetFileSize && output.IsFullGroup(f.File, group)
}

func (w *binWriter) encode(ctx context.Context, f *lake.DataFile, group int) error {
	const worthWorkers = 256 << 10
	options := w.out.Budget.Batches()
	if f.GroupSize(group) >= worthWorkers {
		options.Each = func(n int, do func(int) error) error {
			return flow.Each(ctx, n, w.out.Budget.Workers(), do)
		}
	}
	write := func(rows *column.Batch, _ int64, _ []int32) error {
		return w.sink.Write(ctx, rows, nil)
	}
	return f.LiveBatches(ctx, group, f.Feeds, w.batch, options, write)
}

// finish waits for the new files, and proves from their own counts that no row was lost or doubled.
func (w *binWriter) finish(failure error) error {
	adds, err := w.out.Wait()
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	var written int64
	for i := range adds {
		rows, _ := adds[i].NumRecords()
		written += rows
		adds[i].PartitionValues = w.values
	}
	if written != w.rows {
		return fmt.Errorf("nothing was changed: %d rows were written for the %d "+
			"of the partition of %q; this is a fault in lakemerge, please report it",
			written, w.rows, w.Old[0].Path)
	}
	w.New, w.Done = adds, true
	return nil
}
