package avro

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/lakemerge/lakemerge/internal/column"
)

// maxJSONDepth bounds the stack on the values of a recursive type.
const maxJSONDepth = 10_000

// JSONLines returns the records as lines of JSON, each between a prefix and a suffix. Bytes are in
// base64, and text that is not UTF-8 stays as it is. It follows the Schema as that is now, so a
// caller can clear a logical type to get the plain values.
func (f *File) JSONLines(prefix, suffix string) io.Reader {
	var stored []byte
	lines := &jsonLines{prefix: prefix, suffix: suffix + "\n"}
	lines.decoder = decoder{file: f, maxRow: f.options.Budget.Row(), keepsInvalidText: true}
	lines.nextBlock = func() (*block, error) {
		stored = stored[:0]
		return f.nextBlock(&stored)
	}
	return lines
}

type jsonLines struct {
	decoder
	prefix, suffix string
	unread         []byte
}

func (l *jsonLines) Read(p []byte) (n int, err error) {
	for n < len(p) && (len(l.unread) > 0 || l.nextLine()) {
		copied := copy(p[n:], l.unread)
		n, l.unread = n+copied, l.unread[copied:]
	}
	if n == len(p) {
		return n, nil
	}
	l.release()
	if l.err != nil {
		return n, l.file.explain(l.err)
	}
	return n, io.EOF
}

func (l *jsonLines) nextLine() bool {
	if !l.next() {
		return false
	}
	l.json = append(l.json[:0], l.prefix...)
	l.appendJSON(l.file.Schema, 0)
	l.json = append(l.json, l.suffix...)
	if l.err == nil {
		l.unread = l.json
	}
	return l.err == nil
}

// readText appends a value of a type that Delta lacks, which is s or that member of it. A scalar
// reads as its cast to string does, and anything else as JSON.
func (d *decoder) readText(declared, s *Schema, v *column.Values) {
	d.json = d.json[:0]
	switch {
	case isTagged(declared, s):
		d.appendTagged(s, 0)
	case s.Kind < Record:
		d.json = append(d.json, d.spell(s)...)
	default:
		d.appendJSON(s, 0)
	}
	v.AppendBytes(d.json)
}

// isTagged reports whether a value needs its type's name to be told from a union's other members.
func isTagged(union, member *Schema) bool {
	isBinary := (member.Kind == Bytes || member.Kind == Fixed) && member.Logical == ""
	if union.Kind != Union || member.Kind != Record && !isBinary {
		return false
	}
	notNull, _ := union.NotNull()
	return notNull == union
}

func (d *decoder) appendTagged(s *Schema, depth int) {
	d.json = append(d.json, '{')
	d.appendKey([]byte(s.Name))
	d.appendJSON(s, depth+1)
	d.json = append(d.json, '}')
}

func (d *decoder) appendJSON(s *Schema, depth int) {
	if depth > maxJSONDepth {
		d.fail(fmt.Errorf("a value is nested more than %d deep", maxJSONDepth))
	}
	const longestNumber = 24
	if d.err != nil || !d.spend(longestNumber) {
		return
	}
	switch s.Kind {
	case Union:
		if member := d.member(s); isTagged(s, member) {
			d.appendTagged(member, depth)
		} else {
			d.appendJSON(member, depth)
		}
	case Record:
		d.json = append(d.json, '{')
		d.appendFields(s, depth)
		d.closeJSON('}')
	case Array:
		d.json = append(d.json, '[')
		d.appendItems(s, depth)
		d.closeJSON(']')
	case Map:
		d.json = append(d.json, '{')
		d.appendItems(s, depth)
		d.closeJSON('}')
	default:
		d.appendScalar(s)
	}
}

func (d *decoder) appendFields(s *Schema, depth int) {
	for _, f := range s.Fields {
		if d.err != nil {
			return
		}
		d.appendKey([]byte(f.Name))
		d.appendJSON(f.Type, depth+1)
		d.json = append(d.json, ',')
	}
}

func (d *decoder) appendItems(s *Schema, depth int) {
	for count := d.items(); count > 0; count = d.items() {
		for ; count > 0 && d.err == nil; count-- {
			if s.Kind == Map {
				d.appendKey(d.text())
			}
			d.appendJSON(s.Items, depth+1)
			d.json = append(d.json, ',')
		}
	}
}

// closeJSON ends an object or array, in the place of its last comma.
func (d *decoder) closeJSON(bracket byte) {
	d.json = append(bytes.TrimSuffix(d.json, []byte(",")), bracket)
}

func (d *decoder) appendScalar(s *Schema) {
	switch {
	case s.Logical == "decimal", s.Logical == "big-decimal":
		d.json = append(d.json, d.spell(s)...)
	case s.Logical != "", s.Kind == Enum:
		d.appendString([]byte(d.spell(s)))
	case s.Kind == Null:
		d.json = append(d.json, "null"...)
	case s.Kind == Boolean:
		d.json = strconv.AppendBool(d.json, d.boolean() == 1)
	case s.Kind == Int:
		d.json = strconv.AppendInt(d.json, int64(d.int()), 10)
	case s.Kind == Long:
		d.json = strconv.AppendInt(d.json, d.long(), 10)
	case s.Kind == Float:
		d.appendFloat(float64(math.Float32frombits(d.uint32())), 32)
	case s.Kind == Double:
		d.appendFloat(math.Float64frombits(d.uint64()), 64)
	case s.Kind == String:
		d.appendString(d.text())
	default:
		d.json = append(base64.StdEncoding.AppendEncode(append(d.json, '"'), d.bytesOf(s)), '"')
	}
}

// appendFloat spells a number as Kafka Connect does, with quotes around those that JSON lacks.
func (d *decoder) appendFloat(x float64, bits int) {
	text := column.FormatJavaFloat(x, bits)
	if math.IsNaN(x) || math.IsInf(x, 0) {
		text = strconv.Quote(text)
	}
	d.json = append(d.json, text...)
}

// spell reads a scalar as its column would hold it, and returns that as text.
func (d *decoder) spell(s *Schema) string {
	if d.scalars == nil {
		d.scalars = map[*Schema]scalar{}
	}
	if d.scalars[s].read == nil {
		d.scalars[s] = scalarOf(s)
	}
	t := d.scalars[s].delta
	value := column.NewValues(column.Width(t))
	d.scalars[s].read(d, &value)
	return column.Format(t, &value, 0)
}

func (d *decoder) appendKey(key []byte) {
	d.spend(int64(len(key))) // the schema's names are repeated in each value
	d.appendString(key)
	d.json = append(d.json, ':')
}

func (d *decoder) appendString(text []byte) {
	d.json = append(d.json, '"')
	for _, b := range text {
		switch {
		case b == '"' || b == '\\':
			d.json = append(d.json, '\\', b)
		case b >= ' ':
			d.json = append(d.json, b)
		case d.spend(int64(len(`\u0000`))):
			d.json = fmt.Appendf(d.json, `\u%04x`, b)
		}
	}
	d.json = append(d.json, '"')
}
