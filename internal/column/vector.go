package column

import (
	"bytes"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Vector holds whole rows of one Leaf. A row has one entry, or in an array or map one
// for each element.
type Vector struct {
	// Def holds each entry's definition level. Only an entry at MaxDef has a value.
	Def []uint8
	// Rep holds each entry's repetition level, where 0 starts a row. It is empty if MaxRep is 0.
	Rep            []uint8
	MaxDef, MaxRep uint8
	Values         Values
}

// Rows returns the number of rows.
func (v *Vector) Rows() int {
	if v.MaxRep == 0 {
		return len(v.Def)
	}
	return Count(v.Rep, 0)
}

// Size returns the bytes in use.
func (v *Vector) Size() int { return len(v.Def) + len(v.Rep) + v.Values.Size() }

// Reset empties the vector. It keeps the memory, unless that is left over from far larger rows.
func (v *Vector) Reset() {
	const negligible = 256 << 10
	if len(v.Def) > 0 && cap(v.Values.data) > 4*len(v.Values.data)+negligible {
		*v = v.Empty()
	}
	v.Def, v.Rep = v.Def[:0], v.Rep[:0]
	v.Values.Truncate(0)
}

// ResetLike empties the vector and makes it one of another's leaf. It keeps the memory.
func (v *Vector) ResetLike(other *Vector) {
	v.Def, v.Rep, v.MaxDef, v.MaxRep = v.Def[:0], v.Rep[:0], other.MaxDef, other.MaxRep
	v.Values.width, v.Values.data, v.Values.ends = other.Values.width, v.Values.data[:0], v.Values.ends[:0]
}

// Empty returns a new, empty vector for the same leaf.
func (v *Vector) Empty() Vector {
	return Vector{MaxDef: v.MaxDef, MaxRep: v.MaxRep, Values: NewValues(v.Values.width)}
}

// AppendNulls appends rows in which the top-level field is null.
func (v *Vector) AppendNulls(rows int) {
	v.Def = AppendRepeat(v.Def, 0, rows)
	if v.MaxRep > 0 {
		v.Rep = AppendRepeat(v.Rep, 0, rows)
	}
}

// AppendNullAt appends a row in which only so many structs around the leaf are there.
func (v *Vector) AppendNullAt(level uint8) {
	v.AppendNulls(1)
	v.Def[len(v.Def)-1] = level
}

// Longs returns a vector of numbers that are never null.
func Longs(numbers []int64) Vector {
	v := Vector{Def: make([]uint8, len(numbers)), Values: NewValues(8)}
	copy(Extend[int64](&v.Values, len(numbers)), numbers)
	return v
}

// BatchOfLongs returns a batch with a vector of Longs for each list. All have one length.
func BatchOfLongs(lists ...[]int64) *Batch {
	batch := &Batch{Rows: len(lists[0])}
	for _, numbers := range lists {
		batch.Vectors = append(batch.Vectors, Longs(numbers))
	}
	return batch
}

// AppendSequence appends rows of a top-level long that count up from first.
func (v *Vector) AppendSequence(first int64, rows int) {
	v.Def = AppendRepeat(v.Def, v.MaxDef, rows)
	out := Extend[int64](&v.Values, rows)
	for i := range out {
		out[i] = first + int64(i)
	}
}

// AppendLevels appends the levels of src, and leaves its values to the caller.
func (v *Vector) AppendLevels(src *Vector) {
	v.Def, v.Rep = append(grow(v.Def, len(src.Def)), src.Def...), append(grow(v.Rep, len(src.Rep)), src.Rep...)
}

// AppendVector appends every row of src.
func (v *Vector) AppendVector(src *Vector) {
	v.AppendLevels(src)
	v.Values.AppendRange(&src.Values, 0, src.Values.Len())
}

// RowOfEntry returns the row that an entry belongs to.
func (v *Vector) RowOfEntry(entry int) int {
	if v.MaxRep == 0 {
		return entry
	}
	return Count(v.Rep[:entry+1], 0) - 1
}

// RowOfValue returns the row that a value belongs to. It is slow, and meant for error messages.
func (v *Vector) RowOfValue(index int) int {
	for entry, def := range v.Def {
		if def == v.MaxDef {
			if index == 0 {
				return v.RowOfEntry(entry)
			}
			index--
		}
	}
	return v.Rows()
}

// Count returns how many of the levels equal the given one.
func Count(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

// WithoutValues returns a vector with the same levels, none of which stands for a value.
func (v *Vector) WithoutValues() Vector {
	return Vector{Def: v.Def, Rep: v.Rep, MaxDef: v.MaxDef + 1, MaxRep: v.MaxRep}
}

// AppendRepeat appends a level n times.
func AppendRepeat(levels []uint8, level uint8, n int) []uint8 {
	levels = grow(levels, n)[:len(levels)+n]
	tail := levels[len(levels)-n:]
	done := min(n, 16)
	for i := range done {
		tail[i] = level
	}
	for done < n {
		done += copy(tail[done:], tail[:done])
	}
	return levels
}

// A Batch holds the same rows of every leaf of a schema.
type Batch struct {
	Rows    int
	Vectors []Vector
}

// NewBatch returns an empty batch for a schema.
func NewBatch(schema protocol.Type) *Batch {
	leaves := Leaves(schema)
	batch := &Batch{Vectors: make([]Vector, len(leaves))}
	for i, leaf := range leaves {
		batch.Vectors[i] = leaf.NewVector()
	}
	return batch
}

// Empty returns a new, empty batch for the same schema.
func (b *Batch) Empty() *Batch {
	batch := &Batch{Vectors: make([]Vector, len(b.Vectors))}
	for i := range b.Vectors {
		batch.Vectors[i] = b.Vectors[i].Empty()
	}
	return batch
}

// Size returns the bytes in use.
func (b *Batch) Size() int {
	size := 0
	for i := range b.Vectors {
		size += b.Vectors[i].Size()
	}
	return size
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Rows = 0
	for i := range b.Vectors {
		b.Vectors[i].Reset()
	}
}
