// Package output writes a job's data files, and keeps the list of them until the commit.
package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/storage"
)

// Config describes the files to write.
type Config struct {
	Location storage.Location
	// Schema is the table's after the commit, partition columns included.
	Schema protocol.Type
	// Hidden is the number of fields at the end of Schema that only the files have.
	Hidden int
	// StorePartitions puts the partition columns into the files as well.
	StorePartitions  bool
	PartitionColumns []string
	Properties       protocol.Properties
	// Clustering holds the clustering columns, by their physical names.
	Clustering     [][]string
	TargetFileSize int64
	// EmptyAsNull stores an empty partition value as null, which is otherwise refused.
	EmptyAsNull bool
	Budget      budget.Budget
	// Files counts the data files of the commit. Without it, the table counts its own.
	Files *budget.List
	// Ready, if set, is waited for before a file is made.
	Ready func() error
	// Name, if set, gives each file's path in the place of partition folders. id is unique.
	Name func(partition protocol.PartitionValues, id string) string
}

// A Table takes the new files of one attempt to commit. It is safe for concurrent use.
type Table struct {
	Config
	// Leaves are those of the schema. DataLeaves and PartitionLeaves index them,
	// the former in the order of Layout's.
	Leaves                      []column.Leaf
	DataLeaves, PartitionLeaves []int
	Layout                      *datafile.Layout

	folder string
	// perFile is what the commit holds for each file that it adds.
	perFile  int64
	inFlight *flow.Limit
	// handled bounds the rows that workers have in hand before they are written.
	handled   *flow.Limit
	finishing errgroup.Group
	created   *Created

	mu   sync.Mutex
	adds []numberedAdd
}

// Created lists the files that were made for a commit.
type Created struct {
	mu   sync.Mutex
	list []storage.Location
}

type numberedAdd struct {
	protocol.Add
	number int
}

// NewTable prepares to write files.
// The caller ends with Wait, and with Discard if they are not committed.
func NewTable(config Config) *Table {
	t := &Table{
		Config:   config,
		Leaves:   column.Leaves(config.Schema),
		inFlight: flow.NewLimit(config.Budget.InFlight(), config.Budget.Workers()),
		handled:  flow.NewLimit(config.Budget.Index(), 0),
		created:  &Created{},
	}
	t.Files = cmp.Or(t.Files, t.Budget.DataFiles())
	t.finishing.SetLimit(config.Budget.OpenFiles() + 1)
	isPartition := map[string]bool{}
	for _, name := range config.PartitionColumns {
		name = config.Schema.Fields[config.Schema.Index(name)].Name
		isPartition[name] = true
		leaf := slices.IndexFunc(t.Leaves, func(l column.Leaf) bool { return l.Path[0].Name == name })
		t.PartitionLeaves = append(t.PartitionLeaves, leaf)
	}
	ownLeaves := len(t.Leaves) - config.Hidden
	for i, leaf := range t.Leaves[:ownLeaves] {
		if !isPartition[leaf.Path[0].Name] {
			t.DataLeaves = append(t.DataLeaves, i)
		}
	}
	var extraLeaves []int
	if config.StorePartitions {
		extraLeaves = slices.Clone(t.PartitionLeaves)
	}
	for i := range config.Hidden {
		extraLeaves = append(extraLeaves, ownLeaves+i)
	}
	var extra []protocol.Field
	for _, leaf := range extraLeaves {
		t.DataLeaves = append(t.DataLeaves, leaf)
		extra = append(extra, t.Leaves[leaf].Path[0])
	}
	data := slices.DeleteFunc(slices.Clone(t.OwnSchema().Fields), func(f protocol.Field) bool {
		return isPartition[f.Name]
	})
	layout := datafile.NewLayout(protocol.StructOf(data...), extra...)
	if lineage.Has(config.Schema) {
		layout = layout.WithPaths(lineage.SourceFile).WithCounter(lineage.SourceRow)
	}
	t.Layout = layout.In(config.Properties.ParquetFormat())
	t.perFile = budget.AddedFile(len(t.Layout.IndexedLeaves(config.Properties, config.Clustering)))
	return t
}

// CheckRoomFor refuses a commit that could not add so many files more.
func (t *Table) CheckRoomFor(files int) error { return t.Files.Check(int64(files) * t.perFile) }

// CanReplace reports whether the commit has room for all that could take the place of so many files.
func (t *Table) CanReplace(files int) bool { return t.Files.Check(t.mostToReplace(files)) == nil }

// Expect says that the commit may replace so many files more.
func (t *Table) Expect(files int) { t.Files.Expect(t.mostToReplace(files)) }

// mostToReplace allows for a copy of each file, and in each partition for a file of moved rows and
// a change file.
func (t *Table) mostToReplace(files int) int64 {
	partitions := files
	if len(t.PartitionLeaves) == 0 {
		partitions = min(files, 1)
	}
	return int64(files)*t.perFile + int64(partitions)*(t.perFile+budget.AddedFile(0))
}

// Reserve takes the room of so many files that the commit adds, or refuses it.
func (t *Table) Reserve(files int) error {
	t.Files.Add(int64(files) * t.perFile)
	return t.Files.Err()
}

// OwnSchema returns the schema without its hidden fields.
func (t *Table) OwnSchema() protocol.Type {
	return protocol.StructOf(t.Schema.Fields[:len(t.Schema.Fields)-t.Hidden]...)
}

// scratch returns the limits of one chunk.
func (t *Table) scratch() datafile.Scratch {
	return datafile.Scratch{Limit: t.Budget.Chunk(), Dir: t.Budget.TempDir}
}

// Track notes a file for Discard, and returns how many were noted before it.
func (t *Table) Track(file storage.Location) int {
	t.created.mu.Lock()
	defer t.created.mu.Unlock()
	t.created.list = append(t.created.list, file)
	return len(t.created.list) - 1
}

// Wait returns the finished files, once all are durable. Every stream must be closed before.
func (t *Table) Wait() ([]protocol.Add, error) {
	if err := t.finishing.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(t.adds, func(a, b numberedAdd) int { return cmp.Compare(a.number, b.number) })
	adds := make([]protocol.Add, len(t.adds))
	for i, add := range t.adds {
		adds[i] = add.Add
	}
	return adds, nil
}

// Discard deletes every file that was written.
func (t *Table) Discard(ctx context.Context) error {
	_ = t.finishing.Wait() // the caller has a failure of its own to report
	return t.created.Delete(ctx, t.Budget.Requests())
}

// Created returns all that is needed to delete the files once Wait has returned.
func (t *Table) Created() *Created { return t.created }

// Delete deletes the files, so many at a time.
func (c *Created) Delete(ctx context.Context, atOnce int) error {
	files := c.list
	failures := make([]error, len(files))
	err := flow.Each(ctx, len(files), atOnce, func(i int) error {
		failures[i] = files[i].Store.Delete(ctx, files[i].Path)
		return nil
	})
	if err := errors.Join(err, cmp.Or(failures...)); err != nil {
		return fmt.Errorf("files that are no part of the table could not be deleted: %w", err)
	}
	return nil
}

// TotalSize returns the bytes of some data files.
func TotalSize(files []protocol.Add) (total int64) {
	for _, add := range files {
		total += add.Size
	}
	return total
}

// Handle does some work on whole rows of so many bytes. Where they are large, workers take turns.
func (t *Table) Handle(ctx context.Context, bytes int64, work func() error) error {
	const copies = 3 // as they are read, picked and passed on
	return t.handled.Do(ctx, copies*bytes, work)
}
