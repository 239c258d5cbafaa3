package sqlexpr

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// connective is AND or OR.
func (c *compiler) connective(op string, x, y *node) *node {
	decisive := op == "or" // the value that decides it whatever the other is
	x, y = c.condition(x), c.condition(y)
	n := c.build(booleanType, func(r *Rows) Value {
		a := x.eval(r)
		if !a.IsNull() && a.IsTrue() == decisive {
			return a
		}
		if b := y.eval(r); b.IsNull() || b.IsTrue() == decisive {
			return b
		}
		return a
	}, x, y)
	n.narrow = connectiveSpan(decisive)
	return n
}

func (c *compiler) not(x *node) *node {
	n := c.unary(booleanType, c.condition(x), func(_ *Rows, a Value) Value { return boolean(!a.IsTrue()) })
	n.narrow = notSpan
	return n
}

func (c *compiler) isNull(x *node) *node {
	n := c.build(booleanType, func(r *Rows) Value { return boolean(x.eval(r).IsNull()) }, x)
	n.narrow = isNullSpan
	return n
}

// outcomes holds each comparison's result for less, equal and greater.
var outcomes = map[string][3]bool{
	"=": {1: true}, "==": {1: true}, "<>": {true, false, true}, "!=": {true, false, true},
	"<": {0: true}, "<=": {true, true, false}, "!>": {true, true, false},
	">": {2: true}, ">=": {false, true, true}, "!<": {false, true, true},
}

func (c *compiler) compare(op string, x, y *node) *node {
	pair := c.unify(c.padChars(c.narrowLiteral(x, y), c.narrowLiteral(y, x))...)
	x, y = pair[0], pair[1]
	if op == "<=>" {
		n := c.build(booleanType, func(r *Rows) Value { return boolean(Same(x.Type, x.eval(r), y.eval(r))) }, x, y)
		n.narrow = sameSpan(x.Kind)
		return n
	}
	kind, outcome := x.Kind, outcomes[op]
	n := c.binary(booleanType, x, y, func(_ *Rows, a, b Value) Value { return boolean(outcome[order(kind, a, b)+1]) })
	n.narrow = comparisonSpan(kind, outcome)
	return n
}

// padChars makes trailing spaces not count where a char column is compared with another or with constants.
func (c *compiler) padChars(nodes ...*node) []*node {
	width, isChar := 0, false
	for _, n := range nodes {
		value, known := n.known()
		if n.chars <= 0 && (!known || n.Kind != protocol.String && n.Kind != protocol.Void) {
			return nodes
		}
		width = max(width, n.chars, characters(value.text))
		isChar = isChar || n.chars > 0
	}
	if !isChar || width > longestText {
		return nodes
	}
	padded := make([]*node, len(nodes))
	for i, n := range nodes {
		padded[i] = c.unary(stringType, n, func(_ *Rows, a Value) Value {
			return String(a.text + strings.Repeat(" ", max(width-characters(a.text), 0)))
		})
	}
	return padded
}

func (c *compiler) in(x *node, items []*node) *node {
	all := c.unify(c.padChars(append([]*node{x}, items...)...)...)
	x, items = all[0], all[1:]
	n := c.build(booleanType, func(r *Rows) Value {
		a, result := x.eval(r), boolean(false)
		if a.IsNull() {
			return null
		}
		for _, item := range items {
			if b := item.eval(r); b.IsNull() {
				result = null
			} else if order(x.Kind, a, b) == 0 {
				return boolean(true)
			}
		}
		return result
	}, all...)
	n.narrow = inSpan(x.Kind)
	return n
}

// choose gives the result of the first true condition, or else the last result.
func (c *compiler) choose(conditions, given []*node) *node {
	for i, condition := range conditions {
		conditions[i] = c.condition(condition)
	}
	results := c.unify(given...)
	return c.build(results[0].Type, func(r *Rows) Value {
		for i, condition := range conditions {
			if condition.eval(r).IsTrue() {
				return results[i].eval(r)
			}
		}
		return results[len(conditions)].eval(r)
	}, slices.Concat(conditions, results)...).passing(given)
}

func (c *compiler) coalesce(given []*node) *node {
	args := c.unify(given...)
	return c.build(args[0].Type, func(r *Rows) Value {
		for _, arg := range args {
			if a := arg.eval(r); !a.IsNull() {
				return a
			}
		}
		return null
	}, args...).passing(given)
}

// extreme is greatest for the sign 1 and least for -1. Both skip nulls.
func extreme(sign int) builder {
	return func(c *compiler, args []*node) *node {
		args = c.unify(args...)
		return c.build(args[0].Type, func(r *Rows) Value {
			best := null
			for _, arg := range args {
				if a := arg.eval(r); !a.IsNull() && (best.IsNull() || order(arg.Kind, a, best) == sign) {
					best = a
				}
			}
			return best
		}, args...)
	}
}
