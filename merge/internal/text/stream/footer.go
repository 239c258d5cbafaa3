package stream

import (
	"bytes"
	"io"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A footer holds back the last lines of a text. Blank lines after them do not count.
type footer struct {
	name  string
	text  io.Reader
	lines int
	limit Limit
	// held starts with the ready bytes, which are known to lie above the footer.
	buffer, held []byte
	ready        int
	err          error
}

// SkipFooter ends the text before its last lines. It must come before any reading.
func (r *Reader) SkipFooter(lines int) {
	if lines > 0 {
		r.footer = &footer{name: r.source.name, text: r.text, lines: lines, limit: r.Limit}
		r.text = r.footer
	}
}

// Footer returns the lines that SkipFooter left out, once the text has ended, and how many it was given.
func (r *Reader) Footer() (text string, lines int) {
	if r.footer == nil || !r.ended {
		return "", 0
	}
	return string(bytes.TrimSpace(r.footer.held)), r.footer.lines
}

func (f *footer) Read(p []byte) (int, error) {
	for f.ready == 0 {
		switch {
		case f.err != nil:
			return 0, f.err
		case len(f.held) > f.limit.Record:
			return 0, fault.BadData("%s: what --skip-footer %d must hold back is longer than the limit of %s",
				f.name, f.lines, f.limit)
		}
		f.readMore()
		f.ready = startOfLast(f.held, f.lines)
	}
	n := copy(p, f.held[:f.ready])
	f.held, f.ready = f.held[n:], f.ready-n
	return n, nil
}

// readMore takes more the more it holds, so that a long line is not searched over and over.
func (f *footer) readMore() {
	size := len(f.held) + min(max(len(f.held), 64<<10), 8<<20)
	f.buffer = slices.Grow(append(f.buffer[:0], f.held...), size-len(f.held))
	for len(f.buffer) < size && f.err == nil {
		var n int
		n, f.err = f.text.Read(f.buffer[len(f.buffer):size])
		f.buffer = f.buffer[:len(f.buffer)+n]
	}
	f.held = f.buffer
}

// startOfLast returns where the last lines of a text begin, or 0 if it has no more than those.
func startOfLast(text []byte, lines int) (start int) {
	text = bytes.TrimRight(text, " \t\r\n")
	for range lines {
		end := bytes.LastIndexAny(text, "\r\n")
		if end < 0 {
			return 0
		}
		start = end + 1
		if bytes.HasSuffix(text[:start], []byte("\r\n")) {
			end--
		}
		text = text[:end]
	}
	return start
}
