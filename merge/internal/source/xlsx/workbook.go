package xlsx

import (
	"encoding/xml"
	"io"
	"path"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// maxListed bounds the sheets, relationships and styles of a workbook. Excel allows 65,490 styles.
const maxListed = 1 << 20

// A workbook holds what is needed to read its sheets.
type workbook struct {
	*container
	rowLimit stream.Limit
	sheets   []sheet
	is1904   bool
	// wantsCalculation says that the writer asks Excel to calculate all formulas on opening.
	wantsCalculation bool
	// mayBeXlsxWriter says that the calculation is of the version that this library states.
	mayBeXlsxWriter bool
	// styles says how each style of cell shows a number.
	styles  []display
	strings sharedStrings
}

type sheet struct {
	name, part string
	hidden     bool
}

// A relationship leads to a part, whose kind is the last word of its type.
type relationship struct{ kind, part string }

type relationships map[string]relationship

func openWorkbook(content io.ReaderAt, size int64, b budget.Budget) (*workbook, error) {
	c, err := openContainer(content, size, b)
	if err != nil {
		return nil, err
	}
	root, err := c.relationshipsOf("/")
	if err != nil {
		return nil, err
	}
	main := root.find("officeDocument")
	if path.Ext(main) == ".bin" {
		return nil, fault.Unreadable("it is a binary .xlsb workbook; save it as .xlsx")
	}
	related, err := c.relationshipsOf(main)
	if err != nil {
		return nil, err
	}
	w := &workbook{container: c, strings: sharedStrings{budget: b}}
	w.rowLimit = stream.NewLimit(b.Record(), b.Expansion())
	if err := w.readSheets(main, related); err != nil {
		return nil, err
	}
	if err := w.readStyles(related.find("styles")); err != nil {
		return nil, err
	}
	if err := w.strings.read(c, related.find("sharedStrings")); err != nil {
		w.strings.close()
		return nil, err
	}
	return w, nil
}

var errNoSheets = fault.Unreadable("it is no Excel workbook, or has no worksheet; save it as .xlsx or CSV")

func relationshipsName(source string) string {
	folder, file := path.Split(source)
	return path.Join(folder, "_rels", file+".rels")
}

func (c *container) relationshipsOf(source string) (relationships, error) {
	folder, name := path.Dir(source), relationshipsName(source)
	if c.parts[name] == nil {
		return nil, errNoSheets
	}
	found := relationships{}
	return found, c.each(name, func(_ *part, e xml.StartElement) error {
		if e.Name.Local == "Relationship" {
			kind := path.Base(attribute(e, "Type"))
			found[attribute(e, "Id")] = relationship{kind, partName(folder, attribute(e, "Target"))}
		}
		return checkListed(len(found))
	})
}

// find returns the part of a kind that a workbook has once, or "".
func (all relationships) find(kind string) string {
	for _, r := range all {
		if r.kind == kind {
			return r.part
		}
	}
	return ""
}

func checkListed(count int) error {
	if count > maxListed {
		return fault.BadData("it has more than the limit of %d sheets or styles; save the sheet as CSV", maxListed)
	}
	return nil
}

// readSheets leaves out those that are charts.
func (w *workbook) readSheets(name string, related relationships) error {
	err := w.each(name, func(_ *part, e xml.StartElement) error {
		switch e.Name.Local {
		case "workbookPr": // an extension has an element of this name too
			w.is1904 = w.is1904 || isSet(e, "date1904")
		case "calcPr":
			w.wantsCalculation = isSet(e, "fullCalcOnLoad")
			w.mayBeXlsxWriter = attribute(e, "calcId") == "124519"
		case "sheet":
			state := attribute(e, "state")
			if r := related[attribute(e, "id")]; r.kind == "worksheet" {
				w.sheets = append(w.sheets, sheet{attribute(e, "name"), r.part, state != "" && state != "visible"})
			}
		}
		return checkListed(len(w.sheets))
	})
	if err == nil && len(w.sheets) == 0 {
		return errNoSheets
	}
	return err
}

func (w *workbook) readStyles(name string) error {
	if name == "" {
		return nil
	}
	custom, section := map[string]display{}, ""
	return w.each(name, func(_ *part, e xml.StartElement) error {
		id := attribute(e, "numFmtId")
		switch element := e.Name.Local; {
		case element == "numFmts", element == "cellXfs", element == "cellStyleXfs", element == "dxfs":
			section = element
		case element == "numFmt" && section == "numFmts":
			custom[id] = displayOf(attribute(e, "formatCode"))
		case element == "xf" && section == "cellXfs":
			shown, isCustom := custom[id]
			if !isCustom {
				shown = builtInDisplay(id)
			}
			w.styles = append(w.styles, shown)
		}
		return checkListed(len(w.styles) + len(custom))
	})
}
