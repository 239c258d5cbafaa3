package export

import (
	"bufio"
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const pageRows, pageBytes = 1000, 16 << 20

// longCell stands in a line for a cell that is too long to hold. No escaped text has it, and like
// that cell it is too wide to be aligned.
var longCell = strings.Repeat("\x00", 100)

// tableLayout aligns a page of rows at a time, so that it can stream. Columns only ever grow.
type tableLayout struct {
	out   *bufio.Writer
	grid  console.Grid
	page  [][]string
	bytes int

	// text spells a cell, and gives a long one to onPiece.
	text    *rowtext.Writer
	onPiece func([]byte)
}

func newTable(out *bufio.Writer, schema protocol.Type) layout {
	l := &tableLayout{out: out}
	// A row is held whole only if it fits a page.
	longest := min(max(pageBytes/max(len(schema.Fields), 1), 1<<10), longText)
	l.text = rowtext.NewWriter(longest, func(piece []byte) { l.onPiece(piece) })
	header := make([]string, len(schema.Fields))
	for i, f := range schema.Fields {
		header[i] = console.Escape(f.Name)
		l.grid.Right = append(l.grid.Right, f.Type.Kind.IsNumeric())
	}
	l.add(header)
	return l
}

func (l *tableLayout) row(columns []*rowtext.Column, row int) {
	const null = "null"
	cells := make([]string, len(columns))
	var long []*rowtext.Column
	var isLong bool
	l.onPiece = func([]byte) { isLong = true }
	for i, c := range columns {
		if c.IsNull(row) {
			cells[i] = null
			continue
		}
		isLong = false
		l.text.Text(c, row)
		switch text := string(l.text.Take()); {
		case isLong:
			cells[i], long = longCell, append(long, c)
		case text == null || isEmptyOrPadded(text):
			cells[i] = strconv.Quote(text)
		default:
			cells[i] = console.Escape(text)
		}
	}
	if long == nil {
		l.add(cells)
		return
	}
	l.grid.Fit(cells...)
	l.end()
	for i, between := range strings.Split(l.grid.Line(cells...)+"\n", longCell) {
		_, _ = l.out.WriteString(between)
		if i < len(long) {
			l.writeLong(long[i], row)
		}
	}
}

// isEmptyOrPadded reports whether text is empty or has space at an end.
func isEmptyOrPadded(text string) bool { return text == "" || strings.TrimSpace(text) != text }

// eachPiece shows a cell's text in pieces, none of them empty.
func (l *tableLayout) eachPiece(c *rowtext.Column, row int, visit func([]byte)) {
	l.onPiece = visit
	l.text.Text(c, row)
	if rest := l.text.Take(); len(rest) > 0 {
		visit(rest)
	}
}

// writeLong writes a long cell as a short one is written. Its end decides on the quotes at its
// start, so it is spelled twice.
func (l *tableLayout) writeLong(c *rowtext.Column, row int) {
	var started, spaceFirst, spaceLast bool
	l.eachPiece(c, row, func(piece []byte) {
		if !started {
			started, spaceFirst = true, len(bytes.TrimLeftFunc(piece, unicode.IsSpace)) < len(piece)
		}
		spaceLast = len(bytes.TrimRightFunc(piece, unicode.IsSpace)) < len(piece)
	})
	if !spaceFirst && !spaceLast {
		l.eachPiece(c, row, func(piece []byte) { _, _ = l.out.WriteString(console.Escape(string(piece))) })
		return
	}
	_ = l.out.WriteByte('"')
	l.eachPiece(c, row, func(piece []byte) {
		quoted := strconv.Quote(string(piece))
		_, _ = l.out.WriteString(quoted[1 : len(quoted)-1])
	})
	_ = l.out.WriteByte('"')
}

func (l *tableLayout) add(cells []string) {
	const cellOverhead = 16
	l.grid.Fit(cells...)
	l.page = append(l.page, cells)
	for _, cell := range cells {
		l.bytes += len(cell) + cellOverhead
	}
	if len(l.page) > pageRows || l.bytes > pageBytes {
		l.end()
	}
}

func (l *tableLayout) end() {
	for _, cells := range l.page {
		_, _ = l.out.WriteString(l.grid.Line(cells...))
		_ = l.out.WriteByte('\n')
	}
	l.page, l.bytes = nil, 0
}
