package conform

import (
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// leaveOut makes a field match nothing and hold no value. It keeps its number of leaves.
func leaveOut(f *protocol.Field) {
	leaf := protocol.Optional("", protocol.Of(protocol.Void))
	f.Name = "\x00left out"
	f.Type = protocol.StructOf(slices.Repeat([]protocol.Field{leaf}, column.CountLeaves(f.Type))...)
}

// A Shape is a source's schema under the rules. It is immutable, and serves all sources with that schema.
type Shape struct {
	// Schema is what the union should see: columns left out, cast, and read in the zone.
	Schema protocol.Type

	// source has the leaves of the original schema, and cast holds the type of each in Schema.
	source protocol.Type
	cast   []protocol.Type
	zone   *time.Location
}

// Apply returns the shape of a source, given the table's schema, which is an empty struct for a new table.
// It fails, with the class fault.ErrUsage, on a cast that no value could pass and if no column is left.
func (r *Rules) Apply(source, table protocol.Type) (*Shape, error) {
	if len(r.casts)+len(r.includes)+len(r.excludes) == 0 && r.zone == nil || len(source.Fields) == 0 {
		return &Shape{Schema: source, source: source}, nil
	}
	root, err := r.mark(source)
	if err != nil {
		return nil, err
	}
	if !root.choose(len(r.includes) == 0) && !r.mayLeaveNone {
		return nil, fault.Usage("--include and --exclude leave none of the source's columns")
	}
	shape := &Shape{zone: r.zone}
	shape.Schema, shape.source, err = shape.convert(root, table, protocol.Type{})
	if err != nil {
		return nil, err
	}
	return shape, nil
}

// Without returns the shape in which a field of a struct fills nothing. Its Schema is the same.
func (s Shape) Without(path reshape.Path) *Shape {
	s.source = reshape.Update(s.source, path, leaveOut)
	return &s
}

// Keeps returns what the inclusions and exclusions would keep of a source that had the table's own
// columns, under any of their names.
func (r *Rules) Keeps(table protocol.Type) protocol.Type {
	unmarked := func(rules []*rule) (copies []*rule) {
		for _, original := range rules {
			copies = append(copies, &rule{pattern: original.pattern, wildcards: original.wildcards})
		}
		return copies
	}
	shape, err := (&Rules{includes: unmarked(r.includes), excludes: unmarked(r.excludes)}).Apply(table, table)
	if err != nil {
		return protocol.StructOf()
	}
	return shape.Schema
}

// KeepsPath is Keeps for one field of structs, whatever that holds.
func (r *Rules) KeepsPath(path reshape.Path) bool {
	var t protocol.Type
	for _, name := range slices.Backward(path) {
		t = protocol.StructOf(protocol.Optional(name, t))
	}
	return len(r.Keeps(t).Fields) > 0
}

// mark returns a source's fields with the rules that name each.
func (r *Rules) mark(source protocol.Type) (*node, error) {
	root := &node{Field: protocol.Field{Type: source}}
	root.addChildren()
	for _, rule := range r.includes {
		for _, n := range rule.find(root) {
			n.included = true
		}
	}
	for _, rule := range r.excludes {
		for _, n := range rule.find(root) {
			n.excluded = true
		}
	}
	for _, rule := range r.casts {
		for _, n := range rule.find(root) {
			if n.cast != nil && !n.cast.Equal(rule.to) {
				return root, fault.Usage("column %q is cast to both %s and %s; give one type",
					n.column(), n.cast, rule.to)
			}
			n.cast = &rule.to
		}
	}
	return root, nil
}

// choose settles which fields are kept. A struct needs one of its fields, an array or map all of its parts.
func (n *node) choose(included bool) bool {
	if n.excluded {
		return false
	}
	included = included || n.included
	switch {
	case len(n.children) == 0:
		n.kept = included
	case n.Type.Kind == protocol.Map:
		key, value := &n.children[0], &n.children[1]
		// To include something of one half brings the other along.
		keyKept, valueKept := key.choose(included), value.choose(included)
		n.kept = (keyKept || valueKept) && (keyKept || key.choose(true)) && (valueKept || value.choose(true))
	default:
		for i := range n.children {
			n.kept = n.children[i].choose(included) || n.kept
		}
	}
	return n.kept
}

// convert returns a kept field's type in the shape and in the source, and records the types of its leaves.
// stored is its type in the table and cast the one that an outer cast gives it; either may be void.
func (s *Shape) convert(n *node, stored, cast protocol.Type) (shaped, source protocol.Type, err error) {
	if n.cast != nil {
		cast = *n.cast
	}
	shaped = n.Type
	switch {
	case cast.Kind == protocol.Void:
		if s.zone != nil && n.Type.Kind == protocol.TimestampNtz && stored.Kind != protocol.TimestampNtz {
			shaped = protocol.Of(protocol.Timestamp)
		}
	case n.Type.Kind == protocol.Void:
		shaped = cast
	case n.Type.IsNested() && n.Type.Kind == cast.Kind:
	default:
		if _, err := newKernel(cast, n.Type, s.zone); err != nil {
			return shaped, source, fault.Usage("--cast %q: %w", n.column(), err)
		}
		shaped = cast
	}
	if len(n.children) > 0 {
		return s.convertParts(n, stored, cast)
	}
	s.cast = append(s.cast, shaped)
	return shaped, n.Type, nil
}

func (s *Shape) convertParts(n *node, stored, cast protocol.Type) (shaped, source protocol.Type, err error) {
	shaped = protocol.Type{Kind: n.Type.Kind, Name: n.Type.Name}
	source = protocol.Type{Kind: n.Type.Kind, Fields: slices.Clone(n.Type.Fields)}
	storedPart, castPart := partsOf(stored, n.Type.Kind), partsOf(cast, n.Type.Kind)
	for i, field := range n.Type.Fields {
		if !n.children[i].kept {
			leaveOut(&source.Fields[i])
			s.cast = append(s.cast, make([]protocol.Type, column.CountLeaves(field.Type))...)
			continue
		}
		field.Type, source.Fields[i].Type, err = s.convert(&n.children[i], storedPart(i, field), castPart(i, field))
		if err != nil {
			return shaped, source, err
		}
		shaped.Fields = append(shaped.Fields, field)
	}
	if shaped.IsVariant() && !shaped.HoldsVariant() {
		shaped.Name = ""
	}
	return shaped, source, nil
}

// partsOf returns a function that gives t's type for a part of a source's nested type, or void if t has no such part.
func partsOf(t protocol.Type, kind protocol.Kind) func(int, protocol.Field) protocol.Type {
	find := column.ByName(t)
	return func(i int, field protocol.Field) protocol.Type {
		if kind == protocol.Struct {
			i = find(field)
		}
		if t.Kind != kind || i < 0 {
			return protocol.Type{}
		}
		return t.Fields[i].Type
	}
}
