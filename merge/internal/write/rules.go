package write

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// supplies returns a test of whether a source gives a leaf its values, if only nulls.
func supplies(o *source.Open) func(leaf int) bool {
	return func(leaf int) bool { return o.Bindings()[leaf].Supplied() }
}

// completeAppended checks a source's rows, and lets the table's rules fill and check them.
func (w *Writer) completeAppended(o *source.Open, rows *column.Batch) error {
	supplied := supplies(o)
	admit := func(given bool) error {
		for leaf := range rows.Vectors {
			if supplied(leaf) != given {
				continue
			}
			if err := w.Out.Admit(leaf, &rows.Vectors[leaf]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := admit(true); err != nil {
		return err
	}
	info := enforce.RowInfo{Supplied: func(leaf, _ int) bool { return supplied(leaf) }}
	if err := w.Plan.Rules.Apply(w.ownLeaves(rows), info); err != nil {
		return err
	}
	return admit(false)
}

var errNotAsIs = errors.New("the rows must go through the table's rules one by one")

// meetsRulesAsIs reports whether a row group passes the table's rules unchanged. If not, reading its rows tells why.
func (w *Writer) meetsRulesAsIs(ctx context.Context, o *source.Open, group int) bool {
	rules := w.Plan.Rules
	switch {
	case !hasRequiredStructs(ctx, o, group, w.Out.Leaves):
		return false
	case rules == nil:
		return true
	case !rules.OnlyChecks(supplies(o)):
		return false
	}
	leaves, whole, read := rules.Reads(), column.NewBatch(w.Plan.Schema), &column.Batch{}
	var feeds []datafile.Feed
	for _, leaf := range leaves {
		feeds = append(feeds, o.GroupFeeds[leaf])
		read.Vectors = append(read.Vectors, whole.Vectors[leaf])
	}
	err := o.Parquet.Batches(group, feeds, read, w.Plan.Target.Budget.Batches(), func(int64) error {
		whole.Rows = read.Rows
		for i, leaf := range leaves {
			whole.Vectors[leaf] = read.Vectors[i]
		}
		if asIs, err := rules.Check(whole); err != nil || !asIs {
			return errNotAsIs
		}
		return context.Cause(ctx)
	})
	return err == nil
}

// hasRequiredStructs reports whether each row of a row group has the structs around its NOT NULL fields.
// A splice would not tell, since a data file can hold them as null.
func hasRequiredStructs(ctx context.Context, o *source.Open, group int, leaves []column.Leaf) bool {
	for i, leaf := range leaves {
		if !slices.ContainsFunc(leaf.Path[:leaf.RequiredStructs()], func(f protocol.Field) bool { return f.Nullable }) {
			continue
		}
		err := o.Parquet.EachOf(ctx, group, o.GroupFeeds[i], leaf.NewVector(), func(_ int64, rows *column.Vector) error {
			return column.CheckRequired(leaf, rows)
		})
		if err != nil {
			return false
		}
	}
	return true
}
