package evolve

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// UntypedKey is the field metadata key that lists, by position and separated by spaces, the
// elements of arrays that have never had a value. Delta has no array of the null type, so these
// are strings, as in Spark's inference, until a source brings their own type.
const UntypedKey = "lakemerge.untypedElements.v1"

var standIn = protocol.Of(protocol.String)

// untypedElements holds the positions under UntypedKey of one struct field.
type untypedElements []string

func untypedElementsOf(field protocol.Field) *untypedElements {
	return new(untypedElements(strings.Fields(reshape.Text(field, UntypedKey))))
}

// writeTo reports whether the field's metadata has changed.
func (e *untypedElements) writeTo(field *protocol.Field) bool {
	text := strings.Join(*e, " ")
	if text == reshape.Text(*field, UntypedKey) {
		return false
	}
	*field = reshape.WithText(*field, UntypedKey, text)
	return true
}

// isUntypedArray reports whether the type at a place is an array that has only been empty.
func (p place) isUntypedArray(t protocol.Type) bool {
	return t.Kind == protocol.Array && t.Fields[0].Type.Equal(standIn) &&
		slices.Contains(*p.untyped, p.enter("element").path)
}

// hasOnlyStructs reports whether no source gives a position any other type.
func (n *node) hasOnlyStructs() bool {
	return !slices.ContainsFunc(n.sourceTypes, func(s sourceType) bool { return s.Kind != protocol.Struct })
}

// newUntypedElement returns the type for the elements of a new array that no source has filled.
func (u *union) newUntypedElement(element *node, at place) protocol.Type {
	*at.untyped = append(*at.untyped, at.path)
	u.Warnings = append(u.Warnings, untypedElement(element))
	return standIn
}

// untypedArray returns the type of a stored array that has only been empty.
func (u *union) untypedArray(n *node, stored protocol.Type, at place) protocol.Type {
	has := func(kind protocol.Kind) bool {
		return slices.ContainsFunc(n.sourceTypes, func(s sourceType) bool { return s.Kind == kind })
	}
	if has(protocol.Struct) && !has(protocol.Array) { // PHP writes an empty object as []
		return u.firstType(n, at, at.enter("element").path)
	}
	u.sameShape(n, stored)
	element, inside := n.children[0], at.enter("element")
	stored.Fields = slices.Clone(stored.Fields)
	stored.Fields[0].Type = u.firstType(element, inside, inside.path)
	return stored
}

// firstType returns the sources' type for a stored position without values, or else the stored one.
func (u *union) firstType(n *node, at place, untyped string) protocol.Type {
	asNew, void := *n, protocol.Of(protocol.Void)
	asNew.stored = nil
	t := u.resolve(&asNew, void, at)
	if t.Kind == protocol.Void {
		return n.stored.Type
	}
	*at.untyped = slices.DeleteFunc(*at.untyped, func(position string) bool { return position == untyped })
	if !t.Equal(n.stored.Type) {
		u.Widenings = append(u.Widenings, Widening{Path: n.path(), From: void, To: t, Checked: true})
		reason := enforce.Pinned(u.table, u.policy.Properties, n.path())
		u.report(pinned(n, firstTyped(n, t), reason))
	}
	return t
}

// WithoutUntyped returns a schema in which the arrays that have only been empty have the null type,
// so that text is read as for a new column.
func WithoutUntyped(schema protocol.Type) protocol.Type {
	return withoutUntyped(schema, place{})
}

func withoutUntyped(t protocol.Type, at place) protocol.Type {
	if at.isUntypedArray(t) {
		return protocol.Of(protocol.Void)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		if !field.Type.IsNested() {
			continue
		}
		inside := at.enter(childName(t, i))
		if t.Kind == protocol.Struct {
			inside = place{untyped: untypedElementsOf(field)}
		}
		t.Fields[i].Type = withoutUntyped(field.Type, inside)
	}
	return t
}
