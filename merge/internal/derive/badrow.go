package derive

import (
	"encoding/json"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A BadRow is one that cannot be loaded, though some of its values may be sound.
type BadRow interface {
	// IsMalformed reports whether its values cannot be told apart.
	IsMalformed() bool
	// Inputs returns the row with some leaves of the Inputs, if it has a value for each.
	Inputs(leaves []int) (_ Rows, ok bool)
}

// A BadRowResult is what the expressions make of a bad row, for its record in the quarantine.
type BadRowResult struct {
	// IsLeftOut says that --where does not keep the row.
	IsLeftOut bool
	// Derived has, as JSON, the derived columns that read a field which the job does not store.
	Derived map[string]json.RawMessage
	// Needed lists the unstored fields on which an expression has failed. The record must keep them.
	Needed []reshape.Path
	// IsPartial says that an expression has also failed on a field that the record may not keep.
	IsPartial bool
}

// EvalBadRow evaluates what it can of a bad row.
func (s *Step) EvalBadRow(row BadRow) (found BadRowResult) {
	var failed []reshape.Path
	if s.where != nil {
		value, ok := tryEval(s.where, row)
		switch {
		case ok && value.IsTrue():
		case ok && s.spec.Marker == "" && (!value.IsNull() || s.lacking(s.where) == nil):
			return BadRowResult{IsLeftOut: true}
		default:
			failed = s.unstored(s.where)
		}
	}
	found.Derived = map[string]json.RawMessage{}
	for _, d := range s.columns {
		inputs := s.unstored(d.expr)
		if len(inputs) == 0 {
			continue
		}
		value, ok := tryEval(d.expr, row)
		switch out := s.Output(d.field.Name); {
		case !ok, out != nil && out.needed != nil:
			failed = append(failed, inputs...)
		case out != nil || !value.IsNull(): // else the row lacks the column, as its file does
			found.Derived[d.field.Name] = asJSON(d.expr.Type(), value)
		}
	}
	for _, path := range failed {
		// In a malformed row the value is not at fault, so an exclusion holds.
		if s.IsMasked(path[0]) || row.IsMalformed() && !s.spec.choice.KeepsPath(path) {
			found.IsPartial = true
		} else {
			found.Needed = append(found.Needed, path)
		}
	}
	return found
}

// unstored lists the fields that an expression reads, and that the job does not store as they are.
func (p *Program) unstored(expr *sqlexpr.Expr) []reshape.Path {
	return slices.DeleteFunc(pathsOf(expr.Columns()), p.stores)
}

func tryEval(expr *sqlexpr.Expr, row BadRow) (_ sqlexpr.Value, ok bool) {
	in, ok := row.Inputs(expr.Leaves())
	if !ok {
		return sqlexpr.Value{}, false
	}
	value, err := expr.Eval(in.forEval(), 0)
	return value, err == nil
}

func asJSON(t protocol.Type, value sqlexpr.Value) json.RawMessage {
	if value.IsNull() {
		return json.RawMessage("null")
	}
	schema := protocol.StructOf(protocol.Optional("value", t))
	batch := column.NewBatch(schema)
	batch.Rows = 1
	sqlexpr.Append(&batch.Vectors[0], t, value)
	columns, _ := rowtext.Columns(schema, batch) // a primitive always has its text
	var w rowtext.Writer
	w.JSON(columns[0], 0)
	return w.Take()
}
