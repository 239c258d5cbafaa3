package stream

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/lakemerge/lakemerge/internal/pool"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// MaxChunkSize bounds a Plan's ChunkSize.
const MaxChunkSize = 8 << 20

// A Chunk is a run of whole records. Its memory is reused, so what is kept of it must be copied.
type Chunk struct {
	Text string
	// Line is the number of its first line.
	Line int64
	// Bounds holds the start and the end of each record, if the Cutter has to find them anyway.
	Bounds []int32
	// Last says that the file ends with it.
	Last bool
}

// IsOutsize reports whether a long record has made the chunk larger than any Plan asks for.
func (c *Chunk) IsOutsize() bool { return len(c.Text) > MaxChunkSize }

// A Cutter returns how many bytes of a chunk's text are whole records; the rest starts the next chunk.
// The last chunk is taken whole. An error comes after the records that the length covers.
type Cutter func(*Chunk) (int, error)

// A Task parses one chunk after another.
type Task interface {
	// Parse runs beside other tasks.
	Parse(*Chunk)
	// Finish follows each Parse, in the order of the file, on the goroutine that called Run.
	Finish() error
	// Release may be called after the last Finish, to offer the task's memory to later runs.
	Release()
}

// A Plan says how to work through a file.
type Plan struct {
	Cut       Cutter
	NewTask   func() Task
	ChunkSize int
	Workers   int
	// FirstOnly stops the work after one chunk.
	FirstOnly bool
}

// Slots returns how many chunks are held at once: one is being filled and one finished.
func (p *Plan) Slots() int { return p.Workers + 2 }

type slot struct {
	buffer []byte
	chunk  Chunk
	task   Task
	parsed sync.WaitGroup
	weight int64
}

// A run is one pass over a file. The slots in flight and the bytes that they hold are both bounded.
type run struct {
	Plan
	*Reader
	free, busy chan *slot
	budget     int64
	memory     *semaphore.Weighted
	complete   bool
}

// Run parses the unread text, and reports whether it came to the end.
func (r *Reader) Run(ctx context.Context, plan Plan) (complete bool, err error) {
	slots := plan.Slots()
	w := run{
		Plan:   plan,
		Reader: r,
		free:   make(chan *slot, slots),
		busy:   make(chan *slot, slots),
		budget: int64(slots * plan.ChunkSize),
	}
	w.memory = semaphore.NewWeighted(w.budget)
	for range slots {
		w.free <- &slot{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var readErr error
	go func() {
		defer close(w.busy)
		readErr = w.produce(ctx)
	}()
	for s := range w.busy {
		s.parsed.Wait()
		if err == nil {
			err = s.task.Finish()
		}
		if err != nil {
			cancel()
		}
		weight := s.weight
		if cap(s.buffer) > 4*max(plan.ChunkSize, 1<<20) {
			*s = slot{} // do not keep the memory of an outsize record
		}
		w.memory.Release(weight)
		w.free <- s
	}
	for len(w.free) > 0 {
		if s := <-w.free; s.task != nil {
			s.task.Release()
			pool.Put(s.buffer)
		}
	}
	if err == nil {
		err = readErr
	}
	return w.complete, err
}

func (w *run) produce(ctx context.Context) error {
	for !w.complete {
		s := <-w.free
		if err := ctx.Err(); err != nil {
			return err
		}
		cutErr := w.next(s)
		s.weight = min(int64(len(s.chunk.Text)), w.budget)
		if err := w.memory.Acquire(ctx, s.weight); err != nil {
			return err
		}
		if s.task == nil {
			s.task = w.NewTask()
		}
		w.complete = s.chunk.Last && cutErr == nil
		isOutsize := s.chunk.IsOutsize()
		s.parsed.Go(func() { s.task.Parse(&s.chunk) })
		w.busy <- s
		if cutErr != nil || w.FirstOnly {
			return cutErr
		}
		if isOutsize { // the next may be too, so it is not read until this one is finished
			if err := w.memory.Acquire(ctx, w.budget); err != nil {
				return err
			}
			w.memory.Release(w.budget)
		}
	}
	return nil
}

// next fills a slot with at least one record, unless there is an error or the file ends.
func (w *run) next(s *slot) error {
	if s.buffer == nil {
		s.buffer = pool.Get(min(w.ChunkSize, w.expected))
	}
	s.buffer = s.buffer[:0]
	for size := w.ChunkSize; ; size = min(size+size/2+1, w.Limit.Record+len("\r\n")) {
		if size > MaxChunkSize {
			s.buffer = append(make([]byte, 0, size), s.buffer...) // append would round it up
		}
		moved := min(size-len(s.buffer), len(w.pending))
		s.buffer = append(s.buffer, w.pending[:moved]...)
		w.pending = w.pending[moved:]
		var err error
		s.chunk = Chunk{Line: w.Line, Bounds: s.chunk.Bounds[:0]}
		s.buffer, err = w.fill(s.buffer, size)
		if err != nil {
			return err
		}
		s.chunk.Text, s.chunk.Last = View(s.buffer), w.ended && len(w.pending) == 0
		length, err := w.Cut(&s.chunk)
		s.chunk.Text = s.chunk.Text[:length]
		switch {
		case length > 0 || err != nil || s.chunk.Last:
			w.Line += CountLines(s.chunk.Text)
			w.unread(s.buffer[length:])
			return err
		case size > w.Limit.Record:
			return w.tooLong(s.buffer)
		}
	}
}

func (r *Reader) tooLong(record []byte) error {
	remedy := "look for a quote or bracket that is never closed"
	if record[0] == '{' {
		remedy = "if it is a document around an array of records, name that with --records PATH; or " + remedy
	}
	return fault.BadData("%s, line %d: the record is longer than the limit of %s; %s",
		r.source.name, r.Line, r.Limit, remedy)
}

func (r *Reader) unread(text []byte) {
	r.pending = append(append(make([]byte, 0, len(text)+len(r.pending)), text...), r.pending...)
}
