package export

import (
	"bufio"
	"bytes"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// longText is the length past which the text of a row or a cell is written in pieces.
const longText = 64 << 10

type jsonLayout struct {
	out               *bufio.Writer
	text              *rowtext.Writer
	elements, started bool
}

func newJSON(out *bufio.Writer, elements bool) layout {
	text := rowtext.NewWriter(longText, func(piece []byte) { _, _ = out.Write(piece) })
	return &jsonLayout{out: out, text: text, elements: elements}
}

func (l *jsonLayout) row(columns []*rowtext.Column, row int) {
	switch {
	case l.elements && l.started:
		l.text.Literal(",\n")
	case l.elements:
		l.text.Literal("\n")
	}
	l.started = true
	l.text.Object(columns, row)
	if !l.elements {
		l.text.Literal("\n")
	}
	_, _ = l.out.Write(l.text.Take())
}

func (l *jsonLayout) end() {}

// csvLayout writes a null as nothing and an empty string as "", which encoding/csv cannot.
type csvLayout struct {
	out                   *bufio.Writer
	schema                protocol.Type
	terminal, spreadsheet bool

	// text gathers the current cell. isLong says that a piece of that has been written.
	text   *rowtext.Writer
	kind   protocol.Kind
	isLong bool
}

func newCSV(out *bufio.Writer, schema protocol.Type, terminal, spreadsheet bool) layout {
	l := &csvLayout{out: out, schema: schema, terminal: terminal, spreadsheet: spreadsheet}
	l.text = rowtext.NewWriter(longText, l.piece)
	if spreadsheet {
		l.write(byteOrderMark)
	}
	for i, field := range schema.Fields {
		l.startCell(i, protocol.String)
		l.text.Literal(field.Name)
		l.endCell()
	}
	l.write("\n")
	return l
}

func (l *csvLayout) write(text string) { _, _ = l.out.WriteString(text) }

func (l *csvLayout) row(columns []*rowtext.Column, row int) {
	for i, c := range columns {
		l.startCell(i, l.schema.Fields[i].Type.Kind)
		if !c.IsNull(row) {
			l.text.Text(c, row)
			l.endCell()
		}
	}
	l.write("\n")
}

func (l *csvLayout) startCell(i int, kind protocol.Kind) {
	if i > 0 {
		l.write(",")
	}
	l.kind, l.isLong = kind, false
}

// piece writes a part of a long cell. That is always quoted, since its end is not known yet.
func (l *csvLayout) piece(piece []byte) {
	if !l.isLong {
		l.write(`"`)
	}
	l.writeQuoted(l.spell(piece))
	l.isLong = true
}

func (l *csvLayout) endCell() {
	text := l.spell(l.text.Take())
	if !l.isLong && !needsQuotes(text) {
		_, _ = l.out.Write(text)
		return
	}
	if !l.isLong {
		l.write(`"`)
	}
	l.writeQuoted(text)
	l.write(`"`)
}

func needsQuotes(text []byte) bool {
	// A spreadsheet may split at semicolons and tabs too, and run what follows one.
	return len(text) == 0 || len(bytes.TrimSpace(text)) < len(text) || bytes.ContainsAny(text, ",;\t\"\r\n")
}

// writeQuoted writes text that stands between quotes.
func (l *csvLayout) writeQuoted(text []byte) {
	if bytes.IndexByte(text, '"') >= 0 {
		text = bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))
	}
	_, _ = l.out.Write(text)
}

func (l *csvLayout) spell(text []byte) []byte {
	if l.spreadsheet && !l.isLong { // what guards a long cell depends on its start alone
		text = []byte(spreadsheetCell(l.kind, string(text)))
	}
	if l.terminal {
		text = []byte(console.Escape(string(text)))
	}
	return text
}

func (l *csvLayout) end() {}
