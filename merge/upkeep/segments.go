package upkeep

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
)

// A history tells which record of loaded files each version in the log has, and which files it needs that later ones do not.
type history struct {
	oldest int64
	// heads holds the record of each version that changed it.
	heads map[int64]int64
	// since holds the version that added each file, if that is after the oldest.
	since map[fileKey]int64
	lives []life
}

type fileKey struct{ path, vector string }

// A life is the versions, from first up to end, that had a file. A part is nil if it is gone already.
type life struct {
	first, end int64
	parts      []*file
}

func newHistory(oldest *lake.Snapshot) history {
	return history{oldest: oldest.Version(), heads: map[int64]int64{oldest.Version(): oldest.Apps()[ledger.AppID]}, since: map[fileKey]int64{}}
}

func isHead(a protocol.Action) bool { return a.Txn != nil && a.Txn.AppID == ledger.AppID }

// apply takes the actions in the order of the log, a remove with the files that it stands for.
func (h *history) apply(version int64, a protocol.Action, parts []*file) {
	switch {
	case isHead(a):
		h.heads[version] = a.Txn.Version
	case a.Add != nil:
		h.since[fileKey{fileName(a.Add.Path), a.Add.DeletionVector.ID()}] = version
	case a.Remove != nil:
		// Files that share a name seem to live shorter than they did, which only keeps more.
		h.lives = append(h.lives, life{max(h.since[fileKey{fileName(a.Remove.Path), a.Remove.DeletionVector.ID()}], h.oldest), version, parts})
	}
}

// restorable returns the heads of the versions that have all their files once the given ones are gone.
func (h *history) restorable(latest int64, going []*file) map[int64]bool {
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
	heads := map[int64]bool{}
	for version, head, lacks := h.oldest, int64(0), 0; version <= latest; version++ {
		if next, changed := h.heads[version]; changed {
			head = next
		}
		if lacks += lacking[version]; lacks == 0 {
			heads[head] = true
		}
	}
	return heads
}

// deadSegments returns the old segments that are in the record of no version that can be restored after the vacuum.
func (v *vacuum) deadSegments(ctx context.Context, latest *lake.Snapshot, u *uses, going []*file) ([]*file, error) {
	present, state, err := latest.AppVersion(ctx, ledger.AppID)
	if err != nil || state == lake.AppMayHaveExpired {
		return nil, err // the segments are then all that tells a load that there was a record
	}
	heads, committed := u.history.restorable(latest.Version(), going), slices.Sorted(maps.Values(u.history.heads))
	heads[present] = true
	var dead []*file
	var stored []int64
	for _, f := range u.folder.files {
		switch _, isCommitted := slices.BinarySearch(committed, f.segment); {
		case f.kind != segmentFile || f.segment == present:
		case heads[f.segment]:
			stored = append(stored, f.segment)
		case u.isOld(f):
			f.committed, dead = isCommitted, append(dead, f)
		}
	}
	if len(dead) == 0 {
		return nil, nil
	}
	// An older head that is missing has no record left to keep. The present one may be put back from a copy.
	needed, err := needs(ctx, u.folder, append(stored, present))
	if errors.Is(err, ledger.ErrLost) {
		v.warn("no ledger segment is deleted, because %v", err)
		return nil, nil
	}
	return byPath(slices.DeleteFunc(dead, func(f *file) bool { return needed[f.segment] })), err
}

// needs returns the ids of the segments of some records.
func needs(ctx context.Context, table *folder, heads []int64) (map[int64]bool, error) {
	older := make([][]int64, len(heads))
	err := flow.Each(ctx, len(heads), requests, func(i int) (err error) {
		if heads[i] != 0 {
			older[i], err = ledger.Needs(ctx, table.Location, heads[i])
		}
		return err
	})
	needed := map[int64]bool{}
	for _, id := range slices.Concat(heads, slices.Concat(older...)) {
		needed[id] = true
	}
	return needed, err
}

// noteRecord spares the segments of a record that was committed during the vacuum.
func (u *uses) noteRecord(ctx context.Context, head int64) error {
	needed, err := needs(ctx, u.folder, []int64{head})
	isLost := errors.Is(err, ledger.ErrLost)
	for _, f := range u.folder.files {
		if f.kind == segmentFile && (needed[f.segment] || isLost) {
			f.used = forever
		}
	}
	if isLost {
		return nil
	}
	return err
}
