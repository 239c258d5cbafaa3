package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

// rewrites says what the new schema needs of the stored files. Leaves are the new schema's.
type rewrites struct {
	retyped, renamed []int
	// sheds says that no file may keep a column that the schema lacks.
	sheds bool
	// needsStats says that some file has no statistics for a new clustering column.
	needsStats bool
	// mayFail says that a stored value may not fit its new type.
	mayFail bool
}

func (r rewrites) any() bool { return len(r.retyped)+len(r.renamed) > 0 || r.sheds || r.needsStats }

// isOutdated reports whether a file has to be copied.
func (w *writing) isOutdated(f *lake.DataFile) bool {
	converts := func(leaf int) bool { return f.Feeds[leaf].Convert != nil && !f.Feeds[leaf].LevelsOnly }
	holds := func(leaf int) bool { return f.Feeds[leaf].From >= 0 || slices.Contains(w.out.PartitionLeaves, leaf) }
	return slices.ContainsFunc(w.rewrites.retyped, converts) || slices.ContainsFunc(w.rewrites.renamed, holds) ||
		w.rewrites.sheds && w.hasSurplus(f) || w.rewrites.needsStats && lacksStats(f.Add, w.clustering)
}

// hasSurplus reports whether a file holds a column that the schema does not read.
func (w *writing) hasSurplus(f *lake.DataFile) bool {
	read := map[int]bool{}
	for _, feed := range f.Feeds {
		read[feed.From] = read[feed.From] || !feed.LevelsOnly
	}
	for leaf := range column.CountLeaves(f.Schema()) {
		name := f.Leaf(leaf).Path[0].Name
		isPartition := func(p int) bool { return w.out.Leaves[p].Path[0].PhysicalName() == name }
		if !read[leaf] && !slices.ContainsFunc(w.out.PartitionLeaves, isPartition) {
			return true
		}
	}
	return false
}

// planReshaping plans the rewrite that renaming and dropping need without column mapping, or rejects them.
func (a *attempt) planReshaping(ctx context.Context) error {
	isReshaping := func(c Change) bool { return c.Kind == KindRename || c.Kind == KindDrop || c.Action == ActionDrop }
	if a.Mode == ModeRecreate || !slices.ContainsFunc(a.report.Changes, isReshaping) { // a recreation has rules of its own
		return nil
	}
	mapped := a.metadata.MappingMode() != protocol.MappingNone
	if a.hasChangeFeed() && (!mapped || a.Mode.storesRows() || a.rewrites.any()) {
		remedy := "make it in an alter of its own, and any --purge, --backfill or --set-type in the next"
		if !mapped {
			remedy += "; pass --enable-feature columnMapping in the first, which shuts out the readers that lack it; " +
				"or switch " + protocol.PropChangeDataFeed + " off for it and on again, after which the feed's readers must start anew"
		}
		a.report.refuse(isReshaping, "with the change data feed on, renaming and dropping need column mapping and a commit of their own", remedy)
		return nil
	}
	if mapped || a.Mode.replacesAll() {
		return nil
	}
	for _, d := range reshape.Diff(a.snapshot.Schema(), a.schema) {
		if a.rewrites.sheds = a.rewrites.sheds || d.Kind == reshape.Dropped; d.Kind == reshape.Renamed {
			for leaf, end := reshape.Leaves(a.schema, d.Path); leaf < end; leaf++ {
				a.rewrites.renamed = append(a.rewrites.renamed, leaf)
			}
		}
	}
	return a.refuseRewrite(ctx, isReshaping, withoutRewrite(protocol.FeatureColumnMapping))
}

func withoutRewrite(feature string) string {
	return "pass --enable-feature " + feature + ", which changes only metadata but shuts out the readers that lack it"
}

// refuseRewrite rejects the changes that need the table's files to be rewritten, if those may not be.
func (a *attempt) refuseRewrite(ctx context.Context, needsIt func(Change) bool, waysOut ...string) error {
	var size int64
	for add, err := range a.snapshot.Files(ctx) {
		if err != nil {
			return err
		}
		size += add.Size
	}
	// Only a commit without new rows can say that its copies change no data.
	changesData := a.Mode.storesRows() || a.alteration != nil && len(a.alteration.Backfill) > 0
	if refusal := protocol.CheckChange(a.protocol, a.base); size > 0 && changesData && refusal != nil {
		if a.Mode.storesRows() {
			waysOut = append(waysOut, "change the schema first with --mode schema")
		}
		a.report.refuse(needsIt, "it needs the data files to be rewritten, and "+refusal.Error(), strings.Join(waysOut, ", or "))
	} else if size > a.MaxRewrite {
		reason := fmt.Sprintf("it needs %s of data files to be rewritten, more than --max-rewrite allows (%s)", storage.FormatSize(size), storage.FormatSize(a.MaxRewrite))
		a.report.refuse(needsIt, reason, strings.Join(append([]string{"raise --max-rewrite"}, waysOut...), ", or "))
	}
	return nil
}
