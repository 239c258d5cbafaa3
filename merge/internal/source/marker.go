package source

import (
	"bytes"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A Marker names a top-level column, and those of its values that mean "delete this key".
type Marker struct {
	Column string
	Values []string
	// Truncates are the values that mean "delete every key".
	Truncates []string
	// Inserts are those that mean "this key is new". They are set only for a feed in which a delete
	// and an insert with the same order are always one change of key.
	Inserts []string
}

// marker is a Marker in the type that one schema gives its column.
type marker struct {
	field                      protocol.Field
	values, truncates, inserts column.Values
}

// withoutMarker takes the marker out of a source's schema,
// unless the table has a column of that name to keep up to date.
func (s *Set) withoutMarker(t protocol.Type) protocol.Type {
	name := s.options.Marker.Column
	if i := t.Index(name); name != "" && i >= 0 && !s.storesMarker {
		t.Fields = slices.Delete(slices.Clone(t.Fields), i, i+1)
	}
	return t
}

// in returns the marker for a schema, or nil if that lacks its column. inferred says that the
// column's type comes from the file's values, so that it may rightly hold none of the marker's.
func (m Marker) in(schema protocol.Type, inferred bool) (*marker, error) {
	i := schema.Index(m.Column)
	if m.Column == "" || i < 0 {
		return nil, nil
	}
	t := schema.Fields[i].Type
	if t.Kind == protocol.Void || t.Kind == protocol.Foreign {
		t = protocol.Of(protocol.String)
	}
	values := valuesAs(t, m.Values)
	if values.Len() == 0 && (!inferred || t.Kind != protocol.Long && t.Kind != protocol.Boolean) {
		return nil, fault.Usage("--delete-when: column %q is %s, which cannot be any of %q; "+
			"name its values, or pass --cast for it", m.Column, t, m.Values)
	}
	return &marker{protocol.Optional(m.Column, t), values, valuesAs(t, m.Truncates), valuesAs(t, m.Inserts)}, nil
}

// valuesAs leaves out the texts that are no value of the type, which match no row.
func valuesAs(t protocol.Type, texts []string) column.Values {
	values := column.Vector{MaxDef: 1, Values: column.NewValues(column.Width(t))}
	for _, text := range texts {
		if !t.IsNested() {
			_ = conform.Cast(&values, t, conform.TextRow(text), protocol.Of(protocol.String))
		}
	}
	return values.Values
}

// mark sets marked to whether each row of the marker's vector has one of some values.
func mark(marked []bool, v *column.Vector, values *column.Values) []bool {
	marked = slices.Grow(marked[:0], len(v.Def))[:len(v.Def)]
	next := 0
	for row, def := range v.Def {
		marked[row] = false
		if def != v.MaxDef {
			continue
		}
		for i := range values.Len() {
			marked[row] = marked[row] || bytes.Equal(values.Bytes(i), v.Values.Bytes(next))
		}
		next++
	}
	return marked
}

// MarkerValues are all that a marker's column may hold, and what to say of any other value.
type MarkerValues struct {
	Values  []string
	Problem string
}

// checkMarker refuses a row whose marker is not allowed.
func (r *reading) checkMarker(v *column.Vector) error {
	if r.set.options.Allowed == nil {
		return nil
	}
	allowed, field := r.set.options.Allowed(r.URI), r.shape.marker.field
	for row, def := range v.Def {
		text := "null"
		if def == v.MaxDef { // no earlier row was null, so the row's value has its number
			text = column.Format(field.Type, &v.Values, row)
		}
		if !slices.Contains(allowed.Values, text) {
			return &column.ValueError{Row: int64(row), Column: field.Name, Value: text, Problem: allowed.Problem}
		}
	}
	return nil
}

// HasMarker reports whether any file has the marker's column.
func (s *Set) HasMarker() bool {
	return slices.ContainsFunc(s.Files, func(f *File) bool { return f.shape.marker != nil })
}
