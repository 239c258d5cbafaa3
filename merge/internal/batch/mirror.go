package batch

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/storage"
)

// followMirror sees whether the files found are those of an Open Mirroring folder. If so, it puts them in order and
// returns the spec with the folder's key. Only numbered files lead to a request.
func followMirror(ctx context.Context, spec *job.Spec, found []discover.File) (*job.Spec, error) {
	asked := map[string]bool{}
	for _, f := range found {
		if numberOf(f) == 0 || asked[folderOf(f)] {
			continue
		}
		asked[folderOf(f)] = true
		folder := storage.Location{Store: f.Store, Path: strings.TrimSuffix(path.Dir(f.Info.Path), ".")}
		metadata, err := mirror.ReadMetadata(ctx, folder)
		if err != nil {
			return spec, err
		}
		if metadata == nil {
			continue
		}
		for _, other := range found {
			if folderOf(other) != folderOf(f) || numberOf(other) == 0 {
				return spec, fault.Usage("%s is a mirroring folder, and %q is not one of its numbered files; "+
					"load the folder alone, or choose with --pattern", folder, other.Name)
			}
		}
		slices.SortStableFunc(found, func(a, b discover.File) int { return cmp.Compare(numberOf(a), numberOf(b)) })
		mirrored, err := spec.ForMirror(folder, metadata.KeyColumns)
		return cmp.Or(mirrored, spec), err
	}
	return spec, nil
}

func numberOf(f discover.File) int64 { return mirror.Number(f.Info.Path) }

// folderOf returns a file's URI up to its name.
func folderOf(f discover.File) string { return f.URI[:strings.LastIndexAny(f.URI, `/\`)+1] }

// checkSequence refuses a mirror's new files unless they go on from the last one loaded, without a gap,
// to the last one found.
func (b *Batch) checkSequence(found []candidate) error {
	if !b.Spec.Feed.IsNumbered || len(b.Files) == 0 {
		return nil
	}
	first, last, pending := b.Files[0], *found[len(found)-1].File, b.Files
	isLoaded := func(number int64, like discover.File) bool {
		uri := folderOf(like) + mirror.Numbered(number, path.Base(like.URI))
		_, loaded := b.Ledger.Lookup(uri)
		return loaded || slices.ContainsFunc(b.settled, func(f *discover.File) bool { return f.URI == uri })
	}
	next := numberOf(first)
	if next > 1 && !isLoaded(next-1, first) && !b.Spec.Reload {
		return fault.BadData("%q is not the first of its sequence, and the table does not hold the file before it; "+
			"bring the earlier files back or, if their changes are in the table, pass --reload once", first.Name)
	}
	start := slices.IndexFunc(found, func(s candidate) bool { return s.URI == first.URI })
	for _, f := range found[start:] {
		switch number := numberOf(*f.File); {
		case number < next:
			return fault.BadData("%q has the number of another file; remove one", f.Name)
		case number > next:
			return fault.BadData("the sequence has a gap: %s is missing before %q; load again once it is there",
				mirror.Numbered(next, path.Base(f.URI)), f.Name)
		case len(pending) == 0 || pending[0].URI != f.URI:
			return fault.BadData("%q is new or has changed, and the later %q is loaded already; "+
				"pass --reload to apply all files up to %q again, in order", first.Name, f.Name, last.Name)
		}
		next, pending = next+1, pending[1:]
	}
	if isLoaded(next, last) && !b.Spec.Reload {
		return fault.BadData("%q is new or has changed, and a later file is loaded already; "+
			"if the folder's numbers have started again, load a new folder into a new table, "+
			"or pass --reload to apply it all the same", first.Name)
	}
	return nil
}
