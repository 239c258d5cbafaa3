package batch

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// A Kind says how a file stands to the ledger.
type Kind string

// The kinds of files.
const (
	// Known is the content last recorded of the URI, and Moved one of a place that it has left.
	Known Kind = "known"
	Moved Kind = "moved"
	// Grown is text that starts with a recorded content, of this URI or of another of its name.
	Grown Kind = "grown"
	// Changed is any other content of a recorded URI, and New that of any other URI.
	Changed Kind = "changed"
	New     Kind = "new"
)

// A candidate is a file that was found, and what the ledger says of it.
type candidate struct {
	*discover.File
	kind Kind
	// own is the URI's last entry. It is nil for a file that is new, or Known by its version.
	own *ledger.Entry
	// from is the entry that a Moved or Grown file comes from, and twin one of another URI with the
	// same content. Each may be nil.
	from, twin *ledger.Entry
	// loaded is the URI's last entry that was not skipped, and hasLeft says that own has been moved away.
	// Both are for Changed files.
	loaded  *ledger.Entry
	hasLeft bool
	// sums is nil unless the file has been read, and lines counts those that were loaded of a Grown one.
	sums  *sums
	lines int64
	// copyOf names the twin of a file that may load only if it has no rows.
	copyOf string
	// mayBeCopy says that a Grown file's start may still be at from.
	mayBeCopy bool
}

func (s *candidate) isPending() bool { return s.kind != Known && s.kind != Moved }

// A recogniser finds the files' kinds with as little reading as it can. It reads no file whose version
// is on record, and no new one unless a loaded file has the same size or name.
type recogniser struct {
	*Batch
	log *job.Log
	// undecided lists the files that are not Known by their versions.
	undecided []*candidate
	locations *locations
}

func recognise(ctx context.Context, b *Batch, files []discover.File, log *job.Log) ([]candidate, error) {
	found := make([]candidate, len(files))
	r := &recogniser{Batch: b, log: log, locations: &locations{batch: b, found: found}}
	for i := range files {
		found[i] = b.lookUp(&files[i])
		if found[i].kind != Known && !files[i].IsTable && !b.Spec.Reload && !b.isUnreadable(found[i]) {
			r.undecided = append(r.undecided, &found[i])
		}
	}
	// A load that replaces rows takes a file whole wherever it is.
	searches := len(r.undecided) > 0 && !b.Spec.ReplacesRows() && !b.Ledger.IsEmpty()
	lookalikes := newLookalikes(r.undecided, found)
	if searches {
		if err := b.eachEntry(lookalikes.see); err != nil {
			return nil, err
		}
	}
	if err := r.compare(ctx, lookalikes); err != nil || !searches {
		return found, err
	}
	if err := r.findTwins(ctx); err != nil {
		return nil, err
	}
	if err := r.findCompressed(ctx, lookalikes); err != nil {
		return nil, err
	}
	if err := r.findGrown(ctx, lookalikes); err != nil {
		return nil, err
	}
	for _, s := range r.undecided {
		if s.from != nil && s.from.URI != s.URI {
			lookalikes.seeMove(ledger.Origin{URI: s.from.URI, Commit: s.from.Commit})
		}
	}
	return found, nil
}

func (b *Batch) lookUp(f *discover.File) candidate {
	entry, known := b.Ledger.Lookup(f.URI)
	switch {
	case known && entry.Size == f.Info.Size && entry.Version == f.Info.Version && entry.Version != "" && !b.Spec.Reload:
		return candidate{File: f, kind: Known}
	case known && (entry.Size > 0 || f.Info.Size == 0 || entry.Status == ledger.Skipped):
		return candidate{File: f, kind: Changed, own: new(entry)}
	default: // an empty file that gets content has nothing to double
		return candidate{File: f, kind: New}
	}
}

// compare reads the files that may have a known content, and finds those whose version alone has changed.
func (r *recogniser) compare(ctx context.Context, like *lookalikes) error {
	// Twins within a batch are rare, so they are usually left to show when the files are loaded.
	withinBatch := r.Spec.Copies == job.Skip || r.Spec.Restarts.Has(job.CompareFiles)
	alike := slices.DeleteFunc(slices.Clone(r.undecided), func(s *candidate) bool {
		size := like.sizes[s.Info.Size]
		// A change that is skipped is not read later, and must be recorded too.
		needsOwn := s.own != nil && (s.own.Size == s.Info.Size || r.Spec.Changed == job.Skip)
		return !needsOwn && !size.recorded && (!withinBatch || size.files == 1)
	})
	return r.read(ctx, "comparing files", alike, func(s *candidate, content *fetch.Reader) error {
		err := r.sum(s, content)
		for _, e := range []*ledger.Entry{s.loaded, s.own} {
			if e != nil && s.isOf(e.Content()) {
				s.kind, s.own = Known, e
			}
		}
		return err
	})
}

// sums are those of a whole file, and the identity that they give it.
type sums struct {
	ledger.Sums
	id identity
}

func (b *Batch) sum(s *candidate, content *fetch.Reader) error {
	whole, err := ledger.SumStart(content, s.Info.Size)
	s.sums = &sums{whole, b.identityOf(s.URI, ledger.Content{Size: s.Info.Size, Fingerprint: whole.Current})}
	return err
}

func (s *candidate) isOf(c ledger.Content) bool {
	return s.sums != nil && c.Size == s.Info.Size && s.sums.Match(c.Fingerprint)
}

func (r *recogniser) read(
	ctx context.Context, stage string, files []*candidate, use func(*candidate, *fetch.Reader) error,
) error {
	if len(files) == 0 {
		return nil
	}
	r.log.Begin(stage, int64(len(files)))
	// Each holds a buffer of a few MiB.
	return flow.Each(ctx, len(files), max(r.Spec.Budget.Requests()/2, 1), func(i int) error {
		defer r.log.Advance(1)
		blame := (&source.File{File: *files[i].File}).Blame
		content, err := r.Cache.Open(ctx, files[i].Store, files[i].Info)
		if err != nil {
			return blame(err)
		}
		defer content.Keep()
		return blame(use(files[i], content))
	})
}
