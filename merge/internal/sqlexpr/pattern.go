package sqlexpr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func (c *compiler) like(x, pattern *node, escape rune) *node {
	n := c.match(x, pattern, func(text string) (string, error) { return translateLike(text, escape) })
	prefix, _ := pattern.known()
	if end := strings.IndexAny(prefix.text, "%_"+string(escape)); end >= 0 {
		prefix.text = prefix.text[:end]
	}
	n.narrow = prefixSpan(prefix.text)
	return n
}

func (c *compiler) startsWith(args []*node) *node {
	n := textTest(strings.HasPrefix)(c, args)
	if prefix, known := args[1].known(); known {
		n.narrow = prefixSpan(prefix.text)
	}
	return n
}

func (c *compiler) rlike(x, pattern *node) *node { return c.match(x, pattern, translateRegexp) }

func (c *compiler) match(x, pattern *node, translate func(string) (string, error)) *node {
	if value, known := pattern.known(); known && value.IsNull() {
		return constant(booleanType, null)
	}
	compiled := c.regexp(pattern, translate)
	return c.unary(booleanType, c.text(x), func(_ *Rows, a Value) Value {
		return boolean(compiled.MatchString(a.text))
	})
}

// regexp compiles a constant pattern. After a failure it returns one without groups.
func (c *compiler) regexp(pattern *node, translate func(string) (string, error)) *regexp.Regexp {
	text := c.constantText(pattern, "a pattern")
	translated, err := translate(text)
	if err != nil {
		c.fail("the pattern %q %w", text, err)
	}
	compiled, err := regexp.Compile(translated)
	if err != nil {
		c.fail("the pattern %q is not valid, or needs backtracking", text)
		return regexp.MustCompile("")
	}
	return compiled
}

func translateLike(pattern string, escape rune) (string, error) {
	var out strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped && r != escape && r != '%' && r != '_':
			return "", fmt.Errorf("escapes %q, which is no wildcard", r)
		case !escaped && r == escape:
			escaped = true
		case !escaped && r == '%':
			out.WriteString(".*")
		case !escaped && r == '_':
			out.WriteString(".")
		default:
			escaped = false
			out.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	if escaped {
		return "", errors.New("ends with its escape character")
	}
	return `(?s)^` + out.String() + `$`, nil
}

// Java knows more line ends than Go does, and counts the vertical tab as a space.
const (
	lineEnds   = `\n\r\x{85}\x{2028}\x{2029}`
	javaSpaces = `\t-\r `
)

var (
	regexpToken = regexp.MustCompile(`(?s)\\x[0-9a-fA-F]{2}|\\p\{[LMNPSZ][a-z]?\}|\\.|` +
		`\(\?.|\[\^?\]?|&&|\{\d+(?:,\d*)?\}|.`)
	// sameEscape matches the escapes that mean the same to both.
	sameEscape = regexp.MustCompile(`^\\(?:[dDwWtnrfAz]|x..|p\{.*|[[:punct:] ])$`)
	// finalDollar matches what may follow a $ that nothing is matched after.
	finalDollar = regexp.MustCompile(`^(?:\)*$|\|)`)
)

// translateRegexp turns a Java pattern into one that matches the same texts in Go, or fails.
func translateRegexp(pattern string) (string, error) {
	var out strings.Builder
	inClass, depth := false, 0
	for _, span := range regexpToken.FindAllStringIndex(pattern, -1) {
		piece, rest := pattern[span[0]:span[1]], pattern[span[1]:]
		same := true
		switch {
		case piece == `\s` && inClass:
			piece = `\s\v`
			same = !strings.HasPrefix(rest, "-") || strings.HasPrefix(rest, "-]")
		case piece == `\s`:
			piece = "[" + javaSpaces + "]"
		case piece == `\S` && !inClass:
			piece = "[^" + javaSpaces + "]"
		case piece[0] == '\\':
			same = sameEscape.MatchString(piece)
		case piece[0] == '[':
			same = !inClass && !strings.HasSuffix(piece, "]")
			inClass = true
		case inClass:
			same = piece != "&&" && !strings.HasPrefix(piece, "(?[")
			inClass = !strings.HasSuffix(piece, "]")
		case piece[0] == '(':
			same = piece == "(" || piece == "(?:"
			depth++
		case piece == ")":
			depth--
		case piece == ".":
			piece = "[^" + lineEnds + "]"
		case piece == "$":
			same = finalDollar.MatchString(rest) && (depth == 0 || rest != "" && rest[0] == ')')
			piece = `(?P<lineEnd>\r\n|[` + lineEnds + `])?$`
		case piece == "{":
			same = false
		}
		if !same {
			return "", fmt.Errorf("holds %q, which may mean something else to Spark there", pattern[span[0]:span[1]])
		}
		out.WriteString(piece)
	}
	return out.String(), nil
}
