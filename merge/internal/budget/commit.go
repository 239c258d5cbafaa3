package budget

import (
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// StoredFile is what a job holds for a data file that it searches or removes, up to its commit.
func StoredFile(add protocol.Add) int64 {
	bytes := 550 + 3*len(add.Path)
	if len(add.Tags) > 0 { // as Databricks gives every file
		bytes += 350
	}
	for name, value := range add.Tags {
		bytes += 2 * len(name+value)
	}
	return int64(bytes)
}

// A merge holds so much more for each file, and each row group, in which it finds a key.
const (
	MatchedFile  = 700
	MatchedGroup = 200
)

// AddedFile is what a job holds for a file that the commit adds, with statistics on so many leaves.
func AddedFile(indexedLeaves int) int64 { return 1536 + 176*int64(indexedLeaves) }

// DataFiles returns the list of the data files that a job reads, removes and adds.
// A commit is put together in memory, since a store's conditional write takes it whole.
func (b Budget) DataFiles() *List {
	return &List{budget: b, what: "the data files that the job reads and writes"}
}

// listing is what it takes to go through a version's files.
func listing(table *lake.Snapshot) int64 { return 40 * table.RecentFiles() }

// AddListing counts a listing, and refuses what does not fit. The files cannot then be counted,
// so the refusal allows for the recent ones.
func (l *List) AddListing(table *lake.Snapshot) error {
	const usualFile = 700
	if !l.Add(listing(table)) {
		l.Expect(table.RecentFiles() * usualFile)
	}
	return l.Err()
}

// ManifestFiles returns the list of the files in a table's symlink manifests, which are replaced whole.
func (b Budget) ManifestFiles() *List {
	return &List{budget: b, what: "the data files in the table's symlink manifests"}
}

// CheckPartitions refuses rows for more partitions than one commit can add a file of that size to.
func (b Budget) CheckPartitions(count int, addedFile int64) error {
	most := b.roomForList() / addedFile
	if int64(count) <= most {
		return nil
	}
	return fault.Usage("the rows fall into more than %d partitions, whose files do not fit in one commit "+
		"with %d MiB of memory; check that --partition-by names columns with few values, "+
		"or pass --memory %dMiB, which allows twice as many",
		most, b.Memory>>20, b.memoryForList(2*most*addedFile))
}
