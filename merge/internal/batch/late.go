package batch

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
)

// checkFeedOrder refuses the files of a feed that would leave the table behind its source.
func (b *Batch) checkFeedOrder() error {
	if b.Spec.Feed.Naming == nil || !b.Spec.Mode.ReadsRows() || len(b.Files) == 0 {
		return nil
	}
	if err := b.checkFullLoad(); err != nil {
		return err
	}
	newer, err := b.findNewer(b.Ledger)
	if err != nil || newer == "" {
		return err
	}
	first := b.Files[0]
	if b.readsAgain() {
		return fault.BadData("to load %q again would undo the changes of the later %q, which is loaded "+
			"and is not among the files; name that and all later ones as sources too, from wherever they are now",
			first.Name, newer)
	}
	if b.Spec.Feed.Naming.IsFullLoad(first.URI) {
		return fault.BadData("%q is part of a full load, and would undo the changes of %q, which is loaded; "+
			"if it came late, pass --reload to apply it and all changes again, in order; "+
			"if the task has started again, "+restartRemedy, first.Name, newer)
	}
	return fault.BadData("%q is new or has changed, and would undo the changes of the later %q, "+
		"which is loaded; pass --reload to apply it and all later files again, in order, "+
		"or %s to leave it out; once all are reloaded with --order-by on DMS's timestamp "+
		"or sequence column, files may come in any order",
		first.Name, newer, fault.Flag("--ignore", path.Base(filepath.ToSlash(first.URI))))
}

// findNewer returns the URI of a loaded file whose changes the batch could undo, or "".
func (b *Batch) findNewer(loaded *ledger.Ledger) (uri string, err error) {
	// An order column protects only what was loaded with it: no earlier delete is remembered.
	isOrdered := b.Spec.IsOrdered() && len(b.keying.OrderBy) > 0
	naming := b.Spec.Feed.Naming
	if naming == nil || isOrdered || len(b.Files) == 0 || b.startsAgain() {
		return "", nil
	}
	first, folder := naming.PositionOf(b.Files[0].URI), sourceFolderOf(b.Files[0])
	again := make(map[discover.Position]bool, len(b.Files))
	for _, f := range b.Files {
		again[naming.PositionOf(f.URI)] = true
	}
	var fullLoad ledger.Entry // what was loaded before it belongs to an earlier run of the task
	if first.Phase == discover.FullLoad {
		fullLoad, _ = loaded.Lookup(b.Files[0].URI)
	}
	var earliest discover.Position
	err = loaded.Each(func(e ledger.Entry) {
		at := naming.PositionOf(e.URI)
		switch {
		case e.Status == ledger.Skipped, e.Commit < fullLoad.Commit, at.Compare(first) <= 0:
		case again[at] && b.readsAgain():
		case at.Phase == discover.Untimed && (first.Phase == discover.Timed || !discover.Within(e.URI, folder)):
			// Such a name, as that of a correction, says nothing of its time.
		case uri == "" || at.Compare(earliest) < 0:
			uri, earliest = strings.Clone(e.URI), at
		}
	})
	return uri, err
}

func (b *Batch) readsAgain() bool { return b.Spec.Reload || b.Spec.DeleteMissing }

// sourceFolderOf returns the URI of the folder that a file was found in, or of its own if it was named.
func sourceFolderOf(f discover.File) string {
	folder, isBelow := strings.CutSuffix(filepath.ToSlash(f.URI), f.Below)
	if f.Below == "" || !isBelow {
		folder = folderOf(f)
	}
	return f.URI[:len(folder)-1]
}

// isAnotherChange reports whether a file with a twin's content is a later change of the feed, as
// when a value goes back and forth.
func (b *Batch) isAnotherChange(uri, twin string) bool {
	naming := b.Spec.Feed.Naming
	return naming != nil && naming.TimeOf(uri) != "" && naming.TimeOf(uri) != naming.TimeOf(twin)
}
