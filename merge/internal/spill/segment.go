package spill

import (
	"bufio"
	"encoding/binary"
	"fmt"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/pool"
)

// A segment is a batch: as vectors, packed in memory, or packed on disk.
//
// The packed form is the vectors and then their offsets. Kept in memory, the offsets of a wide
// table's many short segments would fill it.
type segment struct {
	batch  *column.Batch
	packed []byte
	// start is where the packed form is on disk, and offsets where in it the offsets are.
	start, offsets int64
	rows           int
	// content is the size of the rows alone, and bytes what holding them takes.
	content, bytes int64
}

func (s *segment) inMemory() bool { return s.batch != nil || s.packed != nil }

func (s *segment) free() {
	if s.batch != nil {
		s.batch.Free()
	}
	pool.Put(s.packed)
}

// pack writes the packed form and returns its size. It leaves a failure to the writer's Flush.
func (s *segment) pack(out *bufio.Writer) int64 {
	if s.batch == nil {
		_, _ = out.Write(s.packed)
		return int64(len(s.packed))
	}
	p := newPacker(out, len(s.batch.Vectors))
	for i := range s.batch.Vectors {
		p.add(&s.batch.Vectors[i])
	}
	s.offsets = p.size
	return p.finish()
}

// packedOverhead is about what a packed vector takes besides its rows.
const offsetSize, packedOverhead = 8, 11

// A packer writes the packed form. It leaves a failure to its buffer.
type packer struct {
	out     column.Buffer
	offsets []byte
	// size counts the vectors as they are written, and content as they were held.
	size, content int64
}

func newPacker(out column.Buffer, vectors int) *packer {
	offsets := pool.Get(offsetSize * (vectors + 1))[:0]
	return &packer{out: out, offsets: binary.LittleEndian.AppendUint64(offsets, 0)}
}

func (p *packer) add(v *column.Vector) {
	p.size += v.Store(p.out)
	p.content += int64(v.Size())
	p.offsets = binary.LittleEndian.AppendUint64(p.offsets, uint64(p.size))
}

// finish returns the size of all that was written.
func (p *packer) finish() int64 {
	defer pool.Put(p.offsets)
	_, _ = p.out.Write(p.offsets)
	return p.size + int64(len(p.offsets))
}

func twoOffsets(data []byte) (start, end int64) {
	return int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[offsetSize:]))
}

// read appends one leaf of a segment.
func (s *Store) read(dst *column.Vector, segment *segment, leaf int) error {
	if segment.batch != nil {
		dst.AppendVector(&segment.batch.Vectors[leaf])
		return nil
	}
	offsetsAt := segment.offsets + offsetSize*int64(leaf)
	if segment.packed != nil {
		start, end := twoOffsets(segment.packed[offsetsAt:])
		return dst.AppendStored(segment.packed[start:end])
	}
	var offsets [2 * offsetSize]byte
	_, err := s.in.readSmall(offsets[:], segment.start+offsetsAt)
	if err == nil {
		start, end := twoOffsets(offsets[:])
		err = dst.Load(s.in, segment.start+start, segment.start+end)
	}
	if err != nil {
		return fmt.Errorf("read spilled rows: %w", err)
	}
	return nil
}
