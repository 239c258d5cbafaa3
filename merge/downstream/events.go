package downstream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// WriteEvents writes a JSON line for each changed row, in the order of the commits. Each write
// holds whole lines, except that one of over 1 MiB comes in pieces. The name is the events'
// "table", and defaults to that of the table's folder. A range whose changes cannot all be known is
// refused before anything is written.
func WriteEvents(
	ctx context.Context, w io.Writer, table *lake.Snapshot, name string, r Range,
) (Summary, error) {
	summary := Summary{From: r.From}
	p := &plan{Range: r, table: table}
	if err := p.read(ctx); err != nil {
		return summary, merge.Classify(err)
	}
	e := &eventWriter{w: w}
	e.lines = rowtext.NewWriter(writeBytes+longLine, e.send)
	quotedName := rowtext.AppendString(nil, cmp.Or(name, path.Base(table.Table().Location().Path)))
	err := p.each(ctx, func(c *commit, files *fileQueue) error {
		e.shared = fmt.Sprintf(`","table":%s,"version":%d,"timestamp":"%s","key":`,
			quotedName, c.version, c.time.Format("2006-01-02T15:04:05.000Z"))
		return c.read(ctx, files, p.shares, &summary, e.write)
	})
	return summary, merge.Classify(err)
}

const (
	// writeBytes is how many bytes of lines are gathered for one write.
	writeBytes = 64 << 10
	// longLine is the length up to which a line is never cut.
	longLine = 1 << 20
)

type eventWriter struct {
	w io.Writer
	// shared is the part of a line that is the same for all of a commit's events.
	shared string
	lines  *rowtext.Writer
	// err is that of the first write that failed.
	err error
}

func (e *eventWriter) send(text []byte) {
	if e.err == nil {
		_, e.err = e.w.Write(text)
	}
}

func (e *eventWriter) write(c change) error {
	old, err := c.schema.columns(c.old)
	if err != nil {
		return err
	}
	data, err := c.schema.columns(c.new)
	if err != nil {
		return err
	}
	keyed := forChange(c, data, data, old)
	var key []*rowtext.Column
	for _, path := range c.schema.key {
		if path != nil { // else the rows are of a replaced schema, which lacks the column
			key = append(key, rowtext.Find(c.schema.rowType, keyed, path, reshape.Spell(c.schema.rowType, path)))
		}
	}
	opening := `{"operation":"` + forChange(c, "INSERT", "UPDATE", "DELETE") + e.shared
	rows := c.rows().Rows
	for row := 0; row < rows && e.err == nil; row++ {
		e.member(opening, key, row)
		e.member(`,"data":`, data, row)
		e.member(`,"oldData":`, old, row)
		e.lines.Literal("}\n")
		if e.lines.Len() >= writeBytes || row == rows-1 {
			e.send(e.lines.Take())
		}
	}
	return e.err
}

// member writes a row, or null, after the text that leads up to it.
func (e *eventWriter) member(before string, columns []*rowtext.Column, row int) {
	e.lines.Literal(before)
	if columns == nil {
		e.lines.Literal("null")
	} else {
		e.lines.Object(columns, row)
	}
}

func (s *tableSchema) columns(batch *column.Batch) ([]*rowtext.Column, error) {
	if batch == nil {
		return nil, nil
	}
	return rowtext.Columns(s.rowType, batch)
}
