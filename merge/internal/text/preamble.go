package text

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A preamble is a file's titles, header and row of units. They come again wherever files were
// concatenated.
type preamble struct {
	header, units []string
	// titles are the rows above the header, and a line of dashes under it.
	titles [][]string
	// names holds the header's, in lower case.
	names map[string]bool
	// unitsReason says why a row of units is bad. It is empty if such a row is to be skipped.
	unitsReason string
	// starts has a bit for the length of each of their cells, by its first byte. It rules out nearly all other rows.
	starts [64]uint64
}

// slotOf tells apart the printable bytes of ASCII, whatever their case.
func slotOf(first byte) byte { return first&0x40>>1 | first&0x1f }

func (t *preamble) setHeader(cells []string) {
	// A header of numbers, as pandas writes by default, cannot be told from a row.
	if !slices.ContainsFunc(cells, isText) {
		return
	}
	t.header, t.names = t.remember(cells), map[string]bool{}
	for _, name := range t.header {
		t.names[strings.ToLower(name)] = name != ""
	}
}

func (t *preamble) remember(cells []string) []string {
	kept := make([]string, len(cells))
	for i, cell := range cells {
		kept[i] = strings.Clone(cell)
		if cell != "" {
			t.starts[slotOf(cell[0])] |= 1 << (len(cell) % 64)
		}
	}
	return kept
}

func (t *preamble) addTitle(cells []string) { t.titles = append(t.titles, t.remember(cells)) }

// mayStart reports whether a row whose first cell with text is this one may be the header or the units.
func (t *preamble) mayStart(text string) bool {
	const byteOrderMark = 0xef
	if text[0] == ' ' || text[0] == byteOrderMark || text[len(text)-1] == ' ' {
		text = bareName(text)
		if text == "" {
			return true
		}
	}
	return t.starts[slotOf(text[0])]&(1<<(len(text)%64)) != 0
}

// bareName trims a cell. Behind the byte order mark of a concatenated file, its quotes were not taken for such.
func bareName(text string) string {
	if strings.HasPrefix(text, "\ufeff") {
		return strings.Trim(trimName(text), `"`)
	}
	return trimName(text)
}

func (t *preamble) isHeader(cells []string) bool { return sameCells(t.header, cells) }

func sameCells(want, cells []string) bool {
	if len(want) == 1 { // one word in another case is as likely a value
		return len(cells) == 1 && bareName(cells[0]) == want[0]
	}
	same := func(a, b string) bool { return strings.EqualFold(a, bareName(b)) }
	return want != nil && slices.EqualFunc(want, cells, same)
}

// skipsPreamble reports whether the row is the header or the units again, and is to be skipped. It may
// refuse the row instead.
func (s *scanner) skipsPreamble() bool {
	t, cells := s.layout.preamble, s.trimmedCells()
	switch {
	case t.isHeader(cells) && !s.csv.Overflow:
		s.summary.headers++
		return true
	case slices.ContainsFunc(t.titles, func(title []string) bool { return sameCells(title, cells) }):
		s.summary.titles++
		return true
	case sameCells(t.units, cells) && t.unitsReason == "":
		s.summary.unitRows++
		return true
	case sameCells(t.units, cells):
		s.refuseRecord(t.unitsReason)
	case s.layout.findsTotals && s.isOtherHeader(cells):
		s.fatal = fault.BadData("%s: %s is a header with other columns than the first, "+
			"so the rows below it do not match that; "+
			"split the file there, or pass --skip-footer 0 to say that every row is data",
			locate(s.file, s.line, ""), column.Quote(s.raw))
	}
	return false
}

// isOtherHeader reports whether a row has the header's names in another order, or half of them and does not fit.
func (s *scanner) isOtherHeader(cells []string) bool {
	named := s.layout.preamble.namesIn(cells)
	if named > 1 && (named == len(cells) || s.isMalformed()) {
		return true
	}
	return named > 0 && len(cells) > 1 && s.layout.pattern.misfits(cells) != nil
}

// namesIn counts the header's names in a row, if they are at least half of it and it could be a header at all.
func (t *preamble) namesIn(cells []string) int {
	named := countFunc(cells, func(cell string) bool { return t.names[strings.ToLower(bareName(cell))] })
	row := headRow{cells: cells}
	if 2*named < len(cells) || row.typedCells() > 0 || hasRepeat(cells) {
		return 0
	}
	return named
}

func hasRepeat(cells []string) bool {
	folded := make(map[string]bool, len(cells))
	for _, cell := range cells {
		folded[strings.ToLower(cell)] = true
	}
	return len(folded) < len(cells)
}
