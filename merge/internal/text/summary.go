package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// A scanSummary is what a pass over a file, or a part of it, met besides the values.
type scanSummary struct {
	// These count the lines that were skipped.
	blankRows, comments, titles, headers, unitRows int
	// footer quotes the lines that were skipped at the end, and lostRow the first of them that looks like a row.
	footer, lostRow string
	// dataRows counts the rows at the footer's start that are plainly data.
	dataRows int

	// hasRows says that there was a row. labelled says that some row may be one of totals, and
	// endsInFooter that the last may.
	hasRows, labelled, endsInFooter bool

	// nulls holds the first bare \N of each column that has one, and escape the first cell with another escape.
	nulls   []cellAt
	hasNull map[int]bool
	escape  cellAt

	// noise is the first number of a sheet that was read without its last digits.
	noise string

	// nullWords gives, by field, the first word such as N/A that was read as null. Only Read fills it.
	nullWords map[string]string
}

// A scanResult is the little that a profile keeps of a scanSummary.
type scanResult struct {
	notes    []string
	lostRow  string
	dataRows int
}

func (s *scanSummary) result() *scanResult { return &scanResult{s.notes(), s.lostRow, s.dataRows} }

// A cellAt is a cell and its place. The zero value is none.
type cellAt struct {
	line   int64
	column int
	quoted string
}

func (s *scanSummary) merge(later scanSummary) {
	s.blankRows += later.blankRows
	s.comments += later.comments
	s.titles += later.titles
	s.headers += later.headers
	s.unitRows += later.unitRows
	s.labelled = s.labelled || later.labelled
	if later.hasRows {
		s.hasRows, s.endsInFooter = true, later.endsInFooter
	}
	for _, null := range later.nulls {
		s.addNull(null)
	}
	s.escape = cmp.Or(s.escape, later.escape)
	s.noise = cmp.Or(s.noise, later.noise)
}

func (s *scanSummary) addNull(null cellAt) {
	if s.hasNull == nil {
		s.hasNull = map[int]bool{}
	}
	if !s.hasNull[null.column] {
		s.hasNull[null.column] = true
		s.nulls = append(s.nulls, null)
	}
}

// mayHaveTotals reports whether the file is worth the pass that looks for rows of totals.
func (s *scanSummary) mayHaveTotals() bool { return s.labelled || s.endsInFooter }

func (s *scanSummary) noteFooter(r *stream.Reader, l *layout) {
	text, lines := r.Footer()
	if text == "" {
		return
	}
	s.footer = column.Quote(text)
	rows := readHead(text, true, l.dialect).rows
	if len(rows) == lines { // else a blank line sets the footer apart
		for s.dataRows < len(rows) && l.pattern.isPlainlyData(rows[s.dataRows]) {
			s.dataRows++
		}
	}
	for _, row := range rows {
		if l.pattern.isOrdinary(row) {
			s.lostRow = column.Quote(strings.TrimSpace(text[row.start:row.end]))
			return
		}
	}
}

// notes say what was skipped or taken for null.
func (s *scanSummary) notes() (notes []string) {
	for _, skipped := range []struct {
		count int
		what  string
	}{
		{s.blankRows, "blank row"}, {s.comments, "comment line"}, {s.titles, "title line"},
		{s.headers, "repeated header"}, {s.unitRows, "units row"},
	} {
		if skipped.count > 0 {
			notes = append(notes, "skipped "+plural(skipped.count, skipped.what))
		}
	}
	if s.footer != "" {
		notes = append(notes, "skipped the footer, "+s.footer)
	}
	if s.noise != "" {
		notes = append(notes, fmt.Sprintf("read numbers such as %s to the %d digits that a sheet shows", s.noise, shownDigits))
	}
	if fields := slices.Sorted(maps.Keys(s.nullWords)); len(fields) > 0 {
		example := s.nullWords[fields[0]]
		notes = append(notes, fmt.Sprintf("read words such as %s as null in %s", example, listFields(fields)))
	}
	return notes
}
