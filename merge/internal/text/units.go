package text

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

var (
	// unit matches common units and the names of types. Single letters are left out, since they are
	// sizes and grades too.
	unit = regexp.MustCompile(`^(?:\[.+\]|\(\D+\)|[%‰\p{Sc}]|(?:°|deg)[CF]?|` +
		`(?:[^nN/]|\pL{2,3})/\pL{1,3}\^?[23²³]?|[kcm]?m\^?[23²³]|` +
		`[kmµu]g|[kcmµn]m|[mµn]s|m[lL]|[kM]?Hz|[kMG]Wh?|[hkM]?Pa|[kMG]i?B|` +
		`lbs?|oz|ft|mph|ppm|rpm|bar|psi|EUR|USD|GBP|CHF|JPY|` +
		`(?i:pcs|pieces|stk|units?|secs?|seconds|min|minutes|hours|days|years|percent|` +
		`int|integer|float|double|number|yyyy-mm-dd))$`)
	// code matches A1 and X-7, and not m s-1.
	code = regexp.MustCompile(`^[^\s\d]*\d[^\sa-z]*$`)
	// underline is what sqlcmd and sqlplus put under the header.
	underline = regexp.MustCompile(`^-{2,}$`)
)

// takeUnits looks at the row under the header.
func (s *sniffer) takeUnits(row headRow) {
	l := &s.layout
	misfits, typed := l.pattern.misfits(row.cells), row.typedCells()
	hasUnit := slices.ContainsFunc(misfits, func(i int) bool { return unit.MatchString(row.cells[i]) })
	unitless := countFunc(row.cells, func(cell string) bool { return cell == "1" }) // as the unit of a ratio
	switch {
	case l.preamble.isHeader(row.cells) || hasLeadingHash(row) && !hasUnit:
	case countFunc(row.cells, underline.MatchString) == len(l.names) && len(l.names) > 1:
		l.preamble.addTitle(row.cells)
	case s.settings.options.SkipUnits:
		// A file of the batch that has no such row keeps its first one.
		if hasUnit || typed < len(misfits) || typed == 0 && slices.ContainsFunc(row.cells, unit.MatchString) {
			l.preamble.units = l.preamble.remember(row.cells)
		}
	case row.count < l.minCells:
	case hasUnit && (typed == 0 || typed == unitless && len(misfits) > typed),
		typed == 0 && l.pattern.looksLikeUnits(row.cells, misfits),
		len(misfits) > 0 && len(l.names) > 1 && countFunc(row.cells, isDash) == row.filled:
		l.preamble.units = l.preamble.remember(row.cells)
		l.preamble.unitsReason = s.unitsReason(row, misfits)
	}
}

// isDash reports whether a cell says that its column has no unit.
func isDash(cell string) bool { return cell == "-" }

// looksLikeUnits reports whether a row of words stands only above numbers and dates, or has another
// word for each of several.
// Where the table keeps a column as text, a word in it says nothing.
func (p *pattern) looksLikeUnits(cells []string, misfits []int) bool {
	var words []string
	for _, i := range misfits {
		if strings.ContainsFunc(cells[i], unicode.IsLetter) && !scalar.HoldsText(p.columns[i].known) {
			words = append(words, cells[i])
		}
	}
	isLabel := func(word string) bool { return labelOf(word) != noLabel }
	if len(words) == 0 || len(p.columns) == 1 || isPhrase(cells) ||
		slices.ContainsFunc(cells, code.MatchString) || slices.ContainsFunc(words, isLabel) {
		return false
	}
	filled := countFunc(cells, func(cell string) bool { return !isDash(cell) && !p.isNull(cell) })
	return len(words) == filled || len(slices.Compact(words)) > 1
}

func (s *sniffer) unitsReason(row headRow, misfits []int) string {
	reason := s.quote(row) + " looks like a row of units; --skip-units leaves it out"
	if row.filled == len(s.layout.names) {
		reason += fmt.Sprintf(", and --skip-rows %d takes it as the header", s.linesAbove(row))
	}
	if s.layout.pattern.contradictsKnown(row.cells) {
		return reason
	}
	casts := make([]string, len(misfits))
	for at, i := range misfits {
		casts[at] = fault.TypeFlag("--cast", s.settings.knownName(s.layout.columnName(i)), "string")
	}
	return reason + "; if it is data, pass " + strings.Join(casts, " ")
}
