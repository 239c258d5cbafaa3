package batch

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// takeWhole adds to the pending files the loaded ones whose rows would else be lost: all of a
// snapshot, or those in the same partition folders.
func (b *Batch) takeWhole() {
	touched := map[string]bool{}
	for _, f := range b.Files {
		touched[b.partitionOf(f)] = true
	}
	delete(touched, "")
	takesAll := b.Spec.TakesSnapshot() && b.isNewSnapshot()
	b.HasWork = b.HasWork || takesAll
	b.Files, b.settled, b.Counts.Skipped = nil, nil, 0
	taken := map[identity]bool{}
	skipsCopies := b.Spec.Copies == job.Skip && b.Spec.Feed.Naming == nil // a feed's changes may repeat
	for i := range b.found {
		s := &b.found[i]
		isNeeded := takesAll || s.isPending() || touched[b.partitionOf(*s.File)]
		if id, known := b.identityIfKnown(s); isNeeded && known && skipsCopies {
			isNeeded, taken[id] = !taken[id], true
		}
		if isNeeded {
			b.Files = append(b.Files, *s.File)
			continue
		}
		b.Counts.Skipped++
		b.settled = append(b.settled, s.File)
		if s.isPending() {
			b.Counts.Copies++
			b.skipped = append(b.skipped, s)
		}
	}
}

func (b *Batch) identityIfKnown(s *candidate) (id identity, known bool) {
	switch {
	case s.sums != nil:
		return s.sums.id, true
	case s.kind == Known && b.Spec.Copies == job.Skip:
		e, _ := b.Ledger.Lookup(s.URI)
		return b.identityOf(s.URI, e.Content()), true
	}
	return id, false
}

// snapshot identifies the files found.
func (b *Batch) snapshot() string {
	uris := make([]string, len(b.found))
	for i, s := range b.found {
		uris[i] = s.URI
	}
	return ledger.SnapshotOf(uris)
}

// isNewSnapshot reports whether the files found are others than those of the last snapshot.
func (b *Batch) isNewSnapshot() bool {
	if len(b.found) == 0 && !b.Spec.DeleteMissing {
		return false
	}
	if b.Spec.Archives() && b.mayBeLeftovers() {
		return false
	}
	last, _ := b.Ledger.Summary()
	return b.HasWork || b.Spec.Reload || last.Snapshot != b.snapshot()
}

// partitionOf spells the partition that a file's folders put it in, or gives "".
func (b *Batch) partitionOf(f discover.File) (partition string) {
	if b.Spec.NoFolderColumns {
		return ""
	}
	schema := b.Table.Schema
	for _, folder := range f.Folders {
		at := reshape.Index(schema, folder.Name)
		if at >= 0 && slices.Contains(b.Table.Metadata.PartitionColumns, schema.Fields[at].Name) {
			partition += fmt.Sprintf("%d %q %t/", at, folder.Value, folder.Null)
		}
	}
	return partition
}
