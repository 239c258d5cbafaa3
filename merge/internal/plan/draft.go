package plan

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// A Draft is a plan that is being made. What the table refuses goes among its changes, so that all shows at once.
type Draft struct {
	Plan
	Log *job.Log
}

// NewDraft starts a plan that changes nothing.
func NewDraft(target job.Target, mode job.Mode, base table.State, log *job.Log) *Draft {
	return &Draft{Log: log, Plan: Plan{
		Target: target, Mode: mode, Base: base, Started: base.Opened,
		Protocol: base.Protocol, Metadata: base.Metadata, Schema: base.Schema, Clustering: base.Clustering,
	}}
}

// Table lets deliberate changes act on the table as the commit will leave it.
func (d *Draft) Table() reshape.Table {
	return reshape.Table{
		Schema: &d.Schema, Partitions: &d.Metadata.PartitionColumns,
		Properties: &d.Metadata.Configuration, Clustering: d.Clustering,
	}
}

// LacksBounds reports whether a clustering column has come to have a type that cannot be one.
func (d *Draft) LacksBounds(path reshape.Path) bool {
	return d.Table().RefuseType(path, reshape.At(d.Schema, path).Type) != nil
}

// Settle plans what the new schema needs of the protocol and the stored files.
// Unless a change is rejected, it then describes the table.
func (d *Draft) Settle(widenings []evolve.Widening) error {
	if d.Base.Exists() {
		d.requireFeatures()
		if err := d.planWidenings(widenings); err != nil {
			return err
		}
		d.planReshaping()
	}
	if d.Changes.Has(change.WithAction(evolve.Reject)) {
		return d.Verdict()
	}
	return d.describe()
}

// requireFeatures rejects the changes that would raise the protocol without the user's consent.
func (d *Draft) requireFeatures() {
	missing := d.Protocol.Missing(d.Schema)
	require := func(feature string, t protocol.Type, alternative string, kinds ...change.Kind) {
		if !slices.Contains(missing, feature) {
			return
		}
		needsIt := func(c change.Change) bool { return c.Is(kinds...) && holds(c.NewType, t) }
		reason := fmt.Sprintf("%s needs the table feature %s, which shuts out the readers that lack it", t, feature)
		d.Changes = d.Changes.Reject(needsIt, reason, "pass --enable-feature "+feature+alternative)
	}
	zoneless := protocol.Of(protocol.TimestampNtz)
	if d.Load != nil {
		require(protocol.FeatureTimestampNtz, zoneless, ", or --timezone ZONE to store instants", change.Add)
	}
	require(protocol.FeatureTimestampNtz, zoneless, "", change.Add, change.Widen, change.Retype)
	require(protocol.FeatureVariant, protocol.Variant(), "", change.Add, change.Widen, change.Retype)
}

// holds reports whether a type is another, or has it inside.
func holds(t, part protocol.Type) bool {
	return t.Equal(part) || slices.ContainsFunc(t.Fields, func(f protocol.Field) bool { return holds(f.Type, part) })
}

// describe makes the protocol, metadata and rules that the commit leaves.
func (d *Draft) describe() (err error) {
	if d.Base.Exists() {
		err = d.describeEvolved()
	} else {
		err = d.describeNew()
	}
	if err != nil {
		return err
	}
	if err := protocol.CheckAppend(d.Protocol, d.Metadata); err != nil {
		return err
	}
	if err := d.checkClusterable(); err != nil {
		return err
	}
	if d.Schema, err = d.Metadata.Schema(); err != nil { // with the physical names of new fields
		return err
	}
	// A rule that cannot be evaluated stands in the way only of a commit that could break it.
	if d.Mode.ReadsRows() || !d.Base.Exists() || d.ChecksRules() {
		if d.Rules, err = enforce.Compile(d.Schema, d.Metadata, d.Started); err != nil {
			return err
		}
	}
	if err := d.checkStatsColumns(); err != nil {
		return err
	}
	d.FileSchema = protocol.StructOf(slices.Clip(d.Schema.Fields)...)
	if d.Base.Exists() && (d.Mode.Updates || d.ReplacesFiles() || d.Rewrites.Any() || len(d.Revision.Fills) > 0) {
		d.FileSchema.Fields = append(d.FileSchema.Fields, d.Metadata.RowTrackingFields()...)
	}
	if err := d.fitBudget(); err != nil {
		return err
	}
	d.Described = true
	d.warnOfProtocol()
	d.warnOfNames()
	d.warnOfStatsColumns()
	return nil
}

// fitBudget takes the columns' and the files' share out of the budget, or refuses them if they do not fit.
func (d *Draft) fitBudget() (err error) {
	leaves := column.CountLeaves(d.Schema)
	d.Target.Budget, err = d.Target.Budget.ForTable(leaves)
	if l := d.Load; err == nil && l != nil && l.Sources != nil {
		d.Target.Budget, err = d.Target.Budget.WithFiles(l.Sources.Memory(leaves), l.Batch.Memory)
	}
	return err
}

// describeNew makes the protocol and metadata of a first load.
func (d *Draft) describeNew() error {
	partitions, err := d.findPartitions(d.Load.Spec.PartitionBy)
	if err != nil {
		return err
	}
	var properties protocol.Properties
	if d.Protocol, properties, err = protocol.ForNewTable(d.Schema, d.Target.Properties, d.Target.Features); err != nil {
		return fault.Mark(fault.ErrUsage, err)
	}
	if d.Metadata, err = protocol.NewMetadata(d.Schema, partitions, properties); err != nil {
		return err
	}
	d.Metadata, err = protocol.MapColumns(d.Metadata, nil)
	return err
}

// describeEvolved puts the new schema into the metadata. An unchanged one keeps its text, and so disturbs no racer.
func (d *Draft) describeEvolved() error {
	evolved, err := d.Metadata.WithSchema(d.Schema)
	if err != nil || evolved.Equal(d.Metadata) {
		return err
	}
	d.Metadata, err = protocol.MapColumns(evolved, &d.Base.Metadata)
	return fault.Mark(fault.ErrUsage, err)
}

// findPartitions spells the names of partition columns as the schema does.
func (d *Draft) findPartitions(names []string) ([]string, error) {
	partitions := make([]string, len(names))
	for i, name := range names {
		at := reshape.Index(d.Schema, name)
		if at < 0 {
			return nil, fault.Usage("--partition-by %q: no source has such a top-level column with a type%s; "+
				"check the name, or give it a type with --cast", name, typo.Hint(name, d.Schema))
		}
		field := d.Schema.Fields[at]
		if field.Type.IsNested() {
			return nil, fault.Usage("--partition-by %q: the column is %s, "+
				"and a partition column must be of a primitive type", name, field.Type)
		}
		partitions[i] = field.Name
	}
	if len(partitions) == len(d.Schema.Fields) {
		return nil, fault.Usage("--partition-by names every column, which would leave none for the data files; " +
			"leave one out")
	}
	return partitions, table.CheckPartitioned(d.Mode, partitions)
}

func (d *Draft) checkClusterable() error {
	if !d.Protocol.Has(protocol.FeatureClustering) || len(d.Metadata.PartitionColumns) == 0 {
		return nil
	}
	if d.Base.Exists() && !isReconfigured(d.Base.Snapshot, d.Protocol, d.Metadata.Configuration) {
		return nil
	}
	return fault.Usage("a table is clustered or partitioned, never both; " +
		"leave out --enable-feature clustering, or use a table without partitions")
}

// checkStatsColumns refuses a new list of columns with statistics that has a slip in it.
func (d *Draft) checkStatsColumns() error {
	const key = protocol.PropStatsColumns
	if d.Base.Exists() && d.Target.Properties[key] == d.Base.Snapshot.Metadata().Configuration[key] {
		return nil
	}
	listed := d.Target.Properties.StatsColumns()
	isListed := func(path []string) bool {
		return slices.ContainsFunc(listed, func(other []string) bool { return reshape.Path(path).Within(other) })
	}
	for _, name := range listed {
		if reshape.Follow(d.Schema, name) != nil {
			continue
		}
		others := slices.DeleteFunc(d.Schema.Paths(), isListed)
		if at := typo.Nearest(reshape.Path(name).String(), others); at >= 0 {
			return fault.Usage("%s names %q, which matches no column, but %q nearly does; "+
				"correct the name, or list it once the table has it", key, reshape.Path(name), reshape.Path(others[at]))
		}
	}
	return nil
}
