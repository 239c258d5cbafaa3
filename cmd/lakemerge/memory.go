package main

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/merge"
)

// processorMemory is the budget that it takes to use one more core.
const processorMemory = 32 << 20

// limitMemory holds the Go runtime to a budget, or to the default if that is 0, and returns the budget.
// GOMEMLIMIT and GOGC in the environment go first.
func limitMemory(budget int64) int64 {
	if budget == 0 {
		budget = defaultMemory()
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		// The margin is for the program's code, which the runtime does not count, and for overshoot.
		// Below the floor the collector would never rest.
		debug.SetMemoryLimit(max(budget-budget/8-28<<20, 30<<20))
	}
	if os.Getenv("GOGC") == "" {
		// Buffers have no pointers, so collecting them costs less than touching fresh memory.
		debug.SetGCPercent(50)
	}
	// Each processor keeps spare buffers of its own, also one that the budget has no worker for.
	if most := int(max(budget/processorMemory, 2)); runtime.GOMAXPROCS(0) > most {
		runtime.GOMAXPROCS(most)
	}
	if budget >= 256<<20 { // huge pages round every buffer up, for which a small budget has no room
		preferHugePages(min(budget, merge.DefaultMemory) / 2)
	}
	return budget
}

func defaultMemory() int64 { return min(merge.DefaultMemory, cgroupLimit(os.DirFS("/"))) }

// cgroupLimit returns the least memory limit of the process's cgroup and those above it, in either
// version.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		own := path.Join(mount, path.Join("/", group))
		for dir := own; strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(dir, file))
			bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			if err == nil && bytes > 0 {
				limit = min(limit, bytes)
			}
		}
	}
	return limit
}
