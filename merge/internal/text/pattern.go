package text

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// patternRows is how many rows show what an ordinary one looks like.
const patternRows = 16

// A pattern is what a file's ordinary rows look like. By it, totals, units and comments are told
// from data.
type pattern struct {
	columns []columnPattern
	// labelColumns are those in which a word such as Total is looked for, besides a row's first cell with text.
	labelColumns []int
	// startsWithHash says that ordinary rows start with #, as order numbers and colours do.
	startsWithHash bool
	// hasNote says that one of the first rows may be a footnote.
	hasNote bool
	nulls   []string
}

type columnPattern struct {
	// class is that of the known type, or else the one that the first values have in common.
	class scalar.Class
	// known is the kind that the table or a cast gives the column, or Void.
	known protocol.Kind
	// full says that none of the first rows leaves the column empty.
	full bool
}

func (s *sniffer) patternOf(rows []headRow) pattern {
	l := &s.layout
	p := pattern{columns: make([]columnPattern, len(l.names)), nulls: s.settings.options.Null}
	p.hasNote = slices.ContainsFunc(rows, func(row headRow) bool { return row.afterBlank && startsLikeNote(row) })
	rows = slices.DeleteFunc(slices.Clone(rows[:min(len(rows), patternRows)]), func(row headRow) bool {
		return row.count < l.minCells || len(row.cells) > len(l.names) ||
			l.preamble.isHeader(row.cells) || l.preamble.namesIn(row.cells) > 0
	})
	p.startsWithHash = 2*countFunc(rows, hasLeadingHash) > len(rows)
	rows = p.ordinaryRows(rows)
	root := rootTarget(s.settings, s.known)
	for i := range p.columns {
		c, target := &p.columns[i], root.child(l.columnName(i))
		c.known, c.class = target.known.Kind, scalar.ClassOf(target.known.Kind)
		if c.class == scalar.Text && !target.forced {
			c.class = p.commonClass(rows, i)
		}
		isEmpty := func(row headRow) bool { return cellOf(row.cells, i) == "" }
		c.full = len(rows) > 0 && !slices.ContainsFunc(rows, isEmpty)
		const mostLabelColumns = 3
		if i > 0 && c.class == scalar.Text && len(p.labelColumns) < mostLabelColumns {
			p.labelColumns = append(p.labelColumns, i)
		}
	}
	return p
}

// ordinaryRows leaves out the rows that may be anything else: comments, headings, units at the top
// and totals at the end.
func (p *pattern) ordinaryRows(rows []headRow) []headRow {
	rows = slices.DeleteFunc(rows, func(row headRow) bool {
		return hasLeadingHash(row) && !p.startsWithHash ||
			len(p.columns) > 1 && isPhrase(row.cells) ||
			slices.ContainsFunc(row.cells, func(cell string) bool { return labelOf(cell) > meanLabel })
	})
	if len(rows) > 1 && (rows[0].typedCells() == 0 || slices.ContainsFunc(rows[0].cells, unit.MatchString)) {
		rows = rows[1:]
	}
	if len(rows) > 2 {
		rows = rows[:len(rows)-1]
	}
	return rows
}

// commonClass returns the class of all of a column's values, or Text if they have none in common.
func (p *pattern) commonClass(rows []headRow, column int) scalar.Class {
	common := scalar.Text
	for _, row := range rows {
		cell := cellOf(row.cells, column)
		if p.isNull(cell) {
			continue
		}
		class := scalar.Classify(cell)
		if class == scalar.Text || common != scalar.Text && class != common {
			return scalar.Text
		}
		common = class
	}
	return common
}

func (p *pattern) isNull(cell string) bool {
	return cell == "" || scalar.IsNullWord(cell) || slices.Contains(p.nulls, cell)
}

func (p *pattern) isTyped(column int) bool {
	return column < len(p.columns) && p.columns[column].class != scalar.Text
}

// isMisfit reports whether a cell has a word where its column has numbers, dates or booleans.
func (p *pattern) isMisfit(column int, cell string) bool {
	return p.isTyped(column) && !p.isNull(cell) && scalar.Classify(cell) == scalar.Text
}

// misfits returns the columns in which a row has such a word.
func (p *pattern) misfits(cells []string) (columns []int) {
	for i, cell := range cells {
		if p.isMisfit(i, cell) {
			columns = append(columns, i)
		}
	}
	return columns
}

// hasGap reports whether a row lacks a value that the first rows all have, other than a number.
func (p *pattern) hasGap(cells []string) bool {
	for i, c := range p.columns {
		if c.full && cellOf(cells, i) == "" && (c.class != scalar.Number || i == 0) {
			return true
		}
	}
	return false
}

// isOrdinary reports whether a row has a cell for each column, is mostly filled, and has nothing out of place.
func (p *pattern) isOrdinary(row headRow) bool {
	return row.count >= len(p.columns) && len(row.cells) <= len(p.columns) && 2*row.filled > len(p.columns) &&
		p.findLabel(row.cells).label == noLabel && p.misfits(row.cells) == nil
}

// isPlainlyData reports whether an ordinary row can be no total or trailer either: it starts with
// a number or date as the others do, has no gap, and goes on with more than numbers.
func (p *pattern) isPlainlyData(row headRow) bool {
	if !p.isOrdinary(row) || !p.isTyped(0) {
		return false
	}
	hasMore := false
	for i, c := range p.columns {
		cell := cellOf(row.cells, i)
		switch class := scalar.Classify(cell); {
		case i > 0 && !c.full && p.isNull(cell):
		case cell == "" || class != c.class && p.isTyped(i):
			return false
		case i > 0 && class != scalar.Number:
			hasMore = true
		}
	}
	return hasMore
}

func hasLeadingHash(row headRow) bool {
	return len(row.cells) > 0 && strings.HasPrefix(row.cells[0], "#")
}

// isPhrase reports whether a row is a few words in its first cell, and nothing else.
func isPhrase(cells []string) bool {
	return len(cells) == 1 && strings.ContainsAny(cells[0], " :") && scalar.Classify(cells[0]) == scalar.Text
}

func cellOf(cells []string, column int) string {
	if column >= len(cells) {
		return ""
	}
	return cells[column]
}

func countFunc[T any](items []T, test func(T) bool) (count int) {
	for _, item := range items {
		count += oneIf(test(item))
	}
	return count
}
