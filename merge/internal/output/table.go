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

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/storage"
)

// Config describes the files to write.
type Config struct {
	Location storage.Location
	// Schema is the table's after the commit, partition columns included.
	Schema           protocol.Type
	PartitionColumns []string
	Properties       protocol.Properties
	TargetFileSize   int64
	// EmptyAsNull stores an empty partition value as null, which is otherwise refused.
	EmptyAsNull bool
	Budget      budget.Budget
}

// A Table takes the new files of one attempt to commit. It is safe for concurrent use.
type Table struct {
	Config
	// Leaves are those of the schema. DataLeaves and PartitionLeaves index them, the former in the order of Layout's.
	Leaves                      []column.Leaf
	DataLeaves, PartitionLeaves []int
	Layout                      *datafile.Layout

	inFlight  *flow.Limit
	finishing errgroup.Group

	mu      sync.Mutex
	created []storage.Location
	adds    []numberedAdd
}

type numberedAdd struct {
	protocol.Add
	number int
}

// NewTable prepares to write files. The caller ends with Wait, and with Discard if they are not committed.
func NewTable(config Config) *Table {
	t := &Table{Config: config, Leaves: column.Leaves(config.Schema), inFlight: flow.NewLimit(config.Budget.InFlight())}
	t.finishing.SetLimit(config.Budget.OpenFiles() + 1)
	isPartition := map[string]bool{}
	for _, name := range config.PartitionColumns {
		name = config.Schema.Fields[config.Schema.Index(name)].Name
		isPartition[name] = true
		t.PartitionLeaves = append(t.PartitionLeaves, slices.IndexFunc(t.Leaves, func(l column.Leaf) bool { return l.Path[0].Name == name }))
	}
	for i, leaf := range t.Leaves {
		if !isPartition[leaf.Path[0].Name] {
			t.DataLeaves = append(t.DataLeaves, i)
		}
	}
	data := slices.DeleteFunc(slices.Clone(config.Schema.Fields), func(f protocol.Field) bool { return isPartition[f.Name] })
	t.Layout = datafile.NewLayout(protocol.StructOf(data...))
	return t
}

// Scratch returns the limits of one chunk.
func (t *Table) Scratch() datafile.Scratch {
	return datafile.Scratch{Limit: t.Budget.Chunk(), Dir: t.Budget.TempDir}
}

// Track notes a file for Discard, and returns how many were noted before it.
func (t *Table) Track(file storage.Location) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.created = append(t.created, file)
	return len(t.created) - 1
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
	failures := make([]error, len(t.created))
	err := flow.Each(ctx, len(t.created), t.Budget.Requests(), func(i int) error {
		failures[i] = t.created[i].Store.Delete(ctx, t.created[i].Path)
		return nil
	})
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if err != nil || len(failures) > 0 {
		return fmt.Errorf("files that are no part of the table could not be deleted: %w", errors.Join(err, cmp.Or(failures...)))
	}
	return nil
}
