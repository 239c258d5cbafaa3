// Package stream turns a stored file into UTF-8 and cuts that into chunks of whole records, to be parsed in parallel.
package stream

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz/lzma"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	// maxWindow is as the zstd command has it, and twice what xz -9 needs.
	maxWindow = 128 << 20
	// bzip2Block is more than a compressed block takes, of which none can be read without the rest.
	bzip2Block = 1 << 20
	// smallestRead spares the file the little reads of decoders. A chunk is read straight into its buffer.
	smallestRead = 64 << 10
)

// A source gives a file's bytes without their compression. It keeps a storage fault apart from damage.
type source struct {
	name    string
	stored  storedReader
	plain   io.Reader
	codec   string
	release func()
}

// storedReader remembers its error, which a decompressor may pass on as one of its own.
type storedReader struct {
	io.Reader
	err error
}

func (r *storedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is a broken connection
		r.err = err
	}
	return n, err
}

func openSource(name string, file io.Reader, size int64) (*source, error) {
	s := &source{name: name, stored: storedReader{Reader: file}, release: func() {}}
	buffered := bufio.NewReaderSize(&s.stored, int(min(max(size, 4<<10), smallestRead)))
	if err := s.decompress(buffered); err != nil || s.stored.err != nil {
		s.release()
		return nil, s.explain(err)
	}
	return s, nil
}

// Unpack copies a file's bytes without their compression.
func Unpack(to io.Writer, name string, file io.Reader, size int64) error {
	s, err := openSource(name, file, size)
	if err != nil {
		return err
	}
	defer s.release()
	_, err = io.Copy(to, s)
	return err
}

func (s *source) decompress(buffered *bufio.Reader) error {
	magic, _ := buffered.Peek(magicSize) // the stored reader keeps the error
	s.codec = codecOf(magic)
	switch s.codec {
	case "gzip":
		reader, err := gzip.NewReader(buffered)
		s.plain = reader
		return err
	case "zstd":
		reader, err := zstd.NewReader(buffered,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err == nil {
			s.plain, s.release = reader, reader.Close
		}
		return err
	case "bzip2":
		s.plain = bzip2.NewReader(buffered)
		return nil
	case "xz":
		reader, err := newXzReader(buffered)
		s.plain = reader
		return err
	}
	s.plain = buffered
	return nil
}

const magicSize = 10

// bzip2Magic includes the mark of the first block, or of the end, since a text may start with BZh.
var bzip2Magic = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// HeadSize returns how much of a file it takes to unpack the start of its text, given its head.
func HeadSize(head []byte) int {
	if codecOf(head) == "bzip2" {
		return max(len(head), bzip2Block)
	}
	return len(head)
}

// IsCompressed reports whether a file that starts with the head is.
func IsCompressed(head []byte) bool { return codecOf(head) != "" }

func codecOf(magic []byte) string {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")),
		len(magic) >= 4 && magic[0]&0xf0 == 0x50 && string(magic[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return "zstd"
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		return "xz"
	case bzip2Magic.Match(magic):
		return "bzip2"
	}
	return ""
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.plain.Read(p)
	if err != nil && (s.stored.err != nil || !errors.Is(err, io.EOF)) {
		err = s.explain(err)
	}
	return n, err
}

func (s *source) explain(err error) error {
	if fault.IsAny(s.stored.err, fault.ErrBadData, fault.ErrRejected) { // it is made of another format
		return s.stored.err
	}
	if s.stored.err != nil {
		return fmt.Errorf("read %s: %w", s.name, s.stored.err)
	}
	if _, ok := errors.AsType[*lzma.ErrDictSize](err); ok {
		return fault.BadData("%s: its xz dictionary is larger than the limit of %d MiB; "+
			"unpack it, or compress it with xz -9 or less", s.name, maxWindow>>20)
	}
	return fault.Unreadable("%s: its %s data is cut short or damaged (%s); get the file again",
		s.name, s.codec, err.Error())
}
