package remembered

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

const (
	// smallSegment is the number of events up to which a segment is better copied than read apart.
	smallSegment = 4 << 10
	// mostCopied bounds the events that one load copies with no hope of dropping any.
	mostCopied = 1 << 20
)

// extend writes events as the head's first segment. That takes in older ones until the next is over
// twice its size, so that segments stay few and an event is seldom copied.
func (s *segments) extend(ctx context.Context, added *spill.Bucket) error {
	count, _ := added.Size()
	if count == 0 {
		return nil
	}
	older := s.head.Segments
	var lasting int64
	for len(older) > 0 && older[0].Events <= max(2*count, smallSegment) {
		lasting += older[0].Deletes
		if s.head.History {
			lasting += older[0].Events - older[0].Deletes
		}
		if lasting > mostCopied {
			break
		}
		count, older = count+older[0].Events, older[1:]
	}
	taken := s.head.Segments[:len(s.head.Segments)-len(older)]
	if err := s.read(ctx, taken, keyFilter{}, func(e *Events) error { return e.addTo(ctx, added) }); err != nil {
		return err
	}
	s.head.Segments = older
	return s.write(ctx, added)
}

// write stores events as one file under the head's id, and makes that the head's first segment.
// It is sorted by key, so that a few keys skip most row groups, and not compressed, so that many
// keys are quickly searched.
func (s *segments) write(ctx context.Context, all *spill.Bucket) error {
	parts, err := s.split(ctx, all)
	if err != nil {
		return err
	}
	made, place := segment{ID: s.head.ID, Oldest: math.MaxInt64}, s.config.Location
	place.Store = summingStore{place.Store, &made.Sums}
	s.written = output.NewTable(output.Config{
		Location: place, Budget: s.config.Budget, Ready: s.config.Ready,
		Schema: s.schema(), TargetFileSize: math.MaxInt64 / 4,
		Properties: protocol.Properties{protocol.PropParquetCodec: "uncompressed"},
		Name:       func(protocol.PartitionValues, string) string { return pathOf(s.head.ID, segmentSuffix) },
	})
	sink := s.written.NewSink(s.store, s.written.Layout)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = s.writePart(ctx, parts[i], sink, &made)
	}
	err = sink.Close(ctx, err)
	files, waitErr := s.written.Wait()
	if err := cmp.Or(err, waitErr); err != nil || len(files) == 0 {
		return err
	}
	made.Size = files[0].Size
	s.head.Segments = append([]segment{made}, s.head.Segments...)
	return nil
}

// split moves events to ranges of keys that are each sorted in memory.
func (s *segments) split(ctx context.Context, all *spill.Bucket) ([]*spill.Bucket, error) {
	const maxParts = 4096
	count := min(all.Content()/max(s.config.Budget.Batch(), 1)+1, maxParts)
	encoded := func(vectors []column.Vector) *column.Values { return &vectors[0].Values }
	ranges, err := keys.NewRanges(int(count), []int{0}, encoded, all)
	if err != nil {
		return nil, err
	}
	parts := all.Siblings(len(ranges) + 1)
	return parts, Split(ctx, all, parts, ranges.Share)
}

func (s *segments) writePart(ctx context.Context, part *spill.Bucket, sink *output.Sink, made *segment) error {
	batch, err := part.Take()
	if err != nil || batch.Rows == 0 {
		return err
	}
	defer batch.Free()
	e, rows, now := EventsOf(batch), column.NewBatch(s.schema()), time.Now().Unix()
	defer rows.Free()
	key, order := s.key(), s.order()
	columns, times := &rows.Vectors[len(rows.Vectors)-2], &rows.Vectors[len(rows.Vectors)-1]
	for _, i := range s.sorted(e) {
		loaded := cmp.Or(column.Numbers[int64](&e.times)[i], now)
		key.Decode(rows.Vectors, e.Keys.Bytes(i))
		order.Decode(rows.Vectors[len(key):], e.Orders.Bytes(i))
		columns.Values.AppendBytes(e.Columns(i))
		column.Append(&times.Values, loaded)
		made.count(e.Orders.Bytes(i), len(e.Columns(i)) == 0, loaded)
		rows.Rows++
	}
	columns.Def = column.AppendRepeat(nil, 1, rows.Rows)
	times.Def = column.AppendRepeat(nil, 1, rows.Rows)
	return sink.Write(ctx, rows, nil)
}

// sorted returns the events by key. Of those with one key and the same columns only the newest
// is left, unless the table keeps history.
func (s *segments) sorted(e *Events) []int {
	byKind := func(a, b int) int {
		if order := bytes.Compare(e.Keys.Bytes(a), e.Keys.Bytes(b)); order != 0 {
			return order
		}
		return bytes.Compare(e.Columns(a), e.Columns(b))
	}
	newestFirst := func(a, b int) int { return bytes.Compare(e.Orders.Bytes(b), e.Orders.Bytes(a)) }
	rows := keys.Sorted(&e.Keys, func(a, b int) int { return cmp.Or(byKind(a, b), newestFirst(a, b)) })
	return slices.CompactFunc(rows, func(a, b int) bool {
		return byKind(a, b) == 0 && (!s.head.History || newestFirst(a, b) == 0)
	})
}

func (s *segment) count(order []byte, deletes bool, loaded int64) {
	s.Events++
	if deletes {
		s.Deletes++
	}
	if bytes.Compare(order, s.Greatest) > 0 {
		s.Greatest = append(s.Greatest[:0], order...)
	}
	s.Oldest = min(s.Oldest, loaded)
}

// Attachment stores the head, and lets a commit name it. A racer that has changed the record wins.
func (s *segments) Attachment() attachment.Attachment {
	return attachment.Attachment{
		Prepare: func(ctx context.Context, txn *lake.Txn) error {
			txn.SetAppVersion(AppID, s.head.ID)
			s.isPrepared = true
			return s.head.write(ctx, s.table)
		},
		Rebase: func(ctx context.Context, _ *lake.Txn, latest *lake.Snapshot) error {
			id, err := headOf(ctx, latest)
			if err == nil && id != s.base {
				return fmt.Errorf("%w: it remembered other events", lake.ErrConflict)
			}
			return err
		},
		Abort: s.discard,
	}
}

// discard deletes what no commit is going to name.
func (s *segments) discard(ctx context.Context) (err error) {
	if s.written != nil {
		err = s.written.Discard(ctx)
	}
	if s.isPrepared {
		at := s.table.Join(pathOf(s.head.ID, headSuffix))
		err = errors.Join(err, at.Store.Delete(ctx, at.Path))
	}
	return err
}
