package arrowconv

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// Options adjust AppendRecord.
type Options struct {
	// TruncateNanos drops a timestamp's digits below a microsecond, where they would be refused.
	TruncateNanos bool
	// Skip marks, by leaf, those that get levels only: their values are neither checked nor appended.
	// Leaves past its end are not skipped.
	Skip []bool
	// Flaws, if set, takes the values that would be a column.ValueError.
	Flaws func(column.Flaw)
}

// AppendRecord appends a record's rows to a batch of the schema that FromSchema gives for it.
// A value that cannot be held exactly is a *column.ValueError, whose Row counts in the record.
// After an error the batch must be Reset.
func AppendRecord(dst *column.Batch, rec arrow.RecordBatch, opts Options) error {
	schema, rows := FromSchema(rec.Schema()), int(rec.NumRows())
	if err := checkLeaves(dst, column.Leaves(schema)); err != nil {
		return err
	}
	s := shredder{dst: dst, opts: opts}
	top := entries{def: make([]uint8, rows), live: selection{count: rows}}
	for i, f := range schema.Fields {
		if err := s.field(f.Name, f.Type, rec.Column(i), top); err != nil {
			return err
		}
	}
	dst.Rows += rows
	return nil
}

// A selection lists positions in an array: count of them from first on, or those in indices, where
// -1 is a null.
type selection struct {
	first, count int
	indices      []int
}

func pick(indices []int) selection { return selection{count: len(indices), indices: indices} }

func (s selection) at(i int) int {
	if s.indices == nil {
		return s.first + i
	}
	return s.indices[i]
}

// add appends the positions from one up to another, and stays a plain range for as long as it can.
func (s *selection) add(from, to int) {
	if s.count == 0 {
		s.first = from
	}
	if s.indices == nil && from != s.first+s.count {
		s.indices = appendRange(nil, s.first, s.first+s.count)
	}
	if s.indices != nil {
		s.indices = appendRange(s.indices, from, to)
	}
	s.count += to - from
}

func appendRange(indices []int, from, to int) []int {
	for i := from; i < to; i++ {
		indices = append(indices, i)
	}
	return indices
}

// entries are the levels that the fields above an array give to all the leaves below. Siblings
// share the slices.
type entries struct {
	def, rep []uint8
	// level is the definition level of the entries that reach the array, and depth the number of
	// lists above it.
	level, depth uint8
	// live has the array position of each entry at level.
	live selection
}

// rowOf returns the row of the n-th live entry.
func (e entries) rowOf(n int) int64 {
	v := column.Vector{Def: e.def, Rep: e.rep, MaxDef: e.level, MaxRep: e.depth}
	return int64(v.RowOfValue(n))
}

// present descends to the array's values that are not null.
func (e entries) present(arr arrow.Array) entries {
	out := entries{def: make([]uint8, 0, len(e.def)), rep: e.rep, level: e.level + 1, depth: e.depth}
	id := arr.DataType().ID()
	switch {
	case id == arrow.NULL || id == arrow.SPARSE_UNION || id == arrow.DENSE_UNION:
		out.def = e.def
		return out
	case e.live.count == len(e.def) && e.live.indices == nil && arr.NullN() == 0:
		out.def, out.live = column.AppendRepeat(out.def, out.level, len(e.def)), e.live
		return out
	}
	out.def = append(out.def, e.def...)
	kept, next := make([]int, 0, e.live.count), 0
	for i, def := range e.def {
		if def != e.level {
			continue
		}
		if at := e.live.at(next); at >= 0 && arr.IsValid(at) {
			out.def[i], kept = out.level, append(kept, at)
		}
		next++
	}
	out.live = pick(kept)
	if len(kept) == e.live.count {
		out.live = e.live
	}
	return out
}

// elements descends from lists that are not null to their elements.
func (e entries) elements(list array.ListLike) entries {
	out := entries{level: e.level + 1, depth: e.depth + 1}
	next := 0
	for i, def := range e.def {
		var from, to int64
		var rep uint8
		if def == e.level {
			from, to = list.ValueOffsets(e.live.at(next))
			next++
		}
		if e.depth > 0 {
			rep = e.rep[i]
		}
		out.rep = append(out.rep, rep)
		if from >= to {
			out.def = append(out.def, def)
			continue
		}
		out.def = column.AppendRepeat(out.def, out.level, int(to-from))
		out.rep = column.AppendRepeat(out.rep, out.depth, int(to-from-1))
		out.live.add(int(from), int(to))
	}
	return out
}

// decode looks through extensions, dictionaries and runs to the array that holds the values.
func decode(arr arrow.Array, live selection) (arrow.Array, selection) {
	switch arr := arr.(type) {
	case *extensions.UUIDArray, *extensions.Bool8Array:
		return arr, live
	case array.ExtensionArray:
		return decode(arr.Storage(), live)
	case *array.Dictionary:
		return decode(arr.Dictionary(), remap(live, func(at int) int {
			if arr.IsNull(at) {
				return -1
			}
			return arr.GetValueIndex(at)
		}))
	case *array.RunEndEncoded:
		return decode(arr.Values(), remap(live, arr.GetPhysicalIndex))
	default:
		return arr, live
	}
}

func remap(live selection, position func(int) int) selection {
	indices := make([]int, live.count)
	for i := range indices {
		indices[i] = live.at(i)
		if indices[i] >= 0 {
			indices[i] = position(indices[i])
		}
	}
	return pick(indices)
}

type shredder struct {
	dst  *column.Batch
	opts Options
	leaf int // the next one to fill
}

func (s *shredder) field(name string, t protocol.Type, arr arrow.Array, e entries) error {
	arr, e.live = decode(arr, e.live)
	e = e.present(arr)
	switch {
	case len(t.Fields) == 0:
		return s.primitive(name, t, arr, e)
	case t.Kind == protocol.Struct:
		return s.children(name, t, arr.(*array.Struct), e)
	}
	list := arr.(array.ListLike)
	e = e.elements(list)
	if t.Kind == protocol.Array {
		return s.field(name+".element", t.Fields[0].Type, list.ListValues(), e)
	}
	pairs := list.ListValues().(*array.Struct)
	if s.wants(protocol.StructOf(t.Fields...)) {
		if err := checkKeys(name, pairs.Field(0), e); err != nil {
			return err
		}
	}
	return s.children(name, t, pairs, e)
}

func (s *shredder) children(name string, t protocol.Type, parent *array.Struct, e entries) error {
	for i, f := range t.Fields {
		if err := s.field(name+"."+f.Name, f.Type, parent.Field(i), e); err != nil {
			return err
		}
	}
	return nil
}

// wants reports whether the values of any leaf of the next field are wanted.
func (s *shredder) wants(t protocol.Type) bool {
	end := s.leaf + column.CountLeaves(t)
	return end > len(s.opts.Skip) || slices.Contains(s.opts.Skip[s.leaf:end], false)
}

func checkKeys(name string, keys arrow.Array, e entries) error {
	keys, e.live = decode(keys, e.live)
	v := column.Vector{Def: e.present(keys).def, Rep: e.rep, MaxRep: e.depth}
	if at := slices.Index(v.Def, e.level); at >= 0 {
		return &column.ValueError{
			Row: int64(v.RowOfEntry(at)), Column: name + ".key", Value: "null",
			Problem: "cannot be the key of a map; " + orExclude,
		}
	}
	return nil
}

func (s *shredder) primitive(name string, t protocol.Type, arr arrow.Array, e entries) error {
	v, wanted := &s.dst.Vectors[s.leaf], s.wants(t)
	s.leaf++
	v.Def, v.Rep = append(v.Def, e.def...), append(v.Rep, e.rep...)
	if !wanted || e.live.count == 0 {
		return nil
	}
	first := v.Values.Len()
	bad := appendValues(&v.Values, t, arr, e.live, s.opts)
	if bad == nil {
		return nil
	}
	if s.opts.Flaws == nil {
		return &column.ValueError{Row: e.rowOf(bad.index), Column: name, Value: bad.value, Problem: bad.problem}
	}
	v.Values.Truncate(first)
	s.appendOneByOne(&v.Values, name, t, arr, e)
	return nil
}

// appendOneByOne appends the values of the leaf that has just met a bad one, and reports its flaws.
func (s *shredder) appendOneByOne(dst *column.Values, name string, t protocol.Type, arr arrow.Array, e entries) {
	levels := column.Vector{Def: e.def, Rep: e.rep, MaxDef: e.level, MaxRep: e.depth}
	entry := -1
	for i := range e.live.count {
		entry = levels.NextValue(entry + 1)
		size := dst.Len()
		bad := appendValues(dst, t, arr, selection{first: e.live.at(i), count: 1}, s.opts)
		if bad == nil {
			continue
		}
		flaw := column.Flaw{Leaf: s.leaf - 1, Index: levels.IndexInRow(entry), Err: column.ValueError{
			Row: int64(levels.RowOfEntry(entry)), Column: name, Value: bad.value, Problem: bad.problem,
		}}
		if t.Kind == protocol.String && dst.Len() > size {
			flaw.Undecodable = slices.Clone(dst.Bytes(size))
		}
		dst.Truncate(size)
		dst.AppendStandIn()
		s.opts.Flaws(flaw)
	}
}
