package datafile

import (
	"github.com/lakemerge/lakemerge/lake/column"
)

// BatchOptions say how a row group is read as whole rows.
type BatchOptions struct {
	// Bytes is the size of a batch.
	Bytes int64
	// Cursors limits what the leaves keep open between batches. Those past it start again for each batch.
	Cursors int64
	// Each, if set, calls do for 0 to n-1, in parallel if it likes, and returns an error of those calls.
	Each func(n int, do func(i int) error) error
}

// Batches reads the feeds of a row group into batch, which has a vector for each, and
// shows each run of rows to visit with the position of the first.
func (f *File) Batches(group int, feeds []Feed, batch *column.Batch, options BatchOptions, visit func(first int64) error) error {
	if options.Each == nil {
		options.Each = inTurn
	}
	readers := make([]*Reader, len(feeds))
	for i, feed := range feeds {
		if options.Cursors -= f.Footprint(group, feed); options.Cursors >= 0 {
			readers[i] = f.Reader(group, feed)
			defer readers[i].Close()
		}
	}
	start, count := f.GroupRows(group)
	pace := column.NewPace(options.Bytes)
	for done := int64(0); done < count; done += int64(batch.Rows) {
		batch.Reset()
		batch.Rows = pace.Next(count - done)
		err := options.Each(len(feeds), func(i int) error {
			reader := readers[i]
			if reader == nil {
				reader = f.Reader(group, feeds[i])
				defer reader.Close()
				if err := reader.Skip(done); err != nil {
					return err
				}
			}
			return reader.Read(&batch.Vectors[i], batch.Rows)
		})
		if err != nil {
			return err
		}
		pace.Saw(batch.Rows, batch.Size())
		if err := visit(start + done); err != nil {
			return err
		}
	}
	return nil
}

func inTurn(n int, do func(i int) error) error {
	for i := range n {
		if err := do(i); err != nil {
			return err
		}
	}
	return nil
}
