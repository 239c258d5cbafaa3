package column

import (
	"bytes"
	"slices"
)

// A View gives access to a vector by row. It is valid until the vector changes, and not safe for
// concurrent use.
type View struct {
	*Vector
	// Where each row's entries and values start, then their totals; empty where that is
	// the row's own number.
	entries, values []int32
	picked          []int32
}

// ViewOf returns a view of a vector.
func ViewOf(v *Vector) *View { return new(View).Of(v) }

// Of turns the view to another vector, reusing its memory, and returns it.
func (w *View) Of(v *Vector) *View {
	w.Vector = v
	w.entries, w.values = w.entries[:0], w.values[:0]
	var count int32
	switch {
	case v.MaxRep > 0:
		for i, def := range v.Def {
			if v.Rep[i] == 0 {
				w.entries, w.values = append(w.entries, int32(i)), append(w.values, count)
			}
			count += oneIf(def == v.MaxDef)
		}
		w.entries, w.values = append(w.entries, int32(len(v.Def))), append(w.values, count)
	case v.Values.Len() != len(v.Def):
		values, present := slices.Grow(w.values, len(v.Def)+1)[:len(v.Def)+1], v.MaxDef
		for i, def := range v.Def {
			values[i] = count
			count += oneIf(def == present)
		}
		values[len(v.Def)], w.values = count, values
	}
	return w
}

// Grown follows the rows that have been appended to the vector, and returns the last.
func (w *View) Grown() int32 {
	if w.MaxRep > 0 || len(w.values) == 0 {
		w.Of(w.Vector)
		return int32(w.Rows() - 1)
	}
	for row := len(w.values) - 1; row < len(w.Def); row++ {
		w.values = append(w.values, w.values[row]+oneIf(w.Def[row] == w.MaxDef))
	}
	return int32(len(w.Def) - 1)
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

// Entry returns the index of a row's first entry.
func (w *View) Entry(row int) int {
	if len(w.entries) == 0 {
		return row
	}
	return int(w.entries[row])
}

// Value returns the number of values before a row, which is the index of its first value if it has one.
func (w *View) Value(row int) int {
	if len(w.values) == 0 {
		return row
	}
	return int(w.values[row])
}

// IsNull reports whether a row has no value.
func (w *View) IsNull(row int) bool { return w.Value(row) == w.Value(row+1) }

// SameRow reports whether a row is bit for bit the same as a row of another view of the same leaf.
func (w *View) SameRow(row int, other *View, otherRow int) bool {
	from, to, otherFrom, otherTo := w.Entry(row), w.Entry(row+1), other.Entry(otherRow), other.Entry(otherRow+1)
	return bytes.Equal(w.Def[from:to], other.Def[otherFrom:otherTo]) &&
		(w.MaxRep == 0 || bytes.Equal(w.Rep[from:to], other.Rep[otherFrom:otherTo])) &&
		bytes.Equal(w.Values.Plain(w.Value(row), w.Value(row+1)),
			other.Values.Plain(other.Value(otherRow), other.Value(otherRow+1)))
}

// AppendRange appends the rows of src from one row up to another.
func (v *Vector) AppendRange(src *View, from, to int) {
	first, last := src.Entry(from), src.Entry(to)
	v.Def = append(grow(v.Def, last-first), src.Def[first:last]...)
	if v.MaxRep > 0 {
		v.Rep = append(grow(v.Rep, last-first), src.Rep[first:last]...)
	}
	v.Values.AppendRange(&src.Values, src.Value(from), src.Value(to))
}

// AppendRows appends the given rows of src, in the order given.
func (v *Vector) AppendRows(src *View, rows []int32) {
	switch {
	case v.MaxRep > 0:
		for _, row := range rows {
			v.AppendRange(src, int(row), int(row)+1)
		}
	case len(src.values) == 0:
		v.Def = AppendRepeat(v.Def, v.MaxDef, len(rows))
		v.Values.AppendAt(&src.Values, rows)
	default:
		first := len(v.Def)
		v.Def = grow(v.Def, len(rows))[:first+len(rows)]
		src.picked = slices.Grow(src.picked[:0], len(rows))[:len(rows)]
		defs, picked, present := v.Def[first:], src.picked, v.MaxDef
		var count int32
		for i, row := range rows {
			def := src.Def[row]
			defs[i], picked[count] = def, src.values[row]
			count += oneIf(def == present)
		}
		v.Values.AppendAt(&src.Values, picked[:count])
	}
}

// AppendRows appends the given rows of a batch of the same schema.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	var view View
	for i := range b.Vectors {
		b.Vectors[i].AppendRows(view.Of(&src.Vectors[i]), rows)
	}
	b.Rows += len(rows)
}

// AppendRange appends the rows of a batch of the same schema from one row up to another.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	var view View
	for i := range b.Vectors {
		b.Vectors[i].AppendRange(view.Of(&src.Vectors[i]), from, to)
	}
	b.Rows += to - from
}
