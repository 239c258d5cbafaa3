// Package spill keeps rows in buckets, in memory while they fit and else in a temporary file.
package spill

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/scratch"
)

const largestCache = 16 << 20

// A Store shares one memory limit and one temporary file among its buckets.
// It is safe for concurrent use.
type Store struct {
	limit int64
	dir   string

	mu       sync.Mutex
	held     int64
	resident map[*Bucket]struct{}
	file     *scratch.File
	size     int64
	out      *bufio.Writer
	in       *blockCache
}

// NewStore returns a store that holds about limit bytes in memory, and the rest in dir.
// The caller closes it.
func NewStore(limit int64, dir string) *Store {
	return &Store{limit: limit, dir: dir, resident: map[*Bucket]struct{}{}}
}

// Close removes the temporary file.
func (s *Store) Close() {
	s.file.Discard()
}

// Spilled returns the bytes that have gone to disk.
func (s *Store) Spilled() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

func (s *Store) account(b *Bucket, bytes int64) {
	s.held += bytes
	b.held += bytes
	if b.held > 0 {
		s.resident[b] = struct{}{}
	} else {
		delete(s.resident, b)
	}
}

// evict writes out the largest buckets, which makes the longest runs on disk.
func (s *Store) evict() error {
	if s.held <= s.limit {
		return nil
	}
	largestFirst := slices.SortedFunc(maps.Keys(s.resident), func(a, b *Bucket) int {
		return cmp.Compare(b.held, a.held)
	})
	for _, b := range largestFirst {
		// From the end, since a bucket is read from its start.
		for i := len(b.segments) - 1; i >= 0 && b.held > 0; i-- {
			if s.held <= s.limit*3/4 {
				return nil
			}
			if segment := &b.segments[i]; segment.inMemory() {
				if err := s.write(segment); err != nil {
					return fmt.Errorf("spill rows to disk (--temp-dir chooses where): %w", err)
				}
				s.account(b, -segment.bytes)
			}
		}
	}
	return nil
}

func (s *Store) write(segment *segment) (err error) {
	if s.file == nil {
		if s.file, err = scratch.Create(s.dir, "rows"); err != nil {
			return err
		}
		s.out = bufio.NewWriterSize(s.file, smallSegment)
		s.in = newBlockCache(s.file, min(max(s.limit/4, smallSegment), largestCache))
	}
	size := int64(len(segment.packed))
	if segment.batch == nil {
		_, _ = s.out.Write(segment.packed) // Flush has the failure
	} else {
		p := newPacker(s.out, len(segment.batch.Vectors))
		for i := range segment.batch.Vectors {
			p.add(&segment.batch.Vectors[i])
		}
		size, segment.offsets = p.finish(), p.size
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	segment.batch, segment.packed, segment.start = nil, nil, s.size
	s.size += size
	return nil
}
