package derive

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// HasWhere reports whether there is a --where.
func (p *Program) HasWhere() bool { return p.where != nil }

// WhereLeaves returns those of the Inputs that Select reads.
func (p *Program) WhereLeaves() []int { return p.where.Leaves() }

// A Selection lists rows by their indexes in a batch. Those in neither list are left out.
type Selection struct {
	Kept []int32
	// FilteredDeletes lists the deletes that fail the condition by other values than their keys. The load
	// must check that no row has such a key, since the feed may have made those values up.
	FilteredDeletes []int32
}

// Select applies --where. A row on which that is undecided is a column.ValueError.
func (s *Step) Select(in Rows) (picked Selection, _ error) {
	rows, lacking := in.forEval(), s.lacking(s.where)
	for row := range in.Rows {
		value, err := s.where.Eval(rows, row)
		switch {
		case in.Deletes(row) && (err != nil || !value.IsTrue()):
			s.selectDelete(&picked, rows, row, err != nil)
		case !in.Deletes(row) && s.hasPlaceholder(s.where, rows, row):
			return picked, s.blame(s.where, rows, row, fmt.Sprintf(needsValue, "--where"))
		case err != nil:
			return picked, s.blameFailure(s.where, rows, row, "--where", err)
		case value.IsNull() && lacking != nil:
			return picked, s.blame(s.where, rows, row, fmt.Sprintf("makes --where neither true nor false, "+
				"since the file lacks %q; write (...) IS NOT FALSE around the condition to keep such rows, "+
				"or (...) IS TRUE to leave them out", lacking[0]))
		case value.IsTrue():
			picked.Kept = append(picked.Kept, int32(row))
		}
	}
	return picked, nil
}

// selectDelete takes a delete for which the condition is not true. Many deletes bring only their key, and
// nulls or zeros for the rest, so those values count as unknown.
func (s *Step) selectDelete(picked *Selection, rows *sqlexpr.Rows, row int, hasFailed bool) {
	isIdentifying := func(input int) bool { return s.identifying[input] }
	isBrought := func(input int) bool {
		value := s.where.Input(rows, row, input)
		return isIdentifying(input) || !value.IsNull() && !value.IsZero() && value.Text() != events.Placeholder
	}
	switch {
	case hasFailed, s.where.CouldHoldFor(rows, row, isBrought):
		picked.Kept = append(picked.Kept, int32(row))
	case s.where.CouldHoldFor(rows, row, isIdentifying):
		picked.FilteredDeletes = append(picked.FilteredDeletes, int32(row))
	}
}

// identifyingInputs marks the condition's inputs that give a delete its key, its order or its marker.
func (p *Program) identifyingInputs() (identifying []bool) {
	names := p.spec.SourcesOf(append(slices.Clip(p.spec.Identifying), p.spec.Marker))
	for _, input := range p.where.Columns() {
		isInput := func(name string) bool { return reshape.Find(p.Inputs, name).Is(input.Path) }
		identifying = append(identifying, slices.ContainsFunc(names, isInput))
	}
	return identifying
}
