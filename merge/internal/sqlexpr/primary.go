package sqlexpr

import (
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

func (c *compiler) primary() *node {
	t := c.next()
	switch {
	case t.kind == numberToken:
		return c.number(t.text)
	case t.kind == stringToken:
		parts := []string{t.text}
		for c.peek(0).kind == stringToken {
			parts = append(parts, c.next().text)
		}
		return constant(stringType, String(strings.Join(parts, "")))
	case t.kind == nameToken:
		return c.reference(t)
	case t.kind == wordToken:
		return c.word(t)
	case t.is("("):
		n := c.expression()
		c.expect(")")
		return n
	}
	return c.unexpected(t)
}

var typedLiterals = map[string]protocol.Type{
	"date": dateType, "timestamp": timestampType, "timestamp_ltz": timestampType, "timestamp_ntz": ntzType,
}

func (c *compiler) word(spelled token) *node {
	word := strings.ToLower(spelled.text)
	t, typed := typedLiterals[word]
	switch {
	case word == "null":
		return constant(voidType, null)
	case word == "true" || word == "false":
		return constant(booleanType, boolean(word == "true"))
	case word == "case":
		return c.caseExpression()
	case c.take("("):
		return c.call(word, spelled.start)
	case typed && c.peek(0).kind == stringToken:
		return c.literal(c.next().text, t)
	case word == "x" && c.peek(0).kind == stringToken:
		digits := c.next().text
		content, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		if err != nil {
			return c.fail("%q is not hexadecimal", digits)
		}
		return constant(binaryType, String(string(content)))
	case c.Schema.Index(word) >= 0:
	case word == "current_date" || word == "current_timestamp":
		return c.apply(word, nil)
	case word == "interval" && (c.peek(0).kind == numberToken || c.peek(0).kind == stringToken):
		return c.fail("intervals are not supported; count days, as in date_sub(current_date, 30)")
	}
	return c.reference(spelled)
}

func (c *compiler) literal(text string, t protocol.Type) *node {
	value, ok := parseAs(t, text)
	if !ok || t.Kind.IsFloating() && math.IsInf(value.float(), 0) {
		return c.fail("%q is not a valid %s", text, t)
	}
	n := constant(t, value)
	n.literal = true
	return n
}

var suffixes = map[byte]protocol.Kind{
	'y': protocol.Byte, 's': protocol.Short, 'l': protocol.Long, 'f': protocol.Float, 'd': protocol.Double,
}

func (c *compiler) number(text string) *node {
	text = strings.ToLower(text)
	digits, isDecimal := strings.CutSuffix(text, "bd")
	kind, suffixed := suffixes[text[len(text)-1]]
	whole, err := strconv.ParseInt(text, 10, 64)
	switch {
	case isDecimal:
	case suffixed:
		return c.literal(text[:len(text)-1], protocol.Of(kind))
	case strings.Contains(text, "e"):
		return c.literal(text, doubleType)
	case err == nil && whole >= math.MinInt32 && whole <= math.MaxInt32:
		return c.literal(text, integerType)
	case err == nil:
		return c.literal(text, longType)
	}
	decimal, ok := parseBigDecimal(digits)
	if !ok {
		return c.fail("%q is not a valid decimal", text)
	}
	scale := max(decimal.scale, 0)
	precision := max(len(strings.TrimPrefix(decimal.rescale(scale, halfUp).n.String(), "-")), scale)
	if precision > protocol.MaxPrecision {
		return c.fail("%s has more than %d digits", text, protocol.MaxPrecision)
	}
	return c.literal(digits, protocol.DecimalOf(precision, scale))
}

func (c *compiler) caseExpression() *node {
	var subject *node
	if !c.peek(0).is("when") {
		subject = c.expression()
	}
	var conditions, results []*node
	for more := true; more; more = c.peek(0).is("when") {
		c.expect("when")
		condition := c.expression()
		if subject != nil {
			condition = c.compare("=", subject, condition)
		}
		c.expect("then")
		conditions = append(conditions, condition)
		results = append(results, c.expression())
	}
	otherwise := constant(voidType, null)
	if c.take("else") {
		otherwise = c.expression()
	}
	c.expect("end")
	return c.choose(conditions, append(results, otherwise))
}

var sqlTypes = strings.Fields(`boolean tinyint byte smallint short int integer bigint long float real double
	decimal dec numeric string binary date timestamp timestamp_ltz timestamp_ntz`)

// typeName reads the target of a cast. Spark casts to char and varchar as it does to string.
func (c *compiler) typeName() protocol.Type {
	name := c.next()
	var parameters []string
	if c.take("(") {
		for more := true; more; more = c.take(",") {
			parameters = append(parameters, c.next().text)
		}
		c.expect(")")
	}
	if (name.is("char") || name.is("varchar")) && len(parameters) == 1 {
		return stringType
	}
	text := name.text
	if parameters != nil {
		text += "(" + strings.Join(parameters, ",") + ")"
	}
	t, err := protocol.ParseType(text)
	if err != nil || !slices.ContainsFunc(sqlTypes, name.is) {
		return c.fail("a cast to %q is not supported", text).Type
	}
	return t
}
