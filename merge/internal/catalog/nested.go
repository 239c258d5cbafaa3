package catalog

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// nestedName is the key in Comments of a field inside another. No column has such a name.
func nestedName(parent, field string) string { return parent + "\x00" + field }

// SetNested adds the comments of the fields inside a column.
func (c Comments) SetNested(column string, t protocol.Type) {
	for _, field := range t.Fields {
		name := nestedName(column, field.Name)
		c.Set(name, reshape.Text(field, reshape.CommentKey))
		c.SetNested(name, field.Type)
	}
}

// WithNestedComments returns a schema of the log with the comments that others wrote inside the
// columns of an entry's. The log wins.
func WithNestedComments(logged, stored protocol.Type, digests string) protocol.Type {
	return withNested("", logged, stored, digests)
}

// withNested takes the name that the entry has for a type, which is empty for the schema.
func withNested(parent string, logged, stored protocol.Type, digests string) protocol.Type {
	fields := slices.Clone(logged.Fields)
	for i, field := range fields {
		former, ok := findField(stored, NamesOf(field, logged))
		if !ok {
			continue
		}
		name := former.Name
		if parent != "" {
			name = nestedName(parent, name)
			comment := reshape.Text(former, reshape.CommentKey)
			if reshape.Text(field, reshape.CommentKey) == "" && !strings.Contains(digests, digest(name, comment)) {
				fields[i] = reshape.WithText(field, reshape.CommentKey, comment)
			}
		}
		fields[i].Type = withNested(name, field.Type, former.Type, digests)
	}
	logged.Fields = fields
	return logged
}

func findField(t protocol.Type, names []string) (protocol.Field, bool) {
	for _, name := range names {
		if at := t.Index(name); at >= 0 {
			return t.Fields[at], true
		}
	}
	return protocol.Field{}, false
}
