package remembered

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// Columns says which top-level columns an event carried. It has a '1' or a '0' for each that the
// record knows. Being text, it is stored as it is.
type Columns string

// Deleted stands in the place of a delete's columns. It has none.
const Deleted Columns = ""

// Has reports whether the event carried the column at a position.
func (c Columns) Has(column int) bool { return column < len(c) && c[column] == '1' }

// Covers reports whether c has all the columns of other.
func (c Columns) Covers(other Columns) bool {
	if c == other {
		return true
	}
	for i := range len(other) {
		if other.Has(i) && !c.Has(i) {
			return false
		}
	}
	return true
}

// With returns the columns of both.
func (c Columns) With(other Columns) Columns {
	if c == Deleted || other.Covers(c) {
		return other
	}
	if c.Covers(other) {
		return c
	}
	return columnsWhere(len(c), func(i int) bool { return c.Has(i) || other.Has(i) })
}

func columnsWhere(count int, has func(column int) bool) Columns {
	flags := bytes.Repeat([]byte{'0'}, count)
	for i := range flags {
		if has(i) {
			flags[i] = '1'
		}
	}
	return Columns(flags)
}

// An era is a range of orders in which the feed had the same columns. It starts after an order.
type era struct {
	after   []byte
	columns Columns
}

// learnColumns finds the record's columns in the table, and adds those that it lacks.
func (r *Record) learnColumns(ctx context.Context, snapshot *lake.Snapshot) error {
	s, h := r.staged, r.head
	schema := s.Table.OwnSchema()
	after := h.Greatest
	if s.NullMissing { // earlier events have then set the column too
		after = nil
	}
	positions := r.matchColumns(schema)
	othersHaveWritten := sync.OnceValues(func() (bool, error) { return hasFileSince(ctx, snapshot, h.Time) })
	for i, f := range schema.Fields {
		if positions[i] < 0 {
			positions[i] = len(h.Columns)
			h.Columns = append(h.Columns, topColumn{After: after})
		}
		c := &h.Columns[positions[i]]
		if c.Physical == "" && c.After != nil && reshape.Index(snapshot.Schema(), f.Name) >= 0 {
			// Whoever has added the column may also have given older rows their values.
			mayHaveValues, err := othersHaveWritten()
			if err != nil {
				return err
			}
			if mayHaveValues {
				c.After = nil
			}
		}
		c.Name, c.Physical = f.Name, f.PhysicalName()
	}
	for _, shape := range s.All {
		for _, name := range shape.Unstored {
			if !slices.ContainsFunc(h.Columns, func(c topColumn) bool { return c.isNamed(name) }) {
				h.Columns = append(h.Columns, topColumn{Name: name, After: after})
			}
		}
	}
	for _, field := range column.FieldOfLeaves(schema) {
		r.ColumnOf = append(r.ColumnOf, positions[field])
	}
	r.findEras()
	r.LearnShapes()
	return nil
}

func hasFileSince(ctx context.Context, snapshot *lake.Snapshot, milliseconds int64) (bool, error) {
	for add, err := range snapshot.Files(ctx) {
		if err != nil || add.ModificationTime > milliseconds {
			return true, err
		}
	}
	return false, nil
}

// LearnShapes must be called after more events are staged than the record was opened with.
func (r *Record) LearnShapes() {
	for _, shape := range r.staged.All[len(r.carried):] {
		r.carried = append(r.carried, r.columnsOf(shape))
	}
}

func (c topColumn) isNamed(name string) bool {
	return protocol.FoldName(c.Name) == protocol.FoldName(name)
}

// matchColumns returns the position of each of the table's columns among the record's, or -1.
// The physical name goes first, since it outlasts any renaming.
func (r *Record) matchColumns(schema protocol.Type) []int {
	positions, physical := slices.Repeat([]int{-1}, len(schema.Fields)), map[string]int{}
	for i, f := range schema.Fields {
		physical[f.PhysicalName()] = i
	}
	var others []int
	for position, c := range r.head.Columns {
		if i, found := physical[c.Physical]; found {
			positions[i] = position
		} else {
			others = append(others, position)
		}
	}
	for _, position := range others {
		if i := reshape.Index(schema, r.head.Columns[position].Name); i >= 0 && positions[i] < 0 {
			positions[i] = position
		}
	}
	return positions
}

func (r *Record) findEras() {
	columns := r.head.Columns
	starts := [][]byte{nil}
	for _, c := range columns {
		starts = append(starts, c.After)
	}
	slices.SortFunc(starts, bytes.Compare)
	for _, after := range slices.Backward(slices.CompactFunc(starts, bytes.Equal)) {
		wasThere := func(i int) bool { return bytes.Compare(columns[i].After, after) <= 0 }
		r.eras = append(r.eras, era{after, columnsWhere(len(columns), wasThere)})
	}
}

// columnsOf counts as carried the columns that no late event could fill: those that the table has
// dropped, and those that it fills itself.
func (r *Record) columnsOf(shape *events.Shape) Columns {
	s, columns := r.staged, r.head.Columns
	isCarried := make([]bool, len(columns))
	for i, c := range columns {
		isCarried[i] = c.Physical != "" || s.NullMissing || slices.ContainsFunc(shape.Unstored, c.isNamed)
	}
	for _, position := range r.ColumnOf {
		isCarried[position] = false
	}
	for leaf, position := range r.ColumnOf {
		if !shape.Lacks[leaf] || shape.Bindings[leaf].Def > 0 || slices.Contains(s.Computed, leaf) {
			isCarried[position] = true
		}
	}
	return columnsWhere(len(columns), func(i int) bool { return isCarried[i] })
}

// Carried returns the columns of the staged events that have a shape.
func (r *Record) Carried(shape int32) Columns { return r.carried[shape] }

// Usual returns the columns that an event of some order carried, unless it is remembered otherwise:
// all but those that came after it. So a feed that only gains columns needs no event remembered.
func (r *Record) Usual(order []byte) Columns {
	for _, e := range r.eras[:len(r.eras)-1] {
		if bytes.Compare(order, e.after) > 0 {
			return e.columns
		}
	}
	return r.eras[len(r.eras)-1].columns
}

func (r *Record) hasPartialEvents() bool {
	usual := r.Usual(r.staged.Greatest)
	return slices.ContainsFunc(r.carried, func(c Columns) bool { return !c.Covers(usual) })
}

// MayMixEvents reports whether a row may come to be made of a staged event and a stored one that
// is not remembered: since the staged one lacks a column, or is from before a column came.
func (r *Record) MayMixEvents() bool {
	return r.hasPartialEvents() || bytes.Compare(r.staged.Least, r.eras[0].after) <= 0
}

// lengthen returns remembered columns with a flag for each that has come since.
func (r *Record) lengthen(stored []byte) Columns {
	columns := r.head.Columns
	return columnsWhere(len(columns), func(i int) bool {
		return i < len(stored) && stored[i] == '1' || i >= len(stored) && columns[i].After == nil
	})
}
