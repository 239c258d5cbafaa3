package catalog

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// DigestsKey is the entry's property that tells the comments which came from the log, and go when
// they leave it, from those that someone wrote in the catalog, which stay.
const DigestsKey = "lakemerge.comments.v1"

// mostDigests keeps the property under 4,000 bytes. A comment without a digest is never removed.
const mostDigests = 440

// Comments maps the folded names of columns, and "" for the table, to comments.
type Comments map[string]string

// Of returns a column's comment.
func (c Comments) Of(column string) string { return c[protocol.FoldName(column)] }

// Set gives a column a comment, unless that is empty.
func (c Comments) Set(column, comment string) {
	if comment != "" {
		c[protocol.FoldName(column)] = comment
	}
}

// Digests returns the value of DigestsKey for the comments of a log.
func (c Comments) Digests() string {
	var digests []string
	for _, column := range slices.Sorted(maps.Keys(c)) {
		digests = append(digests, digest(column, c.Of(column)))
	}
	return strings.Join(digests[:min(len(digests), mostDigests)], " ")
}

func digest(column, comment string) string {
	text := protocol.FoldName(column) + "\x00" + comment
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text)))
}

// Comments returns those in the log.
func (t Table) Comments() Comments {
	comments := Comments{}
	comments.Set("", t.Comment)
	for _, field := range t.Schema.Fields {
		comments.Set(field.Name, reshape.Text(field, reshape.CommentKey))
	}
	return comments
}

// With adds to a log's comments those that others wrote on an entry. The log wins on a column,
// and the entry on the table. A comment follows a column that was renamed.
func (c Comments) With(stored Comments, digests string, schema protocol.Type) Comments {
	byOthers := func(column string) string {
		if strings.Contains(digests, digest(column, stored.Of(column))) {
			return ""
		}
		return stored.Of(column)
	}
	all := maps.Clone(c)
	all.Set("", byOthers(""))
	for _, field := range schema.Fields {
		for _, name := range NamesOf(field, schema) {
			if all.Of(field.Name) == "" {
				all.Set(field.Name, byOthers(name))
			}
		}
	}
	return all
}

// NamesOf returns those under which an entry may know a column, the present one first.
func NamesOf(field protocol.Field, schema protocol.Type) []string {
	isTaken := func(name string) bool { return schema.Index(name) >= 0 }
	return append([]string{field.Name}, slices.DeleteFunc(reshape.FormerNames(field), isTaken)...)
}
