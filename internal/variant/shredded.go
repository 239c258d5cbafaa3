package variant

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// The fields of a variant's group in a Parquet file.
const (
	MetadataField = "metadata"
	ValueField    = "value"
	typedField    = "typed_value"
)

// IsShredded reports whether a group that stores a variant has typed columns.
func IsShredded(group protocol.Type) bool { return group.Index(typedField) >= 0 }

// A Shredded is the layout of one variant in one file. It is safe for concurrent use.
type Shredded struct {
	root     node
	metadata int
}

// A node is a group with a value, a typed value or both. Its leaves count from the variant's first.
type node struct {
	name string
	// def is the definition level at which the group is there.
	def uint8
	// value is the leaf of what is not shredded, or -1. The typed value has those from first to end.
	value, first, end int

	// The typed value is one of these.
	scalar  scalar
	fields  []node
	element *node
	// rep is the repetition level of a further element.
	rep uint8
}

// StoredType returns the Parquet type of one of a variant's leaves.
type StoredType func(leaf int) (format.Type, format.LogicalTypeValue)

// NewShredded takes a variant's group, and the levels of a leaf that is its own field.
func NewShredded(group protocol.Type, maxDef, maxRep uint8, stored StoredType) (*Shredded, error) {
	at := group.Index(MetadataField)
	if at < 0 || group.Fields[at].Type.Kind != protocol.Binary {
		return nil, errors.New("a shredded variant has no metadata")
	}
	root, err := newNode(group, 0, maxDef-1, maxRep, stored)
	return &Shredded{root, firstLeafOf(group, at)}, err
}

func firstLeafOf(group protocol.Type, field int) (leaf int) {
	for _, before := range group.Fields[:field] {
		leaf += column.CountLeaves(before.Type)
	}
	return leaf
}

// newPart is newNode for a field or an element, where any other column would never be passed.
func newPart(group protocol.Type, first int, def, rep uint8, stored StoredType) (node, error) {
	isOther := func(f protocol.Field) bool { return f.Name != ValueField && f.Name != typedField }
	if len(group.Fields) > 2 || slices.ContainsFunc(group.Fields, isOther) {
		return node{}, fmt.Errorf("%s is no part of a shredded variant", group)
	}
	return newNode(group, first, def, rep, stored)
}

func newNode(group protocol.Type, first int, def, rep uint8, stored StoredType) (node, error) {
	n := node{def: def, value: -1}
	value, at := group.Index(ValueField), group.Index(typedField)
	if value >= 0 && group.Fields[value].Type.Kind == protocol.Binary {
		n.value = first + firstLeafOf(group, value)
	} else if value >= 0 || at < 0 {
		return n, fmt.Errorf("%s is no part of a shredded variant", group)
	}
	if at < 0 {
		return n, nil
	}
	typed := group.Fields[at].Type
	n.first = first + firstLeafOf(group, at)
	n.end = n.first + column.CountLeaves(typed)
	switch typed.Kind {
	case protocol.Array:
		element, err := newPart(typed.Fields[0].Type, n.first, def+3, rep+1, stored)
		n.element, n.rep = &element, rep+1
		return n, err
	case protocol.Struct:
		leaf := n.first
		for _, f := range typed.Fields {
			field, err := newPart(f.Type, leaf, def+2, rep, stored)
			if err != nil {
				return n, err
			}
			field.name, leaf = f.Name, leaf+column.CountLeaves(f.Type)
			n.fields = append(n.fields, field)
		}
		return n, nil
	}
	if n.scalar = scalarOf(stored(n.first)); n.scalar == nil || typed.IsNested() {
		return n, fmt.Errorf("a variant is shredded to a column of %s, which Parquet does not allow", typed)
	}
	return n, nil
}

// AppendValues appends to dst the whole value of each variant in some rows of all its leaves.
func (s *Shredded) AppendValues(dst *column.Vector, leaves []column.Vector) error {
	a := assembler{cursors: make([]cursor, len(leaves))}
	for i := range leaves {
		a.cursors[i].Vector = &leaves[i]
	}
	var value []byte
	levels := &leaves[s.metadata]
	for _, def := range levels.Def {
		if def < s.root.def {
			a.skip(0, len(leaves))
			continue
		}
		metadata, _ := a.next(s.metadata)
		a.useDictionary(metadata)
		value = a.appendValue(value[:0], &s.root)
		if a.err != nil {
			return a.err
		}
		dst.Values.AppendBytes(value)
	}
	dst.AppendLevels(levels)
	return a.err
}

// A cursor walks the entries of a leaf.
type cursor struct {
	*column.Vector
	entry, value int
}

func (c *cursor) reaches(def uint8) bool { return c.entry < len(c.Def) && c.Def[c.entry] >= def }

func (c *cursor) repeats(rep uint8) bool { return c.entry < len(c.Rep) && c.Rep[c.entry] == rep }

// An assembler keeps an error and goes on with nulls.
type assembler struct {
	cursors []cursor
	// names is the dictionary that metadata encodes, and ids its inverse.
	metadata []byte
	names    []string
	ids      map[string]int
	err      error
}

// next passes a leaf's entry, and returns its value if it has one.
func (a *assembler) next(leaf int) (value []byte, found bool) {
	c := &a.cursors[leaf]
	if c.entry == len(c.Def) {
		a.err = errors.New("the columns of a shredded variant disagree on its shape")
		return nil, false
	}
	if found = c.reaches(c.MaxDef); found {
		value = c.Values.Bytes(c.value)
		c.value++
	}
	c.entry++
	return value, found
}

func (a *assembler) skip(first, end int) {
	for leaf := first; leaf < end; leaf++ {
		a.next(leaf)
	}
}

func (a *assembler) useDictionary(metadata []byte) {
	if a.ids != nil && bytes.Equal(metadata, a.metadata) {
		return
	}
	decoded, err := variant.DecodeMetadata(metadata)
	if err != nil {
		a.err = err
	}
	a.metadata, a.names, a.ids = metadata, decoded.Strings, make(map[string]int, len(decoded.Strings))
	for id, name := range a.names {
		a.ids[name] = id
	}
}

func (a *assembler) isTyped(n *node) bool {
	return n.first < n.end && a.cursors[n.first].reaches(n.def+1)
}

// appendValue gives a null for a value that is missing, as the specification says.
func (a *assembler) appendValue(dst []byte, n *node) []byte {
	dst, found := a.appendIfPresent(dst, n)
	if !found {
		return append(dst, primitiveHeader(variant.PrimitiveNull))
	}
	return dst
}

func (a *assembler) appendIfPresent(dst []byte, n *node) (_ []byte, found bool) {
	var rest []byte
	if n.value >= 0 {
		rest, found = a.next(n.value)
	}
	switch {
	case !a.isTyped(n):
		a.skip(n.first, n.end)
		return append(dst, rest...), found
	case n.fields != nil:
		return a.appendObject(dst, n, rest), true
	case n.element != nil:
		return a.appendArray(dst, n), true
	}
	stored, _ := a.next(n.first)
	return n.scalar(dst, stored), true
}

// appendObject joins the shredded fields with the rest of the object, if there is any.
func (a *assembler) appendObject(dst []byte, n *node, rest []byte) []byte {
	start := len(dst)
	var fields []member
	if len(rest) > 0 {
		others, values, err := openObject(rest, a.names)
		if err != nil {
			a.err = err
		}
		fields, dst = others, append(dst, values...)
	}
	others := len(fields)
	for i := range n.fields {
		field, offset := &n.fields[i], len(dst)-start
		var found bool
		if dst, found = a.appendIfPresent(dst, field); !found {
			continue
		}
		id, known := a.ids[field.name]
		isTwice := slices.ContainsFunc(fields[:others], func(m member) bool { return m.name == field.name })
		if a.err == nil && (!known || isTwice) {
			a.err = fmt.Errorf("the shredded field %q is not in its variant's metadata, or is stored twice", field.name)
		}
		fields = append(fields, member{field.name, id, offset})
	}
	return enclose(dst, start, variant.BasicObject, fields)
}

func (a *assembler) appendArray(dst []byte, n *node) []byte {
	start, first := len(dst), &a.cursors[n.first]
	if !first.reaches(n.def + 2) { // it is empty
		a.skip(n.first, n.end)
		return enclose(dst, start, variant.BasicArray, nil)
	}
	var elements []member
	for more := true; more; more = a.err == nil && first.repeats(n.rep) {
		elements = append(elements, member{offset: len(dst) - start})
		dst = a.appendValue(dst, n.element)
	}
	return enclose(dst, start, variant.BasicArray, elements)
}
