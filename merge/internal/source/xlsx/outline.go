package xlsx

import (
	"cmp"

	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// mostAsides bounds the rows that are known not to be data.
const mostAsides = 1 << 16

// An outline is what a sheet's formulas, tables and merged cells say about its rows.
type outline struct {
	// table spans the sheet's tables. It is nil if there are none.
	table  *table
	asides map[int64]text.Aside
	// titles counts the rows above the table, and widestTitle the values of the fullest.
	titles, widestTitle int
	// sparsest counts the values of the table's emptiest row.
	sparsest int
	// below counts the rows with values under the table.
	below int
	// left and right are the outermost columns with values.
	left, right int
}

func (o *outline) addRow(rows *rowReader) {
	values := len(rows.cells)
	first := rows.cells[0].column
	o.left = min(cmp.Or(o.left, first), first)
	o.right = max(o.right, rows.cells[values-1].column)
	switch {
	case rows.isTotals:
		o.mark(rows.number, text.TotalsRow)
	case o.table == nil:
	case rows.number < o.table.top:
		o.titles++
		o.widestTitle = max(o.widestTitle, values)
	case rows.number <= o.table.bottom:
		o.sparsest = min(cmp.Or(o.sparsest, values), values)
	default:
		o.addBelowTable(rows.number, values)
	}
}

// addBelowTable takes only sparse rows for notes, since a program that appends rows seldom extends the table.
func (o *outline) addBelowTable(row, values int) {
	o.below++
	isApart := row > o.table.bottom+o.below
	if 2*values < o.sparsest || isApart && values < o.sparsest {
		o.mark(row, text.NoteRow)
	}
}

// addMerged takes one cell across all columns for a heading.
func (o *outline) addMerged(a area) {
	if o.left < o.right && a.left <= o.left && a.right >= o.right {
		o.mark(a.top, text.NoteRow)
	}
}

func (o *outline) mark(row int, kind text.Aside) {
	if len(o.asides) < mostAsides {
		o.asides[int64(row)] = kind
	}
}

// header returns the row of the table's header, or 0 if the rows above it may be data.
func (o *outline) header() int {
	t := o.table
	if t == nil || !t.hasHeader || o.titles > text.MaxTitleRows || o.widestTitle >= len(t.columns) {
		return 0
	}
	return t.top
}
