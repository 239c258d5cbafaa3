// Package heap lets tests measure what code holds in memory. They must not run in parallel.
package heap

import "runtime"

// Live returns the bytes that are in use.
func Live() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
