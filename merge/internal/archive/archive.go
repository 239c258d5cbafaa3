// Package archive moves the files that a table holds out of the sources.
//
// A move keeps no state. A file is removed only once the archive is known to hold its bytes, and
// its place there depends on its path and content alone, so a rerun or a twin comes to the same one.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/merge/internal/batch"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/storage"
)

// mostFailures lets the other files move past a few that cannot, without trying each on a store that is down.
const mostFailures = 32

// A Result says what became of the files.
type Result struct {
	Moved int
	// Changed names those that stay because they have changed since they were read.
	Changed []string
}

// Run moves the files that a run has committed, and those of its batch that need no loading.
func Run(ctx context.Context, b *batch.Batch, committed []discover.File, log *job.Log) (Result, error) {
	files := discover.WholeFiles(distinct(b.WithSettled(committed)))
	if len(files) == 0 {
		return Result{}, nil
	}
	log.Begin("archiving", int64(len(files)))
	result, err := newMover(b.Spec).run(ctx, files, committed, log)
	if err == nil {
		return result, nil
	}
	// The cause is left out of the chain: any class but that of a retry would promise an unchanged table.
	return result, fmt.Errorf("the files are loaded, but not all are archived: %s; "+
		"run again, which moves the rest and loads nothing twice", err.Error())
}

func (m *mover) run(ctx context.Context, files, committed []discover.File, log *job.Log) (_ Result, err error) {
	switch {
	case m.spec.Feed.IsNumbered:
		if files, err = m.prepareMirror(ctx, files); err != nil {
			return Result{}, err
		}
	case m.spec.ReplacesRows():
		// A part that is still being written would be all that the next run finds.
		changed, err := m.findChanged(ctx, committed)
		if err != nil || len(changed) > 0 {
			return Result{Changed: changed}, err
		}
	}
	return m.moveAll(ctx, files, log)
}

func (m *mover) findChanged(ctx context.Context, files []discover.File) ([]string, error) {
	names := make([]string, len(files))
	err := flow.Each(ctx, len(files), m.spec.Budget.Requests(), func(i int) error {
		switch err := checkUnchanged(ctx, files[i].Stored()); {
		case errors.Is(err, errChanged):
			names[i] = files[i].Name
		case !errors.Is(err, errGone):
			return err
		}
		return nil
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

func distinct(files []discover.File) []discover.File {
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f discover.File) bool {
		isRepeat := seen[f.URI]
		seen[f.URI] = true
		return isRepeat
	})
}

func (m *mover) moveAll(ctx context.Context, files []discover.File, log *job.Log) (result Result, err error) {
	var (
		mu       sync.Mutex
		failures []error
	)
	err = flow.Each(ctx, len(files), m.spec.Budget.Requests(), func(i int) error {
		defer log.Advance(1)
		f := files[i]
		err := m.move(ctx, f)
		if fault.IsAny(err, fs.ErrNotExist, storage.ErrChanged) {
			err = explainLoss(ctx, f, err)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			result.Moved++
		case errors.Is(err, errGone):
		case errors.Is(err, errChanged):
			result.Changed = append(result.Changed, f.Name)
		default:
			failures = append(failures, fmt.Errorf("move %q: %w", f.Name, err))
		}
		if len(failures) >= mostFailures {
			return failures[0]
		}
		return nil
	})
	slices.Sort(result.Changed)
	if len(failures) > 0 {
		err = fmt.Errorf("%w%s", failures[0], fault.AndMore(len(failures)-1))
	}
	return result, err
}

// explainLoss tells a source that a twin has moved, or that has changed, from a fault of the archive.
func explainLoss(ctx context.Context, f discover.File, cause error) error {
	if err := checkUnchanged(ctx, f); err != nil {
		return err
	}
	return cause
}
