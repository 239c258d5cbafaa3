// Package xlsx is the format of Excel workbooks.
//
// One sheet is streamed as a text.Sheet, so that titles, headers, totals and types are found by
// the code that finds them in CSV.
package xlsx

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/source/textfile"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// Format reads .xlsx and .xlsm files.
type Format struct{}

var (
	_ format.Signed    = Format{}
	_ format.Inferrer  = Format{}
	_ format.Delegator = Format{}
	_ format.Parted    = Format{}
)

// HasSignature looks for a ZIP archive that starts with the parts of a workbook.
func (Format) HasSignature(head []byte) bool {
	has := func(part string) bool { return bytes.Contains(head, []byte(part)) }
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) && (has("xl/workbook.xml") || has("xl/worksheets/"))
}

// Inspect chooses the sheet, and finds what its values need.
func (Format) Inspect(ctx context.Context, in format.Input) (format.Inspection, error) {
	c, err := newConverter(ctx, in)
	if err != nil {
		return format.Inspection{}, err
	}
	found, err := textfile.Conversion{Converter: c}.Inspect(ctx, in)
	found.Part = c.part
	return found, err
}

// PartNamed is that of --sheet.
func (Format) PartNamed(_ string, options text.Options) filepart.Part {
	if options.Sheet == "" {
		return ""
	}
	return filepart.Sheet(options.Sheet)
}

// ListFields lists the columns of the sheet.
func (Format) ListFields(ctx context.Context, in format.Input, visit func(path []string)) error {
	c, err := newConverter(ctx, in)
	if err != nil {
		return err
	}
	return textfile.Conversion{Converter: c}.ListFields(ctx, in, visit)
}

// Delegate gives a column one type across workbooks, CSV and JSON.
func (Format) Delegate() format.Inferrer { return textfile.Format{} }

// Infer is the delegate's.
func (f Format) Infer(files []format.Inspection, known protocol.Type) ([]protocol.Type, error) {
	return f.Delegate().Infer(files, known)
}

// A converter is the textfile.Converter of one sheet.
type converter struct {
	label  string
	size   int64
	budget budget.Budget
	sheet  sheet
	part   filepart.Part
	survey *survey
	notes  []string
	header headerRows
	// book is nil between calls of the format.
	book *workbook
}

func newConverter(ctx context.Context, in format.Input) (_ *converter, err error) {
	c := &converter{label: in.Label, size: in.Size, budget: in.Budget}
	if c.book, err = openWorkbook(in.Content, in.Size, in.Budget); err != nil {
		return nil, err
	}
	options := in.TextOptions
	if options.Sheet != "" {
		err = c.takeSheet(options.Sheet)
	} else {
		err = c.chooseSheet()
	}
	if err == nil {
		err = c.inspect(ctx, options)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// inspect surveys the sheet, and finds its header unless the options say where that is.
func (c *converter) inspect(ctx context.Context, options text.Options) (err error) {
	var t *table
	if options.SkipRows == nil {
		if t, err = c.book.oneTable(c.sheet); err != nil {
			return err
		}
	}
	if c.survey, err = c.book.survey(ctx, c.sheet, t); err != nil {
		return err
	}
	if options.SkipRows == nil && !options.NoHeader && options.Columns == nil {
		if c.header, err = c.survey.findHeader(); err != nil {
			return err
		}
	}
	if c.header.first > 0 && c.survey.structure.titles > 0 {
		c.note("skipped the rows above the table %q, whose header is row %d", t.name, t.top)
	}
	if row := c.header.joins; row > 0 {
		c.note("the header has the rows %d and %d, and each column takes its lower name", row, row+1)
	}
	if stray := c.survey.stray; stray > 0 {
		c.note("column %s is far to the right of the others, and counts as cell %d",
			lettersOf(stray), c.survey.places[stray]+1)
	}
	return nil
}

func (c *converter) note(format string, args ...any) {
	c.notes = append(c.notes, c.label+": "+fmt.Sprintf(format, args...))
}

// takeSheet takes the sheet of a name, and finds out whether chooseSheet would pass it over.
func (c *converter) takeSheet(name string) error {
	sheets := c.book.sheets
	at := slices.IndexFunc(sheets, func(s sheet) bool { return strings.EqualFold(s.name, name) })
	if at < 0 {
		return fault.BadData("it has no sheet %q, but %s; correct --sheet, or leave the file out with --ignore",
			name, listSheets(sheets))
	}
	c.sheet, c.part = sheets[at], filepart.Sheet(sheets[at].name)
	visible, _, _ := c.book.sheetsWithValues() // damage to another sheet does not concern this one
	if len(visible) > 0 && !slices.Contains(visible, c.sheet) {
		c.part = filepart.SideSheet(c.sheet.name)
	}
	return nil
}

func (w *workbook) sheetsWithValues() (visible, hidden []sheet, err error) {
	for _, s := range w.sheets {
		switch isEmpty, err := w.isEmpty(s); {
		case err != nil:
			return nil, nil, err
		case isEmpty:
		case s.hidden:
			hidden = append(hidden, s)
		default:
			visible = append(visible, s)
		}
	}
	return visible, hidden, nil
}

// chooseSheet takes the one visible sheet that has values.
func (c *converter) chooseSheet() error {
	visible, hidden, err := c.book.sheetsWithValues()
	switch {
	case err != nil:
		return err
	case len(visible) > 1:
		return fault.BadData("it has data in the sheets %s; choose one, as with %s",
			listSheets(visible), fault.ValueFlag("--sheet", visible[0].name))
	case len(visible) == 1:
		c.sheet = visible[0]
	case len(hidden) > 0:
		return fault.BadData("it has data only in the hidden %s; to load that, pass %s",
			listSheets(hidden), fault.ValueFlag("--sheet", hidden[0].name))
	default:
		c.sheet = c.book.sheets[0]
	}
	c.part = filepart.Sheet(c.sheet.name)
	if len(hidden) > 0 {
		c.note("read the sheet %s, and not the hidden %s", listSheets(visible), listSheets(hidden))
	}
	return nil
}

func listSheets(sheets []sheet) string {
	names := make([]string, len(sheets))
	for i, s := range sheets {
		names[i] = column.Quote(s.name)
	}
	return strings.Join(names, ", ")
}

func (c *converter) Open(content io.ReaderAt) (_ io.Reader, err error) {
	if c.book == nil {
		if c.book, err = openWorkbook(content, c.size, c.budget); err != nil {
			return nil, err
		}
	}
	rows, err := c.book.openRows(c.sheet)
	rows.zeroIsNoResult = c.book.zeroIsNoResult(c.survey)
	return &sheetText{rows: rows, survey: c.survey, header: c.header}, err
}

func (c *converter) Close() {
	if c.book != nil {
		c.book.strings.close()
		c.book = nil
	}
}

func (c *converter) NonData() map[int64]text.RowKind { return c.survey.structure.nonData }

func (c *converter) Notes() []string { return c.notes }
