package datafile

import (
	"errors"
	"fmt"

	"github.com/lakemerge/lakemerge/internal/column"
)

// BatchOptions say how a row group is read as whole rows.
type BatchOptions struct {
	// Bytes is the size of a batch.
	Bytes int64
	// Cursors limits what the leaves keep open between batches. Those past it go through a
	// temporary file in TempDir.
	Cursors int64
	TempDir string
	// Each, if set, calls do for 0 to n-1, in parallel if it likes, and returns an
	// error of those calls.
	Each func(n int, do func(i int) error) error
	// Flaws, if set, takes the bad values, from any goroutine and ahead of the batch that has their rows.
	Flaws func(column.Flaw)
}

// Batches reads the feeds of a row group into batch, which has a vector for each, and
// shows each run of rows to visit with the position of the first.
func (f *File) Batches(
	group int, feeds []Feed, batch *column.Batch, options BatchOptions, visit func(first int64) error,
) error {
	readers := make([]interface {
		ReadSome(dst *column.Vector, rows, bytes int) (int, error)
	}, len(feeds))
	rowBytes := f.RowBytes(group, feeds) + 1
	spilled, room := spillFile{dir: options.TempDir}, options.Cursors
	defer spilled.close()
	for i, feed := range feeds {
		reader, footprint := f.Reader(group, feed), f.Footprint(group, feed)
		if options.Flaws != nil && reader.cursor != nil {
			reader.cursor.onFlaw = func(flaw column.Flaw) {
				flaw.Leaf = feed.From
				options.Flaws(flaw)
			}
		}
		blockBytes := min(max(options.Cursors/int64(8*len(feeds)), 512), stepBytes)
		if footprint <= max(room, 4*blockBytes, 4<<10) {
			readers[i], room = reader, room-footprint
			defer reader.Close()
			continue
		}
		var err error
		if readers[i], err = spilled.spill(reader, batch.Vectors[i].Empty(), blockBytes); err != nil {
			return err
		}
	}
	start, count := f.GroupRows(group)
	zip := column.Zip{
		Bytes: options.Bytes, FirstRows: min(options.Bytes/rowBytes, blockSize), MaxRow: f.maxRow, Each: options.Each,
		Read: func(leaf int, dst *column.Vector, rows, bytes int) (int, error) {
			return readers[leaf].ReadSome(dst, rows, bytes)
		},
	}
	err := zip.Run(batch, count, func(first int64) error { return visit(start + first) })
	if errors.Is(err, column.ErrLargeRow) {
		return fmt.Errorf("in row group %d, %w", group, exceeded("a row", f.maxRow))
	}
	return err
}
