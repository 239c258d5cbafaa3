package sqlexpr

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A conversion casts a value that is not null, and reports whether that is possible.
type conversion func(Value) (Value, bool)

func (c *compiler) cast(x *node, to protocol.Type) *node { return c.convert(x, to, false) }

// convert is CAST, or if lenient TRY_CAST, which gives null for a value that cannot be cast.
func (c *compiler) convert(x *node, to protocol.Type, lenient bool) *node {
	from := x.Type
	if from.Equal(to) && !to.IsNested() {
		plain := *x
		plain.literal, plain.chars = false, 0
		return &plain
	}
	convert := conversionOf(from, to)
	if convert == nil {
		return c.refuseType("a cast from %q to %q is not supported", from, to)
	}
	n := c.unary(to, x, func(r *Rows, a Value) Value {
		switch value, ok := convert(a); {
		case ok:
			return value
		case lenient:
			return null
		}
		return r.fail("%s cannot be cast to %s", r.describe(from, a), to)
	})
	if keepsOrder(from, to) && !lenient {
		n.narrow = castSpan(convert)
	}
	return n
}

// castAsWritten is convert for a cast that the expression spells out.
func (c *compiler) castAsWritten(x *node, to protocol.Type, lenient bool) *node {
	if to.Kind == protocol.String {
		x.markAsText()
	}
	return c.convert(x, to, lenient)
}

func conversionOf(from, to protocol.Type) conversion {
	switch {
	case from.IsNested() || to.IsNested() || to.Kind == protocol.Void || to.Kind == protocol.Foreign:
		return nil
	case from.Kind == protocol.Void:
		return func(v Value) (Value, bool) { return v, true }
	case from.Kind == protocol.String:
		return func(v Value) (Value, bool) { return parseAs(to, v.text) }
	case to.Kind == protocol.String:
		return func(v Value) (Value, bool) {
			text := castToString(from, v)
			return String(text), utf8.ValidString(text)
		}
	case from.Kind.IsNumeric() && to.Kind == protocol.Boolean:
		return func(v Value) (Value, bool) { return boolean(order(from.Kind, v, Value{}) != 0), true }
	case from.Kind == protocol.Boolean && to.Kind.IsNumeric():
		return numericConversion(integerType, to)
	case from.Kind.IsNumeric() && to.Kind.IsNumeric():
		return numericConversion(from, to)
	}
	return temporalConversion(from, to)
}

func numericConversion(from, to protocol.Type) conversion {
	switch {
	case isIntegral(from) && isIntegral(to):
		return func(v Value) (Value, bool) { return v, inRange(to, v.n) }
	case isIntegral(from) && to.Kind == protocol.Float:
		return func(v Value) (Value, bool) { return floating(float64(float32(v.n))), true }
	case isIntegral(from) && to.Kind == protocol.Double:
		return func(v Value) (Value, bool) { return floating(float64(v.n)), true }
	case from.Kind.IsFloating() && to.Kind.IsFloating():
		return func(v Value) (Value, bool) { return rounded(to, v.float()), true }
	case from.Kind.IsFloating() && isIntegral(to):
		return func(v Value) (Value, bool) {
			n := saturate(v.float())
			return integer(n), math.Abs(v.float()) <= math.MaxInt64 && inRange(to, n)
		}
	case from.Kind == protocol.Decimal && to.Kind == protocol.Decimal && protocol.Widens(from, to):
		return func(v Value) (Value, bool) {
			return unscaled(v.decimal().IncreaseScaleBy(int32(to.Scale - from.Scale))), true
		}
	}
	return func(v Value) (Value, bool) {
		if x, finite := bigDecimalOf(from, v); finite {
			return x.as(to)
		}
		return null, true // as in Spark, even in ANSI mode
	}
}

func temporalConversion(from, to protocol.Type) conversion {
	scaled := func(factor int64) conversion {
		return func(v Value) (Value, bool) {
			n, fits := operateIntegers("*", v.n, factor)
			return integer(n), fits
		}
	}
	switch {
	case from.Kind == protocol.Date && to.Kind.IsTemporal():
		return scaled(column.MicrosPerDay)
	case from.Kind.IsTemporal() && to.Kind == protocol.Date:
		return func(v Value) (Value, bool) { return dayOf(instantAt(v)), true }
	case from.Kind.IsTemporal() && to.Kind.IsTemporal():
		return scaled(1)
	case isIntegral(from) && to.Kind == protocol.Timestamp:
		return scaled(microsPerSecond)
	case from.Kind == protocol.Timestamp && isIntegral(to):
		return func(v Value) (Value, bool) {
			seconds := instantAt(v).Unix()
			return integer(seconds), inRange(to, seconds)
		}
	}
	return nil
}

var (
	floatPattern = regexp.MustCompile(
		`^(?i)(?:([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)[fd]?|([+-]?inf(?:inity)?|nan))$`)
	booleanWords = map[string]bool{
		"t": true, "true": true, "y": true, "yes": true, "1": true,
		"f": false, "false": false, "n": false, "no": false, "0": false,
	}
)

// parseAs casts a string.
func parseAs(t protocol.Type, text string) (Value, bool) {
	if t.Kind == protocol.Binary {
		return String(text), true
	}
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	switch {
	case t.Kind == protocol.Boolean:
		b, ok := booleanWords[strings.ToLower(text)]
		return boolean(b), ok
	case isIntegral(t):
		n, err := strconv.ParseInt(text, 10, 64)
		return integer(n), err == nil && inRange(t, n)
	case t.Kind.IsFloating():
		x, err := strconv.ParseFloat(floatPattern.ReplaceAllString(text, "$1$2"), floatBits(t))
		return floating(x), floatPattern.MatchString(text) && (err == nil || errors.Is(err, strconv.ErrRange))
	case t.Kind == protocol.Date:
		return parseDate(text)
	case t.Kind.IsTemporal():
		return parseTimestamp(text, t.Kind == protocol.Timestamp)
	}
	if x, ok := parseBigDecimal(text); ok {
		return x.as(t)
	}
	return null, false
}

// castToString casts to a string.
func castToString(t protocol.Type, v Value) string {
	switch {
	case t.Kind == protocol.Boolean:
		return strconv.FormatBool(v.IsTrue())
	case isIntegral(t):
		return strconv.FormatInt(v.n, 10)
	case t.Kind.IsFloating():
		return column.FormatJavaFloat(v.float(), floatBits(t))
	case t.Kind == protocol.Decimal:
		return column.FormatDecimal(v.decimal().BigInt(), t.Scale)
	case t.Kind == protocol.Date:
		return formatTime(dayAt(v), "2006-01-02")
	case t.Kind.IsTemporal():
		return formatTime(instantAt(v), "2006-01-02 15:04:05.999999")
	}
	return v.text
}
