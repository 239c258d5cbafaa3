package datafile

import (
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/internal/variant"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// fieldIDKey is the metadata key under which a file's schema shows a field's id.
const fieldIDKey = "parquet.field.id"

// fileLeaf is a column of a file that is being read.
type fileLeaf struct {
	column.Leaf
	form
	logical format.LogicalTypeValue
	// defs turns the file's definition levels into the leaf's.
	defs []uint8
	// elements holds, for each repetition level from 1, the least definition level of
	// that array's elements.
	elements []uint8
}

// nesting is the path walked so far, in terms of levels.
type nesting struct {
	defs, elements []uint8
	level          uint8
	depth          int
}

// field steps into a field that is not null.
func (n nesting) field(optional bool) nesting {
	if optional {
		n.defs = append(slices.Clip(n.defs), n.level)
	}
	n.level++
	n.depth++
	return n
}

// element steps into an array or map that is not empty.
func (n nesting) element() nesting {
	n.defs = append(slices.Clip(n.defs), n.level)
	n.level++
	n.elements = append(slices.Clip(n.elements), n.level)
	return n
}

// schemaReader turns the footer's flattened tree into a Delta schema, by Parquet's rules for old
// and new layouts.
type schemaReader struct {
	rest      []format.SchemaElement
	leaves    []fileLeaf
	options   ReadOptions
	calendar  calendar
	durations map[int]string
	err       error
}

func (f *File) readSchema(options ReadOptions) error {
	r := schemaReader{rest: f.footer.Schema, options: options, calendar: calendar{f.footer.Calendar()}}
	if arrowSchema, ok := f.Note("ARROW:schema"); ok && options.Durations != nil {
		r.durations = options.Durations(arrowSchema)
	}
	f.schema = r.group(r.next(), nesting{})
	if len(r.rest) > 0 {
		r.fail("its schema has fields outside the root")
	}
	if r.err != nil {
		return r.err
	}
	for i, leaf := range column.Leaves(f.schema) {
		r.leaves[i].Leaf = leaf
	}
	f.leaves = r.leaves
	return nil
}

func (r *schemaReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = damaged(format, args...)
	}
}

func (r *schemaReader) peek() *format.SchemaElement {
	if len(r.rest) == 0 {
		r.fail("its schema is cut short")
		return &format.SchemaElement{}
	}
	return &r.rest[0]
}

func (r *schemaReader) next() *format.SchemaElement {
	e := r.peek()
	r.rest = r.rest[min(1, len(r.rest)):]
	return e
}

func isRepeated(e *format.SchemaElement) bool { return e.RepetitionType.V == format.Repeated }

func isGroup(e *format.SchemaElement) bool { return e.NumChildren.V > 0 || !e.Type.Valid }

// isPlaceholder reports whether a field is a group without columns, of which the file stores nothing.
func isPlaceholder(f protocol.Field) bool { return f.Type.IsNested() && len(f.Type.Fields) == 0 }

func (r *schemaReader) group(e *format.SchemaElement, at nesting) protocol.Type {
	var fields []protocol.Field
	for i := int32(0); i < e.NumChildren.V && r.err == nil; i++ {
		if f := r.field(r.next(), at); !isPlaceholder(f) {
			fields = append(fields, f)
		}
	}
	return protocol.StructOf(fields...)
}

func (r *schemaReader) field(e *format.SchemaElement, at nesting) protocol.Field {
	if !utf8.ValidString(e.Name) {
		r.fail("the column name %q is not UTF-8", e.Name)
	}
	f := protocol.Field{Name: e.Name, Nullable: e.RepetitionType.V == format.Optional}
	if e.FieldID != 0 {
		f.Metadata = map[string]json.RawMessage{fieldIDKey: strconv.AppendInt(nil, int64(e.FieldID), 10)}
	}
	if isRepeated(e) { // without a LIST around it, a repeated field is an array of itself
		f.Type = arrayOf(protocol.Field{Type: r.typeOf(e, at.field(false).element().field(false))})
	} else {
		f.Type = r.typeOf(e, at.field(f.Nullable))
	}
	return f
}

func arrayOf(element protocol.Field) protocol.Type {
	if isPlaceholder(element) {
		return protocol.StructOf()
	}
	t := protocol.ArrayOf(element.Type)
	t.Fields[0].Nullable = element.Nullable
	return t
}

func (r *schemaReader) typeOf(e *format.SchemaElement, at nesting) protocol.Type {
	if at.depth > column.MaxNesting {
		r.fail("its fields nest more than %d deep", column.MaxNesting)
	}
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	_, isVariant := e.LogicalType.Value.(*format.VariantType)
	converted, annotated := e.ConvertedType.Get()
	isList = isList || annotated && converted == deprecated.List
	isMap = isMap || annotated && (converted == deprecated.Map || converted == deprecated.MapKeyValue)
	switch {
	case r.err != nil:
		return protocol.StructOf()
	case !isGroup(e):
		return r.primitive(e, at)
	case isVariant:
		return variantOf(r.group(e, at))
	case !isList && !isMap || e.NumChildren.V != 1 || !isRepeated(r.peek()):
		return r.group(e, at)
	case isMap && r.peek().NumChildren.V == 2:
		return r.entries(at.element())
	default:
		return r.elements(e.Name, at.element())
	}
}

// variantOf marks a struct as a variant, keeping the file's order of its parts.
// One with the parts of neither kind stays a struct.
func variantOf(parts protocol.Type) protocol.Type {
	switch {
	case parts.HoldsVariant():
		parts.Name = protocol.Variant().Name
	case variant.IsShredded(parts):
		parts.Name = protocol.ShreddedVariant
	}
	return parts
}

func (r *schemaReader) entries(at nesting) protocol.Type {
	r.next()
	key, value := r.field(r.next(), at), r.field(r.next(), at)
	if isPlaceholder(key) || isPlaceholder(value) {
		r.fail("it has a map whose keys or values have no column")
	}
	t := protocol.MapOf(key.Type, value.Type)
	t.Fields[1].Nullable = value.Nullable
	return t
}

// elements reads the repeated child of a LIST, which in older layouts is itself the element.
func (r *schemaReader) elements(listName string, at nesting) protocol.Type {
	repeated := r.next()
	hasLegacyName := repeated.Name == "array" || repeated.Name == listName+"_tuple"
	if repeated.NumChildren.V != 1 || isRepeated(r.peek()) || hasLegacyName {
		return arrayOf(protocol.Field{Type: r.typeOf(repeated, at.field(false))})
	}
	return arrayOf(r.field(r.next(), at))
}

func (r *schemaReader) primitive(e *format.SchemaElement, at nesting) protocol.Type {
	t, form, err := formOf(e, r.options, r.calendar)
	if err != nil {
		r.fail("column %q: %v", e.Name, err)
	}
	if name, ok := r.durations[len(r.leaves)]; ok && t.Kind == protocol.Long {
		t, form = foreign.Type("%s", name), form.converted(spellCounts)
	}
	if t.Kind == protocol.Void {
		at.level--
	}
	r.leaves = append(r.leaves, fileLeaf{
		form:     form,
		logical:  logicalType(e),
		defs:     append(slices.Clip(at.defs), at.level),
		elements: at.elements,
	})
	return t
}

// ByFieldID matches the fields of a table that maps columns by id with those of a file's schema.
func ByFieldID(have protocol.Type) func(protocol.Field) int {
	byID := make(map[string]int, len(have.Fields))
	for i, f := range have.Fields {
		byID[string(f.Metadata[fieldIDKey])] = i + 1
	}
	return func(want protocol.Field) int {
		id, ok := want.ID()
		if !ok { // a part of a variant, or a hidden column
			return have.Index(want.Name)
		}
		return byID[strconv.Itoa(int(id))] - 1
	}
}
