package events

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
)

// A Shape is how some events fill the table's leaves.
type Shape struct {
	// Bindings has, for a leaf that is lacking, the level of the struct around it that is there.
	Bindings []column.Binding
	// Lacks marks the leaves that keep their earlier value. Whole means that none does.
	Lacks []bool
	Whole bool
	// Unstored is the source's.
	Unstored []string
	// Withheld lists the leaves for which the events have a placeholder.
	Withheld []int
	// Late marks the part of an event that still counts, since newer ones lacked those columns.
	// With Clears it is that of a delete, and sets them to null whatever the row holds.
	Late, Clears bool
}

// Supplies reports whether the events state a leaf's value.
func (s *Shape) Supplies(leaf int) bool { return s.Bindings[leaf].Supplied() }

// Shapes numbers the shapes of a load. Only Vary and SoFar are safe for concurrent use.
type Shapes struct {
	// All is indexed by Tag.Shape.
	All []*Shape

	mu        sync.Mutex
	ofSources map[*column.Binding]int32
	variants  map[string]int32
}

// SoFar returns the shapes that there are now.
func (s *Shapes) SoFar() []*Shape {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.All
}

func (s *Shapes) add(shape *Shape) int32 {
	shape.Whole = !slices.Contains(shape.Lacks, true)
	s.All = append(s.All, shape)
	return int32(len(s.All) - 1)
}

func (s *Staged) shapeOf(source Source) int32 {
	bindings := source.Bindings
	if id, known := s.ofSources[&bindings[0]]; known {
		return id
	}
	shape := &Shape{Bindings: bindings, Lacks: make([]bool, len(bindings)), Unstored: source.Unstored}
	for leaf, b := range bindings {
		hidden := leaf >= len(bindings)-s.Table.Hidden
		keeps := !s.NullMissing || hidden || slices.Contains(s.Filled, leaf)
		// The elements of two arrays do not correspond, so a field that they lack is null.
		shape.Lacks[leaf] = keeps && !b.Supplied() && b.Rep == 0
	}
	if s.ofSources == nil {
		s.ofSources, s.variants = map[*column.Binding]int32{}, map[string]int32{}
	}
	s.ofSources[&bindings[0]] = s.add(shape)
	return s.ofSources[&bindings[0]]
}

// An Edit makes one leaf of a shape differ.
type Edit struct {
	Leaf int
	Kind EditKind
	// Around is the level of the struct around a withheld leaf.
	Around uint8
}

// EditKind says what an Edit makes of a leaf.
type EditKind uint8

// The kinds of edits.
const (
	// Nulled is a lacking leaf of a struct that the event sets to null.
	Nulled EditKind = iota
	// Withheld is a leaf whose value is a placeholder.
	Withheld
	// Omitted is a leaf that the event is not to set.
	Omitted
	// Overtaken is a leaf that a newer event has set.
	Overtaken
	// Cleared is a leaf that a delete sets to null, in a row that newer events have brought back.
	Cleared
)

// Vary returns the shape that differs from another by some edits.
func (s *Shapes) Vary(id int32, edits []Edit) int32 {
	name := binary.AppendUvarint(make([]byte, 0, 64), uint64(id))
	for _, e := range edits {
		name = append(binary.AppendUvarint(name, uint64(e.Leaf)), byte(e.Kind))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if variant, known := s.variants[string(name)]; known {
		return variant
	}
	shape := *s.All[id]
	shape.Bindings, shape.Lacks = slices.Clone(shape.Bindings), slices.Clone(shape.Lacks)
	for _, e := range edits {
		isNull := e.Kind == Nulled || e.Kind == Cleared
		shape.Bindings[e.Leaf] = column.Binding{From: -1, Absent: true, Untyped: isNull, Def: e.Around}
		shape.Lacks[e.Leaf] = !isNull
		if e.Kind == Withheld {
			shape.Withheld = append(slices.Clip(shape.Withheld), e.Leaf)
		}
		shape.Late = shape.Late || e.Kind == Overtaken || e.Kind == Cleared
		shape.Clears = shape.Clears || e.Kind == Cleared
	}
	s.variants[string(name)] = s.add(&shape)
	return s.variants[string(name)]
}
