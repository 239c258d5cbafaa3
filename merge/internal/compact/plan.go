// Package compact chooses a table's small files and those with deletion vectors,
// and writes their rows as full files.
package compact

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

// A Bin is the files of one partition that are replaced together.
type Bin struct {
	// Partition is equal for the bins of one partition.
	Partition string
	Old, New  []protocol.Add
	// Done says that New holds all the live rows of Old.
	Done bool
	// Spliced counts the row groups of Old that were copied as stored, and Encoded the others.
	Spliced, Encoded int64

	values protocol.PartitionValues
	// created outlives the table that wrote the files, which takes a kilobyte for each column.
	created *output.Created
}

// Discard deletes what was written for the bin.
func (b *Bin) Discard(ctx context.Context) error {
	const atOnce = 4 // several bins are discarded at a time
	if b.created == nil {
		return nil
	}
	return b.created.Delete(ctx, atOnce)
}

// A Compactor works on one version of a table.
type Compactor struct {
	snapshot   *lake.Snapshot
	projection *lake.Projection
	// shape writes nothing. Each bin has a table like it, to be kept or discarded alone.
	shape *output.Table
}

// New returns a compactor that aims at files of the target size.
func New(snapshot *lake.Snapshot, target int64, budget budget.Budget) (*Compactor, error) {
	metadata := snapshot.Metadata()
	clustering, err := snapshot.ClusteringColumns()
	if err != nil {
		return nil, err
	}
	schema := snapshot.Schema()
	if budget, err = budget.ForTable(column.CountLeaves(schema)); err != nil {
		return nil, err
	}
	config := output.Config{
		Location:         snapshot.Table().Location(),
		Schema:           schema,
		PartitionColumns: metadata.PartitionColumns,
		StorePartitions:  snapshot.Protocol().Has(protocol.FeatureMaterializePartitions),
		Properties:       metadata.Configuration,
		Clustering:       clustering,
		TargetFileSize:   target,
		Budget:           budget,
		Files:            budget.DataFiles(),
	}
	hidden := metadata.RowTrackingFields()
	config.Schema.Fields = append(config.Schema.Fields, hidden...)
	config.Hidden = len(hidden)
	return &Compactor{
		snapshot:   snapshot,
		projection: snapshot.Project(config.Schema),
		shape:      output.NewTable(config),
	}, nil
}

// Plan returns a bin for each partition with a deletion vector or several small files. A file is
// small below half the target. Write leaves at most one such in a partition, so a second plan is
// empty. Files that another engine has clustered stay as they are, as the protocol demands.
func (c *Compactor) Plan(ctx context.Context) ([]*Bin, error) {
	if err := c.shape.Files.AddListing(c.snapshot); err != nil {
		return nil, err
	}
	bins := map[string]*Bin{}
	for add, err := range c.snapshot.Files(ctx) {
		if err != nil {
			return nil, err
		}
		isGood := add.DeletionVector == nil && add.Size >= c.shape.TargetFileSize/2
		if isGood || add.ClusteringProvider != "" || !c.shape.Files.Add(budget.StoredFile(add)) {
			continue
		}
		key, values, err := c.partitionOf(add)
		if err != nil {
			return nil, err
		}
		if bins[key] == nil {
			bins[key] = &Bin{Partition: key, values: values}
		}
		add.Stats = ""
		bins[key].Old = append(bins[key].Old, add)
	}
	var worthwhile []*Bin
	for _, key := range slices.Sorted(maps.Keys(bins)) {
		if old := bins[key].Old; len(old) > 1 || old[0].DeletionVector != nil {
			// Rows that arrived together stay together, and so statistics keep telling files apart.
			slices.SortStableFunc(old, func(a, b protocol.Add) int {
				return cmp.Compare(a.ModificationTime, b.ModificationTime)
			})
			worthwhile = append(worthwhile, bins[key])
		}
	}
	return worthwhile, c.shape.CheckRoomFor(len(worthwhile))
}

// partitionOf returns a file's partition in one spelling, whichever engine wrote it. Only a
// timestamp without a zone keeps its own, because each reader takes that in its session's zone.
func (c *Compactor) partitionOf(add protocol.Add) (key string, _ protocol.PartitionValues, _ error) {
	partitioner, err := c.shape.PartitionerOf(c.projection, add)
	if err != nil {
		return "", nil, err
	}
	values := partitioner.Values(0)
	for _, leaf := range c.shape.PartitionLeaves {
		field := c.shape.Leaves[leaf].Path[0]
		name := field.PhysicalName()
		if field.Type.Kind == protocol.Timestamp && !strings.HasSuffix(add.PartitionValues[name], "Z") {
			values[name] = add.PartitionValues[name]
		}
		key += strconv.Quote(values[name])
	}
	return key, values, nil
}
