package stream

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	// maxNesting bounds the brackets that are open in a document.
	maxNesting = 10_000
	// maxKey is the most that is kept of a key. A longer one is on no path.
	maxKey = 4 << 10
	// maxNamedKeys is how many keys an error offers.
	maxNamedKeys = 8
)

// Unwrap reduces a text of JSON documents to the array that each has at a dotted path.
// Line ends stay, so that records keep their line numbers. It must come before any read.
func (r *Reader) Unwrap(path string) {
	r.text = &unwrapper{text: r.text, name: r.source.name, path: path, line: 1}
}

// An unwrapper follows quotes and brackets byte by byte, so that it holds nothing of a document.
// It leaves the syntax of the records to their parser.
type unwrapper struct {
	text       io.Reader
	name, path string
	err        error
	line       int64

	// open holds the closing bracket of each open one.
	open              []byte
	inString, escaped bool
	// trail has the open objects that lie on the path, the document first.
	trail []step
	// key is the last string in the innermost of them, as it is written.
	key []byte
	// rest is what is left of the path below the value that is due, if onPath.
	rest   string
	onPath bool
	// arrayDepth is the number of open brackets just inside the array of records, or 0 outside it.
	arrayDepth int

	// These describe the current document. keys lists its paths that lead elsewhere.
	documentLine int64
	found        bool
	keys         []string
}

// A step is an object on the way to the records.
type step struct {
	depth int
	rest  string
}

func (u *unwrapper) Read(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.text.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		inArray := u.arrayDepth > 0
		u.err = u.take(b)
		if u.err != nil {
			return len(kept), u.err
		}
		if inArray || u.arrayDepth > 0 || b == '\n' || b == '\r' {
			kept = append(kept, b)
		}
	}
	if err == io.EOF && len(u.open) > 0 { //nolint:errorlint // a wrapped EOF is a broken connection
		err = u.unreadable("the file ends inside a document; if it was cut short, get it again")
	}
	u.err = err
	return len(kept), err
}

func (u *unwrapper) take(b byte) error {
	switch {
	case u.inString:
		return u.takeQuoted(b)
	case b == '\n':
		u.line++
		return nil
	case b == ' ' || b == '\t' || b == '\r':
		return nil
	case len(u.trail) == 0:
		return u.takeBetweenDocuments(b)
	case u.onPath:
		if err := u.startValue(b); err != nil {
			return err
		}
	}
	switch b {
	case '"':
		u.inString, u.key = true, u.key[:0]
	case ':':
		u.matchKey()
	case '{', '[':
		return u.enter(b)
	case '}', ']':
		return u.leave(b)
	}
	return nil
}

func (u *unwrapper) takeQuoted(b byte) error {
	switch {
	case b == '\n':
		return u.unreadable("a string is not closed in its line")
	case b == '"' && !u.escaped:
		u.inString = false
	case u.arrayDepth == 0 && len(u.key) < maxKey:
		u.key = append(u.key, b)
	}
	u.escaped = b == '\\' && !u.escaped
	return nil
}

// takeBetweenDocuments allows one array around the documents, as when pages are saved together.
func (u *unwrapper) takeBetweenDocuments(b byte) error {
	switch isListed := len(u.open) > 0; {
	case b == '{':
		u.documentLine, u.found, u.keys = u.line, false, u.keys[:0]
		u.trail = append(u.trail, step{len(u.open) + 1, u.path})
		return u.enter(b)
	case b == '[' && !isListed:
		return u.enter(b)
	case b == ']' && isListed:
		u.open = u.open[:0]
		return nil
	case b == ',' && isListed:
		return nil
	}
	return u.unreadable("there is %q where a JSON object is expected", []byte{b})
}

// matchKey follows a colon. A key may have dots of its own, as in @odata.value.
func (u *unwrapper) matchKey() {
	object := u.trail[len(u.trail)-1]
	if object.depth != len(u.open) {
		return
	}
	key := string(u.key)
	if strings.Contains(key, `\`) {
		_ = json.Unmarshal([]byte(`"`+key+`"`), &key) // one with a wrong escape stays as it is
	}
	u.rest, u.onPath = strings.CutPrefix(object.rest, key+".")
	if key == object.rest {
		u.rest, u.onPath = "", true
	}
	if !u.onPath && len(u.keys) < maxNamedKeys {
		u.keys = append(u.keys, column.Quote(strings.TrimSuffix(u.path, object.rest)+key))
	}
}

// startValue looks at the first byte of a value on the path. Null stands for no records.
func (u *unwrapper) startValue(b byte) error {
	u.onPath = false
	switch isLast := u.rest == ""; {
	case isLast && u.found:
		return u.refuse("the document has %q twice", u.path)
	case isLast && b == '[':
		u.found, u.arrayDepth = true, len(u.open)+1
	case isLast && b == 'n':
		u.found = true
	case isLast:
		return u.unreadable("%q is not an array; give --records the path of one, as in result.data", u.path)
	case b == '{':
		u.trail = append(u.trail, step{len(u.open) + 1, u.rest})
	}
	return nil
}

func (u *unwrapper) enter(bracket byte) error {
	if len(u.open) == maxNesting {
		return u.refuse("the document nests deeper than the limit of %d levels", maxNesting)
	}
	u.open = append(u.open, bracket+('}'-'{')) // and so ] for [
	return nil
}

func (u *unwrapper) leave(bracket byte) error {
	depth := len(u.open)
	if due := u.open[depth-1]; bracket != due {
		return u.unreadable("the document is not valid JSON: there is %c where %c is expected", bracket, due)
	}
	u.open = u.open[:depth-1]
	if depth == u.arrayDepth {
		u.arrayDepth = 0
	}
	if last := len(u.trail) - 1; depth == u.trail[last].depth {
		u.trail = u.trail[:last]
	}
	if len(u.trail) > 0 || u.found {
		return nil
	}
	u.line = u.documentLine
	others := ""
	if len(u.keys) > 0 {
		others = ", but " + strings.Join(slices.Compact(u.keys), ", ")
	}
	return u.unreadable("the document has no %q%s; correct --records, or leave the file out with --ignore",
		u.path, others)
}

func (u *unwrapper) refuse(format string, args ...any) error {
	return fault.BadData("%s, line %d: %s", u.name, u.line, fmt.Sprintf(format, args...))
}

// unreadable is refuse for a file that a quarantine takes: a damaged one, or an API's error page.
func (u *unwrapper) unreadable(format string, args ...any) error {
	return fault.Mark(fault.ErrUnreadable, u.refuse(format, args...))
}
