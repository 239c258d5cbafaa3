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

// A listing holds the files and Delta tables that a search found.
type listing struct {
	ignored ignoreRules
	keeps   func(storage.Info) bool

	mu          sync.Mutex
	files       []storage.Info
	folders     []string        // matched at the current level
	deltaTables map[string]bool // by path
}

// search goes down level by level, so that it lists only folders that the glob can match.
// Of the files that it matches, it holds those that keeps accepts.
func search(
	ctx context.Context, from storage.Location, g glob, ignored ignoreRules, keeps func(storage.Info) bool,
) (*listing, error) {
	found := &listing{folders: []string{from.Path}, deltaTables: map[string]bool{}, ignored: ignored, keeps: keeps}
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
	found.files = sortByName(found.files, from.Path)
	return found, nil
}

func (l *listing) list(ctx context.Context, store storage.Store, dir string, g glob) error {
	opts := storage.ListOptions{
		Recursive: len(g) == 0 || g[0] == anyDepth,
		Skip: func(name string) bool {
			return name != deltaLog && (g.skips(finalName(name, true)) && g.skips(name) || l.ignored.takeName(name))
		},
	}
	for info, err := range store.List(ctx, dir, opts) {
		if err != nil {
			return err
		}
		l.add(dir, info, g)
	}
	return nil
}

func (l *listing) add(dir string, info storage.Info, g glob) {
	below := strings.TrimPrefix(info.Path[len(dir):], "/")
	names := strings.Split(below, "/")
	// An upload counts for the glob that will match it once it has its name.
	final := finalPath(below)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch log := slices.Index(names, deltaLog); {
	case log >= 0:
		l.deltaTables[path.Join(dir, path.Join(names[:log]...))] = true
	case info.IsDir && (g[0].selects(below, true) || g[0].selects(finalName(below, true), true)):
		l.folders = append(l.folders, info.Path)
	case !info.IsDir && (g.selects(names) || final != below && g.selects(strings.Split(final, "/"))) && l.keeps(info):
		if len(l.files) == cap(l.files) { // append would copy a long list five times over
			l.files = slices.Grow(l.files, len(l.files))
		}
		l.files = append(l.files, info)
	}
}

// tableAbove returns the Delta table that a file lies in.
func (l *listing) tableAbove(file string) (string, bool) {
	for dir := file; dir != "" && len(l.deltaTables) > 0; {
		dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]
		if l.deltaTables[dir] {
			return dir, true
		}
	}
	return "", false
}
