package ddl

import (
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A Name is a table's name, after those of its catalog and schema if it has them.
type Name []string

// ParseName splits a name at its dots. A part that holds a dot stands in double quotes or backticks, which are doubled inside it.
func ParseName(text string) (name Name, err error) {
	for rest, more := text, true; more; {
		var part string
		if part, rest, more = cutPart(rest); part == "" || len(name) == 3 {
			return nil, fault.Usage(`%q is no table name; give table or schema.table, with "double quotes" around a part that holds a dot`, text)
		}
		name = append(name, part)
	}
	return name, nil
}

func cutPart(text string) (part, rest string, more bool) {
	if text == "" || text[0] != '"' && text[0] != '`' {
		return strings.Cut(text, ".")
	}
	quote := text[:1]
	for rest = text[1:]; ; rest, part = rest[1:], part+quote {
		piece, after, closed := strings.Cut(rest, quote)
		if part, rest = part+piece, after; !closed {
			return "", "", false
		}
		if !strings.HasPrefix(rest, quote) {
			break
		}
	}
	if rest, more = strings.CutPrefix(rest, "."); !more && rest != "" {
		return "", "", false
	}
	return part, rest, more
}

func (n Name) table() string { return n[len(n)-1] }

func join(parts []string, quote func(string) string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = quote(part)
	}
	return strings.Join(quoted, ".")
}

// enclose puts text between two marks, and doubles the closing one inside it.
func enclose(opening, text, closing string) string {
	return opening + strings.ReplaceAll(text, closing, closing+closing) + closing
}
