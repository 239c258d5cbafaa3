package text

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

var (
	// reportWord matches the name of a report's first parameter, which few headers start with.
	reportWord = regexp.MustCompile(`(?i)^(?:report(?: (?:name|title|date))?|bericht|rapport|parameters?|` +
		`(?:generated|exported|printed)(?: (?:on|at|by))?|(?:run|export) date)$`)
	// commonName matches names of columns that are seldom values.
	commonName = regexp.MustCompile(`(?i)^(?:.*[ _])?(?:id|name|date|year|qty|quantity|amount|price)$`)
)

// A laterHeader is a row that may be the header, if the rows above it are a report's parameters,
// such as "Region,North". Its index is 0 if there is none.
type laterHeader struct {
	index     int
	isCertain bool
}

// findBelowParameters looks for a header below the first of some rows, which looks like one too.
func findBelowParameters(rows []headRow, known knownNames) (found laterHeader) {
	first := rows[0]
	if 2*known.in(first) > first.filled {
		return found
	}
	isReport := reportWord.MatchString(cellOf(first.cells, firstFilled(first.cells)))
	var header preamble
	header.setHeader(first.cells)
	for i := 1; i < min(len(rows), MaxTitleRows); i++ {
		row, block := rows[i], rows[:i]
		if !row.mayNameColumns(&header) || !mostlyRegular(rows[i:]) {
			continue
		}
		// Where each row has a blank one above it, that says nothing.
		isApart := row.afterBlank && (i+1 == len(rows) || !rows[i+1].afterBlank)
		isLabelled := all(block, func(above headRow) bool { return above.isLabelled() })
		isWider := all(block, func(above headRow) bool { return len(above.cells) < row.filled })
		// Rows are skipped without a question only if they are plainly no table of their own.
		isPairs := all(block, func(above headRow) bool { return above.filled <= 2 })
		isBlock := isReport || isLabelled || isPairs && isPhrase(first.cells) && row.filled > 1
		names := namesAboveValues(rows, i)
		hasCommonName := slices.ContainsFunc(names, commonName.MatchString)
		isTyped := hasCommonName || len(names) > 0 && (isBlock || len(rows) > i+2)
		switch named := known.in(row); {
		case isApart && 2*named > row.filled, i > 1 && named == row.filled:
			return laterHeader{i, isBlock || isPairs && isApart && !typedBelow(block)}
		case isTyped && (isApart || isWider || isLabelled):
			return laterHeader{i, isBlock}
		case i > 1 && (hasCommonName || isReport && commonName.MatchString(row.cells[0])):
			return laterHeader{i, isReport && hasCommonName}
		case isLabelled && (isApart || i > 1), isApart && isBlock:
			found = laterHeader{i, isLabelled && isApart}
		case 2*len(first.cells) < row.filled && row.filled > rows[found.index].filled:
			found = laterHeader{index: i} // the first row would leave most columns without a name
		}
	}
	return found
}

// mayNameColumns reports whether a row is one of names, and not those of a header again.
func (row *headRow) mayNameColumns(header *preamble) bool {
	if row.flaw != token.NoFlaw || row.filled == 0 || hasLeadingHash(*row) || row.isLabelled() || !row.looksLikeNames() {
		return false
	}
	return header.namesIn(row.cells) < min(row.filled, 2)
}

// isLabelled reports whether a row is a parameter by its colon, as "Region:,North" is.
func (row *headRow) isLabelled() bool {
	hasColon := func(cell string) bool { return strings.HasSuffix(cell, ":") }
	return row.filled > 0 && hasColon(row.cells[firstFilled(row.cells)]) && countFunc(row.cells, hasColon) < max(row.filled, 2)
}

// namesAboveValues returns a row's words that stand above a column of numbers, dates or truth values.
// It leaves out a code or a unit, and a word that has such values above it too.
func namesAboveValues(rows []headRow, at int) (names []string) {
	for i, cell := range rows[at].cells {
		class := classBelow(rows[at:], i)
		isWord := isText(cell) && strings.ContainsFunc(cell, unicode.IsLetter) && !scalar.IsNullWord(cell) &&
			!code.MatchString(cell) && (at > 1 || !unit.MatchString(cell))
		if isWord && class != scalar.Text && class != classBelow(rows[:at], i) {
			names = append(names, cell)
		}
	}
	return names
}

// checkParameters refuses a first row that could be the header, or a parameter above the header.
func (s *sniffer) checkParameters(rows []headRow) error {
	if o := &s.settings.options; o.SkipRows != nil || !o.expectsHeader() || o.SkipUnits {
		return nil
	}
	at := findBelowParameters(rows, s.knownNames()).index
	if at == 0 {
		return nil
	}
	above := s.linesAbove(rows[at])
	return fault.BadData("%s: %s could be the header, or a parameter above the header %s; "+
		"pass --skip-rows %d if the header is line %d, or --skip-rows %d if it is this one",
		s.where(rows[0].line), s.quote(rows[0]), s.quote(rows[at]), above, above+1, s.linesAbove(rows[0]))
}

func all[T any](items []T, test func(T) bool) bool { return countFunc(items, test) == len(items) }

// findBelowControlLine returns the index of a row that may be the header if the first is a control line, or 0.
func findBelowControlLine(rows []headRow) int {
	first := rows[0]
	for i := 1; i < min(len(rows)-1, MaxTitleRows); i++ {
		row := rows[i]
		fitsFirst := row.count >= len(first.cells) && len(row.cells) <= first.count
		switch {
		case fitsFirst && (i > 1 || first.looksLikeNames()):
			return 0
		case row.couldBeHeader() && mostlyRegular(rows[i:]):
			return i
		}
	}
	return 0
}

// couldBeHeader also allows for a row with another delimiter than the control line above it.
func (row *headRow) couldBeHeader() bool {
	several := row.filled > 1 || strings.ContainsAny(cellOf(row.cells, 0), strings.Join(delimiters, ""))
	return several && row.filled == len(row.cells) && row.flaw == token.NoFlaw && row.looksLikeNames() &&
		!hasLeadingHash(*row) && !slices.ContainsFunc(row.cells, unit.MatchString)
}

// checkControlLine refuses a first row that is plainly not the header of the rows below.
// Where it only may not be, it leaves the remedy for the bad rows that follow.
func (s *sniffer) checkControlLine(rows []headRow) error {
	at := findBelowControlLine(rows)
	if o := &s.settings.options; at == 0 || o.SkipRows != nil || !o.expectsHeader() || o.SkipUnits {
		return nil
	}
	known := s.knownNames()
	if known.in(rows[at]) < known.in(rows[0]) {
		return nil
	}
	above := s.linesAbove(rows[at])
	if !rows[0].looksLikeNames() && typedBelow(rows[at:]) || known.in(rows[at]) > known.in(rows[0]) {
		return fault.BadData("%s: %s looks like a control line above the header; "+
			"pass --skip-rows %d if the header is line %d, or --skip-rows %d if it is this one",
			s.where(rows[0].line), s.quote(rows[0]), above, above+1, s.linesAbove(rows[0]))
	}
	s.layout.laterHeader = above + 1
	return nil
}
