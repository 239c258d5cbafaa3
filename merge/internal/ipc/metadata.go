package ipc

import (
	"bytes"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The places of fields in the tables of Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageVersion, messageKind, messageHeader = 4, 6, 8
	messageBodyLength, messageMetadata         = 10, 12

	schemaFields, schemaMetadata = 6, 8

	fieldKind, fieldType, fieldDictionary = 8, 10, 12
	fieldChildren, fieldMetadata          = 14, 16

	batchLength, batchNodes, batchBuffers = 4, 6, 8
	batchCompression, batchVariadic       = 10, 12

	footerSchema, footerDictionaries, footerRecordBatches = 6, 8, 10

	dictionaryID, dictionaryData, dictionaryIsDelta = 4, 6, 8
	compressionCodec, unionMode                     = 4, 4
)

var errLength = errors.New("a length in it is damaged")

// A table is a FlatBuffers table. Its methods panic where an offset leads outside the buffer.
type table struct{ *flatbuffers.Table }

func rootOf(content []byte) table {
	return table{&flatbuffers.Table{Bytes: content, Pos: flatbuffers.GetUOffsetT(content)}}
}

func (t table) kind() arrowipc.MessageType {
	return arrowipc.MessageType(t.GetByteSlot(messageKind, 0))
}

func (t table) has(slot flatbuffers.VOffsetT) bool { return t.Offset(slot) != 0 }

func (t table) follow(at flatbuffers.UOffsetT) table {
	return table{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

func (t table) child(slot flatbuffers.VOffsetT) table {
	if !t.has(slot) {
		panic("a part of its metadata is missing")
	}
	return t.follow(t.Pos + flatbuffers.UOffsetT(t.Offset(slot)))
}

// vector returns the content of a vector with elements of a given width, and where it starts.
func (t table) vector(slot flatbuffers.VOffsetT, width int) ([]byte, int) {
	if !t.has(slot) {
		return nil, 0
	}
	field := flatbuffers.UOffsetT(t.Offset(slot))
	start, size := int(t.Vector(field)), t.VectorLen(field)*width
	if size > len(t.Bytes)-start {
		panic(errLength)
	}
	return t.Bytes[start : start+size], start
}

func int64At(content []byte, at int) int64 { return int64(littleEndian.Uint64(content[at:])) }

func blocksOf(footer table, slot flatbuffers.VOffsetT) []block {
	const width = 24
	var blocks []block
	content, _ := footer.vector(slot, width)
	for b := range slices.Chunk(content, width) {
		blocks = append(blocks, block{int64At(b, 0), int64(littleEndian.Uint32(b[8:])) + int64At(b, 16)})
	}
	return blocks
}

// schemaMessage turns a footer into a schema message. Offsets are relative, so a few
// bytes in front of it do.
func schemaMessage(footer table) []byte {
	const tableAt, headerAt, size = 16, 20, 32
	head := make([]byte, size)
	littleEndian.PutUint32(head, tableAt)
	copy(head[4:], []byte{10, 0, 12, 0, 0, 0, 8, 0, 4, 0}) // the vtable: sizes, no version, the kind, the header
	littleEndian.PutUint32(head[tableAt:], tableAt-4)
	littleEndian.PutUint32(head[headerAt:], size-headerAt+uint32(footer.child(footerSchema).Pos))
	head[tableAt+8] = byte(arrowipc.MessageSchema)
	return slices.Clip(slices.Concat(head, footer.Bytes))
}

// check checks every length in a message that the library allocates for.
func (m *messages) check(message table, body []byte) (err error) {
	message.vector(messageMetadata, 4)
	header := message.child(messageHeader)
	switch message.kind() {
	case arrowipc.MessageSchema:
		m.counts = schemaCounts{dictionaries: map[int64]entryCounts{}, budget: len(header.Bytes)}
		m.counts.record, err = m.counts.ofFields(header, schemaFields, schemaMetadata, 0)
		return err
	case arrowipc.MessageDictionaryBatch:
		// The library reads every dictionary as if it were of the first version.
		id := header.GetInt64Slot(dictionaryID, 0)
		want := m.counts.dictionaries[id].in(arrowipc.MetadataV1)
		size, err := m.checkBatch(header.child(dictionaryData), want, body)
		m.held.keep(id, size, header.GetBoolSlot(dictionaryIsDelta, false))
		return err
	case arrowipc.MessageRecordBatch:
		version := arrowipc.MetadataVersion(message.GetInt16Slot(messageVersion, 0))
		_, err = m.checkBatch(header, m.counts.record.in(version), body)
		return err
	default:
		return errors.New("it holds a message that is not part of a table")
	}
}

// checkBatch also returns the memory that the batch takes.
func (m *messages) checkBatch(batch table, want entryCounts, body []byte) (int64, error) {
	const width, maxBuffer = 16, 1 << 40
	if rows := batch.GetInt64Slot(batchLength, 0); rows < 0 || rows > math.MaxInt32 {
		return 0, errLength
	}
	buffers, _ := batch.vector(batchBuffers, width)
	counts, _ := batch.vector(batchVariadic, 8)
	counts = counts[:min(len(counts), 8*want.views)]
	for count := range slices.Chunk(counts, 8) {
		if littleEndian.Uint64(count) > uint64(len(buffers)/width) {
			return 0, errLength
		}
		want.buffers += int(littleEndian.Uint64(count))
	}
	nodes, _ := batch.vector(batchNodes, width)
	if len(nodes)/width < want.nodes || len(buffers)/width < want.buffers || len(counts)/8 < want.views {
		return 0, errLength
	}
	var expanded int64
	var compressed [][]byte
	for buffer := range slices.Chunk(buffers, width) {
		at, size := int64At(buffer, 0), int64At(buffer, 8)
		if size == 0 {
			continue
		}
		if at < 0 || size < 0 || size > int64(len(body))-at {
			return 0, errLength
		}
		if batch.has(batchCompression) {
			compressed = append(compressed, body[at:at+size])
			size = max(size, int64At(body[at:at+size], 0))
		}
		expanded += size
		if size > maxBuffer || expanded > maxBuffer {
			return 0, errLength
		}
	}
	held := int64(len(body))
	if batch.has(batchCompression) {
		held += expanded
	}
	if err := m.held.admit(held); err != nil {
		return 0, err
	}
	if len(compressed) > 0 && expanded > m.held.limit/2 {
		runtime.GC() // the batch before is garbage, and there is no room for both
	}
	for _, buffer := range compressed {
		codec := batch.child(batchCompression).GetByteSlot(compressionCodec, 0)
		if err := checkExpansion(codec, buffer); err != nil {
			return 0, err
		}
	}
	return held, nil
}

// checkExpansion believes the size that a compressed buffer declares if it is modest, and else counts.
// Counting is cheap just there: what compresses well is quick to expand.
func checkExpansion(codec byte, buffer []byte) error {
	const stored, lz4Frame = -1, 0
	declared, content := int64At(buffer, 0), bytes.NewReader(buffer[8:])
	if declared >= stored && declared <= 1<<20+8*content.Size() {
		return nil
	}
	var expanded io.Reader = lz4.NewReader(content)
	if codec != lz4Frame {
		decoder, err := zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
		if err != nil {
			return err
		}
		defer decoder.Close()
		expanded = decoder
	}
	if n, _ := io.CopyN(io.Discard, expanded, declared); n != declared {
		return errLength
	}
	return nil
}
