package discover

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/storage"
)

const (
	deltaLog = "_delta_log"
	// listingsInFlight hides the round trips of a glob that matches many folders.
	listingsInFlight = 16
)

// findings is what a search met.
type findings struct {
	mu          sync.Mutex
	files       []storage.Info
	folders     []string        // matched at the current level
	deltaTables map[string]bool // by path
}

// search goes down level by level, so that it lists only folders that the glob can match.
func search(ctx context.Context, from storage.Location, g glob) (*findings, error) {
	found := &findings{folders: []string{from.Path}, deltaTables: map[string]bool{}}
	for level := 0; len(found.folders) > 0; level++ {
		rest, folders := g[level:], found.folders
		found.folders = nil
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(listingsInFlight)
		for _, dir := range folders {
			group.Go(func() error { return found.list(ctx, from.Store, dir, rest) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found.files, func(a, b storage.Info) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}

func (f *findings) list(ctx context.Context, store storage.Store, dir string, g glob) error {
	opts := storage.ListOptions{
		Recursive: len(g) == 0 || g[0] == nil,
		Skip:      func(name string) bool { return name != deltaLog && g.skips(name) },
	}
	for info, err := range store.List(ctx, dir, opts) {
		if err != nil {
			return err
		}
		f.note(dir, info, g)
	}
	return nil
}

func (f *findings) note(dir string, info storage.Info, g glob) {
	names := strings.Split(strings.TrimPrefix(info.Path[len(dir):], "/"), "/")
	f.mu.Lock()
	defer f.mu.Unlock()
	switch log := slices.Index(names, deltaLog); {
	case log >= 0:
		f.deltaTables[path.Join(dir, path.Join(names[:log]...))] = true
	case info.IsDir && g[0].selects(names[0], true):
		f.folders = append(f.folders, info.Path)
	case !info.IsDir && g.selects(names):
		if len(f.files) == cap(f.files) { // append would copy a long list five times over
			f.files = slices.Grow(f.files, len(f.files))
		}
		f.files = append(f.files, info)
	}
}

// tableAbove returns the Delta table that a file lies in.
func (f *findings) tableAbove(file string) (string, bool) {
	for dir := file; dir != "" && len(f.deltaTables) > 0; {
		dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]
		if f.deltaTables[dir] {
			return dir, true
		}
	}
	return "", false
}
