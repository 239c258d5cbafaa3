package output

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

const (
	groupRows = 1 << 20
	// firstGroupBytes is where row groups start to grow from. Nothing is encoded or uploaded until
	// one is full, so a short load would otherwise do its steps one after another.
	firstGroupBytes = 24 << 20
)

// A Sink sorts rows into partitions and writes them as full row groups and files.
// It is safe for concurrent use.
//
// Only a few partitions have an open file. The rows of the others wait, on disk if need be, so
// that each partition gets one series of full files however many there are and however rows arrive.
type Sink struct {
	table      *Table
	store      *spill.Store
	layout     *datafile.Layout
	shape      *column.Batch
	groupBytes int64

	mu     sync.Mutex
	stream *Stream
	byKey  map[string]*partition
	// recent spares most rows the map, at a third of its cost.
	recent     [1024]*partition
	partitions []*partition
	rounds     []*round
	// open lists the partitions that may have an open file, the one least recently written first.
	open []*partition
	// vectors holds the data leaves during a Write.
	vectors []column.Vector
	// flushed counts the bytes that the written rows took in memory.
	flushed int64
}

type partition struct {
	Series
	key     string
	waiting *spill.Bucket
	picked  []int32
	// round, if set, takes the rows for now.
	round *round
}

// holds reports whether the waiting rows reach either size.
func (p *partition) holds(rows, bytes int64) bool {
	waitingRows, waitingBytes := p.waiting.Size()
	return waitingRows >= rows || waitingBytes >= bytes
}

// NewSink starts a sink whose files have the given layout. The caller closes it.
func (t *Table) NewSink(store *spill.Store, layout *datafile.Layout) *Sink {
	s := &Sink{
		table:      t,
		store:      store,
		layout:     layout,
		shape:      &column.Batch{Vectors: make([]column.Vector, len(t.DataLeaves))},
		groupBytes: max(min(t.Budget.RowGroup(), t.TargetFileSize/2), 1),
		stream:     t.NewStream(),
		byKey:      map[string]*partition{},
		vectors:    make([]column.Vector, len(t.DataLeaves)),
	}
	for i, leaf := range t.DataLeaves {
		s.shape.Vectors[i] = t.Leaves[leaf].NewVector()
	}
	return s
}

func (s *Sink) partitionOf(p *Partitioner, row int) *partition {
	key := p.Key(row)
	recent := &s.recent[xxh3.Hash(key)%uint64(len(s.recent))]
	if *recent != nil && (*recent).key == string(key) {
		return *recent
	}
	found := s.byKey[string(key)]
	if found == nil {
		found = &partition{
			Series:  Series{Partition: p.Values(row), Layout: s.layout},
			key:     string(key),
			waiting: s.store.NewBucket(s.shape),
		}
		found.waiting.JoinBelow = s.groupBytes/2 + 1
		s.byKey[found.key] = found
		s.partitions = append(s.partitions, found)
	}
	*recent = found
	return found
}

// Write copies the given rows of a batch that starts with the table's leaves; nil means all.
func (s *Sink) Write(ctx context.Context, batch *column.Batch, rows []int32) error {
	if batch.Rows == 0 || rows != nil && len(rows) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := len(s.partitions)
	touched := s.sort(batch, rows)
	if err := s.reserve(s.partitions[known:]); err != nil {
		return err
	}
	s.place(s.partitions[known:], len(touched))
	touched, err := s.putOff(ctx, batch, touched)
	if err != nil {
		return err
	}
	// A row group is cut between pieces, so none may be larger than a part of one.
	pieceRows := int(max(int64(batch.Rows)*(s.groupBytes/2)/int64(batch.Size()+1), 1))
	var shares []spill.Share
	for _, p := range touched {
		if len(p.picked) == batch.Rows && batch.Rows <= pieceRows {
			shares = append(shares, spill.Share{Bucket: p.waiting})
		} else {
			for piece := range slices.Chunk(p.picked, pieceRows) {
				shares = append(shares, spill.Share{Bucket: p.waiting, Rows: piece})
			}
		}
		p.picked = nil
	}
	defer clear(s.vectors)
	for i, leaf := range s.table.DataLeaves {
		s.vectors[i] = batch.Vectors[leaf]
	}
	if err := spill.Scatter(ctx, s.vectors, shares, s.table.Budget.Workers()); err != nil {
		return err
	}
	return s.flushFull(ctx, touched)
}

// Reserve takes room for a file in the partition of the partitioner's first row, unless it has some.
func (s *Sink) Reserve(partitioner *Partitioner) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := len(s.partitions)
	s.partitionOf(partitioner, 0)
	return s.reserve(s.partitions[known:])
}

// reserve takes room for the first file of new partitions, since it may be made only at the end.
func (s *Sink) reserve(fresh []*partition) error {
	if err := s.table.Budget.CheckPartitions(len(s.partitions), s.table.perFile); err != nil {
		return err
	}
	for _, p := range fresh {
		p.reserved = true
	}
	return s.table.Reserve(len(fresh))
}

// sort leaves each partition's rows in its picked.
func (s *Sink) sort(batch *column.Batch, rows []int32) (touched []*partition) {
	partitioner := s.table.Partitioner(func(i int) *column.Vector {
		return &batch.Vectors[s.table.PartitionLeaves[i]]
	})
	if rows == nil {
		rows = make([]int32, batch.Rows)
		for i := range rows {
			rows[i] = int32(i)
		}
	}
	if len(s.table.PartitionLeaves) == 0 {
		only := s.partitionOf(partitioner, 0)
		only.picked = rows
		return []*partition{only}
	}
	for _, row := range rows {
		p := s.partitionOf(partitioner, int(row))
		if p.picked == nil {
			touched = append(touched, p)
			p.picked = make([]int32, 0, len(rows)/len(s.partitions)*9/8)
		}
		p.picked = append(p.picked, row)
	}
	return touched
}

// flushFull writes the partitions that have a row group's worth and can have an open file.
func (s *Sink) flushFull(ctx context.Context, touched []*partition) error {
	// With several partitions a smaller row group is better than a trip to disk.
	openFiles := s.table.Budget.OpenFiles()
	share := s.table.Budget.Buffered() * 3 / 4 / int64(min(len(s.partitions), openFiles))
	enough := max(min(share, max(firstGroupBytes, s.flushed)), s.table.Budget.LeastRowGroup(), 1)
	enough = min(enough, s.groupBytes)
	for _, p := range touched {
		if len(s.open) >= openFiles && !slices.Contains(s.open, p) {
			continue
		}
		for p.holds(groupRows, enough) {
			if err := s.flush(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sink) flush(ctx context.Context, p *partition) error {
	rows := p.waiting.Cut(groupRows, s.groupBytes+s.groupBytes/2)
	_, bytes := rows.Size()
	s.flushed += bytes
	encoding := datafile.EncoderMemory(rows.RowBytes())
	err := s.write(ctx, p, Group{
		Memory: func(leaf int) int64 { return encoding + rows.LeafBytes(leaf) },
		Chunk: func(leaf int) (*datafile.Chunk, error) {
			encoder := s.layout.NewEncoder(leaf, s.table.scratch())
			defer encoder.Release()
			defer rows.DropLeaf(leaf)
			encode := func(b *column.Batch) error { return encoder.Write(&b.Vectors[0]) }
			if err := rows.Read([]int{leaf}, encode); err != nil {
				return nil, err
			}
			return encoder.Finish()
		},
	})
	return cmp.Or(err, s.stream.queue.Add(ctx, flow.Task{Drop: rows.Free}))
}

func (s *Sink) write(ctx context.Context, p *partition, group Group) error {
	s.open = append(slices.DeleteFunc(s.open, func(other *partition) bool { return other == p }), p)
	if len(s.open) > s.table.Budget.OpenFiles() {
		if err := s.end(ctx, s.open[0]); err != nil {
			return err
		}
	}
	return s.stream.Write(ctx, &p.Series, group)
}

func (s *Sink) end(ctx context.Context, p *partition) error {
	s.open = slices.DeleteFunc(s.open, func(other *partition) bool { return other == p })
	return s.stream.End(ctx, &p.Series)
}

// WriteGroup queues a whole row group for the partition of the partitioner's first row.
func (s *Sink) WriteGroup(ctx context.Context, partitioner *Partitioner, group Group) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(ctx, s.partitionOf(partitioner, 0), group)
}

// After calls written once the row groups queued so far are written.
// Then it calls release, also if they fail.
func (s *Sink) After(ctx context.Context, written func() error, release func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stream.queue.Add(ctx, flow.Task{Use: written, Drop: release})
}

// Close writes the rows that wait, unless the caller has a failure, and returns the first failure.
func (s *Sink) Close(ctx context.Context, failure error) error {
	if failure == nil {
		failure = s.finish(ctx, s.partitions)
	}
	for i := 0; i < len(s.rounds) && failure == nil; i++ {
		failure = s.writeRound(ctx, s.rounds[i])
	}
	return s.stream.Close(failure)
}

// finish writes what waits in the buckets of some partitions, and ends their files.
func (s *Sink) finish(ctx context.Context, partitions []*partition) error {
	// Open files go first, so that none is ended early to make room.
	for _, p := range slices.Concat(s.open, partitions) {
		for rows, _ := p.waiting.Size(); rows > 0; rows, _ = p.waiting.Size() {
			if err := s.flush(ctx, p); err != nil {
				return err
			}
		}
		if err := s.end(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
