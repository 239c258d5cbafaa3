package source

import (
	"cmp"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// Each schema keeps its fields, and each shape a step for each leaf of the table.
// The union keeps a field and a change for each name, before it can be refused as too wide.
const perField, perStep, perName = 300, 300, 1400

// LeastMemory returns what a file of a batch takes, as far as its name tells.
func LeastMemory(name string) int64 {
	if named := formatByExtension(name); named != nil && can[format.Inferrer](named) {
		return budget.BatchFile + text.LeastMemory
	}
	return budget.BatchFile
}

// checkMemory counts a file as inspected, and refuses the batch as soon as it is known not to fit.
func (s *Set) checkMemory() error {
	inspected := s.inspected.Add(1)
	profiles, inferred, names := s.formatOptions.Shared.Memory()
	stated := s.statedLeaves.Load()
	found := profiles + perName*names + perField*(inferred+stated)
	// A remedy must also allow for the steps, which come once the table's width is known.
	steps := s.formatOptions.Shared.Schemas()*max(names, int64(len(s.table.Fields))) + stated
	err := s.options.Budget.CheckFiles(budget.Files{
		Count:   len(s.Files),
		Bytes:   int64(len(s.Files))*budget.BatchFile + found,
		Each:    budget.BatchFile + (found+perStep*steps)/inspected,
		InSteps: s.options.InSteps,
	})
	if err == nil {
		return nil
	}
	// Fewer files at a time would not help a table of too many columns.
	_, tooWide := s.options.Budget.ForTable(int(names))
	return cmp.Or(tooWide, err)
}

// Memory estimates what describes the files and their columns, once they are bound to a table of so
// many leaves. The first file's is a part of what any job needs.
func (s *Set) Memory(leaves int) budget.Files {
	count := len(s.Files)
	if count < 2 {
		return budget.Files{Count: count}
	}
	bytes, _, _ := s.formatOptions.Shared.Memory()
	seen := map[*shape]bool{s.Files[0].shape: true}
	for _, f := range s.Files {
		bytes += budget.BatchFile
		if !seen[f.shape] {
			bytes += perField*int64(f.own.leaves) + perStep*int64(leaves)
		}
		seen[f.shape] = true
	}
	return budget.Files{Count: count, Bytes: bytes, Each: bytes / int64(count), InSteps: s.options.InSteps}
}
