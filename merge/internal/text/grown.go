package text

import (
	"io"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// CountLines counts the lines in the first bytes of a file. isWhole says that the last one ends
// with them, or right after them.
func (s *Settings) CountLines(name string, file *io.SectionReader, bytes int64) (lines int64, isWhole bool, err error) {
	start, err := s.pass(name, io.NewSectionReader(file, 0, bytes), -1)
	if err != nil || start.length == 0 || isLineEnd(start.last) {
		return start.lineEnds, err == nil, err
	}
	further, err := s.pass(name, file, start.length+1)
	return start.lineEnds + 1, err == nil && isLineEnd(further.last), err
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// A textSpan describes the text that has been passed over.
type textSpan struct {
	length, lineEnds int64
	last             byte
}

// pass reads so much of a file's text, or with a negative length all.
func (s *Settings) pass(name string, file *io.SectionReader, length int64) (p textSpan, err error) {
	const step = 1 << 20
	r, err := stream.Open(name, file, file.Size(), s.encoding)
	if err != nil {
		return p, err
	}
	defer r.Close()
	for whole := false; !whole && p.length != length; {
		var text string
		if text, whole, err = r.Peek(step); err != nil {
			return p, err
		}
		if !whole {
			text = strings.TrimSuffix(text, "\r") // its LF may follow
		}
		if length >= 0 {
			text = text[:min(int64(len(text)), length-p.length)]
		}
		if text != "" {
			p.length, p.last = p.length+int64(len(text)), text[len(text)-1]
			r.Skip(len(text))
		}
	}
	p.lineEnds = r.Line - 1
	return p, nil
}
