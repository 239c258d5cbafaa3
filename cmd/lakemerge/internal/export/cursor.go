package export

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A cursor spells the values of one field, in order. The Arrow array tells where the nulls and lists
// are; a leaf's values come from its vector, so that they are spelled as everywhere else.
type cursor struct {
	protocol.Field
	shape    arrow.Array
	children []*cursor
	values   *column.Values
	next     int
}

// newCursors returns a cursor for each field of a type, and takes their leaves off the front of vectors.
func newCursors(t protocol.Type, shapeOf func(int) arrow.Array, vectors *[]column.Vector) []*cursor {
	cursors := make([]*cursor, len(t.Fields))
	for i, f := range t.Fields {
		c := &cursor{Field: f, shape: shapeOf(i)}
		switch shape := c.shape.(type) {
		case *array.Struct:
			c.children = newCursors(f.Type, shape.Field, vectors)
		case *array.Map:
			c.children = newCursors(f.Type, shape.ListValues().(*array.Struct).Field, vectors)
		case *array.List:
			c.children = newCursors(f.Type, func(int) arrow.Array { return shape.ListValues() }, vectors)
		}
		if len(c.children) == 0 {
			c.values, *vectors = &(*vectors)[0].Values, (*vectors)[1:]
		}
		cursors[i] = c
	}
	return cursors
}

func (c *cursor) isNull(at int) bool { return c.Type.Kind == protocol.Void || c.shape.IsNull(at) }

// text spells a value that is not null, and a nested one as JSON.
func (c *cursor) text(at int) string {
	if c.Type.IsNested() {
		return string(c.appendJSON(nil, at))
	}
	text := column.Format(c.Type, c.values, c.next)
	c.next++
	if isFloat(c.Type) && !strings.ContainsAny(text, ".eNI") {
		text += ".0" // so that a reader does not take the column for integers
	}
	return text
}

func isFloat(t protocol.Type) bool { return t.Kind == protocol.Float || t.Kind == protocol.Double }

func isNumber(t protocol.Type) bool { return t.Kind >= protocol.Byte && t.Kind <= protocol.Decimal }

func (c *cursor) appendJSON(out []byte, at int) []byte {
	switch {
	case c.isNull(at):
		return append(out, "null"...)
	case c.Type.Kind == protocol.Struct:
		return appendObject(out, c.children, at)
	case c.Type.IsRepeated():
		return c.appendElements(out, at)
	}
	text := c.text(at)
	if c.Type.Kind == protocol.Boolean || isNumber(c.Type) && text != "NaN" && !strings.HasSuffix(text, "Infinity") {
		return append(out, text...)
	}
	return appendString(out, text)
}

func appendObject(out []byte, fields []*cursor, at int) []byte {
	out = append(out, '{')
	for i, f := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		out = f.appendJSON(append(appendString(out, f.Name), ':'), at)
	}
	return append(out, '}')
}

// appendElements writes an array as one, and a map as an object whose names are the keys' text.
func (c *cursor) appendElements(out []byte, at int) []byte {
	brackets, last := "[]", c.children[len(c.children)-1]
	if c.Type.Kind == protocol.Map {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	from, to := c.shape.(array.ListLike).ValueOffsets(at)
	for i := int(from); i < int(to); i++ {
		if i > int(from) {
			out = append(out, ',')
		}
		if c.Type.Kind == protocol.Map {
			out = append(appendString(out, c.children[0].text(i)), ':')
		}
		out = last.appendJSON(out, i)
	}
	return append(out, brackets[1])
}

// appendString writes a JSON string. It escapes more than JSON asks for: all that a terminal would act on.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case console.IsControl(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
