package object

import (
	"io"
	"sync"
)

const blockSize = 256 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// A part gathers the body of one request in pooled blocks, so that a small file takes
// little memory and a growing one is never copied.
type part struct {
	blocks []*[blockSize]byte
	size   int64
	sum    uint64
}

func (p *part) append(data []byte) {
	for len(data) > 0 {
		if p.size%blockSize == 0 {
			p.blocks = append(p.blocks, blocks.Get().(*[blockSize]byte))
		}
		n := copy(p.blocks[len(p.blocks)-1][p.size%blockSize:], data)
		data, p.size = data[n:], p.size+int64(n)
	}
}

// ReadAt serves a section reader, which keeps within the size.
func (p *part) ReadAt(dst []byte, off int64) (int, error) {
	for n := 0; n < len(dst); {
		at := off + int64(n)
		n += copy(dst[n:], p.blocks[at/blockSize][at%blockSize:])
	}
	return len(dst), nil
}

func (p *part) payload() Payload { return Payload{new(*p), p.size, p.sum} }

// release is for a part that the server has taken whole. After a failure the transport may still be reading it.
func (p *part) release() {
	for _, block := range p.blocks {
		blocks.Put(block)
	}
	p.blocks = nil
}

// A Payload is a request's body, which can be read again for each attempt.
type Payload struct {
	data io.ReaderAt
	Size int64
	// Sum is the service's checksum.
	Sum uint64
}

// Body returns a new reader of the whole payload.
func (p Payload) Body() io.ReadSeeker { return io.NewSectionReader(p.data, 0, p.Size) }
