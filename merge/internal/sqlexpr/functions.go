package sqlexpr

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"math"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A builder types a call whose number of arguments is right.
type builder func(c *compiler, args []*node) *node

type function struct {
	least, most int
	build       builder
}

const many = math.MaxInt

var functions = map[string]function{
	"coalesce": {1, many, (*compiler).coalesce},
	"nvl":      {2, 2, (*compiler).coalesce},
	"if":       {3, 3, func(c *compiler, a []*node) *node { return c.choose(a[:1], a[1:]) }},
	"nvl2":     {3, 3, func(c *compiler, a []*node) *node { return c.choose([]*node{c.not(c.isNull(a[0]))}, a[1:]) }},
	"nullif": {2, 2, func(c *compiler, a []*node) *node {
		return c.choose([]*node{c.compare("=", a[0], a[1])}, []*node{constant(voidType, null), a[0]})
	}},
	"isnull":    {1, 1, func(c *compiler, a []*node) *node { return c.isNull(a[0]) }},
	"isnotnull": {1, 1, func(c *compiler, a []*node) *node { return c.not(c.isNull(a[0])) }},
	"isnan":     {1, 1, (*compiler).isNaN},
	"greatest":  {2, many, extreme(1)},
	"least":     {2, many, extreme(-1)},
	"size":      {1, 1, (*compiler).size},

	"abs":   {1, 1, (*compiler).abs},
	"round": {1, 2, (*compiler).round},
	"floor": {1, 1, toWhole(floor, math.Floor)},
	"ceil":  {1, 1, toWhole(ceiling, math.Ceil)},
	"mod":   {2, 2, func(c *compiler, a []*node) *node { return c.arithmetic("%", a[0], a[1]) }},
	"pmod":  {2, 2, (*compiler).pmod},

	"current_date":      {0, 0, func(c *compiler, _ []*node) *node { return constant(dateType, dayOf(c.Now)) }},
	"current_timestamp": {0, 0, (*compiler).currentTimestamp},
	"date_part":         {2, 2, (*compiler).datePart},
	"date_trunc":        {2, 2, (*compiler).dateTrunc},
	"trunc":             {2, 2, (*compiler).trunc},
	"date_format":       {2, 2, (*compiler).dateFormat},
	"to_date":           {1, 2, (*compiler).toDate},
	"to_timestamp":      {1, 2, (*compiler).toTimestamp},
	"date_add":          {2, 2, func(c *compiler, a []*node) *node { return c.addDays(a[0], a[1], 1) }},
	"date_sub":          {2, 2, func(c *compiler, a []*node) *node { return c.addDays(a[0], a[1], -1) }},
	"datediff":          {2, 2, (*compiler).dateDiff},
	"last_day":          {1, 1, (*compiler).lastDay},

	"make_date":          {3, 3, (*compiler).makeDate},
	"timestamp_seconds":  {1, 1, sinceEpoch(microsPerSecond)},
	"timestamp_millis":   {1, 1, sinceEpoch(1000)},
	"timestamp_micros":   {1, 1, sinceEpoch(1)},
	"from_utc_timestamp": {2, 2, (*compiler).fromUTC},

	"length":      {1, 1, (*compiler).length},
	"upper":       {1, 1, func(c *compiler, a []*node) *node { return c.upper(a[0]) }},
	"lower":       {1, 1, func(c *compiler, a []*node) *node { return c.lower(a[0]) }},
	"trim":        {1, 2, trimmer("both")},
	"ltrim":       {1, 2, trimmer("leading")},
	"rtrim":       {1, 2, trimmer("trailing")},
	"substring":   {2, 3, (*compiler).substring},
	"left":        {2, 2, (*compiler).left},
	"right":       {2, 2, (*compiler).right},
	"concat":      {1, many, (*compiler).concat},
	"concat_ws":   {1, many, (*compiler).concatWith},
	"replace":     {2, 3, (*compiler).replace},
	"lpad":        {2, 3, padder(true)},
	"rpad":        {2, 3, padder(false)},
	"startswith":  {2, 2, (*compiler).startsWith},
	"endswith":    {2, 2, textTest(strings.HasSuffix)},
	"contains":    {2, 2, textTest(strings.Contains)},
	"instr":       {2, 2, (*compiler).instr},
	"like":        {2, 2, func(c *compiler, a []*node) *node { return c.like(a[0], a[1], '\\') }},
	"regexp_like": {2, 2, func(c *compiler, a []*node) *node { return c.rlike(a[0], a[1]) }},

	"regexp_extract": {2, 3, (*compiler).regexpExtract},
	"regexp_replace": {3, 3, (*compiler).regexpReplace},
	"split_part":     {3, 3, (*compiler).splitPart},

	"md5":  {1, 1, digester(md5.New)},
	"sha1": {1, 1, digester(sha1.New)},
	"sha2": {2, 2, (*compiler).sha2},

	"input_file_name": {0, 0, func(c *compiler, _ []*node) *node { return c.fileField("file_path") }},
}

var synonyms = map[string]string{
	"ifnull": "nvl", "cardinality": "size", "array_size": "size", "ceiling": "ceil", "curdate": "current_date",
	"now": "current_timestamp", "datepart": "date_part", "dateadd": "date_add", "date_diff": "datediff",
	"len": "length", "char_length": "length", "character_length": "length", "ucase": "upper", "lcase": "lower",
	"substr": "substring", "rlike": "regexp_like", "regexp": "regexp_like", "sha": "sha1",
}

// castFunctions are the types whose names cast, as in date(at).
var castFunctions = strings.Fields("boolean string tinyint smallint int bigint float double date timestamp")

// findFunction returns a function without a builder if there is none of the name.
func findFunction(name string) function {
	name = cmp.Or(synonyms[name], name)
	switch {
	case slices.Contains(castFunctions, name):
		t, _ := protocol.ParseType(name)
		return function{1, 1, func(c *compiler, a []*node) *node { return c.castAsWritten(a[0], t, false) }}
	case dateParts[name] != nil:
		return function{1, 1, func(c *compiler, a []*node) *node { return c.part(name, a[0]) }}
	}
	return functions[name]
}

// call reads what follows a function's opening parenthesis.
func (c *compiler) call(name string, start int) (n *node) {
	apply := func(args []*node) *node {
		if c.err == nil && c.peek(0).is(")") {
			c.at = start // a mistake in the arguments' number or types is the call's
		}
		return c.apply(name, args)
	}
	switch {
	case name == "cast" || name == "try_cast":
		x := c.expression()
		c.expect("as")
		n = c.castAsWritten(x, c.typeName(), name == "try_cast")
	case name == "extract":
		field := c.next().text
		c.expect("from")
		n = c.extract(field, c.expression())
	case findFunction(name).build == nil:
		return c.failAt(start, "the function %s is not supported", name)
	case name == "trim":
		n = c.trimCall()
	case c.peek(0).is(")"):
		n = apply(nil)
	case strings.HasPrefix(name, "substr"):
		n = apply(c.list(",", "from", "for"))
	default:
		n = apply(c.list(","))
	}
	c.expect(")")
	return n
}

// trimCall reads [BOTH | LEADING | TRAILING] [characters] [FROM] text.
func (c *compiler) trimCall() *node {
	side := cmp.Or(c.takeAny("both", "leading", "trailing"), "both")
	c.take("from")
	args := []*node{c.expression()}
	if c.takeAny("from", ",") != "" {
		args = append(args, c.expression())
	}
	return trimmer(side)(c, args)
}

func (c *compiler) apply(name string, args []*node) *node {
	f := findFunction(name)
	if len(args) < f.least || len(args) > f.most {
		return c.fail("%s with %d arguments is not supported", name, len(args))
	}
	return f.build(c, args)
}

func (c *compiler) constantText(n *node, what string) string {
	value, known := c.text(n).known()
	if !known || value.IsNull() {
		c.fail("%s must be a constant string", what)
	}
	return value.text
}

func (c *compiler) isNaN(args []*node) *node {
	x := c.cast(c.numeric(args[0]), doubleType)
	return c.build(booleanType, func(r *Rows) Value { return boolean(math.IsNaN(x.eval(r).float())) }, x)
}

// size is null for null, as in ANSI mode.
func (c *compiler) size(args []*node) *node {
	if !args[0].IsRepeated() && (args[0].Kind != protocol.Void || args[0].constant) {
		return c.mismatch(args[0], "an array or map")
	}
	return c.build(integerType, args[0].eval, args[0])
}
