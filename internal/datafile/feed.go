package datafile

import (
	"context"
	"errors"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Feed says how one wanted leaf is filled from a file.
type Feed struct {
	// From is the file's leaf, or -1 if Convert needs none.
	From int
	// LevelsOnly leaves the values of leaf From unread.
	LevelsOnly bool
	// Convert appends rows to dst, given those of leaf From, or nil without one.
	// If Convert is nil the leaf is taken as it is, and may be spliced.
	Convert func(dst, src *column.Vector, rows int) error
	// Fallback, if set, gives a top-level long its value in each row, by position in the file,
	// where it would be null.
	Fallback func(position int64) int64
	// RowNumbers gives a top-level long each row's number in the file, from 1, and needs no Convert.
	RowNumbers bool
	// Computed, if set, takes the place of From and Convert.
	Computed *Computation
	// constantBytes is the size of each row if all are the same, and else 0.
	constantBytes int
}

// Verbatim returns the file's leaf if the feed takes it as it is, and else -1.
func (f Feed) Verbatim() int {
	if f.Convert != nil || f.Fallback != nil {
		return -1
	}
	return f.From
}

// ConstantFeed repeats the only row of a top-level column.
func ConstantFeed(row *column.Vector) Feed {
	return Feed{From: -1, constantBytes: row.Size(), Convert: func(dst, _ *column.Vector, rows int) error {
		dst.Def = column.AppendRepeat(dst.Def, row.Def[0], rows)
		if row.Values.Len() > 0 {
			dst.Values.AppendRepeat(&row.Values, rows)
		}
		return nil
	}}
}

// LevelsFeed takes a leaf's levels alone, for a vector that is column.Vector.WithoutValues.
func LevelsFeed(leaf int) Feed {
	return Feed{From: leaf, LevelsOnly: true, Convert: func(dst, src *column.Vector, _ int) error {
		dst.AppendLevels(src)
		return nil
	}}
}

// A Reader streams one wanted leaf of one row group. The row of a column.ValueError counts from the
// start of the file.
type Reader struct {
	feed     Feed
	cursor   *cursor
	row, end int64
	raw      column.Vector
	// span holds the rows that Pick picks from.
	span column.Vector
	view column.View
	// inputs are read into computed, for a feed that is computed.
	inputs   []*Reader
	computed *column.Batch
}

// Reader opens a feed in a row group. The caller closes it.
func (f *File) Reader(group int, feed Feed) *Reader {
	first, rows := f.GroupRows(group)
	r := &Reader{feed: feed, row: first, end: first + rows}
	if feed.From >= 0 {
		r.cursor, r.raw = f.cursor(group, feed.From), f.leaves[feed.From].NewVector()
	}
	if c := feed.Computed; c != nil {
		r.computed = (&column.Batch{Vectors: c.Vectors}).Empty()
		for _, input := range c.Inputs {
			r.inputs = append(r.inputs, f.Reader(group, input))
		}
	}
	return r
}

// Footprint estimates the memory that a reader of the feed holds between reads.
func (f *File) Footprint(group int, feed Feed) (bytes int64) {
	const usualPages, blocks, cursor = 3 << 20, 64 << 10, 2 << 10
	if feed.Computed != nil {
		for _, input := range feed.Computed.Inputs {
			bytes += f.Footprint(group, input)
		}
	}
	if feed.From < 0 {
		return bytes
	}
	meta := f.chunk(group, feed.From)
	stored, uncompressed := meta.CompressedSize, max(meta.UncompressedSize, 0)
	var dataPages int64
	for _, pages := range meta.EncodingStats {
		if pages.PageType != format.DictionaryPage {
			dataPages += int64(pages.Count)
		}
	}
	// A page is held as stored and as unpacked, and so is the dictionary.
	page := max(min(uncompressed/max(dataPages, 1), f.maxPage), min(meta.DataOffset-meta.Start(), 2*f.maxPage))
	pages := min(stored, f.readAhead) + max(min(2*uncompressed, usualPages), 2*page)
	return cursor + pages + min(16*uncompressed, blocks)
}

// RowBytes is rowBytes for whole rows.
func (f *File) RowBytes(group int, feeds []Feed) (bytes int64) {
	for _, feed := range feeds {
		bytes += f.rowBytes(group, feed)
	}
	return bytes
}

// rowBytes estimates the mean size of a feed's rows from the footer. It is too low for long strings
// in a dictionary.
func (f *File) rowBytes(group int, feed Feed) int64 {
	const entry = 10
	if feed.From < 0 {
		return max(entry, int64(feed.constantBytes))
	}
	meta, rows := f.chunk(group, feed.From), max(f.groups[group].rows, 1)
	return max(meta.UncompressedSize/rows, entry*min(meta.NumValues/rows, math.MaxInt32), 0)
}

// Held returns the memory that the reader holds, and whether opening another and skipping to the
// same row would be slow.
func (r *Reader) Held() (bytes int64, worthKeeping bool) {
	const largePage = 4 << 20
	c := r.cursor
	if c == nil {
		return 0, false
	}
	bytes = int64(cap(c.pages.buffer) + cap(c.pages.unpacked) + c.values.dictionary.Size() + r.raw.Size() + r.span.Size())
	onDisk := c.pages.pageFile != nil || c.pages.dictionaryFile != nil
	return bytes + stepBytes, c.leaf.MaxRep > 0 || onDisk || bytes > largePage
}

// Close gives the reader's buffers back.
func (r *Reader) Close() {
	if r.cursor != nil {
		r.cursor.close()
	}
	for _, input := range r.inputs {
		input.Close()
	}
	r.raw.Free()
	r.span.Free()
}

// Row returns the position in the file of the next row.
func (r *Reader) Row() int64 { return r.row }

// Left returns the number of rows not yet read or skipped.
func (r *Reader) Left() int64 { return r.end - r.row }

// Skip passes over rows, without decompressing pages that hold nothing else.
func (r *Reader) Skip(rows int64) error {
	r.row += rows
	if r.cursor == nil {
		return nil
	}
	return r.cursor.skip(rows)
}

// Read appends the next rows to dst.
func (r *Reader) Read(dst *column.Vector, rows int) error {
	_, err := r.ReadSome(dst, rows, math.MaxInt)
	return err
}

// ReadSome is Read, but stops with the row in which it has appended about the given bytes.
// It returns the rows that it has read.
func (r *Reader) ReadSome(dst *column.Vector, rows, bytes int) (int, error) {
	if r.feed.Fallback == nil {
		return r.read(dst, rows, bytes)
	}
	first, stored := r.row, dst.Empty()
	rows, err := r.read(&stored, rows, bytes)
	if err != nil {
		return 0, err
	}
	dst.Def = column.AppendRepeat(dst.Def, dst.MaxDef, rows)
	out, values := column.Extend[int64](&dst.Values, rows), column.Numbers[int64](&stored.Values)
	for row, def := range stored.Def {
		if def == stored.MaxDef {
			out[row], values = values[0], values[1:]
		} else {
			out[row] = r.feed.Fallback(first + int64(row))
		}
	}
	return rows, nil
}

func (r *Reader) read(dst *column.Vector, rows, bytes int) (_ int, err error) {
	first := r.row
	var src *column.Vector
	switch {
	case r.feed.Computed != nil:
		return r.compute(dst, rows, bytes)
	case r.feed.RowNumbers:
		dst.AppendSequence(first+1, rows)
	case r.feed.constantBytes > 0:
		rows = min(rows, max(bytes/r.feed.constantBytes, 1))
	case r.feed.Convert == nil:
		rows, err = r.cursor.read(dst, rows, bytes, false)
	case r.cursor != nil:
		src = &r.raw
		src.Reset()
		rows, err = r.cursor.read(src, rows, bytes, r.feed.LevelsOnly)
	}
	r.row += int64(rows)
	if err != nil || r.feed.Convert == nil {
		return rows, err
	}
	return rows, column.ShiftRow(r.feed.Convert(dst, src, rows), first)
}

// stepBytes is the rows that pass from a reader to an encoder at a time, few enough to stay in the
// CPU's cache.
const stepBytes, stepRows = 128 << 10, 16 << 10

// A Visit is shown a run of rows, and the position of the first.
type Visit = func(first int64, rows *column.Vector) error

// Each reads the remaining rows a few at a time into buffer, which it frees, and shows them to visit.
func (r *Reader) Each(ctx context.Context, buffer column.Vector, visit Visit) error {
	defer buffer.Free()
	for r.Left() > 0 {
		first := r.row
		buffer.Reset()
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if _, err := r.ReadSome(&buffer, int(min(r.Left(), stepRows)), stepBytes); err != nil {
			return err
		}
		if err := visit(first, &buffer); err != nil {
			return column.ShiftRow(err, first)
		}
	}
	return nil
}

// EachOf is Reader.Each for all that a feed gives of a row group.
func (f *File) EachOf(ctx context.Context, group int, feed Feed, buffer column.Vector, visit Visit) error {
	reader := f.Reader(group, feed)
	defer reader.Close()
	return reader.Each(ctx, buffer, visit)
}

// FeedRange returns what the footer tells of the values that a feed gives of a row group.
func (f *File) FeedRange(group int, feed Feed) Range {
	if from := feed.Verbatim(); from >= 0 {
		return f.Range(group, from)
	}
	return Range{NoValues: feed.LevelsOnly}
}

// Copy makes the chunk of a layout's leaf from a feed: spliced if it can be, and else encoded.
func (f *File) Copy(ctx context.Context, t Transfer) (*Chunk, error) {
	if t.Feed.constantBytes > 0 {
		return f.encodeConstant(t)
	}
	if t.Feed.Verbatim() >= 0 {
		if chunk, err := f.splice(t); !errors.Is(err, errNotSpliceable) {
			return chunk, err
		}
	}
	return f.Encode(ctx, t, func(first int64, rows *column.Vector, write Visit) error { return write(first, rows) })
}

// An Edit gives write what takes the place of a run of rows, in pieces if that is far larger.
type Edit = func(first int64, rows *column.Vector, write Visit) error

// Encode makes the chunk of a layout's leaf from the rows that edit writes for each run of a
// feed's rows.
func (f *File) Encode(ctx context.Context, t Transfer, edit Edit) (*Chunk, error) {
	reader, encoder := f.Reader(t.Group, t.Feed), t.Layout.NewEncoder(t.To, t.Scratch)
	return encodeAll(ctx, reader, t.Layout.leaves[t.To].NewVector(), edit, encoder)
}

func encodeAll(
	ctx context.Context, reader *Reader, buffer column.Vector, edit Edit, encoder *Encoder,
) (*Chunk, error) {
	defer reader.Close()
	defer encoder.Release()
	write := func(_ int64, rows *column.Vector) error { return encoder.Write(rows) }
	err := reader.Each(ctx, buffer, func(first int64, rows *column.Vector) error {
		return edit(first, rows, write)
	})
	if err != nil {
		return nil, err
	}
	return encoder.Finish()
}

// A Transfer names the rows of one leaf in a row group, and the leaf of a layout that
// they are to become.
type Transfer struct {
	Group  int
	Feed   Feed
	Layout *Layout
	To     int
	// Trusted marks a file of the table itself. Its readers already take its
	// chunks, so one is decoded only if the footer gives no sound statistics.
	Trusted bool
	Scratch Scratch
}

// Memory estimates what making the chunk of a transfer holds until the chunk is written.
func (f *File) Memory(t Transfer) int64 {
	var stored, uncompressed int64
	if t.Feed.From >= 0 {
		stored, uncompressed = f.ChunkSize(t.Group, t.Feed.From)
	}
	if t.Layout.format.Codec == protocol.CodecUncompressed {
		stored = uncompressed
	}
	if !t.Scratch.holds(stored) {
		stored = t.Scratch.Limit
	}
	return stored + f.Footprint(t.Group, t.Feed) + EncoderMemory(f.rowBytes(t.Group, t.Feed))
}
