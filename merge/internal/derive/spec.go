// Package derive computes the columns of --derive, and finds the rows that --where keeps.
//
// A Spec is what the job says, a Program is that with the types of one batch, and a Step is the
// program for the files that have the same columns.
package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A Column is a name and the expression that gives its values.
type Column struct{ Name, Expr string }

// flag names a column's expression in a message.
func (c Column) flag() string { return fmt.Sprintf("--derive %q", c.Name) }

// Options are the parts of a job that bear on its expressions.
type Options struct {
	// Columns are computed in order. Each hides the source's column of its name from the later
	// ones, and from Where.
	Columns []Column
	Where   string
	// Source says which of a source's columns are cast and stored.
	Source conform.Options
	// Identifying names the columns that count in a delete too: its key and its order.
	Identifying []string
	// Marker names the column that tells a delete, if rows may be such.
	Marker string
	// Keyed says that rows update stored ones, and KeepsMissing that a column which they lack stays.
	Keyed, KeepsMissing bool
}

// A Spec is Options whose expressions have been parsed. A nil Spec has none.
type Spec struct {
	Options
	// choice is made of --include and --exclude, and exclusion of the latter alone.
	choice, exclusion *conform.Rules
	// inputs are the sources' fields that the expressions read, as those spell them.
	inputs []sqlexpr.Column
	// parsed has the columns' expressions, by folded name.
	parsed map[string]*sqlexpr.Expr
	// where is nil if there is none.
	where *sqlexpr.Expr
	file  fileUse
}

// New finds the mistakes that need no source to show. Its errors are of the class fault.ErrUsage.
func New(o Options) (_ *Spec, err error) {
	if len(o.Columns) == 0 && o.Where == "" {
		return nil, nil
	}
	s := &Spec{Options: o, parsed: map[string]*sqlexpr.Expr{}}
	if s.choice, err = conform.NewRules(conform.Options{Include: o.Source.Include, Exclude: o.Source.Exclude}); err != nil {
		return nil, err
	}
	if s.exclusion, err = conform.NewRules(conform.Options{Exclude: o.Source.Exclude}); err != nil {
		return nil, err
	}
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	scope := sqlexpr.Scope{HasFile: true, IsSecret: true, Aliases: s.parsed}
	for _, c := range s.Columns {
		expr, err := scope.Parse(c.Expr)
		if err != nil {
			return nil, fault.Usage("--derive %q: %w", c.Name, err)
		}
		s.parsed[protocol.FoldName(c.Name)] = expr
		s.inputs = append(s.inputs, expr.Columns()...)
	}
	if s.Where != "" {
		if s.where, err = scope.Parse(s.Where); err != nil {
			return nil, fault.Usage("--where: %w", err)
		}
		s.inputs = append(s.inputs, s.where.Columns()...)
	}
	s.file = s.findFileUse()
	return s, s.checkUses()
}

// checkNames also takes the backquotes off the names.
func (s *Spec) checkNames() error {
	given := s.Columns
	s.Columns = nil
	for _, c := range given {
		name := reshape.Unquote(c.Name)
		switch {
		case name == "":
			return fault.Usage("--derive needs a name for its column, as in day=CAST(at AS DATE)")
		case name == c.Name && strings.Contains(name, "."):
			return fault.Usage("--derive %q: a field inside a struct cannot be set; "+
				"derive a top-level column, and leave the field out with %s", name, fault.Flag("--exclude", name))
		case s.Derives(name):
			return fault.Usage("--derive names %q twice; nest the two expressions in one", name)
		}
		s.Columns = append(s.Columns, Column{name, c.Expr})
	}
	return nil
}

// checkUses refuses the flags that would do nothing for a derived column.
func (s *Spec) checkUses() error {
	for i, c := range s.Columns {
		if t, isCast := s.castOf(reshape.Path{c.Name}); isCast && !s.Reads(c.Name) {
			return fault.Usage("--cast is for the sources' columns, and %q is derived; "+
				"write CAST(... AS %s) in its expression", c.Name, t)
		}
		if s.isHelper(c.Name) && !s.isReadAfter(i) {
			return fault.Usage("--exclude leaves out %q, which --derive makes and no later expression reads; "+
				"drop one of the two, or give the column another name", c.Name)
		}
	}
	return nil
}

// isReadAfter reports whether a later expression names a derived column.
func (s *Spec) isReadAfter(i int) bool {
	reads := func(c Column) bool {
		expr, err := sqlexpr.Scope{HasFile: true}.Parse(c.Expr)
		return err == nil && startsWith(expr.Columns(), s.Columns[i].Name)
	}
	return reads(Column{Expr: s.Where}) || slices.ContainsFunc(s.Columns[i+1:], reads)
}

func startsWith(fields []sqlexpr.Column, name string) bool {
	return slices.ContainsFunc(fields, func(c sqlexpr.Column) bool { return reshape.HasName(c.Path[:1], name) })
}

// Reads reports whether an expression reads a source's top-level column, or a field in it.
func (s *Spec) Reads(name string) bool { return s != nil && startsWith(s.inputs, name) }

// Derives reports whether a column comes from an expression, and so not from the sources.
func (s *Spec) Derives(name string) bool {
	isIt := func(c Column) bool { return reshape.HasName([]string{c.Name}, name) }
	return s != nil && slices.ContainsFunc(s.Columns, isIt)
}

// isHelper reports whether a derived column is there for other expressions alone.
func (s *Spec) isHelper(name string) bool { return s.exclusion.Excludes(name) }

// stores reports whether a source's field goes into the table as it is.
func (s *Spec) stores(path reshape.Path) bool {
	return !s.Derives(path[0]) && s.choice.KeepsPath(path)
}

func (s *Spec) castOf(path reshape.Path) (typeName string, _ bool) {
	for name, typeName := range s.Source.Cast {
		if reshape.HasName([]string{path.String(), path.Quoted()}, name) {
			return typeName, true
		}
	}
	return "", false
}

// MayMask reports whether a derived column is made of a field that is not stored as it is.
func (s *Spec) MayMask() bool { return s != nil && len(s.masked()) > 0 }

// Masks reports whether a top-level column has such a field.
func (s *Spec) Masks(name string) bool {
	return slices.ContainsFunc(s.masked(), func(path reshape.Path) bool { return path.Within(reshape.Path{name}) })
}

// masked lists the fields of which only what is derived from them is stored.
func (s *Spec) masked() (paths []reshape.Path) {
	for _, c := range s.Columns {
		inputs := pathsOf(s.parsed[protocol.FoldName(c.Name)].Columns())
		paths = append(paths, slices.DeleteFunc(inputs, s.stores)...)
	}
	return paths
}

func pathsOf(columns []sqlexpr.Column) (paths []reshape.Path) {
	for _, c := range columns {
		paths = append(paths, c.Path)
	}
	return paths
}

// SourcesOf returns some names, with the fields that a derived column reads in its place.
func (s *Spec) SourcesOf(names []string) (sources []string) {
	for _, name := range names {
		if !s.Derives(name) {
			sources = append(sources, name)
			continue
		}
		for _, input := range s.parsed[protocol.FoldName(name)].Columns() {
			sources = append(sources, reshape.Path(input.Path).String())
		}
	}
	return sources
}

// TextInputs names the fields that are to be read from text files as they are written: those that
// only a function of strings gets. No stored type settles theirs, and to infer one from each batch
// would give 1.50 one hash today and another tomorrow.
func (s *Spec) TextInputs() (names []string) {
	if s == nil {
		return nil
	}
	for _, input := range s.inputs {
		if s.isText(input) {
			names = append(names, reshape.Path(input.Path).String())
		}
	}
	return names
}

func (s *Spec) isText(input sqlexpr.Column) bool {
	_, isCast := s.castOf(input.Path)
	return input.AsText && !isCast && !s.stores(input.Path)
}

// AsSourceOf returns what a table says of its sources' columns. It lacks the derived ones, and
// gives no type to those that an expression replaces.
func (s *Spec) AsSourceOf(table protocol.Type) protocol.Type {
	if s == nil {
		return table
	}
	source := protocol.StructOf()
	for _, field := range table.Fields {
		names := reshape.Names(field)
		if slices.ContainsFunc(names, s.Derives) {
			if !slices.ContainsFunc(names, s.Reads) {
				continue
			}
			field.Type, field.Nullable = protocol.Of(protocol.Void), true
		}
		source.Fields = append(source.Fields, field)
	}
	return source
}
