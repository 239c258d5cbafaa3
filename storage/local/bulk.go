package local

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	// blockSize is how much of a large file goes to the disk at a time.
	blockSize      = 1 << 20
	blocksInFlight = 6
	// syncEvery lets a disk empty its own cache while a file is written, and not all at its end.
	syncEvery = 32 * blockSize
	// alignment is what direct writes need of their memory, offset and length, on any disk.
	alignment = 4096
)

type block = [blockSize]byte

var blockPool = sync.Pool{New: func() any {
	room := make([]byte, blockSize+alignment)
	return (*block)(room[-uintptr(unsafe.Pointer(&room[0]))%alignment:])
}}

// A bulkWriter writes a file in blocks, a few at a time while the next fills. Where the system
// allows it they bypass the page cache: the file is synced before it counts and is not read again,
// so a copy in the cache would only cost time and memory.
type bulkWriter struct {
	file    *os.File
	filling *block
	filled  int
	offset  int64
	direct  atomic.Bool
	// pending yields the results of the blocks in flight, oldest first.
	pending []chan error
}

func (b *bulkWriter) write(p []byte) error {
	for len(p) > 0 {
		if b.filling == nil {
			b.filling = blockPool.Get().(*block)
		}
		n := copy(b.filling[b.filled:], p)
		b.filled += n
		p = p[n:]
		if b.filled < blockSize {
			break
		}
		if err := b.waitUntil(blocksInFlight - 1); err != nil {
			return err
		}
		if b.offset == 0 {
			b.direct.Store(setDirect(b.file, true))
		}
		full, offset := b.filling, b.offset
		done := make(chan error, 1)
		b.pending = append(b.pending, done)
		b.filling, b.filled = nil, 0
		b.offset += blockSize
		go func() {
			defer blockPool.Put(full)
			done <- b.writeAt(full[:], offset)
		}()
	}
	return nil
}

func (b *bulkWriter) writeAt(data []byte, offset int64) error {
	_, err := b.file.WriteAt(data, offset)
	// Some file systems accept the flag and then refuse the write.
	if errors.Is(err, syscall.EINVAL) && setDirect(b.file, false) {
		b.direct.Store(false)
		_, err = b.file.WriteAt(data, offset)
	}
	switch {
	case err != nil:
		return err
	case !b.direct.Load():
		startWriteBack(b.file, offset, blockSize)
	case (offset+blockSize)%syncEvery == 0:
		return b.file.Sync() // its failure counts, since a later sync would not report it again
	}
	return nil
}

// waitUntil waits until only so many blocks are in flight.
func (b *bulkWriter) waitUntil(left int) (err error) {
	for ; len(b.pending) > left; b.pending = b.pending[1:] {
		err = cmp.Or(err, <-b.pending[0])
	}
	return err
}

// flush writes the last, partial block. Nothing may be written after it.
func (b *bulkWriter) flush() error {
	defer b.release()
	if err := b.waitUntil(0); err != nil {
		return err
	}
	if b.filled == 0 {
		return nil
	}
	if b.direct.Load() {
		setDirect(b.file, false)
	}
	_, err := b.file.WriteAt(b.filling[:b.filled], b.offset)
	return err
}

// release waits for the blocks in flight, and drops what is not written.
func (b *bulkWriter) release() {
	_ = b.waitUntil(0) // flush reports a failure, if the file is wanted
	if b.filling != nil {
		blockPool.Put(b.filling)
	}
	b.filling, b.filled = nil, 0
}
