package derive

import (
	"errors"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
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
	// identifying marks the inputs of where that every delete has: its key, order and marker.
	identifying []bool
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
		HasFile: true, IsSecret: true, ChecksConstants: true, Aliases: map[string]*sqlexpr.Expr{},
	}
	for _, c := range s.Columns {
		expr, err := scope.Compile(c.Expr)
		if err != nil {
			return nil, p.explain(c.flag(), err)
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
		p.identifying = p.identifyingInputs()
	}
	return p, nil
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
