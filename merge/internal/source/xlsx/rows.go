package xlsx

import (
	"bytes"
	"encoding/xml"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

const (
	maxColumn = 16_384
	// maxRow is 16 times Excel's, which other writers do not keep to.
	maxRow = 1 << 24
)

// A rowReader steps through the rows of a sheet that have values.
type rowReader struct {
	book *workbook
	part *part
	// number counts from 1. cells are those with values, spelled one after the other in spelled.
	number  int
	cells   []cell
	spelled []byte
	// isTotals says that a formula of the row adds up the cells above it.
	isTotals bool
	// hasResults holds the columns in which a formula so far has had a result other than 0.
	hasResults map[int]bool
	// zeroIsNoResult, if set, tells the columns in which a formula's 0 is none.
	zeroIsNoResult func(column int) bool
	// onMerged, if set, is shown the merged cells, which are listed after the last row.
	onMerged func(area)

	content content
}

type cell struct {
	// column counts from 1, and end is the offset after the cell's spelling.
	column, end int
}

func (w *workbook) openRows(s sheet) (*rowReader, error) {
	p, err := w.open(s.part)
	return &rowReader{book: w, part: p, hasResults: map[int]bool{}}, err
}

// next returns errEnd after the last row.
func (r *rowReader) next() error {
	r.cells, r.spelled = r.cells[:0], r.spelled[:0]
	for len(r.cells) == 0 {
		start, err := r.part.next()
		switch {
		case start.Name.Local == "row":
			err = r.readRow(start)
		case start.Name.Local == "mergeCell" && r.onMerged != nil:
			r.onMerged(areaOf(attribute(start, "ref")))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// all yields the column and the spelling of each cell of the row.
func (r *rowReader) all(yield func(column int, spelled []byte) bool) {
	start := 0
	for _, c := range r.cells {
		if !yield(c.column, r.spelled[start:c.end]) {
			return
		}
		start = c.end
	}
}

func (r *rowReader) readRow(row xml.StartElement) error {
	number := r.number + 1
	if given := attribute(row, "r"); given != "" {
		number, _ = strconv.Atoi(given)
	}
	if number <= r.number || number > maxRow {
		return damaged("the rows are out of order after row " + strconv.Itoa(r.number))
	}
	r.number, r.isTotals = number, false
	for column := 0; ; {
		token, err := r.part.inside()
		if err != nil {
			return err
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "row" {
			return nil
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "c" {
			if column, err = r.readCell(start, column); err != nil {
				return err
			}
		}
	}
}

func (r *rowReader) readCell(start xml.StartElement, previous int) (column int, err error) {
	column = previous + 1
	if reference := attribute(start, "r"); reference != "" {
		column = columnOf(reference)
	}
	if column <= previous || column > maxColumn {
		return 0, damaged("the cells of row " + strconv.Itoa(r.number) + " are out of order")
	}
	if err := r.part.readContent("c", &r.content); err != nil {
		return 0, err
	}
	before := len(r.spelled)
	r.isTotals = r.isTotals || sumsColumnAbove(r.content.formula, column, r.number)
	if err := r.spell(column, attribute(start, "t"), r.book.displayOf(attribute(start, "s"))); err != nil {
		return 0, err
	}
	if limit := r.book.rowLimit; len(r.spelled) > limit.Record {
		return 0, fault.BadData("row %d is longer than the limit of %s", r.number, limit)
	}
	if len(r.spelled) > before {
		r.cells = append(r.cells, cell{column, len(r.spelled)})
	}
	return column, nil
}

// totalFormula matches the sum or the mean of a range, and what the total row of an Excel table has.
var totalFormula = regexp.MustCompile(
	`^(?:(?:SUM\(|AVERAGE\(|SUBTOTAL\(\d+, ?)\$?([A-Z]+)\$?\d+:\$?([A-Z]+)\$?(\d+)|` +
		`SUBTOTAL\(1\d\d,[\pL\w.]*\[[^@\[\]]+\])\)$`)

func sumsColumnAbove(formula []byte, column, row int) bool {
	if !bytes.HasPrefix(formula, []byte("SU")) && !bytes.HasPrefix(formula, []byte("AV")) {
		return false
	}
	match := totalFormula.FindStringSubmatch(string(formula))
	if match == nil || match[1] == "" {
		return match != nil
	}
	lastRow, _ := strconv.Atoi(match[3])
	return columnOf(match[1]) == column && columnOf(match[2]) == column && lastRow < row
}

// columnOf reads the letters of a reference such as AB12.
func columnOf(reference string) (column int) {
	for _, letter := range []byte(strings.ToUpper(reference)) {
		if letter < 'A' || letter > 'Z' || column > maxColumn {
			break
		}
		column = 26*column + int(letter-'A') + 1
	}
	return column
}

func lettersOf(column int) (letters string) {
	for ; column > 0; column = (column - 1) / 26 {
		letters = string(rune('A'+(column-1)%26)) + letters
	}
	return letters
}

func (w *workbook) displayOf(style string) display {
	at := 0
	if style != "" {
		at, _ = strconv.Atoi(style)
	}
	if at < 0 || at >= len(w.styles) {
		return asNumber
	}
	return w.styles[at]
}

// spell appends the current cell as a text.Sheet has it, or nothing if it is empty.
func (r *rowReader) spell(column int, kind string, shown display) error {
	c := &r.content
	stored := bytes.TrimSpace(c.text)
	isZero := string(stored) == "0"
	if c.hasFormula && len(stored) > 0 && !isZero {
		r.hasResults[column] = true
	}
	switch {
	case c.hasFormula && isZero && r.zeroIsNoResult != nil && r.zeroIsNoResult(column):
		r.spelled = append(r.spelled, text.NoResult...)
	case (kind == "str" || kind == "inlineStr") && c.hasValue:
		r.spelled = text.AppendSheetText(r.spelled, unescape(c.text))
	case len(stored) == 0 && c.hasFormula:
		r.spelled = append(r.spelled, text.NoResult...)
	case len(stored) == 0:
	case kind == "s":
		shared, err := r.book.strings.get(stored)
		if err != nil {
			return err
		}
		r.spelled = text.AppendSheetText(r.spelled, unescape(shared))
	case kind == "b":
		r.spelled = strconv.AppendBool(r.spelled, string(stored) != "0" && !bytes.EqualFold(stored, []byte("false")))
	case kind == "e":
		r.spelled = text.AppendSheetError(r.spelled, string(stored))
	case kind == "d":
		r.spelled = text.AppendSheetText(r.spelled, []byte(spellISO(string(stored), shown)))
	default:
		r.spellNumber(stored, shown)
	}
	return nil
}

func (r *rowReader) spellNumber(stored []byte, shown display) {
	value, err := strconv.ParseFloat(string(stored), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		r.spelled = text.AppendSheetError(r.spelled, "#NUM!")
		return
	}
	if shown == asNumber {
		r.spelled = appendNumber(r.spelled, stored, value)
		return
	}
	if moment := spellSerial(value, shown, r.book.is1904); moment != "" {
		r.spelled = text.AppendSheetText(r.spelled, []byte(moment))
		return
	}
	r.spelled = text.AppendSheetError(r.spelled, text.NoDate+"("+string(stored)+")")
}

func (w *workbook) isEmpty(s sheet) (bool, error) {
	rows, err := w.openRows(s)
	if err == nil {
		err = rows.next()
	}
	if errors.Is(err, errEnd) {
		return true, nil
	}
	return false, err
}
