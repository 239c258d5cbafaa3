// Package console writes for people: safe text, colour, aligned columns and progress.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Style is an ANSI graphic rendition.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Stream is standard output or standard error. It keeps its first write error, and writes nothing after it.
type Stream struct {
	// Terminal says that a person is reading, Interactive that lines can be redrawn, and Color that colour is welcome.
	Terminal, Interactive, Color bool

	w   io.Writer
	err error
}

// NewStream finds out what a writer is connected to.
func NewStream(w io.Writer) *Stream {
	file, ok := w.(*os.File)
	s := &Stream{w: w, Terminal: ok && term.IsTerminal(int(file.Fd()))}
	s.Interactive = s.Terminal && os.Getenv("TERM") != "dumb"
	s.Color = s.Interactive && os.Getenv("NO_COLOR") == ""
	return s
}

func (s *Stream) Write(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.w.Write(p)
	}
	return n, s.err
}

// Err returns the first write error.
func (s *Stream) Err() error { return s.err }

// Printf writes formatted text. Text from data must be escaped first.
func (s *Stream) Printf(format string, args ...any) { fmt.Fprintf(s, format, args...) }

// Paint styles text, if the stream has colour.
func (s *Stream) Paint(style Style, text string) string {
	if !s.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Message writes an escaped message after a label. Further lines are indented, so that none can pass for a message.
func (s *Stream) Message(style Style, label, text string) {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	s.Printf("%s %s\n", s.Paint(style, label+":"), strings.Join(lines, "\n  "))
}

// SharesReader reports whether what is written to both streams shows up in one place.
func (s *Stream) SharesReader(other *Stream) bool {
	if s.Terminal && other.Terminal {
		return true
	}
	mine, theirs := s.stat(), other.stat()
	return mine != nil && theirs != nil && os.SameFile(mine, theirs)
}

func (s *Stream) stat() os.FileInfo {
	if file, ok := s.w.(*os.File); ok {
		info, _ := file.Stat()
		return info
	}
	return nil
}

// Columns returns the terminal's width, or 80.
func (s *Stream) Columns() int {
	if file, ok := s.w.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
	}
	return 80
}
