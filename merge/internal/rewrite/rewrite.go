// Package rewrite replaces data files of a table: with copies that have a new
// schema, changed rows or fewer rows, or with the same file under a larger deletion vector.
package rewrite

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/dv"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

// A Rewriter gathers the replacements of one attempt to commit. It is safe for concurrent use.
type Rewriter struct {
	Table      *output.Table
	Projection *lake.Projection
	// Outdated, if set, picks the files that the new schema needs copies of, changed rows or not.
	Outdated func(*lake.DataFile) bool
	// UseVectors hides rows with deletion vectors where nothing else calls for a copy.
	UseVectors bool
	// CountOnly notes what would be replaced, and copies nothing.
	CountOnly bool
	// NewRowBytes is the size of the largest rows that edits bring.
	NewRowBytes int64
	// Progress is told the size of each file that has been dealt with.
	Progress Progress

	mu      sync.Mutex
	vectors *dv.Writer
	result  Result
}

// Progress hears of each step, and of the bytes of the files that it goes through.
type Progress interface {
	Begin(stage string, total int64)
	Advance(done int64)
}

// Result lists what was replaced. The copies are among the output table's files.
type Result struct {
	// Removed holds the files as they were. Readded are those that return with a deletion vector.
	Removed, Readded []protocol.Add
	// RowsRemoved and RowsReadded count those files' live rows, and RowsCopied those of the copies.
	RowsRemoved, RowsReadded, RowsCopied int64
	// FilesNotCopied counts the copies that CountOnly left out.
	FilesNotCopied int
}

// An Editor changes the rows of one leaf on their way into a copy.
// It is given every row of a row group, in order.
type Editor = datafile.Edit

// Edits returns the editor for a leaf of a row group, or nil if that stays as it is. With byIndex
// it may return all its new values, and then edits indexes, as for [datafile.File.Recode].
type Edits func(group, leaf int, byIndex bool) (edit Editor, newValues *column.Values, err error)

// Each shows the files to visit, a few at a time, and returns the error of the first that fails.
// prepare is as for [lake.Projection.OpenEach].
func (r *Rewriter) Each(
	ctx context.Context, files []protocol.Add,
	prepare func(*lake.DataFile), visit func(i int, f *lake.DataFile) error,
) error {
	if len(files) == 0 {
		return nil // a new table has no projection
	}
	r.Table.Expect(len(files))
	rowBytes := r.NewRowBytes
	for _, add := range files {
		if rows, _ := add.NumRecords(); rows > 0 {
			rowBytes = max(rowBytes, add.Size/rows)
		}
	}
	fitting := int(max(r.Table.Budget.InFlight()/datafile.EncoderMemory(rowBytes), 1))
	workers := min(2*r.Table.Budget.Workers(), r.Table.Budget.OpenFiles(), fitting)
	footers := flow.NewLimit(r.Projection.Cache.Leads(), workers)
	visits, next := flow.NewQueue(footers, 2*workers), 0
	err := r.Projection.OpenEach(ctx, slices.Values(files), prepare, func(f *lake.DataFile) error {
		i := next
		next++
		return visits.Add(ctx, flow.Task{
			Bytes: f.FooterMemory(),
			Make: func() error {
				defer r.Progress.Advance(f.Add.Size)
				defer f.Close()
				return visit(i, f)
			},
			Drop: f.Close,
		})
	})
	return cmp.Or(visits.Close(), err)
}

// IsOutdated reports whether a file is outdated.
func (r *Rewriter) IsOutdated(f *lake.DataFile) bool { return r.Outdated != nil && r.Outdated(f) }

// RewriteOutdated copies those of the files that are outdated.
func (r *Rewriter) RewriteOutdated(ctx context.Context, files []protocol.Add) error {
	return r.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		if !r.IsOutdated(f) {
			return nil
		}
		return r.Copy(ctx, f, nil)
	})
}

// Remove takes a file out of the table. rows counts those that it stores, hidden ones included.
// It returns the number of the others.
func (r *Rewriter) Remove(add protocol.Add, rows int64) (live int64) {
	if add.DeletionVector != nil {
		rows -= add.DeletionVector.Cardinality
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Removed = append(r.result.Removed, add)
	r.result.RowsRemoved += rows
	return rows
}

// Hide gives a file a deletion vector of the rows in its Deleted, to which the caller has added.
func (r *Rewriter) Hide(ctx context.Context, f *lake.DataFile) (err error) {
	r.Remove(f.Add, f.Rows())
	if f.LiveCount() == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.vectors == nil {
		r.vectors = dv.NewWriter(r.Table.Location)
	}
	add := f.Add
	if add.DeletionVector, err = r.vectors.Add(ctx, f.Deleted); err != nil {
		return err
	}
	if add.Stats, err = looseStats(add.Stats, f.Rows()); err != nil {
		return err
	}
	r.result.Readded = append(r.result.Readded, add)
	r.result.RowsReadded += f.LiveCount()
	return nil
}

// looseStats keeps a file's bounds, which no live row may reach any more,
// and gives the row count that a deletion vector needs.
func looseStats(stats string, rows int64) (string, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(stats), &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	fields["numRecords"] = strconv.AppendInt(nil, rows, 10)
	fields["tightBounds"] = json.RawMessage("false")
	text, err := json.Marshal(fields)
	return string(text), err
}

// Copy replaces a file with a copy that has the table's schema and the edits, and lacks the rows
// in its Deleted. Every chunk that none of this touches is spliced.
func (r *Rewriter) Copy(ctx context.Context, f *lake.DataFile, edits Edits) error {
	r.Remove(f.Add, f.Rows())
	r.mu.Lock()
	r.result.RowsCopied += f.LiveCount()
	if r.CountOnly && f.LiveCount() > 0 {
		r.result.FilesNotCopied++
	}
	r.mu.Unlock()
	if r.CountOnly || f.LiveCount() == 0 {
		return nil
	}
	f.ExpectAll()
	partitioner, err := r.partitioner(f)
	if err != nil {
		return err
	}
	layout := r.Table.LayoutLike(f)
	series := &output.Series{Partition: partitioner.Values(0), Layout: layout}
	chunk := func(ctx context.Context, t datafile.Transfer) (*datafile.Chunk, error) {
		return r.chunk(ctx, f, t, edits)
	}
	stream := r.Table.NewStream()
	for group := 0; group < f.RowGroups() && err == nil; group++ {
		if f.HasLiveRows(group) {
			copied := r.Table.Copied(ctx, output.CopyOf(f, group, layout), chunk)
			unedited := copied.Memory
			copied.Memory = func(leaf int) int64 {
				return max(unedited(leaf), datafile.EncoderMemory(r.NewRowBytes))
			}
			err = stream.Write(ctx, series, copied)
		}
	}
	if err == nil {
		err = stream.End(ctx, series)
	}
	return stream.Close(err)
}

func (r *Rewriter) partitioner(f *lake.DataFile) (*output.Partitioner, error) {
	values := make([]*column.Vector, len(r.Table.PartitionLeaves))
	for i, leaf := range r.Table.PartitionLeaves {
		values[i] = new(r.Table.Leaves[leaf].NewVector())
		if err := f.Feeds[leaf].Convert(values[i], nil, 1); err != nil {
			return nil, f.Blame(err)
		}
		if err := r.Table.Admit(leaf, values[i]); err != nil {
			return nil, f.Blame(err)
		}
	}
	return r.Table.Partitioner(func(i int) *column.Vector { return values[i] }), nil
}

// chunk makes one leaf of a copy's row group in the cheapest way that its changes allow.
func (r *Rewriter) chunk(
	ctx context.Context, f *lake.DataFile, t datafile.Transfer, edits Edits,
) (_ *datafile.Chunk, err error) {
	var edit Editor
	var newValues *column.Values
	leaf, canRecode := r.Table.DataLeaves[t.To], f.CanRecode(t)
	if edits != nil {
		if edit, newValues, err = edits(t.Group, leaf, canRecode); err != nil {
			return nil, err
		}
	}
	if edit == nil && canRecode {
		newValues = new(column.NewValues(column.Width(r.Table.Leaves[leaf].Type)))
	}
	if f.Hidden(f.GroupRows(t.Group)) > 0 {
		edit = withoutDeleted(f, edit)
	}
	switch {
	case edit == nil:
		return f.Copy(ctx, t)
	case newValues != nil:
		defer newValues.Free()
		return f.Recode(ctx, t, newValues, edit)
	default:
		return f.Encode(ctx, t, edit)
	}
}

func withoutDeleted(f *lake.DataFile, edit Editor) Editor {
	var (
		live []int32
		view column.View
		kept *column.Vector
	)
	return func(first int64, rows *column.Vector, write datafile.Visit) error {
		writeLive := func(first int64, rows *column.Vector) error {
			if kept == nil {
				kept = new(rows.Empty())
			}
			kept.Reset()
			live = f.LiveRows(live[:0], first, rows.Rows())
			kept.AppendRows(view.Of(rows), live)
			return write(first, kept)
		}
		if edit == nil {
			return writeLive(first, rows)
		}
		return edit(first, rows, writeLive)
	}
}

// Finish makes the deletion vectors durable, unless the caller has a failure.
// It returns the first failure.
func (r *Rewriter) Finish(ctx context.Context, failure error) (Result, error) {
	if r.vectors == nil {
		return r.result, failure
	}
	defer r.vectors.Abort(ctx)
	if failure != nil {
		return Result{}, failure
	}
	files, err := r.vectors.Finish()
	for _, file := range files {
		location := r.Table.Location
		location.Path = file.Path
		r.Table.Track(location)
	}
	return r.result, err
}
