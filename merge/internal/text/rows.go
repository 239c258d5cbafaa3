package text

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// nextRow moves to the next row of a delimited file.
func (s *scanner) nextRow() bool {
	l, csv := s.layout, &s.csv
	for csv.Next() {
		first := s.firstText(csv.Cells)
		if first == "" && s.skipsBlank() {
			continue
		}
		line, raw := s.line, s.raw
		s.line, s.raw = csv.Line, csv.Raw
		if first != "" && l.preamble.mayStart(first) && s.skipsPreamble() {
			s.line, s.raw = line, raw
			continue
		}
		if l.findsTotals {
			s.checkTotals(first)
		}
		if l.findsComments && s.raw[0] == '#' {
			s.checkComment()
		}
		if csv.Flaw != token.NoFlaw || csv.Count != len(l.names) || csv.QuotedBreak {
			s.checkRow()
		}
		if s.hasBackslash {
			s.noteEscapes()
		}
		return s.fatal == nil
	}
	s.noteLastRow()
	return false
}

// nextOrdinaryRow is a short cut to a row that passes all of nextRow's checks, as nearly all do.
// It puts the cells in the room, or else stays where it is.
func (s *scanner) nextOrdinaryRow(room []token.Cell) bool {
	l, csv := s.layout, &s.csv
	cells := csv.SplitPlain(room)
	if cells == nil {
		return false
	}
	first := csv.Chunk[cells[0].Start:cells[0].End]
	if first == "" || first[0] <= '#' || first[0] > '~' || l.preamble.mayStart(first) ||
		l.findsTotals && !s.summary.labelled && s.mayBeSummary(cells, first) {
		return false
	}
	csv.Pass(int(cells[len(cells)-1].End))
	s.line, s.raw = csv.LastLine(), csv.Raw
	return true
}

// hasOrdinaryRows reports whether the chunk allows for nextOrdinaryRow.
func (s *scanner) hasOrdinaryRows() bool {
	l := s.layout
	return l.framing == delimited && l.dialect.Simple() && l.summaryRows == nil && !s.hasBackslash
}

// noteLastRow takes the current row for the last of its chunk.
func (s *scanner) noteLastRow() {
	if s.layout.findsTotals && s.raw != "" {
		s.summary.hasRows, s.summary.endsInFooter = true, s.layout.mayBeFooter(s.raw)
	}
}

// firstText returns the first cell that is not blank.
func (s *scanner) firstText(cells []token.Cell) string {
	for _, cell := range cells {
		text := s.csv.Text(cell)
		if text != "" && (text[0]-'!' < 0x7f-'!' || strings.TrimSpace(text) != "") {
			return text
		}
	}
	return ""
}

// skipsBlank reports whether a row without text is no row at all, as opposed to one of empty strings or nulls.
func (s *scanner) skipsBlank() bool {
	csv := &s.csv
	if csv.Commented {
		s.summary.comments++
		return true
	}
	for _, cell := range csv.Cells {
		if cell.Origin == token.QuotedCell && s.sheet == nil {
			return false
		}
	}
	if csv.Overflow || csv.Escaped && strings.IndexByte(csv.Raw, csv.Escape) >= 0 {
		return false
	}
	s.summary.blankRows++
	return true
}

// trimmedCells returns the row's cells up to the last with text. They are valid until the next call.
func (s *scanner) trimmedCells() []string {
	s.trimmed = s.trimmed[:0]
	for _, cell := range s.csv.Cells {
		s.trimmed = append(s.trimmed, strings.TrimSpace(s.csv.Text(cell)))
	}
	for len(s.trimmed) > 0 && s.trimmed[len(s.trimmed)-1] == "" {
		s.trimmed = s.trimmed[:len(s.trimmed)-1]
	}
	return s.trimmed
}

func (s *scanner) isMalformed() bool {
	csv, l := &s.csv, s.layout
	return csv.Flaw != token.NoFlaw || csv.Count < l.minCells || csv.Count > l.maxCells || csv.Overflow
}

// checkRow looks at a row that has a line break or a flaw in its quotes, or not one cell for each column.
func (s *scanner) checkRow() {
	csv, l := &s.csv, s.layout
	malformed := s.isMalformed()
	switch {
	case malformed && l.suggestsOtherQuoting(s.raw, csv.Flaw):
		s.fatal = errOtherQuoting
	case csv.QuotedBreak && l.findsLiteralQuotes && l.isWholeRows(s.raw):
		s.fatal = fault.BadData("%s: a quote here and one in line %d make one cell of lines "+
			"that are whole rows without them; "+
			"pass --quote none if quotes are text in this file, or --quote '\"' if not",
			locate(s.file, s.line, ""), csv.LastLine())
	case csv.Flaw == token.OpenQuote:
		s.fatal = fault.Unreadable("%s: the row %s", locate(s.file, s.line, ""), l.flawProblem(s.raw, csv.Flaw))
	case csv.Flaw != token.NoFlaw && csv.FlawedCell < len(l.names):
		problem := scalar.Problem(l.flawProblem(s.raw, csv.Flaw))
		s.refuse(l.columnName(csv.FlawedCell), csv.Cell(csv.FlawedCell), problem)
		s.bad.mayLoad = l.quotingRemedy(s.raw) != ""
	case malformed:
		s.refuseWidth()
	default:
		for len(csv.Cells) < len(l.names) {
			csv.Cells = append(csv.Cells, token.Cell{}) // only columns without a name are missing
		}
	}
}

func (s *scanner) refuseWidth() {
	if s.bad != nil {
		return
	}
	l := s.layout
	remedy := l.quotingRemedy(s.raw)
	if s.line <= l.laterHeader {
		remedy += fmt.Sprintf("; if line %d is the header, pass --skip-rows %d", l.laterHeader, l.laterHeader-1)
	}
	if len(l.names) == 1 && l.dialect.Delimiter != "\t" {
		remedy += "; if the file has one column, pass --delimiter tab"
	}
	model := "the header"
	if l.headerless {
		model = "the first row"
	}
	s.refuseRecord(fmt.Sprintf("the row has %s and %s %d: %s%s",
		plural(s.csv.Count, "cell"), model, l.minCells, column.Quote(s.raw), remedy))
	s.bad.mayLoad = remedy != ""
}

// cell returns a cell of the current row, and false if it is undecodable or a sheet's error.
func (s *scanner) cell(index int) (string, token.Origin, bool) {
	cell := s.csv.Cells[index]
	if s.sheet != nil {
		origin, ok := s.sheetCell(index, s.csv.Text(cell), cell.Origin)
		return s.withoutNoise(index, s.csv.Text(cell), origin), origin, ok
	}
	return s.csv.Text(cell), cell.Origin, !s.invalid || s.checkEncoding(index)
}

func (s *scanner) checkEncoding(index int) bool {
	text := s.csv.Cell(index)
	valid := utf8.ValidString(text)
	if !valid && s.bad == nil {
		s.refuse(s.layout.columnName(index), text, undecodable)
		s.bad.mayLoad = true
	}
	return valid
}
