package write

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
)

// Revise copies those of the files that the plan outdates or fills, with its casts and fills, and counts them.
func (w *Writer) Revise(ctx context.Context, files []protocol.Add) (int64, error) {
	w.rewroteOutdated = true
	if len(w.Plan.Revision.Fills) > 0 && w.Plan.HasChangeFeed() {
		w.StartChanges()
	}
	w.Log.Begin("rewriting files", output.TotalSize(files))
	var filled, copied atomic.Int64
	err := w.Rewriter.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		w.applyCasts(f)
		outdated := w.Rewriter.IsOutdated(f)
		erases, err := w.eraseRescued(ctx, f)
		if err != nil {
			return err
		}
		rows, err := w.findFilled(ctx, f)
		if err != nil || rows == 0 && !outdated && !erases {
			return blameDeleted(f, err)
		}
		if rows > 0 {
			w.applyFills(f)
			w.resetRowVersions(f)
		}
		filled.Add(rows)
		copied.Add(1)
		return blameDeleted(f, w.Rewriter.Copy(ctx, f, nil))
	})
	r := w.Result
	r.Counts.Updated, r.Counts.UpdatedInPlace = filled.Load(), filled.Load()
	r.Txn.RowsPreserved = r.Txn.RowsPreserved && r.Counts.Updated == 0
	return copied.Load(), err
}

// resetRowVersions lets a file's rows keep their ids, and take this commit's version.
func (w *Writer) resetRowVersions(f *lake.DataFile) {
	if w.Out.Hidden == 0 {
		return
	}
	f.Feeds[len(f.Feeds)-1] = datafile.Feed{From: -1, Convert: func(dst, _ *column.Vector, rows int) error {
		dst.AppendNulls(rows)
		return nil
	}}
}

// applyCasts lets a file's feeds give the new types.
func (w *Writer) applyCasts(f *lake.DataFile) {
	for _, cast := range w.Plan.Revision.Casts {
		before := w.Out.Leaves[cast.Leaf]
		before.Type = cast.From
		f.Feeds[cast.Leaf] = followedBy(f.Feeds[cast.Leaf], before.NewVector(), func(dst, src *column.Vector) error {
			err := cast.Convert(dst, src)
			if bad, ok := errors.AsType[*column.ValueError](err); ok {
				bad.Column = cast.Path.String()
			}
			return err
		})
	}
}

func (w *Writer) applyFills(f *lake.DataFile) {
	for _, fill := range w.Plan.Revision.Fills {
		shape := w.Out.Leaves[fill.Leaf].NewVector()
		f.Feeds[fill.Leaf] = followedBy(f.Feeds[fill.Leaf], shape, func(dst, src *column.Vector) error {
			fillNulls(dst, src, &fill.Value)
			return nil
		})
	}
}

// fillNulls appends rows with a value in the place of their nulls.
func fillNulls(dst, src *column.Vector, value *column.Values) {
	start, next := len(dst.Def), 0
	dst.AppendLevels(src)
	for i, def := range src.Def {
		switch def {
		case src.MaxDef:
			dst.Values.AppendRange(&src.Values, next, next+1)
			next++
		case src.MaxDef - 1:
			dst.Def[start+i] = src.MaxDef
			dst.Values.AppendRange(value, 0, 1)
		}
	}
}

// followedBy returns a feed that passes another's rows, which are like shape, through a conversion.
func followedBy(feed datafile.Feed, shape column.Vector, convert func(dst, src *column.Vector) error) datafile.Feed {
	first := feed.Convert
	feed.Convert = func(dst, src *column.Vector, rows int) error {
		if first == nil {
			return convert(dst, src)
		}
		read := shape.Empty()
		defer read.Free()
		if err := first(&read, src, rows); err != nil {
			return err
		}
		return convert(dst, &read)
	}
	return feed
}

// blameDeleted explains the failure to convert a value that no reader sees.
func blameDeleted(f *lake.DataFile, err error) error {
	if bad, ok := errors.AsType[*column.ValueError](err); ok && f.Deleted.Contains(uint64(bad.Row)) {
		return fault.BadData("nothing was altered: %w. That row is deleted, but still in its file; "+
			"take it out with 'lakemerge optimize TABLE' first", err)
	}
	return err
}

// findFilled counts the rows of a file that a backfill changes, and sends them to the change feed.
func (w *Writer) findFilled(ctx context.Context, f *lake.DataFile) (count int64, err error) {
	fills := w.Plan.Revision.Fills
	if len(fills) == 0 {
		return 0, nil
	}
	var leaves []int
	for _, fill := range fills {
		leaves = append(leaves, fill.Leaf)
	}
	if w.changes != nil {
		leaves = w.allLeaves()
	}
	err = w.eachLiveBatch(ctx, f, leaves, func(before *column.Batch) error {
		rows := rowsToFill(before, fills)
		count += int64(len(rows))
		if len(rows) == 0 || w.changes == nil {
			return nil
		}
		after := &column.Batch{Rows: before.Rows, Vectors: slices.Clone(before.Vectors)}
		for _, fill := range fills {
			after.Vectors[fill.Leaf] = before.Vectors[fill.Leaf].Empty()
			fillNulls(&after.Vectors[fill.Leaf], &before.Vectors[fill.Leaf], &fill.Value)
		}
		if err := w.changes.Write(ctx, output.Preimage, before, rows); err != nil {
			return err
		}
		return w.changes.Write(ctx, output.Postimage, after, rows)
	})
	return count, err
}

func rowsToFill(stored *column.Batch, fills []plan.Fill) (rows []int32) {
	for _, fill := range fills {
		v, row := &stored.Vectors[fill.Leaf], int32(-1)
		for entry, def := range v.Def {
			if v.MaxRep == 0 || v.Rep[entry] == 0 {
				row++
			}
			if def == v.MaxDef-1 {
				rows = append(rows, row)
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}
