// Package filter finds the stored rows for which a condition is true. It reads only the files and
// row groups whose statistics and partition values allow such a row.
package filter

import (
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A Filter is a --where for a table's schema. It is safe for concurrent use.
// The projections that it is used with must start with the columns of that schema.
type Filter struct {
	condition *sqlexpr.Expr
	leaves    []column.Leaf
	// reads lists the leaves that the condition needs, each once.
	reads []int
}

// New compiles a condition. Its errors are of the class fault.ErrUsage.
func New(where string, schema protocol.Type) (*Filter, error) {
	scope := sqlexpr.Scope{Schema: schema, Now: time.Now(), Index: reshape.Index, ChecksConstants: true}
	condition, err := scope.Condition(where)
	if err != nil {
		return nil, fault.Usage("--where: %w", err)
	}
	reads := slices.Compact(slices.Sorted(slices.Values(condition.Leaves())))
	return &Filter{condition: condition, leaves: column.Leaves(schema), reads: reads}, nil
}

// Find returns the positions of a file's live rows that match.
func (f *Filter) Find(
	ctx context.Context, file *lake.DataFile, options datafile.BatchOptions,
) (*roaring64.Bitmap, error) {
	found := roaring64.New()
	whole := &column.Batch{Vectors: make([]column.Vector, len(f.leaves))}
	test := func(read *column.Batch, first int64, offsets []int32) error {
		for i, leaf := range f.reads {
			whole.Vectors[leaf] = read.Vectors[i]
		}
		rows := sqlexpr.NewRows(whole)
		for row, offset := range offsets {
			value, err := f.condition.Eval(rows, row)
			if err != nil {
				bad := f.condition.Blame(rows, row, "", nil)
				return fault.BadData("--where fails on a row of the table's file %q, with %s = %s: %w; "+
					"use TRY_CAST, or rule such rows out earlier in the condition",
					file.Add.Path, column.Printable(bad.Column), bad.Value, err)
			}
			if value.IsTrue() {
				found.Add(uint64(first + int64(offset)))
			}
		}
		return nil
	}
	return found, f.read(ctx, file, f.reads, f.groupTest(file), options, test)
}

// read shows some leaves of the live rows in the row groups that are wanted.
func (f *Filter) read(
	ctx context.Context, file *lake.DataFile, leaves []int, wanted func(group int) bool,
	options datafile.BatchOptions, visit func(rows *column.Batch, first int64, offsets []int32) error,
) error {
	feeds, batch := file.FeedsOf(leaves), &column.Batch{}
	for _, leaf := range leaves {
		batch.Vectors = append(batch.Vectors, f.leaves[leaf].NewVector())
	}
	if len(leaves) == 0 { // batches take their length from a leaf
		feeds = []datafile.Feed{{From: -1, RowNumbers: true}}
		batch.Vectors = []column.Vector{{MaxDef: 1, Values: column.NewValues(8)}}
	}
	defer batch.Free()
	return file.EachLive(ctx, wanted, feeds, batch, options, visit)
}
