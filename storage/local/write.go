package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lakemerge/lakemerge/storage"
)

func (s *store) Create(ctx context.Context, path string) (storage.Writer, error) {
	w, err := s.create(ctx, path)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *store) CreateIfAbsent(ctx context.Context, path string) (storage.Writer, error) {
	w, err := s.create(ctx, path)
	if err != nil {
		return nil, err
	}
	w.ifAbsent = true
	return w, nil
}

func (s *store) Put(ctx context.Context, path string, data []byte) error {
	return s.put(ctx, path, data, rename)
}

func (s *store) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	return s.put(ctx, path, data, link)
}

func (s *store) Delete(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	name := nativePath(path)
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return explain("delete", name, folderInTheWay(name, err))
	}
	s.folders.prune(filepath.Dir(name))
	return nil
}

func (s *store) RemoveIfEmpty(_ context.Context, dir string) bool {
	return s.folders.remove(nativePath(dir))
}

func (s *store) put(ctx context.Context, path string, data []byte, move func(from, to string) error) error {
	w, err := s.create(ctx, path)
	if err != nil {
		return err
	}
	// Once the file has its name others may rely on it, so a failure removes only the temporary one.
	defer w.discardTemporary()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return explain("write", w.name, w.publish(move))
}

// rename also removes the checksum that Hadoop keeps beside a local file, which would make Spark
// refuse the new content.
func rename(from, to string) error {
	_ = os.Remove(filepath.Join(filepath.Dir(to), "."+filepath.Base(to)+".crc")) // there seldom is one
	return folderInTheWay(to, os.Rename(from, to))
}

// link moves a file unless the name is taken.
func link(from, to string) error {
	err := os.Link(from, to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return errNoLinks
	}
	if err == nil {
		_ = os.Remove(from) // The write has landed, and a stray temporary file does no harm.
	}
	return folderInTheWay(to, err)
}

// folderInTheWay keeps a folder from passing for an existing file.
func folderInTheWay(name string, err error) error {
	if errors.Is(err, fs.ErrExist) {
		if stat, statErr := os.Stat(name); statErr == nil && stat.IsDir() {
			return syscall.EISDIR
		}
	}
	return err
}

func (s *store) create(ctx context.Context, path string) (*writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name := nativePath(path)
	file, err := s.folders.createTemporary(filepath.Dir(name))
	if err != nil {
		s.folders.prune(filepath.Dir(name))
		return nil, explain("write", name, err)
	}
	return &writer{
		ctx:     ctx,
		folders: &s.folders,
		path:    path,
		name:    name,
		file:    file,
		bulk:    bulkWriter{file: file},
	}, nil
}

// A writer fills a temporary file beside the final one.
type writer struct {
	ctx        context.Context
	folders    *folders
	path, name string
	file       *os.File
	ifAbsent   bool

	bulk            bulkWriter
	failed          error // a failed write left a hole, so the file can never be finished
	named, finished bool
}

func (w *writer) Write(p []byte) (int, error) {
	if err := cmp.Or(w.failed, w.ctx.Err()); err != nil {
		return 0, explain("write", w.name, err)
	}
	if w.failed = w.bulk.write(p); w.failed != nil {
		return 0, explain("write", w.name, w.failed)
	}
	return len(p), nil
}

func (w *writer) Finish() (storage.Info, error) {
	move := rename
	if w.ifAbsent {
		move = link
	}
	if err := w.publish(move); err != nil {
		return storage.Info{}, explain("write", w.name, err)
	}
	stat, err := os.Stat(w.name)
	if err != nil {
		return storage.Info{}, explain("write", w.name, err)
	}
	w.finished = true
	return describe(w.path, stat), nil
}

func (w *writer) publish(move func(from, to string) error) error {
	if err := cmp.Or(w.failed, w.ctx.Err()); err != nil {
		return err
	}
	if w.failed = w.bulk.flush(); w.failed != nil {
		return w.failed
	}
	// A sync is never tried twice: the second may succeed although the data is lost.
	if w.failed = w.file.Sync(); w.failed != nil {
		return w.failed
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	if err := move(w.file.Name(), w.name); err != nil {
		return err
	}
	w.named = true
	// If the folder is gone, another writer has already deleted the file, and nothing is left to
	// sync.
	if err := w.folders.sync(filepath.Dir(w.name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (w *writer) Abort() {
	if w.finished {
		return
	}
	if w.named && !w.ifAbsent {
		w.named = false
		_ = os.Remove(w.name)
	}
	w.discardTemporary()
}

func (w *writer) discardTemporary() {
	w.bulk.release()
	if w.named {
		return
	}
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
	w.folders.prune(filepath.Dir(w.name))
}
