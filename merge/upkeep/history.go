package upkeep

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
)

// A history tells which heads each version in the log has, and which files it needs that
// later ones do not.
type history struct {
	oldest int64
	// heads holds a record's head in each version that changed it.
	heads map[*record]map[int64]int64
	// since holds the version from which the table has had each of its files, or the oldest.
	since     map[fileKey]int64
	lifetimes []lifetime
	// forgotten is the last version that forgot deletes before the retention. Those before it give up
	// their remembered deletes, or the keys would stay on disk for as long as no data file goes.
	forgotten int64
}

type fileKey struct{ path, vector string }

func keyOf(logPath string, vector *protocol.DeletionVector) fileKey {
	return fileKey{protocol.DecodePath(logPath), vector.ID()}
}

// A lifetime is the versions, from first up to end, that had a file. A part is nil if it is gone
// already.
type lifetime struct {
	first, end int64
	parts      []*file
}

func newHistory(ctx context.Context, oldest *lake.Snapshot) (history, error) {
	h := history{
		oldest: oldest.Version(),
		heads:  map[*record]map[int64]int64{},
		since:  map[fileKey]int64{},
	}
	for _, r := range records {
		h.heads[r] = map[int64]int64{h.oldest: oldest.Apps()[r.appID]}
	}
	for add, err := range oldest.Files(ctx) {
		_, unsupported := errors.AsType[*protocol.UnsupportedError](err)
		if unsupported || errors.Is(err, lake.ErrDamagedLog) {
			break // then no restore can read it either
		}
		if err != nil {
			return history{}, err
		}
		h.since[keyOf(add.Path, add.DeletionVector)] = h.oldest
	}
	return h, nil
}

// apply takes the actions in the order of the log, a remove with the files that it stands for.
func (h *history) apply(version int64, a protocol.Action, parts []*file) {
	named, isHead := headIn(a)
	switch {
	case isHead:
		h.heads[named.record][version] = named.id
	case a.Add != nil:
		key := keyOf(a.Add.Path, a.Add.DeletionVector)
		// A file is added again to give it row ids or statistics.
		if _, isPresent := h.since[key]; !isPresent {
			h.since[key] = version
		}
	case a.Remove != nil:
		key := keyOf(a.Remove.Path, a.Remove.DeletionVector)
		h.lifetimes = append(h.lifetimes, lifetime{max(h.since[key], h.oldest), version, parts})
		delete(h.since, key)
	}
}

// afterDeleting returns what is left once some files are gone: the heads of the versions
// that have all their files, and the first and last version of each run of the others. Versions
// before the oldest count as broken.
func (h *history) afterDeleting(deleting []*file, latest int64) (heads map[head]bool, broken [][2]int64) {
	gone := map[*file]bool{nil: true}
	for _, f := range deleting {
		gone[f] = true
	}
	lacking := map[int64]int{} // by how many more files a version lacks than the one before
	for _, l := range h.lifetimes {
		if slices.ContainsFunc(l.parts, func(f *file) bool { return gone[f] }) {
			lacking[l.first]++
			lacking[l.end]--
		}
	}
	heads = map[head]bool{}
	if h.oldest > 0 {
		broken = [][2]int64{{0, h.oldest - 1}}
	}
	current := map[*record]int64{}
	lacks := 0
	for version := h.oldest; version <= latest; version++ {
		for r, byVersion := range h.heads {
			if next, changed := byVersion[version]; changed {
				current[r] = next
			}
		}
		lacks += lacking[version]
		switch {
		case lacks == 0:
			for r, id := range current {
				if r.appID != remembered.AppID || version >= h.forgotten {
					heads[head{r, id}] = true
				}
			}
		case len(broken) > 0 && broken[len(broken)-1][1] == version-1:
			broken[len(broken)-1][1] = version
		default:
			broken = append(broken, [2]int64{version, version})
		}
	}
	return heads, broken
}
