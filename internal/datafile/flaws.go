package datafile

import (
	"bytes"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// readAgain takes the values of a read that met a bad one, and appends them one by one.
// They start at the given entry and value of dst, and dst starts at a row of the file.
func (c *cursor) readAgain(dst *column.Vector, entry, value int, firstRow int64) {
	form, stored := c.values.form, &c.values.stored
	if form.convert == nil {
		stored = new(column.NewValues(dst.Values.Width()))
		stored.AppendRange(&dst.Values, value, dst.Values.Len())
	}
	dst.Values.Truncate(value)
	one := column.NewValues(stored.Width())
	for i := range stored.Len() {
		entry = dst.NextValue(entry)
		one.Truncate(0)
		one.AppendRange(stored, i, i+1)
		if bad := form.appendChecked(&dst.Values, &one); bad != nil {
			dst.Values.Truncate(value + i)
			dst.Values.AppendStandIn()
			flaw := column.Flaw{Index: dst.IndexInRow(entry), Err: column.ValueError{
				Row: firstRow + int64(dst.RowOfEntry(entry)), Column: c.leaf.Name(), Value: bad.value, Problem: bad.problem,
			}}
			if c.leaf.Type.Kind == protocol.String {
				flaw.Undecodable = bytes.Clone(one.Bytes(0))
			}
			c.onFlaw(flaw)
		}
		entry++
	}
}

func (f *form) appendChecked(dst, stored *column.Values) *badValue {
	if f.convert != nil {
		return f.convert(dst, stored)
	}
	dst.AppendRange(stored, 0, stored.Len())
	return f.check(stored, 0)
}
