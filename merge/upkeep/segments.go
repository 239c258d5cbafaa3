package upkeep

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
)

// deadSegments returns the old segments that are neither in the present record nor in one of those with the given heads.
func (v *vacuum) deadSegments(ctx context.Context, latest *lake.Snapshot, u *uses, heads map[int64]bool) ([]*file, error) {
	present, state, err := latest.AppVersion(ctx, ledger.AppID)
	if err != nil || state == lake.AppMayHaveExpired {
		return nil, err // the segments are then all that tells a load that there was a record
	}
	committed := slices.Sorted(maps.Values(u.history.heads))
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
