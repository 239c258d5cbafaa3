package sqlexpr

import (
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

const (
	// maxDepth bounds the parser's recursion, and maxCost the nodes that one row may evaluate.
	maxDepth = 200
	maxCost  = 100_000
)

type evaluator func(*Rows) Value

// A node is a typed part of an expression.
type node struct {
	protocol.Type
	eval evaluator
	cost int
	// constant means that the node reads no column, and literal that it was written as a number.
	constant, literal bool
	// chars is the n of a char(n) column.
	chars int
	// parts are the nodes that it evaluates. narrow, if set, bounds its value by their bounds, for data skipping.
	parts  []*node
	narrow func(parts []span) span
	// column is set for a node that reads one. passes lists the columns whose value it may give unchanged.
	column *Column
	passes []*Column
}

func constant(t protocol.Type, value Value) *node {
	return &node{Type: t, eval: func(*Rows) Value { return value }, cost: 1, constant: true}
}

// known returns a node's value if that is the same for every row.
func (n *node) known() (Value, bool) {
	if !n.constant {
		return null, false
	}
	var rows Rows
	value := n.eval(&rows)
	return value, rows.err == nil
}

// A compiler parses and types in one pass. After its first error it sees no more tokens and builds
// only nulls.
type compiler struct {
	Scope
	// untyped says that the schema is not known. All that depends on a column is then void.
	untyped bool
	tokens  []token
	// at is the offset of the token that was read last, or of the first error.
	at                   int
	columns              []*Column
	readsFile, readsPath bool
	depth                int
	err                  error
}

func (c *compiler) fail(format string, args ...any) *node {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return constant(voidType, null)
}

// failAt is fail for a mistake at an offset.
func (c *compiler) failAt(at int, format string, args ...any) *node {
	if c.err == nil {
		c.at = at
	}
	return c.fail(format, args...)
}

// refuseType is fail for a mistake that only the types show.
func (c *compiler) refuseType(format string, args ...any) *node {
	if c.untyped {
		return variable(voidType, func(*Rows) Value { return null })
	}
	return c.fail(format, args...)
}

// variable returns a node whose value may differ between rows.
func variable(t protocol.Type, eval evaluator) *node { return &node{Type: t, eval: eval, cost: 1} }

// build makes a node from those that it evaluates. A constant is computed now, unless that fails:
// it may stand in a branch that no row takes.
func (c *compiler) build(t protocol.Type, eval evaluator, parts ...*node) *node {
	n := &node{Type: t, eval: eval, cost: 1, constant: true, parts: parts}
	for _, part := range parts {
		n.cost += part.cost
		n.constant = n.constant && part.constant
	}
	if c.err != nil || n.cost > maxCost {
		return c.fail("it is too long")
	}
	if value, ok := n.known(); ok {
		return constant(t, value)
	}
	if n.constant && c.ChecksConstants {
		rows := Rows{isSecret: c.IsSecret}
		n.eval(&rows)
		return c.fail("%w", rows.err)
	}
	n.constant = false
	if c.untyped {
		n.Type = voidType
	}
	return n
}

// unary builds a function that is null for null.
func (c *compiler) unary(t protocol.Type, x *node, f func(*Rows, Value) Value) *node {
	return c.build(t, func(r *Rows) Value {
		if a := x.eval(r); !a.IsNull() {
			return f(r, a)
		}
		return null
	}, x)
}

// binary builds a function that is null if either argument is.
func (c *compiler) binary(t protocol.Type, x, y *node, f func(r *Rows, a, b Value) Value) *node {
	return c.build(t, func(r *Rows) Value {
		if a := x.eval(r); !a.IsNull() {
			if b := y.eval(r); !b.IsNull() {
				return f(r, a, b)
			}
		}
		return null
	}, x, y)
}

// ternary builds a function that is null if any argument is.
func (c *compiler) ternary(t protocol.Type, x, y, z *node, f func(r *Rows, a, b, c Value) Value) *node {
	return c.build(t, func(r *Rows) Value {
		if a := x.eval(r); !a.IsNull() {
			if b := y.eval(r); !b.IsNull() {
				if c := z.eval(r); !c.IsNull() {
					return f(r, a, b, c)
				}
			}
		}
		return null
	}, x, y, z)
}

func (c *compiler) peek(ahead int) token {
	if c.err != nil || ahead >= len(c.tokens) {
		return token{}
	}
	return c.tokens[ahead]
}

func (c *compiler) next() token {
	t := c.peek(0)
	if t.kind != endToken {
		c.tokens, c.at = c.tokens[1:], t.start
	}
	return t
}

func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

// take consumes a run of keywords and symbols, if all of it comes next.
func (c *compiler) take(run ...string) bool {
	for i, text := range run {
		if !c.peek(i).is(text) {
			return false
		}
	}
	c.tokens, c.at = c.tokens[len(run):], c.tokens[0].start
	return true
}

// takeAny consumes and returns the one of the choices that comes next, or returns "".
func (c *compiler) takeAny(choices ...string) string {
	for _, choice := range choices {
		if c.take(choice) {
			return choice
		}
	}
	return ""
}

func (c *compiler) expect(text string) {
	if !c.take(text) {
		c.unexpected(c.peek(0))
	}
}

func (c *compiler) unexpected(t token) *node {
	switch {
	case t.kind == endToken:
		return c.fail("it ends too early")
	case c.IsSecret && (t.kind == stringToken || t.kind == numberToken):
		return c.failAt(t.start, "a constant is not understood there")
	}
	return c.failAt(t.start, "%q is not understood there", t.text)
}

// nested guards each way in which the parser calls itself.
func (c *compiler) nested(parse func() *node) *node {
	if c.depth >= maxDepth {
		return c.fail("it nests more than %d levels deep", maxDepth)
	}
	c.depth++
	n := parse()
	c.depth--
	return n
}
