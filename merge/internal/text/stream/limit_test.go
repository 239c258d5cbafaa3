package stream

import (
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

type counter struct {
	io.Reader
	bytes atomic.Int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

type finisher func() error

func (finisher) Parse(*Chunk)    {}
func (f finisher) Finish() error { return f() }
func (finisher) Release()        {}

func runLines(t *testing.T, text io.Reader, limit Limit, finish finisher) error {
	t.Helper()
	r, err := Open("in", text, 0, UTF8)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	r.Limit = limit
	_, err = r.Run(t.Context(), Plan{
		Cut:       func(c *Chunk) (int, error) { return strings.LastIndexByte(c.Text, '\n') + 1, nil },
		NewTask:   func() Task { return finish },
		ChunkSize: 1 << 10,
		Workers:   2,
	})
	return err
}

func TestTheLimitIsExact(t *testing.T) {
	const most = 1 << 20
	for size, fits := range map[int]bool{most: true, most + 2: false} {
		text := strings.NewReader(strings.Repeat("x", size) + "\nnext\n")
		err := runLines(t, text, NewLimit(most, 16*most), func() error { return nil })
		if fits && err != nil || !fits && !errors.Is(err, fault.ErrBadData) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestNoBudgetIsNamedWhereNoneHelps(t *testing.T) {
	for memory, want := range map[int64]string{
		12 << 30: "768 MiB (--memory 24576MiB allows 1024 MiB)",
		64 << 30: "1024 MiB",
	} {
		if got := NewLimit(memory/16, memory).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNothingIsReadAheadOfALongRecord(t *testing.T) {
	const size = MaxChunkSize + 1<<20
	text := &counter{Reader: strings.NewReader(strings.Repeat(strings.Repeat("x", size)+"\n", 3))}
	var finished int64
	err := runLines(t, text, DefaultLimit, func() error {
		finished++
		// A reader that ran ahead would have the next record by the time that this is counted.
		CountLines(strings.Repeat("\r", size))
		if read := text.bytes.Load(); read >= (finished+1)*size {
			t.Errorf("%d bytes were read before record %d was finished", read, finished)
		}
		return nil
	})
	if err != nil || finished < 3 {
		t.Errorf("%d chunks and %v", finished, err)
	}
}
