package xlsx

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// An area is a range of cells, such as A1:B3.
type area struct{ left, top, right, bottom int }

func areaOf(reference string) area {
	first, last, _ := strings.Cut(reference, ":")
	return area{columnOf(first), rowOf(first), columnOf(last), rowOf(last)}
}

func rowOf(reference string) int {
	row, _ := strconv.Atoi(strings.TrimLeft(reference, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	return row
}

// headerRows is what a workbook says about a sheet's header. The zero value leaves it to be found as in CSV.
type headerRows struct {
	// first is the row of a table's header. The rows above it are left out.
	first int
	// joins is the upper row of a header of two.
	joins int
}

func (s *survey) findHeader() (headerRows, error) {
	if header := s.structure.header(); header > 0 {
		return headerRows{first: header}, nil
	}
	joins, err := s.upperHeader()
	return headerRows{joins: joins}, err
}

// A splitHeader is the signs of a header of two rows: in the upper one, some names are merged down
// over both, and others across a group of the lower one's names.
type splitHeader struct {
	// upper is the first row with several values, and lower has the columns of the next one's.
	upper             int
	lower             map[int]bool
	hasTall, hasGroup bool
	// hasBody says that no blank row follows, as one would a report's title block.
	hasBody bool
}

func (h *splitHeader) addRow(rows *rowReader) {
	switch {
	case h.upper == 0 && len(rows.cells) > 1:
		h.upper, h.lower = rows.number, map[int]bool{}
	case h.upper > 0 && rows.number == h.upper+1:
		for column := range rows.all {
			h.lower[column] = true
		}
	case h.upper > 0 && rows.number == h.upper+2:
		h.hasBody = true
	}
}

func (h *splitHeader) addMerged(a area) {
	if a.top == h.upper {
		h.hasTall = h.hasTall || a.left == a.right && a.bottom == a.top+1
		h.hasGroup = h.hasGroup || a.top == a.bottom && h.lower[a.left] && h.lower[a.right]
	}
}

// upperHeader returns the upper row of a header of two, or 0. Groups alone may also be names that
// span two columns of data. Numbers below tell which, as they do in CSV.
func (s *survey) upperHeader() (row int, _ error) {
	h := s.header
	switch {
	case !h.hasGroup || !h.hasBody:
		return 0, nil
	case h.hasTall:
		return h.upper, nil
	case slices.Max(slices.Collect(maps.Values(s.numbers))) > 0:
		return 0, nil
	}
	return 0, fault.BadData("row %d has cells that are merged across columns, so the next row may be the header; "+
		"if it is, pass --skip-rows %[1]d, and if it is data, --skip-rows %d", h.upper, h.upper-1)
}

// joinNext steps to the next row, whose empty cells take the values of this one.
func (r *rowReader) joinNext() error {
	joined := map[int]string{}
	take := func() {
		for column, spelled := range r.all {
			joined[column] = string(spelled)
		}
	}
	take()
	if err := r.next(); err != nil {
		return err
	}
	take()
	r.cells, r.spelled = r.cells[:0], r.spelled[:0]
	for _, column := range slices.Sorted(maps.Keys(joined)) {
		r.spelled = append(r.spelled, joined[column]...)
		r.cells = append(r.cells, cell{column, len(r.spelled)})
	}
	return nil
}
