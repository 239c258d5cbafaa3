package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// Findings are the files and rows that an attempt found bad when it was too late to go on without
// them. The next attempt sets them aside. The zero value has none.
type Findings struct {
	files map[content]error
	// rows holds errors whose Row is an Index, in no order.
	rows map[content][]column.ValueError
}

// A content is one version of a file. Nothing that was found in it holds for another.
type content struct {
	uri, version string
	size         int64
}

func contentOf(f discover.File) content { return content{f.URI, f.Info.Version, f.Info.Size} }

// A FindingsError is a failure that a load with a quarantine gets past by starting again.
type FindingsError struct {
	First    error
	Findings Findings
}

func (e *FindingsError) Error() string { return e.First.Error() }
func (e *FindingsError) Unwrap() error { return e.First }

// Add takes in other findings. It may not run beside a load that has been given these.
func (f *Findings) Add(more Findings) {
	if f.files == nil {
		*f = Findings{map[content]error{}, map[content][]column.ValueError{}}
	}
	maps.Copy(f.files, more.files)
	for id, rows := range more.rows {
		f.rows[id] = append(f.rows[id], rows...)
	}
}

// Has reports whether others add nothing, so that to start again with them would be in vain.
func (f *Findings) Has(others Findings) bool {
	for id := range others.files {
		if f.files[id] == nil {
			return false
		}
	}
	return len(others.rows) == 0
}

// AddRow takes in the row of a file that has an Index.
func (f *Findings) AddRow(file *File, index int64, bad column.ValueError) {
	bad.Row = index
	f.Add(Findings{rows: map[content][]column.ValueError{contentOf(file.File): {bad}}})
}

// Unreadable returns why a file cannot be read, or nil.
func (f *Findings) Unreadable(file discover.File) error { return f.files[contentOf(file)] }

// rowsOf returns the bad rows of a file, in order.
func (f *Findings) rowsOf(file *File) []column.ValueError {
	byRow := func(a, b column.ValueError) int { return cmp.Compare(a.Row, b.Row) }
	return slices.SortedFunc(slices.Values(f.rows[contentOf(file.File)]), byRow)
}

// WithOtherUnreadable takes the failure of loading the rows. If that is one more file whose damage
// shows only then, it reads all the files to add their like, or each would cost a new start.
func (s *Set) WithOtherUnreadable(ctx context.Context, failure error) error {
	first, ok := errors.AsType[*FindingsError](failure)
	if !ok || len(first.Findings.files) == 0 || len(s.options.Findings.files) == 0 {
		return failure
	}
	// The next attempt meets any other failure in its turn.
	_ = s.Each(ctx, func(int64) {}, func(o *Open) error {
		defer o.Close()
		err := o.Read(ctx, func(*Rows) error { return nil }, func(format.BadRow) error { return nil })
		if found, ok := errors.AsType[*FindingsError](err); ok {
			first.Findings.Add(found.Findings)
			return nil
		}
		return err
	})
	return failure
}

// inspectEach is flow.Each over files. With a quarantine it goes on after one that is unreadable,
// so that a single new start does for all of them.
func (s *Set) inspectEach(ctx context.Context, files, workers int, inspect func(i int) error) error {
	var mu sync.Mutex
	var all FindingsError
	err := flow.Each(ctx, files, workers, func(i int) error {
		err := inspect(i)
		found, ok := errors.AsType[*FindingsError](err)
		if !ok || !s.options.Quarantines {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		all.First = cmp.Or(all.First, found.First)
		all.Findings.Add(found.Findings)
		return nil
	})
	if all.First != nil {
		return &all
	}
	return err
}
