package local

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/lakemerge/lakemerge/storage"
)

// List follows symbolic links. It leaves out unfinished files, special files and broken links.
func (s *store) List(ctx context.Context, dir string, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		resolved, err := canonical(nativePath(dir))
		if err != nil {
			yield(storage.Info{}, explain("list", nativePath(dir), err))
			return
		}
		w := walk{ctx: ctx, opts: opts, yield: yield, root: resolved, followed: map[string]bool{}}
		if err := w.folder(dir, resolved); err != nil && !errors.Is(err, errStopped) {
			yield(storage.Info{}, err)
		}
	}
}

var errStopped = errors.New("the caller ended the listing")

type walk struct {
	ctx      context.Context
	opts     storage.ListOptions
	yield    func(storage.Info, error) bool
	root     string
	followed map[string]bool // folders entered through a link
}

type entry struct {
	path     string // in the store, as listed
	resolved string // native, without links
	order    string
	isDir    bool
	isLink   bool
	stat     fs.FileInfo
	statErr  error
}

// statsAhead is how many entries are described at a time, so that a caller who wants only the first
// few pays for no more.
const statsAhead = 256

// startStats describes the first entries on all cores, which on a network file system also hides
// the round trips.
func startStats(workers *sync.WaitGroup, entries []entry) {
	const minPerWorker = 64
	entries = entries[:min(len(entries), statsAhead)]
	for part := range slices.Chunk(entries, max(len(entries)/runtime.GOMAXPROCS(0), minPerWorker)) {
		workers.Go(func() {
			for i := range part {
				part[i].stat, part[i].statErr = os.Stat(part[i].resolved)
			}
		})
	}
}

func (w *walk) folder(dir, resolved string) error {
	entries, err := w.entries(dir, resolved)
	if err != nil {
		return explain("list", nativePath(dir), err)
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	startStats(&workers, entries)
	for i := range entries {
		if i%statsAhead == 0 { // the next are described while the caller takes these
			workers.Wait()
			startStats(&workers, entries[min(i+statsAhead, len(entries)):])
		}
		e := entries[i]
		entries[i] = entry{} // a folder may have hundreds of thousands
		switch {
		case !e.isDir || !w.opts.Recursive:
			err = w.emit(e)
		case !e.isLink || w.follow(e.resolved, resolved):
			err = w.folder(e.path, e.resolved)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow enters a linked folder once, and never one that holds the link or the listed folder.
func (w *walk) follow(target, from string) bool {
	prefix := strings.TrimSuffix(target, separator) + separator
	isAncestor := strings.HasPrefix(from+separator, prefix) ||
		strings.HasPrefix(w.root+separator, prefix)
	if w.followed[target] || isAncestor {
		return false
	}
	w.followed[target] = true
	return true
}

func (w *walk) emit(e entry) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	stat, err := e.stat, e.statErr
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return explain("list", nativePath(e.path), err)
	}
	if !stat.IsDir() && !stat.Mode().IsRegular() {
		return nil
	}
	info := describe(e.path, stat)
	info.Unfinished = !info.IsDir && isTemporary(filepath.Base(e.path))
	if target := storePath(e.resolved); target != e.path {
		info.Target = target
	}
	if !w.yield(info, nil) {
		return errStopped
	}
	return nil
}

// entries returns what the options keep of a folder, in the order that puts whole paths in byte
// order.
func (w *walk) entries(dir, resolved string) ([]entry, error) {
	if err := w.ctx.Err(); err != nil {
		return nil, err
	}
	found, err := readFolder(resolved)
	if err != nil {
		return nil, err
	}
	prefix := strings.TrimPrefix(dir+"/", "/")
	nativePrefix := strings.TrimSuffix(resolved, separator) + separator
	entries := make([]entry, 0, len(found))
	for _, f := range found {
		if isTemporary(f.Name()) && !w.opts.Unfinished || (w.opts.Skip != nil && w.opts.Skip(f.Name())) {
			continue
		}
		e := entry{path: prefix + f.Name(), resolved: nativePrefix + f.Name(), isDir: f.IsDir()}
		if f.Type()&fs.ModeSymlink != 0 {
			err := e.resolveLink()
			if isBrokenLink(err) {
				continue
			}
			if err != nil {
				return nil, err
			}
		}
		e.order = e.path
		if e.isDir && w.opts.Recursive {
			e.order += "/"
		}
		if e.order > w.opts.After || (e.order != e.path && strings.HasPrefix(w.opts.After, e.order)) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.order, b.order) })
	return entries, nil
}

// readFolder takes a folder that does not exist, or was just removed, as empty.
func readFolder(name string) ([]fs.DirEntry, error) {
	if stat, err := os.Stat(name); err == nil && !stat.IsDir() {
		return nil, syscall.ENOTDIR
	}
	var found []fs.DirEntry
	folder, err := os.Open(name)
	if err == nil {
		defer folder.Close()
		found, err = folder.ReadDir(-1) // unlike os.ReadDir, it does not sort
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return found, err
}

func (e *entry) resolveLink() error {
	stat, err := os.Stat(e.resolved)
	if err != nil {
		return err
	}
	e.isLink, e.isDir = true, stat.IsDir()
	e.resolved, err = filepath.EvalSymlinks(e.resolved)
	return err
}

func isBrokenLink(err error) bool {
	return errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, syscall.ELOOP) ||
		errors.Is(err, syscall.ENOTDIR)
}
