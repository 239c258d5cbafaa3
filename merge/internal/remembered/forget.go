package remembered

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Forget stores a version's record without the events that were loaded more than some time ago.
// It returns how many deletes go, and the attachment of the commit, or nil if no event is so old.
// The age 0 also clears a record that is lost. config gives the place for writing, and the budget.
func Forget(
	ctx context.Context, snapshot *lake.Snapshot, age time.Duration, config output.Config,
) (deletes int64, _ *attachment.Attachment, _ error) {
	base, h, err := readCurrent(ctx, snapshot)
	if age == 0 && (errors.Is(err, ErrLost) || err == nil && base != 0) {
		if h != nil {
			deletes = h.deletes()
		}
		return deletes, &attachment.Attachment{Prepare: clearRecord}, nil
	}
	if err != nil {
		return 0, nil, err
	}
	cutoff := time.Now().Add(-age).Unix()
	isOld := func(s segment) bool { return s.Oldest < cutoff }
	old := slices.DeleteFunc(slices.Clone(h.Segments), func(s segment) bool { return !isOld(s) })
	before := h.deletes()
	h.Segments = slices.DeleteFunc(h.Segments, isOld)
	h.Truncates = slices.DeleteFunc(h.Truncates, func(t truncate) bool { return t.Time < cutoff })
	if len(old) == 0 && h.deletes() == before {
		return 0, nil, nil
	}
	s := &segments{head: h, base: base, table: snapshot.Table().Location(), config: config}
	if err := s.keepSince(ctx, old, cutoff); err != nil {
		return 0, nil, errors.Join(err, s.discard(context.WithoutCancel(ctx)))
	}
	return before - h.deletes(), new(s.Attachment()), nil
}

// keepSince writes those events of some segments that were loaded from a time on.
func (s *segments) keepSince(ctx context.Context, list []segment, cutoff int64) error {
	s.store = spill.NewStore(s.config.Budget.Buffered(), s.config.Budget.TempDir)
	defer s.store.Close()
	kept := s.newBucket()
	err := s.read(ctx, list, keyFilter{}, func(e *Events) error {
		var rows []int32
		for row, loaded := range column.Numbers[int64](&e.times) {
			if loaded >= cutoff {
				rows = append(rows, int32(row))
			}
		}
		if rows == nil {
			return nil
		}
		return spill.Scatter(ctx, e.Vectors(), []spill.Share{{Bucket: kept, Rows: rows}}, 1)
	})
	if err != nil {
		return err
	}
	s.head.ID = newID()
	return s.write(ctx, kept)
}

// Reset returns the attachment of a commit that replaces all rows, after which nothing is remembered.
func Reset(base *lake.Snapshot) attachment.Attachment {
	if base == nil || base.Apps()[AppID] == 0 {
		return attachment.Attachment{}
	}
	return attachment.Attachment{Prepare: clearRecord}
}

func clearRecord(_ context.Context, txn *lake.Txn) error {
	txn.SetAppVersion(AppID, 0)
	return nil
}
