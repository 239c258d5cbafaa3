package budget

import "github.com/lakemerge/lakemerge/merge/internal/fault"

// CheckPartitions refuses rows for more partitions than one commit, which is put together in
// memory, can name files for.
func (b Budget) CheckPartitions(count, leaves int) error {
	// By default, a file's action has statistics on the first 32 leaves.
	const perFile, perLeaf, indexedLeaves = 1536, 176, 32
	each := int64(perFile + perLeaf*min(leaves, indexedLeaves))
	most := b.Expansion() * 5 / 8 / each
	if int64(count) <= most {
		return nil
	}
	return fault.Usage("the rows fall into more than %d partitions, whose files do not fit in one commit "+
		"with %d MiB of memory; check that --partition-by names columns with few values, "+
		"or pass --memory %dMiB, which allows twice as many",
		most, b.Memory>>20, 2*b.Expansion()>>20)
}
