package column

import (
	"encoding/binary"
	"io"
)

// A Buffer is a bufio.Writer or a bytes.Buffer.
type Buffer interface {
	io.Writer
	AvailableBuffer() []byte
}

// Store writes the vector in a form for temporary files, which may change between releases, and
// returns its size. It leaves a failure to the writer's Flush.
func (v *Vector) Store(w Buffer) (size int64) {
	entries := binary.AppendUvarint(w.AvailableBuffer(), uint64(len(v.Def)))
	for _, part := range [...][]byte{entries, v.Def, v.Rep, v.Values.data} {
		_, _ = w.Write(part)
		size += int64(len(part))
	}
	return size
}

// Load appends the rows that Store wrote for the same leaf, between two offsets.
func (v *Vector) Load(r io.ReaderAt, start, end int64) error {
	data, err := v.Values.readSpare(r, start, end)
	if err != nil {
		return err
	}
	return v.AppendStored(data)
}

// AppendStored appends the rows that Store wrote for the same leaf.
func (v *Vector) AppendStored(data []byte) error {
	lists := uint64(min(v.MaxRep, 1))
	entries, n := binary.Uvarint(data)
	if n <= 0 || entries > uint64(len(data)-n)>>lists {
		return io.ErrUnexpectedEOF
	}
	data = data[n:]
	levels := Vector{Def: data[:entries], Rep: data[entries:][:lists*entries]}
	v.AppendLevels(&levels)
	_, err := v.Values.AppendPlain(data[(1+lists)*entries:], Count(levels.Def, v.MaxDef))
	return err
}

// ReadPlain appends the n plain-encoded values that lie between two offsets.
func (v *Values) ReadPlain(r io.ReaderAt, start, end int64, n int) error {
	data, err := v.readSpare(r, start, end)
	if err == nil {
		_, err = v.AppendPlain(data, n)
	}
	return err
}

// readSpare reads into the capacity behind the values, so that a huge one needs no second buffer.
func (v *Values) readSpare(r io.ReaderAt, start, end int64) ([]byte, error) {
	v.data = grow(v.data, int(end-start)+slack)
	spare := v.data[len(v.data):][:end-start]
	_, err := r.ReadAt(spare, start)
	return spare, err
}
