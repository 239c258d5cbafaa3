package text

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// Sheet is the format that a worksheet is converted to: a line for each row, with commas between
// cells that keep their kinds. Texts and dates are quoted and read as JSON's strings are, numbers
// and booleans are bare, and an error is bare and starts with #.
const Sheet Format = "sheet"

// A RowKind is a kind of row that is not data.
type RowKind uint8

// A TotalsRow adds up those above it, and a NoteRow is a heading or a footnote.
const (
	TotalsRow RowKind = iota + 1
	NoteRow
)

// These are errors that Excel has no name for.
const (
	// NoResult stands for a formula that has never been calculated.
	NoResult = "#FORMULA"
	// NoDate starts the error for a count of days that is no date.
	NoDate = "#DATE"
)

// AppendSheetText appends a cell of text. An empty one is null, as a formula's "" is meant to be.
func AppendSheetText(line, text []byte) []byte {
	if len(text) == 0 {
		return line
	}
	line = append(line, '"')
	for _, b := range text {
		switch b {
		case '"', '\\':
			line = append(line, '\\', b)
		case '\n':
			line = append(line, `\n`...)
		case '\r':
			line = append(line, `\r`...)
		default:
			line = append(line, b)
		}
	}
	return append(line, '"')
}

// AppendSheetError appends a cell that has an error, such as #DIV/0!.
func AppendSheetError(line []byte, name string) []byte {
	line = append(line, '#')
	for _, b := range []byte(strings.TrimPrefix(name, "#")) {
		if b >= ' ' && !strings.ContainsRune(`,"\`, rune(b)) {
			line = append(line, b)
		}
	}
	return line
}

// forSheet returns the settings without those that say how a text file is written.
func (s *Settings) forSheet() *Settings {
	sheet := *s
	o := &sheet.options
	o.Delimiter, o.Quote, o.Escape, o.Comment = ",", `"`, `\`, none
	sheet.dialect = token.Dialect{Quote: '"', Escape: '\\', EscapesAll: true}
	sheet.encoding = stream.UTF8
	sheet.rowByRow = true // blocks take cells as they are tokenised
	return &sheet
}

// A spreadsheet shows 15 digits at most. The others of a double are what its arithmetic has left.
const shownDigits = 15

// withoutNoise gives 0.3 for 0.30000000000000004, unless the column takes doubles. It keeps a number
// whose last shown digits are not zeros, since those beyond may be meant too.
func (s *scanner) withoutNoise(index int, text string, origin token.Origin) string {
	known := s.layout.pattern.columns[index].known
	if len(text) <= shownDigits || origin != token.JSONLiteral || !known.IsNumeric() || known == protocol.Double {
		return text
	}
	number, err := strconv.ParseFloat(text, 64)
	shown := strconv.FormatFloat(number, 'e', shownDigits-1, 64)
	if err != nil || !strings.Contains(text, ".") || !strings.Contains(shown, "00e") {
		return text
	}
	rounded, _ := strconv.ParseFloat(shown, 64)
	if rounded == number {
		return text
	}
	if s.summary.noise == "" {
		s.summary.noise = strings.Clone(text)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// sheetCell gives a cell the origin that keeps its kind, and reports false if it has an error.
func (s *scanner) sheetCell(index int, text string, origin token.Origin) (token.Origin, bool) {
	switch {
	case strings.TrimSpace(text) == "":
		return origin, true
	case origin == token.QuotedCell:
		return token.JSONString, true
	case text[0] != '#' || slices.Contains(s.sheet.Null, text):
		return token.JSONLiteral, true
	}
	path := []string{s.layout.columnName(index)}
	if s.misfitAt(path) != nil {
		return origin, true
	}
	problem := "is an error in the sheet; mend the cell"
	switch {
	case text == NoResult:
		problem = "stands for a formula without a stored result; open the workbook in Excel and save it"
	case strings.HasPrefix(text, NoDate):
		problem = "stands for a number that is formatted as a date, and is none; mend the cell"
	}
	problem += ", or read it as null with " + fault.ValueFlag("--null", text)
	isFirst := s.bad == nil
	s.refuse(path[0], text, scalar.Problem(problem))
	if isFirst && s.layout.names[index] != "" { // a column without a name or a value is not read
		s.bad.field.path = path
	}
	return origin, false
}
