// Package upsert merges source rows into a table by key, in bounded memory.
//
// Once package events has staged the source rows, a merge has three steps, each of which spills
// what does not fit:
//
//  1. The join reads the table's key columns and what is remembered of the keys, and decides which
//     source rows go to which table rows. It moves only keys.
//  2. Routing sends each staged row to the new files, or to the window of rows that it updates.
//  3. Applying compares each window with what is stored, and replaces the files that change.
package upsert

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Rules say what becomes of matched rows. Columns are given as indices of the table's leaves.
type Rules struct {
	InsertOnly    bool
	DeleteMissing bool
	// AllChange says that every matched row is known to change, so that none need be compared.
	AllChange bool
	// RowVersion is the hidden leaf of row tracking that an update resets, or -1.
	RowVersion int
	// Complete, if set, fills and checks whole new rows by the table's own rules, and may replace
	// the batch's vectors. supplied tells whether a source gave a value. A row that breaks a rule
	// is a column.ValueError.
	Complete func(batch *column.Batch, updated bool, supplied func(leaf, row int) bool) error
	// Fixed lists the leaves that no update may change.
	Fixed []int
}

// Counts say what became of the rows. All but Source and Inserted count the table's.
type Counts struct {
	Source, Inserted, Updated, Unchanged, Skipped int64
	// Deleted includes Missing, the rows that a snapshot lacked.
	Deleted, Missing int64
	// UpdatedInPlace counts the updated rows that are among the rows of copied files.
	UpdatedInPlace int64
	// Unavailable counts the inserted rows that have null in the place of a placeholder.
	Unavailable int64
}

// A Merge is one attempt to merge a batch of sources into one version of a table.
type Merge struct {
	rules  Rules
	table  *output.Table
	staged *events.Staged
	// record is nil without an order.
	record *remembered.Record
	// truncated is the order of the last truncate before this load, and truncate its own last.
	truncated []byte
	truncate  events.Truncate
	// sourced is the number of staged events that are not the deletes of that truncate.
	sourced int64
	// sourceRowBytes is the mean size of a staged row.
	sourceRowBytes int64

	// targets are the table's files that may hold a key. One more, the last,
	// stands for the rows to insert that are made of several source rows.
	targets []*target
	// pairs holds, for each staged batch, which of its rows go to which target rows.
	pairs       *spill.Fan
	batchStarts []int64
	inserts     *roaring64.Bitmap

	// oftenChanged marks the leaves that updates have been seen to change often.
	oftenChanged []atomic.Bool

	sink    *output.Sink
	changes *output.Changes
	// stager is set if the rows are only combined by key, for another engine to merge.
	stager Stager

	mu     sync.Mutex
	counts Counts
}

// New starts a merge of the events that are staged. record is the table's, if they have an order.
func New(rules Rules, staged *events.Staged, record *remembered.Record) *Merge {
	m := &Merge{
		rules:        rules,
		table:        staged.Table,
		staged:       staged,
		record:       record,
		sourced:      staged.Count,
		inserts:      roaring64.New(),
		oftenChanged: make([]atomic.Bool, len(staged.Table.Leaves)),
		counts:       Counts{Source: staged.Read},
	}
	if record != nil {
		m.truncated = slices.MaxFunc(append(record.Truncates, nil), bytes.Compare)
	}
	for _, t := range staged.Truncates {
		if bytes.Compare(t.Order, m.truncate.Order) >= 0 {
			m.truncate = t
		}
	}
	return m
}

// An Env is what a merge needs to change a table.
type Env struct {
	// Files are those of the table for which CouldMatch is true,
	// or all of them if a truncate or a snapshot deletes rows that no source row names.
	Files      []protocol.Add
	CouldMatch func(protocol.Add) bool
	Rewriter   *rewrite.Rewriter
	Sink       *output.Sink
	// Changes, if set, starts the change data feed. It is called only if stored rows may change.
	Changes func() *output.Changes
	// ChangeRefusal, if not nil, is the error for updating or deleting a stored row.
	ChangeRefusal error
}

// Run merges the staged rows into the table.
func (m *Merge) Run(ctx context.Context, env Env) (Counts, error) {
	if m.truncate.Order != nil {
		if err := m.stageTruncate(ctx, env); err != nil {
			return Counts{}, err
		}
	}
	if err := m.join(ctx, env); err != nil {
		return Counts{}, err
	}
	m.sink = env.Sink
	if env.Changes != nil && m.mayChangeStoredRows(env) {
		m.changes = env.Changes()
	}
	return m.finish(ctx, env)
}

// finish follows the matching.
func (m *Merge) finish(ctx context.Context, env Env) (Counts, error) {
	env.Rewriter.NewRowBytes += m.staged.Rows.RowBytes()
	if err := m.route(ctx); err != nil {
		return Counts{}, err
	}
	err := m.apply(ctx, env)
	return m.counts, err
}

func (m *Merge) mayChangeStoredRows(env Env) bool {
	isMatched := func(t *target) bool { return !t.updated.IsEmpty() || !t.deleted.IsEmpty() }
	return env.Rewriter.Outdated != nil || m.rules.DeleteMissing ||
		slices.ContainsFunc(m.targets[:len(env.Files)], isMatched)
}

func (m *Merge) count(change func(*Counts)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.counts)
}

// A target is a data file, and what the join found for its rows.
type target struct {
	add *protocol.Add
	// groupStarts holds each row group's first row.
	// Like rows it is known once the file has been opened.
	groupStarts []int64
	rows        int64
	// rowSets is noRows until writable is called. With random keys, every file of the table is a
	// target, and few have a match.
	*rowSets
	windows []*window
}

type rowSets struct {
	// kept holds the matched rows that stay, and is filled only where the others are deleted.
	updated, deleted, kept *roaring64.Bitmap
	// edited holds the rows that change in the file's copy.
	edited roaring64.Bitmap
}

var noRows = newRowSets()

func newRowSets() *rowSets {
	return &rowSets{updated: roaring64.New(), deleted: roaring64.New(), kept: roaring64.New()}
}

func newTarget(add *protocol.Add) *target { return &target{add: add, rowSets: noRows} }

// writable gives the target sets of its own.
func (t *target) writable() *target {
	if t.rowSets == noRows {
		t.rowSets = newRowSets()
	}
	return t
}

// A rowRef names a row of a target: the target's index, then the row's position.
type rowRef = int64

const positionBits = 38

func refOf(target int, position int64) rowRef { return int64(target)<<positionBits | position }

func splitRef(ref rowRef) (target int, position int64) {
	return int(ref >> positionBits), ref & (1<<positionBits - 1)
}
