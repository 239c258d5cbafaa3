package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/storage"
)

// ForMirror returns the spec for the files of an Open Mirroring folder, whose metadata names a key or none.
// Such a folder is a feed that no flag names.
func (s *Spec) ForMirror(folder storage.Location, key []string) (*Spec, error) {
	o := s.Options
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
	case len(key) > 0 && o.ModeName != "" && s.Mode.Key == KeyRefused, overrules(o, marker):
		return nil, fault.Usage("%s is a mirroring folder, whose column %s says what each row does; leave out --mode, "+
			"--shard, --insert-only, --delete-when, --delete-missing and an --exclude of that column",
			folder, marker.Column)
	case len(o.Key) == 0 && s.Mode.ReadsRows():
		o.Key = key
	}
	if len(o.Include) > 0 {
		o.Include = append(slices.Clone(o.Include), marker.Column)
	}
	mirrored, err := s.with(o)
	if err != nil {
		return nil, err
	}
	allowed := mirrorMarkers(len(o.Key) > 0)
	mirrored.Feed = Feed{InRowOrder: true, IsNumbered: true, OverridesMarker: true}
	mirrored.Reading.Marker = marker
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
func overrules(o Options, marker source.Marker) bool {
	own := cmp.Or(o.DeleteWhen, &marker)
	return protocol.FoldName(own.Column) != protocol.FoldName(marker.Column) ||
		!slices.Equal(own.Values, marker.Values) ||
		o.InsertOnly || o.Shard != nil || o.DeleteMissing || reshape.HasName(o.Exclude, marker.Column)
}
