package upkeep

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
)

// A history tells which record of loaded files each version in the log has, and which files it needs that later ones do not.
type history struct {
	oldest int64
	// heads holds the record of each version that changed it.
	heads map[int64]int64
	// since holds the version from which the table has had each of its files, or the oldest.
	since map[fileKey]int64
	lives []life
}

type fileKey struct{ path, vector string }

func keyOf(logPath string, vector *protocol.DeletionVector) fileKey {
	return fileKey{protocol.DecodePath(logPath), vector.ID()}
}

// A life is the versions, from first up to end, that had a file. A part is nil if it is gone already.
type life struct {
	first, end int64
	parts      []*file
}

func newHistory(ctx context.Context, oldest *lake.Snapshot) (history, error) {
	h := history{oldest: oldest.Version(), heads: map[int64]int64{oldest.Version(): oldest.Apps()[ledger.AppID]}, since: map[fileKey]int64{}}
	for add, err := range oldest.Files(ctx) {
		if _, unsupported := errors.AsType[*protocol.UnsupportedError](err); unsupported || errors.Is(err, lake.ErrDamagedLog) {
			break // then no restore can read it either
		} else if err != nil {
			return history{}, err
		}
		h.since[keyOf(add.Path, add.DeletionVector)] = h.oldest
	}
	return h, nil
}

func isHead(a protocol.Action) bool { return a.Txn != nil && a.Txn.AppID == ledger.AppID }

// apply takes the actions in the order of the log, a remove with the files that it stands for.
func (h *history) apply(version int64, a protocol.Action, parts []*file) {
	switch {
	case isHead(a):
		h.heads[version] = a.Txn.Version
	case a.Add != nil:
		key := keyOf(a.Add.Path, a.Add.DeletionVector)
		if _, isPresent := h.since[key]; !isPresent { // a file is added again to give it row ids or statistics
			h.since[key] = version
		}
	case a.Remove != nil:
		key := keyOf(a.Remove.Path, a.Remove.DeletionVector)
		h.lives = append(h.lives, life{max(h.since[key], h.oldest), version, parts})
		delete(h.since, key)
	}
}

// without tells what is left once some files are gone: the heads of the versions that have all
// their files, and the first and last of each run of the others. Those before the oldest are not known to.
func (h *history) without(going []*file, latest int64) (heads map[int64]bool, broken [][2]int64) {
	gone := map[*file]bool{nil: true}
	for _, f := range going {
		gone[f] = true
	}
	lacking := map[int64]int{} // by how many more files a version lacks than the one before
	for _, l := range h.lives {
		if slices.ContainsFunc(l.parts, func(f *file) bool { return gone[f] }) {
			lacking[l.first]++
			lacking[l.end]--
		}
	}
	if heads = map[int64]bool{}; h.oldest > 0 {
		broken = [][2]int64{{0, h.oldest - 1}}
	}
	for version, head, lacks := h.oldest, int64(0), 0; version <= latest; version++ {
		if next, changed := h.heads[version]; changed {
			head = next
		}
		switch lacks += lacking[version]; {
		case lacks == 0:
			heads[head] = true
		case len(broken) > 0 && broken[len(broken)-1][1] == version-1:
			broken[len(broken)-1][1] = version
		default:
			broken = append(broken, [2]int64{version, version})
		}
	}
	return heads, broken
}
