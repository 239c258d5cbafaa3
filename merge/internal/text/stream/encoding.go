package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// An Encoding is a character encoding. Bytes that it does not define come out as invalid UTF-8, never as U+FFFD.
type Encoding struct {
	Name       string
	newDecoder func() transform.Transformer
}

// The encodings that are found without being named.
var (
	UTF8        = &Encoding{Name: "UTF-8"}
	Windows1252 = strict("Windows-1252", charmap.Windows1252)
	utf16LE     = &Encoding{"UTF-16LE", func() transform.Transformer { return utf16Decoder{order: binary.LittleEndian} }}
	utf16BE     = &Encoding{"UTF-16BE", func() transform.Transformer { return utf16Decoder{order: binary.BigEndian} }}
	utf32LE     = strict("UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM))
	utf32BE     = strict("UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM))
	anyUTF16    = &Encoding{Name: "UTF-16"}
)

var unicodeNames = map[string]*Encoding{
	"utf8": UTF8, "utf8sig": UTF8, "utf8bom": UTF8, "utf16": anyUTF16, "utf16le": utf16LE, "utf16be": utf16BE,
	"utf32": utf32LE, "utf32le": utf32LE, "utf32be": utf32BE,
}

// LookUp finds an encoding by one of its common names.
func LookUp(name string) (*Encoding, error) {
	bare := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name))
	if found := unicodeNames[bare]; found != nil {
		return found, nil
	}
	for _, spelling := range []string{name, bare} {
		if found, err := ianaindex.IANA.Encoding(spelling); err == nil && found != nil {
			return strict(name, found), nil
		}
		if found, err := htmlindex.Get(spelling); err == nil && found != encoding.Replacement {
			return strict(name, found), nil
		}
	}
	return nil, fmt.Errorf("%q is not a known encoding, such as utf-8, utf-16, windows-1252 or shift_jis", name)
}

var byteOrderMarks = []struct {
	mark     string
	encoding *Encoding
}{
	{"\xef\xbb\xbf", UTF8}, {"\xff\xfe\x00\x00", utf32LE}, {"\x00\x00\xfe\xff", utf32BE}, {"\xff\xfe", utf16LE}, {"\xfe\xff", utf16BE},
}

// choose returns a file's encoding and the length of its byte order mark, which outranks a named encoding.
func choose(head []byte, named *Encoding) (*Encoding, int) {
	for _, bom := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(bom.mark)) {
			return bom.encoding, len(bom.mark)
		}
	}
	if named != nil && named != anyUTF16 {
		return named, 0
	}
	// Delimiters, digits and line ends leave a zero in one half of their UTF-16 unit.
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch enough := max(len(head)/8, 1); {
	case zeros[0] > enough && zeros[0] > 8*zeros[1]:
		return utf16BE, 0
	case zeros[1] > enough && zeros[1] > 8*zeros[0] || named != nil:
		return utf16LE, 0
	}
	return UTF8, 0
}

const undefined = "\xff" // never part of UTF-8

func strict(name string, e encoding.Encoding) *Encoding {
	return &Encoding{name, func() transform.Transformer { return strictDecoder{e.NewDecoder()} }}
}

// strictDecoder spoils the replacement characters that x/text puts for undefined bytes.
type strictDecoder struct{ transform.Transformer }

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	written, read, err := d.Transformer.Transform(dst, src, atEOF)
	for rest := dst[:written]; ; {
		at := bytes.Index(rest, []byte("\ufffd"))
		if at < 0 {
			return written, read, err
		}
		rest = rest[at+copy(rest[at:], undefined+undefined+undefined):]
	}
}

// utf16Decoder is here because x/text's cannot tell a lone surrogate from a U+FFFD that the file has.
type utf16Decoder struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d utf16Decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		if len(rest) < 4 && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		r, size := d.next(rest)
		if read += size; r < 0 {
			written += copy(dst[written:], undefined)
		} else {
			written += utf8.EncodeRune(dst[written:], r)
		}
	}
	return written, read, nil
}

// next returns a character, or -1, and its size.
func (d utf16Decoder) next(src []byte) (rune, int) {
	if len(src) < 2 {
		return -1, 1
	}
	r := rune(d.order.Uint16(src))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(src) >= 4 {
		if r = utf16.DecodeRune(r, rune(d.order.Uint16(src[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return -1, 2
}

// LooksWestern reads a whole file that is not valid UTF-8, and reports whether it is plausibly Windows-1252:
// nothing in it is UTF-8 beyond ASCII, and its other bytes stand mostly alone, as accented letters do.
func LooksWestern(ctx context.Context, name string, open Opener) (bool, error) {
	r, err := Open(name, open, 0, UTF8)
	if err != nil {
		return false, err
	}
	defer r.Close()
	const step, longRun = 256 << 10, 3
	var run, high, inLongRuns int
	for ctx.Err() == nil {
		text, whole, err := r.Peek(step)
		if err != nil || text == "" {
			return 2*inLongRuns < high, err
		}
		end := len(text)
		if !whole {
			end -= utf8.UTFMax
		}
		for i := range end {
			if text[i] < utf8.RuneSelf {
				run = 0
				continue
			}
			if _, size := utf8.DecodeRuneInString(text[i:]); size > 1 {
				return false, nil
			}
			if high, run = high+1, run+1; run == longRun {
				inLongRuns += longRun
			} else if run > longRun {
				inLongRuns++
			}
		}
		r.Skip(end)
	}
	return false, ctx.Err()
}
