package batch

import (
	"cmp"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// CheckSources refuses what only the files' schemas tell: a forgotten marker or sheet, and a copy that has rows.
func (b *Batch) CheckSources(sources *source.Set) error {
	return cmp.Or(b.checkMarker(sources), b.checkSheets(sources.Files), b.checkCopies(sources.Files))
}

func (b *Batch) checkCopies(files []*source.File) error {
	var refused []*candidate
	for _, f := range files {
		if s := b.loading[f.URI]; s != nil && s.copyOf != "" && f.HasRows() {
			refused = append(refused, s)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return fault.BadData("%q%s is a copy of %q; pass --copies skip to leave copies out, "+
		"or --copies load if the feed really repeats its content",
		refused[0].Name, fault.AndMore(len(refused)-1), refused[0].copyOf)
}

// CheckRead runs after the files have been read. If two have turned out to be the same and the job
// does not load copies, it asks for a restart in which they are compared first.
func (b *Batch) CheckRead(files []*source.File) error {
	withRows := slices.DeleteFunc(slices.Clone(files), func(f *source.File) bool { return !f.HasRows() })
	if !b.loadsCopies() && !b.Spec.Restarts.Has(job.CompareFiles) && b.LateCopies(withRows) > 0 {
		return job.RestartError{Reason: job.CompareFiles}
	}
	return nil
}

// LateCopies counts the copies among files that have been read, and were not compared before.
func (b *Batch) LateCopies(files []*source.File) (copies int) {
	seen := make(map[identity]bool, len(files))
	for _, f := range files {
		id := b.identityOf(f.URI, contentOf(f))
		if s := b.loading[f.URI]; seen[id] && (s == nil || s.sums == nil) {
			copies++
		}
		seen[id] = true
	}
	return copies
}

func contentOf(f *source.File) ledger.Content {
	return ledger.Content{Size: f.Info.Size, Fingerprint: f.Fingerprint}
}
