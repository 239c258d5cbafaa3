package ipc

import (
	"cmp"
	"errors"
	"io"
	"slices"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	maxMetadata = 64 << 20
	// maxPadding is the most that lies between two messages: alignment, or an end marker. Any
	// message is longer.
	maxPadding = 64
)

// A frame is a message's metadata and the place of its body.
type frame struct {
	meta         []byte
	bodyAt, size int64
}

func (f frame) end() int64 { return f.bodyAt + f.size }

// frameAt reads the message at an offset. At an end marker the frame has no metadata.
func frameAt(src *source, at int64) (frame, error) {
	word, err := src.peek(at, 4)
	if string(word) == continuation { // streams from before Arrow 0.15 lack it
		at += 4
		word, err = src.peek(at, 4)
	}
	if err != nil {
		return frame{}, err
	}
	length := int64(littleEndian.Uint32(word))
	f := frame{bodyAt: at + 4 + length}
	if length == 0 {
		return f, nil
	}
	if length > maxMetadata {
		return f, errors.New("no message starts where one should")
	}
	if f.meta, err = src.peek(at+4, length); err != nil {
		return f, err
	}
	f.size = rootOf(f.meta).GetInt64Slot(messageBodyLength, 0)
	if !src.holds(f.bodyAt, f.size) {
		return f, errCut
	}
	return f, nil
}

// messages hands checked messages to the library, for files and streams alike.
type messages struct {
	src    *source
	held   *memoryLimit
	counts schemaCounts
	next   func() (frame, error)
	body   []byte // reused for record batches; dictionaries keep theirs
}

func newMessages(src *source, held *memoryLimit) (*messages, error) {
	head, err := src.peek(0, 8)
	if err != nil {
		return nil, err
	}
	if string(head[:len(fileMagic)]) != fileMagic {
		return &messages{src: src, held: held, next: streamFrames(src, string(head[:4]) == continuation)}, nil
	}
	next, err := fileFrames(src)
	return &messages{src: src, held: held, next: next}, err
}

func (m *messages) Retain()  {}
func (m *messages) Release() {}

func (m *messages) Message() (*arrowipc.Message, error) {
	f, err := m.next()
	if err != nil {
		return nil, err
	}
	message := rootOf(f.meta)
	if message.kind() != arrowipc.MessageSchema {
		if err := m.held.admit(f.size); err != nil {
			return nil, err
		}
	}
	var body []byte
	if message.kind() == arrowipc.MessageRecordBatch {
		if f.size > int64(cap(m.body)) {
			// With room to spare, or a slightly larger batch would be held beside this one.
			m.body = make([]byte, f.size+f.size/4)
		}
		body = m.body[:f.size:f.size]
	} else {
		body = make([]byte, f.size)
	}
	if err := m.src.read(body, f.bodyAt); err != nil {
		return nil, err
	}
	if err := m.check(message, body); err != nil {
		return nil, err
	}
	return arrowipc.NewMessage(memory.NewBufferBytes(f.meta), memory.NewBufferBytes(body)), nil
}

// streamFrames yields a stream's messages. The format lets a writer omit the end marker, but without
// it a stream that was cut between two batches would look whole.
func streamFrames(src *source, hasContinuations bool) func() (frame, error) {
	var at int64
	return func() (frame, error) {
		if at == src.size {
			return frame{}, errors.New("the stream has no end marker, " +
				"so it was cut or its writer was not closed")
		}
		f, err := frameAt(src, at)
		switch {
		case err != nil:
			return f, err
		case f.meta != nil:
			at = f.end()
			return f, nil
		case src.size-f.end() >= 8:
			return f, errors.New("more follows the stream's end marker")
		case hasContinuations && f.end()-at < 8:
			return f, errCut
		default:
			return f, io.EOF
		}
	}
}

// A block is a range of a file that holds one message.
type block struct{ at, size int64 }

// fileFrames yields the messages that a file's footer lists, in the order of a stream.
func fileFrames(src *source) (func() (frame, error), error) {
	footer, footerAt, err := readFooter(src)
	if err != nil {
		return nil, err
	}
	schema := &frame{meta: schemaMessage(footer)}
	blocks := append(blocksOf(footer, footerDictionaries), blocksOf(footer, footerRecordBatches)...)
	if err := checkCoverage(src, blocks, footerAt); err != nil {
		return nil, err
	}
	return func() (f frame, err error) {
		switch {
		case schema != nil:
			f, schema = *schema, nil
			return f, nil
		case len(blocks) == 0:
			return f, io.EOF
		}
		b := blocks[0]
		blocks = blocks[1:]
		f, err = frameAt(src, b.at)
		if err == nil && (f.meta == nil || f.end() > b.at+b.size) {
			err = errFooter
		}
		return f, err
	}, nil
}

var errFooter = errors.New("its footer does not match its content")

func readFooter(src *source) (footer table, at int64, err error) {
	at = src.size - 4 - int64(len(fileMagic))
	tail, err := src.peek(at, src.size-at)
	if err != nil || string(tail[4:]) != fileMagic {
		return footer, 0, errors.New("it has no footer, so it was cut or its writer was not closed")
	}
	length := int64(littleEndian.Uint32(tail))
	if length > min(at, maxMetadata) {
		return footer, 0, errFooter
	}
	content, err := src.peek(at-length, length)
	if err != nil {
		return footer, 0, err
	}
	return rootOf(content), at - length, nil
}

// checkCoverage makes sure that the footer lists each message once, since one that it missed would
// be lost unnoticed.
func checkCoverage(src *source, blocks []block, footerAt int64) error {
	blocks = append(slices.Clone(blocks), block{at: footerAt})
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.at, b.at) })
	end := min(schemaEnd(src), blocks[0].at)
	for _, b := range blocks {
		if b.at < end || b.at-end > maxPadding || !src.holds(b.at, b.size) {
			return errFooter
		}
		end = b.at + b.size
	}
	return nil
}

// schemaEnd returns where the copy of the schema at a file's start ends, or the file's size if that
// cannot be told: some writers leave it out, or give it no length.
func schemaEnd(src *source) int64 {
	for at := int64(8); at <= maxPadding; at += 8 {
		word, err := src.peek(at, 8)
		if err == nil && string(word[:4]) == continuation {
			return at + 8 + int64(littleEndian.Uint32(word[4:]))
		}
		if err != nil || littleEndian.Uint64(word) != 0 {
			break
		}
	}
	return src.size
}
