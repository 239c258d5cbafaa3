package batch

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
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
		mirrored, err := specForMirror(spec, folder, metadata.KeyColumns)
		return cmp.Or(mirrored, spec), err
	}
	return spec, nil
}

func numberOf(f discover.File) int64 { return mirror.Number(f.Info.Path) }

// folderOf returns a file's URI up to its name.
func folderOf(f discover.File) string { return f.URI[:strings.LastIndexAny(f.URI, `/\`)+1] }

func specForMirror(spec *job.Spec, folder storage.Location, key []string) (*job.Spec, error) {
	o := spec.Options
	if o.NormalizeNames {
		for i, name := range key {
			key[i] = source.NormalName(name)
		}
	}
	marker := source.Marker{Column: mirror.MarkerColumn, Values: []string{strconv.Itoa(mirror.Delete)}}
	switch {
	case len(key) > 0 && len(o.Key) > 0 && !mirror.SameKey(key, o.Key):
		return nil, fault.Usage("the key of the mirroring folder %s is %s; leave out --key",
			folder, strings.Join(key, ","))
	case len(key) > 0 && o.ModeName != "" && spec.Mode.Key == job.KeyRefused, overrules(o, marker):
		return nil, fault.Usage("%s is a mirroring folder, whose column %s says what each row does; leave out --mode, "+
			"--shard, --insert-only, --delete-when, --delete-missing and an --exclude of that column",
			folder, marker.Column)
	case len(o.Key) == 0 && spec.Mode.ReadsRows():
		o.Key = key
	}
	if len(o.Include) > 0 {
		o.Include = append(slices.Clone(o.Include), marker.Column)
	}
	mirrored, err := spec.With(o)
	if err != nil {
		return nil, err
	}
	allowed := mirrorMarkers(len(o.Key) > 0)
	mirrored.IsMirror, mirrored.Reading.Marker = true, marker
	mirrored.Reading.Allowed = func(string) source.MarkerValues { return allowed }
	return mirrored, nil
}

func mirrorMarkers(hasKey bool) source.MarkerValues {
	if !hasKey {
		return source.MarkerValues{
			Values:  []string{strconv.Itoa(mirror.Insert)},
			Problem: "is no insert, and the folder has no keyColumns; name the key with --key",
		}
	}
	var values []string
	for _, marker := range []int{mirror.Insert, mirror.Update, mirror.Delete, mirror.Upsert} {
		values = append(values, strconv.Itoa(marker))
	}
	return source.MarkerValues{
		Values:  values,
		Problem: fmt.Sprintf("is none of the markers %v; correct the file", values),
	}
}

// overrules reports whether a job says itself what rows do, where a mirror's marker does.
func overrules(o job.Options, marker source.Marker) bool {
	own := cmp.Or(o.DeleteWhen, &marker)
	return protocol.FoldName(own.Column) != protocol.FoldName(marker.Column) ||
		!slices.Equal(own.Values, marker.Values) ||
		o.InsertOnly || o.Shard != nil || o.DeleteMissing || reshape.HasName(o.Exclude, marker.Column)
}

// checkSequence refuses a mirror's new files unless they go on from the last one loaded, without a gap,
// to the last one found.
func (b *Batch) checkSequence(found []candidate) error {
	if !b.Spec.IsMirror || len(b.Files) == 0 {
		return nil
	}
	first, last, pending := b.Files[0], *found[len(found)-1].File, b.Files
	isLoaded := func(number int64, like discover.File) bool {
		uri := folderOf(like) + mirror.Numbered(number, path.Base(like.URI))
		_, loaded := b.Ledger.Lookup(uri)
		return loaded || slices.ContainsFunc(b.Settled, func(f discover.File) bool { return f.URI == uri })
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
