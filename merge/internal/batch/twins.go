package batch

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
)

// An identity is what makes two files the same: their bytes, and the columns that their folders give.
type identity struct {
	ledger.Content
	folders string
}

func (b *Batch) identityOf(uri string, content ledger.Content) identity {
	return identity{content, b.foldersOf(uri)}
}

func (b *Batch) foldersOf(uri string) string {
	if b.Spec.NoFolderColumns {
		return ""
	}
	return discover.FolderKey(uri)
}

// baseName is what a file keeps when it is moved. A member's starts with that of its archive,
// since each day's archive may have members of the same names.
func baseName(uri string) string {
	archive, member := zipfile.Split(filepart.File(uri))
	return archive[strings.LastIndexAny(archive, `/\`)+1:] + member
}

// pathKey differs for two URIs from which the job's expressions make other values.
func (b *Batch) pathKey(uri string) string {
	expressions, file := b.Spec.Reading.Derive, filepart.File(uri)
	if !expressions.ReadsFile() {
		return ""
	}
	return expressions.PathKey(lineage.Source(file), path.Base(file))
}

// nameOf is equal for a file and the one that it was before a move.
func (b *Batch) nameOf(uri string) string { return baseName(uri) + b.pathKey(uri) }

// twins are the entries of one identity.
type twins struct {
	// newest holds the latest entries of two URIs, so that at least one is not the file's own.
	newest []ledger.Entry
	// named holds those that have the name of a file found, by that name.
	named map[string][]ledger.Entry
	// foldered holds such entries that had folder columns, where the identity has none.
	foldered []ledger.Entry
	// had holds the URIs of the entries in named, and left the URIs that this content was moved from.
	had, left map[string]bool
}

// findTwins finds the files whose content is recorded of another URI, and of those the Moved.
func (r *recogniser) findTwins(ctx context.Context) error {
	isSettled := func(s *candidate) bool { return s.sums == nil || s.kind == Known }
	compared := slices.DeleteFunc(slices.Clone(r.undecided), isSettled)
	if len(compared) == 0 {
		return nil
	}
	byIdentity, contents := map[identity]*twins{}, map[ledger.Content]bool{}
	for _, s := range compared {
		id := s.sums.id
		if byIdentity[id] == nil {
			inFormat1 := identity{ledger.Content{Size: id.Size, Fingerprint: s.sums.CRC}, id.folders}
			t := &twins{named: map[string][]ledger.Entry{}, had: map[string]bool{}, left: map[string]bool{}}
			byIdentity[id], byIdentity[inFormat1] = t, t
			contents[id.Content], contents[inFormat1.Content] = true, true
		}
		byIdentity[id].named[r.nameOf(s.URI)] = nil
	}
	var earlier []ledger.Entry
	err := r.eachEntry(func(e ledger.Entry) {
		if !contents[e.Content()] {
			return
		}
		id, name := r.identityOf(e.URI, e.Content()), r.nameOf(e.URI)
		if t := byIdentity[id]; t != nil && t.add(e, name) {
			earlier = append(earlier, e)
		}
		if t := byIdentity[identity{Content: id.Content}]; t != nil && id.folders != "" && t.isNamed(name) {
			t.foldered, earlier = append(t.foldered, e), append(earlier, e)
		}
	})
	if err == nil {
		err = r.locations.check(ctx, earlier)
	}
	if err != nil {
		return err
	}
	for _, s := range compared {
		r.matchTwins(s, byIdentity[s.sums.id])
	}
	return nil
}

// add takes in an entry, and reports whether a file may have been moved from it.
func (t *twins) add(e ledger.Entry, name string) (isNamesake bool) {
	t.newest = keepNewest(t.newest, e, 2)
	for _, origin := range e.Origins {
		t.left[origin.URI] = true
	}
	if !t.isNamed(name) {
		return false
	}
	t.named[name], t.had[e.URI] = append(t.named[name], e), true
	return true
}

func (t *twins) isNamed(name string) bool {
	_, found := t.named[name]
	return found
}

// keepNewest adds an entry to a list that has the newest of at most so many URIs.
func keepNewest(list []ledger.Entry, e ledger.Entry, most int) []ledger.Entry {
	if len(list) == most && e.Commit < list[most-1].Commit ||
		slices.ContainsFunc(list, func(kept ledger.Entry) bool { return kept.URI == e.URI }) {
		return list
	}
	at := slices.IndexFunc(list, func(kept ledger.Entry) bool { return kept.Commit <= e.Commit })
	if at < 0 {
		at = len(list)
	}
	list = slices.Insert(list, at, e)
	return list[:min(len(list), most)]
}

func (r *recogniser) matchTwins(s *candidate, t *twins) {
	name := r.nameOf(s.URI)
	// With --copies load the feed may repeat itself, so a file that has gone explains only one new one.
	once := r.Spec.Copies == job.Load
	// A file that is again as it once was has been changed back.
	for len(t.named[name]) > 0 && !t.had[s.URI] {
		e := t.named[name][0]
		isOrigin := r.locations.hasLost(e) && (!once || !t.left[e.URI])
		if !isOrigin || len(t.named[name]) > 1 || once {
			t.named[name] = t.named[name][1:]
		}
		if isOrigin {
			s.kind, s.from = Moved, &e
			return
		}
	}
	isElsewhere := func(e ledger.Entry) bool { return filepart.File(e.URI) != filepart.File(s.URI) }
	if at := slices.IndexFunc(t.newest, isElsewhere); at >= 0 {
		s.twin = &t.newest[at]
	}
	// A file that has left its partition's folder may or may not give the same rows.
	wasHere := func(e ledger.Entry) bool { return r.nameOf(e.URI) == name && r.locations.hasLost(e) }
	if at := slices.IndexFunc(t.foldered, wasHere); at >= 0 && s.twin == nil {
		s.twin = &t.foldered[at]
	}
}
