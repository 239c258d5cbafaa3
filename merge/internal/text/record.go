package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

const undecodable = "has bytes that are not valid in the file's encoding; " +
	"name the right one, as in --encoding windows-1252"

// A scanner steps through the records of a chunk that are not blank, and collects the first fault of each.
type scanner struct {
	file   string
	layout *layout
	// line and raw describe the current record. Its cells are in csv.
	line int64
	raw  string
	bad  *BadRow
	csv  token.CSV
	json token.JSON
	// invalid says that the chunk is not all valid UTF-8, and hasBackslash that it may have escapes
	// which are not read.
	invalid, hasBackslash bool
	// fatal is a fault that cannot be set aside with one row.
	fatal   error
	summary scanSummary
	// elements counts those of the record's arrays and maps.
	elements, maxElements int64

	chunk    *stream.Chunk
	rest     string
	nextLine int64
	bound    int
	trimmed  []string
	// rewriting is nil unless the file has a Rewriter.
	rewriting *rewriting
	// sheet is nil unless the file is a Sheet.
	sheet *Options
	// rescues is the Input's, and misfits holds the fields that are rescued from the current record.
	rescues func(path []string, nested bool) bool
	misfits []Misfit
}

func (s *scanner) reset(chunk *stream.Chunk) {
	s.chunk, s.rest, s.raw, s.bound = chunk, chunk.Text, "", 0
	s.line, s.nextLine = chunk.Line, chunk.Line
	s.fatal, s.summary = nil, scanSummary{}
	if s.rewriting != nil {
		s.rewrite()
		chunk = s.chunk
	}
	s.invalid = !utf8.ValidString(chunk.Text)
	s.hasBackslash = s.layout.findsEscapes && strings.Contains(chunk.Text, `\`)
	s.csv.Dialect, s.csv.AllQuoted, s.csv.MaxCells = s.layout.dialect, s.layout.allQuoted, len(s.layout.names)
	s.csv.Reset(chunk.Text, chunk.Line)
}

// next moves to the next record. If that is malformed, it is bad already.
func (s *scanner) next() bool {
	s.bad, s.elements = nil, 0
	if s.fatal != nil {
		return false
	}
	if s.layout.framing == delimited {
		return s.nextRow()
	}
	if s.rewriting != nil {
		return s.nextRewritten()
	}
	if !s.nextJSONRecord() {
		return false
	}
	s.json.Reset(s.raw)
	switch {
	case s.invalid && !utf8.ValidString(s.raw):
		s.refuseUndecodable()
	case s.json.Peek() == '{':
	case strings.TrimSpace(s.raw) == "null":
		s.refuseRecord(`"null" is not a JSON object; if it is a tombstone among Debezium's events, ` +
			"load them with --feed debezium")
	default:
		s.refuseRecord(column.Quote(s.raw) + " is not a JSON object")
	}
	return true
}

func (s *scanner) refuseUndecodable() {
	s.refuseRecord("the record " + undecodable)
	s.bad.mayLoad = true
}

func (s *scanner) nextJSONRecord() bool {
	if s.layout.framing == jsonLines {
		return s.nextJSONLine()
	}
	return s.nextJSONValue()
}

func (s *scanner) nextJSONLine() bool {
	for s.rest != "" {
		s.raw, s.rest, _ = token.CutLine(s.rest)
		s.line = s.nextLine
		s.nextLine++
		if strings.TrimSpace(s.raw) != "" {
			return true
		}
	}
	return false
}

func (s *scanner) nextJSONValue() bool {
	bounds := s.chunk.Bounds
	if s.bound == len(bounds) {
		return false
	}
	var previous int32
	if s.bound > 0 {
		previous = bounds[s.bound-2]
	}
	s.line += stream.CountLines(s.chunk.Text[previous:bounds[s.bound]])
	s.raw = s.chunk.Text[bounds[s.bound]:bounds[s.bound+1]]
	s.bound += 2
	return true
}

func (s *scanner) refuseRecord(reason string) { s.refuseField("", "", reason) }

func (s *scanner) refuse(field, value string, problem scalar.Problem) {
	if s.bad == nil {
		s.refuseField(field, value, column.Quote(value)+" "+string(problem))
	}
}

// refuseValue refuses a value that does not fit its field's type.
func (s *scanner) refuseValue(t *target, value string, problem scalar.Problem) {
	if s.bad != nil {
		return
	}
	s.refuseMisfit(t, value, problem+roundingRemedy(t, value))
	if !t.isNew() && !t.forced && !t.nested {
		s.bad.asText = t.path
	}
}

// roundingRemedy is for a number that only has more places than its decimal column.
func roundingRemedy(t *target, value string) scalar.Problem {
	to := t.known
	number, err := strconv.ParseFloat(value, 64)
	if to.Kind != protocol.Decimal || len(t.path) > 1 || err != nil {
		return ""
	}
	_, places, _ := strings.Cut(strconv.FormatFloat(number, 'f', -1, 64), ".")
	if len(places) <= to.Scale || math.Abs(number) >= math.Pow10(to.Precision-to.Scale) {
		return ""
	}
	name := t.settings.knownName(t.name())
	cast := fmt.Sprintf("%s=CAST(`%s` AS %s)", name, strings.ReplaceAll(name, "`", "``"), to)
	remedy := "; to round it, pass " + fault.ValueFlag("--derive", cast)
	if t.forced {
		remedy += " in place of that"
	}
	return scalar.Problem(remedy)
}

func (s *scanner) refuseField(column, value, reason string) {
	if s.bad == nil {
		s.bad = &BadRow{
			Line:   s.line,
			Column: column,
			Value:  strings.Clone(value),
			Reason: reason,
			Raw:    s.original(), // a part of the chunk, until the row is rejected
		}
	}
}

func (s *scanner) refuseNull(t *target) {
	s.refuseField(t.name(), "", "the value is null, and the column is NOT NULL")
}

func (s *scanner) refuseRepeat(t *target, key string) {
	s.refuse(t.name(), key, "is a duplicate key in its object")
}

// refuseShape skips a value that is an object, an array or neither where the known type is something else.
func (s *scanner) refuseShape(t *target) {
	s.refuseValue(t, s.json.Skip(), scalar.Problem("is not a valid "+t.known.String()))
}

// endJSON checks the end of a record, or of a column's cell that holds JSON. A syntax error outranks what it caused.
func (s *scanner) endJSON(column, text string) {
	s.json.End()
	if s.json.Problem == "" {
		return
	}
	s.bad = nil
	if column != "" {
		s.refuse(column, text, scalar.Problem(s.json.Problem))
	} else if below := stream.CountLines(text[:s.json.ProblemAt]); below > 0 {
		s.refuseRecord(fmt.Sprintf("in line %d, the record %s", s.line+below, s.json.Problem))
	} else {
		s.refuseRecord("the record " + s.json.Problem)
	}
}

// scalarValue reads a JSON value that starts with a byte other than a bracket, and reports whether it is null.
func (s *scanner) scalarValue(first byte) (text string, origin token.Origin, null bool) {
	if first == '"' {
		return s.json.Quoted(), token.JSONString, false
	}
	return s.json.Literal(), token.JSONLiteral, first == 'n'
}

// entries reads an object as a map, and calls a function for each key, which must read the value.
func (s *scanner) entries(t *target, each func(key string)) {
	keys := map[string]bool{}
	for more := s.json.Enter('}'); more; more = s.json.More('}') {
		key := s.json.Key()
		if keys[key] {
			s.refuseRepeat(t, key)
		}
		keys[key] = true
		each(key)
		s.countElement(t)
	}
}

// countElement ends a record whose elements, at two bytes of text each, would take too much memory.
func (s *scanner) countElement(t *target) {
	s.elements++
	if s.elements > s.maxElements && s.fatal == nil {
		s.fatal = fault.BadData("%s: the record's arrays and maps pass the limit of %d elements; "+
			"raise --memory, or read them as text with %s",
			locate(s.file, s.line, t.name()), s.maxElements, t.castFlag("string"))
		s.json.Abandon()
	}
}
