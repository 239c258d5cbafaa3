package discover

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/storage"
)

// The orders of files.
const (
	ByName     = "name"
	ByModified = "modified"
)

// sortByName puts a folder's files in the natural order of their paths, after DMS's full load.
func sortByName(files []storage.Info, folder string) []storage.Info {
	type place struct {
		key  string
		file *storage.Info
	}
	places := make([]place, len(files))
	var key []byte
	for i := range files {
		key = appendKey(key[:0], files[i].Path[len(folder):])
		places[i] = place{string(key), &files[i]}
	}
	slices.SortFunc(places, func(a, b place) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return strings.Compare(a.file.Path, b.file.Path) // 01 and 1
	})
	sorted := make([]storage.Info, len(files))
	for i, p := range places {
		sorted[i] = *p.file
	}
	return sorted
}

// sortByModified keeps the order of files with one time. An unfinished file will be written again.
func sortByModified(files []File) {
	isUnfinished := func(f *File) int {
		if f.Arrival == Unfinished {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(files, func(a, b File) int {
		return cmp.Or(isUnfinished(&a)-isUnfinished(&b), a.Info.Modified.Compare(b.Info.Modified))
	})
}

// appendKey appends bytes whose order is the path's.
func appendKey(key []byte, path string) []byte {
	path = finalPath(path)
	start := strings.LastIndexByte(path, '/') + 1
	folder, name := path[:start], path[start:]
	if dms.IsFullLoad(name) { // these count in hexadecimal
		const load = len("LOAD00000001")
		key = appendNatural(append(key, 0), folder)
		return append(append(key, strings.ToUpper(name[:load])...), name[load:]...)
	}
	return appendNatural(appendNatural(append(key, 1), folder), dms.PadTime(name))
}
