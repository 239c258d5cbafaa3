package datafile_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

func openWith(t failer, data []byte, options datafile.ReadOptions) *datafile.File {
	f, err := datafile.Open(bytes.NewReader(data), int64(len(data)), options)
	check(t, err)
	return f
}

func TestPagesOnDiskReadAndCopyAlike(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		schema := drawSchema(t, 2)
		batch := drawBatch(t, schema)
		f := openWith(t, drawFile(t, schema, batch), datafile.ReadOptions{MaxPage: 100, ReadAhead: 4096, TempDir: dir})
		got, err := tryRead(f)
		check(t, err)
		sameRows(t, got, batch)
		copied, err := copyFile(f, datafile.Transfer{})
		check(t, err)
		sameRows(t, read(t, copied.data), batch)
	})
}

func TestDamagedPagesOnDiskAreRefused(t *testing.T) {
	options := datafile.ReadOptions{MaxPage: 1, ReadAhead: 4096, TempDir: t.TempDir()}
	for _, dictionary := range []bool{true, false} {
		data := arrowWrite(t, single("array<string>"), listsOf(3, 2, "some text"), parquet.WithDictionaryDefault(dictionary))
		pages, _ := splitFooter(t, data)
		for at := range pages {
			damaged := bytes.Clone(data)
			damaged[at] ^= 0x41
			_, inMemory := tryRead(open(t, damaged))
			if _, err := tryRead(openWith(t, damaged, options)); (err == nil) != (inMemory == nil) || err != nil && !isRefusal(err) {
				t.Errorf("byte %d: got %v, and in memory %v", at, err, inMemory)
			}
		}
		options := options
		options.TempDir += "/missing"
		if _, err := tryRead(openWith(t, data, options)); !errors.Is(err, os.ErrNotExist) || isRefusal(err) {
			t.Errorf("without a temporary folder: got %v", err)
		}
	}
}

func TestBatchesKeepTheirSizeWhenRowsGrow(t *testing.T) {
	const batchBytes, tiny, huge, hugeBytes = 256 << 10, 20_000, 150, 50_000
	texts := slices.Repeat([]string{"a"}, tiny)
	for i := range huge {
		texts = append(texts, strings.Repeat("x", hugeBytes)+strconv.Itoa(i))
	}
	strs, lists := batchOf(single("string"), texts...), listsOf(tiny, 1, "a")
	lists.Vectors[0].AppendVector(&listsOf(huge, hugeBytes/50, strings.Repeat("x", 40)).Vectors[0])
	lists.Rows += huge
	plain, onePage := parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(1<<30)
	for name, data := range map[string][]byte{
		"arrays":     arrowWrite(t, single("array<string>"), lists),
		"dictionary": arrowWrite(t, single("string"), strs, parquet.WithDictionaryPageSizeLimit(1<<30)),
		"plain":      arrowWrite(t, single("string"), strs, plain, onePage, parquet.WithCompression(compress.Codecs.Zstd)),
		"prefixes":   arrowWrite(t, single("string"), strs, plain, onePage, parquet.WithEncoding(parquet.Encodings.DeltaByteArray)),
	} {
		for _, options := range []struct{ maxPage, cursors int64 }{{1 << 20, 1 << 30}, {1 << 30, 1 << 30}, {1 << 20, 0}} {
			f := openWith(t, data, datafile.ReadOptions{MaxPage: options.maxPage, ReadAhead: 64 << 10, TempDir: t.TempDir()})
			batch, before, rows, largest, held := column.NewBatch(f.Schema()), heap.Live(), 0, 0, 0
			batches := datafile.BatchOptions{Bytes: batchBytes, Cursors: options.cursors, TempDir: t.TempDir()}
			check(t, f.Batches(0, []datafile.Feed{{}}, batch, batches, func(int64) error {
				rows, largest = rows+batch.Rows, max(largest, batch.Size())
				if rows == tiny+huge {
					held = heap.Live() - before
				}
				return nil
			}))
			if rows != tiny+huge || largest > 3*batchBytes || options.maxPage == 1<<20 && held > huge*hugeBytes/2 {
				t.Errorf("%s, %v: %d rows in batches of up to %d bytes, holding %d", name, options, rows, largest, held)
			}
		}
	}
}

func TestRowLimit(t *testing.T) {
	const limit = 256 << 10
	for refusal, batch := range map[string]*column.Batch{
		"a value expands":         listsOf(1, 1, strings.Repeat("x", 2*limit)),
		"one of its rows expands": listsOf(1, 1000, strings.Repeat("x", 1000)),
		"":                        listsOf(20, 200, strings.Repeat("x", 1000)),
	} {
		data := arrowWrite(t, single("array<string>"), batch)
		_, err := tryRead(openWith(t, data, datafile.ReadOptions{MaxRow: limit}))
		if refusal == "" {
			check(t, err)
		} else if !errors.Is(err, datafile.ErrTooLarge) || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
		_, err = tryRead(openWith(t, data, datafile.ReadOptions{MaxRow: 4 * limit}))
		check(t, err)
	}
}

func TestAHugeFooterIsHeldPacked(t *testing.T) {
	const groups = 60_000 // more than one read of the footer
	schema := single("string")
	data := editFooter(t, encode(t, schema, batchOf(schema, "a", strings.Repeat("z", 30))).data, func(f *wire.Footer) {
		f.RowGroups = slices.Repeat(f.RowGroups, groups)
	})
	before := heap.Live()
	f := open(t, data)
	if held := heap.Live() - before; held > 180*groups || f.Rows() != 2*groups {
		t.Errorf("%d rows take %d bytes", f.Rows(), held)
	}
	// Under a limit the bounds go first, and then the file is refused.
	tight := openWith(t, data, datafile.ReadOptions{MaxExpansion: 32 << 20})
	for f, want := range map[*datafile.File]int{f: 2, tight: 0} {
		if first, last := f.Range(0, 0), f.Range(groups-1, 0); first.Ends.Len() != 2 || last.Ends.Len() != want {
			t.Errorf("the first chunk has %d bounds, and the last %d", first.Ends.Len(), last.Ends.Len())
		}
	}
	_, err := datafile.Open(bytes.NewReader(data), int64(len(data)), datafile.ReadOptions{MaxExpansion: 4 << 20})
	if !errors.Is(err, datafile.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestFootersOfAnyNumberOfRowGroups(t *testing.T) {
	schema := single("long")
	for _, groups := range []int{0, 14, 15, 200} {
		data := encode(t, schema, slices.Repeat([]*column.Batch{batchOf(schema, "1")}, groups)...).data
		if _, footer := splitFooter(t, data); len(footer.RowGroups) != groups || open(t, data).RowGroups() != groups {
			t.Errorf("%d row groups were written as %d", groups, len(footer.RowGroups))
		}
	}
}
