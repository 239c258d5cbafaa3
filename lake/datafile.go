package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrMissingFile marks a data file that the log names and the store does not have.
var ErrMissingFile = errors.New("a data file of the table is gone")

// A DataFile is an open data file of a table. It is safe for concurrent use.
type DataFile struct {
	*datafile.File
	Add protocol.Add
	// Feeds fills each leaf of the projection, partition columns included.
	Feeds []datafile.Feed
	// Deleted holds the positions of the rows that the file's deletion vector hides.
	Deleted *roaring64.Bitmap
	// Limits are the projection's for batches.
	Limits datafile.BatchOptions

	schema protocol.Type
	reader *fetch.Reader
	// cancel, if set, ends the context that the file was opened in.
	cancel context.CancelFunc
}

// Close releases the file, which may be nil.
func (f *DataFile) Close() {
	if f != nil && f.reader != nil {
		f.reader.Close()
	}
	if f != nil && f.cancel != nil {
		f.cancel()
	}
}

// Keep is Close for a file that the projection is likely to open again.
func (f *DataFile) Keep() { f.reader.Keep() }

// Expect says which feeds are read next, so that their chunks are fetched together and ahead.
// It covers the row groups that have live rows and that wanted, if it is set, accepts.
func (f *DataFile) Expect(feeds []datafile.Feed, wanted func(group int) bool) {
	for _, feed := range feeds {
		if feed.Computed != nil {
			feeds = slices.Concat(feeds, feed.Computed.Inputs)
		}
	}
	var ranges []fetch.Range
	for group := range f.RowGroups() {
		if (wanted == nil || wanted(group)) && f.HasLiveRows(group) {
			ranges = f.AppendRanges(ranges, group, feeds)
		}
	}
	f.reader.Expect(ranges...)
}

// FeedsOf returns the feeds of some of the projection's leaves.
func (f *DataFile) FeedsOf(leaves []int) []datafile.Feed {
	feeds := make([]datafile.Feed, len(leaves))
	for i, leaf := range leaves {
		feeds[i] = f.Feeds[leaf]
	}
	return feeds
}

// ExpectAll is Expect for all of the projection.
func (f *DataFile) ExpectAll() { f.Expect(f.Feeds, nil) }

// LiveCount returns the number of rows that are not in Deleted.
func (f *DataFile) LiveCount() int64 { return f.Rows() - int64(f.Deleted.GetCardinality()) }

// HasLiveRows reports whether a row group has a row that is not in Deleted.
func (f *DataFile) HasLiveRows(group int) bool {
	first, rows := f.GroupRows(group)
	return f.Hidden(first, rows) < rows
}

// Blame adds the file's name to an error from reading it, once.
func (f *DataFile) Blame(err error) error {
	if err == nil {
		return nil
	}
	name := fmt.Sprintf("the table's data file %q", f.Add.Path)
	switch {
	case strings.HasPrefix(err.Error(), name):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %q; if a vacuum removed it, this version can no longer be read",
			ErrMissingFile, f.Add.Path)
	default:
		return fmt.Errorf("%s: %w", name, err)
	}
}

// LiveRows appends the offset from first of each of n rows that no deletion vector hides.
func (f *DataFile) LiveRows(live []int32, first int64, n int) []int32 {
	hidden := f.Deleted.Iterator()
	hidden.AdvanceIfNeeded(uint64(first))
	for row := 0; row < n; row++ {
		end := n
		if hidden.HasNext() {
			end = int(min(int64(hidden.Next())-first, int64(n)))
		}
		for ; row < end; row++ {
			live = append(live, int32(row))
		}
	}
	return live
}

// Hidden returns how many of n rows from first are in Deleted.
func (f *DataFile) Hidden(first, n int64) int64 {
	before := func(row int64) int64 {
		if row == 0 {
			return 0
		}
		return int64(f.Deleted.Rank(uint64(row - 1)))
	}
	return before(first+n) - before(first)
}

// LiveBatches reads some feeds of a row group into batch, and shows visit the rows that no deletion
// vector hides, with their offsets from first. All are valid until visit returns, whose error is
// returned as it is.
func (f *DataFile) LiveBatches(
	ctx context.Context, group int, feeds []datafile.Feed,
	batch *column.Batch, options datafile.BatchOptions,
	visit func(rows *column.Batch, first int64, offsets []int32) error,
) (stop error) {
	if !f.HasLiveRows(group) {
		return nil
	}
	var offsets []int32
	live := batch.Empty()
	err := f.Batches(group, feeds, batch, options, func(first int64) error {
		shown := batch
		offsets = f.LiveRows(offsets[:0], first, batch.Rows)
		if len(offsets) < batch.Rows {
			live.Reset()
			live.AppendRows(batch, offsets)
			shown = live
		}
		stop = context.Cause(ctx)
		if stop == nil && shown.Rows > 0 {
			stop = visit(shown, first, offsets)
		}
		return stop
	})
	if stop != nil {
		return stop
	}
	return f.Blame(err)
}

// EachLive is LiveBatches for all the row groups that are wanted, which it fetches ahead.
// A nil test wants all.
func (f *DataFile) EachLive(
	ctx context.Context, wanted func(group int) bool, feeds []datafile.Feed,
	batch *column.Batch, options datafile.BatchOptions,
	visit func(rows *column.Batch, first int64, offsets []int32) error,
) (err error) {
	f.Expect(feeds, wanted)
	for group := 0; group < f.RowGroups() && err == nil; group++ {
		if wanted == nil || wanted(group) {
			err = f.LiveBatches(ctx, group, feeds, batch, options, visit)
		}
	}
	return err
}
