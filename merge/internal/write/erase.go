package write

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
)

// eraseRescued lets a purge's copy of a file lack the rescued values of dropped columns, and
// reports whether the file has any.
func (w *Writer) eraseRescued(ctx context.Context, f *lake.DataFile) (found bool, err error) {
	schema, wasDropped := w.Plan.Schema, w.Plan.Revision.Erases
	leaf := rescued.Leaf(schema)
	if wasDropped == nil || leaf < 0 {
		return false, nil
	}
	eachRow := func(v *column.Vector, visit func(text []byte, erased bool)) {
		view := column.ViewOf(v)
		for row := range v.Rows() {
			visit(rescued.Erase(rescued.At(view, row), schema, wasDropped))
		}
	}
	err = w.eachLiveBatch(ctx, f, []int{leaf}, func(rows *column.Batch) error {
		eachRow(&rows.Vectors[leaf], func(_ []byte, erased bool) { found = found || erased })
		return nil
	})
	if found {
		f.Feeds[leaf] = followedBy(f.Feeds[leaf], w.Out.Leaves[leaf].NewVector(), func(dst, src *column.Vector) error {
			eachRow(src, func(text []byte, _ bool) { rescued.Append(dst, text) })
			return nil
		})
	}
	return found, err
}
