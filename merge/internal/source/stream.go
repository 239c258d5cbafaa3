package source

import (
	"errors"
	"io"
)

// A stream reads a file from start to end in growing blocks, fetching the next while the last is being used.
type stream struct {
	source       io.ReaderAt
	closer       io.Closer
	size, offset int64
	blockSize    int64
	unread, used []byte
	ahead        chan block
}

type block struct {
	data []byte
	err  error
}

const (
	firstBlock   = 256 << 10
	largestBlock = 4 << 20
)

func newStream(source io.ReaderAt, size int64, closer io.Closer) *stream {
	return &stream{source: source, closer: closer, size: size, blockSize: firstBlock}
}

func (s *stream) fetch(buffer []byte) {
	size, offset := min(s.blockSize, s.size-s.offset), s.offset
	if s.ahead = nil; size == 0 {
		return
	}
	if int64(cap(buffer)) < size {
		buffer = make([]byte, size)
	}
	ahead := make(chan block, 1)
	s.ahead, s.offset, s.blockSize = ahead, offset+size, min(2*s.blockSize, largestBlock)
	go func() {
		n, err := s.source.ReadAt(buffer[:size], offset)
		if int64(n) == size {
			err = nil
		} else if errors.Is(err, io.EOF) {
			err = errors.New("the file is shorter than when it was listed")
		}
		ahead <- block{buffer[:n], err}
	}()
}

func (s *stream) Read(p []byte) (int, error) {
	if s.offset == 0 {
		s.fetch(nil)
	}
	if len(s.unread) == 0 {
		if s.ahead == nil {
			return 0, io.EOF
		}
		next := <-s.ahead
		if next.err != nil {
			s.ahead <- next
			return 0, next.err
		}
		s.fetch(s.used)
		s.unread, s.used = next.data, next.data
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Close() error {
	if s.ahead != nil {
		<-s.ahead
		s.ahead = nil
	}
	if s.closer == nil {
		return nil
	}
	return s.closer.Close()
}
