package sqlexpr

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// CouldHold reports whether a condition may be true for some row, given the range of each leaf.
// It is false only where that is certain, so that a file or a row group can be skipped.
func (e *Expr) CouldHold(rangeOf func(leaf int) datafile.Range) bool {
	s := &spanFinder{spans: map[int]span{}}
	least := &column.Batch{Rows: 1, Vectors: make([]column.Vector, slices.Max(append(e.Leaves(), 0))+1)}
	for _, c := range e.columns {
		if !c.Type.IsNested() {
			s.spans[c.leaf], least.Vectors[c.leaf] = spanOfRange(c.Type, rangeOf(c.leaf))
		}
	}
	s.least = NewRows(least)
	return s.spanOf(e.root).canBe(true)
}

// CouldHoldFor is CouldHold for one row, of which only some of Columns are known.
func (e *Expr) CouldHoldFor(rows *Rows, row int, isKnown func(input int) bool) bool {
	s, knowsAll := &spanFinder{spans: map[int]span{}, least: rows}, true
	for i, c := range e.columns {
		if isKnown(i) {
			s.spans[c.leaf] = spanOfValue(e.Input(rows, row, i))
		} else {
			knowsAll = false
		}
	}
	if knowsAll { // then the file's name counts too
		value, _ := e.Eval(rows, row)
		return value.IsTrue()
	}
	rows.row = row
	return s.spanOf(e.root).canBe(true)
}

// A span is what is known of a node's values in some rows. In the zero span nothing is known.
type span struct {
	// bounded says that each value that is not null lies between least and most.
	bounded     bool
	least, most Value
	// noNulls and noValues are as in datafile.Range. single says that all rows are the same.
	noNulls, noValues, single bool
}

func spanOfValue(v Value) span {
	return span{bounded: !v.IsNull(), least: v, most: v, noNulls: !v.IsNull(), noValues: v.IsNull(), single: true}
}

// spanOfRange also returns a vector whose first row has the least value, or null.
func spanOfRange(t protocol.Type, r datafile.Range) (span, column.Vector) {
	if r.NoValues {
		return spanOfValue(null), column.Vector{Def: []uint8{0}, MaxDef: 1}
	}
	s := span{noNulls: r.NoNulls}
	if r.Ends.Len() == 0 {
		return s, column.Vector{}
	}
	ends := column.Vector{Def: []uint8{1, 1}, MaxDef: 1, Values: r.Ends}
	rows := NewRows(&column.Batch{Vectors: []column.Vector{ends}})
	s.least, s.most = rows.At(0, t, 0), rows.At(0, t, 1)
	s.bounded = order(t.Kind, s.least, s.most) <= 0 // ends in the wrong order are no bounds
	s.single = r.NoNulls && bytes.Equal(r.Ends.Bytes(0), r.Ends.Bytes(1))
	return s, ends
}

// A spanFinder finds the spans of nodes in one file or row group.
type spanFinder struct {
	// spans has those of the primitive columns, by leaf, and least their least values as a row.
	spans map[int]span
	least *Rows
}

func (s *spanFinder) spanOf(n *node) span {
	switch {
	case n.column != nil && !n.IsNested():
		return s.spans[n.column.leaf]
	case !n.constant && len(n.parts) == 0:
		return span{}
	}
	parts, single := make([]span, len(n.parts)), true
	for i, part := range n.parts {
		parts[i] = s.spanOf(part)
		single = single && parts[i].single
	}
	if single { // as with any function of partition values
		s.least.err = nil
		value := n.eval(s.least)
		if s.least.err == nil {
			return spanOfValue(value)
		}
	} else if n.narrow != nil {
		return n.narrow(parts)
	}
	return span{}
}

// canBe reports whether a condition may have a value.
func (s span) canBe(value bool) bool {
	return !s.noValues && (!s.bounded || s.least.IsTrue() == value || s.most.IsTrue() == value)
}

func spanOfCondition(canBeTrue, canBeFalse bool) span {
	return span{bounded: true, least: boolean(!canBeFalse), most: boolean(canBeTrue), noValues: !canBeTrue && !canBeFalse}
}

func notSpan(parts []span) span { return spanOfCondition(parts[0].canBe(false), parts[0].canBe(true)) }

func isNullSpan(parts []span) span { return spanOfCondition(!parts[0].noNulls, !parts[0].noValues) }

func connectiveSpan(isOr bool) func([]span) span {
	return func(parts []span) span {
		x, y := parts[0], parts[1]
		if isOr {
			return spanOfCondition(x.canBe(true) || y.canBe(true), x.canBe(false) && y.canBe(false))
		}
		return spanOfCondition(x.canBe(true) && y.canBe(true), x.canBe(false) || y.canBe(false))
	}
}

// orderings reports whether a value of x can be less than, equal to and greater than one of y.
func orderings(kind protocol.Kind, x, y span) [3]bool {
	switch {
	case x.noValues || y.noValues:
		return [3]bool{}
	case !x.bounded || !y.bounded:
		return [3]bool{true, true, true}
	}
	lowest, highest := order(kind, x.least, y.most), order(kind, x.most, y.least)
	return [3]bool{lowest < 0, lowest <= 0 && highest >= 0, highest > 0}
}

func comparisonSpan(kind protocol.Kind, outcome [3]bool) func([]span) span {
	return func(parts []span) span {
		var canBeTrue, canBeFalse bool
		for i, possible := range orderings(kind, parts[0], parts[1]) {
			canBeTrue = canBeTrue || possible && outcome[i]
			canBeFalse = canBeFalse || possible && !outcome[i]
		}
		return spanOfCondition(canBeTrue, canBeFalse)
	}
}

func inSpan(kind protocol.Kind) func([]span) span {
	return func(parts []span) span {
		canEqual := func(item span) bool { return orderings(kind, parts[0], item)[1] }
		return spanOfCondition(slices.ContainsFunc(parts[1:], canEqual), !parts[0].noValues)
	}
}

func sameSpan(kind protocol.Kind) func([]span) span {
	return func(parts []span) span {
		x, y := parts[0], parts[1]
		return spanOfCondition(orderings(kind, x, y)[1] || !x.noNulls && !y.noNulls, true)
	}
}

// prefixSpan is that of a test which only the strings with a prefix pass.
func prefixSpan(prefix string) func([]span) span {
	return func(parts []span) span {
		s := parts[0]
		isAbove := s.least.text > prefix && !strings.HasPrefix(s.least.text, prefix)
		isOutside := s.bounded && (isAbove || s.most.text < prefix)
		return spanOfCondition(!s.noValues && !isOutside, !s.noValues)
	}
}

// keepsOrder reports whether a cast never makes the lesser of two values the greater.
func keepsOrder(from, to protocol.Type) bool {
	return from.Kind.IsTemporal() && to.Kind.IsTemporal() ||
		from.Kind.IsNumeric() && to.Kind.IsNumeric() && (!from.Kind.IsFloating() || to.Kind.IsFloating())
}

func castSpan(convert conversion) func([]span) span {
	return func(parts []span) span {
		s := parts[0]
		if s.bounded {
			least, leastFits := convert(s.least)
			most, mostFits := convert(s.most)
			s.least, s.most, s.bounded = least, most, leastFits && mostFits
		}
		return s
	}
}
