package batch

import (
	"context"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// checkAgainstLastLoad compares the job with what was last done to the table.
func (b *Batch) checkAgainstLastLoad(ctx context.Context, isRefused bool) error {
	summary, isWhole := b.Ledger.Summary()
	b.keying = summary.Keying
	if !b.Ledger.IsEmpty() {
		last, err := b.lastLoad(ctx)
		if err != nil {
			return err
		}
		if !isWhole && b.modeOf(last).Updates {
			b.keying = keyingOf(last)
		}
	}
	switch {
	case !b.HasWork && !isRefused:
		return nil
	case b.editsHistory():
		return b.checkHistoryEdit()
	case b.isMeantToDiffer():
		return nil
	}
	return b.checkKeying()
}

// isMeantToDiffer reports whether the job names its mode, which says so. Every load of a history must name it.
func (b *Batch) isMeantToDiffer() bool { return b.Spec.ModeName != "" && !b.continuesHistory() }

// hasHistory reports whether loads have kept a history. A table may also just copy one, columns and all.
func (b *Batch) hasHistory() bool { return b.keying.History && scd2.Columns(b.Table.Schema) != nil }

func (b *Batch) continuesHistory() bool { return b.hasHistory() && b.Spec.Mode.KeepsHistory }

// editsHistory reports whether the job matches the rows of a history by key, as if they were plain ones.
func (b *Batch) editsHistory() bool {
	mode := b.Spec.Mode
	return b.hasHistory() && !mode.KeepsHistory && mode.ReadsRows() && len(b.Spec.Key) > 0
}

// checkHistoryEdit lets only a correction of single versions pass. An order would take the place
// of the history's own in the remembered events.
func (b *Batch) checkHistoryEdit() error {
	bounds := scd2.Columns(b.Table.Schema)
	versionKey := slices.Clone(b.keying.Key)
	// With several order columns the start is a struct, and a key names its fields.
	for _, leaf := range column.Leaves(b.Table.Schema) {
		if path := reshape.PathOf(leaf); path[0] == bounds[0] {
			versionKey = append(versionKey, reshape.Spell(b.Table.Schema, path))
		}
	}
	if !b.leavesOut(b.Spec.Key, versionKey) && !b.Spec.IsOrdered() {
		return nil
	}
	return fault.Usage("the table keeps history in %s and %s, whose versions --mode %s would overwrite; "+
		"pass --mode scd2, or to correct single versions, --key %s and no --order-by",
		bounds[0], bounds[1], b.Spec.Mode.Name, strings.Join(versionKey, ","))
}

func (b *Batch) checkKeying() error {
	had, spec := b.keying, b.Spec
	lacksKey, lacksOrder := b.leavesOut(spec.Key, had.Key), b.leavesOut(spec.OrderBy, had.OrderBy)
	lacksFeed := had.Feed != "" && had.Feed != spec.FeedName
	var flags []string
	if lacksFeed {
		flags = append(flags, "--feed "+had.Feed)
	}
	if lacksKey {
		flags = append(flags, "--key "+strings.Join(had.Key, ","))
	}
	if lacksOrder {
		flags = append(flags, "--order-by "+strings.Join(had.OrderBy, ","))
	}
	switch {
	case lacksFeed:
		return b.forgotten(strings.Join(flags, " "), "deletes could be stored as rows")
	case lacksKey && len(spec.Key) == 0:
		return b.forgotten(strings.Join(flags, " "), "a key could occur twice")
	case lacksKey:
		return b.forgotten(strings.Join(flags, " "), "rows would be matched wrongly")
	case lacksOrder:
		return b.forgotten(flags[0], "older rows could overwrite newer ones")
	case b.continuesHistory() && len(spec.OrderBy) > len(had.OrderBy):
		order := "the times of its loads"
		if len(had.OrderBy) > 0 {
			order = strings.Join(had.OrderBy, ",")
		}
		return fault.Usage("the table's history is in the order of %s, with which --order-by %s does not compare; "+
			"order it as before, or load the feed into a new table", order, strings.Join(spec.OrderBy, ","))
	}
	return nil
}

// leavesOut reports whether the job's columns lack one of some earlier ones, under any of its names.
// A column that the table no longer has only needs one in its place.
func (b *Batch) leavesOut(now, before []string) bool {
	columnOf := func(name string) reshape.Path {
		for old, renamed := range b.Spec.Rename {
			if protocol.FoldName(renamed) == protocol.FoldName(name) && reshape.Find(b.Table.Schema, name) == nil {
				name = old
			}
		}
		return reshape.Find(b.Table.Schema, name)
	}
	return slices.ContainsFunc(before, func(old string) bool {
		isKept := func(name string) bool { return columnOf(old) == nil || columnOf(name).Is(columnOf(old)) }
		return !slices.ContainsFunc(now, isKept)
	})
}

func (b *Batch) checkMarker(sources *source.Set) error {
	had, now := b.keying, b.Spec.Reading.Marker
	if had.Marker == "" || b.isMeantToDiffer() || b.Spec.Feed.OverridesMarker {
		return nil
	}
	isForgotten := slices.ContainsFunc(sources.Files, func(f *source.File) bool { return f.Has(had.Marker) })
	if protocol.FoldName(now.Column) == protocol.FoldName(had.Marker) {
		isLeftOut := func(value string) bool { return !slices.Contains(now.Values, value) }
		isForgotten = sources.HasMarker() && slices.ContainsFunc(had.Deletes, isLeftOut)
	}
	if !isForgotten {
		return nil
	}
	return b.forgotten("--delete-when "+had.Marker+"="+strings.Join(had.Deletes, ","), "deletes would be stored as rows")
}

func (b *Batch) forgotten(flags, outcome string) error {
	remedy := "pass it again"
	if !b.continuesHistory() {
		remedy += ", or --mode " + b.Spec.Mode.Name + " if this is meant"
	}
	return fault.Usage("the table's last keyed load had %s, and without that %s; %s", flags, outcome, remedy)
}

// nextKeying returns what loads must not forget after this one.
func (b *Batch) nextKeying(before ledger.Keying) ledger.Keying {
	spec := b.Spec
	if spec.Mode.Recreates() {
		return ledger.Keying{}
	}
	if len(spec.Key) == 0 || b.editsHistory() {
		return before
	}
	next := ledger.Keying{Key: spec.Key, OrderBy: spec.OrderBy, History: spec.Mode.KeepsHistory}
	switch {
	case spec.FeedName != "":
		next.Feed = spec.FeedName
	case spec.DeleteWhen != nil:
		next.Marker, next.Deletes = spec.DeleteWhen.Column, spec.DeleteWhen.Values
	case !b.isMeantToDiffer(): // files without the marker's column say nothing against it
		next.Marker, next.Deletes = before.Marker, before.Deletes
	}
	return next
}
