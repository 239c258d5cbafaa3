// Package alter plans and writes deliberate changes to a table. It takes the place of a load's sources and mode.
package alter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// Edits are the changes that are asked for. The fields are documented at merge.Alteration.
type Edits struct {
	Add                  []Column
	Drop                 []string
	Purge                bool
	Rename               map[string]string
	SetType, Backfill    map[string]string
	NotNull, DropNotNull []string
	Comment              map[string]string
	ClusterBy            []string
	UnsetProperties      []string
	Timezone             string
}

// A Column is a column, or a field of a struct, to add.
type Column struct{ Name, Type string }

// A Spec is an alteration that has been checked.
type Spec struct {
	Target job.Target
	Edits
	zone *time.Location
}

// New checks an alteration, and locates its table.
func New(ctx context.Context, target job.Target, edits Edits) (_ *Spec, err error) {
	if len(edits.NotNull) > 0 { // Spark enforces NOT NULL as an invariant
		target.Features = append(slices.Clip(target.Features), "invariants")
	}
	if target, err = target.Checked(); err != nil {
		return nil, err
	}
	rules, err := conform.NewRules(conform.Options{Timezone: edits.Timezone})
	if err != nil {
		return nil, err
	}
	if err := edits.check(target); err != nil {
		return nil, err
	}
	target, err = target.Locate(ctx)
	return &Spec{Target: target, Edits: edits, zone: rules.Zone()}, err
}

func (e *Edits) check(target job.Target) error {
	asked := len(e.Add) + len(e.Drop) + len(e.Rename) + len(e.SetType) + len(e.Backfill) + len(e.Comment) +
		len(e.NotNull) + len(e.DropNotNull) + len(e.UnsetProperties) + len(target.Properties) + len(target.Features)
	newNames := slices.Collect(maps.Values(e.Rename))
	for _, added := range e.Add {
		newNames = append(newNames, added.Name)
	}
	switch {
	case asked == 0 && !e.Purge && e.ClusterBy == nil:
		return fault.Usage("name a change to make, such as --add COL=TYPE")
	case overlap(e.Drop, newNames):
		return fault.Usage(reusesDropped)
	case overlap(e.NotNull, e.DropNotNull):
		return fault.Usage("--not-null and --drop-not-null name the same column; leave one out")
	case overlap(e.UnsetProperties, slices.Collect(maps.Keys(target.Properties))):
		return fault.Usage("--property and --unset-property name the same key; leave one out")
	}
	return nil
}

const reusesDropped = "a name that --drop frees cannot be taken in the same call, " +
	"whose rerun would drop the new column; drop it first"

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return reshape.HasName(b, name) })
}

// Plan applies the edits to one version of the table. With an error the plan says how far it came.
func (s *Spec) Plan(ctx context.Context, base table.State, log *job.Log) (*plan.Plan, error) {
	e := &editor{draft: plan.NewDraft(s.Target, job.Mode{}, base, log), spec: s}
	p := &e.draft.Plan
	if err := base.CheckExpected(s.Target); err != nil {
		return p, err
	}
	if err := e.apply(); err != nil {
		return p, err
	}
	if err := e.planClustering(ctx); err != nil {
		return p, err
	}
	if err := e.draft.Settle(e.widenings); err != nil {
		return p, err
	}
	e.nameClustering()
	e.planRewrites()
	return p, nil
}

// planRewrites plans the copies that a purge or a backfill needs.
func (e *editor) planRewrites() {
	d := e.draft
	if e.spec.Purge {
		d.Changes = append(d.Changes, change.Change{Kind: change.Purge, Action: evolve.Apply})
		d.Revision.Erases = d.Table().WasDropped()
		d.NeedRewrite(plan.SurplusColumn, change.OfKind(change.Purge), e.pastAppendOnly()...)
	}
	if len(d.Revision.Fills) > 0 {
		d.NeedRewrite(plan.NullsToFill, change.OfKind(change.Backfill), e.pastAppendOnly()...)
	}
}

// pastAppendOnly returns the way out for a backfill that an append-only table refuses, and all that shares its rewrite.
func (e *editor) pastAppendOnly() []string {
	if len(e.spec.Backfill) > 0 && e.draft.Base.Metadata.Configuration.IsTrue(protocol.PropAppendOnly) {
		return []string{"unset " + protocol.PropAppendOnly + " first, for the backfill"}
	}
	return nil
}

// AdviseOnErasure says where the values of dropped columns still are, once a plan has been carried out.
func (s *Spec) AdviseOnErasure(p *plan.Plan, log *job.Log) {
	switch {
	case s.Purge:
		log.Note("earlier versions still hold the dropped values. 'lakemerge vacuum TABLE' erases their files "+
			"after the table's retention, %.0f hours, or at once with '--retain 0h --force' while nothing else "+
			"uses the table. The log keeps each file's least and greatest value until vacuum cleans it, "+
			"after delta.logRetentionDuration", p.Metadata.Configuration.FileRetention().Hours())
	case p.Changes.Has(change.OfKind(change.Drop)) && p.Metadata.MappingMode() != protocol.MappingNone:
		log.Note("the data files still hold the dropped values; 'lakemerge alter TABLE --purge' takes them out")
	}
}

// ErrNothingToDo ends the writing of an alteration that would change nothing. Only the files can tell.
var ErrNothingToDo = errors.New("the table is as asked already")

// Write copies the files that the alteration outdates or fills. With it, a Spec is a write.Mode.
func (s *Spec) Write(ctx context.Context, w *write.Writer) (write.Operation, error) {
	return s.operation(w.Plan), reviseFiles(ctx, w)
}

func reviseFiles(ctx context.Context, w *write.Writer) error {
	p := w.Plan
	startsTracking := p.Metadata.Configuration.StartsRowTracking(p.Base.Snapshot.Metadata().Configuration)
	revises := p.Rewrites.Any() || len(p.Revision.Fills) > 0
	if revises && startsTracking {
		return fault.Usage("rowTracking needs a commit of its own to give the stored rows ids; switch it on first")
	}
	var copied int64
	if revises || startsTracking {
		files, err := w.AllFiles(ctx)
		if err != nil {
			return err
		}
		w.Result.Txn.ReadAll()
		if startsTracking {
			return trackRows(ctx, w, files)
		}
		if copied, err = w.Revise(ctx, files); err != nil {
			return err
		}
	}
	if copied == 0 && !p.ChangesTable() {
		return ErrNothingToDo
	}
	return nil
}

// trackRows lets the commit add the files without row ids again, which gives them some.
func trackRows(ctx context.Context, w *write.Writer, files []protocol.Add) error {
	var uncounted []protocol.Add
	for _, add := range files {
		if add.BaseRowID != nil {
			continue
		}
		if _, known := add.NumRecords(); known {
			w.Result.Tracked = append(w.Result.Tracked, add)
		} else {
			uncounted = append(uncounted, add)
		}
	}
	return w.Rewriter.Projection.OpenEach(ctx, slices.Values(uncounted), nil, func(f *lake.DataFile) error {
		defer f.Close()
		add := f.Add
		add.Stats = fmt.Sprintf(`{"numRecords":%d}`, f.Rows())
		w.Result.Tracked = append(w.Result.Tracked, add)
		return nil
	})
}

// operations holds Spark's names for commits that do one kind of thing.
var operations = map[change.Kind]string{
	change.Add:        "ADD COLUMNS",
	change.Drop:       "DROP COLUMNS",
	change.Rename:     "RENAME COLUMN",
	change.Property:   "SET TBLPROPERTIES",
	change.Backfill:   "UPDATE",
	change.Purge:      "REORG",
	change.Clustering: "CLUSTER BY",
}

func (s *Spec) operation(p *plan.Plan) write.Operation {
	var names []string
	backfills := map[string]string{}
	for _, c := range p.Changes {
		names = append(names, cmp.Or(operations[c.Kind], "CHANGE COLUMN"))
		if c.Is(change.Backfill) {
			backfills[c.Column] = c.To
		}
	}
	operation := write.Operation{Name: "ALTER TABLE", Parameters: map[string]string{"alter": "true"}}
	if len(slices.Compact(names)) == 1 {
		operation.Name = names[0]
	}
	if len(backfills) > 0 {
		operation.Parameters["backfill"] = table.Parameter(backfills)
	}
	if s.Timezone != "" && len(p.Revision.Casts) > 0 {
		operation.Parameters["timezone"] = s.Timezone // a copy of the table must cast in the same
	}
	return operation
}
