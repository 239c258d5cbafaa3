package datafile

import "github.com/lakemerge/lakemerge/internal/column"

// A Computation makes a feed's rows from those of other feeds.
type Computation struct {
	Inputs []Feed
	// Vectors has an empty one for each input.
	Vectors []column.Vector
	// Append appends a row to dst for each of the inputs'.
	Append func(dst *column.Vector, inputs *column.Batch) error
}

// compute is read for a computed feed.
func (r *Reader) compute(dst *column.Vector, rows, bytes int) (_ int, err error) {
	const mostRows = 1024 // only the first input can be held to the bytes
	rows = min(rows, mostRows)
	r.computed.Reset()
	for i, input := range r.inputs {
		if skipped := r.row - input.row; skipped > 0 {
			if err := input.Skip(skipped); err != nil {
				return 0, err
			}
		}
		if i == 0 {
			rows, err = input.ReadSome(&r.computed.Vectors[i], rows, bytes)
		} else {
			err = input.Read(&r.computed.Vectors[i], rows)
		}
		if err != nil {
			return 0, err
		}
	}
	first := r.row
	r.computed.Rows, r.row = rows, first+int64(rows)
	return rows, column.ShiftRow(r.feed.Computed.Append(dst, r.computed), first)
}
