package column

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Binding says where the data of one wanted leaf comes from.
type Binding struct {
	// From is the index of the leaf to read, or -1 if nothing needs reading.
	From int
	// Absent means that the leaf has no values. Leaf From then only tells which
	// enclosing structs are null and how long the enclosing arrays and maps are.
	Absent bool
	// Untyped marks an absent leaf that is there as a field of the null type, which is a stated
	// null and no omission.
	Untyped bool
	// Def and Rep are the levels of an absent leaf's deepest ancestor that is there.
	Def, Rep uint8
}

// Supplied reports whether the schema states the leaf's values, if only as nulls.
func (b Binding) Supplied() bool { return !b.Absent || b.Untyped }

// Derived reports whether the leaf has values that come from no leaf of the schema. Bind gives no such binding.
func (b Binding) Derived() bool { return b.From < 0 && !b.Absent }

// A Matcher returns a function that finds a wanted field among the fields of a struct, or gives -1.
type Matcher func(have protocol.Type) func(want protocol.Field) int

// ByName matches fields by name, ignoring case; an exact spelling goes first.
func ByName(have protocol.Type) func(protocol.Field) int {
	exact, folded := make(map[string]int, len(have.Fields)), make(map[string]int, len(have.Fields))
	for i, f := range have.Fields {
		exact[f.Name], folded[protocol.FoldName(f.Name)] = i+1, i+1
	}
	return func(want protocol.Field) int {
		if found := exact[want.Name]; found > 0 {
			return found - 1
		}
		return folded[protocol.FoldName(want.Name)] - 1
	}
}

// A ShapeError says that a field is a struct, array, map or primitive in one schema and something
// else in the other.
type ShapeError struct {
	Column     string
	Have, Want protocol.Type
}

func (e *ShapeError) Error() string {
	return "column " + Printable(e.Column) + " is " + Printable(e.Have.String()) +
		" where " + Printable(e.Want.String()) + " is expected"
}

// Bind returns a binding into the schema have for each leaf of the schema want. It does not compare
// primitive types.
func Bind(have, want protocol.Type, match Matcher) ([]Binding, error) {
	b := binder{match: match}
	err := b.children("", have, want, Binding{From: -1, Absent: true}, 0)
	return b.bindings, err
}

type binder struct {
	match    Matcher
	bindings []Binding
}

// children binds the fields of two nested types of one kind. absent is the binding for
// those that have lacks.
func (b *binder) children(prefix string, have, want protocol.Type, absent Binding, firstLeaf int) error {
	starts := make([]int, len(have.Fields))
	for i, f := range have.Fields {
		starts[i] = firstLeaf
		firstLeaf += CountLeaves(f.Type)
	}
	find := b.match(have)
	for i, field := range want.Fields {
		if want.Kind == protocol.Struct {
			i = find(field)
		}
		if i < 0 {
			b.fill(field.Type, absent)
			continue
		}
		if err := b.field(prefix+field.Name, have.Fields[i].Type, field.Type, absent, starts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) field(name string, have, want protocol.Type, absent Binding, leaf int) error {
	absent.From = leaf
	switch {
	case have.Kind == protocol.Void, !want.IsNested() && holdsNoValue(have):
		absent.Untyped = true
		b.fill(want, absent)
	case want.Kind == protocol.Void:
		b.fill(want, absent)
	case have.Kind != want.Kind && (have.IsNested() || want.IsNested()):
		return &ShapeError{name, have, want}
	case !want.IsNested():
		b.bindings = append(b.bindings, Binding{From: leaf})
	case len(want.Fields) == 0:
		b.fill(want, absent)
	default:
		absent.Def += levelsOf(want)
		if want.IsRepeated() {
			absent.Rep++
		}
		return b.children(name+".", have, want, absent, leaf)
	}
	return nil
}

// holdsNoValue reports whether a type is the null type, or a struct of nothing else, as that of {} is.
func holdsNoValue(t protocol.Type) bool {
	holdsValue := func(f protocol.Field) bool { return !holdsNoValue(f.Type) }
	return t.Kind == protocol.Void || t.Kind == protocol.Struct && !slices.ContainsFunc(t.Fields, holdsValue)
}

func (b *binder) fill(t protocol.Type, binding Binding) {
	for range CountLeaves(t) {
		b.bindings = append(b.bindings, binding)
	}
}

// AppendAbsent appends the rows of an absent leaf, given the same rows of the binding's leaf From.
func (v *Vector) AppendAbsent(from *Vector, b Binding) {
	for i, def := range from.Def {
		var rep uint8
		if from.MaxRep > 0 {
			rep = from.Rep[i]
		}
		if rep > b.Rep {
			continue
		}
		v.Def = append(v.Def, min(def, b.Def))
		if v.MaxRep > 0 {
			v.Rep = append(v.Rep, rep)
		}
	}
}
