package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// findGrown finds the files that start with what was loaded from their URI, or from another of
// their name. The longest such start counts.
func (r *recogniser) findGrown(ctx context.Context, like *lookalikes) error {
	var earlier []ledger.Entry
	starts := map[*candidate][]ledger.Entry{}
	for _, s := range r.undecided {
		if s.isPending() && source.MayGrow(s.Name) {
			starts[s] = slices.DeleteFunc(r.namesakesOf(s.URI, like), func(e ledger.Entry) bool {
				return filepart.File(e.URI) == filepart.File(s.URI) || e.Size >= s.Info.Size
			})
			earlier = append(earlier, starts[s]...)
		}
	}
	if err := r.locations.check(ctx, earlier); err != nil {
		return err
	}
	// If the shorter file is still there, the longer one loads whole where that is harmless, as for a
	// cumulative export with a key.
	loadsWhole := func(s *candidate, e ledger.Entry) bool {
		return r.mayBeAnother(s, e) && (r.loadsCopies() || len(r.Spec.Key) > 0 && !r.locations.isHidden(e))
	}
	var files []*candidate
	for _, s := range r.undecided {
		list := slices.DeleteFunc(starts[s], func(e ledger.Entry) bool { return loadsWhole(s, e) })
		for _, e := range []*ledger.Entry{s.loaded, s.own} {
			if s.kind == Changed && e != nil && 0 < e.Size && e.Size < s.Info.Size && source.MayGrow(s.Name) {
				list = slices.Insert(list, 0, *e)
			}
		}
		if len(list) > 0 {
			slices.SortStableFunc(list, func(a, b ledger.Entry) int { return cmp.Compare(b.Size, a.Size) })
			files, starts[s] = append(files, s), list
		}
	}
	err := r.read(ctx, "comparing grown files", files, func(s *candidate, content *fetch.Reader) error {
		for _, e := range slices.CompactFunc(starts[s], isSameEntry) {
			if err := r.tryStart(s, content, e); err != nil || s.kind == Grown {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.read(ctx, "comparing files", demoteBackups(files), r.sum)
}

// mayBeAnother reports whether a checked entry's content may still be at its URI, or gave other rows there.
func (r *recogniser) mayBeAnother(s *candidate, e ledger.Entry) bool {
	mayStay := r.locations.isHidden(e) || !r.locations.hasLost(e) && !r.locations.isTouched(e)
	return mayStay || r.pathKey(e.URI) != r.pathKey(s.URI)
}

func isSameEntry(a, b ledger.Entry) bool { return a.URI == b.URI && a.Content() == b.Content() }

// demoteBackups returns the files that have grown from the same entry as another, as the backup of
// a growing file has. They become copies of the one that is still in its place, or else of the longest.
func demoteBackups(files []*candidate) (copies []*candidate) {
	files = slices.DeleteFunc(files, func(s *candidate) bool { return s.kind != Grown })
	slices.SortStableFunc(files, func(a, b *candidate) int { return cmp.Compare(b.Info.Size, a.Info.Size) })
	originals := map[string]*candidate{}
	for _, s := range files {
		if originals[s.from.URI] == nil || s.URI == s.from.URI {
			originals[s.from.URI] = s
		}
	}
	for _, s := range files {
		original := originals[s.from.URI]
		if original == s {
			continue
		}
		s.kind, s.from, s.lines, s.twin = New, nil, 0, &ledger.Entry{URI: original.URI}
		if s.own != nil {
			s.kind = Changed
		}
		copies = append(copies, s)
	}
	return copies
}

// namesakesOf returns the recorded files that have a URI's name and folder columns.
func (r *recogniser) namesakesOf(uri string, like *lookalikes) (list []ledger.Entry) {
	for names := 1; names <= mostPathNames; names++ {
		for _, e := range like.namesakes[pathEnd(uri, names)] {
			isListed := slices.ContainsFunc(list, func(other ledger.Entry) bool { return other.URI == e.URI })
			if e.Size > 0 && !isListed && r.foldersOf(e.URI) == r.foldersOf(uri) {
				list = append(list, e)
			}
		}
	}
	return list
}

// tryStart makes a file Grown if it starts with an entry's content, up to a line's end.
func (r *recogniser) tryStart(s *candidate, content *fetch.Reader, e ledger.Entry) error {
	starts, err := ledger.StartsWith(content, e)
	if err != nil || !starts {
		return err
	}
	lines, isWhole, err := source.CountLines(*s.File, content, e.Size, r.Spec.Reading)
	isAnother := e.URI != s.URI && r.mayBeAnother(s, e)
	if isWhole && (lines > 1 || !isAnother) { // to share a header says nothing
		s.kind, s.from, s.lines, s.mayBeCopy = Grown, &e, lines, isAnother
	}
	return err
}
