package sqlexpr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// reference reads a name: of an alias, of the rows' file, or of a column or a field in its structs.
func (c *compiler) reference(first token) *node {
	path := []string{first.text}
	for c.take(".") {
		t := c.next()
		if t.kind != wordToken && t.kind != nameToken {
			return c.unexpected(t)
		}
		path = append(path, t.text)
	}
	c.at = first.start
	alias := c.Aliases[protocol.FoldName(first.text)]
	switch {
	case alias != nil && len(path) == 1:
		return c.inline(alias)
	case c.HasFile && len(path) == 2 && first.is("_metadata") && fileFields[strings.ToLower(path[1])] != nil:
		return c.fileField(strings.ToLower(path[1]))
	case c.untyped:
		return c.column(Column{Path: path, Type: voidType}, protocol.Field{})
	}
	return c.resolve(path)
}

// inline evaluates an alias in place, so that it is computed only for the rows that need it.
func (c *compiler) inline(alias *Expr) *node {
	for _, read := range alias.columns {
		c.remember(read)
	}
	c.readsFile = c.readsFile || alias.readsFile
	c.readsPath = c.readsPath || alias.readsPath
	n := c.build(alias.root.Type, alias.root.eval, alias.root)
	for _, passed := range alias.root.passes {
		n.passes = append(n.passes, c.remember(*passed))
	}
	return n
}

var fileFields = map[string]evaluator{
	"file_path": func(r *Rows) Value { return String(r.FilePath) },
	"file_name": func(r *Rows) Value { return String(r.FileName) },
}

func (c *compiler) fileField(name string) *node {
	if !c.HasFile {
		return c.fail("only the rows of a load have a source file")
	}
	c.readsFile = true
	c.readsPath = c.readsPath || name == "file_path"
	return variable(stringType, fileFields[name])
}

func (c *compiler) resolve(path []string) *node {
	index := c.Index
	if index == nil {
		index = protocol.Type.Index
	}
	found := Column{Type: c.Schema}
	var field protocol.Field
	for _, name := range path {
		at := index(found.Type, name)
		switch {
		case found.Type.IsRepeated() || found.Type.IsVariant():
			return c.fail("looking inside %q is not supported", strings.Join(found.Path, "."))
		case at < 0:
			name = strings.Join(append(found.Path, name), ".")
			return c.fail("%w %q%s", ErrNoColumn, name, typo.Hint(name, c.Schema))
		}
		for _, before := range found.Type.Fields[:at] {
			found.leaf += column.CountLeaves(before.Type)
		}
		field = found.Type.Fields[at]
		found.Path, found.Type = append(found.Path, field.Name), field.Type
	}
	return c.column(found, field)
}

func (c *compiler) column(found Column, field protocol.Field) *node {
	if found.Type.Kind == protocol.Foreign {
		return c.fail("the type %q is not supported", found.Type)
	}
	if collation := field.Collation(); collation != "" {
		return c.fail("the collation %s of %q is not supported", collation, field.Name)
	}
	leaf, t := found.leaf, found.Type
	found.read = func(r *Rows) Value { return r.At(leaf, t, r.row) }
	if t.IsNested() {
		found.read = shapeReader(leaf, uint8(len(found.Path)))
	}
	n := variable(t, found.read)
	n.column = c.remember(found)
	n.passes = []*Column{n.column}
	var declared string
	if json.Unmarshal(field.Metadata["__CHAR_VARCHAR_TYPE_STRING"], &declared) == nil {
		_, _ = fmt.Sscanf(declared, "char(%d)", &n.chars) // any other type has no padding
	}
	return n
}

// remember returns a column's entry among those that the expression reads.
func (c *compiler) remember(found Column) *Column {
	for _, known := range c.columns {
		if slices.Equal(known.Path, found.Path) {
			return known
		}
	}
	c.columns = append(c.columns, &found)
	return &found
}

// shapeReader tells from its first leaf whether a nested field is null, and how many elements it has.
// present is the definition level at which it is not null.
func shapeReader(leaf int, present uint8) evaluator {
	return func(r *Rows) Value {
		view := r.view(leaf)
		first := view.Entry(r.row)
		switch def := view.Def[first]; {
		case def < present:
			return null
		case def == present || view.MaxRep == 0:
			return integer(0)
		}
		return integer(int64(1 + column.Count(view.Rep[first:view.Entry(r.row+1)], 1)))
	}
}
