package source

import (
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// IsAwkward reports whether Spark refuses a character in the column names of a table without column mapping.
func IsAwkward(r rune) bool { return strings.ContainsRune(" ,;{}()\n\t=", r) }

// NormalName puts one underscore for each run of awkward characters inside a name, and drops those at its ends.
func NormalName(name string) string {
	parts := strings.FieldsFunc(name, IsAwkward)
	if len(parts) == 0 && name != "" {
		return "_"
	}
	return strings.Join(parts, "_")
}

func withNormalNames(t protocol.Type) protocol.Type {
	fields := make([]protocol.Field, len(t.Fields))
	for i, f := range t.Fields {
		f.Name, f.Type = NormalName(f.Name), withNormalNames(f.Type)
		fields[i] = f
	}
	t.Fields = fields
	return t
}
