package stream

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding"
)

// A Reader gives a file as UTF-8, and counts its lines.
type Reader struct {
	// Line is the number of the line that the unread text starts in.
	Line int64
	// Limit may be set before any reading.
	Limit Limit

	source  *source
	text    io.Reader
	footer  *footer
	pending []byte
	ended   bool
	// expected guesses the length of the text, so that a small file needs no large buffer.
	expected int
}

// Open starts to read a file of about the given size. Its byte order mark outranks the named encoding.
func Open(name string, file io.Reader, size int64, named encoding.Encoding) (*Reader, error) {
	source, err := openSource(name, file, size)
	if err != nil {
		return nil, err
	}
	text := trimEndMark(decode(bufio.NewReader(source), named))
	expected := int(min(size, 1<<30)) + 1
	return &Reader{Line: 1, Limit: DefaultLimit, source: source, text: text, expected: expected}, nil
}

// Close releases the decompressor.
func (r *Reader) Close() { r.source.release() }

// Peek returns up to size bytes of unread text, and whether that is all. The text is valid until the next call.
// With an error it returns what came before.
func (r *Reader) Peek(size int) (text string, whole bool, err error) {
	r.pending, err = r.fill(r.pending, size)
	return View(r.pending[:min(size, len(r.pending))]), r.ended && len(r.pending) <= size, err
}

// Skip passes over text that Peek returned. It must not end between a CR and its LF.
func (r *Reader) Skip(size int) {
	r.Line += CountLines(View(r.pending[:size]))
	r.pending = r.pending[size:]
}

// fill reads until a buffer has the given size or the text ends.
func (r *Reader) fill(buffer []byte, size int) ([]byte, error) {
	for len(buffer) < size && !r.ended {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, min(size-len(buffer), max(r.expected, 3*len(buffer), 4<<10)))
		}
		n, err := r.text.Read(buffer[len(buffer):min(size, cap(buffer))])
		buffer = buffer[:len(buffer)+n]
		r.ended = err == io.EOF
		if err != nil && !r.ended {
			return buffer, err
		}
	}
	return buffer, nil
}

// View returns a text that shares the memory of some bytes.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// CountLines counts line ends: LF, CRLF and CR.
func CountLines(text string) int64 {
	count := int64(strings.Count(text, "\n"))
	for {
		at := strings.IndexByte(text, '\r')
		if at < 0 {
			return count
		}
		text = text[at+1:]
		if text == "" || text[0] != '\n' {
			count++
		}
	}
}
