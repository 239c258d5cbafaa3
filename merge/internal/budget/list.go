package budget

import (
	"sync/atomic"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A List counts the memory of something that a job holds whole, and that grows with a feed's age.
// It goes on counting when it is full, so that its refusal can name a budget that will do.
// It is safe for concurrent use.
type List struct {
	budget Budget
	// what names the things listed.
	what            string
	bytes, expected atomic.Int64
}

// Add counts so many bytes more, and reports whether the list still fits.
func (l *List) Add(bytes int64) bool { return l.bytes.Add(bytes) <= l.budget.roomForList() }

// Expect says that up to so many bytes may follow, for which a refusal then allows.
func (l *List) Expect(more int64) { l.expected.Store(l.bytes.Load() + more) }

// Err refuses a list that does not fit.
func (l *List) Err() error { return l.Check(0) }

// Check refuses a list that would not fit with so many bytes more.
func (l *List) Check(more int64) error {
	bytes := l.bytes.Load() + more
	if bytes <= l.budget.roomForList() {
		return nil
	}
	// With room for twice as much, a feed does not stop again the next day.
	enough := l.budget.memoryForList(2 * max(bytes, l.expected.Load()))
	return fault.Usage("%s are too many for %d MiB of memory; pass --memory %dMiB", l.what, l.budget.Memory>>20, enough)
}

// roomForList leaves the rest to buffers and the garbage collector. It is never so small that one
// long list leaves none for the others.
func (b Budget) roomForList() int64 {
	return max(min(b.Memory*5/8, b.Memory*7/8-programMemory-b.schemas), 16<<20)
}

// memoryForList returns the MiB with which a list of so many bytes has room.
func (b Budget) memoryForList(bytes int64) int64 {
	return max(bytes*8/5, (bytes+programMemory+b.schemas)*8/7)>>20 + 1
}
