package stream

import "fmt"

// mostRecord keeps the offsets in a chunk, and in what is decoded of it, within 32 bits.
const mostRecord = 1 << 30

// A Limit bounds a record, which is held whole.
type Limit struct {
	// Record is the most bytes, and Memory the budget that this is a share of.
	Record int
	Memory int64
}

// DefaultLimit is for a reader outside a job.
var DefaultLimit = NewLimit(64<<20, 1<<30)

// NewLimit returns the limit for a share of a budget.
func NewLimit(share, memory int64) Limit { return Limit{int(min(share, mostRecord)), memory} }

// String is for an error that says "the limit of".
func (l Limit) String() string {
	if l.Record == mostRecord {
		return fmt.Sprintf("%d MiB", l.Record>>20)
	}
	return fmt.Sprintf("%d MiB (--memory %dMiB allows %d MiB)",
		l.Record>>20, 2*l.Memory>>20, min(2*l.Record, mostRecord)>>20)
}
