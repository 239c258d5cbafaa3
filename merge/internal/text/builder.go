package text

import (
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// maxFilled bounds the nulls that one chunk may stand for, as each {} has one for every field of its type.
const maxFilled = 128 << 20

// A builder appends records to a batch.
type builder struct {
	*scanner
	batch *column.Batch
	root  *sink
	// columns are those of a delimited file, or the held fields of JSON.
	columns []*sink
	block   block
	marks   []mark
	objects int64
	filled  int
	// unexpected says that the record has a field or a value that the schema has no place for.
	unexpected bool
	// uninspected says that a part of the record was taken as text that the inspection looked into.
	uninspected bool
}

func newBuilder(p *Profile, schema protocol.Type) *builder {
	b := &builder{scanner: p.newScanner(), batch: column.NewBatch(schema)}
	b.root = newSinks(p, schema, b.batch)
	b.marks = make([]mark, len(b.batch.Vectors))
	for i := range p.layout.names {
		b.columns = append(b.columns, b.member(b.root, p.layout.columnName(i)))
	}
	if p.layout.framing != delimited {
		b.chooseHeld()
	}
	return b
}

func (b *builder) startBatch() {
	b.batch.Reset()
	b.filled = 0
	clear(b.marks)
}

// appendRecord appends the scanner's record, of which only a part may be there if it turns out bad.
func (b *builder) appendRecord() {
	b.unexpected, b.uninspected = false, false
	switch {
	case b.bad != nil:
	case b.layout.framing == delimited:
		b.cells()
	default:
		b.json.Reset(b.raw)
		b.json.Peek()
		b.object(b.root, 0)
		b.endJSON("", b.raw)
	}
}

// dropRecord drops all that the vectors have beyond the batch's rows.
func (b *builder) dropRecord() {
	for i := range b.marks {
		b.marks[i].truncate(&b.batch.Vectors[i], b.batch.Rows)
	}
}

func (b *builder) cells() {
	for i, s := range b.columns {
		if s.skip {
			continue
		}
		switch text, origin, ok := b.cell(i); {
		case !ok:
		case b.misfits != nil && b.rescuesCell(&s.target, text):
			b.null(s, 0)
		case s.appender == nil && s.nested && !s.settings.rules.IsNull(text, origin, s.kind):
			b.json.Reset(text)
			b.value(s, 0)
			b.endCell(&s.target, text)
		default:
			b.scalar(s, text, origin, 0)
		}
		if b.bad != nil {
			return
		}
	}
}

func (b *builder) scalar(s *sink, text string, origin token.Origin, rep uint8) {
	switch {
	case s.settings.rules.IsNull(text, origin, s.kind):
		if s.appender != nil && text != "" {
			s.appender.NoteNull(text)
		}
		b.null(s, rep)
	case s.appender == nil:
		b.unexpected = true
	default:
		b.primitive(s, text, origin, rep)
	}
}

func (b *builder) primitive(s *sink, text string, origin token.Origin, rep uint8) {
	v := &s.vectors[0]
	if problem := s.appender.Append(&v.Values, text, origin); problem != "" {
		b.refuseValue(&s.target, text, problem)
		return
	}
	appendEntry(v, v.MaxDef, rep)
}

func (b *builder) null(s *sink, rep uint8) {
	if s.notNull {
		b.refuseNull(&s.target)
	}
	b.fill(s, s.def, rep)
}

func (b *builder) fill(s *sink, def, rep uint8) {
	b.filled += len(s.vectors)
	if b.filled <= maxFilled {
		s.appendLevels(def, rep)
	} else if b.fatal == nil {
		b.fatal = fault.BadData("%s: the record's objects lack so many of their type's fields "+
			"that their nulls exceed the limit of %d MiB; read them as text with %s",
			locate(b.file, b.line, s.name()), maxFilled>>20, s.castFlag("string"))
		b.json.Abandon()
	}
}

func (b *builder) value(s *sink, rep uint8) {
	switch first := b.json.Peek(); {
	case b.misfits != nil && b.rescuesValue(&s.target):
		b.null(s, rep)
	case first != '{' && first != '[':
		if text, origin, null := b.scalarValue(first); null {
			b.null(s, rep)
		} else {
			b.scalar(s, text, origin, rep)
		}
	case s.kind == protocol.String || s.kind == protocol.Binary:
		b.uninspected = b.uninspected || s.isNew()
		b.scalar(s, b.json.Skip(), token.JSONLiteral, rep)
	case first == '{' && s.kind == protocol.Struct:
		b.object(s, rep)
	case first == '{' && s.kind == protocol.Map:
		b.mapEntries(s, rep)
	case first == '[' && s.emptyIsNull && b.json.TakeEmptyArray():
		b.null(s, rep)
	case first == '[' && s.kind == protocol.Array:
		more := b.json.Enter(']')
		if !more {
			b.fill(s, s.def+1, rep)
		}
		for ; more; more, rep = b.json.More(']'), s.rep {
			b.value(s.children[0], rep)
			b.countElement(&s.target)
		}
	default:
		b.json.Skip()
		b.unexpected = true
	}
}

func (b *builder) mapEntries(s *sink, rep uint8) {
	key, empty := s.children[0], true
	b.entries(&s.target, func(text string) {
		if key.appender == nil {
			b.unexpected = true
		} else {
			b.primitive(key, text, token.JSONString, rep)
		}
		b.value(s.children[1], rep)
		rep, empty = s.rep, false
	})
	if empty {
		b.fill(s, s.def+1, rep)
	}
}

func (b *builder) object(s *sink, rep uint8) {
	b.objects++
	serial, found, expected := b.objects, 0, &s.first
	for more := b.json.Enter('}'); more; more = b.json.More('}') {
		child := b.nextMember(s, expected)
		expected = &child.next
		found += oneIf(b.memberValue(s, child, serial, rep))
	}
	if found < len(s.children) {
		b.fillMissing(s.children, serial, rep)
	} else if len(s.children) == 0 && s != b.root {
		s.vectors[0].Values.AppendString("") // a struct without fields is a leaf
		s.appendLevels(s.def+1, rep)
	}
}

// nextMember reads a key. If its sink is not the expected one, it is so from now on.
func (b *builder) nextMember(parent *sink, expected **sink) *sink {
	if s := *expected; s == nil || s.key == "" || !b.json.Take(s.key) {
		*expected = b.member(parent, b.json.Key())
	}
	return *expected
}

// memberValue reads a value in the object with a serial number, and reports whether it is a child's of the parent.
func (b *builder) memberValue(parent, s *sink, serial int64, rep uint8) bool {
	switch {
	case s.skip:
		b.uninspected = b.uninspected || !s.ignored
	case s.object == serial:
		b.refuseRepeat(&parent.target, s.path[len(s.path)-1])
	default:
		s.object = serial
		b.value(s, rep)
		return s.vectors != nil
	}
	b.json.Skip()
	return false
}

func (b *builder) fillMissing(children []*sink, serial int64, rep uint8) {
	for _, child := range children {
		if child.object != serial {
			b.null(child, rep)
		}
	}
}

// member returns the sink for a key, which skips the value if the file was not known to have it.
func (b *builder) member(parent *sink, key string) *sink {
	if s := parent.byKey[key]; s != nil {
		return s
	}
	key = strings.Clone(key)
	s := parent.byKey[protocol.FoldName(parent.readName(key))]
	if s == nil {
		s = &sink{skip: true, target: parent.child(key)}
		if !s.ignored {
			b.unexpected = true
			return s
		}
	}
	if len(parent.byKey) < 4*MaxColumns {
		parent.byKey[key] = s
	}
	return s
}
