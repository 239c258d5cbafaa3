package protocol

import "slices"

const variantName = "variant"

// ShreddedVariant is the Name of a struct that holds a variant taken apart into typed columns, which lakemerge cannot put together.
const ShreddedVariant = "shredded variant"

// Variant returns the type of semi-structured values. It is a struct of two binaries, as in a data file, which
// lakemerge carries through without looking inside. Its fields have no metadata, ids or statistics.
func Variant() Type {
	return Type{Kind: Struct, Name: variantName, Fields: []Field{{Name: "value", Type: Of(Binary)}, {Name: "metadata", Type: Of(Binary)}}}
}

// IsVariant reports whether t is the type that Variant returns.
func (t Type) IsVariant() bool { return t.Kind == Struct && t.Name == variantName }

// HoldsVariant reports whether t is a variant, or a plain struct that stores one, as in the files of writers that do not mark it.
func (t Type) HoldsVariant() bool {
	return t.Kind == Struct && len(t.Fields) == 2 && !slices.ContainsFunc(Variant().Fields, func(part Field) bool {
		at := t.Index(part.Name)
		return at < 0 || t.Fields[at].Type.Kind != Binary
	})
}
