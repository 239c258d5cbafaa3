// Package datafile reads and writes the Parquet files of a Delta table, one column chunk at a time.
//
// A chunk that is already what a new file needs is spliced: its compressed bytes
// are copied under the new footer. Any other is read through a Reader and
// written through an Encoder. The package also spells statistics and partition
// values as the Delta log wants them.
package datafile

import (
	"cmp"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8
)

// IsParquet reports whether the first bytes of a file are Parquet's.
func IsParquet(head []byte) bool {
	return len(head) >= len(magic) && (string(head[:4]) == magic || string(head[:4]) == encryptedMagic)
}

// ReadOptions say how a file's values become Delta values.
type ReadOptions struct {
	// TruncateNanos drops the digits of a timestamp below a microsecond, which are otherwise a
	// column.ValueError.
	TruncateNanos bool
	// Durations names the foreign types of those leaves, by index, that the file's Arrow schema
	// declares to be durations.
	Durations func(arrowSchema string) map[int]string
	// ReadAhead is the bytes of a chunk that are read at a time, unless a page is
	// larger; 0 means 4 MiB.
	ReadAhead int64
	// MaxExpansion is the most bytes that a page, or a row of one leaf, may take beyond what its
	// stored size suggests; 0 means 2 GiB.
	MaxExpansion int64
	// MaxRow, if set, is the most bytes that a row may take where it is read.
	MaxRow int64
	// MaxPage is the largest page that is held in memory; 0 means 32 MiB. A larger one goes through a
	// temporary file in TempDir.
	MaxPage int64
	TempDir string
	// Raw ignores annotations: values are neither checked nor converted, and INT96 is read as binary.
	// File.StoredType says what they mean.
	Raw bool
	// BeforeFooter, if set, is told the footer's length before that is read. Its error is Open's.
	BeforeFooter func(length int64) error
}

// A File is an open Parquet file. It is safe for concurrent use.
type File struct {
	source             io.ReaderAt
	dataEnd, readAhead int64
	maxExpansion       int64
	maxRow, maxPage    int64
	tempDir            string
	footer             wire.Footer // without its row groups
	groups             []packedGroup
	schema             protocol.Type
	leaves             []fileLeaf
	// firstRows holds the position of each row group's first row, then the number of rows.
	firstRows []int64
}

// Open reads and checks a file's footer.
func Open(source io.ReaderAt, size int64, options ReadOptions) (*File, error) {
	f := &File{
		source:       source,
		readAhead:    cmp.Or(options.ReadAhead, defaultReadAhead),
		maxExpansion: cmp.Or(options.MaxExpansion, defaultExpansion),
		maxRow:       options.MaxRow,
		maxPage:      cmp.Or(options.MaxPage, defaultMaxPage),
		tempDir:      options.TempDir,
	}
	if err := f.readFooter(size, options); err != nil {
		return nil, err
	}
	return f, f.checkRowGroups()
}

const errEncrypted = damage("it is encrypted, which is not supported")

func (f *File) readAt(dst []byte, offset int64) error {
	n, err := f.source.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return damaged("it ends at byte %d, sooner than its size says", offset+int64(n))
	default:
		return err
	}
}

// Schema returns the Delta types that the file's columns are read as. Its leaves are the file's
// columns, in order.
func (f *File) Schema() protocol.Type { return f.schema }

// Leaf describes one of the schema's leaves.
func (f *File) Leaf(leaf int) column.Leaf { return f.leaves[leaf].Leaf }

// StoredType returns a leaf's Parquet type, and its annotation or nil.
func (f *File) StoredType(leaf int) (format.Type, format.LogicalTypeValue) {
	return f.leaves[leaf].physical, f.leaves[leaf].logical
}

// Calendar returns the calendar that the file's dates and timestamps are stored in.
func (f *File) Calendar() wire.Calendar { return f.footer.Calendar() }

// RowGroups returns the number of row groups.
func (f *File) RowGroups() int { return len(f.groups) }

// Rows returns the number of rows in the row groups, whatever total the footer claims.
func (f *File) Rows() int64 { return f.firstRows[f.RowGroups()] }

// GroupRows returns the position of a row group's first row, and its number of rows.
func (f *File) GroupRows(group int) (first, count int64) {
	return f.firstRows[group], f.groups[group].rows
}

// ChunkSize returns the bytes of one leaf in one row group, as stored and after decompression.
func (f *File) ChunkSize(group, leaf int) (stored, uncompressed int64) {
	meta := f.chunk(group, leaf)
	return meta.CompressedSize, max(meta.UncompressedSize, 0)
}

// NullCount returns the nulls of one leaf in one row group, or 0 if the footer does not say.
func (f *File) NullCount(group, leaf int) int64 { return f.chunk(group, leaf).Statistics.NullCount.V }

// GroupSize returns the bytes of a row group as stored.
func (f *File) GroupSize(group int) (stored int64) {
	for leaf := range f.leaves {
		stored += f.chunk(group, leaf).CompressedSize
	}
	return stored
}

// AppendRanges appends where the chunks lie that some feeds read in a row group.
func (f *File) AppendRanges(ranges []fetch.Range, group int, feeds []Feed) []fetch.Range {
	if _, rows := f.GroupRows(group); rows == 0 {
		return ranges // its chunks have not been checked
	}
	for _, feed := range feeds {
		if feed.From < 0 {
			continue
		}
		meta, last := f.chunk(group, feed.From), len(ranges)-1
		start, end := meta.Start(), meta.Start()+meta.CompressedSize
		const tiny = 32 << 10 // neighbours are joined up to this, since there may be a million
		if last >= 0 && ranges[last].End == start && end-ranges[last].Start <= tiny {
			ranges[last].End = end
		} else {
			ranges = append(ranges, fetch.Range{Start: start, End: end})
		}
	}
	return ranges
}

// SchemaOnly returns a file with the same columns and no rows, for keeping.
func (f *File) SchemaOnly() *File {
	return &File{schema: f.schema, leaves: f.leaves, firstRows: []int64{0}}
}

// Note returns the value of a key in the footer.
func (f *File) Note(key string) (value string, found bool) { return f.footer.Note(key) }
