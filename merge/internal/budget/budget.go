// Package budget shares a job's memory among its stages, and keeps all the shares in one place.
package budget

import (
	"runtime"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	programMemory = 40 << 20
	// leastChunk is the mean size, in memory, below which a chunk costs more than its rows do.
	leastChunk = 16 << 10
)

// A Budget sizes the buffers of a job. The shares that are in use at one time
// add up to about two thirds of the whole; the garbage collector needs the rest.
type Budget struct {
	// Memory is the whole, in bytes.
	Memory int64
	// TempDir takes what does not fit.
	TempDir string

	// leaves is the table's width, and schemas the memory that it and the sources' columns take.
	leaves, schemas int64
	// uploads is what an object store holds of the files that are being written.
	uploads int64
}

// shared is what is left for buffers beside the program, the schemas and the few pages that any
// job holds.
func (b Budget) shared() int64 { return max(b.Memory-programMemory-b.schemas-b.uploads, b.Memory/4) }

// WritingTo returns the budget of a job that writes files at a location.
func (b Budget) WritingTo(at storage.Location) Budget {
	if store, ok := at.Store.(storage.Uploader); ok {
		b.uploads = store.UploadMemory(2) // a data file and a change file
	}
	return b
}

// Split returns the budget of each of so many parts of a job.
func (b Budget) Split(parts int) Budget {
	n := int64(parts)
	b.Memory, b.schemas, b.uploads = b.Memory/n, b.schemas/n, b.uploads/n
	return b
}

// NewCache returns the memory for what is fetched ahead: of the sources, or later of the table.
func (b Budget) NewCache() *fetch.Cache { return fetch.NewCache(b.shared() / 6) }

// Expansion is the most that a source's page or row, which is held whole,
// may take beyond what its stored size suggests.
func (b Budget) Expansion() int64 { return max(b.Memory, 256<<20) }

// Reading returns how a Parquet file is read, whether it is a source or the table's.
func (b Budget) Reading() datafile.ReadOptions {
	return datafile.ReadOptions{MaxPage: max(b.shared()/32, 4<<20), TempDir: b.TempDir}
}

// Row is the most that a row of a Parquet source may take, since a merge holds it several times.
func (b Budget) Row() int64 { return b.Expansion() / 10 }

// RecordBatch is the most that a batch of an Arrow source may take, which is held whole.
func (b Budget) RecordBatch() int64 { return b.Expansion() / 2 }

// BadRows is the most rows that a merge can note as bad, in order to start again without them.
func (b Budget) BadRows() int64 { return b.Expansion() / 512 }

// Batches returns how a row group is read as whole rows.
func (b Budget) Batches() datafile.BatchOptions {
	return datafile.BatchOptions{Bytes: b.Batch(), Cursors: b.Cursors(), TempDir: b.TempDir}
}

// Workers is the number of goroutines that compute at once.
// Each needs a few MiB for pages, whatever the budget.
func (b Budget) Workers() int {
	return int(min(int64(runtime.GOMAXPROCS(0)), max(b.shared()/(24<<20), 1)))
}

// Inspections is the number of large text files that are inspected at once. Each may hold a long
// record several times.
func (b Budget) Inspections() int { return min(b.Workers(), int(b.Expansion()/(256<<20)), 2) }

// Requests is the number of small reads or writes that may wait for a store at once.
func (b Budget) Requests() int { return int(min(max(b.shared()/(16<<20), 2), 64)) }

// Buffered is for the rows that wait to be merged or written; more go to disk.
func (b Budget) Buffered() int64 { return b.shared() / 4 }

// Partitions is the number of those whose rows wait apart, such that each has a KiB for a leaf,
// and enough in all to be worth a piece on disk.
func (b Budget) Partitions(leaves int) int {
	return int(max(b.Buffered()>>10/int64(max(leaves, 32)), 128))
}

// InFlight is for the chunks that are being spliced or encoded, or wait their turn to be written.
func (b Budget) InFlight() int64 { return b.shared() / 6 }

// Chunk is the most that one of those chunks holds in memory.
func (b Budget) Chunk() int64 { return max(b.shared()/32, 1) }

// RowGroup is the rows that are gathered before they are encoded.
func (b Budget) RowGroup() int64 { return max(min(b.shared()/16, 256<<20), b.LeastRowGroup()) }

// LeastRowGroup is the rows that are worth gathering even on disk, since each chunk costs its
// writer and every reader some time and a part of the footer.
func (b Budget) LeastRowGroup() int64 {
	const narrow = 64
	if b.leaves <= narrow {
		return 0
	}
	return b.leaves * leastChunk
}

// Footer is the most that the footer of a file that is being written may take.
func (b Budget) Footer() int64 { return max(b.shared()/16, 4<<20) }

// Batch is the rows that are read from a source at a time.
func (b Budget) Batch() int64 { return min(b.shared()/64, 16<<20) }

// Cursors is for the pages that a source's columns keep open between batches.
func (b Budget) Cursors() int64 { return b.shared() / 8 }

// KeptReaders is for the pages that a merge keeps open in each file that it is changing.
func (b Budget) KeptReaders() int64 { return b.Cursors() / int64(min(b.Workers(), b.OpenFiles())) }

// Index is for a merge's table of keys, which is gone before any chunk is in flight.
func (b Budget) Index() int64 { return b.shared() / 4 }

// Statistics is for those of the stored files that a job reads or removes.
func (b Budget) Statistics() int64 { return b.shared() / 32 }

// Patch is the updates that one worker applies to a file at a time.
func (b Budget) Patch() int64 { return b.shared() / 24 / int64(b.Workers()) }

// OpenFiles is the number of data files that are open for writing.
// On an object store each holds a few parts, and that of a wide table a layout and a footer.
func (b Budget) OpenFiles() int {
	return int(min(max(b.shared()/max(96<<20, b.leaves*leafSchema), 1), 64))
}
