package remembered

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/storage"
)

// segments reads and writes those of a head.
type segments struct {
	head *head
	// base is the id of the head that was read.
	base  int64
	table storage.Location
	// config has the table's place for writing, its budget and its check.
	config output.Config
	store  *spill.Store
	// written is set once a segment is being written, and isPrepared once the head is.
	written    *output.Table
	isPrepared bool
}

func (s *segments) key() keys.Tuple   { return tupleOf(s.head.Key) }
func (s *segments) order() keys.Tuple { return tupleOf(s.head.Order) }

// schema is a segment's: the key, the order, the columns, and the time.
func (s *segments) schema() protocol.Type {
	var fields []protocol.Field
	for i, t := range s.key() {
		fields = append(fields, protocol.Optional("key"+strconv.Itoa(i), t))
	}
	for i, t := range s.order() {
		fields = append(fields, protocol.Optional("order"+strconv.Itoa(i), t))
	}
	return protocol.StructOf(append(fields,
		protocol.Optional("columns", protocol.Of(protocol.String)),
		protocol.Optional("time", protocol.Of(protocol.Long)))...)
}

// NewEvents returns an empty list of events.
func (s *segments) NewEvents() *Events {
	return &Events{Keys: s.key().NewValues(), Orders: s.order().NewValues(), times: column.NewValues(8)}
}

func (s *segments) newBucket() *spill.Bucket {
	return s.store.NewBucket(&column.Batch{Vectors: s.NewEvents().Vectors()})
}

// A keyFilter narrows what is read to the keys that a load has. The zero value takes all.
type keyFilter struct {
	cover  *keys.Cover
	filter keys.Filter
}

// read shows, from several goroutines, the events of some segments.
func (s *segments) read(ctx context.Context, list []segment, wanted keyFilter, visit func(*Events) error) error {
	budget := s.config.Budget
	checked := checkingStore{s.table.Store, map[string][]byte{}}
	projection := lake.Open(storage.Location{Store: checked, Path: s.table.Path}).Project(s.schema())
	projection.Cache, projection.Reading = budget.NewCache(), budget.Reading()
	keyLeaves := make([]int, len(s.head.Key))
	for i := range keyLeaves {
		keyLeaves[i] = i
	}
	isWanted := func(f *lake.DataFile, group int) bool {
		return wanted.cover == nil || wanted.cover.MayBeIn(f, group, keyLeaves)
	}
	var files []protocol.Add
	for _, segment := range list {
		path := pathOf(segment.ID, segmentSuffix)
		files = append(files, protocol.Add{Path: path, Size: segment.Size})
		checked.sums[s.table.Join(path).Path] = segment.Sums
	}
	expect := func(f *lake.DataFile) { f.Expect(f.Feeds, func(group int) bool { return isWanted(f, group) }) }
	done := 0
	err := projection.OpenEach(ctx, slices.Values(files), expect, func(f *lake.DataFile) error {
		defer f.Close()
		err := flow.Each(ctx, f.RowGroups(), budget.Workers(), func(group int) error {
			if !isWanted(f, group) {
				return nil
			}
			return s.readGroup(ctx, f, group, wanted.filter, visit)
		})
		if err == nil {
			done++
		}
		return err
	})
	switch {
	case errors.Is(err, lake.ErrMissingFile):
		return missing(s.table.Join(files[done].Path))
	case fault.IsAny(err, datafile.ErrDamaged, datafile.ErrTooLarge):
		return damaged(s.table.Join(files[done].Path))
	}
	return err
}

func (s *segments) readGroup(
	ctx context.Context, f *lake.DataFile, group int, filter keys.Filter, visit func(*Events) error,
) error {
	key, order := s.key().NewEncoder(), s.order().NewEncoder()
	batch := column.NewBatch(s.schema())
	picked, keyCount := batch.Empty(), len(s.head.Key)
	defer batch.Free()
	defer key.Free()
	var hashes []uint64
	var rows []int32
	options := s.config.Budget.Batches()
	options.Bytes = min(options.Bytes, 256<<10) // so that the passes over the keys stay in the cache
	return f.LiveBatches(ctx, group, f.Feeds, batch, options, func(b *column.Batch, _ int64, _ []int32) error {
		if filter != nil {
			hashes = keys.Hash(hashes, key.Encode(b.Vectors))
			rows = filter.Pick(rows[:0], hashes)
			if len(rows) == 0 {
				return nil
			}
			picked.Reset()
			picked.AppendRows(b, rows)
			b = picked
		}
		columns, times := b.Vectors[len(b.Vectors)-2].Values, b.Vectors[len(b.Vectors)-1].Values
		if columns.Len() != b.Rows || times.Len() != b.Rows {
			return datafile.ErrDamaged
		}
		return visit(&Events{*key.Encode(b.Vectors), *order.Encode(b.Vectors[keyCount:]), columns, times})
	})
}
