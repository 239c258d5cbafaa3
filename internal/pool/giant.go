package pool

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// giant is the size from which a buffer or two can take a process well past its memory limit.
const giant = 4 << 20

var makingGiant sync.Mutex

// makeGiant waits for the collector if the buffer would pass the runtime's memory limit. The runtime
// would only start to collect, and meanwhile hand out more such buffers.
func makeGiant(size, capacity int) []byte {
	makingGiant.Lock()
	defer makingGiant.Unlock()
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	used, limit := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	// A sixteenth is about the margin that a limit leaves, and also what the runtime needs for itself.
	if margin := limit / 16; uint64(capacity) > margin && used+uint64(capacity) > limit-margin {
		runtime.GC()
	}
	return make([]byte, size, capacity)
}
