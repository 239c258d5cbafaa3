package pool_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/lakemerge/lakemerge/internal/pool"
)

func TestBuffersArePaddedAndNotWasteful(t *testing.T) {
	var resized []byte
	for size := 0; size < 4<<20; size += size/40 + 1 {
		pool.Put(make([]byte, size)) // a buffer from elsewhere must not come back too short
		resized = pool.Resize(resized, size)
		for _, buffer := range [][]byte{pool.Get(size), resized} {
			if len(buffer) != size || cap(buffer) < size+pool.Padding || cap(buffer) > max(4<<10, (size+pool.Padding)*5/4) {
				t.Fatalf("for %d bytes: length %d, capacity %d", size, len(buffer), cap(buffer))
			}
		}
	}
}

func TestOnlyAGiantBufferNearTheLimitWaitsForTheCollector(t *testing.T) {
	collects := func(limit int64, size int) bool {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		pool.Get(size)
		runtime.ReadMemStats(&after)
		return after.NumForcedGC > before.NumForcedGC
	}
	if collects(math.MaxInt64, 32<<20) || collects(32<<20, 1<<20) || !collects(32<<20, 32<<20) {
		t.Error("the collector ran at the wrong time")
	}
}
