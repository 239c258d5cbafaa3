package derive

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// Filters reports whether there is a --where.
func (p *Program) Filters() bool { return p.where != nil }

// WhereLeaves returns those of the Inputs that Judge reads.
func (p *Program) WhereLeaves() []int { return p.where.Leaves() }

// A Verdict lists some rows by their places. Those that it lacks are left out.
type Verdict struct {
	Kept []int32
	// FilteredDeletes lists the deletes that are left out for other values than their keys. If the table has
	// such a key, the values may be made up, or the key may be another row's too.
	FilteredDeletes []int32
}

// Judge applies --where. A row that it cannot judge is a column.ValueError.
func (s *Step) Judge(in Rows) (v Verdict, _ error) {
	rows, lacking := in.forEval(), s.lacking(s.where)
	for row := range in.Rows {
		value, err := s.where.Eval(rows, row)
		switch {
		case in.Deletes(row) && (err != nil || !value.IsTrue()):
			s.judgeDelete(&v, rows, row, err != nil)
		case !in.Deletes(row) && s.isWithheld(s.where, rows, row):
			return v, s.blame(s.where, rows, row, fmt.Sprintf(withheld, "--where"))
		case err != nil:
			return v, s.blameFailure(s.where, rows, row, "--where", err)
		case value.IsNull() && lacking != nil:
			return v, s.blame(s.where, rows, row, fmt.Sprintf("makes --where neither true nor false, "+
				"since the file lacks %q; write (...) IS NOT FALSE around the condition to keep such rows, "+
				"or (...) IS TRUE to leave them out", lacking[0]))
		case value.IsTrue():
			v.Kept = append(v.Kept, int32(row))
		}
	}
	return v, nil
}

// judgeDelete takes one for which the condition is not true. Many deletes bring only their key, and
// nulls or zeros for the rest, so those values count as unknown.
func (s *Step) judgeDelete(v *Verdict, rows *sqlexpr.Rows, row int, hasFailed bool) {
	isPlacing := func(input int) bool { return s.placing[input] }
	isBrought := func(input int) bool {
		value := s.where.Input(rows, row, input)
		return isPlacing(input) || !value.IsNull() && !value.IsZero() && value.Text() != events.Placeholder
	}
	switch {
	case hasFailed, s.where.CouldHoldFor(rows, row, isBrought):
		v.Kept = append(v.Kept, int32(row))
	case s.where.CouldHoldFor(rows, row, isPlacing):
		v.FilteredDeletes = append(v.FilteredDeletes, int32(row))
	}
}

// placingInputs marks those of the condition from which a delete has its key, its order or its marker.
func (p *Program) placingInputs() (placing []bool) {
	names := p.spec.SourcesOf(append(slices.Clip(p.spec.Identifying), p.spec.Marker))
	for _, input := range p.where.Columns() {
		isInput := func(name string) bool { return reshape.Find(p.Inputs, name).Is(input.Path) }
		placing = append(placing, slices.ContainsFunc(names, isInput))
	}
	return placing
}
