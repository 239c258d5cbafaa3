package column

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// MaxNesting is the deepest that fields may nest, which keeps every level within a byte.
const MaxNesting = 100

// A Leaf is a primitive field of a schema, or a struct without fields.
//
// Its levels count every field on the path as nullable, whatever the schema
// says, so that the same path has the same levels in every schema. Each field
// adds one definition level when it is not null; an array or map adds another
// when it is not empty. For array<long>: 0 is a null array, 1 an empty one,
// 2 a null element and 3 a value.
type Leaf struct {
	// Path leads from the schema's top-level field down to the leaf.
	Path []protocol.Field
	// Type is the type of the path's last field.
	Type protocol.Type
	// MaxDef is the definition level of a value, and MaxRep the number of arrays and maps on the path.
	MaxDef, MaxRep uint8
}

// Name joins the path with dots, as in "items.element.qty".
func (l Leaf) Name() string {
	names := make([]string, len(l.Path))
	for i, f := range l.Path {
		names[i] = f.Name
	}
	return strings.Join(names, ".")
}

// NewVector returns an empty vector for the leaf.
func (l Leaf) NewVector() Vector {
	return Vector{MaxDef: l.MaxDef, MaxRep: l.MaxRep, Values: NewValues(Width(l.Type))}
}

// NullField returns the index in Path of the field that is null at a definition level.
// It returns -1 where the level means a value or an empty array or map.
func (l Leaf) NullField(def uint8) int {
	var level uint8
	for i, f := range l.Path {
		if level == def {
			return i
		}
		level += levelsOf(f.Type)
	}
	return -1
}

func levelsOf(t protocol.Type) uint8 {
	if t.IsRepeated() {
		return 2
	}
	return 1
}

// Leaves lists a schema's leaves, depth first.
func Leaves(schema protocol.Type) []Leaf {
	return appendLeaves(make([]Leaf, 0, CountLeaves(schema)), Leaf{Type: schema})
}

// FieldOfLeaves returns, for each of a schema's leaves, the index of the top-level field that it is in.
func FieldOfLeaves(schema protocol.Type) (fields []int) {
	for i, f := range schema.Fields {
		fields = append(fields, slices.Repeat([]int{i}, CountLeaves(f.Type))...)
	}
	return fields
}

func appendLeaves(leaves []Leaf, parent Leaf) []Leaf {
	for _, f := range parent.Type.Fields {
		child := Leaf{
			Path:   append(slices.Clip(parent.Path), f),
			Type:   f.Type,
			MaxDef: parent.MaxDef + levelsOf(f.Type),
			MaxRep: parent.MaxRep,
		}
		if f.Type.IsRepeated() {
			child.MaxRep++
		}
		if len(f.Type.Fields) == 0 {
			leaves = append(leaves, child)
		} else {
			leaves = appendLeaves(leaves, child)
		}
	}
	return leaves
}

// CountLeaves returns how many leaves a field of the given type has.
func CountLeaves(t protocol.Type) int {
	count := 0
	for _, f := range t.Fields {
		count += CountLeaves(f.Type)
	}
	return max(count, 1)
}
