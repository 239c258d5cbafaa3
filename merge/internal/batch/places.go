package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
	"github.com/lakemerge/lakemerge/storage"
)

// These stand for a place that has no file, and one that the job may not look at.
var gone, unknown = storage.Info{Size: -1}, storage.Info{Size: -2}

// places tells whether recorded contents are still where they were.
type places struct {
	batch *Batch
	found []candidate

	// These are filled by the first check. roots holds those of the stores that the job names.
	listed map[string]*candidate
	roots  map[string]bool
	seen   map[string]storage.Info
}

// check looks at those places of some entries that the listing has not shown.
func (p *places) check(ctx context.Context, entries []ledger.Entry) error {
	if len(entries) > 0 && p.listed == nil {
		p.listed, p.roots, p.seen = map[string]*candidate{}, map[string]bool{}, map[string]storage.Info{}
		for i, s := range p.found {
			p.listed[s.URI], p.roots[rootOf(s.URI)] = &p.found[i], true
		}
	}
	unseen := map[string]bool{}
	for _, e := range entries {
		if _, seen := p.seen[e.URI]; !seen && p.listed[e.URI] == nil {
			unseen[e.URI] = true
		}
	}
	uris, infos := slices.Sorted(maps.Keys(unseen)), make([]storage.Info, len(unseen))
	err := flow.Each(ctx, len(uris), p.batch.Spec.Budget.Requests(), func(i int) (err error) {
		infos[i], err = p.stat(ctx, uris[i])
		return err
	})
	for i, uri := range uris {
		p.seen[uri] = infos[i]
	}
	return err
}

// rootOf returns a URI's scheme and bucket, or "" for a local path.
func rootOf(uri string) string {
	scheme, rest, isRemote := strings.Cut(uri, "://")
	if !isRemote {
		return ""
	}
	bucket, _, _ := strings.Cut(rest, "/")
	return uri[:len(scheme)+len("://")+len(bucket)]
}

func (p *places) stat(ctx context.Context, uri string) (storage.Info, error) {
	if !p.roots[rootOf(uri)] {
		return gone, nil // a bucket that has got a new name may no longer be ours
	}
	stored, member := zipfile.Split(filepart.File(uri))
	at, err := p.batch.Spec.ResolveSource(ctx, stored)
	if err != nil {
		return unknown, err
	}
	info, err := zipfile.Stat(ctx, at, member, p.batch.Spec.Budget)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.IsDir:
		return gone, nil
	case errors.Is(fault.Classify(err), fault.ErrUsage):
		return unknown, nil
	case err != nil:
		return unknown, fmt.Errorf("see whether a loaded file has been moved: %w", err)
	}
	return info, nil
}

// isHidden reports whether the job may not look at a checked entry's URI, which may still have its content.
func (p *places) isHidden(e ledger.Entry) bool { return p.seen[e.URI] == unknown && !p.hasLost(e) }

// isTouched reports whether a checked entry's URI is not among the job's files, and may hold other bytes now.
func (p *places) isTouched(e ledger.Entry) bool {
	there, isUnlisted := p.seen[e.URI]
	return isUnlisted && there.Version != e.Version
}

// hasLost reports whether a checked entry's URI has no file, or another one.
func (p *places) hasLost(e ledger.Entry) bool {
	if s := p.listed[e.URI]; s != nil && s.kind != Known {
		return !s.isOf(e.Content())
	}
	if last, _ := p.batch.Ledger.Lookup(e.URI); last.Size != e.Size || last.Commit != e.Commit {
		return true
	}
	there, isUnlisted := p.seen[e.URI]
	return isUnlisted && there != unknown && there.Size != e.Size
}
