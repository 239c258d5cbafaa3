package write

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// AppendRows adds the sources' rows to the table.
func (w *Writer) AppendRows(ctx context.Context) error {
	if w.changes == nil && w.Plan.Rewrites.Any() && w.Plan.HasChangeFeed() {
		w.StartChanges() // or the feed would show every rewritten row as deleted and inserted
	}
	rows, err := w.CopyRows(ctx, w.Out)
	w.Result.Counts.Inserted += rows
	return err
}

// CopyRows writes the sources' rows to files that have the table's own leaves, and counts them.
// It splices whole row groups, and takes all else row by row.
func (w *Writer) CopyRows(ctx context.Context, to *output.Table) (int64, error) {
	sources := w.Plan.Load.Sources
	a := &appender{writer: w, to: to, layout: to.Layout, lone: sources.RowGroups() == 1}
	if !w.PartitionsByRow() {
		a.layout = sources.Layout(a.layout, to.DataLeaves)
	}
	a.sink = to.NewSink(w.Spill, a.layout)
	w.Log.Begin("loading", sources.Bytes())
	err := sources.Each(ctx, w.Log.Advance, func(o *source.Open) error {
		if o.Parquet != nil {
			return a.appendParquet(ctx, o)
		}
		return w.readAll(ctx, o, a.visitor(ctx, o))
	})
	if err := a.sink.Close(ctx, err); err != nil {
		return a.rows, err
	}
	return a.rows, w.checkDrops(a.rows > 0)
}

// PartitionsByRow reports whether a partition column has its values in the sources' rows, and not in their folders.
func (w *Writer) PartitionsByRow() bool {
	isInRows := func(leaf int) bool { return !w.Plan.Load.Sources.IsConstant(leaf) }
	return slices.ContainsFunc(w.Out.PartitionLeaves, isInRows)
}

// readAll shows a source's rows, and closes it.
func (w *Writer) readAll(ctx context.Context, o *source.Open, visit source.Visitor) error {
	defer o.Close()
	if err := o.Read(ctx, w.countingRescued(o, visit), w.rejecter(o)); err != nil {
		return err
	}
	return o.Finish()
}

// checkDrops runs after the sources are read. If no row has set a value, the sources do not show that
// a column has gone, so the load starts again without dropping it.
func (w *Writer) checkDrops(setsValues bool) error {
	if !setsValues && w.Plan.Changes.Has(change.WithAction(evolve.Drop)) {
		return job.RestartError{Reason: job.DropNothing}
	}
	return nil
}

type appender struct {
	writer *Writer
	to     *output.Table
	sink   *output.Sink
	layout *datafile.Layout
	// lone means that the sources have one row group in all, which there is nothing to combine with.
	lone bool
	rows int64
}

func (a *appender) visitor(ctx context.Context, o *source.Open) source.Visitor {
	w := a.writer
	return func(rows *source.Rows) error {
		own := &column.Batch{Rows: rows.Rows, Vectors: slices.Clone(rows.Vectors[:len(w.Out.Leaves)])}
		if err := w.completeAppended(o, own); err != nil {
			return err
		}
		a.rows += int64(own.Rows)
		if err := w.changes.Write(ctx, output.Insert, own, nil); err != nil {
			return err
		}
		return a.sink.Write(ctx, own, nil)
	}
}
