package budget

import (
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// leastKept is the least budget that a job keeps to. Smaller shares would only slow an export.
const leastKept = 64 << 20

// An Export has the shares of a job that reads a table and does not write it.
type Export struct {
	lake.Limits
	// Delayed is for the rows that are given later than they are read; more go to disk.
	Delayed int64
	// Paired is for the old rows of updates, while their new rows are looked for.
	Paired int64
	// Output is for a row group of the file that is written.
	Output datafile.Scratch
	// Listed counts the data files and the schemas that are listed before any file is read.
	Listed *List
}

// PastSchema is what an export holds for each of the schemas in its range: two parsed copies.
func PastSchema(m protocol.Metadata) int64 { return 512 + 8*int64(len(m.SchemaString)) }

// ForExport returns the shares of reading some of a table's columns. It refuses what cannot fit.
func (b Budget) ForExport(table, columns protocol.Type) (Export, error) {
	if b.Memory < 0 {
		return Export{}, fault.Usage("--memory cannot be negative")
	}
	if err := b.CheckTempDir(); err != nil {
		return Export{}, err
	}
	// A leaf that is not read is still in each file's footer.
	b, err := b.ForTable(max(column.CountLeaves(columns), column.CountLeaves(table)/4))
	b.Memory = max(b.Memory, leastKept)
	batches := datafile.BatchOptions{
		Bytes: min(b.Batch(), 4<<20), Cursors: b.shared() / 4, TempDir: b.TempDir,
	}
	return Export{
		Limits: lake.Limits{
			Cache: fetch.NewCache(b.shared() / 7), Reading: b.Reading(), Batches: batches,
			CheckListing: func(table *lake.Snapshot) error { return b.DataFiles().Check(listing(table)) },
		},
		Delayed: b.shared() / 8,
		Paired:  b.shared() / 16,
		Output:  datafile.Scratch{Limit: min(b.shared()/16, 64<<20), Dir: b.TempDir},
		Listed:  &List{budget: b, what: "the data files and schemas of the range"},
	}, err
}
