package budget

import (
	"fmt"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// What a job holds for each source file, from its start to its commit.
const (
	// ListedFile is for any that is found, loaded or not, besides its name.
	ListedFile = 450
	// BatchFile is what one that is to be loaded adds, and usualFile that with what most have besides.
	BatchFile, usualFile = 950, 3 << 10
)

// ReportedFile is what a file adds that the files command shows or marks.
func ReportedFile(uri string) int64 { return 700 + 3*int64(len(uri)) }

// SourceFiles returns the list of the files in a job's sources, and of those on the table's record.
func (b Budget) SourceFiles() *List {
	return &List{budget: b, what: "the files in the sources and on the table's record"}
}

// Record is the most text that a record of CSV or JSON may have. It is less than Row, since the
// text is held beside the row that is made of it.
func (b Budget) Record() int64 { return b.Expansion() / 16 }

// Beside returns the budget with smaller buffers, for a job that holds so many bytes more.
func (b Budget) Beside(bytes int64) Budget {
	b.schemas += bytes
	return b
}

// Files is what describes the files of a batch, as far as they have been looked at.
type Files struct {
	Count int
	// Bytes is the least that they take, and Each what one is likely to, or 0 if none has been read.
	Bytes, Each int64
	// InSteps says that --max-files can load them over several runs.
	InSteps bool
}

// CheckFiles refuses a batch that would leave less than a quarter of the memory to buffers.
func (b Budget) CheckFiles(f Files) error {
	if f.Bytes <= b.roomForFiles() || f.Count == 1 {
		return nil
	}
	return b.refuse(f)
}

// roomForFiles leaves some however long the listing is, so that the files which stay never keep new ones out.
func (b Budget) roomForFiles() int64 {
	return max(b.Memory*3/4-programMemory-b.schemas, b.Memory/8, 8<<20)
}

func (b Budget) refuse(f Files) error {
	each := max(f.Each+f.Each/8, f.Bytes/int64(f.Count)+1)
	if f.Each == 0 {
		each = usualFile
	}
	enough := (programMemory + b.schemas + each*int64(f.Count)) * 4 / 3
	remedy := fmt.Sprintf("pass --memory %dMiB", enough>>20+1)
	if f.InSteps {
		fitting := max(b.roomForFiles()/each, 1)
		remedy += fmt.Sprintf(", or load them over several runs with --max-files %d", fitting)
	}
	return fault.Usage("a batch of %d files does not fit in %d MiB of memory; %s", f.Count, b.Memory>>20, remedy)
}
