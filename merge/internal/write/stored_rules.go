package write

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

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
