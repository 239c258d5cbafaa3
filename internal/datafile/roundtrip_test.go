package datafile_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

var (
	codecs = []compress.Compression{
		compress.Codecs.Snappy, compress.Codecs.Uncompressed, compress.Codecs.Zstd, compress.Codecs.Lz4Raw, compress.Codecs.Gzip, compress.Codecs.Brotli,
	}
	encodings = map[parquet.Type][]parquet.Encoding{
		parquet.Types.Boolean:           {parquet.Encodings.RLE},
		parquet.Types.Int32:             {parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.ByteStreamSplit},
		parquet.Types.Int64:             {parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.ByteStreamSplit},
		parquet.Types.Float:             {parquet.Encodings.ByteStreamSplit},
		parquet.Types.Double:            {parquet.Encodings.ByteStreamSplit},
		parquet.Types.ByteArray:         {parquet.Encodings.DeltaLengthByteArray, parquet.Encodings.DeltaByteArray},
		parquet.Types.FixedLenByteArray: {parquet.Encodings.ByteStreamSplit},
	}
)

// drawFile has arrow-go write the rows in one of the ways it knows.
func drawFile(t *rapid.T, schema protocol.Type, batch *column.Batch) []byte {
	options := []parquet.WriterProperty{
		parquet.WithCompression(rapid.SampledFrom(codecs).Draw(t, "codec")),
		parquet.WithDataPageVersion(rapid.SampledFrom([]parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}).Draw(t, "pages")),
		parquet.WithDataPageSize(rapid.SampledFrom([]int64{1 << 20, 1}).Draw(t, "page size")),
		parquet.WithBatchSize(int64(batch.Rows/rapid.IntRange(1, 4).Draw(t, "batches") + 1)),
		parquet.WithMaxRowGroupLength(int64(batch.Rows/rapid.IntRange(1, 3).Draw(t, "groups") + 1)),
		parquet.WithDictionaryPageSizeLimit(rapid.SampledFrom([]int64{1 << 20, 2000, 30}).Draw(t, "dictionary size")),
		parquet.WithStoreDecimalAsInteger(rapid.Bool().Draw(t, "integer decimals")),
	}
	stored, err := pqarrow.ToParquet(arrowconv.ToSchema(schema), parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	check(t, err)
	for i := range stored.NumColumns() {
		leaf := stored.Column(i)
		if rapid.Bool().Draw(t, "no dictionary") {
			encoding := rapid.SampledFrom(append([]parquet.Encoding{parquet.Encodings.Plain}, encodings[leaf.PhysicalType()]...)).Draw(t, "encoding")
			options = append(options, parquet.WithDictionaryFor(leaf.Path(), false), parquet.WithEncodingFor(leaf.Path(), encoding))
		}
	}
	return arrowWrite(t, schema, batch, options...)
}

func TestReadsWhatArrowWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := drawSchema(t, 3)
		batch := drawBatch(t, schema)
		data := drawFile(t, schema, batch)
		if got := open(t, data).Schema(); !got.Equal(schema) {
			t.Fatalf("got the schema %s, want %s", got, schema)
		}
		sameRows(t, read(t, data), batch)
	})
}

func TestArrowReadsWhatIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := drawSchema(t, 3)
		groups := []*column.Batch{drawBatch(t, schema), drawBatch(t, schema)}[:rapid.IntRange(1, 2).Draw(t, "groups")]
		file := encode(t, schema, groups...)
		sameRows(t, arrowRead(t, schema, file.data), joined(groups...))
		sameRows(t, read(t, file.data), joined(groups...))
		if file.Size() != int64(len(file.data)) {
			t.Fatalf("Size is %d for %d bytes", file.Size(), len(file.data))
		}
	})
}

func TestReadSkipAndPickInAnySteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := protocol.StructOf(protocol.Optional("v", drawType(t, 3)))
		batch := drawBatch(t, schema)
		f, leaf := open(t, drawFile(t, schema, batch)), rapid.IntRange(0, len(batch.Vectors)-1).Draw(t, "leaf")
		got, want, all := f.Leaf(leaf).NewVector(), f.Leaf(leaf).NewVector(), column.ViewOf(&batch.Vectors[leaf])
		for group := range f.RowGroups() {
			reader := f.Reader(group, datafile.Feed{From: leaf})
			for reader.Left() > 0 {
				first, rows := int(reader.Row()), rapid.IntRange(0, int(reader.Left())).Draw(t, "step")
				switch how := rapid.SampledFrom([]string{"skip", "read", "pick"}).Draw(t, "how"); {
				case how == "skip":
					check(t, reader.Skip(int64(rows)))
				case how == "read" || rows == 0:
					check(t, reader.Read(&got, rows))
					want.AppendRange(all, first, first+rows)
				default:
					offsets := rapid.SliceOfNDistinct(rapid.Int32Range(0, int32(rows-1)), 1, -1, rapid.ID).Draw(t, "offsets")
					slices.Sort(offsets)
					picked, err := reader.Pick(&got, offsets, rapid.SampledFrom([]int{1, 100, 1 << 20}).Draw(t, "bytes"))
					check(t, err)
					for _, offset := range offsets[:picked] {
						want.AppendRange(all, first+int(offset), first+int(offset)+1)
					}
					if picked < len(offsets) && reader.Row() > int64(first)+int64(offsets[picked]) {
						t.Fatalf("it has passed offset %d", offsets[picked])
					}
				}
			}
			if reader.Read(&got, 1) == nil {
				t.Fatalf("read past the end of row group %d", group)
			}
			reader.Close()
		}
		sameVector(t, &got, &want)
	})
}

func TestBatchesNeedNoOpenCursors(t *testing.T) {
	schema := typeOf("struct<a:long,b:array<string>,c:map<string,decimal(20,2)>>")
	want := newMaker(1, 20, 50).batch(schema, 3000)
	f := open(t, arrowWrite(t, schema, want, parquet.WithMaxRowGroupLength(1700), parquet.WithBatchSize(100), parquet.WithDataPageSize(1)))
	feeds := []datafile.Feed{{From: 0}, {From: 1}, {From: 2}, {From: 3}}
	for _, cursors := range []int64{0, f.Footprint(0, feeds[0]), 1 << 30} {
		batch, got, visits := want.Empty(), want.Empty(), 0
		for group := range f.RowGroups() {
			check(t, f.Batches(group, feeds, batch, datafile.BatchOptions{Bytes: 32 << 10, Cursors: cursors}, func(first int64) error {
				if visits++; first != int64(got.Rows) {
					t.Fatalf("a batch starts at row %d, want %d", first, got.Rows)
				}
				got = joined(got, batch)
				return nil
			}))
		}
		if sameRows(t, got, want); visits < 10 {
			t.Errorf("%d bytes came in %d batches", want.Size(), visits)
		}
	}
}

// The encoder changes course within a chunk, so each run of rows here is longer than a page.
func TestLongChunks(t *testing.T) {
	const rows = 70_000
	schema := single("string")
	run := func(value func(i int) string) *column.Batch {
		texts := make([]string, rows)
		for i := range texts {
			texts[i] = value(i)
		}
		return batchOf(schema, texts...)
	}
	nulls := run(func(int) string { return "null" })
	few := run(func(i int) string { return fmt.Sprint(i % 7) })
	distinct := run(func(i int) string { return fmt.Sprintf("%x and some more", uint64(i)*0x9E3779B97F4A7C15) })
	for name, test := range map[string]struct {
		rows       *column.Batch
		dictionary bool
	}{
		"few values":               {few, true},
		"distinct values":          {distinct, false},
		"the dictionary overflows": {joined(few, distinct, few), true},
		"nulls around values":      {joined(nulls, few, nulls), true},
		"only nulls":               {nulls, false},
		"values beyond a page":     {batchOf(schema, "a", strings.Repeat("x", 5<<20), "null", strings.Repeat("y", 1<<20)), false},
	} {
		t.Run(name, func(t *testing.T) {
			data := encode(t, schema, test.rows).data
			sameRows(t, arrowRead(t, schema, data), test.rows)
			sameRows(t, read(t, data), test.rows)
			_, footer := splitFooter(t, data)
			if meta := footer.RowGroups[0].Columns[0].Meta; slices.Contains(meta.Encodings, format.RLEDictionary) != test.dictionary {
				t.Errorf("the encodings are %v", meta.Encodings)
			}
		})
	}
}

func TestScratchLimitChangesNoRow(t *testing.T) {
	schema := typeOf("struct<a:long,b:array<integer>,c:short>")
	batch := newMaker(1, 10, 1<<62).batch(schema, 150_000)
	for _, codec := range codecs[:2] { // the first is spliced, the second encoded
		f := open(t, arrowWrite(t, schema, batch, parquet.WithCompression(codec)))
		want, err := copyFile(f, datafile.Transfer{})
		check(t, err)
		sameRows(t, read(t, want.data), batch)
		for _, limit := range []int64{1, 300 << 10} {
			dir := t.TempDir()
			got, err := copyFile(f, datafile.Transfer{Scratch: datafile.Scratch{Limit: limit, Dir: dir}})
			check(t, err)
			if left, _ := os.ReadDir(dir); len(left) > 0 || !bytes.Equal(got.data, want.data) {
				t.Errorf("%s under a limit of %d gives other bytes, or leaves %v", codec, limit, left)
			}
		}
	}
	f := open(t, arrowWrite(t, schema, batch, parquet.WithCompression(compress.Codecs.Uncompressed)))
	if _, err := copyFile(f, datafile.Transfer{Scratch: datafile.Scratch{Limit: 1, Dir: t.TempDir() + "/absent"}}); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("without a folder to spill to: %v", err)
	}
}

func TestWriterRefusesRaggedRowGroups(t *testing.T) {
	layout := datafile.NewLayout(typeOf("struct<a:long,b:long>"))
	chunk := func(leaf int, texts ...string) *datafile.Chunk {
		encoder := layout.NewEncoder(leaf, datafile.Scratch{})
		check(t, encoder.Write(&batchOf(single("long"), texts...).Vectors[0]))
		chunk, err := encoder.Finish()
		check(t, err)
		return chunk
	}
	w := layout.NewWriter(new(bytes.Buffer))
	check(t, w.Write(chunk(0, "1", "2")))
	if w.Write(chunk(1, "1")) == nil || w.Close() == nil {
		t.Error("a row group with a short column, or without one, was accepted")
	}
}

func TestNullTypeHasNoColumn(t *testing.T) {
	schema := protocol.StructOf(protocol.Optional("gone", protocol.Of(protocol.Void)), protocol.Optional("v", typeOf("long")))
	batch, want := column.NewBatch(schema), batchOf(single("long"), "1", "null")
	batch.Vectors[0].AppendNulls(2)
	batch.Vectors[1] = want.Vectors[0]
	sameRows(t, arrowRead(t, single("long"), encode(t, schema, batch).data), want)
}
