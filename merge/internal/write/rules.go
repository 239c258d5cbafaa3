package write

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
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

// checkStoredRows refuses a new rule that a stored row breaks, and a new value that breaks a rule.
func (w *Writer) checkStoredRows(ctx context.Context) error {
	p := w.Plan
	if !p.Base.Exists() || p.Mode.ReplacesAll() {
		return nil
	}
	var rules *enforce.Rules
	if p.ChecksRules() {
		rules = p.Rules
	}
	if rules == nil && len(p.Revision.NotNull) == 0 {
		return nil
	}
	leaves := slices.Clone(rules.Reads())
	for _, field := range p.Revision.NotNull {
		leaves = append(leaves, field.Leaf)
	}
	slices.Sort(leaves)
	leaves = slices.Compact(leaves)
	files, err := w.AllFiles(ctx)
	if err != nil {
		return err
	}
	w.Result.Txn.ReadAll()
	w.Log.Begin("checking stored rows", output.TotalSize(files))
	return w.Rewriter.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		w.applyCasts(f)
		w.applyFills(f)
		check := func(rows *column.Batch) error { return w.checkStored(rules, rows, f.Add.Path) }
		return blameDeleted(f, w.eachLiveBatch(ctx, f, leaves, check))
	})
}

func (w *Writer) checkStored(rules *enforce.Rules, rows *column.Batch, file string) error {
	for _, field := range w.Plan.Revision.NotNull {
		if err := checkNotNull(field.Path, w.Out.Leaves[field.Leaf], &rows.Vectors[field.Leaf], file); err != nil {
			return err
		}
	}
	asIs, err := rules.CheckStored(w.ownLeaves(rows))
	if err != nil {
		return fault.BadData("a row in the table's file %q does not allow the change: %w", file, err)
	}
	if !asIs {
		return fault.BadData("a value in the table's file %q would have to be padded or lose trailing spaces; "+
			"use a varchar that is long enough", file)
	}
	return nil
}

func checkNotNull(field reshape.Path, leaf column.Leaf, v *column.Vector, file string) error {
	if bad, ok := errors.AsType[*column.ValueError](column.CheckNotNull(leaf, v)); ok {
		return fault.BadData("column %q cannot be NOT NULL, since the table's file %q has a null in it; "+
			"give those rows a value with --backfill COL=VALUE", bad.Column, file)
	}
	// Spark takes a field of a null struct for null, and could not update, merge or compact the file again.
	if at := slices.IndexFunc(v.Def, func(def uint8) bool { return int(def) < len(field)-1 }); at >= 0 {
		return fault.BadData("column %q cannot be NOT NULL, since the struct %q around it is null in a row of "+
			"the table's file %q; load a value for those rows first", field, field[:v.Def[at]+1], file)
	}
	return nil
}
