package datafile

import (
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/variant"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// IsShredded reports whether a wanted leaf is the value of a variant that the file has taken apart.
// A file need not mark the variant, so only the wanted schema can tell.
func (f *File) IsShredded(want column.Leaf, binding column.Binding) bool {
	depth := len(want.Path) - 1
	if depth == 0 || !want.Path[depth-1].Type.IsVariant() || want.Path[depth].Name != variant.ValueField {
		return false
	}
	hasGroup := binding.From >= 0 && (!binding.Absent || binding.Def == want.MaxDef-1)
	return hasGroup && variant.IsShredded(f.leaves[binding.From].Path[depth-1].Type)
}

// Unshred returns the feed of a leaf for which IsShredded is true. The metadata beside it needs none.
// It changes how the typed columns are read, so it must come before any reading.
func (f *File) Unshred(want column.Leaf, binding column.Binding) (Feed, error) {
	depth := len(want.Path) - 1
	around := f.leaves[binding.From].Path[:depth]
	first := slices.IndexFunc(f.leaves, func(l fileLeaf) bool {
		sameName := func(a, b protocol.Field) bool { return a.Name == b.Name }
		return len(l.Path) > depth && slices.EqualFunc(l.Path[:depth], around, sameName)
	})
	group := f.leaves[first].Path[depth-1].Type
	stored := func(leaf int) (format.Type, format.LogicalTypeValue) { return f.StoredType(first + leaf) }
	shredded, err := variant.NewShredded(group, want.MaxDef, want.MaxRep, stored)
	if err != nil {
		return Feed{}, damaged("column %q: %v", want.Name(), err)
	}
	c := &Computation{}
	// Only the first input is held to a batch's bytes, so the leaves start at the largest.
	count := column.CountLeaves(group)
	largest := f.largestLeaf(first, count) - first
	for i := range count {
		leaf := first + (largest+i)%count
		f.leaves[leaf].keepAsStored()
		c.Inputs = append(c.Inputs, Feed{From: leaf})
		c.Vectors = append(c.Vectors, f.leaves[leaf].NewVector())
	}
	c.Append = func(dst *column.Vector, inputs *column.Batch) error {
		inOrder := slices.Concat(inputs.Vectors[count-largest:], inputs.Vectors[:count-largest])
		if err := shredded.AppendValues(dst, inOrder); err != nil {
			return damaged("column %q: %v", want.Name(), err)
		}
		return nil
	}
	return Feed{From: -1, Computed: c}, nil
}

// keepAsStored has a leaf's values read without a conversion to a Delta type, since a variant has
// more types, such as nanoseconds. Only those that may be in an old calendar go on being converted.
func (l *fileLeaf) keepAsStored() {
	timestamp, isTimestamp := l.logical.(*format.TimestampType)
	switch {
	case l.convert == nil, l.Type.Kind == protocol.Date:
	case isTimestamp && timestamp.Unit.Value.Duration() == time.Microsecond:
	case l.physical == format.FixedLenByteArray:
		l.Type, l.form = protocol.Of(protocol.Binary), l.converted(copyBytes)
	default:
		l.Type, l.form = protocol.Of(plainKinds[l.physical]), form{physical: l.physical, width: l.width}
	}
}

func (f *File) largestLeaf(first, count int) int {
	sizes := make([]int64, count)
	for group := range f.RowGroups() {
		for i := range sizes {
			if _, rows := f.GroupRows(group); rows > 0 {
				sizes[i] += f.rowBytes(group, Feed{From: first + i})
			}
		}
	}
	return first + slices.Index(sizes, slices.Max(sizes))
}
