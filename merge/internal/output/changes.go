package output

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A ChangeType says what a row of the change data feed stands for.
type ChangeType string

// The change types of the protocol.
const (
	Insert    ChangeType = "insert"
	Delete    ChangeType = "delete"
	Preimage  ChangeType = "update_preimage"
	Postimage ChangeType = "update_postimage"
)

// Changes writes the files of a commit's change data feed. It is safe for concurrent use.
// A nil Changes writes nothing.
type Changes struct {
	files *Table
	sink  *Sink
}

// NewChanges starts the change files of the table's commit.
// The caller closes them; the table's Discard deletes them too.
func (t *Table) NewChanges(store *spill.Store) *Changes {
	config := t.Config
	// A row's earlier image may be from before a column was NOT NULL.
	config.Schema = reshape.AllNullable(t.OwnSchema())
	changeType := protocol.Optional(lake.ChangeTypeColumn, protocol.Of(protocol.String))
	config.Schema.Fields = append(slices.Clip(config.Schema.Fields), changeType)
	config.Hidden = 1
	files := NewTable(config)
	files.folder, files.perFile = "_change_data", budget.AddedFile(0)
	files.inFlight, files.created = t.inFlight, t.created
	return &Changes{files, files.NewSink(store, files.Layout)}
}

// Write copies the given rows of a batch that starts with the table's leaves; nil means all.
func (c *Changes) Write(ctx context.Context, kind ChangeType, batch *column.Batch, rows []int32) error {
	if c == nil {
		return nil
	}
	own := len(c.files.Leaves) - 1
	kinds := c.files.Leaves[own].NewVector()
	kinds.Def = column.AppendRepeat(nil, kinds.MaxDef, batch.Rows)
	for range batch.Rows {
		kinds.Values.AppendString(string(kind))
	}
	vectors := append(slices.Clip(batch.Vectors[:own]), kinds)
	return c.sink.Write(ctx, &column.Batch{Rows: batch.Rows, Vectors: vectors}, rows)
}

// Reserve is [Sink.Reserve] for a change file.
func (c *Changes) Reserve(partitioner *Partitioner) error { return c.sink.Reserve(partitioner) }

// Close finishes the files, unless the caller has a failure, and returns the first failure.
func (c *Changes) Close(ctx context.Context, failure error) ([]protocol.ChangeFile, error) {
	if c == nil {
		return nil, failure
	}
	failure = c.sink.Close(ctx, failure)
	adds, err := c.files.Wait()
	if failure != nil {
		return nil, failure
	}
	files := make([]protocol.ChangeFile, len(adds))
	for i, add := range adds {
		files[i] = protocol.ChangeFile{
			Path: add.Path, PartitionValues: add.PartitionValues, Size: add.Size,
		}
	}
	return files, err
}
