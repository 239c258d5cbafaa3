package avro

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Nothing in the format shows a cut that falls just behind a sync marker.
func TestEveryCutIsBadData(t *testing.T) {
	for _, name := range weatherFiles {
		content := testFile(t, name)
		sync := content[len(content)-syncSize:]
		for size := range len(content) {
			if !strings.HasSuffix(content[:size], sync) {
				_, err := countRows(t, content[:size])
				wantBadData(t, err, "it is not readable as Avro: it ends early")
			}
		}
	}
}

func TestDamageNeverLosesRows(t *testing.T) {
	for _, name := range weatherFiles[:5] { // xz takes long to start on each block
		content := testFile(t, name)
		for at := range len(content) {
			for _, mask := range []byte{0x01, 0x02, 0x80} {
				damaged := []byte(content)
				damaged[at] ^= mask
				rows, err := countRows(t, string(damaged))
				if err == nil && rows != 5 || err != nil && !errors.Is(err, fault.ErrBadData) {
					t.Fatalf("%s, byte %d ^ %#x: %d rows, %v", name, at, mask, rows, err)
				}
			}
		}
	}
}

func TestDeclaredSizesAreNotBelieved(t *testing.T) {
	const huge = 1 << 30
	in := func(codec, fieldType, stored string) string {
		return header(recordOf(fieldType), "avro.codec", codec) + blockOf(1, stored)
	}
	one := packed(t, "deflate", long(1))
	wide := recordOf(`"r"` + strings.Repeat(`},{"name":"unreached","type":"int"`, 1000))
	doubling := `"int"`
	for i := range 40 {
		doubling = fmt.Sprintf(`{"type":"record","name":"d%d","fields":[{"name":"a","type":%s},`+
			`{"name":"b","type":"d%d"}]}`, i+1, doubling, max(i, 1))
	}
	for _, c := range []struct{ what, content, words string }{
		{"metadata", magic + long(1) + long(huge), "ends early"},
		{"entries of metadata", magic + long(math.MaxInt64) + sized("a") + sized("b"), "ends early"},
		{"block", header(`"int"`) + long(1) + long(huge), "ends early"},
		{"more rows", header(`"int"`) + blockOf(huge, long(1)), "less data"},
		{"fewer rows", header(`"int"`) + blockOf(1, long(1)+long(2)), "more data"},
		{"negative rows", header(`"int"`) + blockOf(-1, ""), "length"},
		{"rows without bytes", header(recordOf(`"null"`)) + blockOf(math.MaxInt64, "x"), "length"},
		{"string", fileOf(`"string"`, long(huge)), "less data"},
		{"string in a stream", in("deflate", `"string"`, packed(t, "deflate", long(30<<20))), "less data"},
		{"negative string", fileOf(`"string"`, long(-1)), "length"},
		{"fixed", fileOf(`{"type":"fixed","name":"f","size":1000000000}`, "a"), "less data"},
		{"array", fileOf(`{"type":"array","items":"long"}`, long(huge)), "less data"},
		{"negative array", fileOf(`{"type":"array","items":"long"}`, long(math.MinInt64)+long(1)), "length"},
		{"snappy", in("snappy", `"int"`, "\xff\xff\xff\xff\x07abcd"), "length"},
		{"zstd window", in("zstandard", `"int"`, "\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00\x02"), "window"},
		{"block in a block", in("deflate", `"int"`, one+testSync+long(1)+sized(one)), "more data"},
		{"sync", header(`"int"`) + long(1) + sized(long(1)) + strings.ToUpper(testSync), "sync marker"},
		{"int", fileOf(`"int"`, long(1<<31)), "beyond its type"},
		{"long", fileOf(`"long"`, strings.Repeat("\x80", 11)), "beyond its type"},
		{"boolean", fileOf(`"boolean"`, "\x02"), "none of those"},
		{"union", fileOf(`["null","int"]`, long(-1)), "none of those"},
		{"enum", fileOf(`{"type":"enum","name":"e","symbols":["A"]}`, long(1)), "none of those"},
		{"endless record", fileOf(`"r"`, ""), "nested more than"},
		{"endless record of many fields", header(wide) + blockOf(1, ""), "nested more than"},
		{"long name", header(strings.Replace(pointType, "x", strings.Repeat("x", 5000), 1)), "4 KiB"},
		{"doubling schema", header(doubling), "more than 100000 fields"},
		{"unknown type", fileOf(`"text"`), `"text" is not defined`},
		{"name", header(strings.Replace(pointType, `"x"`, "\"\xe9\"", 1)), "UTF-8"},
		{"codec", in("lz4", `"int"`, ""), `"lz4", is not one of Avro's`},
	} {
		t.Run(c.what, func(t *testing.T) {
			bytes := allocated(func() {
				_, err := countRows(t, c.content)
				wantBadData(t, err, c.words)
			})
			if most := uint64(4 << 20); bytes > most && c.what != "doubling schema" {
				t.Errorf("it allocated %d MiB", bytes>>20)
			}
		})
	}
}

func TestRowsPastTheLimit(t *testing.T) {
	nulls := `{"type":"array","items":"null"}`
	zeros := packed(t, "zstandard", sized(strings.Repeat("\x00", 33<<20)))
	large := header(recordOf(`"bytes"`), "avro.codec", "zstandard") + blockOf(1, zeros)
	for _, content := range []string{
		large,
		fileOf(nulls, long(math.MaxInt64)),
		fileOf(`["int",`+nulls+`]`, long(1)+long(math.MaxInt64)),
	} {
		_, err := countRows(t, content)
		wantBadData(t, err, "a row expands past the limit of 25 MiB; if the file is sound, raise --memory")
	}
	raised := *small
	raised.Budget.Memory = 512 << 20
	file, err := open(large, &raised)
	mergetest.Check(t, err)
	mergetest.Check(t, file.read(t.Context(), format.Request{Emit: func(batch *column.Batch, _ []int64) error {
		mergetest.Equal(t, "size", batch.Vectors[0].Values.Longest(), 33<<20)
		return nil
	}}))
}

// mixedBlocks has blocks that are held, that expand past a batch, that are streams, and a large row.
func mixedBlocks(t mergetest.T, codec string) (content string, values []string) {
	content = header(recordOf(`"bytes"`), "avro.codec", codec)
	random := rand.NewChaCha8([32]byte{})
	for _, b := range []struct{ rows, noise, zeros int }{
		{10, 5, 0}, {4000, 2, 500}, {10, 5, 0}, {4000, 500, 0}, {1, 2, 400_000}, {900, 100, 0}, {2, 600_000, 0},
	} {
		var data strings.Builder
		for range b.rows {
			value := make([]byte, b.noise+b.zeros)
			_, _ = random.Read(value[:b.noise])
			values = append(values, string(value))
			data.WriteString(sized(string(value)))
		}
		content += blockOf(b.rows, packed(t, codec, data.String()))
	}
	return content, values
}

func TestBlocksOfAnySizeGiveSmallBatchesInOrder(t *testing.T) {
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		content, want := mixedBlocks(t, codec)
		file, err := open(content, small)
		mergetest.Check(t, err)
		mergetest.Check(t, file.read(t.Context(), format.Request{Emit: func(batch *column.Batch, _ []int64) error {
			for row := range batch.Rows {
				if string(batch.Vectors[0].Values.Bytes(row)) != want[row] {
					return fmt.Errorf("%s: the row %d before the end differs", codec, len(want)-row)
				}
			}
			if want = want[batch.Rows:]; batch.Size() > 1<<20 {
				return fmt.Errorf("%s: a batch has %d bytes", codec, batch.Size())
			}
			return nil
		}}))
		mergetest.Equal(t, "rows left", len(want), 0)

		_, err = countRows(t, content[:len(content)-1]+"x")
		wantBadData(t, err, "sync marker")
	}
}

func TestChecksumOfALargeSnappyBlock(t *testing.T) {
	content, _ := mixedBlocks(t, "snappy")
	damaged := []byte(content)
	damaged[len(damaged)-1000] ^= 1
	_, err := countRows(t, string(damaged))
	wantBadData(t, err, "checksum")
}

func TestAFailureOfTheStoreIsNotBadData(t *testing.T) {
	broken := fmt.Errorf("the connection broke: %w", io.ErrUnexpectedEOF)
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		content, _ := mixedBlocks(t, codec)
		for _, size := range []int{2, 50, 200, len(content) / 3, len(content) - 1000, len(content) - 1} {
			stored := io.MultiReader(strings.NewReader(content[:size]), iotest.ErrReader(broken))
			file, err := Open(stored, int64(len(content)), small)
			if err == nil {
				err = file.read(t.Context(), format.Request{Emit: func(*column.Batch, []int64) error { return nil }})
			}
			if !errors.Is(err, broken) || errors.Is(err, fault.ErrBadData) {
				t.Errorf("%s, after %d bytes: got %v", codec, size, err)
			}
		}
	}
}

func TestAFailureOfTheStoreThatPassesIsNotBadData(t *testing.T) {
	value := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	start := header(recordOf(`"bytes"`), "avro.codec", "snappy")
	content := start + blockOf(1, packed(t, "snappy", sized(string(value))))
	for size := len(start); size < len(start)+16; size++ {
		// The second read fails, and later ones go on where the first ended.
		stored := iotest.TimeoutReader(io.MultiReader(
			strings.NewReader(content[:size]), strings.NewReader(content[size:])))
		file, err := Open(stored, int64(len(content)), small)
		mergetest.Check(t, err)
		err = file.read(t.Context(), format.Request{Emit: func(*column.Batch, []int64) error { return nil }})
		if err != nil && !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("after %d bytes: got %v", size, err)
		}
	}
}

// FuzzFile frames its inputs too, so that the fuzzer need not keep their lengths right.
func FuzzFile(f *testing.F) {
	for _, name := range weatherFiles {
		f.Add("", testFile(f, name))
	}
	f.Add(listType, long(1)+long(1)+long(2)+long(0))
	f.Add(recordOf(`{"type":"map","values":["null",`+decimalOf(9, 2)+`]}`), long(1)+sized("a")+long(0)+long(0))
	f.Add(recordOf(`{"type":"array","items":["string",`+pointType+`]}`), long(1)+long(1)+long(7)+long(0))
	f.Add(logical("bytes", "big-decimal"), sized(sized("\xfb")+long(-2)))
	f.Fuzz(func(t *testing.T, schema, content string) {
		if schema != "" {
			content = header(schema) + blockOf(1, content)
		}
		if _, err := readRows(t, content, small); err != nil && !errors.Is(err, fault.ErrBadData) {
			t.Fatal(err)
		}
		if file, err := open(content, small); err == nil {
			if _, err := io.Copy(io.Discard, file.JSONLines("", "")); err != nil {
				wantBadData(t, err, "")
			}
		}
	})
}
