package budget

import (
	"fmt"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	// leafSchema is what a job holds to describe one leaf, in all its stages and open files.
	leafSchema = 8 << 10
	// leafMemory is the least that a leaf needs: that, its part of the shortest batches, and room
	// for the garbage collector.
	leafMemory = 16 << 10
	// A table of up to fewLeaves is held to Expansion, so that a small budget does not refuse it.
	fewLeaves = 2000
)

// ForTable returns the budget of a job on a table of so many leaves, whose sources' schemas take
// some bytes more. It refuses what cannot fit.
func (b Budget) ForTable(leaves int, sources int64) (Budget, error) {
	b.leaves, b.schemas = int64(leaves), int64(leaves)*leafSchema+sources
	forTable := programMemory + b.leaves*leafMemory
	forAll := max(forTable, programMemory+b.schemas+b.schemas/4)
	limit := b.Memory
	if leaves <= fewLeaves {
		limit = b.Expansion()
	}
	remedy := fmt.Sprintf("pass --memory %dMiB or more", forAll>>20+1)
	switch {
	case forTable > limit:
		return b, fault.Usage("%d columns and nested fields do not fit in %d MiB of memory; %s",
			leaves, b.Memory>>20, remedy)
	case forAll > limit:
		return b, fault.Usage("the schemas of so many wide sources do not fit in %d MiB of memory; "+
			"%s, or load fewer at a time with --max-files", b.Memory>>20, remedy)
	}
	return b, nil
}
