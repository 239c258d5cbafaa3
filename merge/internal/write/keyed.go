package write

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/rekey"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// ReadKeyed stages all the sources' rows as events of the job's key.
func (w *Writer) ReadKeyed(ctx context.Context) (*events.Staged, error) {
	l := w.Plan.Load
	staged := events.New(w.eventRules(), w.Out, w.Spill)
	w.Log.Begin("reading sources", l.Sources.Bytes())
	setsValues, filtered := false, w.newFilteredDeletes()
	take := func(o *source.Open, read *source.Rows) error {
		if read.AreFilteredDeletes {
			return filtered.add(o.File, read)
		}
		rows := events.Rows{
			Batch: read.Batch, Position: read.Position,
			Deletes: read.Deletes, Truncates: read.Truncates, Inserts: read.Inserts,
		}
		ordinal := staged.Count
		if err := staged.Stage(ctx, rows); err != nil {
			return err
		}
		setsValues = setsValues || rows.HasValues()
		if w.quarantine != nil {
			w.refusals.trace(o.File, read, ordinal)
		}
		return nil
	}
	err := l.Sources.Each(ctx, w.Log.Advance, func(o *source.Open) error {
		staged.Begin(events.Source{Name: o.Label(), Unit: o.Unit(), Bindings: o.Bindings(), Unstored: o.Unstored()})
		return w.readAll(ctx, o, func(rows *source.Rows) error { return take(o, rows) })
	})
	if err != nil {
		return nil, err
	}
	staged.Cover.Close()
	if err := w.checkFilteredDeletes(ctx, filtered, staged); err != nil {
		return nil, err
	}
	if err := w.checkDrops(setsValues); err != nil {
		return nil, err
	}
	return staged, l.Spec.CheckSnapshot(staged.Count)
}

// CouldMatch returns a test of whether a stored file may hold a staged key.
func (w *Writer) CouldMatch(staged *events.Staged) func(protocol.Add) bool {
	return staged.Cover.FileTest(w.Rewriter.Projection, column.Leaves(w.Plan.AsStored()), staged.Keys)
}

func (w *Writer) followKeyChanges(ctx context.Context, staged *events.Staged, record *remembered.Record) error {
	if len(staged.Incomplete) == 0 {
		return nil
	}
	files, _, err := w.Files(ctx, w.CouldMatch(staged))
	if err != nil {
		return err
	}
	return rekey.Stage(ctx, staged, record, files, w.Rewriter)
}

func (w *Writer) eventRules() events.Rules {
	l := w.Plan.Load
	rules := events.Rules{
		Keys:        l.Keys,
		OrderBy:     l.OrderBy,
		InRowOrder:  l.Spec.InRowOrder(),
		NullMissing: l.Spec.Policy.Action(evolve.Missing) == evolve.Null,
		Fit:         func(rows *column.Batch) error { return w.Plan.Rules.Fit(w.ownLeaves(rows)) },
	}
	if l.FillsRescued {
		rules.Rescued = []int{rescued.Leaf(w.Out.Schema)}
	}
	if w.quarantine != nil {
		rules.SetAside = w.refusals.add
	}
	bounds := scd2.Columns(w.Plan.Schema)
	for leaf, l := range w.Out.Leaves {
		if enforce.Supplies(l.Path[0]) {
			rules.Filled = append(rules.Filled, leaf)
		}
		if enforce.Computes(l.Path[0]) || w.Plan.Mode.KeepsHistory && slices.Contains(bounds, l.Path[0].Name) {
			rules.Computed = append(rules.Computed, leaf)
		}
	}
	return rules
}

// Remembering runs a step with the table's remembered events, and has the commit store what it adds
// to them. Without an order the step gets none.
func (w *Writer) Remembering(ctx context.Context, staged *events.Staged, step func(*remembered.Record) error) error {
	if len(staged.OrderBy) == 0 {
		return step(nil)
	}
	options := remembered.Options{History: w.Plan.Mode.KeepsHistory, Zone: w.Plan.Load.Spec.Reading.Rules.Zone()}
	record, err := remembered.Open(ctx, w.Plan.Base.Snapshot, staged, options)
	if err != nil {
		return err
	}
	w.Result.Attachments = append(w.Result.Attachments, record.Attachment())
	if err := w.followKeyChanges(ctx, staged, record); err != nil {
		return err
	}
	if err := step(record); err != nil {
		return err
	}
	return record.Write(ctx)
}

// MergeRules tells a merge what the job asks, and what the table's rules fill, check and forbid.
func (w *Writer) MergeRules(staged *events.Staged) upsert.Rules {
	spec := w.Plan.Load.Spec
	rules := upsert.Rules{InsertOnly: spec.InsertOnly, DeleteMissing: spec.DeleteMissing, RowVersion: -1}
	if w.Plan.Mode.Updates && w.Out.Hidden > 0 {
		rules.RowVersion = len(w.Out.Leaves) - 1
	}
	if w.Plan.Rules == nil {
		return rules
	}
	rules.Fixed = w.Plan.Rules.Identities()
	rules.Complete = func(rows *column.Batch, updated bool, supplied func(leaf, row int) bool) error {
		info := enforce.RowInfo{Supplied: supplied, Updated: updated}
		if err := w.Plan.Rules.Apply(w.ownLeaves(rows), info); err != nil {
			return err
		}
		for _, leaf := range staged.Filled {
			if err := w.Out.Admit(leaf, &rows.Vectors[leaf]); err != nil {
				return err
			}
		}
		return nil
	}
	return rules
}
