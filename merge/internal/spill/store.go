// Package spill keeps rows in buckets, in memory while they fit and else in temporary files.
package spill

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	largestCache = 16 << 20
	// listedSegment is what a segment on disk still takes in memory, with a list's spare capacity.
	listedSegment = 90
)

// A Store shares one memory limit and its temporary files among its buckets.
// It is safe for concurrent use.
type Store struct {
	limit int64
	// mostSegments bounds those on disk.
	mostSegments int

	mu       sync.Mutex
	held     int64
	resident map[*Bucket]struct{}
	disk     *disk
	in       *blockCache
}

// NewStore returns a store that holds about limit bytes in memory, and the rest in dir.
// The caller closes it.
func NewStore(limit int64, dir string) *Store {
	const leastList = 48 << 20
	return &Store{
		limit: limit, mostSegments: int(max(limit, leastList) / listedSegment),
		disk: &disk{dir: dir, leastVolume: limit}, resident: map[*Bucket]struct{}{},
	}
}

// Close removes the temporary files.
func (s *Store) Close() { s.disk.close() }

// Spilled returns the bytes that have gone to disk.
func (s *Store) Spilled() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disk.written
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
	if s.disk.segments > s.mostSegments {
		return fault.Usage("the rows under --temp-dir are too many to keep track of within --memory; " +
			"pass twice the --memory, and at least 512MiB")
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
	if s.in == nil {
		s.in = newBlockCache(s.disk, min(max(s.limit/4, smallSegment), largestCache))
	}
	segment.start, err = s.disk.append(segment.pack)
	if err != nil {
		return err
	}
	segment.batch, segment.packed = nil, nil
	return nil
}
