// Package scd2 turns events into changes to a table that keeps every version of a row,
// a slowly changing dimension of type 2.
//
// It gathers, for each staged key, the stored versions and the remembered events that the staged
// ones could bear on. It goes through them all in their order, and compares the versions that they
// give with those that are stored. The differences are events again, each with the place of its
// row, for a plain merge.
package scd2

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// The columns that hold the orders between which a version was the current one.
const (
	StartAt = "__START_AT"
	EndAt   = "__END_AT"
)

// IsName reports whether a top-level name is that of one of the two columns.
func IsName(name string) bool { return reshape.HasName([]string{StartAt, EndAt}, name) }

// Columns returns the names that the two columns have in a schema, which may have renamed them.
// It returns nil unless it has both.
func Columns(schema protocol.Type) []string {
	start, end := reshape.Index(schema, StartAt), reshape.Index(schema, EndAt)
	if start < 0 || end < 0 {
		return nil
	}
	return []string{schema.Fields[start].Name, schema.Fields[end].Name}
}

// A Load is one attempt to add staged events to the history in one version of a table.
type Load struct {
	Staged *events.Staged
	// Record is nil if the events have no order. They then have that of Now, in microseconds.
	Record *remembered.Record
	Now    int64
	// CloseMissing takes the events as a snapshot, and closes the keys that it lacks.
	CloseMissing bool

	// Rules and Env are those of the merge of the differences. Env's files are those that may hold
	// a staged key, or all for CloseMissing or a truncate.
	Rules upsert.Rules
	upsert.Env
}

// A history is a Load under way.
type history struct {
	Load
	// staging has the shapes of the changes, which merge takes.
	staging *events.Staged
	merge   *upsert.Placed
	// unchanged counts the keys whose events change no version, and unavailable the new versions
	// that have null in the place of a placeholder.
	unchanged, unavailable atomic.Int64

	leaves []column.Leaf
	// start and end are the leaves of the two columns, whose types are those of order.
	start, end []int
	order      keys.Tuple
	// least is the order of the oldest staged event, and now the encoded Now.
	least, now []byte
	// compared lists the leaves in which one version differs from the next.
	compared []int
	// columnOf numbers the top-level column of each of the table's own leaves.
	columnOf []int
	// whole is the shape of a change that has all leaves, and closing that of one that has only an end.
	whole, closing int32
}

// Run works out the changes, and merges them.
func (l Load) Run(ctx context.Context) (upsert.Counts, error) {
	h := newHistory(l)
	if err := h.replayAll(ctx); err != nil {
		return upsert.Counts{}, err
	}
	counts, err := h.merge.Finish(ctx)
	counts.Source, counts.Unchanged, counts.Unavailable = l.Staged.Read, h.unchanged.Load(), h.unavailable.Load()
	return counts, err
}

func (h *history) replayAll(ctx context.Context) error {
	rows, err := h.divideLikeStaged()
	if err != nil {
		return err
	}
	table := h.Staged.Table
	var found *upsert.Found
	steps := []func() error{
		func() error {
			return table.Handle(ctx, h.Staged.Rows.RowBytes(), func() error {
				return h.Staged.EachNumbered(func(vectors []column.Vector) error { return rows.add(ctx, vectors) })
			})
		},
		func() (err error) {
			found, err = h.readVersions(ctx, rows)
			return err
		},
	}
	workers := table.Budget.Workers()
	if err := flow.Each(ctx, len(steps), workers, func(i int) error { return steps[i]() }); err != nil {
		return err
	}
	parts, err := h.parts(ctx, rows)
	if err != nil {
		return err
	}
	rules := h.Rules
	rules.DeleteMissing, rules.AllChange = false, true
	h.merge = upsert.NewPlaced(rules, h.staging, h.Env, found)
	return flow.Each(ctx, len(parts), workers, func(i int) error {
		return table.Handle(ctx, parts[i].rows.Content(), func() error { return h.replay(ctx, parts[i]) })
	})
}

func newHistory(l Load) *history {
	s := l.Staged
	h := &history{Load: l, leaves: s.Table.Leaves, least: s.Least}
	names := Columns(s.Table.Schema)
	h.start, h.end = leavesOf(s.Table.Schema, names[0]), leavesOf(s.Table.Schema, names[1])
	h.order = keys.TupleOf(h.leaves, h.start)
	if l.Record == nil {
		h.now = h.order.NewEncoder().Encode([]column.Vector{column.Longs([]int64{l.Now})}).Bytes(0)
		h.least = h.now
	}
	h.columnOf = column.FieldOfLeaves(s.Table.OwnSchema())
	describing := slices.Concat(s.OrderBy, h.start, h.end, s.Computed)
	for leaf := range h.columnOf {
		derives := func(shape *events.Shape) bool { return shape.Bindings[leaf].Derived() }
		if !slices.Contains(describing, leaf) && !slices.ContainsFunc(s.All, derives) {
			h.compared = append(h.compared, leaf)
		}
	}
	h.startChanges()
	return h
}

func leavesOf(schema protocol.Type, name string) (leaves []int) {
	first, end := reshape.Leaves(schema, reshape.Path{name})
	for leaf := first; leaf < end; leaf++ {
		leaves = append(leaves, leaf)
	}
	return leaves
}

// concernsAll reports whether the load bears on keys that no event names.
func (h *history) concernsAll() bool {
	return h.CloseMissing || len(h.Staged.Truncates) > 0
}

// readVersions adds the stored versions of the staged keys, and perhaps of others,
// that do not end before the oldest event.
func (h *history) readVersions(ctx context.Context, to *division) (_ *upsert.Found, err error) {
	s := h.Staged
	lookup := upsert.Lookup{Staged: s, Files: h.Files, Rewriter: h.Rewriter, Leaves: h.end}
	lookup.Accepts = func(end []byte) bool { return keys.IsNull(end) || bytes.Compare(end, h.least) >= 0 }
	if len(lookup.Files) > 0 && !h.concernsAll() {
		if lookup.Filter, err = s.Filter(ctx); err != nil {
			return nil, err
		}
	}
	h.Rewriter.Progress.Begin("reading versions", output.TotalSize(lookup.Files))
	return lookup.Run(ctx, func(rows *column.Batch, places []upsert.Place) error {
		for i := range places {
			places[i] = ^places[i]
		}
		return to.add(ctx, append(slices.Clip(rows.Vectors), column.Longs(places)))
	})
}
