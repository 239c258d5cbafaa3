package derive

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A Program is a job's expressions, compiled once for all the files of a batch. So a derived
// column has one type, and a value does not depend on the width that its file gives an input.
type Program struct {
	// Inputs is the schema of the rows that the expressions read.
	Inputs protocol.Type

	spec    *Spec
	table   protocol.Type
	columns []*derived
	// fromText says that all the sources have inferred types, which widen further than stated ones.
	fromText bool
	// where is nil if all rows are kept.
	where *sqlexpr.Expr
	// placing marks the inputs of where that every delete must have.
	placing []bool
	// masked lists the inputs that are stored only as a string that is made of them, such as a hash.
	masked []reshape.Path
}

// A derived column is one that is stored.
type derived struct {
	Column
	field protocol.Field
	expr  *sqlexpr.Expr
	// identifies says that a delete needs its value.
	identifies bool
}

// Compile types the expressions for some sources, which have all their columns, cast.
func (s *Spec) Compile(table protocol.Type, sources []evolve.Source) (_ *Program, err error) {
	p := &Program{spec: s, table: table}
	p.fromText = !slices.ContainsFunc(sources, func(source evolve.Source) bool { return !source.Text })
	if p.Inputs, err = s.uniteInputs(table, sources); err != nil {
		return nil, err
	}
	scope := sqlexpr.Scope{
		Schema: p.Inputs, Now: time.Now(), Index: reshape.Index,
		HasFile: true, IsSecret: true, Aliases: map[string]*sqlexpr.Expr{},
	}
	for _, c := range s.Columns {
		expr, err := scope.Compile(c.Expr)
		if err != nil {
			return nil, p.explain(fmt.Sprintf("--derive %q", c.Name), err)
		}
		scope.Aliases[protocol.FoldName(c.Name)] = expr
		if err := p.add(c, expr); err != nil {
			return nil, err
		}
	}
	if s.Where != "" {
		if p.where, err = scope.Condition(s.Where); err != nil {
			return nil, p.explain("--where", err)
		}
		p.placing = p.placingInputs()
	}
	return p, nil
}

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
	stored := read(s.choice.Keeps(s.AsSourceOf(table)))
	union := evolve.Unite(stored, narrowed, evolve.Policy{})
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

// explain adds the way out to a mistake that the files' columns show.
func (p *Program) explain(flag string, err error) error {
	if errors.Is(err, sqlexpr.ErrNoColumn) {
		return fault.Usage("%s: %w; correct the name, or if only some files have the column, "+
			"declare it with --cast COL=TYPE", flag, err)
	}
	for _, input := range p.spec.inputs {
		if path := reshape.Path(input.Path); !isTypedAt(p.Inputs, path) {
			return fault.Usage("%s: %w; no file has a value for %q, so cast it in the expression", flag, err, path)
		}
	}
	return fault.Usage("%s: %w", flag, err)
}

// add makes a derived column one of the sources', unless it is a helper.
func (p *Program) add(c Column, expr *sqlexpr.Expr) error {
	if p.spec.isHelper(c.Name) {
		return nil
	}
	if expr.Type().IsNested() {
		return fault.Usage("--derive %q: the value is %s, and a derived column must be of a primitive type; "+
			"name a field inside it, or use --rename", c.Name, expr.Type())
	}
	d := &derived{Column: c, expr: expr, field: protocol.Optional(c.Name, expr.Type())}
	d.identifies = reshape.HasName(p.spec.Identifying, c.Name)
	if !slices.ContainsFunc(expr.Columns(), isTyped) && p.isNullWithoutInputs(expr) {
		d.field.Type = protocol.Of(protocol.Void) // the first values will give it its type
	}
	if at := reshape.Index(p.table, c.Name); at >= 0 {
		if err := d.fit(p.table.Fields[at], p.fromText); err != nil {
			return err
		}
	}
	p.columns = append(p.columns, d)
	for _, input := range expr.Columns() {
		if expr.Type().Kind == protocol.String && !p.stores(input.Path) {
			p.masked = append(p.masked, input.Path)
		}
	}
	return nil
}

func isTyped(input sqlexpr.Column) bool { return input.Type.Kind != protocol.Void }

// stores is Spec.stores for a field of Inputs, which the job may know by a former name.
func (p *Program) stores(path reshape.Path) bool {
	isStored := func(name string) bool { return p.spec.stores(slices.Concat([]string{name}, path[1:])) }
	names := reshape.Names(reshape.At(p.Inputs, path[:1]))
	return !slices.ContainsFunc(names, func(name string) bool { return !isStored(name) })
}

// fit gives a derived column the table's name, and its type unless that is to widen.
// An expression's type follows those of its inputs, so a narrower one is no drift to report.
func (d *derived) fit(stored protocol.Field, fromText bool) error {
	d.field.Name, stored.Nullable = stored.Name, true
	source := evolve.Source{Schema: protocol.StructOf(d.field), Text: fromText}
	changes := evolve.Unite(protocol.StructOf(stored), []evolve.Source{source}, evolve.Policy{}).Changes
	is := func(kind evolve.Kind) bool {
		return slices.ContainsFunc(changes, func(c evolve.Change) bool { return c.Is(kind) })
	}
	isGuess := slices.ContainsFunc(d.expr.Columns(), func(c sqlexpr.Column) bool { return !isTyped(c) })
	areNumbers := d.field.Type.Kind.IsNumeric() && stored.Type.Kind.IsNumeric()
	switch {
	case is(evolve.Narrow), areNumbers && (isGuess || is(evolve.Incompatible)):
		d.field.Type = stored.Type // each value is checked
	case is(evolve.Incompatible):
		return fault.Rejected("--derive %q gives %s, and the table's column is %s; write CAST(... AS %[3]s) "+
			"around the expression, or derive a column of another name", d.Name, d.field.Type, stored.Type)
	}
	return nil
}

// isNullWithoutInputs reports whether an expression is null wherever all that it reads is.
func (p *Program) isNullWithoutInputs(expr *sqlexpr.Expr) bool {
	nulls := column.NewBatch(p.Inputs)
	for i := range nulls.Vectors {
		nulls.Vectors[i].AppendNulls(1)
	}
	value, err := expr.Eval(sqlexpr.NewRows(nulls), 0)
	return !expr.ReadsFile() && err == nil && value.IsNull()
}

// IsMasked reports whether a top-level column, or a field in it, is stored only as a string
// that is made of it. Its values may then be written nowhere else either.
func (p *Program) IsMasked(name string) bool {
	return p != nil && slices.ContainsFunc(p.masked, func(path reshape.Path) bool {
		return reshape.HasName(reshape.Names(reshape.At(p.Inputs, path[:1])), name)
	})
}
