package text

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// noteWords are those with which a note on a table starts.
const noteWords = `(?i:(?:data )?sources?|quellen?|fuente|fonte|bron|(?:foot)?notes?|n\.?b\.?|remarks?|anmerkung(?:en)?|` +
	`legend|disclaimer|(?:last )?updated|(?:report )?(?:generated|exported|printed|prepared|created)(?: (?:on|at|by))?)`

var (
	// markedNote matches a start that hardly any value has.
	markedNote = regexp.MustCompile(`^(?:\*+[\s\p{Ll})]|[†‡©¹²³]|\(?\d\)\s|\[\d\]\s|` + noteWords + `\s?:|` +
		`(?i:(?:generated|exported|printed|prepared) (?:on|at|by|from) |copyright (?:©|\(c\)|\d{4})|` +
		`page \d+ of \d+$|end of (?:report|file|data)$))`)
	// noteHeading matches a word that could be a value too.
	noteHeading = regexp.MustCompile(`^(?:` + noteWords + `|(?i:confidential|provisional))$`)
)

// A footnoteFinder is shown a file's rows in their order, and keeps those at its end that are notes.
// A row that is merely sparse is data, so the first note must also be worded or placed like one.
type footnoteFinder struct {
	pattern *pattern
	notes   []candidate
	// afterBlank says that a blank row is above the next, and isApart that one is above the first note.
	afterBlank, isApart bool
	// These describe the rows of data: the most words in each column, and whether a row starts like a note.
	mostWords []int
	hasMarks  bool
}

// isNote reports whether the next row belongs to a footer, as far as the rows so far tell.
func (f *footnoteFinder) isNote(cells []string) bool {
	afterBlank := f.afterBlank
	f.afterBlank = false
	switch filled := countFilled(cells); {
	case filled == 0:
		return false
	case len(f.notes) > 0 && (filled == 1 && isText(cells[len(cells)-1]) || filled <= 2 && f.isApart):
		return true
	case f.mostWords != nil && f.opensFooter(cells, afterBlank):
		f.isApart = afterBlank || len(f.notes) > 0 && f.isApart
		return true
	}
	f.takeData(cells)
	return false
}

func (f *footnoteFinder) takeData(cells []string) {
	if f.mostWords == nil {
		f.mostWords = make([]int, len(f.pattern.columns))
	}
	for i, cell := range cells[:min(len(cells), len(f.mostWords))] {
		f.mostWords[i] = max(f.mostWords[i], strings.Count(cell, " ")+1)
	}
	first := cells[firstFilled(cells)]
	f.hasMarks = f.hasMarks || strings.HasSuffix(first, ":") || markedNote.MatchString(first)
	f.notes = nil
}

func (f *footnoteFinder) opensFooter(cells []string, afterBlank bool) bool {
	p, column, filled := f.pattern, firstFilled(cells), countFilled(cells)
	first := cells[column]
	if filled > 2 || column >= len(p.columns) || !isText(first) || p.isNull(first) {
		return false
	}
	isMarked, isMisfit := markedNote.MatchString(first), p.isMisfit(column, first)
	standsOut := filled == 1 && column == 0 && len(p.columns) > 1 && p.columns[len(p.columns)-1].full
	isHeading := (afterBlank || standsOut) && noteHeading.MatchString(first) ||
		afterBlank && strings.HasSuffix(first, ":")
	switch {
	case len(p.columns) == 1:
		return !f.hasMarks && (isMarked && (afterBlank || isMisfit) || afterBlank && isMisfit && isPhrase(cells))
	case filled == 2:
		isLabel := strings.HasSuffix(first, ":") || !p.isOrdinary(headRow{cells: cells, count: len(cells), filled: filled})
		return !f.hasMarks && (isMarked && isLabel || isHeading)
	}
	return isMarked && (afterBlank || !f.hasMarks) || isHeading ||
		isMisfit && column == 0 && !strings.ContainsFunc(first, unicode.IsDigit) ||
		f.isProse(first, column, afterBlank)
}

// isProse reports whether a text is a sentence, and longer than the values of its column.
func (f *footnoteFinder) isProse(text string, column int, afterBlank bool) bool {
	const leastWords = 3
	words := strings.Fields(text)
	if afterBlank {
		return len(words) > f.mostWords[column] && (len(words) >= leastWords || strings.Contains(text, ": "))
	}
	isLower := func(word string) bool {
		first, _ := utf8.DecodeRuneInString(word)
		return unicode.IsLower(first)
	}
	return column == 0 && len(words) > 2*f.mostWords[column] && countFunc(words, isLower) >= leastWords
}

// mayEndFootnotes is a test of a file's last row that spares most files the search for them.
func (p *pattern) mayEndFootnotes(row headRow) bool {
	if row.filled > 2 || !slices.ContainsFunc(row.cells, isText) {
		return false
	}
	isSparse := row.filled < len(p.columns) && (row.filled == 1 || p.columns[len(p.columns)-1].full)
	return isSparse || p.hasNote || startsLikeNote(row) || p.misfits(row.cells) != nil
}

func startsLikeNote(row headRow) bool {
	first := cellOf(row.cells, firstFilled(row.cells))
	return markedNote.MatchString(first) || noteHeading.MatchString(first) || strings.HasSuffix(first, ":")
}

func countFilled(cells []string) int {
	return countFunc(cells, func(cell string) bool { return cell != "" })
}
