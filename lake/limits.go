package lake

import (
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
)

// Limits bound the memory in which a table's data files are read.
type Limits struct {
	// Cache holds what is fetched ahead.
	Cache *fetch.Cache
	// Reading has the limits with which files are opened.
	Reading datafile.ReadOptions
	// Batches are those in which [DataFile.Read] shows the rows.
	Batches datafile.BatchOptions
	// CheckListing, if set, may refuse to go through the files of a version.
	CheckListing func(*Snapshot) error
}

func defaultLimits() Limits {
	return Limits{
		Cache:   fetch.NewCache(128 << 20),
		Batches: datafile.BatchOptions{Bytes: 4 << 20, Cursors: 256 << 20},
	}
}

// Within returns the same version with other limits. They hold for its projections, and for those
// of the versions that are reached through it.
func (s *Snapshot) Within(limits Limits) *Snapshot {
	table, snapshot := *s.table, *s
	table.limits, snapshot.table = limits, &table
	return &snapshot
}
