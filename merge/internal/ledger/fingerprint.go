package ledger

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/pool"
	"github.com/lakemerge/lakemerge/storage"
)

// blockSize is part of the stored format.
const blockSize = 4 << 10

// A Fingerprint stands for a file's bytes. It adds up the hashes of their blocks, so that they may
// be read in any order. docs/internals/formats.md says why it is strong enough.
type Fingerprint struct {
	high, low uint64
	// head is of the first block alone, and rules out cheaply that a file starts with these bytes.
	head uint64
	// isCRC marks one of format 1, whose two CRCs are in low.
	isCRC bool
}

// add takes in whole blocks, of which the file's last may be short.
func (f *Fingerprint) add(data []byte, offset int64) {
	index := uint64(offset / blockSize)
	for block := range slices.Chunk(data, blockSize) {
		hash := xxh3.Hash128Seed(block, index)
		f.high, f.low = f.high+hash.Hi, f.low+hash.Lo
		if index == 0 {
			f.head = hash.Lo
		}
		index++
	}
}

// Sums are the fingerprints of the same bytes in each format.
type Sums struct{ Current, CRC Fingerprint }

// Match reports whether a recorded fingerprint is of these bytes.
func (s Sums) Match(recorded Fingerprint) bool { return recorded == s.Current || recorded == s.CRC }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Summer takes the fingerprints of what is written to it.
type Summer struct {
	size      int64
	blocks    Fingerprint
	rest      []byte
	high, low uint32
}

// Write implements io.Writer.
func (s *Summer) Write(p []byte) (int, error) {
	s.high, s.low = crc32.Update(s.high, crc32.IEEETable, p), crc32.Update(s.low, castagnoli, p)
	start := s.size - int64(len(s.rest))
	s.size += int64(len(p))
	s.rest = append(s.rest, p...)
	whole := len(s.rest) / blockSize * blockSize
	s.blocks.add(s.rest[:whole], start)
	s.rest = append(s.rest[:0], s.rest[whole:]...)
	return len(p), nil
}

// Sums returns those of all that has been written.
func (s *Summer) Sums() Sums {
	current := s.blocks
	current.add(s.rest, s.size-int64(len(s.rest)))
	return Sums{current, Fingerprint{low: uint64(s.high)<<32 | uint64(s.low), isCRC: true}}
}

// Match reports whether what has been written is a recorded content.
func (s *Summer) Match(c Content) bool { return s.size == c.Size && s.Sums().Match(c.Fingerprint) }

// SumStart reads the first size bytes of a file, and returns their fingerprints.
func SumStart(file *fetch.Reader, size int64) (Sums, error) {
	var s Summer
	file.Expect(fetch.Range{End: size})
	err := readRange(file, fetch.Range{End: size}, func(data []byte, _ int64) { _, _ = s.Write(data) })
	return s.Sums(), err
}

// StartsWith reports whether a file begins with the bytes of an entry, which are fewer than its own.
func StartsWith(file *fetch.Reader, e Entry) (bool, error) {
	if e.Size > blockSize && !e.Fingerprint.isCRC {
		first, err := SumStart(file, blockSize)
		if err != nil || first.Current.head != e.Fingerprint.head {
			return false, err
		}
	}
	sums, err := SumStart(file, e.Size)
	return sums.Match(e.Fingerprint), err
}

// readRange shows a range in pieces.
func readRange(file *fetch.Reader, r fetch.Range, see func(data []byte, offset int64)) error {
	buffer := pool.Get(int(min(r.End-r.Start, file.ReadSize())))
	defer pool.Put(buffer)
	for at := r.Start; at < r.End; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), r.End-at)]
		n, err := file.ReadAt(buffer, at)
		switch {
		case n == len(buffer):
			see(buffer, at)
		case errors.Is(err, io.EOF):
			return fmt.Errorf("fewer than the %d bytes listed: %w", file.Size(), storage.ErrChanged)
		default:
			return err
		}
	}
	return nil
}

// A Fingerprinter sums a file's bytes as they are fetched, so that a file that is loaded need not
// be read again. Reads may be concurrent, in any order, and may overlap.
type Fingerprinter struct {
	file     *fetch.Reader
	progress func(bytes int64)

	summing sync.RWMutex // held, shared, from claiming a range until its sum is in
	mu      sync.Mutex
	claimed []fetch.Range // in order, and never touching
	// partial holds the blocks that have come in part, by their offsets.
	partial map[int64]*partialBlock
	sum     Fingerprint
}

type partialBlock struct {
	data   []byte
	filled int
}

// NewFingerprinter watches a file that has not been read yet. progress hears of each byte once.
func NewFingerprinter(file *fetch.Reader, progress func(bytes int64)) *Fingerprinter {
	f := &Fingerprinter{file: file, progress: progress, partial: map[int64]*partialBlock{}}
	file.Watch(f.see)
	return f
}

// Gaps returns the ranges that have not been fetched yet.
func (f *Fingerprinter) Gaps() []fetch.Range {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fetch.Subtract([]fetch.Range{{End: f.file.Size()}}, f.claimed)
}

// Sum reads whatever has not been fetched yet, and returns the whole file's fingerprint.
func (f *Fingerprinter) Sum() (Fingerprint, error) {
	gaps := f.Gaps()
	f.file.Expect(slices.Clone(gaps)...)
	for _, gap := range gaps {
		if err := readRange(f.file, gap, f.see); err != nil {
			return Fingerprint{}, err
		}
	}
	f.summing.Lock()
	defer f.summing.Unlock()
	return f.sum, nil
}

func (f *Fingerprinter) see(data []byte, offset int64) {
	size := f.file.Size()
	seen := fetch.Range{Start: offset, End: min(offset+int64(len(data)), size)}
	if seen.Start >= seen.End {
		return
	}
	f.summing.RLock()
	defer f.summing.RUnlock()
	for _, fresh := range f.claim(seen) {
		// The whole blocks lie from first to last.
		first := min((fresh.Start+blockSize-1)/blockSize*blockSize, fresh.End)
		last := max(fresh.End/blockSize*blockSize, first)
		if fresh.End == size {
			last = size
		}
		var sum Fingerprint
		sum.add(data[first-offset:last-offset], first)
		f.mu.Lock()
		f.sum.high, f.sum.low, f.sum.head = f.sum.high+sum.high, f.sum.low+sum.low, f.sum.head+sum.head
		f.addPart(data[fresh.Start-offset:first-offset], fresh.Start)
		f.addPart(data[last-offset:fresh.End-offset], last)
		f.mu.Unlock()
		f.progress(fresh.End - fresh.Start)
	}
}

// addPart takes in some bytes of one block.
func (f *Fingerprinter) addPart(data []byte, offset int64) {
	if len(data) == 0 {
		return
	}
	start := offset / blockSize * blockSize
	block := f.partial[start]
	if block == nil {
		block = &partialBlock{data: pool.Get(int(min(blockSize, f.file.Size()-start)))}
		f.partial[start] = block
	}
	block.filled += copy(block.data[offset-start:], data)
	if block.filled == len(block.data) {
		f.sum.add(block.data, start)
		delete(f.partial, start)
		pool.Put(block.data)
	}
}

// claim returns the parts of a range that no one has claimed before.
func (f *Fingerprinter) claim(r fetch.Range) []fetch.Range {
	f.mu.Lock()
	defer f.mu.Unlock()
	first := sort.Search(len(f.claimed), func(i int) bool { return f.claimed[i].End >= r.Start })
	last, joined := first, r
	for ; last < len(f.claimed) && f.claimed[last].Start <= r.End; last++ {
		joined.Start = min(joined.Start, f.claimed[last].Start)
		joined.End = max(joined.End, f.claimed[last].End)
	}
	fresh := fetch.Subtract([]fetch.Range{r}, f.claimed[first:last])
	f.claimed = slices.Replace(f.claimed, first, last, joined)
	return fresh
}
