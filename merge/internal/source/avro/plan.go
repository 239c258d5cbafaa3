package avro

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// maxFields bounds a schema with each use of a named type written out, which may double at each level.
const maxFields = 100_000

// A plan says how a schema's records become leaf columns. It is immutable once it is made.
type plan struct {
	columns protocol.Type
	root    node
	// hasData says that a record takes some bytes, as it does unless all its fields are of the null type.
	hasData bool

	fields, leaves int
	// enclosing are the nested types around the one that is being planned.
	enclosing []*Schema
}

// A node is a field, element, key or value of the columns.
type node struct {
	form form
	// schema is as the file has it, so it may be a union with null.
	schema *Schema
	// nullLevel is the definition level of a null, and itemLevel the repetition level of further items.
	nullLevel, itemLevel uint8
	// The node has the leaves from firstLeaf up to endLeaf.
	firstLeaf, endLeaf int
	// size is the memory that a value takes, apart from the bytes of strings and further items.
	size     int64
	children []node
	read     func(*decoder, *column.Values)
}

type form uint8

const (
	scalarForm form = iota
	// textForm is a type that Delta lacks, as JSON.
	textForm
	recordForm
	repeatedForm
)

var keySchema = &Schema{Kind: String, Name: "string"}

// newPlan makes a column of each field of a record, and of any other type one named "value".
func newPlan(schema *Schema) (*plan, error) {
	record, nullable := schema.NotNull()
	if record.Kind != Record {
		record = &Schema{Kind: Record, Fields: []Field{{"value", schema}}}
		schema = record
	}
	p := &plan{root: node{form: recordForm, schema: schema}, hasData: schema.Kind == Union}
	p.columns = protocol.StructOf(p.addChildren(&p.root, record, record.Fields, 0)...)
	p.root.endLeaf = p.leaves
	for i := range p.columns.Fields {
		p.columns.Fields[i].Nullable = p.columns.Fields[i].Nullable || nullable
	}
	if p.fields > maxFields {
		return nil, fault.BadData("its schema has more than %d fields; write it with fewer", maxFields)
	}
	return p, nil
}

func (p *plan) addChildren(parent *node, s *Schema, parts []Field, level uint8) (fields []protocol.Field) {
	p.enclosing = append(p.enclosing, s)
	for _, part := range parts {
		p.fields++
		if p.fields > maxFields {
			break
		}
		p.hasData = p.hasData || takesBytes(part.Type)
		child := node{schema: part.Type, nullLevel: level, itemLevel: parent.itemLevel, firstLeaf: p.leaves}
		notNull, nullable := part.Type.NotNull()
		t := p.add(&child, notNull)
		child.endLeaf = p.leaves
		parent.size += child.size
		parent.children = append(parent.children, child)
		fields = append(fields, protocol.Field{Name: part.Name, Type: t, Nullable: nullable})
	}
	p.enclosing = p.enclosing[:len(p.enclosing)-1]
	return fields
}

// takesBytes leaves aside those of a record's fields.
func takesBytes(s *Schema) bool {
	return s.Kind != Null && s.Kind != Record && (s.Kind != Fixed || s.Size > 0)
}

// add completes a node whose values have a schema, and returns its type.
func (p *plan) add(n *node, s *Schema) protocol.Type {
	switch {
	case s.Kind == Union:
		return p.addLeaf(n, textForm, foreign.Type("%s", foreign.UnionOf+memberNames(s)))
	case s.Kind < Record, s.Kind == Record && len(s.Fields) == 0:
		values := scalarOf(s)
		n.read = values.read
		return p.addLeaf(n, scalarForm, values.delta)
	case s.Kind == Record && slices.Contains(p.enclosing, s):
		return p.addLeaf(n, textForm, foreign.Type("recursive %s", s.Name))
	case len(p.enclosing) >= column.MaxNesting:
		return p.addLeaf(n, textForm, foreign.Type("nested more than %d deep", column.MaxNesting))
	case s.Kind == Record:
		n.form = recordForm
		return protocol.StructOf(p.addChildren(n, s, s.Fields, n.nullLevel+1)...)
	}
	kind, parts := protocol.Array, []Field{{"element", s.Items}}
	if s.Kind == Map {
		kind, parts = protocol.Map, []Field{{"key", keySchema}, {"value", s.Items}}
	}
	n.form = repeatedForm
	n.itemLevel++
	return protocol.Type{Kind: kind, Fields: p.addChildren(n, s, parts, n.nullLevel+2)}
}

func (p *plan) addLeaf(n *node, form form, t protocol.Type) protocol.Type {
	const levels, stringOverhead = 2, 12
	n.form, n.size = form, levels+int64(column.Width(t))
	if column.Width(t) == 0 {
		n.size += stringOverhead
	}
	p.leaves++
	return t
}

func memberNames(union *Schema) string {
	const most = 8
	var names []string
	for _, member := range union.Members {
		if len(names) == most {
			return strings.Join(names, ", ") + ", …"
		}
		if member.Kind != Null {
			names = append(names, member.Name)
		}
	}
	return strings.Join(names, ", ")
}
