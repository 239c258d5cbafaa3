package datafile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/scratch"
	"github.com/lakemerge/lakemerge/internal/wire"
)

// createdBy has the form that parquet-java must be able to parse before it trusts a file's statistics.
const createdBy = "lakemerge version 1.0.0 (build go)"

// A Writer streams chunks into a Parquet file: the leaves of the first row group in order, then
// those of the next.
type Writer struct {
	out    io.Writer
	layout *Layout
	size   int64
	footer wire.Footer
	group  wire.RowGroup
	next   int
	bounds []bounds

	// The finished row groups are kept encoded, which takes far less memory: the first ones in
	// spilled, if that is set, and the others in groups.
	groupCount int
	spilled    *scratch.File
	groups     [][]byte
	groupsSize int64
}

// NewWriter starts a file.
func (l *Layout) NewWriter(out io.Writer) *Writer {
	w := &Writer{out: out, layout: l, bounds: make([]bounds, len(l.leaves))}
	w.AddNote(wire.SparkVersionKey, wire.GregorianSpark) // tells Spark that old dates are Gregorian too
	return w
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// FooterSize returns what the finished row groups take in memory, as parts of the footer.
func (w *Writer) FooterSize() int64 { return w.groupsSize }

// Rows returns the rows in the finished row groups.
func (w *Writer) Rows() int64 { return w.footer.NumRows }

func (w *Writer) write(data []byte) error {
	n, err := w.out.Write(data)
	w.size += int64(n)
	return err
}

func (w *Writer) start() error {
	if w.size > 0 {
		return nil
	}
	return w.write([]byte(magic))
}

// Write adds the next leaf's chunk, and releases it.
func (w *Writer) Write(chunk *Chunk) error {
	defer chunk.Release()
	if err := w.start(); err != nil {
		return err
	}
	leaf := &w.layout.leaves[w.next]
	if w.next == 0 {
		columns := slices.Grow(w.group.Columns[:0], len(w.layout.leaves))
		w.group = wire.RowGroup{Columns: columns, NumRows: chunk.rows, FileOffset: w.size}
	}
	if chunk.rows != w.group.NumRows || chunk.rows == 0 {
		return fmt.Errorf("column %q has %d rows in a row group of %d",
			leaf.Name(), chunk.rows, w.group.NumRows)
	}
	if w.layout.stores(leaf.Type) {
		if err := chunk.writeTo(w.out); err != nil {
			return err
		}
		w.enter(leaf, chunk)
	}
	w.next = (w.next + 1) % len(w.layout.leaves)
	if w.next != 0 {
		return nil
	}
	entry, err := wire.Marshal(&w.group)
	w.groups = append(w.groups, entry)
	w.groupsSize += int64(len(entry))
	w.groupCount++
	w.footer.NumRows += w.group.NumRows
	return err
}

func (w *Writer) enter(leaf *layoutLeaf, chunk *Chunk) {
	meta := chunk.meta
	meta.Type = leaf.physical
	meta.Path = leaf.path
	meta.Statistics = leaf.footerStatistics(&chunk.bounds)
	meta.DictionaryOffset = 0
	if meta.DataOffset > 0 {
		meta.DictionaryOffset = w.size
	}
	meta.DataOffset += w.size
	w.size += meta.CompressedSize
	w.group.Columns = append(w.group.Columns, wire.ColumnChunk{Meta: meta})
	w.group.TotalByteSize += meta.UncompressedSize
	w.group.CompressedSize += meta.CompressedSize
	w.bounds[w.next].merge(leaf.Type, &chunk.bounds)
}

// Close writes the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.next != 0 {
		return errors.New("the file ends in the middle of a row group")
	}
	if err := w.start(); err != nil {
		return err
	}
	w.footer.Version = 1
	w.footer.Schema = w.layout.elements()
	w.footer.CreatedBy = createdBy
	for _, leaf := range w.layout.leaves {
		if w.layout.stores(leaf.Type) {
			order := format.ColumnOrder{Value: &format.TypeDefinedOrder{}}
			w.footer.ColumnOrders = append(w.footer.ColumnOrders, order)
		}
	}
	return w.writeFooter()
}

func (w *Writer) writeFooter() error {
	head, tail, err := wire.MarshalFooter(&w.footer, w.groupCount)
	if err != nil {
		return err
	}
	start := w.size
	if err := w.write(head); err != nil {
		return err
	}
	if w.spilled != nil {
		n, err := io.Copy(w.out, io.NewSectionReader(w.spilled, 0, math.MaxInt64))
		if w.size += n; err != nil {
			return err
		}
	}
	for _, part := range append(w.groups, tail) {
		if err := w.write(part); err != nil {
			return err
		}
	}
	return w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.size-start)), magic...))
}

// spillFooter moves the finished row groups' parts of the footer to a temporary file.
func (w *Writer) spillFooter(dir string) (err error) {
	if w.spilled == nil {
		if w.spilled, err = scratch.Create(dir, "footer"); err != nil {
			return notSpilled(err)
		}
	}
	for _, group := range w.groups {
		if _, err := w.spilled.Write(group); err != nil {
			return notSpilled(err)
		}
	}
	w.groups, w.groupsSize = nil, 0
	return nil
}

// AddNote puts a key and its value into the footer.
func (w *Writer) AddNote(key, value string) {
	w.footer.KeyValues = append(w.footer.KeyValues, wire.KeyValue{Key: key, Value: value})
}
