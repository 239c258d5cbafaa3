package xlsx

import (
	"cmp"

	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// mostNonData bounds the rows that are known not to be data.
const mostNonData = 1 << 16

// A structure is what a sheet's formulas, tables and merged cells say about its rows.
type structure struct {
	// table spans the sheet's tables. It is nil if there are none.
	table   *table
	nonData map[int64]text.RowKind
	// titles counts the rows above the table, and widestTitle the values of the fullest.
	titles, widestTitle int
	// sparsest counts the values of the table's emptiest row.
	sparsest int
	// below counts the rows with values under the table.
	below int
	// left and right are the outermost columns with values.
	left, right int
}

func (s *structure) addRow(rows *rowReader) {
	values := len(rows.cells)
	first := rows.cells[0].column
	s.left = min(cmp.Or(s.left, first), first)
	s.right = max(s.right, rows.cells[values-1].column)
	switch {
	case rows.isTotals:
		s.mark(rows.number, text.TotalsRow)
	case s.table == nil:
	case rows.number < s.table.top:
		s.titles++
		s.widestTitle = max(s.widestTitle, values)
	case rows.number <= s.table.bottom:
		s.sparsest = min(cmp.Or(s.sparsest, values), values)
	default:
		s.addBelowTable(rows.number, values)
	}
}

// addBelowTable takes only sparse rows for notes, since a program that appends rows seldom extends the table.
func (s *structure) addBelowTable(row, values int) {
	s.below++
	isApart := row > s.table.bottom+s.below
	if 2*values < s.sparsest || isApart && values < s.sparsest {
		s.mark(row, text.NoteRow)
	}
}

// addMerged takes one cell across all columns for a heading.
func (s *structure) addMerged(a area) {
	if s.left < s.right && a.left <= s.left && a.right >= s.right {
		s.mark(a.top, text.NoteRow)
	}
}

func (s *structure) mark(row int, kind text.RowKind) {
	if len(s.nonData) < mostNonData {
		s.nonData[int64(row)] = kind
	}
}

// header returns the row of the table's header, or 0 if the rows above it may be data.
func (s *structure) header() int {
	t := s.table
	if t == nil || !t.hasHeader || s.titles > text.MaxTitleRows || s.widestTitle >= len(t.columns) {
		return 0
	}
	return t.top
}
