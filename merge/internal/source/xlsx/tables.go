package xlsx

import (
	"encoding/xml"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A table is a range that Excel has been told is one.
type table struct {
	name string
	area
	columns   []string
	hasHeader bool
}

// oneTable returns a sheet's tables as one, or nil if it has none. It refuses those that are not one
// below the other with the same columns, since their rows would be mixed.
func (w *workbook) oneTable(s sheet) (*table, error) {
	if w.parts[relationshipsName(s.part)] == nil {
		return nil, nil
	}
	related, err := w.relationshipsOf(s.part)
	if err != nil {
		return nil, err
	}
	var first *table
	for _, id := range slices.Sorted(maps.Keys(related)) {
		if related[id].kind != "table" {
			continue
		}
		switch t, err := w.readTable(related[id].part); {
		case err != nil:
			return nil, err
		case first == nil:
			first = t
		case t.left != first.left || !slices.Equal(t.columns, first.columns):
			return nil, fault.BadData("the sheet has the table %q in rows %d to %d, and %q in rows %d to %d; "+
				"give each a sheet of its own, or say where the header is: "+
				"--skip-rows %d reads all from row %d on as one table",
				first.name, first.top, first.bottom, t.name, t.top, t.bottom,
				max(first.top, t.top)-1, max(first.top, t.top))
		default:
			first.top, first.bottom = min(first.top, t.top), max(first.bottom, t.bottom)
		}
	}
	return first, nil
}

func (w *workbook) readTable(name string) (*table, error) {
	t := &table{}
	return t, w.each(name, func(_ *part, e xml.StartElement) error {
		switch {
		case e.Name.Local == "table" && t.name == "": // an extension has an element of this name too
			t.name, t.area = attribute(e, "displayName"), areaOf(attribute(e, "ref"))
			t.hasHeader = attribute(e, "headerRowCount") != "0"
		case e.Name.Local == "tableColumn":
			t.columns = append(t.columns, attribute(e, "name"))
		}
		return checkListed(len(t.columns))
	})
}
