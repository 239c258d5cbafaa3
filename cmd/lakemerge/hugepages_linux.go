package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for huge pages under the heap to come, where the system gives them only on request.
// A load touches its buffers once or twice, so that small pages spend a fifth of its time in page faults.
//
// The runtime has no such setting. So a block is allocated, which reserves addresses and touches no
// memory, advised and freed again; later allocations reuse its addresses.
func preferHugePages(bytes int64) {
	_ = unix.Madvise(make([]byte, bytes), unix.MADV_HUGEPAGE) // only a hint
	runtime.GC()
}
