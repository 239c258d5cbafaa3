package stream

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyAnEndMarkAloneOnTheLastLineIsDropped(t *testing.T) {
	long := strings.Repeat("row\n", 100)
	for text, want := range map[string]string{
		"a\r\n\x1a": "a\r\n", "a\r\x1a": "a\r", long + "\x1a": long,
		"a\x1a": "a\x1a", "a\n\x1ab": "a\n\x1ab", "a\n\x1a\n": "a\n\x1a\n", "a\n\x1a\x1a": "a\n\x1a\x1a", "": "",
	} {
		for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			if err := iotest.TestReader(trimEndMark(split(strings.NewReader(text))), []byte(want)); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestAFailureAfterAnEndMarkIsReported(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("a\n\x1a"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := io.ReadAll(trimEndMark(broken)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
