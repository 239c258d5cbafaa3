package local

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	temporaryPrefix = ".lakemerge-"
	temporarySuffix = ".tmp"
	// createAttempts bounds the race against others that remove a folder while it is empty.
	createAttempts = 100
	// maxRemembered bounds the memory of a process that lives long. Forgetting only costs a sync or
	// leaves an empty folder.
	maxRemembered = 1 << 17
)

func isTemporary(name string) bool {
	return strings.HasPrefix(name, temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

// folders makes folders on demand and removes them once they are empty again, so that
// a failed run leaves none behind. That is safe among processes: the system removes
// only an empty folder, and a writer that loses its folder before its file is in it starts over.
type folders struct {
	mu     sync.Mutex
	states map[string]folderState
}

type folderState uint8

const (
	created folderState = 1 << iota // by this process
	durable                         // its name is synced in its parent
)

func (f *folders) has(dir string, state folderState) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.states[dir]&state != 0
}

func (f *folders) mark(dir string, set, unset folderState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.states == nil || len(f.states) >= maxRemembered {
		f.states = map[string]folderState{}
	}
	f.states[dir] = f.states[dir]&^unset | set
}

// createTemporary opens a new hidden file in dir, which it creates if need be.
func (f *folders) createTemporary(dir string) (*os.File, error) {
	name := filepath.Join(dir, temporaryPrefix+rand.Text()+temporarySuffix)
	for range createAttempts {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = f.create(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, errNoFolder
}

func (f *folders) create(dir string) error {
	err := f.mkdir(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := f.create(parent); err != nil {
		return err
	}
	return f.mkdir(dir)
}

func (f *folders) mkdir(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		f.mark(dir, created, durable)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// sync makes the names in dir durable, and the path that leads to it. That includes
// folders made by others, since a racing process may not have synced them yet.
func (f *folders) sync(dir string) error {
	if err := syncFolder(dir); err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if f.has(dir, durable) {
			continue
		}
		err := syncFolder(filepath.Dir(dir))
		outOfReach := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
		if err != nil && !outOfReach {
			return err
		}
		f.mark(dir, durable, 0)
	}
	return nil
}

// prune removes dir and the folders above it, as far as they are empty and were made here.
func (f *folders) prune(dir string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if f.has(dir, created) && f.remove(dir) {
			continue
		}
		if _, err := os.Lstat(dir); err == nil {
			return
		}
	}
}

// remove reports whether dir was empty, and is now gone.
func (f *folders) remove(dir string) bool {
	if syscall.Rmdir(dir) != nil {
		return false
	}
	f.mark(dir, 0, created|durable)
	return true
}
