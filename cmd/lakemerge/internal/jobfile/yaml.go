package jobfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns the file's one document as nodes, which keep each value's text and line.
func (r *reader) decode(content []byte) *yaml.Node {
	if len(content) > MaxSize {
		r.fail(1, "the file is larger than %d MiB; split it", MaxSize>>20)
		return nil
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		r.fail(1, "%v; save the file as UTF-8", err)
		return nil
	}
	if !r.checkCharacters(content) {
		return nil
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(r.hideParameters(string(content))))
	if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
		r.fail(1, "the file is empty; write \"tables:\" and %s", entryForm)
		return nil
	}
	for err == nil {
		if err = decoder.Decode(&second); err == nil && !isEmpty(second.Content[0]) {
			r.fail(second.Line, "a second YAML document starts here; put all the entries under one tables")
			return nil
		}
	}
	if !errors.Is(err, io.EOF) {
		r.failSyntax(err, content)
		return nil
	}
	return document.Content[0]
}

// checkCharacters finds the line of a character that YAML forbids, which the parser does not tell.
func (r *reader) checkCharacters(content []byte) bool {
	isForbidden := func(c rune) bool {
		return c < ' ' && c != '\t' && c != '\r' && c != '\n' || c >= 0x7f && c < 0xa0 || c == 0xfffe || c == 0xffff || c == markStart
	}
	number := 0
	for line := range bytes.Lines(content) {
		if number++; !utf8.Valid(line) || bytes.ContainsFunc(line, isForbidden) {
			r.fail(number, "the line has a control character, or is in another encoding; save the file as UTF-8")
			return false
		}
	}
	return true
}

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func (r *reader) failSyntax(err error, content []byte) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	advice := "check the indentation here and below, use no tabs, and quote a value that has any of :#,[]{} or starts with one of *&%@!"
	if anchor := unknownAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		before, _, _ := bytes.Cut(content, []byte("*"+anchor[1]))
		line, advice = bytes.Count(before, []byte("\n"))+1, "define it above, or quote a value that starts with *"
	} else if line > 0 && isParserError(parts[2]) {
		line++
	}
	r.fail(max(line, 1), "this is not YAML: %s; %s", parts[2], advice)
}

// isParserError tells the errors whose line the library counts from 0 from its scanner's, which it counts from 1.
func isParserError(text string) bool {
	return slices.ContainsFunc([]string{"key", "node content", "'-'", "','", "<document start>"}, func(what string) bool {
		return strings.HasPrefix(text, "did not find expected "+what)
	})
}

// A member is a key of a map and its value. Neither node is an alias.
type member struct {
	key            string
	line           int
	keyNode, value *yaml.Node
}

func find(members []member, key string) *member {
	if at := slices.IndexFunc(members, func(m member) bool { return m.key == key }); at >= 0 {
		return &members[at]
	}
	return nil
}

// override returns own, after those of base that it does not name.
func override(base, own []member) []member {
	named := make(map[string]bool, len(own))
	for _, m := range own {
		named[m.key] = true
	}
	return append(slices.DeleteFunc(slices.Clone(base), func(m member) bool { return named[m.key] }), own...)
}

// members returns a map's keys, with those that "<<" merges in.
func (r *reader) members(node *yaml.Node) []member { return r.membersWithin(node, nil) }

func (r *reader) membersWithin(node *yaml.Node, outer []*yaml.Node) []member {
	const deepest = 32
	if len(outer) > deepest || slices.Contains(outer, node) {
		r.fail(node.Line, "<< merges this map into itself, or through more than %d others", deepest)
		return nil
	}
	var own, merged []member
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := target(pair[0]), target(pair[1])
		if !r.expect(key, yaml.ScalarNode, "a key is a word, not a list or a map; quote a value that starts with {") {
			continue
		}
		m := member{r.asWritten(key.Value), pair[0].Line, key, value}
		if first, repeated := lines[m.key]; repeated {
			r.fail(m.line, "%q is already given on line %d; keep one", m.key, first)
			continue
		}
		if lines[m.key] = m.line; key.Tag != "!!merge" {
			own = append(own, m)
			continue
		}
		for _, source := range items(value) {
			if r.expect(source, yaml.MappingNode, "<< takes a map or a list of maps, as in <<: *shared") && r.spend(source, nodeCost*len(merged)) {
				merged = override(r.membersWithin(source, append(outer, node)), merged)
			}
		}
	}
	return override(merged, own)
}

// expect checks a node's kind. Every node that is read passes through here, and is paid for.
func (r *reader) expect(node *yaml.Node, kind yaml.Kind, otherwise string) bool {
	switch {
	case !r.spend(node, nodeCost+len(node.Value)):
	case node.Kind != kind:
		r.fail(node.Line, "%s", otherwise)
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		r.fail(node.Line, "the tag %s has no meaning here; quote a value that starts with !", r.asWritten(node.Tag))
	default:
		return true
	}
	return false
}

func (r *reader) spend(at *yaml.Node, cost int) bool {
	if cost > r.budget {
		r.fail(at.Line, "aliases, defaults and parameters expand the file to more than %d MiB; split it", maxExpanded>>20)
	}
	r.budget = max(r.budget-cost, -1)
	return r.budget >= 0
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// items returns the items of a list. Any other value is its own one item.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	list := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		list[i] = target(item)
	}
	return list
}

// isNull reports whether a value is null, ~ or nothing, without quotes.
func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func isEmpty(node *yaml.Node) bool { return isNull(node) && node.Value == "" }
