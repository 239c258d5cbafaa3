package output

import (
	"bufio"
	"context"
	"fmt"
	"path"
	"sync"

	"github.com/google/uuid"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/storage"
)

// A Series is the files of one partition and layout, written in turn, each near the target size.
type Series struct {
	Partition protocol.PartitionValues
	Layout    *datafile.Layout
	open      *file
	// reserved says that the commit has room for the next file.
	reserved bool
}

// A Group is a row group whose chunks are yet to be made.
type Group struct {
	// Size is the group's expected bytes in a file, or 0 for as many as the group before.
	Size int64
	// Memory returns what making one leaf's chunk takes. Leaves are numbered as in the layout.
	Memory func(leaf int) int64
	// Chunk makes one leaf's chunk. Calls run in parallel.
	Chunk func(leaf int) (*datafile.Chunk, error)
}

// A Stream makes chunks on all cores and writes them in order. One goroutine at a time may call it.
type Stream struct {
	table *Table
	queue *flow.Queue
	open  map[*Series]struct{}
}

// NewStream starts a stream. The caller closes it.
func (t *Table) NewStream() *Stream {
	// A deep queue hides a store's latency, and keeps the cores busy behind one slow chunk.
	depth := max(4*t.Budget.Workers(), 2*t.Budget.Requests())
	return &Stream{table: t, queue: flow.NewQueue(t.inFlight, depth), open: map[*Series]struct{}{}}
}

// Write queues a row group. It may return the failure of an earlier one.
func (s *Stream) Write(ctx context.Context, series *Series, group Group) error {
	for leaf := range series.Layout.Leaves() {
		var chunk *datafile.Chunk
		err := s.queue.Add(ctx, flow.Task{
			Bytes: group.Memory(leaf),
			Make: func() (err error) {
				chunk, err = group.Chunk(leaf)
				return err
			},
			Use: func() error {
				if leaf == 0 {
					if err := s.makeRoom(ctx, series, group.Size); err != nil {
						return err
					}
				}
				return series.open.parquet.Write(chunk)
			},
			Drop: func() { chunk.Release() },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// End queues the end of a series' open file.
func (s *Stream) End(ctx context.Context, series *Series) error {
	return s.queue.Add(ctx, flow.Task{Use: func() error {
		s.finish(series)
		return nil
	}})
}

// Close waits for the queue and aborts the files that were not ended. The queue's own
// failure goes before the caller's, since it comes from earlier rows.
func (s *Stream) Close(failure error) error {
	err := s.queue.Close()
	for series := range s.open {
		series.open.out.Abort()
	}
	clear(s.open)
	if err != nil {
		return err
	}
	return failure
}

// makeRoom ends the open file if it is nearer the target without the next group than with it,
// or if its footer is as large as memory allows.
func (s *Stream) makeRoom(ctx context.Context, series *Series, size int64) (err error) {
	if f := series.open; f != nil {
		if size == 0 {
			size = f.parquet.Size() - f.lastGroupStart
		}
		f.lastGroupStart = f.parquet.Size()
		fits := f.lastGroupStart+size/2 <= s.table.TargetFileSize
		if fits && f.parquet.FooterSize() < s.table.Budget.Footer() {
			return nil
		}
		s.finish(series)
	}
	if series.open, err = s.table.create(ctx, series); err != nil {
		return err
	}
	s.open[series] = struct{}{}
	return nil
}

func (s *Stream) finish(series *Series) {
	if f := series.open; f != nil {
		series.open = nil
		delete(s.open, series)
		s.table.finishing.Go(func() error { return s.table.finish(f, series.Partition) })
	}
}

type file struct {
	path           string
	number         int
	out            storage.Writer
	buffered       *bufio.Writer
	parquet        *datafile.Writer
	lastGroupStart int64
}

// The buffers join the many small chunks of a wide table.
var spareBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func (t *Table) create(ctx context.Context, series *Series) (*file, error) {
	if !series.reserved {
		if err := t.Reserve(1); err != nil {
			return nil, err
		}
	}
	series.reserved = false
	if t.Ready != nil {
		if err := t.Ready(); err != nil {
			return nil, err
		}
	}
	fields := make([]protocol.Field, len(t.PartitionLeaves))
	for i, leaf := range t.PartitionLeaves {
		fields[i] = t.Leaves[leaf].Path[0]
	}
	id := uuid.NewString()
	partitionDir := datafile.PartitionDir(fields, series.Partition)
	f := &file{path: path.Join(t.folder, partitionDir, "part-"+id+".parquet")}
	if t.Name != nil {
		f.path = t.Name(series.Partition, id)
	}
	location := t.Location.Join(f.path)
	f.number = t.Track(location)
	var err error
	if f.out, err = location.Store.Create(ctx, location.Path); err != nil {
		return nil, fmt.Errorf("write a data file: %w", err)
	}
	f.buffered = spareBuffers.Get().(*bufio.Writer)
	f.buffered.Reset(f.out)
	f.parquet = series.Layout.NewWriter(f.buffered)
	return f, nil
}

func (t *Table) finish(f *file, partition protocol.PartitionValues) error {
	defer f.out.Abort()
	stats, err := f.parquet.Stats(t.Properties, t.Clustering)
	if err == nil {
		err = f.parquet.Close()
	}
	if err == nil {
		err = f.buffered.Flush()
	}
	f.buffered.Reset(nil)
	spareBuffers.Put(f.buffered)
	var info storage.Info
	if err == nil {
		info, err = f.out.Finish()
	}
	if err != nil {
		return fmt.Errorf("write a data file: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.adds = append(t.adds, numberedAdd{number: f.number, Add: protocol.Add{
		Path: protocol.EncodePath(f.path), PartitionValues: partition, Size: f.parquet.Size(),
		ModificationTime: info.Modified.UnixMilli(), DataChange: true, Stats: stats,
	}})
	return nil
}
