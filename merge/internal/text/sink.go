package text

import (
	"cmp"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// A sink takes the values of one field into a batch.
type sink struct {
	kind protocol.Kind
	// def is the definition level of a null here, and rep the repetition level of the field's own further elements.
	def, rep uint8
	// skip marks a field that is left out, and notNull one that the schema wants a value in.
	skip, notNull bool
	// emptyIsNull marks a field of objects, where [] stands for none.
	emptyIsNull bool
	appender    *scalar.Appender
	// held marks a top-level primitive field of JSON, which has the cell of this index in each row of a block.
	held bool
	cell int
	// vectors are the leaves at and below the field.
	vectors []column.Vector

	children []*sink
	// byKey has the children by their folded names, and by the spellings met so far.
	byKey map[string]*sink
	// key is the field's key as most files spell it, with quotes and colon, or "" if that needs escapes.
	key string
	// first and next are the keys that last came first in this object, and after this key. They mostly do again.
	first, next *sink
	// object is the serial number of the last object that had the field.
	object int64
	target
}

// newSinks returns the sink of a whole record, for a file's schema and a batch of it.
func newSinks(p *Profile, schema protocol.Type, batch *column.Batch) *sink {
	root := &sink{kind: protocol.Struct, target: rootTarget(p.settings, p.known), vectors: batch.Vectors}
	root.addChildren(schema, p.fields, 0, !p.Complete)
	return root
}

func (s *sink) addChildren(t protocol.Type, fields []*field, def uint8, verify bool) {
	inFile := protocol.Type{Fields: make([]protocol.Field, len(fields))}
	s.byKey = make(map[string]*sink, len(fields))
	for i, f := range fields {
		inFile.Fields[i].Name = f.name
		child := &sink{skip: true}
		if verify && f.shapes == 0 { // the caller may have left it out for want of a type
			child = &sink{target: s.child(f.name)}
		}
		s.byKey[protocol.FoldName(f.name)] = child
	}
	find, vectors := column.ByName(inFile), s.vectors
	for _, wanted := range t.Fields {
		f := &field{name: wanted.Name}
		if i := find(wanted); i >= 0 {
			f = fields[i]
		}
		leaves := column.CountLeaves(wanted.Type)
		child := &sink{
			kind:    wanted.Type.Kind,
			def:     def,
			rep:     s.rep,
			notNull: !wanted.Nullable,
			vectors: vectors[:leaves],
			target:  s.child(f.name),
		}
		child.skip = child.ignored // a forced type may have such a field
		child.prepare(wanted.Type, f, verify)
		s.children = append(s.children, child)
		s.byKey[protocol.FoldName(f.name)] = child
		vectors = vectors[leaves:]
	}
}

func (s *sink) prepare(t protocol.Type, f *field, verify bool) {
	if !strings.ContainsFunc(f.name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		s.key = `"` + f.name + `":`
	}
	s.emptyIsNull = t.Kind == protocol.Struct || s.wantsObject() ||
		t.Kind == protocol.Void && f.shapes == emptyArrayShape
	switch {
	case t.IsRepeated():
		s.rep++
		s.addChildren(t, f.children, s.def+2, verify)
	case t.IsNested():
		s.addChildren(t, f.children, s.def+1, verify)
	case t.Kind != protocol.Void:
		s.appender = scalar.NewAppender(s.column(), t, f.finding.Convention, verify)
	}
}

// addNullWords adds the fields at and below a sink in which a word was taken for null, each with that word.
func (s *sink) addNullWords(words map[string]string) {
	if s.appender != nil && s.appender.NullWord != "" {
		words[s.name()] = cmp.Or(words[s.name()], s.appender.NullWord)
	}
	for _, child := range s.children {
		child.addNullWords(words)
	}
}

// appendLevels appends one entry without a value to each leaf.
func (s *sink) appendLevels(def, rep uint8) {
	for i := range s.vectors {
		appendEntry(&s.vectors[i], def, rep)
	}
}

func appendEntry(v *column.Vector, def, rep uint8) {
	v.Def = append(v.Def, def)
	if v.MaxRep > 0 {
		v.Rep = append(v.Rep, rep)
	}
}

// A mark is the size of a vector after some whole rows.
type mark struct{ rows, entries int }

// truncate drops what a vector has beyond the given number of rows.
// The mark saves counting from the start each time.
func (m *mark) truncate(v *column.Vector, rows int) {
	keep := min(rows, len(v.Def))
	if v.MaxRep > 0 {
		for keep = m.entries; keep < len(v.Rep) && (m.rows < rows || v.Rep[keep] != 0); keep++ {
			m.rows += oneIf(v.Rep[keep] == 0)
		}
		m.entries, v.Rep = keep, v.Rep[:keep]
	}
	v.Values.Truncate(v.Values.Len() - column.Count(v.Def[keep:], v.MaxDef))
	v.Def = v.Def[:keep]
}
