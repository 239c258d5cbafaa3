package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A footer can list a million chunks, each of which takes 400 bytes as a ColumnChunk. So its row
// groups are decoded and encoded one at a time.

const rowGroupsField = 4

// ReadFooter decodes a footer of the given size but for its row groups, which it shows to visit.
// Each is valid until visit returns.
func ReadFooter(r io.Reader, size int64, footer *Footer, visit func(*RowGroup) error) error {
	s := &thriftStream{source: r, unread: size}
	var others []byte
	for id := int64(0); ; {
		var header byte
		var groups uint64
		last := id
		field, err := s.next(func(w *walker) {
			header, id = w.fieldHeader(last)
			if id == rowGroupsField && thrift.Type(header&0xF) == thrift.LIST {
				_, groups = w.listHeader()
			} else if header != 0 {
				w.skipField(header, 1)
			}
		})
		if err != nil {
			return err
		}
		if groups > 0 {
			field = []byte{byte(thrift.LIST), 2 * rowGroupsField, byte(thrift.STRUCT)} // an empty list
		}
		others = append(others, field...)
		if header == 0 {
			_, err := Unmarshal(others, footer)
			return err
		}
		if err := s.readGroups(groups, visit); err != nil {
			return err
		}
	}
}

// A thriftStream walks values through a window, which grows to hold the largest.
type thriftStream struct {
	source io.Reader
	unread int64
	window []byte
}

// next returns the bytes that step walks over. It may call step again, with more of them.
func (s *thriftStream) next(step func(*walker)) ([]byte, error) {
	const readSize = 4 << 20
	for {
		w := walker{rest: s.window}
		step(&w)
		if !errors.Is(w.err, io.ErrUnexpectedEOF) || s.unread == 0 {
			walked := s.window[:len(s.window)-len(w.rest)]
			s.window = w.rest
			return walked, w.err
		}
		kept := len(s.window)
		more := int(min(int64(max(kept, readSize)), s.unread))
		s.window, s.unread = slices.Grow(s.window, more)[:kept+more], s.unread-int64(more)
		if _, err := io.ReadFull(s.source, s.window[kept:]); err != nil {
			return nil, err
		}
	}
}

func (s *thriftStream) readGroups(count uint64, visit func(*RowGroup) error) error {
	for range count {
		entry, err := s.next(func(w *walker) { w.skipStruct(2) })
		if err != nil {
			return err
		}
		var group RowGroup
		if err := decode(entry, &group); err != nil {
			return err
		}
		if err := visit(&group); err != nil {
			return err
		}
	}
	return nil
}

// MarshalFooter encodes a footer that has no row groups. It returns what goes before and after so
// many encoded ones.
func MarshalFooter(footer *Footer, groups int) (head, tail []byte, err error) {
	data, err := Marshal(footer)
	w := walker{rest: data}
	for header, id := w.fieldHeader(0); id != rowGroupsField && w.err == nil; header, id = w.fieldHeader(id) {
		w.skipField(header, 1)
	}
	if err = errors.Join(err, w.err); err != nil {
		return nil, nil, err
	}
	head = bytes.Clone(data[:len(data)-len(w.rest)])
	head = append(head, byte(min(groups, 0xF)<<4)|byte(thrift.STRUCT))
	if groups >= 0xF {
		head = binary.AppendUvarint(head, uint64(groups))
	}
	return head, w.rest[1:], nil
}

// Pack appends all but the chunk's path, in a tenth of the memory.
func (m *ChunkMeta) Pack(dst []byte) []byte {
	s := &m.Statistics
	var flags int64
	for i, set := range [...]bool{s.NullCount.Valid, s.Min.Valid, s.Max.Valid, s.MinIsExact.V, s.MaxIsExact.V} {
		if set {
			flags |= 1 << i
		}
	}
	put := func(numbers ...int64) {
		for _, n := range numbers {
			dst = binary.AppendUvarint(dst, uint64(n))
		}
	}
	put(int64(m.Type), int64(m.Codec), m.NumValues, m.UncompressedSize, m.CompressedSize)
	put(m.DictionaryOffset, m.DataOffset-m.DictionaryOffset, flags, s.NullCount.V)
	put(int64(len(m.Encodings)), int64(len(m.EncodingStats)), int64(len(s.Min.V)))
	for _, encoding := range m.Encodings {
		put(int64(encoding))
	}
	for _, pages := range m.EncodingStats {
		put(int64(pages.PageType), int64(pages.Encoding), int64(pages.Count))
	}
	return append(append(dst, s.Min.V...), s.Max.V...)
}

// Unpack is the reverse of Pack. The statistics refer to data.
func (m *ChunkMeta) Unpack(data []byte) {
	w, s := walker{rest: data}, &m.Statistics
	get := func() int64 { return int64(w.varint()) }
	m.Type, m.Codec = format.Type(get()), format.CompressionCodec(get())
	m.NumValues, m.UncompressedSize, m.CompressedSize = get(), get(), get()
	m.DictionaryOffset = get()
	m.DataOffset = m.DictionaryOffset + get()
	flags := get()
	s.NullCount.V, s.NullCount.Valid = get(), flags&1 != 0
	s.Min.Valid, s.Max.Valid = flags&2 != 0, flags&4 != 0
	s.MinIsExact.V, s.MaxIsExact.V = flags&8 != 0, flags&16 != 0
	m.Encodings = make([]format.Encoding, get())
	if count := get(); count > 0 {
		m.EncodingStats = make([]format.PageEncodingStats, count)
	}
	minSize := get()
	for i := range m.Encodings {
		m.Encodings[i] = format.Encoding(get())
	}
	for i := range m.EncodingStats {
		pages := &m.EncodingStats[i]
		pages.PageType, pages.Encoding, pages.Count = format.PageType(get()), format.Encoding(get()), int32(get())
	}
	s.Min.V, s.Max.V = w.rest[:minSize], w.rest[minSize:]
}
