package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Rows are some rows of the current source, as the table's leaves.
type Rows struct {
	*column.Batch
	// Deletes and Truncates, if set, mark the rows that delete their key, and every key.
	// Inserts marks those that the source says have a new key.
	Deletes, Truncates, Inserts []bool
	Position                    func(row int) int64
}

func (r *Rows) deletes(row int) bool   { return r.Deletes != nil && r.Deletes[row] }
func (r *Rows) truncates(row int) bool { return r.Truncates != nil && r.Truncates[row] }

// setsNothing reports whether only a row's key and order count.
func (r *Rows) setsNothing(row int) bool { return r.deletes(row) || r.truncates(row) }

// HasValues reports whether any row sets columns, as deletes and truncates do not.
func (r *Rows) HasValues() bool {
	for row := range r.Rows {
		if !r.setsNothing(row) {
			return true
		}
	}
	return false
}

// Stage checks and copies rows. One that the table cannot take is a column.ValueError.
func (s *Staged) Stage(ctx context.Context, r Rows) error {
	if r.Rows == 0 {
		return nil
	}
	r.Batch = &column.Batch{Rows: r.Rows, Vectors: slices.Clone(r.Vectors[:len(s.Table.Leaves)])}
	if err := s.checkPlaces(&r); err != nil {
		return fault.Mark(fault.ErrMisread, err)
	}
	base := s.sources[len(s.sources)-1].shape
	edits, withheld := s.findEdits(&r, s.All[base])
	if err := s.admit(&r, s.All[base], withheld); err != nil {
		return err
	}
	s.Read += int64(r.Rows)
	tags := make([]int64, 0, r.Rows)
	for row := range r.Rows {
		shape := base
		if edits != nil && edits[row] != nil && !r.deletes(row) {
			shape = s.Vary(base, edits[row])
		}
		if s.All[shape].Withheld != nil && r.Inserts != nil && r.Inserts[row] {
			s.noteIncomplete(&r, row, s.Count+int64(len(tags)), shape)
		}
		if !r.truncates(row) {
			tags = append(tags, int64(NewTag(r.Position(row), shape, r.deletes(row))))
		}
	}
	if len(tags) < r.Rows {
		s.takeTruncates(&r)
	}
	return s.Add(ctx, r.Vectors, tags)
}

// Add copies rows that need no check, each with its Tag.
func (s *Staged) Add(ctx context.Context, vectors []column.Vector, tags []int64) error {
	if len(tags) == 0 {
		return nil
	}
	s.KeyBytes += int64(s.keyEncoder.Encode(Pick(vectors, s.Keys)).Size())
	s.Cover.Add(s.keyEncoder)
	orders := s.orderEncoder.Encode(Pick(vectors, s.OrderBy))
	s.KeyBytes += int64(orders.Size())
	for row := range orders.Len() {
		s.reach(orders.Bytes(row))
	}
	s.Count += int64(len(tags))
	vectors = append(slices.Clip(vectors), column.Longs(tags))
	return spill.Scatter(ctx, vectors, []spill.Share{{Bucket: s.Rows}}, s.Table.Budget.Workers())
}

func (s *Staged) noteIncomplete(r *Rows, row int, ordinal int64, shape int32) {
	all := &column.Batch{Vectors: Pick(r.Vectors, s.JoinLeaves())}
	one := all.Empty()
	one.AppendRange(all, row, row+1)
	key, order := s.keyEncoder.Encode(one.Vectors), s.orderEncoder.Encode(one.Vectors[len(s.Keys):])
	s.Incomplete = append(s.Incomplete, Insert{string(key.Bytes(0)), string(order.Bytes(0)), ordinal, shape})
}

func (s *Staged) reach(order []byte) {
	if s.Least == nil || bytes.Compare(order, s.Least) < 0 {
		s.Least = append(s.Least[:0], order...)
	}
	if bytes.Compare(order, s.Greatest) > 0 {
		s.Greatest = append(s.Greatest[:0], order...)
	}
}

func (s *Staged) takeTruncates(r *Rows) {
	var others []int32
	orders := s.orderEncoder.Encode(Pick(r.Vectors, s.OrderBy))
	for row := range r.Rows {
		if r.truncates(row) {
			s.Truncates = append(s.Truncates, Truncate{bytes.Clone(orders.Bytes(row)), s.Count + int64(len(others))})
			s.reach(orders.Bytes(row))
		} else {
			others = append(others, int32(row))
		}
	}
	rest := r.Empty()
	rest.AppendRows(r.Batch, others)
	r.Batch = rest
}

// checkPlaces refuses an event that does not say which key it is about, or when it deletes.
func (s *Staged) checkPlaces(r *Rows) error {
	for _, leaf := range s.Keys {
		l := s.Table.Leaves[leaf]
		for row, def := range r.Vectors[leaf].Def {
			if def+1 < l.MaxDef && !r.truncates(row) {
				problem := fmt.Sprintf("is null, so the row has no key %q; correct the row, or name another --key",
					l.Name())
				return &column.ValueError{
					Row: int64(row), Column: l.Path[def].Name, Value: "the struct", Problem: problem,
				}
			}
		}
	}
	for _, leaf := range s.OrderBy {
		l := s.Table.Leaves[leaf]
		for row, def := range r.Vectors[leaf].Def {
			if def < l.MaxDef && r.setsNothing(row) {
				return &column.ValueError{
					Row: int64(row), Column: l.Name(), Value: "null",
					Problem: "does not say which of the key's rows this delete follows; give the row " +
						"its --order-by value, or load without --order-by, with --mode merge --dedupe last",
				}
			}
		}
	}
	return nil
}

// findEdits returns how each row's shape differs from its source's, or nil if none does.
// It makes the placeholders null, and returns their rows by leaf.
func (s *Staged) findEdits(r *Rows, shape *Shape) (edits [][]Edit, withheld map[int][]int32) {
	edit := func(row int, e Edit) {
		if edits == nil {
			edits = make([][]Edit, r.Rows)
		}
		edits[row] = append(edits[row], e)
	}
	withheld, joinLeaves := map[int][]int32{}, s.JoinLeaves()
	for leaf, l := range s.Table.Leaves {
		v, binding := &r.Vectors[leaf], shape.Bindings[leaf]
		if shape.Lacks[leaf] && binding.Def > 0 {
			for row, def := range v.Def { // the leaf has no values, and so one entry a row
				if def < binding.Def {
					edit(row, Edit{Leaf: leaf, Kind: Nulled})
				}
			}
		}
		if binding.Absent || binding.Derived() || slices.Contains(joinLeaves, leaf) {
			continue
		}
		rows, around := findPlaceholders(l, v)
		for _, row := range rows {
			edit(int(row), Edit{Leaf: leaf, Kind: Withheld, Around: around})
		}
		if rows != nil {
			withheld[leaf] = rows
			*v = withNulls(v, rows, around)
		}
	}
	return edits, withheld
}

// withNulls returns a vector in which some rows, given in order, are null from a level on.
func withNulls(v *column.Vector, rows []int32, level uint8) column.Vector {
	out, view, next := v.Empty(), column.ViewOf(v), 0
	for _, row := range rows {
		out.AppendRange(view, next, int(row))
		out.AppendNullAt(level)
		next = int(row) + 1
	}
	out.AppendRange(view, next, v.Rows())
	return out
}

// admit checks the values that the rows set.
func (s *Staged) admit(r *Rows, shape *Shape, withheld map[int][]int32) error {
	if s.Fit != nil {
		if err := s.Fit(r.Batch); err != nil {
			return err
		}
	}
	for leaf := range r.Vectors {
		if !shape.Supplies(leaf) || s.Table.Admit(leaf, &r.Vectors[leaf]) == nil {
			continue
		}
		counts := func(row int) bool {
			_, isWithheld := slices.BinarySearch(withheld[leaf], int32(row))
			return !r.setsNothing(row) && !isWithheld ||
				slices.Contains(s.OrderBy, leaf) || r.deletes(row) && slices.Contains(s.Keys, leaf)
		}
		if err := s.admitSome(leaf, &r.Vectors[leaf], counts); err != nil {
			return err
		}
	}
	return nil
}

// admitSome checks the rows of a vector that count, and makes the others null.
func (s *Staged) admitSome(leaf int, v *column.Vector, counts func(row int) bool) error {
	var rows []int32
	for row := range v.Rows() {
		if counts(row) {
			rows = append(rows, int32(row))
		}
	}
	all, checked := column.ViewOf(v), v.Empty()
	checked.AppendRows(all, rows)
	if err := s.Table.Admit(leaf, &checked); err != nil {
		if bad, ok := errors.AsType[*column.ValueError](err); ok {
			bad.Row = int64(rows[bad.Row])
		}
		return err
	}
	out, view, next := v.Empty(), column.ViewOf(&checked), 0
	for row := range v.Rows() {
		switch {
		case counts(row):
			out.AppendRange(view, next, next+1)
			next++
		case all.IsNull(row):
			out.AppendRange(all, row, row+1)
		default:
			out.AppendNulls(1)
		}
	}
	*v = out
	return nil
}
