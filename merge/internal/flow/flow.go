// Package flow runs work in parallel while keeping results, and errors, in order.
package flow

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Each calls do for 0 to n-1 on at most workers goroutines. After a failure it starts no
// more, and it returns the error of the lowest index, so that one input gives one message.
func Each(ctx context.Context, n, workers int, do func(i int) error) error {
	var (
		next     atomic.Int64
		mu       sync.Mutex
		failedAt = n
		failure  error
		running  sync.WaitGroup
	)
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			err := context.Cause(ctx)
			if err == nil {
				err = do(i)
			}
			if err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < failedAt {
					failedAt, failure = i, err
				}
				mu.Unlock()
			}
		}
	}
	for range min(workers, n) - 1 {
		running.Go(work)
	}
	work()
	running.Wait()
	return failure
}

// A Limit bounds the tasks of some queues: the bytes that they hold, and how many are being made.
type Limit struct {
	bytes int64
	held  *semaphore.Weighted

	mu      sync.Mutex
	idle    int
	waiting []func()
}

// NewLimit returns a limit. A task that needs more than all of the bytes runs alone.
func NewLimit(bytes int64, makers int) *Limit {
	return &Limit{bytes: max(bytes, 1), held: semaphore.NewWeighted(max(bytes, 1)), idle: makers}
}

// Do waits for room, and does some work that holds so many bytes, in the caller's goroutine.
func (l *Limit) Do(ctx context.Context, bytes int64, work func() error) error {
	bytes = min(bytes, l.bytes)
	if l.held.Acquire(ctx, bytes) != nil {
		return context.Cause(ctx)
	}
	defer l.held.Release(bytes)
	return work()
}

// start runs work once a maker is free, first come first served.
func (l *Limit) start(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, work)
	if l.idle == 0 {
		return
	}
	l.idle--
	go func() {
		for work := l.next(); work != nil; work = l.next() {
			work()
			// Otherwise a goroutine that waited for the disk would then wait for a processor.
			runtime.Gosched()
		}
	}()
}

func (l *Limit) next() (work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.idle++
		return nil
	}
	work = l.waiting[0]
	l.waiting[0] = nil
	l.waiting = l.waiting[1:]
	return work
}

// A Task is made in parallel with others, and then used in its turn.
type Task struct {
	// Bytes is the memory that the task holds from the start of Make to the end of Drop.
	Bytes int64
	// Any of the steps may be nil. Make and Use are left out after a failure; Drop never is.
	Make, Use func() error
	Drop      func()
}

type queued struct {
	Task
	made chan error
}

// A Queue uses its tasks one at a time, in the order in which they were added.
type Queue struct {
	limit   *Limit
	pending chan queued
	failure atomic.Pointer[error]
	ended   chan struct{}
	closing sync.Once
}

// NewQueue starts a queue that has at most depth tasks waiting. The caller closes it.
func NewQueue(limit *Limit, depth int) *Queue {
	q := &Queue{limit: limit, pending: make(chan queued, depth), ended: make(chan struct{})}
	go q.run()
	return q
}

func (q *Queue) run() {
	defer close(q.ended)
	for task := range q.pending {
		q.Fail(<-task.made)
		if q.Err() == nil && task.Use != nil {
			q.Fail(task.Use())
		}
		if task.Drop != nil {
			task.Drop()
		}
		q.limit.held.Release(task.Bytes)
	}
}

// Fail stops the queue with an error, unless that is nil or the queue has failed already.
func (q *Queue) Fail(err error) {
	if err != nil {
		q.failure.CompareAndSwap(nil, &err)
	}
}

// Err returns the first failure so far.
func (q *Queue) Err() error {
	if err := q.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Add waits for room, starts the task and returns the first failure so far.
// One goroutine at a time may call it.
func (q *Queue) Add(ctx context.Context, task Task) error {
	task.Bytes = min(task.Bytes, q.limit.bytes)
	if q.limit.held.Acquire(ctx, task.Bytes) != nil {
		task.Bytes = 0
		q.Fail(context.Cause(ctx))
	}
	made := make(chan error, 1)
	q.pending <- queued{task, made}
	if task.Make == nil || q.Err() != nil {
		made <- nil
		return q.Err()
	}
	q.limit.start(func() {
		if q.Err() != nil {
			made <- nil
		} else {
			made <- task.Make()
		}
	})
	return q.Err()
}

// Close waits for every task and returns the first failure. It may be called again.
func (q *Queue) Close() error {
	q.closing.Do(func() { close(q.pending) })
	<-q.ended
	return q.Err()
}
