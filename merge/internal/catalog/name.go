package catalog

import (
	"slices"
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// The kinds of catalog.
const (
	Glue  = "glue"
	Unity = "unity"
)

// Forms lists the ways to write a Name, as a phrase.
const Forms = "glue:DATABASE.TABLE or unity:CATALOG.SCHEMA.TABLE"

var partsOf = map[string]int{Glue: 2, Unity: 3}

// A Name is a table's in a catalog.
type Name struct {
	Kind  string
	Parts []string
}

// ParseName reads one of the Forms. A part may be in backquotes, as SQL has one with a hyphen.
func ParseName(text string) (Name, error) {
	kind, dotted, _ := strings.Cut(text, ":")
	name := Name{Kind: strings.ToLower(kind), Parts: strings.Split(dotted, ".")}
	for i, part := range name.Parts {
		name.Parts[i] = strings.Trim(part, "`")
	}
	if len(name.Parts) != partsOf[name.Kind] || slices.ContainsFunc(name.Parts, isMalformed) {
		return name, fault.Usage("--catalog %q is not %s, with no space or slash in a name",
			storage.Redact(text), Forms)
	}
	return name, nil
}

func isMalformed(part string) bool {
	isForbidden := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || unicode.IsControl(r) }
	return part == "" || strings.ContainsFunc(part, isForbidden)
}

func (n Name) String() string { return n.Kind + ":" + strings.Join(n.Parts, ".") }
