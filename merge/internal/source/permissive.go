package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// A permissiveReader goes on after bad data, as --rescue and --quarantine ask. It rescues the values
// that fit no column, and rejects the rows that the table cannot take.
//
// It tries a whole batch, and bisects one that fails until a bad row stands alone. So clean rows
// cost nothing more, and no cast or rule has to know how to go on after a failure.
type permissiveReader struct {
	*reading
	// reject is nil if such a row is an error.
	reject   Rejecter
	redactor *redactor
	// rescuable has the fields that may be rescued, and recorded those that a bad row's record is made from.
	rescuable, recorded *original
	// levelsOnly marks the file's leaves whose values are not wanted.
	levelsOnly []bool
	originals  format.Originals
	// found holds, in order, the file's rows that an earlier attempt found bad.
	found []column.ValueError
	flaws flaws
}

// A rowRange is some rows of a batch, as the file's own leaves.
type rowRange struct {
	*column.Batch
	// first is the Index of the first row, and offset its place in the batch that the format gave.
	first  int64
	lines  []int64
	offset int
}

func (p rowRange) slice(from, to int) rowRange {
	out := rowRange{Batch: p.Empty(), first: p.first + int64(from), offset: p.offset + from}
	out.AppendRange(p.Batch, from, to)
	if p.lines != nil {
		out.lines = p.lines[from:to]
	}
	return out
}

func newPermissiveReader(base *reading, reject Rejecter) *permissiveReader {
	r := &permissiveReader{reading: base, reject: reject, rescuable: base.original(), levelsOnly: base.unusedLeaves()}
	r.redactor, r.recorded = base.set.newRedactor(base.File, base.Feeds), base.withInputs()
	for _, b := range r.recorded.bindings {
		if !b.Absent {
			r.levelsOnly[b.From] = false
		}
	}
	r.found = base.set.options.Findings.rowsOf(base.File)
	return r
}

// readGroup takes a row group as the file has it, so that no cast fails before its row is whole.
func (r *permissiveReader) readGroup(ctx context.Context, group int, options datafile.BatchOptions) error {
	raw := column.NewBatch(r.own.spelled)
	defer raw.Free()
	feeds := make([]datafile.Feed, len(raw.Vectors))
	for leaf := range feeds {
		feeds[leaf].From = leaf
		if r.levelsOnly[leaf] {
			feeds[leaf], raw.Vectors[leaf] = datafile.LevelsFeed(leaf), raw.Vectors[leaf].WithoutValues()
		}
	}
	options.Flaws = r.flaws.add
	return r.Parquet.Batches(group, feeds, raw, options, func(first int64) error {
		return r.fail(r.bisect(ctx, rowRange{Batch: raw, first: first}))
	})
}

// readBatch takes a batch of a format.Reader.
func (r *permissiveReader) readBatch(ctx context.Context, p rowRange) error {
	p.Batch = &column.Batch{Rows: p.Rows, Vectors: slices.Clone(p.Vectors)}
	for leaf, v := range p.Vectors {
		if r.levelsOnly[leaf] {
			p.Vectors[leaf] = v.WithoutValues()
		}
	}
	return r.bisect(ctx, p)
}

// bisect shows the good rows of a range, and rescues from or rejects the others.
func (r *permissiveReader) bisect(ctx context.Context, p rowRange) error {
	err := r.try(ctx, p, nil)
	if isBadRow(err) && p.Rows == 1 {
		if failed := r.failedCasts(p); failed != nil {
			err = r.try(ctx, p, failed)
		}
	}
	switch {
	case !isBadRow(err), p.Rows == 1 && r.reject == nil:
		return err
	case p.Rows == 1:
		bad, _ := errors.AsType[*column.ValueError](err)
		return r.setAside(p, bad)
	}
	half := p.Rows / 2
	if err := r.bisect(ctx, p.slice(0, half)); err != nil {
		return err
	}
	return r.bisect(ctx, p.slice(half, p.Rows))
}

func isBadRow(err error) bool {
	_, ok := errors.AsType[*column.ValueError](err)
	return ok && !fault.IsAny(err, fault.ErrBadData, fault.ErrMisread)
}

// try shows all the rows of a range, or none. failed lists the fields to rescue from a single row.
func (r *permissiveReader) try(ctx context.Context, p rowRange, failed []reshape.Path) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	byRow := func(bad column.ValueError, row int64) int { return cmp.Compare(bad.Row, row) }
	next, _ := slices.BinarySearchFunc(r.found, p.first, byRow)
	if next < len(r.found) && r.found[next].Row < p.first+int64(p.Rows) {
		return &r.found[next]
	}
	r.rows.first, r.rows.lines = p.first, p.lines
	flaws := r.flaws.in(p)
	if len(flaws) > 0 && p.Rows > 1 {
		return &flaws[0].Err
	}
	feeds, err := r.rescue(p, failed)
	if err != nil {
		return err
	}
	for _, flaw := range flaws {
		if slices.ContainsFunc(feeds, func(f datafile.Feed) bool { return f.From == flaw.Leaf && !f.LevelsOnly }) {
			flaw.Err.Row = 0
			return &flaw.Err
		}
	}
	numbers := r.numbers
	err = r.conform(ctx, feeds, p.first, p.lines, p.Batch)
	if err != nil {
		r.numbers = numbers
	}
	return err
}

func (r *permissiveReader) setAside(row rowRange, bad *column.ValueError) (err error) {
	r.hideValue(bad)
	flaws := r.flaws.in(row)
	at := Rows{first: row.first, lines: row.lines}
	out := format.BadRow{Line: at.Position(0), Column: bad.Column, Reason: bad.Value + " " + bad.Problem}
	if r.originals.Record != nil {
		out.Raw = r.originals.Record(row.offset)
	} else if out.Raw, err = r.recorded.record(row.Batch, flaws); err != nil {
		return err
	}
	return r.redactor.reject(r.reject, out, row.Batch, flaws)
}
