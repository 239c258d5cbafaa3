package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/batch"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// A loadDraft is the draft of a load.
type loadDraft struct {
	*Draft
	spec *job.Spec
	// newRenames holds the old names of the job's renamings for which the table has neither name.
	newRenames []string
	// hasLineage says that the table is to have the lineage columns, whatever the sources bring.
	hasLineage bool
}

func newLoadDraft(b *batch.Batch, log *job.Log) *loadDraft {
	d := &loadDraft{Draft: NewDraft(b.Spec.Target, b.Spec.Mode, b.Table, log), spec: b.Spec}
	d.Load = &Load{Spec: b.Spec, Batch: b}
	return d
}

// ForLoad reads the schemas of a batch's files, and unites them with the table's.
//
// A rejected change is an error, and a held one is not. With an error the Plan says how far the decision came.
// Without one it is Described, unless no source has a column to make a table of.
func ForLoad(ctx context.Context, b *batch.Batch, log *job.Log) (*Plan, error) {
	d := newLoadDraft(b, log)
	if err := b.Table.CheckExpected(b.Spec.Target); err != nil {
		return &d.Plan, err
	}
	var reviews errgroup.Group
	reviews.Go(func() (err error) {
		d.Load.Reviews, err = review.ReadPending(ctx, b.Spec.Location, b.Table.Snapshot, b.Files, b.Ledger)
		return err
	})
	sources, err := d.inspect(ctx)
	reviewsErr := reviews.Wait()
	switch {
	case err == nil:
		d.Load.Sources = sources
		if err := cmp.Or(b.CheckSources(sources), d.spec.CheckUnreadDeletes(sources), reviewsErr); err != nil {
			return &d.Plan, err
		}
		return &d.Plan, d.decide(ctx)
	case sources == nil:
		return &d.Plan, err
	case errors.Is(err, fault.ErrUsage): // a misspelt --include may have left no column
		err = cmp.Or(d.nameCheck(sources).includes(ctx), err)
	}
	return &d.Plan, d.spec.RestartIfMisled(sources, err)
}

// ForNoFiles stands in for ForLoad where nothing is new. It says what waits for the next load.
func ForNoFiles(b *batch.Batch, log *job.Log) error {
	if err := b.Table.CheckExpected(b.Spec.Target); err != nil {
		log.Warn("%v", err) // no error, since the load's own change must not fail its retry
	}
	d := newLoadDraft(b, log)
	if _, err := d.Rename(b.Spec.Rename, true); err != nil {
		return err
	}
	if len(d.Changes) > 0 {
		log.Warn("there is nothing new, so --rename waits for the next load; alter renames at once")
	}
	if b.Spec.Lineage && b.Table.Exists() && !lineage.Has(b.Table.Schema) {
		log.Warn("there is nothing new, so --lineage waits for the next load")
	}
	WarnOfSettings(b.Table, log)
	return nil
}

// WarnOfSettings tells a load that commits nothing that its properties and features are not set.
func WarnOfSettings(base table.State, log *job.Log) {
	if base.Exists() && isReconfigured(base.Snapshot, base.Protocol, base.Metadata.Configuration) {
		log.Warn("there is nothing new, so --property and --enable-feature wait for the next load; " +
			"alter sets them at once")
	}
}

// inspect renames the table's columns, and reads the files' schemas under the names that the table will have.
func (d *loadDraft) inspect(ctx context.Context) (sources *source.Set, err error) {
	if d.Mode.Recreates() {
		d.Schema = protocol.StructOf()
	}
	if d.newRenames, err = d.Rename(d.spec.Rename, true); err != nil {
		return nil, err
	}
	d.hasLineage = d.wantsLineage()
	files, options := d.Load.Batch.Files, d.spec.Reading
	options.Sample, options.Cache = d.spec.SamplesText(), d.Load.Batch.Cache
	options.Budget = options.Budget.Beside(d.Load.Batch.Memory)
	options.NeverRescued, options.InSteps = d.neverRescued(), d.spec.LoadsInSteps()
	read := func() (*source.Set, error) {
		d.Log.Begin("reading schemas", int64(len(files)))
		return source.Inspect(ctx, files, d.namedBySources(), options, d.Log.Advance)
	}
	sources, err = read()
	if errors.Is(err, fault.ErrUsage) && d.bringsRenamedInput(sources) {
		// The expressions may use the name that no file has.
		renamed, _ := d.withNewRenames(d.namedBySources())
		options.Renamed = &renamed
		sources, err = read()
	}
	if err != nil || len(d.newRenames) == 0 {
		return sources, err
	}
	// Where a column is renamed in the load that adds it, only the files tell which struct it is in.
	union := evolve.Unite(d.namedBySources(), sources.Sources(), evolve.Policy{})
	renamed, matched := d.withNewRenames(union.Schema)
	if !matched {
		return sources, nil
	}
	options.Renamed = &renamed
	return read()
}

func (d *loadDraft) decide(ctx context.Context) error {
	if err := d.planExpressions(); err != nil {
		return err
	}
	l := d.Load
	policy := d.policy()
	rescues := d.rescueRejected(policy)
	sources, stored := l.Sources.Sources(), d.Schema
	union := d.unite(sources, policy)
	l.Sources.Withhold(d.unwanted())
	if d.Base.Exists() && policy.Action(evolve.Add) == evolve.Ignore {
		l.Sources.WithholdAllBut(d.Schema)
	}
	d.keepOldNames()
	names := d.nameCheck(l.Sources)
	misspelt := names.all(ctx)
	drifts := union.Changed || union.Rejected() || union.Held() || rescues || misspelt != nil
	if drifts && d.spec.SeesOneShardOfMany() {
		return job.RestartError{Reason: job.SeeAllShards}
	}
	if misspelt != nil {
		return misspelt
	}
	if err := d.checkRelated(stored); err != nil {
		return err
	}
	if err := d.planSelection(names, policy.Fills); err != nil {
		return err
	}
	if err := d.planCurrencies(); err != nil {
		return err
	}
	if len(d.Schema.Fields) == 0 && !union.Rejected() {
		if !d.Base.Exists() && !d.spec.DeleteMissing {
			return nil
		}
		return d.spec.CheckSnapshot(0)
	}
	d.drop(union.Drops)
	d.order(sources)
	d.addUntypedKeys()
	if err := d.planLineage(); err != nil {
		return err
	}
	if err := d.planRescued(); err != nil {
		return err
	}
	if d.Mode.Recreates() && d.Base.Exists() && !union.Rejected() {
		if err := d.recreate(); err != nil {
			return err
		}
	}
	if err := d.findKeys(sources); err != nil {
		return err
	}
	widenings, err := d.planHistory()
	if err != nil {
		return err
	}
	if err := d.timeLoad(ctx); err != nil {
		return err
	}
	return d.Settle(append(union.Widenings, widenings...))
}

// timeLoad sets the time that rows get: as their lineage, or as the order of a history that has no other.
func (d *loadDraft) timeLoad(ctx context.Context) (err error) {
	if d.Mode.ReadsRows() && lineage.Has(d.Schema) || d.Mode.KeepsHistory && !d.spec.IsOrdered() {
		d.Load.LoadedAt, err = lineage.NextTime(ctx, d.Base.Snapshot)
	}
	return err
}

// unite makes the union the draft's schema, and takes its changes as the reviews leave them.
func (d *loadDraft) unite(sources []evolve.Source, policy evolve.Policy) evolve.Decision {
	l := d.Load
	union := evolve.Unite(d.Schema, sources, policy)
	d.Schema = union.Schema
	d.Log.WarnAll(union.Warnings)
	for _, suggestion := range union.Renamings {
		d.Log.WarnUndoable("%s", suggestion)
	}
	for _, c := range union.Changes {
		var approval *review.Review
		if c.ByPolicy {
			c, approval = l.Reviews.Overrule(c)
		}
		if approval != nil && !slices.Contains(l.Approvals, approval) {
			l.Approvals = append(l.Approvals, approval)
		}
		d.Changes = append(d.Changes, c)
	}
	return union
}

// policy adds to the job's what the table and its reviews remember.
func (d *loadDraft) policy() evolve.Policy {
	policy, wasDropped, warned := d.spec.Policy, d.Table().WasDropped(), map[string]bool{}
	policy.Properties = d.Metadata.Configuration
	bounds, declined := scd2.Columns(d.Schema), d.Load.Reviews.Declined(d.Schema)
	policy.Fills = func(name string) bool {
		return d.hasLineage && lineage.IsName(name) || reshape.HasName(bounds, name) || rescued.IsName(name)
	}
	policy.Ignores = func(path []string) bool {
		if !wasDropped(path) || d.Mode.Recreates() {
			return slices.ContainsFunc(declined, reshape.Path(path).Is)
		}
		if name := reshape.Spell(d.Schema, path); !warned[name] {
			warned[name] = true
			d.Log.Warn("column %q was dropped, so the sources load without it; alter --add brings it back", name)
		}
		return true
	}
	// A column that the job itself leaves out has not gone from the sources.
	taken := sync.OnceValue(func() protocol.Type { return d.spec.Reading.Rules.Keeps(d.Schema) })
	policy.Spares = func(path []string) bool {
		return d.spec.Restarts.Has(job.DropNothing) || reshape.Follow(taken(), path) == nil
	}
	return policy
}

func (d *loadDraft) drop(paths [][]string) {
	for _, path := range paths {
		if refusal := d.Table().Drop(path); refusal != nil {
			isIt := func(c change.Change) bool { return c.Action == evolve.Drop && c.IsAt(path) }
			reason := "the source lacks it, and it cannot be dropped: " + refusal.Reason
			d.Changes = d.Changes.Reject(isIt, reason, refusal.Remedy)
		}
	}
}

func (d *loadDraft) order(sources []evolve.Source) {
	if d.spec.ColumnOrder != job.SourceOrder {
		return
	}
	for i, s := range sources {
		if i == 0 || !s.Schema.Equal(sources[i-1].Schema) {
			d.Schema = reshape.InOrderOf(d.Schema, s.Schema)
		}
	}
}

// recreate puts the sources' schema in the place of the table's. The changes are then the difference.
func (d *loadDraft) recreate() (err error) {
	d.Schema = reshape.KeepIdentities(d.Schema, d.Base.Schema)
	names := d.spec.PartitionBy
	if len(names) == 0 {
		isGone := func(name string) bool { return d.Schema.Index(name) < 0 }
		names = slices.DeleteFunc(slices.Clone(d.Metadata.PartitionColumns), isGone)
	}
	if d.Metadata.PartitionColumns, err = d.findPartitions(names); err != nil {
		return err
	}
	d.Table().ForgetAllDropped()
	d.Table().FollowInProperties()
	others := d.Changes.Without(change.WithAction(evolve.Apply))
	d.Changes = slices.Concat(others, change.Between(d.Base.Snapshot.Schema(), d.Schema))
	if d.HasChangeFeed() && d.Metadata.MappingMode() != protocol.MappingNone {
		d.Changes = d.Changes.Reject(change.OfKind(change.Drop, change.Retype, change.Widen, change.Rename),
			"with the change data feed and column mapping on, a column cannot go in a commit that changes rows",
			"make that change with alter first, or switch the feed off with alter --property")
	}
	return d.checkRecreatedClustering()
}

// checkRecreatedClustering rejects a new schema or partitioning that the table's clustering does not allow.
func (d *loadDraft) checkRecreatedClustering() error {
	stored := d.Base.Snapshot
	if stored.Protocol().Has(protocol.FeatureClustering) && len(d.Metadata.PartitionColumns) > 0 {
		return fault.Rejected("the table is clustered, so it cannot be partitioned; leave out --partition-by")
	}
	for _, physical := range d.Clustering {
		if path := reshape.FindPhysical(d.Schema, physical); path == nil || d.LacksBounds(path) {
			return fault.Rejected("the table is clustered by %q, which the sources lack or give another type; "+
				"name other columns first with alter --cluster-by", reshape.FindPhysical(stored.Schema(), physical))
		}
	}
	return nil
}
