package zipfile

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/pool"
	"github.com/lakemerge/lakemerge/internal/scratch"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	methodBzip2 = 12
	// requestSize is how much of the archive is fetched at a time, and stepSize how much is unpacked.
	requestSize, stepSize = 2 << 20, 256 << 10
	// A member of up to smallSize bytes is unpacked in one step, and is not worth a file.
	smallSize = 64 << 10
)

var decompressors = map[uint16]func(io.Reader) io.Reader{
	zip.Store:   func(r io.Reader) io.Reader { return r },
	zip.Deflate: func(r io.Reader) io.Reader { return flate.NewReader(r) },
	methodBzip2: bzip2.NewReader,
}

// Open prepares the reading of a member that has passed Check.
func (a *Archive) Open(ctx context.Context, member storage.Info) (storage.Reader, error) {
	entry := a.entries[member.Path]
	if entry == nil {
		return nil, fs.ErrNotExist
	}
	r := &reader{archive: a, entry: entry}
	if entry.CompressedSize64 <= requestSize {
		stored, err := a.Store.Open(ctx, a.file)
		if err != nil {
			return nil, err
		}
		r.content.ReaderAt, r.release = stored, func() { _ = stored.Close() } // nothing was written
		return r, nil
	}
	stored, err := a.cache.Open(ctx, a.Store, a.file)
	if err != nil {
		return nil, err
	}
	r.content.ReaderAt, r.release = stored, stored.Close
	return r, nil
}

// A reader unpacks a member into a temporary file, or into memory if it is small, as far as it is
// read, since formats read in any order and more than once. The read that reaches the end checks the CRC.
type reader struct {
	archive *Archive
	entry   *entry
	release func()

	mu       sync.Mutex
	content  Content
	plain    io.Reader
	crc      hash.Hash32
	file     *scratch.File
	small    []byte
	unpacked int64
	err      error
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.unpack(offset + int64(len(p))); err != nil {
		return 0, err
	}
	if r.file == nil {
		return bytes.NewReader(r.small).ReadAt(p, offset)
	}
	return r.file.ReadAt(p, offset)
}

func (r *reader) unpack(end int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plain == nil && r.err == nil {
		r.err = r.start()
	}
	for r.err == nil && r.unpacked < min(end, int64(r.entry.UncompressedSize64)) {
		r.err = r.step()
	}
	return r.err
}

func (r *reader) start() error {
	packed, err := r.packed()
	if err != nil {
		return r.content.explain(err)
	}
	r.crc = crc32.NewIEEE()
	r.plain = io.TeeReader(decompressors[r.entry.Method](packed), r.crc)
	if r.entry.UncompressedSize64 > smallSize {
		r.file, err = scratch.Create(r.archive.budget.TempDir, "unzip")
	}
	return err
}

// packed returns the member's bytes as they are stored. One request has the header and a small member.
func (r *reader) packed() (io.Reader, error) {
	const (
		signature, headerSize       = "PK\x03\x04", 30
		nameLengthAt, extraLengthAt = 26, 28
		usualExtra                  = 256
	)
	start, end := r.entry.offset, r.archive.file.Size
	if start < 0 || start > end {
		return nil, zip.ErrFormat
	}
	size := int64(min(r.entry.CompressedSize64, uint64(end)))
	likely := min(int64(headerSize+len(r.entry.Name)+usualExtra)+size, end-start)
	if planner, ok := r.content.ReaderAt.(*fetch.Reader); ok {
		planner.Expect(fetch.Range{Start: start, End: start + likely})
	}
	rest := bufio.NewReaderSize(io.NewSectionReader(&r.content, start, end-start), int(min(likely, requestSize)))
	var header [headerSize]byte
	if _, err := io.ReadFull(rest, header[:]); err != nil {
		return nil, err
	}
	if string(header[:len(signature)]) != signature {
		return nil, zip.ErrFormat
	}
	length := func(at int) int { return int(binary.LittleEndian.Uint16(header[at:])) }
	_, err := rest.Discard(length(nameLengthAt) + length(extraLengthAt))
	return io.LimitReader(rest, size), err
}

func (r *reader) step() error {
	left := int64(r.entry.UncompressedSize64) - r.unpacked
	size := int(min(left, stepSize))
	buffer := pool.Get(size)[:size]
	defer pool.Put(buffer)
	if _, err := io.ReadFull(r.plain, buffer); err != nil {
		return r.content.explain(err)
	}
	if int64(size) == left && r.crc.Sum32() != r.entry.CRC32 {
		return r.content.explain(errors.New("the member's checksum is wrong"))
	}
	r.unpacked += int64(size)
	if r.file == nil {
		r.small = bytes.Clone(buffer)
		return nil
	}
	_, err := r.file.Write(buffer)
	return err
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file.Discard()
	r.err = fs.ErrClosed
	r.release()
	return nil
}
