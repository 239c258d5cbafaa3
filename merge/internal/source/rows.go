package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// Rows are some rows of a source, as the table's leaves. They are valid until the Visitor returns.
type Rows struct {
	*column.Batch
	// Deletes marks the rows that delete their key, and Truncates those that delete all.
	// Inserts is as the Marker's. They are nil if the file has no marker.
	Deletes, Truncates, Inserts []bool
	// Rescued lists the rows from which a value has been rescued.
	Rescued []int
	// AreFilteredDeletes says that these are not to be loaded: --where has left them out, and they are
	// shown only to be checked against the loaded keys.
	AreFilteredDeletes bool

	first int64
	lines []int64
	// kept, if set, has each row's offset among those that were read, of which --where left some out.
	kept []int32
}

func (r *Rows) offset(row int) int {
	if r.kept != nil {
		return int(r.kept[row])
	}
	return row
}

// Position returns a row's line or row number in its file, counting from 1.
func (r *Rows) Position(row int) int64 {
	if r.lines != nil {
		return r.lines[r.offset(row)]
	}
	return r.Index(row) + 1
}

// Index returns a row's place among those that its file's format gives, counting from 0.
func (r *Rows) Index(row int) int64 { return r.first + int64(r.offset(row)) }

// A Visitor takes rows. If it returns a column.ValueError, that counts within the rows, and it
// must have taken none of them: it may be shown them again in parts.
type Visitor func(*Rows) error

// A reading is one pass over a file's rows. It keeps its visitor's failure apart, so that the file
// is not blamed for it.
type reading struct {
	*Open
	visit   Visitor
	rows    Rows
	numbers numbering
	failure error
}

func (r *reading) show(first int64, lines []int64, batch *column.Batch) error {
	r.rows.Batch, r.rows.first, r.rows.lines = batch, first, lines
	if r.shape.derivation != nil {
		return r.showDerived()
	}
	if err := r.markRows(); err != nil {
		return err
	}
	return r.visit(&r.rows)
}

func (r *reading) markRows() error {
	if marker := r.shape.marker; marker != nil {
		values := &r.rows.Vectors[len(r.rows.Vectors)-1]
		if err := r.checkMarker(values); err != nil {
			return fault.Mark(fault.ErrMisread, err)
		}
		r.rows.Deletes = mark(r.rows.Deletes, values, &marker.values)
		r.rows.Truncates = mark(r.rows.Truncates, values, &marker.truncates)
		r.rows.Inserts = mark(r.rows.Inserts, values, &marker.inserts)
	}
	return nil
}

// fail ends the reading with an error about the current rows, or one that is not about the file.
func (r *reading) fail(err error) error {
	if bad, ok := errors.AsType[*column.ValueError](err); ok && !errors.Is(err, fault.ErrBadData) {
		bad.Row = r.rows.Position(int(bad.Row)) - 1
		err = r.Blame(err)
	}
	r.failure = err
	return err
}

func (r *reading) end(err error) error {
	if r.failure != nil {
		return r.failure
	}
	return r.Blame(err)
}

func (o *Open) inParallel(ctx context.Context) func(n int, do func(int) error) error {
	const worthWorkers = 64 << 10
	workers := o.set.options.Budget.Workers()
	if o.Info.Size < worthWorkers {
		workers = 1
	}
	return func(n int, do func(int) error) error { return flow.Each(ctx, n, workers, do) }
}

// ReadGroup shows the rows of one row group. It needs Parquet to be set.
func (o *Open) ReadGroup(ctx context.Context, group int, visit Visitor, reject Rejecter) error {
	r := &reading{Open: o, visit: visit}
	options := o.set.options.Budget.Batches()
	options.Each = o.inParallel(ctx)
	if reject != nil || o.set.options.Rescues {
		return r.end(newPermissiveReader(r, reject).readGroup(ctx, group, options))
	}
	batch := o.set.spareBatch(o)
	show := func(first int64) error { return r.fail(r.show(first, nil, batch)) }
	return r.end(o.Parquet.Batches(group, o.Feeds, batch, options, show))
}

// spareBatch returns a batch for a file's feeds.
// Files are read one at a time, so those of one shape reuse one.
func (s *Set) spareBatch(o *Open) *column.Batch {
	if s.batchShape != o.shape {
		s.batch, s.batchShape = o.newBatch(), o.shape
	}
	return s.batch
}

// A Rejecter takes the rows that cannot be loaded.
type Rejecter func(format.BadRow) error

// Read shows all the rows. With reject, bad rows go there and are no error.
func (o *Open) Read(ctx context.Context, visit Visitor, reject Rejecter) error {
	if o.Parquet != nil {
		for group := range o.Parquet.RowGroups() {
			if err := o.ReadGroup(ctx, group, visit, reject); err != nil {
				return err
			}
		}
		return nil
	}
	r := &reading{Open: o, visit: visit}
	request := format.Request{Schema: o.own.spelled, LevelsOnly: o.unusedLeaves()}
	var permissive *permissiveReader
	if reject != nil || o.set.options.Rescues {
		permissive = newPermissiveReader(r, reject)
		request.LevelsOnly, request.Originals = permissive.levelsOnly, &permissive.originals
		request.Flaws = permissive.flaws.add
	}
	var next int64
	request.Emit = func(raw *column.Batch, lines []int64) error {
		first := next
		next += int64(raw.Rows)
		rows, loaded := o.withoutLoaded(raw, lines)
		if loaded > 0 && rows.Rows == 0 {
			return nil
		}
		if permissive != nil {
			return r.fail(permissive.readBatch(ctx, rowRange{rows, first + int64(loaded), lines[loaded:], loaded}))
		}
		return r.fail(r.conform(ctx, o.Feeds, first+int64(loaded), lines[loaded:], rows))
	}
	if reject != nil {
		request.Reject = func(row format.BadRow) error {
			r.countBad(row)
			if row.Line <= o.LoadedLines {
				return nil
			}
			return r.fail(permissive.redactor.reject(reject, row, nil, nil))
		}
	}
	return r.end(o.reader.Read(ctx, o.content, request))
}

// unusedLeaves marks the file's leaves whose values no feed takes.
func (o *Open) unusedLeaves() []bool {
	unused := slices.Repeat([]bool{true}, o.own.leaves)
	for _, feed := range o.Feeds {
		if feed.From >= 0 && !feed.LevelsOnly {
			unused[feed.From] = false
		}
	}
	return unused
}

// ReadBadRows gives the bad rows of the files to reject, and drops the others. It needs no Bind.
func (s *Set) ReadBadRows(ctx context.Context, reject func(*File, format.BadRow) error) error {
	for _, f := range s.Files {
		if !f.badRows {
			continue
		}
		var failure error
		redactor := s.newRedactor(f, nil)
		request := format.Request{
			Schema: f.own.spelled,
			Emit:   func(*column.Batch, []int64) error { return nil },
			Reject: func(row format.BadRow) error {
				failure = redactor.reject(func(row format.BadRow) error { return reject(f, row) }, row, nil, nil)
				return failure
			},
		}
		err := s.withContent(ctx, f, func(content *fetch.Reader) error {
			content.Expect(fetch.Range{End: f.Info.Size})
			return f.reader.Read(ctx, content, request)
		})
		if err != nil {
			return cmp.Or(failure, f.Blame(err))
		}
	}
	return nil
}

// conform shows a batch of the file's own leaves as the table's. It copies only those that change.
func (r *reading) conform(
	ctx context.Context, feeds []datafile.Feed, first int64, lines []int64, raw *column.Batch,
) error {
	converted := r.set.spareBatch(r.Open)
	converted.Reset()
	shown := &column.Batch{Rows: raw.Rows, Vectors: make([]column.Vector, len(r.Feeds))}
	err := r.inParallel(ctx)(len(r.Feeds), func(leaf int) (err error) {
		feed, dst := feeds[leaf], &converted.Vectors[leaf]
		switch {
		case feed.RowNumbers:
			r.numbers.appendTo(dst, first, raw.Rows)
		case feed.Convert == nil:
			dst = &raw.Vectors[feed.From]
		case feed.From < 0:
			err = feed.Convert(dst, nil, raw.Rows)
		default:
			err = feed.Convert(dst, &raw.Vectors[feed.From], raw.Rows)
		}
		shown.Vectors[leaf] = *dst
		return err
	})
	if err != nil {
		r.rows.first, r.rows.lines = first, lines
		return err
	}
	return r.show(first, lines, shown)
}
