package filter

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

var errEnough = errors.New("no more rows are wanted")

// Scan yields some top-level columns of the rows that match. A batch is valid until the next.
func (f *Filter) Scan(
	ctx context.Context, snapshot *lake.Snapshot, columns protocol.Type,
) iter.Seq2[*column.Batch, error] {
	schema := snapshot.Schema()
	var leaves []int
	for _, field := range columns.Fields {
		first, _ := reshape.Leaves(schema, reshape.Path{field.Name})
		for i := range column.CountLeaves(field.Type) {
			leaves = append(leaves, first+i)
		}
	}
	return func(yield func(*column.Batch, error) bool) {
		err := f.eachFile(ctx, snapshot, func(file *lake.DataFile) error {
			defer file.Close()
			return f.scanFile(ctx, file, leaves, yield)
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// eachFile opens the files that may hold a row that matches.
func (f *Filter) eachFile(ctx context.Context, snapshot *lake.Snapshot, visit func(*lake.DataFile) error) error {
	projection := snapshot.Project(snapshot.Schema())
	couldMatch := f.FileTest(projection)
	var listErr error
	files := func(yield func(protocol.Add) bool) {
		for add, err := range snapshot.Files(ctx) {
			listErr = err
			if err != nil || couldMatch(add) && !yield(add) {
				return
			}
		}
	}
	err := projection.OpenEach(ctx, files, nil, visit)
	return cmp.Or(err, listErr)
}

// scanFile reads the condition's columns first, and the others only where a row group has a match.
func (f *Filter) scanFile(
	ctx context.Context, file *lake.DataFile, leaves []int, yield func(*column.Batch, error) bool,
) error {
	rows, err := f.Find(ctx, file, file.Limits)
	if err != nil {
		return err
	}
	rows.Flip(0, uint64(file.Rows()))
	file.Deleted = rows
	return f.read(ctx, file, leaves, file.HasLiveRows, file.Limits, func(rows *column.Batch, _ int64, _ []int32) error {
		if !yield(rows, nil) {
			return errEnough
		}
		return nil
	})
}
