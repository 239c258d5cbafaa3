package derive

import (
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// uniteInputs gives each input the type that holds it in the table and in all the sources.
func (s *Spec) uniteInputs(table protocol.Type, sources []evolve.Source) (protocol.Type, error) {
	read := func(t protocol.Type) protocol.Type {
		isUnread := func(f protocol.Field) bool { return !slices.ContainsFunc(reshape.Names(f), s.Reads) }
		return reshape.AllNullable(protocol.StructOf(slices.DeleteFunc(slices.Clone(t.Fields), isUnread)...))
	}
	narrowed := slices.Clone(sources)
	for i := range narrowed {
		narrowed[i].Schema = read(narrowed[i].Schema)
	}
	union := evolve.Unite(read(s.choice.Keeps(s.AsSourceOf(table))), narrowed, evolve.Policy{})
	inputs := union.Schema
	for _, input := range s.inputs {
		path := reshape.Path(input.Path)
		if err := s.checkUnited(union, sources, path); err != nil {
			return inputs, err
		}
		isBrought := slices.ContainsFunc(sources, func(source evolve.Source) bool { return has(source.Schema, path) })
		if err := checkUnfilled(table, path[0]); err != nil && !isBrought {
			return inputs, err
		}
		if isBrought || s.expects(table, path) || !slices.ContainsFunc(sources, hasRows) {
			inputs = withField(inputs, path)
		}
		// A bad row may have the value that no other has.
		if found := reshape.Follow(inputs, path); found != nil && s.isText(input) && !isTypedAt(inputs, found) {
			inputs = reshape.Update(inputs, found, func(f *protocol.Field) { f.Type = protocol.Of(protocol.String) })
		}
	}
	return inputs, nil
}

// checkUnited refuses an input that no type holds in all the sources.
// That of a stored column is for the table's own union to report.
func (s *Spec) checkUnited(union evolve.Decision, sources []evolve.Source, path reshape.Path) error {
	clashes := func(c evolve.Change) bool { return c.Is(evolve.Incompatible) && c.Path.Is(path) }
	isUnited := isTypedAt(union.Schema, path) &&
		(s.stores(path) || !slices.ContainsFunc(union.Changes, clashes))
	for _, source := range sources {
		if t := typeAt(source.Schema, path); !isUnited && t.Kind != protocol.Void {
			return fault.Rejected("an expression reads %q, which is %s in %s and has no type that holds it "+
				"in all files; give it one, as with %s",
				path, t, column.Printable(source.Name), fault.TypeFlag("--cast", path.String(), "string"))
		}
	}
	return nil
}

func hasRows(source evolve.Source) bool { return !source.NoRows }

// expects reports whether the table or the job shows that a name which no source has is no slip.
func (s *Spec) expects(table protocol.Type, path reshape.Path) bool {
	_, isCast := s.castOf(path)
	return isCast || !s.exclusion.KeepsPath(path) || reshape.Follow(table, path) != nil
}

// checkUnfilled refuses a column that no source has and the load fills later. It would read as null.
func checkUnfilled(table protocol.Type, name string) error {
	if lineage.IsName(name) {
		return fault.Usage("an expression reads %q, which gets its value only afterwards; "+
			"write _metadata.file_path for the file, or current_timestamp() for the time", name)
	}
	if at := reshape.Index(table, name); at >= 0 && enforce.Computes(table.Fields[at]) {
		return fault.Usage("an expression reads %q, which the table computes only afterwards; "+
			"use the sources' own columns", name)
	}
	return nil
}

// typeAt is void for a path that a schema lacks.
func typeAt(schema protocol.Type, path reshape.Path) protocol.Type {
	if found := reshape.Follow(schema, path); found != nil {
		return reshape.At(schema, found).Type
	}
	return protocol.Of(protocol.Void)
}

func isTypedAt(schema protocol.Type, path reshape.Path) bool {
	return typeAt(schema, path).Kind != protocol.Void
}

// has reports whether a schema states a field's values, if only by a null around it.
func has(schema protocol.Type, path reshape.Path) bool {
	for _, name := range path {
		at := reshape.Index(schema, name)
		if at < 0 {
			return schema.Kind == protocol.Void
		}
		schema = schema.Fields[at].Type
	}
	return true
}

// withField returns a schema that has a path, under any of its fields' names. What it adds is void.
func withField(t protocol.Type, path reshape.Path) protocol.Type {
	if len(path) == 0 || t.Kind != protocol.Void && !reshape.IsStruct(t) {
		return t
	}
	t = protocol.StructOf(slices.Clone(t.Fields)...)
	at := reshape.Index(t, path[0])
	if at < 0 {
		at = len(t.Fields)
		t.Fields = append(t.Fields, protocol.Optional(path[0], protocol.Of(protocol.Void)))
	}
	t.Fields[at].Type = withField(t.Fields[at].Type, path[1:])
	return t
}
