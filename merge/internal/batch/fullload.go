package batch

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const restartRemedy = "run once with --delete-missing and without --order-by, " +
	"which makes the table what the new full load and the changes since then say"

// checkFullLoad follows a feed whose task has started again. A full load does not say which
// rows the source has lost since the last, so it must be taken as a snapshot.
func (b *Batch) checkFullLoad() error {
	isFullLoad := func(f discover.File) bool { return b.Spec.Feed.Naming.IsFullLoad(f.URI) }
	if b.Spec.DeleteMissing && !slices.ContainsFunc(b.Files, isFullLoad) {
		return fault.BadData("the sources have no full load, so --delete-missing would delete every row " +
			"that has not changed; leave it out")
	}
	repeated := slices.IndexFunc(b.Files, func(f discover.File) bool {
		s := b.loading[f.URI]
		return s != nil && s.kind == Changed && isFullLoad(f)
	})
	if repeated < 0 || b.Spec.Reload {
		return nil
	}
	name := b.Files[repeated].Name
	if !b.Spec.DeleteMissing {
		return fault.BadData("%q has changed, so the full load has been repeated, and a merge would keep "+
			"the rows that the source has lost since the first; "+restartRemedy, name)
	}
	for _, s := range b.found {
		if !s.isPending() && !isFullLoad(*s.File) {
			return fault.BadData("%q was loaded before %q was written again, and would undo what is newer there; "+
				"move the change files of the earlier run away", s.Name, name)
		}
	}
	return nil
}

// startsAgain reports whether a new full load takes the place of all that was loaded.
func (b *Batch) startsAgain() bool {
	isNewFullLoad := func(s candidate) bool { return s.isPending() && b.Spec.Feed.Naming.IsFullLoad(s.URI) }
	return b.Spec.DeleteMissing && slices.ContainsFunc(b.found, isNewFullLoad)
}
