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

// A sieve reads a file with care: it rescues the values that fit no column, and parts the rows that
// the table cannot take from the others.
//
// It tries a batch whole, and halves one that fails until a bad row stands alone. So clean rows
// cost nothing more, and no cast or rule need know how to go on after a failure.
type sieve struct {
	*reading
	// reject is nil if such a row is an error.
	reject   Rejecter
	redactor *redactor
	// original has the fields that may be rescued, and recorded those that a bad row's record is made from.
	original, recorded *original
	// levelsOnly marks the file's leaves whose values are not wanted.
	levelsOnly []bool
	originals  format.Originals
	// found holds the file's rows among the job's findings, in order.
	found []column.ValueError
	flaws flaws
}

// A part is some rows of a batch, as the file's own leaves.
type part struct {
	*column.Batch
	// first is the Index of the first row, and offset its place in the batch that the format gave.
	first  int64
	lines  []int64
	offset int
}

func (p part) slice(from, to int) part {
	out := part{Batch: p.Empty(), first: p.first + int64(from), offset: p.offset + from}
	out.AppendRange(p.Batch, from, to)
	if p.lines != nil {
		out.lines = p.lines[from:to]
	}
	return out
}

func (r *reading) newSieve(reject Rejecter) *sieve {
	s := &sieve{reading: r, reject: reject, original: r.original(), levelsOnly: r.unusedLeaves()}
	s.redactor, s.recorded = r.set.newRedactor(r.File, r.Feeds), r.withInputs()
	for _, b := range s.recorded.bindings {
		if !b.Absent {
			s.levelsOnly[b.From] = false
		}
	}
	s.found = r.set.options.Findings.rowsOf(r.File)
	return s
}

// readGroup takes a row group as the file has it, so that no cast fails before its row is whole.
func (s *sieve) readGroup(ctx context.Context, group int, options datafile.BatchOptions) error {
	raw := column.NewBatch(s.own.spelled)
	defer raw.Free()
	feeds := make([]datafile.Feed, len(raw.Vectors))
	for leaf := range feeds {
		feeds[leaf].From = leaf
		if s.levelsOnly[leaf] {
			feeds[leaf], raw.Vectors[leaf] = datafile.LevelsFeed(leaf), raw.Vectors[leaf].WithoutValues()
		}
	}
	options.Flaws = s.flaws.add
	return s.Parquet.Batches(group, feeds, raw, options, func(first int64) error {
		return s.fail(s.sift(ctx, part{Batch: raw, first: first}))
	})
}

// take sifts a batch of a format.Reader.
func (s *sieve) take(ctx context.Context, p part) error {
	p.Batch = &column.Batch{Rows: p.Rows, Vectors: slices.Clone(p.Vectors)}
	for leaf, v := range p.Vectors {
		if s.levelsOnly[leaf] {
			p.Vectors[leaf] = v.WithoutValues()
		}
	}
	return s.sift(ctx, p)
}

func (s *sieve) sift(ctx context.Context, p part) error {
	err := s.try(ctx, p, nil)
	if isBadRow(err) && p.Rows == 1 {
		if failed := s.failedCasts(p); failed != nil {
			err = s.try(ctx, p, failed)
		}
	}
	switch {
	case !isBadRow(err), p.Rows == 1 && s.reject == nil:
		return err
	case p.Rows == 1:
		bad, _ := errors.AsType[*column.ValueError](err)
		return s.setAside(p, bad)
	}
	half := p.Rows / 2
	if err := s.sift(ctx, p.slice(0, half)); err != nil {
		return err
	}
	return s.sift(ctx, p.slice(half, p.Rows))
}

func isBadRow(err error) bool {
	_, ok := errors.AsType[*column.ValueError](err)
	return ok && !fault.IsAny(err, fault.ErrBadData, fault.ErrMisread)
}

// try shows all the rows of a part, or none. failed lists the fields to rescue from a single row.
func (s *sieve) try(ctx context.Context, p part, failed []reshape.Path) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	byRow := func(bad column.ValueError, row int64) int { return cmp.Compare(bad.Row, row) }
	next, _ := slices.BinarySearchFunc(s.found, p.first, byRow)
	if next < len(s.found) && s.found[next].Row < p.first+int64(p.Rows) {
		return &s.found[next]
	}
	s.rows.first, s.rows.lines = p.first, p.lines
	flaws := s.flaws.in(p)
	if len(flaws) > 0 && p.Rows > 1 {
		return &flaws[0].Err
	}
	feeds, err := s.rescue(p, failed)
	if err != nil {
		return err
	}
	for _, flaw := range flaws {
		if slices.ContainsFunc(feeds, func(f datafile.Feed) bool { return f.From == flaw.Leaf && !f.LevelsOnly }) {
			flaw.Err.Row = 0
			return &flaw.Err
		}
	}
	numbers := s.numbers
	err = s.conform(ctx, feeds, p.first, p.lines, p.Batch)
	if err != nil {
		s.numbers = numbers
	}
	return err
}

func (s *sieve) setAside(row part, bad *column.ValueError) (err error) {
	s.hideValue(bad)
	flaws := s.flaws.in(row)
	at := Rows{first: row.first, lines: row.lines}
	out := format.BadRow{Line: at.Position(0), Column: bad.Column, Reason: bad.Value + " " + bad.Problem}
	if s.originals.Record != nil {
		out.Raw = s.originals.Record(row.offset)
	} else if out.Raw, err = s.recorded.record(row.Batch, flaws); err != nil {
		return err
	}
	return s.redactor.reject(s.reject, out, row.Batch, flaws)
}
