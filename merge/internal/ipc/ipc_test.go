package ipc

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

var (
	longs = arrow.PrimitiveTypes.Int64
	words = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
)

func field(name string, of arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: of, Nullable: true}
}

func record(t testing.TB, rows string, fields ...arrow.Field) arrow.RecordBatch {
	t.Helper()
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	return rec
}

func sample(t testing.TB) arrow.RecordBatch {
	return record(t, `[{"id":1,"tag":"a","list":[1,null],"note":"longer than twelve bytes"},{"id":2},{"tag":"b","list":[]}]`,
		field("id", longs), field("tag", words), field("list", arrow.ListOf(longs)), field("note", arrow.BinaryTypes.StringView))
}

const testLimit = 16 << 20

var forms = []string{"file", "stream", "file lz4", "stream zstd"}

func encode(t testing.TB, form string, schema *arrow.Schema, records ...arrow.RecordBatch) []byte {
	t.Helper()
	var out bytes.Buffer
	container, codec, _ := strings.Cut(form, " ")
	opts := map[string][]arrowipc.Option{"lz4": {arrowipc.WithLZ4()}, "zstd": {arrowipc.WithZstd()}}[codec]
	opts = append(opts, arrowipc.WithSchema(schema))
	var w interface {
		Write(arrow.RecordBatch) error
		io.Closer
	} = arrowipc.NewWriter(&out, opts...)
	var err error
	if container == "file" {
		w, err = arrowipc.NewFileWriter(&out, opts...)
	}
	for _, rec := range records {
		err = errors.Join(err, w.Write(rec))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func countRows(content []byte, opts arrowconv.Options) (rows int, err error) {
	err = Read(context.Background(), bytes.NewReader(content), int64(len(content)), testLimit, opts, func(b *column.Batch) error {
		rows += b.Rows
		return nil
	})
	return rows, err
}

func TestReadsEveryForm(t *testing.T) {
	rec := sample(t)
	for _, form := range forms {
		content := encode(t, form, rec.Schema(), rec, rec.NewSlice(0, 0), rec)
		schema, err := Schema(bytes.NewReader(content), int64(len(content)))
		if err != nil || !Detect(content[:8]) || schema.String() != "struct<id:long,tag:string,list:array<long>,note:string>" {
			t.Fatalf("%s: got %s, %v", form, schema, err)
		}
		var got []string
		err = Read(t.Context(), bytes.NewReader(content), int64(len(content)), testLimit, arrowconv.Options{}, func(b *column.Batch) error {
			back, err := arrowconv.ToRecord(memory.DefaultAllocator, schema, b)
			got = append(got, fmt.Sprint(back.Columns()[:3]))
			return err
		})
		want := `[[1 2 (null) 1 2 (null)] ["a" (null) "b" "a" (null) "b"] [[1 (null)] (null) [] [1 (null)] (null) []]]`
		if err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %s, %v", form, got, err)
		}
		if rows, err := countRows(encode(t, form, rec.Schema()), arrowconv.Options{}); rows != 0 || err != nil {
			t.Errorf("%s without batches: got %d rows, %v", form, rows, err)
		}
	}
}

func TestNullTypeAtAnyDepth(t *testing.T) {
	rec := record(t, `[{"list":[null],"struct":{}},{}]`,
		field("null", arrow.Null), field("list", arrow.ListOf(arrow.Null)), field("struct", arrow.StructOf(field("null", arrow.Null))))
	if rows, err := countRows(encode(t, "file", rec.Schema(), rec), arrowconv.Options{}); rows != 2 || err != nil {
		t.Errorf("got %d rows, %v", rows, err)
	}
}

func TestDetectLeavesOtherFilesAlone(t *testing.T) {
	for _, head := range []string{"", "PAR1\x15\x00\x15\x00", "ARROW1,ARROW2", "FEA1,FEA2", "\xff\xfei\x00d\x00,\x00", strings.Repeat("\xff", 8)} {
		if Detect([]byte(head)) {
			t.Errorf("%q was taken for Arrow", head)
		}
	}
}

func TestFeatherVersionOneIsNamed(t *testing.T) {
	content := []byte("FEA1\x00\x00\x00\x00........FEA1")
	if _, err := countRows(content, arrowconv.Options{}); !Detect(content) || !errors.Is(err, fault.ErrBadData) || !strings.Contains(err.Error(), "Feather version 1") {
		t.Errorf("got %v", err)
	}
}

func TestEveryCutIsBadData(t *testing.T) {
	rec := sample(t)
	for _, form := range forms {
		content := encode(t, form, rec.Schema(), rec, rec)
		for size := range content {
			zeroFilled := slices.Concat(content[:size], make([]byte, len(content)-size))
			for _, cut := range [][]byte{content[:size], zeroFilled} {
				if rows, err := countRows(cut, arrowconv.Options{}); !errors.Is(err, fault.ErrBadData) && !bytes.Equal(cut, content) {
					t.Fatalf("%s cut at %d of %d: got %d rows, %v", form, size, len(content), rows, err)
				}
			}
		}
		if _, err := countRows(append(content, content...), arrowconv.Options{}); !errors.Is(err, fault.ErrBadData) {
			t.Errorf("two of %s joined: got %v", form, err)
		}
	}
}

func TestDamageNeverLosesRowsOrAllocatesMuch(t *testing.T) {
	rec := sample(t)
	for _, form := range forms {
		content := encode(t, form, rec.Schema(), rec, rec)
		var before, after runtime.MemStats
		for at := range content {
			runtime.ReadMemStats(&before)
			for _, flip := range []byte{0x02, 0x7f} {
				content[at] ^= flip
				if rows, err := countRows(content, arrowconv.Options{}); !errors.Is(err, fault.ErrBadData) && (err != nil || rows != 6) {
					t.Fatalf("%s, byte %d ^ %#x: got %d rows, %v", form, at, flip, rows, err)
				}
				content[at] ^= flip
			}
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 200<<20 {
				t.Fatalf("%s, byte %d: %d bytes were allocated", form, at, after.TotalAlloc-before.TotalAlloc)
			}
		}
	}
}

func TestLargeRecordsComeInSlices(t *testing.T) {
	const rows = 300_000
	indices := array.MakeFromData(array.NewData(words.IndexType, rows, []*memory.Buffer{nil, memory.NewBufferBytes(make([]byte, rows))}, nil, 0, 0))
	text := record(t, `[{"c":"`+strings.Repeat("x", 100)+`"}]`, field("c", words.ValueType)).Column(0)
	zeros := array.MakeFromData(array.NewData(longs, rows, []*memory.Buffer{nil, memory.NewBufferBytes(make([]byte, 8*rows))}, nil, 0, 0))
	schema := arrow.NewSchema([]arrow.Field{field("c", words), field("n", longs)}, nil)
	rec := array.NewRecordBatch(schema, []arrow.Array{array.NewDictionaryArray(words, indices, text), zeros}, rows)
	for _, form := range forms[2:] {
		content, total, largest := encode(t, form, schema, rec), 0, 0
		err := Read(t.Context(), bytes.NewReader(content), int64(len(content)), testLimit, arrowconv.Options{}, func(b *column.Batch) error {
			total, largest = total+b.Rows, max(largest, b.Size())
			return nil
		})
		if err != nil || total != rows || largest > 2*batchBytes {
			t.Errorf("%s: got %d rows in batches of up to %d bytes, %v", form, total, largest, err)
		}
	}
}

func TestValueErrorsCountFromTheStart(t *testing.T) {
	fields := []arrow.Field{field("at", arrow.FixedWidthTypes.Timestamp_ns), field("text", arrow.BinaryTypes.String)}
	good := record(t, `[{"at":1000},{}]`, fields...)
	content := encode(t, "file", good.Schema(), good, good, record(t, `[{"text":"@@@"},{"at":1}]`, fields...))
	content = bytes.Replace(content, []byte("@@@"), []byte("a\xffb"), 1)
	for row, opts := range map[int64]arrowconv.Options{5: {}, 4: {TruncateNanos: true}} {
		var misfit *column.ValueError
		if _, err := countRows(content, opts); !errors.As(err, &misfit) || misfit.Row != row || !errors.Is(err, fault.ErrBadData) {
			t.Errorf("%+v: got %v, %+v; want row %d", opts, err, misfit, row)
		}
	}
	if rows, err := countRows(content, arrowconv.Options{Skip: []bool{true, true}}); rows != 6 || err != nil {
		t.Errorf("skipped: got %d rows, %v", rows, err)
	}
}

type failingReader struct {
	io.ReaderAt
	calls int
	err   error
}

func (r *failingReader) ReadAt(p []byte, at int64) (int, error) {
	if r.calls--; r.calls == -1 {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(p, at)
}

func TestOthersErrorsStayUnclassified(t *testing.T) {
	rec := record(t, `[{"c":"`+strings.Repeat("x", 2*readAhead)+`"}]`, field("c", arrow.BinaryTypes.String))
	dropped, ignore := fmt.Errorf("connection dropped: %w", io.EOF), func(*column.Batch) error { return nil }
	for _, form := range forms[:2] {
		content := encode(t, form, rec.Schema(), rec, rec)
		read := func(ctx context.Context, r io.ReaderAt, emit func(*column.Batch) error) error {
			return Read(ctx, r, int64(len(content)), testLimit, arrowconv.Options{}, emit)
		}
		for call := 0; ; call++ {
			r := &failingReader{bytes.NewReader(content), call, dropped}
			err := read(t.Context(), r, ignore)
			if r.calls >= 0 {
				break
			}
			if !errors.Is(err, dropped) || errors.Is(err, fault.ErrBadData) {
				t.Errorf("%s, read %d: got %v", form, call, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := errors.Join(read(ctx, bytes.NewReader(content), ignore), read(t.Context(), bytes.NewReader(content), func(*column.Batch) error { return dropped }))
		if !errors.Is(err, context.Canceled) || !errors.Is(err, dropped) || errors.Is(err, fault.ErrBadData) {
			t.Errorf("%s: got %v", form, err)
		}
	}
}

func TestDurationLeaves(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		field("m", arrow.MapOf(arrow.BinaryTypes.String, arrow.FixedWidthTypes.Duration_ms)), field("n", longs), field("d", arrow.FixedWidthTypes.Duration_s),
	}, nil)
	stream := encode(t, "stream", schema)
	value := base64.StdEncoding.EncodeToString(stream[:len(stream)-8])
	if got := DurationLeaves(value); !maps.Equal(got, map[int]string{1: "duration[ms]", 3: "duration[s]"}) {
		t.Errorf("got %v", got)
	}
	for _, broken := range []string{"", "!", value[:40]} {
		if got := DurationLeaves(broken); got != nil {
			t.Errorf("%q: got %v", broken, got)
		}
	}
}

func TestWhatExpandsPastTheLimitIsRefused(t *testing.T) {
	build := array.NewStringBuilder(memory.DefaultAllocator)
	build.Append(strings.Repeat("x", 2*testLimit))
	tooLong := build.NewArray()
	build.Append(strings.Repeat("x", testLimit/2))
	long := build.NewArray()
	indices := record(t, `[{"i":0},{"i":0},{"i":0}]`, field("i", words.IndexType)).Column(0)
	repeated := array.NewDictionaryArray(words, indices, long)
	list := array.MakeFromData(array.NewData(arrow.FixedSizeListOf(3, words), 1, []*memory.Buffer{nil}, []arrow.ArrayData{repeated.Data()}, 0, 0))
	for _, c := range []struct {
		form   string
		values arrow.Array
		want   error
	}{
		{"file", long, nil}, {"stream", repeated, nil},
		{"file", tooLong, ErrTooLarge}, {"file lz4", tooLong, ErrTooLarge}, {"file", list, ErrTooLarge},
		{"stream zstd", array.NewDictionaryArray(words, indices, tooLong), ErrTooLarge},
	} {
		schema := arrow.NewSchema([]arrow.Field{field("a", c.values.DataType())}, nil)
		content := encode(t, c.form, schema, array.NewRecordBatch(schema, []arrow.Array{c.values}, int64(c.values.Len())))
		if _, err := countRows(content, arrowconv.Options{}); !errors.Is(err, c.want) || err != nil && !errors.Is(err, fault.ErrBadData) {
			t.Errorf("%s of %s: got %v", c.form, c.values.DataType(), err)
		}
	}
}

func TestADictionaryCountsUntilItIsReplaced(t *testing.T) {
	indices := record(t, `[{"i":0}]`, field("i", words.IndexType)).Column(0)
	schema := arrow.NewSchema([]arrow.Field{field("a", words)}, nil)
	var records []arrow.RecordBatch
	for _, letter := range []string{"a", "b", "c", "d"} {
		build := array.NewStringBuilder(memory.DefaultAllocator)
		build.Append(strings.Repeat(letter, testLimit/3))
		values := array.NewDictionaryArray(words, indices, build.NewArray())
		records = append(records, array.NewRecordBatch(schema, []arrow.Array{values}, 1))
	}
	rows, err := countRows(encode(t, "stream", schema, records...), arrowconv.Options{})
	if err != nil || rows != 4 {
		t.Errorf("got %d rows and %v", rows, err)
	}
}

// A list that is one entry short still has that entry behind it, so only counting tells.
func TestAListShorterThanTheSchemaNeedsIsBadData(t *testing.T) {
	text, codes := arrow.BinaryTypes, []arrow.UnionTypeCode{0, 1}
	members := []arrow.Field{field("n", longs), field("s", text.String)}
	for _, of := range []arrow.DataType{
		longs, text.String, text.Binary, text.LargeString, text.LargeBinary, text.StringView, text.BinaryView, arrow.Null,
		arrow.ListOf(longs), arrow.LargeListOf(longs), arrow.ListViewOf(longs), arrow.LargeListViewOf(longs), arrow.FixedSizeListOf(1, longs),
		arrow.StructOf(members...), arrow.MapOf(text.String, text.StringView), arrow.RunEndEncodedOf(longs, text.String),
		arrow.SparseUnionOf(members, codes), arrow.DenseUnionOf(members, codes), words,
	} {
		rec := record(t, `[{}]`, field("a", of), field("last", text.StringView))
		content := encode(t, "stream zstd", rec.Schema(), rec)
		read := func() error {
			_, err := countRows(content, arrowconv.Options{Skip: slices.Repeat([]bool{true}, 4)})
			return err
		}
		if err := read(); err != nil {
			t.Errorf("%s: %v", of, err)
		}
		for at := 0; at+8 < len(content); {
			size := int(littleEndian.Uint32(content[at+4:]))
			message := rootOf(content[at+8:][:size])
			at += 8 + size + int(message.GetInt64Slot(messageBodyLength, 0))
			batch := message.child(messageHeader)
			if message.kind() == arrowipc.MessageDictionaryBatch {
				batch = batch.child(dictionaryData)
			}
			for _, slot := range []flatbuffers.VOffsetT{batchNodes, batchBuffers, batchVariadic} {
				if entries, start := batch.vector(slot, 1); len(entries) > 0 && message.kind() != arrowipc.MessageSchema {
					batch.Bytes[start-4]--
					if err := read(); !errors.Is(err, fault.ErrBadData) {
						t.Errorf("%s, a short list in slot %d of a %s: got %v", of, slot, message.kind(), err)
					}
					batch.Bytes[start-4]++
				}
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	nested := record(f, `[{"m":[{"key":"k","value":{"d":"1.50"}}],"at":1,"pair":[true,null],"run":"r"},{"run":"r"}]`,
		field("m", arrow.MapOf(arrow.BinaryTypes.String, arrow.StructOf(field("d", &arrow.Decimal128Type{Precision: 20, Scale: 2})))),
		field("at", arrow.FixedWidthTypes.Timestamp_ms), field("pair", arrow.FixedSizeListOf(2, arrow.FixedWidthTypes.Boolean)),
		field("run", arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.LargeString)))
	for _, form := range forms {
		for _, rec := range []arrow.RecordBatch{sample(f), nested} {
			f.Add(encode(f, form, rec.Schema(), rec))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		DurationLeaves(base64.StdEncoding.EncodeToString(content))
		rows, enough := 0, errors.New("enough") // a few bytes can stand for billions of nulls
		err := Read(t.Context(), bytes.NewReader(content), int64(len(content)), testLimit, arrowconv.Options{}, func(b *column.Batch) error {
			if rows += b.Rows; rows > batchRows {
				return enough
			}
			return nil
		})
		if err != nil && !errors.Is(err, enough) && !errors.Is(err, fault.ErrBadData) {
			t.Fatal(err)
		}
	})
}
