package derive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A Step is a program for the files of one schema. It is safe for concurrent use.
type Step struct {
	*Program
	source protocol.Type
	// Outputs are the derived columns that the files have.
	Outputs []*Output
}

// An Output is a derived column in the files of one schema.
type Output struct {
	*derived
	program *Program
	// needed names an input that the files lack, and that cannot pass for null: a merge keeps its
	// stored value, or it is part of a key or an order.
	needed reshape.Path
}

// Rows are some rows of a file, as the program's Inputs. Only the leaves that are read need rows.
type Rows struct {
	*column.Batch
	FilePath, FileName string
	// Deletes reports whether only a row's key and order count.
	Deletes func(row int) bool
}

func (r Rows) forEval() *sqlexpr.Rows {
	rows := sqlexpr.NewRows(r.Batch)
	rows.FilePath, rows.FileName = r.FilePath, r.FileName
	return rows
}

// For returns the step for a source's schema. An input that the source lacks reads as null. If it lacks
// every input of a derived column, that column counts as missing too, and --on missing applies.
func (p *Program) For(source protocol.Type) *Step {
	s := &Step{Program: p, source: source}
	for _, d := range p.columns {
		lacking := s.lacking(d.expr)
		lacksAll := len(lacking) > 0 && len(lacking) == len(d.expr.Columns()) && !d.expr.ReadsFile()
		if lacksAll && (p.spec.KeepsMissing || p.isNullWithoutInputs(d.expr)) {
			continue
		}
		out := &Output{derived: d, program: p}
		isNeeded := func(path reshape.Path) bool { return d.identifies || p.hasStoredValues(path) }
		if at := slices.IndexFunc(lacking, isNeeded); at >= 0 && p.spec.KeepsMissing {
			out.needed = lacking[at]
		}
		s.Outputs = append(s.Outputs, out)
	}
	return s
}

func (p *Program) hasStoredValues(path reshape.Path) bool {
	return p.stores(path) && isTypedAt(p.Inputs, path)
}

// lacking lists the fields that an expression reads and the files lack.
func (s *Step) lacking(expr *sqlexpr.Expr) (paths []reshape.Path) {
	for _, input := range expr.Columns() {
		if !has(s.source, input.Path) {
			paths = append(paths, input.Path)
		}
	}
	return paths
}

// Applied returns a source's schema with the derived columns: in the place of its own of those
// names, or else last. None of its own stays under such a name.
func (s *Step) Applied(source protocol.Type) protocol.Type {
	fields := slices.Clone(source.Fields)
	for _, out := range s.Outputs {
		if at := source.Index(out.field.Name); at >= 0 {
			fields[at] = out.field
		} else {
			fields = append(fields, out.field)
		}
	}
	isUnderived := func(f protocol.Field) bool { return s.Replaces(f) && s.Output(f.Name) == nil }
	return protocol.StructOf(slices.DeleteFunc(fields, isUnderived)...)
}

// Replaces reports whether a column is derived, under any name that it has had.
func (p *Program) Replaces(field protocol.Field) bool {
	return slices.ContainsFunc(reshape.Names(field), p.spec.Derives)
}

// Output returns the output that fills a column of the table, or nil.
func (s *Step) Output(name string) *Output {
	for _, out := range s.Outputs {
		if reshape.HasName([]string{out.field.Name}, name) {
			return out
		}
	}
	return nil
}

// Leaves returns those of the Inputs that Compute reads.
func (o *Output) Leaves() []int { return o.expr.Leaves() }

// Compute appends the column's values to a vector of a top-level column of some type.
// A row that has none is a column.ValueError.
func (o *Output) Compute(dst *column.Vector, t protocol.Type, in Rows) error {
	own, rows := o.expr.Type(), in.forEval()
	computed := dst
	if !own.Equal(t) {
		computed = &column.Vector{MaxDef: dst.MaxDef, Values: column.NewValues(column.Width(own))}
		defer computed.Free()
	}
	for row := range in.Rows {
		if in.Deletes(row) && !o.identifies {
			computed.AppendNulls(1)
			continue
		}
		value, err := o.eval(rows, row)
		if err != nil {
			return err
		}
		sqlexpr.Append(computed, own, value)
	}
	switch {
	case computed == dst:
		return nil
	case computed.Values.Len() == 0:
		dst.AppendNulls(in.Rows)
		return nil
	}
	err := conform.Cast(dst, t, computed, own)
	if bad, ok := errors.AsType[*column.ValueError](err); ok {
		bad.Column = o.field.Name
		bad.Problem = fmt.Sprintf("from --derive does not fit %s; write CAST(... AS %[1]s) around the expression, "+
			"or widen the column with alter --set-type", t)
	}
	return err
}

func (o *Output) eval(rows *sqlexpr.Rows, row int) (value sqlexpr.Value, err error) {
	p := o.program
	if o.needed != nil {
		return value, p.blame(o.expr, rows, row, fmt.Sprintf("cannot give %q its value, since the file lacks %q; "+
			"add the column to the file, or pass --on missing=null if what it lacks is null", o.Name, o.needed))
	}
	if p.hasPlaceholder(o.expr, rows, row) {
		if len(o.expr.Columns()) == 1 && o.expr.Type().Kind == protocol.String && !o.identifies {
			return sqlexpr.String(events.Placeholder), nil // what it is made of has not changed, so neither has it
		}
		return value, p.blame(o.expr, rows, row, fmt.Sprintf(needsValue, o.flag()))
	}
	if value, err = o.expr.Eval(rows, row); err != nil {
		return value, p.blameFailure(o.expr, rows, row, o.flag(), err)
	}
	return value, nil
}

const needsValue = "holds Debezium's placeholder, and %s needs the value; " +
	"REPLICA IDENTITY FULL makes PostgreSQL send all values"

// hasPlaceholder reports whether an input only stands for a value that the stored row has.
func (p *Program) hasPlaceholder(expr *sqlexpr.Expr, rows *sqlexpr.Rows, row int) bool {
	if !p.spec.Keyed {
		return false
	}
	for i := range expr.Columns() {
		if expr.Input(rows, row, i).Text() == events.Placeholder {
			return true
		}
	}
	return false
}

// blameFailure leaves the cause out where it may quote a masked value.
func (p *Program) blameFailure(expr *sqlexpr.Expr, rows *sqlexpr.Rows, row int, flag string, cause error) error {
	problem := "makes " + flag + " fail"
	if !slices.ContainsFunc(expr.Columns(), func(c sqlexpr.Column) bool { return p.IsMasked(c.Path[0]) }) {
		problem += ": " + cause.Error()
	}
	return p.blame(expr, rows, row, problem+"; correct the row, or allow for it with TRY_CAST or CASE")
}

// blame names the columns that an expression reads, and a row's values of them.
func (p *Program) blame(expr *sqlexpr.Expr, rows *sqlexpr.Rows, row int, problem string) error {
	return expr.Blame(rows, row, problem, p.IsMasked)
}
