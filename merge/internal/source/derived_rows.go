package source

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
)

func (f *File) inputs(rows int, vectors []column.Vector, deletes func(row int) bool) derive.Rows {
	return derive.Rows{
		Batch:    &column.Batch{Rows: rows, Vectors: vectors},
		FilePath: lineage.Source(filepart.File(f.URI)), FileName: strings.ToValidUTF8(path.Base(f.Info.Path), "\uFFFD"),
		Deletes: deletes,
	}
}

func deletesNone(int) bool { return false }

// showDerived is show for a job with expressions. It computes the marker first, since a delete needs
// only its key and order. Then it applies --where, and computes the other columns for the rows kept.
func (r *reading) showDerived() error {
	d, all := r.shape.derivation, r.rows.Rows
	r.rows.Batch = &column.Batch{Rows: all, Vectors: slices.Clone(r.rows.Vectors)}
	if marker := d.fills(d.markerLeaf()); marker != nil {
		if err := r.compute(marker, deletesNone); err != nil {
			return err
		}
	}
	if err := r.markRows(); err != nil {
		return err
	}
	if !d.HasWhere() {
		return r.showComputed()
	}
	selection, err := d.Select(r.currentInputs(r.rows.setsNothing))
	if err != nil {
		return err
	}
	if len(selection.Kept) == all {
		return r.showComputed()
	}
	if err := r.showSome(selection.FilteredDeletes, true); err != nil {
		return err
	}
	if err := r.showSome(selection.Kept, false); err != nil {
		return err
	}
	r.set.filtered.Add(int64(all - len(selection.Kept)))
	return nil
}

func (r *reading) currentInputs(deletes func(row int) bool) derive.Rows {
	d := r.shape.derivation
	return r.inputs(r.rows.Rows, r.rows.Vectors[d.firstInput:][:d.inputs], deletes)
}

func (r *reading) compute(out *output, deletes func(row int) bool) error {
	dst := &r.rows.Vectors[out.leaf]
	*dst = dst.Empty()
	return out.Compute(dst, out.to, r.currentInputs(deletes))
}

// showComputed shows the current rows with their derived columns.
func (r *reading) showComputed() error {
	d := r.shape.derivation
	for i := range d.outputs {
		if d.outputs[i].leaf == d.markerLeaf() {
			continue
		}
		if err := r.compute(&d.outputs[i], r.rows.setsNothing); err != nil {
			return err
		}
	}
	return r.visit(&r.rows)
}

// showSome is showComputed for some of the current rows. The row of its error is an index
// among all of them.
func (r *reading) showSome(indexes []int32, areFilteredDeletes bool) error {
	if len(indexes) == 0 {
		return nil
	}
	all := r.rows
	defer func() { r.rows = all }()
	r.rows.Batch, r.rows.kept, r.rows.AreFilteredDeletes = all.Empty(), indexes, areFilteredDeletes
	r.rows.AppendRows(all.Batch, indexes)
	r.rows.Rescued = among(all.Rescued, indexes)
	_ = r.markRows() // all have passed its check
	err := r.showComputed()
	if bad, ok := errors.AsType[*column.ValueError](err); ok && !errors.Is(err, fault.ErrBadData) {
		bad.Row = int64(indexes[bad.Row])
	}
	return err
}

// among returns the indexes that some rows have among the kept ones.
func among(rows []int, kept []int32) (indexes []int) {
	for _, row := range rows {
		if at, isKept := slices.BinarySearch(kept, int32(row)); isKept {
			indexes = append(indexes, at)
		}
	}
	return indexes
}

func (r *Rows) setsNothing(row int) bool {
	return r.Deletes != nil && (r.Deletes[row] || r.Truncates[row])
}

// Filtered counts the rows that --where has left out so far.
func (s *Set) Filtered() int64 { return s.filtered.Load() }

func (o *Open) groupFeeds() []datafile.Feed {
	d := o.shape.derivation
	if d == nil {
		return o.Feeds
	}
	feeds := slices.Clone(o.Feeds)
	for _, out := range d.outputs {
		feeds[out.leaf] = o.computedFeed(out.Leaves(), func(dst *column.Vector, in derive.Rows) error {
			return out.Compute(dst, out.to, in)
		})
	}
	return feeds
}

// computedFeed returns a feed that is made of some leaves of the inputs.
func (o *Open) computedFeed(leaves []int, compute func(*column.Vector, derive.Rows) error) datafile.Feed {
	d := o.shape.derivation
	computed := &datafile.Computation{}
	for _, leaf := range leaves {
		computed.Inputs = append(computed.Inputs, o.Feeds[d.firstInput+leaf])
		computed.Vectors = append(computed.Vectors, o.shape.steps[d.firstInput+leaf].NewVector())
	}
	computed.Append = func(dst *column.Vector, read *column.Batch) error {
		vectors := make([]column.Vector, d.inputs)
		for i, leaf := range leaves {
			vectors[leaf] = read.Vectors[i]
		}
		return compute(dst, o.inputs(read.Rows, vectors, deletesNone))
	}
	return datafile.Feed{From: -1, Computed: computed}
}

var errLeavesRowsOut = errors.New("--where leaves a row out")

// KeepsGroup reports whether --where keeps all of a row group. If not, reading its rows tells why.
func (o *Open) KeepsGroup(ctx context.Context, group int) bool {
	d := o.shape.derivation
	if d == nil || !d.HasWhere() {
		return true
	}
	check := o.computedFeed(d.WhereLeaves(), func(_ *column.Vector, in derive.Rows) error {
		if selection, err := d.Select(in); err != nil || len(selection.Kept) < in.Rows {
			return errLeavesRowsOut
		}
		return nil
	})
	discard := func(int64, *column.Vector) error { return nil }
	return o.Parquet.EachOf(ctx, group, check, column.Vector{}, discard) == nil
}
