package batch

import (
	"context"
	"regexp"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
)

// A missingSource does not exist, which is in order if --archive has emptied it.
type missingSource struct {
	uri string
	err error
}

// checkMissing returns the error of a missing source from which the table has never loaded a file.
func (b *Batch) checkMissing() error {
	unknown := slices.DeleteFunc(slices.Clone(b.missing), func(m missingSource) bool {
		e, known := b.Ledger.Lookup(m.uri)
		return known && b.partChoice().Takes(e.Part)
	})
	if len(unknown) == 0 {
		return nil
	}
	err := b.eachEntry(func(e ledger.Entry) {
		stored, _ := zipfile.Split(filepart.File(e.URI))
		unknown = slices.DeleteFunc(unknown, func(m missingSource) bool { return discover.Within(stored, m.uri) })
	})
	if err != nil || len(unknown) == 0 {
		return err
	}
	return unknown[0].err
}

// digestVersion matches a version that may be the same for each upload of one content, as S3's is.
var digestVersion = regexp.MustCompile(`^[0-9a-fA-F]{32}`)

// isLeftover reports whether a file is the very one that an earlier run loaded and did not get to move.
func isLeftover(f discover.File, e ledger.Entry) bool {
	isSentAgain := digestVersion.MatchString(e.Version) && f.Info.Modified.Unix() >= e.Time
	return e.Version == f.Info.Version && e.Size == f.Info.Size && e.Version != "" && !isSentAgain
}

// withoutLeftovers keeps leftovers out of a load that replaces rows, since they belong to an earlier
// delivery. A file that has been sent again is no leftover, even with the same bytes. Nor are the files
// of a delivery of which one has grown since it was loaded.
func (b *Batch) withoutLeftovers(ctx context.Context, files []discover.File) ([]discover.File, error) {
	if !b.Spec.Archives() || !b.Spec.ReplacesRows() {
		return files, nil
	}
	isOver := map[int64]bool{} // by the commit that loaded the delivery
	for _, f := range files {
		if e, known := b.Ledger.Lookup(f.URI); known && isLeftover(f, e) {
			isOver[e.Commit] = true
		}
	}
	for _, f := range files {
		e, known := b.Ledger.Lookup(f.URI)
		if !known || !isOver[e.Commit] || f.Info.Size <= e.Size {
			continue
		}
		grown, err := b.startsWith(ctx, f, e)
		if err != nil {
			return nil, (&source.File{File: f}).Blame(err)
		}
		isOver[e.Commit] = !grown
	}
	files = slices.DeleteFunc(files, func(f discover.File) bool {
		e, known := b.Ledger.Lookup(f.URI)
		if !known || !isOver[e.Commit] || !isLeftover(f, e) {
			return false
		}
		b.leftovers = append(b.leftovers, f)
		return true
	})
	return files, b.findLostMember(files)
}

// findLostMember sets b.lostMember if a ZIP archive lacks a member that was loaded from it. Such an
// archive is a new delivery: a leftover has all its members, since an archive is moved whole.
func (b *Batch) findLostMember(files []discover.File) error {
	isFound, commitOf := map[string]bool{}, map[string]int64{}
	for _, f := range files {
		if e, known := b.Ledger.Lookup(f.URI); known && f.Zip != nil {
			zip, _ := zipfile.Split(f.URI)
			isFound[f.URI], commitOf[zip] = true, max(commitOf[zip], e.Commit)
		}
	}
	if len(commitOf) == 0 {
		return nil
	}
	return b.Ledger.Each(func(e ledger.Entry) {
		zip, _ := zipfile.Split(e.URI)
		if commit, isBack := commitOf[zip]; isBack && e.Commit == commit && !isFound[e.URI] {
			b.lostMember = true
		}
	})
}

func (b *Batch) startsWith(ctx context.Context, f discover.File, e ledger.Entry) (bool, error) {
	content, err := b.Cache.Open(ctx, f.Store, f.Info)
	if err != nil {
		return false, err
	}
	defer content.Keep()
	return ledger.StartsWith(content, e)
}

// mayBeLeftovers reports whether all the files found are from the last snapshot. They are then not
// taken for a new and smaller one, since leftovers that someone has touched look the same.
func (b *Batch) mayBeLeftovers() bool {
	summary, _ := b.Ledger.Summary()
	last, _ := b.Ledger.Lookup(summary.Last)
	return !b.lostMember && !slices.ContainsFunc(b.found, func(s candidate) bool {
		e, _ := b.Ledger.Lookup(s.URI)
		return s.isPending() || summary.Snapshot == "" || summary.Last != "" && e.Commit < last.Commit
	})
}

// settleLeftovers counts the leftovers as skipped, so that they are archived. It runs after choose.
func (b *Batch) settleLeftovers(log *job.Log) error {
	if b.Spec.Archives() && b.Spec.TakesSnapshot() {
		summary, _ := b.Ledger.Summary()
		switch {
		case b.HasWork && len(b.missing) > 0: // a part of the snapshot has yet to come
			return b.missing[0].err
		case !b.HasWork && len(b.found) > 0 && summary.Snapshot != b.snapshot():
			log.Note("the files found are some of the last snapshot's, unchanged, so they are only archived")
		}
	}
	for i := range b.leftovers {
		b.settled = append(b.settled, &b.leftovers[i])
	}
	b.Counts.Skipped += len(b.leftovers)
	return nil
}
