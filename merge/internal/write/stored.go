package write

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// RewriteOutdated rewrites those of some files that the new schema outdates. No row of theirs changes.
func (w *Writer) RewriteOutdated(ctx context.Context, files []protocol.Add) error {
	if !w.Plan.Rewrites.Any() {
		return nil
	}
	w.rewroteOutdated = true
	w.Result.Txn.ReadAll()
	w.Log.Begin("rewriting files", output.TotalSize(files))
	return w.Rewriter.RewriteOutdated(ctx, files)
}

// RewriteAllOutdated is RewriteOutdated for a mode that leaves all stored rows as they are.
func (w *Writer) RewriteAllOutdated(ctx context.Context) error {
	if !w.Plan.Rewrites.Any() {
		return nil
	}
	files, err := w.AllFiles(ctx)
	if err != nil {
		return err
	}
	return w.RewriteOutdated(ctx, files)
}

// Remove takes whole files out of the table.
func (w *Writer) Remove(ctx context.Context, files []protocol.Add) error {
	if err := protocol.CheckChange(w.Plan.Protocol, w.Plan.Base.Metadata); err != nil {
		return err
	}
	var deleted atomic.Int64
	err := flow.Each(ctx, len(files), 2*w.Plan.Target.Budget.Workers(), func(i int) error {
		rows, err := w.readRemoved(ctx, files[i])
		if err == nil {
			deleted.Add(w.Rewriter.Remove(files[i], rows))
		}
		return err
	})
	w.Result.Counts.Deleted += deleted.Load()
	return err
}

// readRemoved counts a file's rows. It opens the file only if the log does not tell, or for the change feed.
func (w *Writer) readRemoved(ctx context.Context, add protocol.Add) (int64, error) {
	projection := w.Rewriter.Projection
	if w.changes == nil {
		if rows, known := add.NumRecords(); known {
			return rows, nil
		}
		projection = w.Plan.Base.Snapshot.Project(protocol.StructOf()) // a new schema need not fit the file
	}
	f, err := projection.Open(ctx, add)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if w.changes != nil {
		err = w.feedAsDeleted(ctx, f)
	}
	return f.Rows(), err
}

// feedAsDeleted sends a file's live rows to the change feed.
func (w *Writer) feedAsDeleted(ctx context.Context, f *lake.DataFile) error {
	return w.eachLiveBatch(ctx, f, w.allLeaves(), func(rows *column.Batch) error {
		return w.changes.Write(ctx, output.Delete, rows, nil)
	})
}

// storedBatches returns how each of the files that are read at once is read.
func (w *Writer) storedBatches() datafile.BatchOptions {
	options, readers := w.Plan.Target.Budget.Batches(), int64(2*w.Plan.Target.Budget.Workers())
	options.Bytes /= readers
	options.Cursors /= readers
	return options
}

type batchVisitor = func(*column.Batch) error

// eachLiveBatch shows the rows of a stored file that are not deleted.
// A batch has a vector for each leaf, and rows in the given ones.
func (w *Writer) eachLiveBatch(ctx context.Context, f *lake.DataFile, leaves []int, visit batchVisitor) error {
	read, shown := &column.Batch{}, column.NewBatch(w.Plan.FileSchema)
	for _, leaf := range leaves {
		read.Vectors = append(read.Vectors, shown.Vectors[leaf].Empty())
	}
	show := func(rows *column.Batch, _ int64, _ []int32) error {
		shown.Rows = rows.Rows
		for i, leaf := range leaves {
			shown.Vectors[leaf] = rows.Vectors[i]
		}
		return visit(shown)
	}
	return f.EachLive(ctx, nil, f.FeedsOf(leaves), read, w.storedBatches(), show)
}

// outdatedBy says why the new schema needs a copy of a file.
func (w *Writer) outdatedBy(f *lake.DataFile) (causes plan.Cause) {
	rewrites := &w.Plan.Rewrites
	converts := func(leaf int) bool { return f.Feeds[leaf].Convert != nil && !f.Feeds[leaf].LevelsOnly }
	holds := func(leaf int) bool { return f.Feeds[leaf].From >= 0 || slices.Contains(w.Out.PartitionLeaves, leaf) }
	hasPath := func(path reshape.Path) bool {
		leaf, _ := reshape.Leaves(w.Plan.Schema, path)
		return holds(leaf)
	}
	if slices.ContainsFunc(rewrites.Retyped, converts) || slices.ContainsFunc(rewrites.Typed, hasPath) {
		causes |= plan.NewType
	}
	if slices.ContainsFunc(rewrites.Renamed, holds) {
		causes |= plan.NewName
	}
	if rewrites.Purges && (w.hasSurplus(f) || hasPartialMap(f, w.Out.Leaves)) {
		causes |= plan.SurplusColumn
	}
	if w.lacksStats[f.Add.Path] {
		causes |= plan.MissingStats
	}
	return causes
}

// hasSurplus reports whether a file holds a column that the schema does not read.
func (w *Writer) hasSurplus(f *lake.DataFile) bool {
	read := map[int]bool{}
	for _, feed := range f.Feeds {
		read[feed.From] = read[feed.From] || !feed.LevelsOnly
	}
	for leaf := range column.CountLeaves(f.Schema()) {
		name := f.Leaf(leaf).Path[0].Name
		isPartition := func(p int) bool { return w.Out.Leaves[p].Path[0].PhysicalName() == name }
		if !read[leaf] && !slices.ContainsFunc(w.Out.PartitionLeaves, isPartition) {
			return true
		}
	}
	return false
}
