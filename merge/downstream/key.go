package downstream

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
)

// findKey gives each schema the key's fields, under the names that they have there.
func (p *plan) findKey(names []string) error {
	if len(p.schemas) == 0 {
		return nil
	}
	for _, name := range names {
		paths := p.traceField(name)
		if paths == nil {
			return fault.Usage(
				"--key %q: the table has no such column in this range, "+
					"or none of a primitive type outside arrays and maps%s",
				name, typo.Hint(name, p.schemas[len(p.schemas)-1].rowType))
		}
		for i, s := range p.schemas {
			isSame := func(known reshape.Path) bool { return slices.Equal(known, paths[i]) }
			if !slices.ContainsFunc(s.key, isSame) {
				s.key = append(s.key, paths[i])
			}
		}
	}
	for _, s := range p.schemas {
		s.key = append(s.key, versionKey(s.rowType, s.key)...)
	}
	for _, c := range p.commits {
		if slices.ContainsFunc(c.schema.key, func(path reshape.Path) bool { return path == nil }) {
			return fault.Usage(
				"--key %s: version %d lacks one of these columns; choose another key or range",
				strings.Join(names, ","), c.version)
		}
	}
	return nil
}

// versionKey returns the fields that a key lacks to tell the versions of a history apart: those of
// their start. Where that is a struct, the order columns after which it is named do as well.
func versionKey(schema protocol.Type, key []reshape.Path) (lacking []reshape.Path) {
	columns := scd2.Columns(schema)
	if columns == nil || len(key) == 0 {
		return nil
	}
	start := reshape.Path{columns[0]}
	has := func(path reshape.Path) bool {
		return path != nil && slices.ContainsFunc(key, func(p reshape.Path) bool { return slices.Equal(p, path) })
	}
	t := reshape.At(schema, start).Type
	if !t.IsNested() && !has(start) {
		return []reshape.Path{start}
	}
	for _, field := range t.Fields {
		path := start.Child(field.Name)
		if !field.Type.IsNested() && !has(path) && !has(keyField(schema, field.Name)) {
			lacking = append(lacking, path)
		}
	}
	return lacking
}

// traceField finds a field in the latest schema that has the name, and follows it through renames
// to all others.
func (p *plan) traceField(name string) []reshape.Path {
	paths := make([]reshape.Path, len(p.schemas))
	at := len(p.schemas) - 1
	for ; at >= 0; at-- {
		paths[at] = keyField(p.schemas[at].rowType, name)
		if paths[at] != nil {
			break
		}
	}
	if at < 0 {
		return nil
	}
	for i := at - 1; i >= 0; i-- {
		paths[i] = counterpart(paths[i+1], p.schemas[i+1].successor, p.schemas[i].rowType, true)
	}
	for i := at + 1; i < len(paths); i++ {
		paths[i] = counterpart(paths[i-1], p.schemas[i-1].rowType, p.schemas[i].successor, false)
	}
	return paths
}

// keyField finds a field that can be part of a key.
func keyField(schema protocol.Type, name string) reshape.Path {
	path := reshape.Find(schema, name)
	for end := range path {
		t := reshape.At(schema, path[:end+1]).Type
		if t.IsRepeated() || t.IsNested() && end == len(path)-1 {
			return nil
		}
	}
	return path
}

// counterpart returns what a key's field is in a neighbouring version: itself under any name, or
// else a new field of its name.
func counterpart(path reshape.Path, here, there protocol.Type, backward bool) (found reshape.Path) {
	for _, name := range path {
		at := slices.Index(reshape.Origins(here, there), here.Index(name))
		if backward {
			at = reshape.Origins(there, here)[here.Index(name)]
		}
		if at < 0 {
			at = there.Index(name)
		}
		if at < 0 || there.Kind != protocol.Struct {
			return nil
		}
		found = found.Child(there.Fields[at].Name)
		here, there = here.Fields[here.Index(name)].Type, there.Fields[at].Type
	}
	if there.IsNested() {
		return nil
	}
	return found
}

// operand is a column in a merge's condition, as Spark, delta-rs or lakemerge write it.
const operand = `\(*(?:\w+\.)?(` + "`(?:[^`]|``)+`" + `|"[^"]+"|[\pL_][\pL\d_]*)(?:#\d+L?)?\)*`

var equality = regexp.MustCompile(`^` + operand + ` (?:=|<=>) ` + operand + `(?: AND |$)`)

// mergeKey returns the columns on which a merge joined, if its condition is nothing but their
// equality.
func mergeKey(info protocol.CommitInfo) (names []string) {
	condition := cmp.Or(info.Parameters["mergePredicate"], info.Parameters["predicate"])
	var list []string
	if json.Unmarshal([]byte(condition), &list) == nil {
		condition = strings.Join(list, " AND ")
	}
	for info.Operation == "MERGE" && condition != "" {
		match := equality.FindStringSubmatch(condition)
		if match == nil || !strings.EqualFold(match[1], match[2]) {
			return nil
		}
		name := match[1]
		if name[0] == '`' || name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
		}
		names = append(names, name)
		condition = condition[len(match[0]):]
	}
	return names
}

// pairingLeaves returns the leaves by which a commit's old and new rows belong together, or nil if
// none are known.
func (c *commit) pairingLeaves() (leaves []int) {
	paths := c.schema.key
	if len(paths) == 0 {
		for _, name := range c.matchedOn {
			if !reshape.HasName(scd2.Columns(c.schema.rowType), name) {
				paths = append(paths, keyField(c.schema.rowType, name))
			}
		}
		paths = append(paths, versionKey(c.schema.rowType, paths)...)
	}
	for _, path := range paths {
		if path == nil {
			return nil
		}
		leaf, _ := reshape.Leaves(c.schema.rowType, path)
		leaves = append(leaves, leaf)
	}
	return leaves
}

// keysOf returns bytes for each row that are equal where the given leaves are.
func keysOf(batch *column.Batch, leaves []int) []string {
	views := make([]*column.View, len(leaves))
	for i, leaf := range leaves {
		views[i] = column.ViewOf(&batch.Vectors[leaf])
	}
	keys := make([]string, batch.Rows)
	var key []byte
	for row := range keys {
		key = key[:0]
		for _, view := range views {
			value := view.Values.Plain(view.Value(row), view.Value(row+1))
			key = append(binary.AppendUvarint(key, uint64(len(value))), value...)
		}
		keys[row] = string(key)
	}
	return keys
}
