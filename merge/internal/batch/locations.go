package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
	"github.com/lakemerge/lakemerge/storage"
)

// These stand for a URI that has no file, one that the job may not look at, and one whose file is
// in the job's archive.
var gone, unknown, archived = storage.Info{Size: -1}, storage.Info{Size: -2}, storage.Info{Size: -3}

// locations tells whether the files of the ledger's entries are still at their URIs.
type locations struct {
	batch *Batch
	found []candidate

	// The first check fills these. roots holds the buckets that the job names, folders those of its
	// sources, and seen what a store has said of a URI that is not listed.
	listed         map[string]*candidate
	roots, folders map[string]bool
	seen           map[string]storage.Info
}

// check asks the store about those of the entries' URIs that the listing has not shown.
func (l *locations) check(ctx context.Context, entries []ledger.Entry) error {
	if len(entries) > 0 && l.listed == nil {
		l.index()
	}
	unseen := map[string][]string{} // by the stored file, which may have many members or sheets
	for _, e := range entries {
		if _, seen := l.seen[e.URI]; !seen && l.listed[e.URI] == nil {
			stored, _ := zipfile.Split(filepart.File(e.URI))
			unseen[stored] = append(unseen[stored], e.URI)
		}
	}
	files, infos := slices.Sorted(maps.Keys(unseen)), make([][]storage.Info, len(unseen))
	err := flow.Each(ctx, len(files), l.batch.Spec.Budget.Requests(), func(i int) (err error) {
		infos[i], err = l.stat(ctx, files[i], unseen[files[i]])
		return err
	})
	for i, file := range files {
		for j, info := range infos[i] {
			l.seen[unseen[file][j]] = info
		}
	}
	return err
}

func (l *locations) index() {
	l.listed, l.seen = map[string]*candidate{}, map[string]storage.Info{}
	l.roots, l.folders = map[string]bool{}, map[string]bool{}
	for i, s := range l.found {
		l.listed[s.URI], l.roots[rootOf(s.URI)] = &l.found[i], true
		if file := s.Stored(); file.Below != "" {
			l.folders[strings.TrimSuffix(filepath.ToSlash(filepart.File(file.URI)), file.Below)] = true
		}
	}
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

// stat describes the URIs that lie in one stored file.
func (l *locations) stat(ctx context.Context, stored string, uris []string) ([]storage.Info, error) {
	all := func(info storage.Info) []storage.Info { return slices.Repeat([]storage.Info{info}, len(uris)) }
	if !l.roots[rootOf(stored)] {
		return all(gone), nil // a bucket that has got a new name may no longer be ours
	}
	at, err := l.batch.Spec.ResolveSource(ctx, stored)
	if err != nil {
		return nil, err
	}
	members := make([]string, len(uris))
	for i, uri := range uris {
		_, members[i] = zipfile.Split(filepart.File(uri))
	}
	found, err := zipfile.Stat(ctx, at, members, l.batch.Spec.Budget)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(fault.Classify(err), fault.ErrUsage):
		return all(unknown), nil
	case err != nil:
		return nil, fmt.Errorf("see whether a loaded file has been moved: %w", err)
	}
	absent := gone
	if slices.ContainsFunc(members, func(member string) bool { return found[member].Path == "" }) {
		if absent, err = l.statArchived(ctx, filepath.ToSlash(stored)); err != nil {
			return nil, err
		}
	}
	infos := all(absent)
	for i, member := range members {
		if info, ok := found[member]; ok {
			infos[i] = info
		}
	}
	return infos, nil
}

// statArchived looks for a file that is gone where --archive would have put it. One that is there has
// not been moved to another place in the sources, so a file like it is a new delivery.
func (l *locations) statArchived(ctx context.Context, uri string) (storage.Info, error) {
	spec := l.batch.Spec
	if !spec.Archives() {
		return gone, nil
	}
	below := path.Base(uri) // as where each day's run names that day's folder
	for _, folder := range slices.Sorted(maps.Keys(l.folders)) {
		if rest, isBelow := strings.CutPrefix(uri, folder); isBelow {
			below = rest
		}
	}
	place := spec.ArchiveFolder.Join(spec.ArchivePath(below, discover.ParseFolders(path.Dir(uri))))
	switch info, err := place.Store.Stat(ctx, place.Path); {
	case err == nil && !info.IsDir:
		return archived, nil
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(fault.Classify(err), fault.ErrUsage):
		return gone, nil
	default:
		return unknown, fmt.Errorf("see whether a loaded file is in the archive: %w", err)
	}
}

// isHidden reports whether the job may not look at a checked entry's URI, which may still have its content.
func (l *locations) isHidden(e ledger.Entry) bool { return l.seen[e.URI] == unknown && !l.hasLost(e) }

// isTouched reports whether a checked entry's URI is not among the job's files, and may hold other bytes now.
func (l *locations) isTouched(e ledger.Entry) bool {
	there, isUnlisted := l.seen[e.URI]
	return isUnlisted && there != archived && there.Version != e.Version
}

// hasLost reports whether a checked entry's URI has no file, or another one.
func (l *locations) hasLost(e ledger.Entry) bool {
	if s := l.listed[e.URI]; s != nil && s.kind != Known {
		return !s.isOf(e.Content())
	}
	if last, _ := l.batch.Ledger.Lookup(e.URI); last.Size != e.Size || last.Commit != e.Commit {
		return true
	}
	there, isUnlisted := l.seen[e.URI]
	return isUnlisted && there != unknown && there != archived && there.Size != e.Size
}
