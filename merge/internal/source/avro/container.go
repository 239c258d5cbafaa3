package avro

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

const (
	magic    = "Obj\x01"
	syncSize = 16
	// maxMetadata bounds the header's keys and values, of which the schema is the largest.
	maxMetadata = 16 << 20
)

var (
	errCut      = errors.New("it ends early")
	errTooLarge = errors.New("a row expands past the limit")
)

// A File is a container whose header has been read. Its blocks follow one another from a stream.
type File struct {
	// Schema is the writer's.
	Schema *Schema

	options  *format.Options
	plan     *plan
	codec    codec
	calendar wire.Calendar
	sync     [syncSize]byte

	stored storedReader
	r      *bufio.Reader
	// awaitsSync says that the last block was a stream, so that its end is not yet checked.
	awaitsSync bool
}

// A storedReader marks its errors, which are not the file's fault. The first one stays, since
// a Peek would lose it.
type storedReader struct {
	r    io.Reader
	left int64
	err  error
}

// An outsideError is a failure of the store.
type outsideError struct{ error }

func (s *storedReader) Read(p []byte) (int, error) {
	if s.left == 0 || s.err != nil {
		return 0, cmp.Or(s.err, io.EOF)
	}
	n, err := s.r.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	switch {
	case err == nil, s.left == 0:
	case errors.Is(err, io.EOF):
		s.err = outsideError{errors.New("the file is shorter than when it was listed")}
	default:
		s.err = outsideError{err}
	}
	return n, s.err
}

// Open reads the header of a file of the given size.
func Open(content io.Reader, size int64, options *format.Options) (*File, error) {
	f := &File{options: options, stored: storedReader{r: content, left: size}}
	f.r = bufio.NewReaderSize(&f.stored, int(min(size, 32<<10)))
	metadata, err := f.readHeader()
	if err != nil {
		return nil, f.explain(err)
	}
	name := metadata["avro.codec"]
	f.codec = codecs[name]
	if f.codec == nil {
		return nil, fault.Unreadable("its codec, %s, is not one of Avro's; "+
			"write it with deflate, snappy, zstandard, bzip2 or xz", column.Quote(name))
	}
	if f.Schema, err = parseSchema([]byte(metadata["avro.schema"])); err != nil {
		return nil, f.explain(fmt.Errorf("its schema is not valid: %w", err))
	}
	note := func(key string) (string, bool) {
		value, found := metadata[key]
		return value, found
	}
	f.calendar = wire.CalendarOf(note, false)
	f.plan, err = newPlan(f.Schema)
	return f, err
}

func (f *File) unread() int64 { return f.stored.left + int64(f.r.Buffered()) }

func (f *File) readHeader() (metadata map[string]string, err error) {
	if head, err := f.r.Peek(len(magic)); err != nil {
		return nil, err
	} else if string(head) != magic {
		return nil, errors.New("it does not start as a container file does")
	}
	_, _ = f.r.Discard(len(magic)) // they are buffered
	if metadata, err = f.readMetadata(); err != nil {
		return nil, err
	}
	_, err = io.ReadFull(f.r, f.sync[:])
	return metadata, err
}

func (f *File) readMetadata() (map[string]string, error) {
	metadata, room := map[string]string{}, int64(maxMetadata)
	for {
		count, err := binary.ReadVarint(f.r)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(f.r) // the size in bytes
		}
		if err != nil || count == 0 {
			return metadata, err
		}
		for range count {
			key, err := f.readString(&room)
			if err != nil {
				return nil, err
			}
			if metadata[key], err = f.readString(&room); err != nil {
				return nil, err
			}
		}
	}
}

func (f *File) readString(room *int64) (string, error) {
	size, err := f.readSize()
	if err != nil {
		return "", err
	}
	const overhead = 32 // of an entry in a map
	*room -= size + overhead
	if *room < 0 {
		return "", fmt.Errorf("its header is larger than %d MiB", maxMetadata>>20)
	}
	var text strings.Builder
	_, err = io.CopyN(&text, f.r, size)
	return text.String(), err
}

// readSize reads a number of bytes that the file must still have.
func (f *File) readSize() (int64, error) {
	size, err := binary.ReadVarint(f.r)
	switch {
	case err != nil:
		return 0, err
	case size < 0:
		return 0, errLength
	case size > f.unread():
		return 0, errCut
	}
	return size, nil
}

// A block is some records, compressed together.
type block struct {
	rows, size int64
	// A block is held, or else too large for that. Its stream is valid until the next is read.
	held   []byte
	stream *bufio.Reader
}

// heldSize is the most that a block, stored or unpacked, and a batch take while they wait their turn.
func (f *File) heldSize() int64 { return max(min(f.options.Budget.Batch(), 8<<20), 256<<10) }

// nextBlock appends a block's bytes to a buffer, unless it is a stream. After the last it returns nil.
func (f *File) nextBlock(buffer *[]byte) (_ *block, err error) {
	if f.awaitsSync {
		if err := f.readSync(); err != nil {
			return nil, err
		}
	}
	if f.unread() == 0 {
		return nil, nil
	}
	b := &block{}
	if b.rows, err = binary.ReadVarint(f.r); err != nil {
		return nil, err
	}
	if b.rows < 0 {
		return nil, errLength
	}
	if b.size, err = f.readSize(); err != nil {
		return nil, err
	}
	if b.size > f.heldSize() {
		b.stream, f.awaitsSync = bufio.NewReaderSize(io.LimitReader(f.r, b.size), windowSize), true
		return b, nil
	}
	start, end := len(*buffer), len(*buffer)+int(b.size)
	*buffer = slices.Grow(*buffer, int(b.size))[:end]
	b.held = (*buffer)[start:end:end]
	if _, err := io.ReadFull(f.r, b.held); err != nil {
		return nil, err
	}
	return b, f.readSync()
}

func (f *File) readSync() error {
	f.awaitsSync = false
	var sync [syncSize]byte
	if _, err := io.ReadFull(f.r, sync[:]); err != nil {
		return err
	}
	if sync != f.sync {
		return errors.New("a block does not end with the file's sync marker")
	}
	return nil
}

// explain sorts out whose fault a failure of decoding is.
func (f *File) explain(err error) error {
	if outside, ok := errors.AsType[outsideError](err); ok {
		return outside.error
	}
	_, isTemporaryFile := errors.AsType[*fs.PathError](err)
	_, isValue := errors.AsType[*column.ValueError](err)
	switch {
	case err == nil, isTemporaryFile:
		return err
	case isValue:
		return fault.Mark(fault.ErrBadData, err)
	case errors.Is(err, errTooLarge):
		return format.TooLarge(fmt.Errorf("%w of %d MiB", err, f.options.Budget.Row()>>20))
	case fault.IsAny(err, io.EOF, io.ErrUnexpectedEOF):
		err = errCut
	}
	return fault.Unreadable("it is not readable as Avro: %s; write or copy the file again", err.Error())
}
