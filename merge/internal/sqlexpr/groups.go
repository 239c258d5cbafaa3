package sqlexpr

import (
	"regexp"
	"strings"
)

// A grouped pattern finds the groups that Java would. Its translation has one more for each $,
// which takes the line end that Java only looks at.
type grouped struct {
	*regexp.Regexp
	// own indexes the groups that the pattern was written with, and lineEnds the others.
	own, lineEnds []int
}

func (c *compiler) grouped(pattern *node) grouped {
	g := grouped{Regexp: c.regexp(pattern, translateRegexp)}
	for i, name := range g.SubexpNames() {
		if name == "" {
			g.own = append(g.own, i)
		} else {
			g.lineEnds = append(g.lineEnds, i)
		}
	}
	return g
}

// find returns where a group lies in a match. One that took no part in it is empty.
func (g grouped) find(match []int, group int) (start, end int) {
	start, end = max(match[2*g.own[group]], 0), max(match[2*g.own[group]+1], 0)
	for _, i := range g.lineEnds {
		if lineEnd := match[2*i]; lineEnd >= 0 {
			start, end = min(start, lineEnd), min(end, lineEnd)
		}
	}
	return start, end
}

// regexpExtract gives the empty string where nothing matches.
func (c *compiler) regexpExtract(args []*node) *node {
	args = append(args, constant(integerType, integer(1)))
	pattern := c.grouped(args[1])
	group, known := c.implicit(args[2], integerType).known()
	if !known || group.IsNull() || group.n < 0 || group.n >= int64(len(pattern.own)) {
		return c.fail("the third argument of regexp_extract must be a group of the pattern, from 0 to %d",
			len(pattern.own)-1)
	}
	return c.unary(stringType, c.text(args[0]), func(_ *Rows, a Value) Value {
		match := pattern.FindStringSubmatchIndex(a.text)
		if match == nil {
			return String("")
		}
		start, end := pattern.find(match, int(group.n))
		return String(a.text[start:end])
	})
}

// replacementPiece matches a group's number, an escaped character, or plain text.
var replacementPiece = regexp.MustCompile(`(?s)\$\d*|\\.?|[^$\\]+`)

func (c *compiler) regexpReplace(args []*node) *node {
	pattern := c.grouped(args[1])
	if pattern.MatchString("") { // Java and Go differ on an empty match that follows another
		return c.fail("the pattern of regexp_replace must not match the empty string; write + for *")
	}
	pieces := replacementPiece.FindAllString(c.constantText(args[2], "the replacement"), -1)
	for _, piece := range pieces {
		if piece == `\` || piece[0] == '$' && (len(piece) != 2 || int(piece[1]-'0') >= len(pattern.own)) {
			return c.fail("%q in the replacement is neither a group of the pattern nor an escape", piece)
		}
	}
	return c.unary(stringType, c.text(args[0]), func(r *Rows, a Value) Value {
		var out strings.Builder
		done := 0
		for _, match := range pattern.FindAllStringSubmatchIndex(a.text, -1) {
			start, end := pattern.find(match, 0)
			out.WriteString(a.text[done:start])
			for _, piece := range pieces {
				out.WriteString(pattern.expand(piece, a.text, match))
			}
			done = end
			if out.Len()-done > longestText {
				return r.tooLong()
			}
		}
		return String(out.String() + a.text[done:])
	})
}

// expand returns what a piece of a replacement stands for.
func (g grouped) expand(piece, text string, match []int) string {
	if piece[0] != '$' {
		return strings.TrimPrefix(piece, `\`)
	}
	start, end := g.find(match, int(piece[1]-'0'))
	return text[start:end]
}
