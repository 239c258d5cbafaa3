package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// MaxTitleRows is how far down a header is looked for.
const MaxTitleRows = 30

// knownNames holds the folded names of the known columns, former ones too. The zero value knows none.
type knownNames struct {
	folded   map[string]bool
	settings *Settings
}

func (p *Profile) knownNames() knownNames {
	names := knownNames{make(map[string]bool, len(p.known.Fields)), p.settings}
	for _, f := range p.known.Fields {
		for _, name := range reshape.Names(f) {
			names.folded[protocol.FoldName(name)] = true
		}
	}
	return names
}

func (k knownNames) in(row headRow) int {
	count := 0
	for _, cell := range row.cells {
		count += oneIf(len(k.folded) > 0 && k.folded[protocol.FoldName(k.settings.knownName(cell))])
	}
	return count
}

// findHeader returns the index of the header among the rows. That is 0 unless there is good reason.
func (r *splitHead) findHeader(known knownNames) int {
	if len(r.rows) == 0 {
		return 0
	}
	at := r.findBelowTitles(known)
	if later := findBelowParameters(r.rows[at:], known); later.isCertain {
		return at + later.index
	}
	return at
}

func (r *splitHead) findBelowTitles(known knownNames) int {
	var mostFilled, mostKnown int
	for i, row := range r.rows[:min(len(r.rows), MaxTitleRows)] {
		named := known.in(row)
		mostlyKnown := named > mostKnown && 2*named >= row.filled
		switch {
		case mostlyKnown && (i == 0 && named == row.filled || row.filled > mostFilled && r.spans(i)):
			return i
		case i == 0 && r.spans(0) && row.filled > 1 && row.filled >= len(row.cells)-1:
			return 0
		case i > 0 && mostKnown == 0 && row.filled > max(mostFilled, 1) && r.spans(i) && row.looksLikeNames():
			return i * oneIf(r.hasTitle(i))
		}
		mostFilled = max(mostFilled, row.filled)
		mostKnown = max(mostKnown, named*oneIf(row.filled == named))
	}
	return 0
}

// spans reports whether a row is wide enough to name the values of most rows below it.
func (r *splitHead) spans(i int) bool {
	beyond := 0
	for _, row := range r.rows[i+1:] {
		beyond += oneIf(len(row.cells) > len(r.rows[i].cells))
	}
	return 2*beyond < len(r.rows)-i
}

func (row *headRow) looksLikeNames() bool {
	isValue := func(cell string) bool { return scalar.Classify(cell) != scalar.Text && !isYear(cell) }
	return row.filled >= len(row.cells)-1 && !slices.ContainsFunc(row.cells, isValue)
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && year >= 1900 && year <= 2100
}

// hasTitle reports whether the rows above a possible header are not themselves a header with faulty rows below.
func (r *splitHead) hasTitle(header int) bool {
	if rows := r.rows[header:]; !mostlyRegular(rows) || len(rows) == 1 && header > 1 {
		return false
	}
	if r.rows[header].afterBlank {
		return true
	}
	phrases, notes := true, true
	for _, row := range r.rows[:header] {
		text := strings.Join(row.cells, "")
		isPhrase := row.filled == 1 && strings.Contains(text, " ") && r.rows[header].filled > 2
		isNote := row.filled == 1 || row.filled < row.count || row.typedCells() > 0 || strings.Contains(text, ":")
		phrases = phrases && (isPhrase || strings.HasPrefix(text, "#"))
		notes = notes && isNote
	}
	return phrases || notes && typedBelow(r.rows[header:])
}

// mostlyRegular reports whether most rows are as wide as the first.
func mostlyRegular(rows []headRow) bool {
	regular, width := 0, len(rows[0].cells)
	for _, row := range rows {
		regular += oneIf(row.count >= width && len(row.cells) <= width && row.flaw == token.NoFlaw)
	}
	return 3*regular >= 2*len(rows)
}

// classBelow returns the class of all values below a cell of the first row, or Text if they have none in common.
func classBelow(rows []headRow, column int) scalar.Class {
	return new(pattern).commonClass(rows[1:], column)
}

// isText reports whether a cell is neither empty nor a number, date or boolean.
func isText(cell string) bool { return cell != "" && scalar.Classify(cell) == scalar.Text }

// typedBelow reports whether the first row has text above a column of numbers, dates or truth values.
func typedBelow(rows []headRow) bool {
	for i, cell := range rows[0].cells {
		if isText(cell) && !scalar.IsNullWord(cell) && classBelow(rows, i) != scalar.Text {
			return true
		}
	}
	return false
}

// looksLikeData reports whether the first row is like those below it, and so no header.
func looksLikeData(rows []headRow) bool {
	for i, cell := range rows[0].cells {
		class := scalar.Classify(cell)
		if class != scalar.Text && !isYear(cell) && (len(rows) == 1 || class == classBelow(rows, i)) {
			return !typedBelow(rows)
		}
	}
	return false
}

// fitsKnown reports whether a first row of words could be a row of the table, with nothing to mark it as a header.
// The row may be narrower than the table, which has the columns of folders and of other files too.
func (p *Profile) fitsKnown(rows []headRow) bool {
	known := p.knownFromSources()
	first, columns := rows[0], len(known)
	surplus := max(first.count-columns, 0)
	if first.count < 2 || columns == 0 || surplus > 0 && p.settings.options.Ignore == nil || typedBelow(rows) {
		return false
	}
	textColumns := surplus
	for _, f := range known {
		textColumns += oneIf(f.Type.Kind == protocol.String)
	}
	for _, cell := range first.cells {
		if _, cast := p.settings.forced[protocol.FoldName(p.settings.knownName(cell))]; cast {
			return false
		}
		textColumns -= oneIf(isText(cell) && !slices.Contains(p.settings.options.Null, cell))
	}
	return textColumns >= 0
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
