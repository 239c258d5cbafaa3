package budget

import "github.com/lakemerge/lakemerge/merge/internal/fault"

const (
	// leafSchema is what a job holds to describe one leaf, in all its stages and open files.
	leafSchema = 8 << 10
	// leafMemory is the least that a leaf needs: that, its part of the shortest batches, and room
	// for the garbage collector.
	leafMemory = 16 << 10
	// A table of up to fewLeaves is held to Expansion, so that a small budget does not refuse it.
	fewLeaves = 2000
)

// ForTable returns the budget of a job on a table of so many leaves. It refuses what cannot fit.
func (b Budget) ForTable(leaves int) (Budget, error) {
	b.leaves, b.schemas = int64(leaves), int64(leaves)*leafSchema
	if needed := programMemory + b.leaves*leafMemory; needed > b.schemaLimit() {
		return b, fault.Usage("%d columns and nested fields do not fit in %d MiB of memory; "+
			"pass --memory %dMiB or more", leaves, b.Memory>>20, needed>>20+1)
	}
	return b, nil
}

// WithFiles returns the budget of a job on that table whose files are bound to it, and whose
// listing takes so many bytes. It refuses what cannot fit.
func (b Budget) WithFiles(f Files, listing int64) (Budget, error) {
	b = b.Beside(listing)
	if schemas := b.leaves*leafSchema + f.Bytes; programMemory+schemas+schemas/4 > b.schemaLimit() {
		return b, b.refuse(f)
	}
	return b.Beside(f.Bytes), nil
}

func (b Budget) schemaLimit() int64 {
	if b.leaves <= fewLeaves {
		return b.Expansion()
	}
	return b.Memory
}
