package text

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// Element is the step into an array in a Picker's paths. It is no valid name.
const Element = "\xff"

// A Picker says which of a record's values may be written down. Names are as the file spells them.
type Picker struct {
	// Shows reports whether a primitive value may.
	Shows func(path []string) bool
	// LooksInside reports whether a top-level column may have fields that are not shown.
	LooksInside func(name string) bool
}

// mayHide reports whether a column's text may be JSON with such a field.
func (p Picker) mayHide(name, text string) bool {
	return strings.Contains(text, "{") && p.LooksInside(name)
}

// Redact returns a bad row's record without the values that are not shown. isExact is false if
// others had to go too, since they could not be told from those.
func (p *Profile) Redact(record string, picker Picker) (redacted string, isExact bool) {
	if p.layout.framing != delimited {
		return RedactJSON(record, picker)
	}
	isHidden := func(name string) bool { return !picker.Shows([]string{name}) }
	names := make([]string, len(p.layout.names))
	for i := range names {
		names[i] = p.layout.columnName(i)
	}
	if !slices.ContainsFunc(names, isHidden) && !slices.ContainsFunc(names, picker.LooksInside) {
		return record, true
	}
	s := p.newScanner()
	s.reset(&stream.Chunk{Text: record})
	if !s.csv.Next() {
		return "", false
	}
	cells, isExact := s.csv.RawCells(), true
	for i, cell := range cells {
		candidates := s.columnsOf(i, cell, names)
		mayHide := func(name string) bool { return isHidden(name) || picker.mayHide(name, cell) }
		if cell != "" && slices.ContainsFunc(candidates, mayHide) {
			cells[i] = ""
			isExact = isExact && len(candidates) == 1 && isHidden(candidates[0])
		}
	}
	return strings.Join(cells, p.layout.dialect.Delimiter), isExact
}

// columnsOf returns the names of the columns whose values a cell of the current row may hold.
// In a row with too many cells or too few, each may have moved by that many places.
func (s *scanner) columnsOf(index int, cell string, names []string) []string {
	first, last := index, index
	switch csv := &s.csv; {
	case !s.isMalformed():
	case csv.Flaw != token.NoFlaw && index >= csv.FlawedCell, strings.ContainsAny(cell, "\r\n"):
		return names // quotes that do not match may have swallowed any
	case csv.Flaw == token.NoFlaw:
		moved := index - (csv.Count - len(names))
		first, last = min(index, moved), max(index, moved)
	}
	return names[min(max(first, 0), len(names)):min(last+1, len(names))]
}

// RedactJSON is Profile.Redact for a record of JSON. Of one that is malformed it keeps the primitive
// members ahead of the fault, since a missing bracket may have moved any other.
func RedactJSON(record string, picker Picker) (redacted string, isExact bool) {
	r := &jsonRedactor{Picker: picker, isExact: true}
	r.json.Reset(record)
	isObject := r.json.Peek() == '{'
	r.json.Skip()
	r.json.End()
	r.isMalformed = r.json.Problem != ""
	if !isObject {
		return "", false
	}
	r.json.Reset(record)
	redacted = r.container(nil)
	if !r.isMalformed && !r.hasHidden {
		return record, true
	}
	return redacted, r.isExact && !r.isMalformed
}

type jsonRedactor struct {
	Picker
	json                            token.JSON
	isMalformed, hasHidden, isExact bool
}

// value reads the next one, and returns what is shown of it, or "".
func (r *jsonRedactor) value(path []string) string {
	first := r.json.Peek()
	isContainer := first == '{' || first == '['
	if isContainer && !r.isMalformed {
		if text := r.container(path); len(text) > len("{}") || r.Shows(path) {
			return text
		}
		r.hasHidden = true
		return ""
	}
	text := r.json.Skip()
	switch {
	case isContainer, r.json.Problem != "", !r.Shows(path):
	case len(path) == 1 && r.mayHide(path[0], text):
		r.isExact = false
	default:
		return text
	}
	r.hasHidden = true
	return ""
}

// container is value for an object or an array.
func (r *jsonRedactor) container(path []string) string {
	brackets := "[]"
	if r.json.Peek() == '{' {
		brackets = "{}"
	}
	var parts []string
	for more := r.json.Enter(brackets[1]); more; more = r.json.More(brackets[1]) {
		name, label := Element, ""
		if brackets == "{}" {
			name = strings.Clone(r.json.Key())
			label = string(rowtext.AppendString(nil, name)) + ":"
		}
		text := r.value(append(slices.Clip(path), name))
		if label != "" && !utf8.ValidString(name) { // in its own encoding it may be a hidden one
			r.hasHidden, r.isExact = true, false
		} else if text != "" {
			parts = append(parts, label+text)
		}
	}
	return brackets[:1] + strings.Join(parts, ",") + brackets[1:]
}

// Parse returns some top-level fields of a bad row's record, or nil if it is malformed or one does not fit.
func (p *Profile) Parse(record string, schema protocol.Type) *column.Batch {
	b := newBuilder(p, schema)
	b.reset(&stream.Chunk{Text: record, Bounds: []int32{0, int32(len(record))}, Last: true})
	if !b.next() {
		return nil
	}
	b.appendRecord()
	lacksRow := func(v column.Vector) bool { return v.Rows() != 1 }
	if b.bad != nil || b.fatal != nil || slices.ContainsFunc(b.batch.Vectors, lacksRow) {
		return nil
	}
	b.batch.Rows = 1
	return b.batch
}
