package spill

import (
	"io"
	"slices"
	"sync"
)

const blockSize, blocksInSet = 4 << 10, 8

// A blockCache serves the small reads of files that only grow. The leaves of a wide table are
// short and are read in order, so that one block spares many system calls.
type blockCache struct {
	file io.ReaderAt
	sets []blockSet
}

// A blockSet holds some of the blocks whose numbers leave the same remainder, the newest first.
type blockSet struct {
	sync.Mutex
	blocks [blocksInSet]block
}

type block struct {
	start int64
	data  []byte
}

func newBlockCache(file io.ReaderAt, bytes int64) *blockCache {
	// An odd number of sets spreads the segments of one size over all of them.
	return &blockCache{file: file, sets: make([]blockSet, bytes/(blockSize*blocksInSet)|1)}
}

func (c *blockCache) ReadAt(dst []byte, offset int64) (int, error) {
	if len(dst) >= blockSize/2 {
		return c.file.ReadAt(dst, offset)
	}
	return c.readSmall(dst, offset)
}

func (c *blockCache) readSmall(dst []byte, offset int64) (done int, _ error) {
	for done < len(dst) {
		n, err := c.readInBlock(dst[done:], offset+int64(done))
		if err != nil {
			return done, err
		}
		done += n
	}
	return done, nil
}

// readInBlock reads at least one byte, and at most to the end of its block.
func (c *blockCache) readInBlock(dst []byte, offset int64) (int, error) {
	set := &c.sets[offset/blockSize%int64(len(c.sets))]
	set.Lock()
	defer set.Unlock()
	for _, b := range set.blocks {
		if within := offset - b.start; within >= 0 && within < int64(len(b.data)) {
			return copy(dst, b.data[within:]), nil
		}
	}
	within, spare := offset%blockSize, set.blocks[blocksInSet-1].data
	data := slices.Grow(spare[:0], blockSize)[:blockSize]
	n, err := c.file.ReadAt(data, offset-within)
	copy(set.blocks[1:], set.blocks[:])
	set.blocks[0] = block{start: offset - within, data: data[:n]}
	if int64(n) <= within {
		return 0, err
	}
	return copy(dst, data[within:n]), nil
}
