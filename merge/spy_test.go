package merge_test

import (
	"context"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/storage"
)

// A spy counts what is read of the table's data files, and lets a test act just before the first commit.
type spy struct {
	storage.Store
	beforeCommit func()

	mu    sync.Mutex
	reads map[string]int64
}

func (f *fixture) spied() (*fixture, *spy) {
	s := &spy{Store: f.Through, reads: map[string]int64{}}
	return f.via(s), s
}

// interrupted returns a fixture whose first commit comes after what the function does.
func (f *fixture) interrupted(meanwhile func()) *fixture {
	spied, s := f.spied()
	s.beforeCommit = mergetest.Once(f.T, "commit", meanwhile)
	return spied
}

func (s *spy) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	if s.beforeCommit != nil && strings.Contains(path, "_delta_log/") {
		s.beforeCommit()
	}
	return s.Store.PutIfAbsent(ctx, path, data)
}

func (s *spy) Open(ctx context.Context, file storage.Info) (storage.Reader, error) {
	reader, err := s.Store.Open(ctx, file)
	if err != nil || !strings.HasPrefix(file.Path, "table/") || strings.Contains(file.Path, "_delta_log/") {
		return reader, err
	}
	s.count(file.Path, 0)
	return spiedReader{reader, s, file.Path}, nil
}

func (s *spy) count(path string, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads[path] += int64(bytes)
}

func (s *spy) bytesRead() (total int64) {
	for _, bytes := range s.reads {
		total += bytes
	}
	return total
}

type spiedReader struct {
	storage.Reader
	spy  *spy
	path string
}

func (r spiedReader) ReadAt(p []byte, offset int64) (int, error) {
	r.spy.count(r.path, len(p))
	return r.Reader.ReadAt(p, offset)
}
