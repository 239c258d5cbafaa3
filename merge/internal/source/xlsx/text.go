package xlsx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// widestGap is the most empty columns that are kept between two with values. A wider gap is
// closed, or one stray cell would add thousands of empty ones to each row.
const widestGap = 64

// A survey is what one pass finds in a sheet.
type survey struct {
	// numbers counts those of each column that has values, less those that were typed as text.
	numbers map[int]int
	// places gives the cell of each such column in a line of width cells, from 0.
	places map[int]int
	width  int
	// stray is the first column that follows a gap which was closed, or 0.
	stray int
	// hasResults is the rowReader's.
	hasResults map[int]bool
	header     splitHeader
	structure  structure
}

var (
	// numberAsText also matches infinity as pandas writes it.
	numberAsText = regexp.MustCompile(`^"-?((0|[1-9]\d{0,14})(\.\d+)?|inf)"$`)
	// mayBeThousands has two readings, as 1.250 does.
	mayBeThousands = regexp.MustCompile(`^"-?[1-9]\d{0,2}\.\d{3}"$`)
)

func isNumberAsText(spelled []byte) bool {
	return spelled[0] == '"' && (startsNumber(spelled[1]) || spelled[1] == 'i') &&
		numberAsText.Match(spelled) && !mayBeThousands.Match(spelled)
}

func startsNumber(b byte) bool { return b == '-' || '0' <= b && b <= '9' }

func (s *survey) add(rows *rowReader) {
	for column, spelled := range rows.all {
		change := 0
		if startsNumber(spelled[0]) {
			change = 1
		} else if isNumberAsText(spelled) && !bytes.HasSuffix(spelled, []byte(`inf"`)) {
			change = -1
		}
		s.numbers[column] += change
	}
	s.header.addRow(rows)
	s.structure.addRow(rows)
}

func (s *survey) addMerged(a area) {
	s.header.addMerged(a)
	s.structure.addMerged(a)
}

// survey reads a whole sheet, since the dimension that it states is often wrong.
func (w *workbook) survey(ctx context.Context, s sheet, t *table) (*survey, error) {
	rows, err := w.openRows(s)
	found := &survey{numbers: map[int]int{}, hasResults: rows.hasResults}
	found.structure = structure{table: t, nonData: map[int64]text.RowKind{}}
	rows.onMerged = found.addMerged
	for err == nil {
		err = cmp.Or(rows.next(), ctx.Err())
		if err == nil {
			found.add(rows)
		}
	}
	if !errors.Is(err, errEnd) {
		return nil, err
	}
	found.placeColumns()
	if found.width > text.MaxColumns {
		return nil, fault.BadData("the sheet is wider than the limit of %d columns; split it", text.MaxColumns)
	}
	return found, nil
}

func (s *survey) placeColumns() {
	s.places = make(map[int]int, len(s.numbers))
	columns := slices.Sorted(maps.Keys(s.numbers))
	for i, column := range columns {
		if gap := column - columns[max(i-1, 0)] - 1; gap > widestGap {
			s.stray = cmp.Or(s.stray, column)
		} else {
			s.width += max(gap, 0)
		}
		s.places[column] = s.width
		s.width++
	}
}

// zeroIsNoResult tells the columns whose formulas have the 0 that XlsxWriter saves in place of a result.
// That library takes a result for each formula, so some columns may have them and others not.
func (w *workbook) zeroIsNoResult(s *survey) func(column int) bool {
	return func(column int) bool {
		return w.wantsCalculation && (len(s.hasResults) == 0 || w.mayBeXlsxWriter && !s.hasResults[column])
	}
}

// A sheetText reads a sheet as a text.Sheet.
type sheetText struct {
	rows   *rowReader
	survey *survey
	header headerRows
	// lines counts those that have been made, and pending holds what is unread of them.
	lines   int
	pending bytes.Buffer
	err     error
}

func (t *sheetText) Read(p []byte) (int, error) {
	if t.pending.Len() == 0 && t.err == nil {
		t.err = t.rows.next()
		for t.err == nil && t.rows.number < t.header.first {
			t.err = t.rows.next()
		}
		if t.err == nil && t.rows.number == t.header.joins {
			t.err = t.rows.joinNext()
		}
		if t.err == nil {
			t.writeRow()
		}
	}
	if errors.Is(t.err, errEnd) {
		return 0, io.EOF
	}
	if t.err != nil {
		return 0, t.err
	}
	return t.pending.Read(p)
}

func (t *sheetText) writeRow() {
	t.repeat('\n', t.rows.number-1-t.lines)
	t.lines = t.rows.number
	previous := 0
	for column, spelled := range t.rows.all {
		if isNumberAsText(spelled) && t.survey.numbers[column] > 0 {
			spelled = spelled[1 : len(spelled)-1] // a few such cells do not make a column of numbers text
		}
		place := t.survey.places[column]
		t.repeat(',', place-previous)
		t.pending.Write(spelled)
		previous = place
	}
	t.repeat(',', t.survey.width-1-previous)
	t.pending.WriteByte('\n')
}

func (t *sheetText) repeat(b byte, count int) {
	for range count {
		t.pending.WriteByte(b)
	}
}
