package jobfile

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakemerge/lakemerge/storage"
)

// Parameters are filled into values after the YAML is parsed, so that none can add structure. But
// braces would end a value in "[in/${DAY}]", so the parser sees a number between two of Unicode's
// noncharacters instead.
const markStart, markEnd = '\ufdd0', '\ufdd1'

var (
	reference = regexp.MustCompile(`(?:\$\$\{[\w.-]*|\$\{[A-Za-z_][\w.-]*)(?::-[^{}\r\n"']*)?\}`)
	mark      = regexp.MustCompile(string(markStart) + `\d+` + string(markEnd))
)

func (r *reader) hideParameters(text string) string {
	numbers := map[string]int{} // equal keys must stay equal
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if _, known := numbers[written]; !known {
			numbers[written] = len(r.references)
			r.references = append(r.references, written)
		}
		return string(markStart) + strconv.Itoa(numbers[written]) + string(markEnd)
	})
}

// replaceMarks passes each hidden parameter, as it was written, through a function.
func (r *reader) replaceMarks(text string, with func(written string) string) string {
	if !strings.ContainsRune(text, markStart) {
		return text
	}
	return mark.ReplaceAllStringFunc(text, func(found string) string {
		n, err := strconv.Atoi(strings.Trim(found, string(markStart)+string(markEnd)))
		if err != nil || n >= len(r.references) {
			return found
		}
		return with(r.references[n])
	})
}

// asWritten is the text for messages, since a parameter may hold a secret.
func (r *reader) asWritten(text string) string {
	room := 1000 // a short mark may stand for a long default
	return r.replaceMarks(text, func(written string) string {
		room -= len(written)
		if room < 0 {
			return "${...}"
		}
		return written
	})
}

// text returns a scalar as it is spelled, whatever type YAML would give it, with its parameters filled.
func (r *reader) text(node *yaml.Node, key string) (string, bool) {
	before := r.failures
	const notScalar = " takes no list or map here; quote a value that starts with [ or {"
	if !r.expect(node, yaml.ScalarNode, key+notScalar) {
		return "", false
	}
	if strings.Contains(node.Value, "${") {
		r.fail(node.Line, "%s: write a parameter as ${NAME} or ${NAME:-default}, "+
			"and the text itself as $${NAME}", key)
	}
	text := r.replaceMarks(r.scalar(node, key), func(written string) string {
		value := r.parameter(written, node.Line)
		if !r.spend(node, len(written)+len(value)) {
			return ""
		}
		return value
	})
	// A report or a metric would repeat a secret.
	if strings.Contains(text, ":/") && storage.Redact(text) != text {
		r.fail(node.Line, "%s holds a password or a signature; "+
			"give credentials in the AWS_, GOOGLE_ or AZURE_STORAGE_ variables", key)
	}
	return text, r.failures == before
}

func (r *reader) parameter(written string, line int) string {
	if strings.HasPrefix(written, "$$") {
		return written[1:]
	}
	name, fallback, hasFallback := strings.Cut(written[2:len(written)-1], ":-")
	value, ok := r.Lookup(name)
	switch {
	case strings.HasSuffix(value, "\r"):
		r.fail(line, "the parameter %s ends in a carriage return; "+
			"save the file that sets it with Unix line ends", name)
	case value != "":
		return value
	case hasFallback:
	case ok: // "in/${DAY}" must not quietly become all of "in/"
		r.fail(line, "the parameter %s is empty; give it a value, or write ${%[1]s:-} to allow that",
			name)
	default:
		r.fail(line, "the parameter %s is not set; "+
			"pass --set %[1]s=VALUE, or set it in the environment", name)
	}
	return fallback
}
