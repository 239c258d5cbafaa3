package s3

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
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
	crc    uint32
}

func (p *part) append(data []byte) {
	p.crc = crc32.Update(p.crc, crc32.IEEETable, data)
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

func (p *part) payload() payload { return payload{new(*p), p.size, p.crc} }

// release is for a part that the server has taken whole. After a failure the transport may still be reading it.
func (p *part) release() {
	for _, block := range p.blocks {
		blocks.Put(block)
	}
	p.blocks = nil
}

// A payload is a request's body, which can be read again for each attempt.
type payload struct {
	data io.ReaderAt
	size int64
	crc  uint32
}

func (p payload) body() io.Reader { return io.NewSectionReader(p.data, 0, p.size) }

func (p payload) checksum() *string {
	return new(base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, p.crc)))
}
