package merge

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/storage"
)

// recogniseMirror sees whether the files found are those of an Open Mirroring folder, and if so takes the job's key from it.
// Only numbered files lead to a request.
func (a *attempt) recogniseMirror(ctx context.Context) error {
	asked := map[string]bool{}
	for _, f := range a.found {
		if mirror.Number(f.Info.Path) == 0 || asked[folderOf(f)] {
			continue
		}
		asked[folderOf(f)] = true
		folder := storage.Location{Store: f.Store, Path: strings.TrimSuffix(path.Dir(f.Info.Path), ".")}
		metadata, err := mirror.ReadMetadata(ctx, folder)
		if err != nil {
			return err
		} else if metadata == nil {
			continue
		}
		for _, other := range a.found {
			if folderOf(other) != folderOf(f) || mirror.Number(other.Info.Path) == 0 {
				return fault.Usage("%s is a mirroring folder, and %q is not one of its numbered files; load the folder alone, or choose with --pattern", folder, other.Name)
			}
		}
		slices.SortStableFunc(a.found, func(a, b discover.File) int {
			return cmp.Compare(mirror.Number(a.Info.Path), mirror.Number(b.Info.Path))
		})
		return a.followMirror(folder, metadata.KeyColumns)
	}
	return nil
}

// folderOf returns a file's URI up to its name.
func folderOf(f discover.File) string { return f.URI[:strings.LastIndexAny(f.URI, `/\`)+1] }

func (a *attempt) followMirror(folder storage.Location, key []string) error {
	job, deletes := a.given, strconv.Itoa(mirror.Delete)
	if job.NormalizeNames {
		for i, name := range key {
			key[i] = source.NormalName(name)
		}
	}
	isMarker := func(name string) bool { return protocol.FoldName(name) == protocol.FoldName(mirror.MarkerColumn) }
	switch other := job.DeleteWhen; {
	case len(key) > 0 && len(job.Key) > 0 && !mirror.SameKey(key, job.Key):
		return fault.Usage("the key of the mirroring folder %s is %s; leave out --key", folder, strings.Join(key, ","))
	case len(key) > 0 && !job.Mode.in("", ModeMerge, ModeSchema, ModeStage), job.InsertOnly, job.Shard != nil, job.DeleteMissing,
		slices.ContainsFunc(job.Exclude, isMarker), other != nil && (!isMarker(other.Column) || !slices.Equal(other.Values, []string{deletes})):
		return fault.Usage("%s is a mirroring folder, whose column %s says what each row does; "+
			"leave out --mode, --shard, --insert-only, --delete-when, --delete-missing and an --exclude of that column", folder, mirror.MarkerColumn)
	case len(job.Key) == 0 && job.Mode != ModeSchema:
		job.Key = key
	}
	if len(job.Include) > 0 {
		job.Include = append(slices.Clone(job.Include), mirror.MarkerColumn)
	}
	s, err := newSettings(job)
	if err != nil {
		return err
	}
	s.given, s.budget, s.reading.Budget = a.given, a.budget, a.budget
	s.reading.Marker = source.Marker{Column: mirror.MarkerColumn, Values: []string{deletes}}
	if s.reading.Markers = []int{mirror.Insert}; len(job.Key) > 0 {
		s.reading.Markers = []int{mirror.Insert, mirror.Update, mirror.Delete, mirror.Upsert}
	}
	a.settings = s
	return nil
}

func (s *settings) isMirror() bool { return s.reading.Markers != nil }

// checkSequence refuses a mirror's new files unless they go on from the last one loaded, without a gap, to the last one found.
func (a *attempt) checkSequence(files []discover.File) error {
	if !a.isMirror() || len(files) == 0 {
		return nil
	}
	first, last := files[0], a.found[len(a.found)-1]
	next := mirror.Number(first.Info.Path)
	isLoaded := func(number int64, like discover.File) bool {
		_, loaded := a.record.Lookup(folderOf(like) + mirror.Numbered(number, path.Base(like.URI)))
		return loaded
	}
	if next > 1 && !isLoaded(next-1, first) && !a.Reload {
		return fault.BadData("%q is not the first of its sequence, and the table does not hold the file before it; "+
			"bring the earlier files back or, if their changes are in the table, pass --reload once", first.Name)
	}
	for _, f := range a.found[slices.IndexFunc(a.found, func(f discover.File) bool { return f.URI == first.URI }):] {
		switch number := mirror.Number(f.Info.Path); {
		case number < next:
			return fault.BadData("%q has the number of another file; remove one", f.Name)
		case number > next:
			return fault.BadData("the sequence has a gap: %s is missing before %q; load again once it is there", mirror.Numbered(next, path.Base(f.URI)), f.Name)
		case len(files) == 0 || files[0].URI != f.URI:
			return fault.BadData("%q is new or has changed, and the later %q is loaded already; pass --reload to apply all files up to %q again, in order",
				first.Name, f.Name, last.Name)
		}
		next, files = next+1, files[1:]
	}
	if isLoaded(next, last) && !a.Reload {
		return fault.BadData("%q is new or has changed, and a later file is loaded already; if the folder's numbers have started again, "+
			"load a new folder into a new table, or pass --reload to apply it all the same", first.Name)
	}
	return nil
}
