package write

import (
	"context"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/filter"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
)

// DeleteWhere deletes the stored rows that match.
func (w *Writer) DeleteWhere(ctx context.Context, matching *filter.Filter) error {
	couldMatch := matching.FileTest(w.Rewriter.Projection)
	files, _, err := w.Files(ctx, couldMatch)
	if err != nil {
		return err
	}
	w.Result.Txn.ReadFiles(files...)
	w.Result.Txn.ReadWhere(couldMatch)
	return w.deleteFound(ctx, "deleting rows", files, func(f *lake.DataFile) (*roaring64.Bitmap, error) {
		return matching.Find(ctx, f, w.storedBatches())
	})
}

// deleteFound deletes the live rows that find gives of each file. stage names the work in the progress.
func (w *Writer) deleteFound(
	ctx context.Context, stage string, files []protocol.Add, find func(*lake.DataFile) (*roaring64.Bitmap, error),
) error {
	if w.Plan.HasChangeFeed() {
		w.StartChanges()
	}
	foresee := func(_ int, f *lake.DataFile) (forecast rewrite.Forecast, _ error) {
		rows, err := find(f)
		if err != nil {
			return forecast, err
		}
		if !rows.IsEmpty() {
			forecast.Changes = w.changes
		}
		keepsRows := int64(rows.GetCardinality()) < f.LiveCount()
		forecast.Readded = keepsRows && (!rows.IsEmpty() || w.Rewriter.IsOutdated(f))
		return forecast, nil
	}
	if err := w.Rewriter.CheckRoom(ctx, files, foresee); err != nil {
		return err
	}
	w.Log.Begin(stage, output.TotalSize(files))
	var deleted atomic.Int64
	err := w.Rewriter.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		rows, err := find(f)
		if err != nil {
			return err
		}
		deleted.Add(int64(rows.GetCardinality()))
		return w.deleteRows(ctx, f, rows)
	})
	w.Result.Counts.Deleted += deleted.Load()
	return err
}

// deleteRows takes some live rows out of a file. It copies an outdated file even if there are none.
func (w *Writer) deleteRows(ctx context.Context, f *lake.DataFile, rows *roaring64.Bitmap) error {
	outdated := w.Rewriter.IsOutdated(f)
	if rows.IsEmpty() && !outdated {
		return nil
	}
	if w.changes != nil {
		deleted := *f
		deleted.Deleted = roaring64.Flip(rows, 0, uint64(f.Rows()))
		if err := w.feedAsDeleted(ctx, &deleted); err != nil {
			return err
		}
	}
	f.Deleted.Or(rows)
	if w.Rewriter.UseVectors && !outdated {
		return w.Rewriter.Hide(ctx, f)
	}
	return w.Rewriter.Copy(ctx, f, nil)
}
