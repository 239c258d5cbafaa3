package datafile

import (
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
)

// Pick appends the rows at some ascending offsets from the next row. Like ReadSome it stops once it
// has decoded about the given bytes. It returns how many it has appended, and may have passed
// other rows before the next offset.
func (r *Reader) Pick(dst *column.Vector, offsets []int32, bytes int) (picked int, err error) {
	if r.feed.Verbatim() >= 0 && r.cursor.canPick() {
		picked, err = r.cursor.pick(dst, offsets, bytes)
		r.row = r.cursor.row
		return picked, err
	}
	r.span.ResetLike(dst)
	rows, err := r.ReadSome(&r.span, int(offsets[len(offsets)-1])+1, bytes)
	if err != nil {
		return 0, err
	}
	picked, _ = slices.BinarySearch(offsets, int32(rows))
	dst.AppendRows(r.view.Of(&r.span), offsets[:picked])
	if r.span.Size() > 2*bytes { // a huge row
		r.span.Free()
	}
	return picked, nil
}

// canPick reports whether the next rows are flat, and indices of Delta values that need no check.
func (c *cursor) canPick() bool {
	return c.leaf.MaxRep == 0 && c.inPage > 0 && c.values.inDictionary() && c.pages.file.maxRow == 0
}

// pick looks up only the wanted rows in the dictionary, as far as the open page goes.
func (c *cursor) pick(dst *column.Vector, offsets []int32, bytes int) (picked int, err error) {
	start, values := c.row, &c.values
	rows := min(int(offsets[len(offsets)-1])+1, c.inPage)
	err = c.advance(int64(rows), bytes, false, func(_, defs []uint8, count int) error {
		indices, err := values.readIndices(count)
		if err != nil {
			return err
		}
		end, size := int32(c.row-start), dst.Size()
		first, wanted := end-int32(len(defs)), indices[:0]
		var passed, nulls int
		for ; picked < len(offsets) && offsets[picked] < end; picked++ {
			at := int(offsets[picked] - first)
			if count < len(defs) {
				nulls += at - passed - column.Count(defs[passed:at], c.leaf.MaxDef)
				passed = at
			}
			dst.Def = append(dst.Def, defs[at])
			if defs[at] == c.leaf.MaxDef {
				wanted = append(wanted, indices[at-nulls])
			}
		}
		defer func() { c.room -= dst.Size() - size }()
		return values.lookUp(&dst.Values, wanted)
	})
	return picked, err
}
