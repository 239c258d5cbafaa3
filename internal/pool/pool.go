// Package pool recycles the byte buffers of pages, chunks and vectors.
package pool

import (
	"math/bits"
	"sync"
)

// Padding is the spare capacity behind every buffer, which vectorised decoders may read.
const Padding = 64

const (
	// Smallest is the size below which a buffer is not worth keeping.
	Smallest = 512
	// largest is the size above which a spare buffer costs a memory budget more than it saves time.
	largest = 20 << 20
	// Four classes to each doubling waste at most a fifth of a buffer.
	stepBits = 2
)

var classes [64 << stepBits]sync.Pool

// class returns the index and the capacity of the smallest class that holds size bytes.
func class(size int) (index, capacity int) {
	size = max(size, Smallest)
	shift := bits.Len(uint(size-1)) - 1 - stepBits
	steps := (size-1)>>shift + 1
	return shift<<stepBits + steps, steps << shift
}

// Get returns a buffer of the given length, with undefined content.
func Get(size int) []byte {
	index, capacity := class(size + Padding)
	if buffer, ok := classes[index].Get().(*[]byte); ok {
		return (*buffer)[:size]
	}
	if capacity >= giant {
		return makeGiant(size, capacity)
	}
	return make([]byte, size, capacity)
}

// Put takes back a buffer that nothing refers to any more.
func Put(buffer []byte) {
	if index, capacity := class(cap(buffer)); capacity == cap(buffer) && capacity <= largest {
		classes[index].Put(new(buffer))
	}
}

// Resize returns a buffer of the given length, with undefined content, in exchange for another.
func Resize(buffer []byte, size int) []byte {
	if cap(buffer) >= size+Padding {
		return buffer[:size]
	}
	Put(buffer)
	return Get(size)
}
