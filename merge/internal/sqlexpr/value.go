package sqlexpr

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Value is one SQL value, whose type is known from its expression. Its text may share a batch's memory.
// It is kept to four words, which Go passes in registers.
type Value struct {
	// n holds a boolean, integer, date or timestamp; a double's bits; a decimal's low half; an
	// array's or map's size.
	n int64
	// high holds a decimal's high half, or nullMark.
	high int64
	text string
}

// nullMark is the high half of no decimal of 38 digits.
const nullMark = math.MinInt64

var null = Value{high: nullMark}

// String returns a string value.
func String(text string) Value { return Value{text: text} }

// IsZero reports whether a value is 0, false, empty, or the start of 1970.
func (v Value) IsZero() bool { return v == Value{} }

func integer(n int64) Value { return Value{n: n} }

func floating(x float64) Value { return Value{n: int64(math.Float64bits(x))} }

func unscaled(d decimal128.Num) Value { return Value{n: int64(d.LowBits()), high: d.HighBits()} }

func boolean(b bool) Value {
	if b {
		return integer(1)
	}
	return integer(0)
}

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.high == nullMark }

// IsTrue reports whether a boolean is true.
func (v Value) IsTrue() bool { return v.n != 0 }

// Text returns a string's or binary's content.
func (v Value) Text() string { return v.text }

func (v Value) float() float64 { return math.Float64frombits(uint64(v.n)) }

func (v Value) decimal() decimal128.Num { return decimal128.New(v.high, uint64(v.n)) }

// order compares two values that are not null. NaN equals itself and is above all else.
func order(kind protocol.Kind, a, b Value) int {
	switch kind {
	case protocol.Float, protocol.Double:
		return cmp.Compare(-b.float(), -a.float()) // cmp puts NaN first
	case protocol.String, protocol.Binary:
		return strings.Compare(a.text, b.text)
	case protocol.Decimal:
		return cmp.Or(cmp.Compare(a.high, b.high), cmp.Compare(uint64(a.n), uint64(b.n)))
	default:
		return cmp.Compare(a.n, b.n)
	}
}

// Same is SQL's <=> for two values of one primitive type.
func Same(t protocol.Type, a, b Value) bool {
	if a.IsNull() || b.IsNull() {
		return a.IsNull() == b.IsNull()
	}
	return order(t.Kind, a, b) == 0
}

// At returns a row's value of a primitive leaf that is in no array or map.
func (r *Rows) At(leaf int, t protocol.Type, row int) Value {
	view := r.view(leaf)
	if view.Def[row] != view.MaxDef || t.Kind == protocol.Void {
		return null
	}
	values, i := &view.Values, view.Value(row)
	switch t.Kind {
	case protocol.Boolean:
		return boolean(column.Numbers[uint8](values)[i] != 0)
	case protocol.Byte, protocol.Short, protocol.Integer, protocol.Date:
		return integer(int64(column.Numbers[int32](values)[i]))
	case protocol.Long, protocol.Timestamp, protocol.TimestampNtz, protocol.Double:
		return integer(column.Numbers[int64](values)[i])
	case protocol.Float:
		return floating(float64(column.Numbers[float32](values)[i]))
	case protocol.Decimal:
		return unscaled(column.DecimalAt(values, i))
	default:
		text := values.Bytes(i)
		return String(unsafe.String(unsafe.SliceData(text), len(text)))
	}
}

// Append adds a row to the vector of a top-level primitive column.
func Append(v *column.Vector, t protocol.Type, value Value) {
	if value.IsNull() {
		v.Def = append(v.Def, 0)
		return
	}
	v.Def = append(v.Def, v.MaxDef)
	switch t.Kind {
	case protocol.Boolean:
		column.Append(&v.Values, uint8(value.n))
	case protocol.Byte, protocol.Short, protocol.Integer, protocol.Date:
		column.Append(&v.Values, int32(value.n))
	case protocol.Long, protocol.Timestamp, protocol.TimestampNtz, protocol.Double:
		column.Append(&v.Values, value.n)
	case protocol.Float:
		column.Append(&v.Values, float32(value.float()))
	case protocol.Decimal:
		column.AppendDecimal(&v.Values, value.decimal())
	default:
		v.Values.AppendString(value.text)
	}
}

// Describe spells a value for a message.
func Describe(t protocol.Type, value Value) string {
	switch {
	case value.IsNull():
		return "null"
	case t.IsRepeated():
		return fmt.Sprintf("%s of size %d", t.Kind, value.n)
	case t.IsNested():
		return "a struct"
	}
	v := column.Vector{MaxDef: 1, Values: column.NewValues(column.Width(t))}
	Append(&v, t, value)
	return column.Describe(t, &v.Values, 0)
}
