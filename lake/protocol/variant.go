package protocol

const variantName = "variant"

// ShreddedVariant is the Name of a struct that holds a variant taken apart into typed columns.
const ShreddedVariant = "shredded variant"

// Variant returns the type of semi-structured values. It is a struct of two binaries,
// as in a data file, which lakemerge carries through without looking inside. Its fields
// have no metadata, ids or statistics.
func Variant() Type {
	parts := []Field{{Name: "value", Type: Of(Binary)}, {Name: "metadata", Type: Of(Binary)}}
	return Type{Kind: Struct, Name: variantName, Fields: parts}
}

// IsVariant reports whether t is the type that Variant returns.
func (t Type) IsVariant() bool { return t.Kind == Struct && t.Name == variantName }

// HoldsVariant reports whether t is a variant, or a plain struct that stores one, as in the files
// of writers that do not mark it.
func (t Type) HoldsVariant() bool {
	has := func(part string) bool {
		at := t.Index(part)
		return at >= 0 && t.Fields[at].Type.Kind == Binary
	}
	return t.Kind == Struct && len(t.Fields) == 2 && has("value") && has("metadata")
}
