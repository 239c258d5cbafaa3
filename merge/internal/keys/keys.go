// Package keys turns the values of some columns into bytes that compare as the values do, and
// tells which files may hold them.
package keys

import (
	"bytes"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Tuple is the types of some primitive leaves outside arrays and maps, such as a key's.
// A row of them is encoded as their sortable values in turn, so the first leaf orders first.
type Tuple []protocol.Type

// TupleOf returns the types of some of a schema's leaves.
func TupleOf(all []column.Leaf, leaves []int) Tuple {
	tuple := make(Tuple, len(leaves))
	for i, leaf := range leaves {
		tuple[i] = all[leaf].Type
	}
	return tuple
}

// A string that another value follows is closed by endOfString, and spells its own zeros as
// escapedZero. So it still sorts before the strings that it starts.
var zero, endOfString, escapedZero = []byte{0}, []byte{0, 0}, []byte{0, 0xFF}

// NewValues returns an empty sequence of encoded rows.
func (t Tuple) NewValues() column.Values {
	width := 0
	for _, part := range t {
		if sortableWidth(part) == 0 {
			return column.Values{}
		}
		width += sortableWidth(part)
	}
	return column.NewValues(width)
}

// An Encoder encodes batches of rows, and reuses its memory.
type Encoder struct {
	tuple   Tuple
	parts   []column.Values
	rows    column.Values
	scratch []byte
}

// NewEncoder returns an encoder of rows of the tuple.
func (t Tuple) NewEncoder() *Encoder {
	return &Encoder{tuple: t, parts: make([]column.Values, len(t)), rows: t.NewValues()}
}

// Encode encodes the rows of a vector for each leaf. They are valid until the next call.
// A tuple without leaves gives none.
func (e *Encoder) Encode(vectors []column.Vector) *column.Values {
	for i, t := range e.tuple {
		setSortable(&e.parts[i], t, &vectors[i])
	}
	if len(e.parts) == 1 {
		return &e.parts[0]
	}
	e.rows.Truncate(0)
	switch {
	case len(e.parts) == 0:
	case e.rows.Width() > 0:
		e.joinFixed()
	default:
		e.joinVarying()
	}
	return &e.rows
}

func (e *Encoder) joinFixed() {
	rows, width := e.parts[0].Len(), e.rows.Width()
	out, offset := column.Extend[uint8](&e.rows, rows*width), 0
	for i := range e.parts {
		plain, size := e.parts[i].Plain(0, rows), e.parts[i].Width()
		for row := range rows {
			copy(out[row*width+offset:], plain[row*size:][:size])
		}
		offset += size
	}
}

func (e *Encoder) joinVarying() {
	for row := range e.parts[0].Len() {
		e.scratch = e.scratch[:0]
		for i := range e.parts {
			part := e.parts[i].Bytes(row)
			if !e.tuple.isClosed(i) || part[0] != notNull {
				e.scratch = append(e.scratch, part...)
				continue
			}
			if bytes.Contains(part, zero) {
				part = bytes.ReplaceAll(part, zero, escapedZero)
			}
			e.scratch = append(append(e.scratch, part...), endOfString...)
		}
		e.rows.AppendBytes(e.scratch)
	}
}

// Free gives the encoder's memory back.
func (e *Encoder) Free() {
	e.rows.Free()
	for i := range e.parts {
		e.parts[i].Free()
	}
}

func (t Tuple) isClosed(part int) bool { return sortableWidth(t[part]) == 0 && part < len(t)-1 }

// Decode appends an encoded row to a vector for each leaf. The structs around a null stay.
// The row must be one that an Encoder gave, or that IsValid accepts.
func (t Tuple) Decode(dst []column.Vector, row []byte) {
	for i := range t {
		var part []byte
		part, row = t.cut(i, row)
		v := &dst[i]
		if part[0] != notNull {
			v.Def = append(v.Def, v.MaxDef-1)
			continue
		}
		if t.isClosed(i) {
			part = bytes.ReplaceAll(part, escapedZero, zero)
		}
		v.Def = append(v.Def, v.MaxDef)
		appendValue(&v.Values, t[i], part[1:])
	}
}

// IsValid reports whether some bytes are one encoded row.
func (t Tuple) IsValid(row []byte) bool {
	for i := range t {
		var part []byte
		part, row = t.cut(i, row)
		if part == nil {
			return false
		}
	}
	return len(row) == 0
}

// cut returns the sortable value that a row's bytes go on with, or nil, and what follows it.
func (t Tuple) cut(part int, row []byte) (value, rest []byte) {
	width := sortableWidth(t[part])
	switch {
	case len(row) < max(width, 1):
		return nil, nil
	case width > 0, row[0] != notNull:
		return row[:max(width, 1)], row[max(width, 1):]
	case !t.isClosed(part):
		return row, nil
	}
	value, rest, found := bytes.Cut(row, endOfString)
	if !found {
		return nil, nil
	}
	return value, rest
}

// NewVectors returns an empty top-level vector for each leaf.
func (t Tuple) NewVectors() []column.Vector {
	vectors := make([]column.Vector, len(t))
	for i, part := range t {
		vectors[i] = column.Vector{MaxDef: 1, Values: column.NewValues(column.Width(part))}
	}
	return vectors
}

// IsNull reports whether an encoded row has no value at all.
func IsNull(row []byte) bool { return bytes.Count(row, zero) == len(row) }
