package flow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/flow"
)

// The tests run on synctest's clock, where a sleep takes no time and only fixes the order of events.

func TestEachVisitsAllWithinItsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range [][2]int{{0, 4}, {1, 0}, {3, 8}, {100, 1}, {100, 7}} {
			var running atomic.Int64
			visits := make([]int, test[0])
			err := flow.Each(t.Context(), test[0], test[1], func(i int) error {
				defer running.Add(-1)
				if visits[i]++; running.Add(1) > int64(max(test[1], 1)) {
					return errors.New("too many workers")
				}
				time.Sleep(time.Second)
				return nil
			})
			if err != nil || slices.ContainsFunc(visits, func(n int) bool { return n != 1 }) {
				t.Errorf("%v: visits %v, error %v", test, visits, err)
			}
		}
	})
}

func TestEachGivesTheLowestFailureAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		err := flow.Each(t.Context(), 100, 4, func(i int) error {
			started.Add(1)
			time.Sleep(time.Duration(100 - i))
			return fmt.Errorf("task %d", i)
		})
		if fmt.Sprint(err) != "task 0" || started.Load() != 4 {
			t.Errorf("got %v after %d tasks", err, started.Load())
		}
	})
}

func TestCancellingGivesItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("interrupted")
		ctx, cancel := context.WithCancelCause(t.Context())
		q, dropped := flow.NewQueue(flow.NewLimit(1, 64), 4), false
		_ = q.Add(ctx, flow.Task{Bytes: 1, Make: func() error { time.Sleep(time.Second); cancel(cause); time.Sleep(time.Second); return nil }})
		never := func() error { t.Error("work began after the cancellation"); return nil }
		for _, err := range []error{
			q.Add(ctx, flow.Task{Bytes: 1, Make: never, Use: never, Drop: func() { dropped = true }}),
			q.Close(),
			flow.Each(ctx, 3, 2, func(int) error { return never() }),
		} {
			if !errors.Is(err, cause) || !dropped {
				t.Errorf("got %v; dropped %t", err, dropped)
			}
		}
	})
}

func TestQueueUsesInOrderWithinItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 10
		var held atomic.Int64
		var overlapped atomic.Bool
		var used []int
		q := flow.NewQueue(flow.NewLimit(limit, 64), 100)
		for i := range 50 {
			bytes := int64(i % 13)
			_ = q.Add(t.Context(), flow.Task{
				Bytes: bytes,
				Make: func() error {
					if now := held.Add(bytes); now > max(limit, bytes) && bytes > 0 {
						return fmt.Errorf("%d bytes are held", now)
					} else if now > bytes {
						overlapped.Store(true)
					}
					time.Sleep(time.Duration(100 - i))
					return nil
				},
				Use:  func() error { used = append(used, i); return nil },
				Drop: func() { held.Add(-bytes) },
			})
		}
		if err := q.Close(); err != nil || len(used) != 50 || !slices.IsSorted(used) || !overlapped.Load() {
			t.Errorf("used %v; overlapped %t; error %v", used, overlapped.Load(), err)
		}
	})
}

func TestQueueGivesTheFirstFailureAndDropsAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := flow.NewLimit(10, 64) // shared, so that bytes not given back would block the second round
		for _, step := range []string{"make", "use"} {
			q, used, dropped := flow.NewQueue(limit, 5), 0, 0
			for i := range 20 {
				fail := func(at string) error {
					if at == step && i >= 3 {
						return fmt.Errorf("task %d", i)
					}
					return nil
				}
				_ = q.Add(t.Context(), flow.Task{
					Bytes: 2,
					Make:  func() error { time.Sleep(time.Duration(100 - i)); return fail("make") },
					Use:   func() error { used = i; return fail("use") },
					Drop:  func() { dropped++ },
				})
			}
			if got := fmt.Sprint(q.Close(), q.Close()); got != "task 3 task 3" || used > 3 || dropped != 20 {
				t.Errorf("failing to %s: got %s; last used %d; dropped %d", step, got, used, dropped)
			}
		}
	})
}

func TestWorkTakesTurnsWithinItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, start := flow.NewLimit(10, 0), time.Now()
		sizes := []int64{5, 5, 100}
		err := flow.Each(t.Context(), len(sizes), len(sizes), func(i int) error {
			time.Sleep(time.Duration(i))
			return limit.Do(t.Context(), sizes[i], func() error {
				time.Sleep(time.Second)
				return nil
			})
		})
		if turns := time.Since(start) / time.Second; err != nil || turns != 2 {
			t.Errorf("%d turns and %v, want the small ones together and the large one alone", turns, err)
		}
	})
}
