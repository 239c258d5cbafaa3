package source

import (
	"cmp"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// flaws holds the values that a file's reader has met and Delta cannot hold, until their rows are dealt with.
type flaws struct {
	mu       sync.Mutex
	list     []column.Flaw
	isSorted bool
}

// add is safe for concurrent use.
func (f *flaws) add(flaw column.Flaw) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list, f.isSorted = append(f.list, flaw), false
}

// in returns the flaws of some rows, and forgets those of earlier ones.
func (f *flaws) in(p rowRange) []column.Flaw {
	if !f.isSorted {
		slices.SortFunc(f.list, func(a, b column.Flaw) int {
			return cmp.Or(cmp.Compare(a.Err.Row, b.Err.Row), cmp.Compare(a.Leaf, b.Leaf), cmp.Compare(a.Index, b.Index))
		})
		f.isSorted = true
	}
	byRow := func(flaw column.Flaw, row int64) int { return cmp.Compare(flaw.Err.Row, row) }
	from := func(row int64) int {
		at, _ := slices.BinarySearchFunc(f.list, row, byRow)
		return at
	}
	f.list = f.list[from(p.first):]
	return f.list[:from(p.first+int64(p.Rows))]
}

func hasFlaw(flaws []column.Flaw, leaf int) bool {
	return slices.ContainsFunc(flaws, func(f column.Flaw) bool { return f.Leaf == leaf })
}

// spellOut returns one row of a file's leaf as strings, with its flaws in the place of their stand-ins.
func spellOut(v column.Vector, t protocol.Type, leaf int, flaws []column.Flaw) column.Vector {
	texts := make([]string, v.Values.Len())
	for i := range texts {
		texts[i] = column.Format(t, &v.Values, i)
	}
	for _, f := range flaws {
		if f.Leaf == leaf {
			texts[f.Index] = f.Text()
		}
	}
	v.Values = column.NewValues(0)
	for _, text := range texts {
		v.Values.AppendString(text)
	}
	return v
}
