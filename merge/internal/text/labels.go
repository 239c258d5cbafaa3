package text

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// A label is a way in which a cell may announce a row of totals.
type label uint8

const (
	noLabel label = iota
	// meanLabel is "Average", which is a rating too, and phraseLabel "Total North" or "North Total".
	meanLabel
	phraseLabel
	// wordLabel is "Total" alone, and plainLabel a word that means nothing else.
	wordLabel
	plainLabel
)

var labels = func() map[string]label {
	byWord := map[string]label{}
	for kind, words := range map[label]string{
		meanLabel: "average,mean",
		wordLabel: "total,totals,totale,totales,totalt,totaal,sum,summe,gesamt,result,ergebnis,all",
		plainLabel: "subtotal,subtotals,sub-total,sub total,sous-total,grand total,grand totals,total général," +
			"overall result,zwischensumme,gesamtsumme,gesamtergebnis",
	} {
		for word := range strings.SplitSeq(words, ",") {
			byWord[word] = kind
		}
	}
	return byWord
}()

// phraseWords make a label of the phrase that they start or end.
var phraseWords = map[string]bool{"total": true, "totals": true, "subtotal": true, "summe": true, "ergebnis": true}

func labelOf(cell string) label {
	const longest = 80
	if !mayBeLabel(cell) || len(cell) > longest {
		return noLabel
	}
	text := strings.ToLower(strings.Trim(cell, " *:"))
	if found := labels[text]; found != noLabel {
		return found
	}
	first, rest, several := strings.Cut(text, " ")
	last := rest[strings.LastIndexByte(rest, ' ')+1:]
	if several && (phraseWords[strings.TrimSuffix(first, ":")] || phraseWords[last]) {
		return phraseLabel
	}
	return noLabel
}

// labelLetters has a bit for each way in which a label starts or ends, by the first and third byte from that end.
var labelLetters = func() (t struct{ first, third, last, thirdLast [256]uint32 }) {
	mark := func(table *[256]uint32, letter byte, bit int) {
		table[letter] |= 1 << bit
		table[unicode.ToUpper(rune(letter))] |= 1 << bit
	}
	for bit, start := range []string{"tot", "sub", "sou", "sum", "gra", "ges", "zwi", "ave", "mea", "res", "all"} {
		mark(&t.first, start[0], bit)
		mark(&t.third, start[2], bit)
	}
	for bit, end := range []string{"tal", "als", "al:", "al ", "ult", "nis"} {
		mark(&t.last, end[2], bit)
		mark(&t.thirdLast, end[0], bit)
	}
	const indented = 31
	mark(&t.first, ' ', indented)
	mark(&t.first, '*', indented)
	for b := range t.third {
		t.third[b] |= 1 << indented
	}
	return t
}()

// mayBeLabel rules out nearly all cells. It runs for every row, so it does not branch on the text.
func mayBeLabel(cell string) bool {
	t, n := &labelLetters, len(cell)
	return n >= len("all") && t.first[cell[0]]&t.third[cell[2]]|t.last[cell[n-1]]&t.thirdLast[cell[n-3]] != 0
}

// A labelAt is a kind of label in one column.
type labelAt struct {
	label  label
	column int
}

// findLabel returns a row's label, or the zero labelAt.
func (p *pattern) findLabel(cells []string) labelAt {
	first := firstFilled(cells)
	if found := labelOf(cellOf(cells, first)); found != noLabel {
		return labelAt{found, first}
	}
	for _, column := range p.labelColumns {
		if found := labelOf(cellOf(cells, column)); found > meanLabel {
			return labelAt{found, column}
		}
	}
	return labelAt{}
}

func firstFilled(cells []string) (column int) {
	for column < len(cells) && cells[column] == "" {
		column++
	}
	return column
}

// checkTotals refuses a row that is known to be one of totals, and notes one that may be.
// First is the row's first cell with text.
func (s *scanner) checkTotals(first string) {
	switch {
	case s.layout.summaryRows != nil:
		if reason, found := s.layout.summaryRows[s.line]; found {
			s.refuseRecord(reason)
		}
	case s.layout.nonData[s.line] != 0:
		s.summary.labelled = true
	case !s.summary.labelled && s.mayBeSummary(s.csv.Cells, first):
		short := s.csv.Count < s.layout.minCells
		s.summary.labelled = s.layout.pattern.isCandidate(s.trimmedCells(), short)
	}
}

// mayBeSummary is a quick test that every candidate passes.
func (s *scanner) mayBeSummary(cells []token.Cell, first string) bool {
	if len(cells) < s.layout.minCells || mayBeLabel(first) && labelOf(first) != noLabel {
		return true
	}
	for _, i := range s.layout.pattern.labelColumns {
		if i >= len(cells) {
			break
		}
		if text := s.csv.Text(cells[i]); mayBeLabel(text) && labelOf(text) != noLabel {
			return true
		}
	}
	if len(cells) == 1 {
		return strings.HasPrefix(first, "(")
	}
	return s.csv.Text(cells[1]) == "" && s.csv.Text(cells[len(cells)-1]) == "" && s.firstText(cells[1:]) == ""
}

// isCandidate reports whether a row has a label of totals, or is a heading or a footnote.
// A product called "Total Care" in a row that is otherwise ordinary is not worth a second pass.
func (p *pattern) isCandidate(cells []string, short bool) bool {
	switch at := p.findLabel(cells); at.label {
	case noLabel:
		return p.isNote(cells, short)
	case meanLabel:
		return short || p.isMisfit(at.column, cells[at.column])
	case phraseLabel:
		return p.hasGap(cells) || p.misfits(cells) != nil || !p.hasOwnText(cells, at.column, nil)
	}
	return true
}

// rowCount is how psql and sqlcmd end their output.
var rowCount = regexp.MustCompile(`^\(\d+ rows?( affected)?\)$`)

// isNote reports whether a row is a heading or a footnote, such as "2 rows selected".
// A short row without these signs may be the last of a file that was cut off.
func (p *pattern) isNote(cells []string, short bool) bool {
	switch {
	case len(cells) == 0:
		return false
	case len(p.columns) == 1:
		return rowCount.MatchString(cells[0])
	case p.isMisfit(0, cells[0]):
		return short || isPhrase(cells)
	}
	return short && isPhrase(cells) && strings.ContainsAny(cells[0], ":(0123456789")
}

// hasOwnText reports whether a row has text right of its label that says something new, as a row of data would.
func (p *pattern) hasOwnText(cells []string, labelColumn int, above []string) bool {
	for i := labelColumn + 1; i < len(cells); i++ {
		cell := cells[i]
		_, isAmount := scalar.ParseAmount(cell)
		filler := p.isNull(cell) || cell == "-" || strings.EqualFold(cell, "all") || labelOf(cell) != noLabel
		if !isAmount && !filler && !repeats(cells, i, above) {
			return true
		}
	}
	return false
}

// repeats reports whether a cell is the same as the one above it.
func repeats(cells []string, column int, above []string) bool {
	return column < len(above) && cells[column] == strings.TrimSpace(above[column])
}

// mayBeFooter reports whether a last row may be a footnote, or totals in another language or without a label.
func (l *layout) mayBeFooter(raw string) bool {
	rows := readHead(raw, true, l.dialect).rows
	if len(rows) == 0 {
		return false
	}
	if l.pattern.mayEndFootnotes(rows[0]) {
		return true
	}
	cells := rows[0].cells
	return len(l.names) > 1 && (cellOf(cells, 0) == "" || l.pattern.hasUnusualStart(cells)) && rows[0].typedCells() > 0
}

// lacksText reports whether a row leaves a column of text empty before its last value.
func (p *pattern) lacksText(cells []string) bool {
	for i, cell := range cells {
		if cell == "" && !p.isTyped(i) {
			return true
		}
	}
	return false
}

func (p *pattern) hasUnusualStart(cells []string) bool {
	first := cellOf(cells, 0)
	rollup := first == "NULL" && p.columns[0].full
	return len(p.columns) > 1 && (p.isMisfit(0, first) || rollup || p.hasGap(cells))
}
