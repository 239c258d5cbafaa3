// Package export writes a table's rows in the formats of the scan command.
package export

import (
	"bufio"
	"io"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Format is a way of writing rows.
type Format string

// The formats. JSONElements is JSON Lines with commas between the rows, for use inside an array.
// CSV fails with ErrFormula where RawCSV writes a formula. Spreadsheet is CSV in which text
// stays text when a spreadsheet opens it.
const (
	Table        Format = "table"
	JSONLines    Format = "jsonl"
	CSV          Format = "csv"
	Parquet      Format = "parquet"
	JSONElements Format = "elements"
	RawCSV       Format = "raw"
	Spreadsheet  Format = "spreadsheet"
)

// A Writer streams rows.
type Writer interface {
	// Write writes the first rows of a batch, and does not keep it.
	Write(batch *column.Batch, rows int) error
	// Close writes what is left, and leaves the destination open.
	Close() error
}

// Options say where a Writer writes, and with what.
type Options struct {
	// Terminal has the control characters of CSV escaped, as the other text formats always do.
	Terminal bool
	// RowGroup is the memory in which Parquet's rows are gathered.
	RowGroup datafile.Scratch
}

// NewWriter returns a writer of rows of a schema.
func NewWriter(w io.Writer, format Format, schema protocol.Type, options Options) (Writer, error) {
	out := bufio.NewWriterSize(w, 256<<10)
	text := &textWriter{out: out, schema: schema}
	switch format {
	case Parquet:
		return newParquetWriter(out, schema, options.RowGroup)
	case CSV:
		text.layout = newCSV(out, schema, options.Terminal, false)
		return refuseFormulas(text, schema)
	case RawCSV, Spreadsheet:
		text.layout = newCSV(out, schema, options.Terminal, format == Spreadsheet)
	case Table:
		text.layout = newTable(out, schema)
	default:
		text.layout = newJSON(out, format == JSONElements)
	}
	return text, nil
}

// A layout writes rows as text. It leaves write errors to its buffered writer, which keeps them.
type layout interface {
	// row writes the next row.
	row(columns []*rowtext.Column, row int)
	end()
}

type textWriter struct {
	out    *bufio.Writer
	schema protocol.Type
	layout layout
}

func (w *textWriter) Write(batch *column.Batch, rows int) error {
	columns, err := rowtext.Columns(w.schema, batch)
	if err != nil {
		return err
	}
	for row := range rows {
		w.layout.row(columns, row)
	}
	return w.out.Flush()
}

func (w *textWriter) Close() error {
	w.layout.end()
	return w.out.Flush()
}
