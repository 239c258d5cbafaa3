package export

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

func batchOf(t *testing.T, fields, rows string) (protocol.Type, *column.Batch) {
	t.Helper()
	schema, err := protocol.ParseType("struct<" + fields + ">")
	if err != nil {
		t.Fatal(err)
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrowconv.ToSchema(schema), strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	batch := column.NewBatch(schema)
	if err := arrowconv.AppendRecord(batch, record, arrowconv.Options{}); err != nil {
		t.Fatal(err)
	}
	return schema, batch
}

func written(t *testing.T, format Format, terminal bool, schema protocol.Type, batch *column.Batch, counts ...int) string {
	t.Helper()
	var out strings.Builder
	w, err := NewWriter(&out, format, schema, Options{terminal, datafile.Scratch{Limit: rowGroupBytes}})
	for _, rows := range counts {
		err = errors.Join(err, w.Write(batch, rows))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

const (
	nestedFields = "s:struct<a:long,l:array<string>>,m:map<integer,double>,at:timestamp,local:timestamp_ntz"
	nestedRows   = `[{"s":{"l":["x",null]},"m":[{"key":1,"value":2},{"key":3}],"at":1,"local":0},{},{"s":{"a":7,"l":[]},"m":[]}]`
	textRows     = `[{"n":1,"t":""},{"t":"a,\"b\"\n\u001b\u009b"},{"n":100},{"n":2,"t":"null"}]`
)

func TestTextFormats(t *testing.T) {
	for _, c := range []struct {
		format             Format
		terminal           bool
		fields, rows, want string
	}{
		{JSONLines, false, "n:long,d:decimal(38,2),ok:boolean,b:binary,day:date",
			`[{"n":"9223372036854775807","d":"-123456789012345678901234567890123456.70","ok":true,"b":"AP8=","day":"2026-01-31"}]`,
			`{"n":9223372036854775807,"d":-123456789012345678901234567890123456.70,"ok":true,"b":"00ff","day":"2026-01-31"}` + "\n"},
		{JSONLines, false, "x:array<double>", `[{"x":["NaN","+Inf","-Inf",1e300,0.1,3]}]`, `{"x":["NaN","Infinity","-Infinity",1e+300,0.1,3.0]}` + "\n"},
		{JSONLines, false, nestedFields, nestedRows,
			`{"s":{"a":null,"l":["x",null]},"m":{"1":2.0,"3":null},"at":"1970-01-01T00:00:00.000001Z","local":"1970-01-01T00:00:00"}
{"s":null,"m":null,"at":null,"local":null}
{"s":{"a":7,"l":[]},"m":{},"at":null,"local":null}
`},
		{JSONElements, false, "t:string", `[{"t":"\"\\\n\u001b\u009bé"},{}]`, "\n" + `{"t":"\"\\\n\u001b\u009bé"},` + "\n" + `{"t":null}`},
		{CSV, false, "n:long,t:string", textRows, "n,t\n1,\"\"\n,\"a,\"\"b\"\"\n\x1b\u009b\"\n100,\n2,null\n"},
		{CSV, true, "n:long,t:string", textRows, "n,t\n1,\"\"\n" + `,"a,""b""\n\x1b\u009b"` + "\n100,\n2,null\n"},
		{CSV, false, "l:array<string>", `[{"l":["a"]}]`, "l\n\"[\"\"a\"\"]\"\n"},
		{Table, false, "n:long,t:string", textRows, "   n  t\n   1  \"\"\n" + `null  a,"b"\n\x1b\u009b` + "\n 100  null\n   2  \"null\"\n"},
	} {
		schema, batch := batchOf(t, c.fields, c.rows)
		if got := written(t, c.format, c.terminal, schema, batch, batch.Rows); got != c.want {
			t.Errorf("%s of %s:\ngot  %q\nwant %q", c.format, c.fields, got, c.want)
		}
	}
}

func TestParquetHoldsTheSameRows(t *testing.T) {
	schema, batch := batchOf(t, nestedFields, nestedRows)
	for _, counts := range [][]int{nil, {3, 1}} {
		content := bytes.NewReader([]byte(written(t, Parquet, false, schema, batch, counts...)))
		table, err := pqarrow.ReadTable(t.Context(), content, nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		if err != nil {
			t.Fatal(err)
		}
		if got := arrowconv.FromSchema(table.Schema()); !got.Equal(schema) {
			t.Fatalf("got %s", got)
		}
		back := column.NewBatch(schema)
		for records := array.NewTableReader(table, 100); records.Next(); {
			if err := arrowconv.AppendRecord(back, records.RecordBatch(), arrowconv.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		if got, want := written(t, JSONLines, false, schema, back, back.Rows), written(t, JSONLines, false, schema, batch, counts...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteErrorsComeBack(t *testing.T) {
	schema, batch := batchOf(t, nestedFields, nestedRows)
	for _, format := range []Format{Table, JSONLines, CSV, Parquet} {
		w, err := NewWriter(fullDisk{}, format, schema, Options{})
		if err = errors.Join(err, w.Write(batch, batch.Rows), w.Close()); !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

// A pieceWriter keeps what it is given, and the size of the largest write.
type pieceWriter struct {
	text    bytes.Buffer
	largest int
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	w.largest = max(w.largest, len(p))
	return w.text.Write(p)
}

func TestLongValuesAreWrittenInPieces(t *testing.T) {
	const repeats = 300_000
	long := func(text string) string { return strings.Repeat(text, repeats) }
	schema, batch := batchOf(t, "t:string,b:binary,l:array<string>",
		`[{"t":"1`+long(`€\"\n😀`)+`","b":"`+long("AP8Q")+`","l":[`+long(`"a",`)+`null]},{"t":"x"}]`)
	hexadecimal, list := long("00ff10"), `"[`+long(`""a"",`)+"null]\"\nx,,\n"
	for _, c := range []struct {
		format   Format
		terminal bool
		want     string
	}{
		{JSONLines, false, `{"t":"1` + long(`€\"\n😀`) + `","b":"` + hexadecimal + `","l":[` + long(`"a",`) + "null]}\n" +
			`{"t":"x","b":null,"l":null}` + "\n"},
		{CSV, false, "t,b,l\n\"1" + long("€\"\"\n😀") + `","` + hexadecimal + `",` + list},
		{CSV, true, "t,b,l\n\"1" + long(`€""\n😀`) + `","` + hexadecimal + `",` + list},
		{Spreadsheet, false, byteOrderMark + "t,b,l\n\"'1" + long("€\"\"\n😀") + `","'` + hexadecimal + `",` + list},
	} {
		var out pieceWriter
		w, err := NewWriter(&out, c.format, schema, Options{Terminal: c.terminal})
		if err = errors.Join(err, w.Write(batch, batch.Rows), w.Close()); err != nil {
			t.Fatal(err)
		}
		if out.text.String() != c.want || out.largest > 256<<10 {
			t.Errorf("%s gave %d bytes, up to %d at once; want %d, and other text", c.format, out.text.Len(), out.largest, len(c.want))
		}
	}
}

func TestTableWritesLongCellsInPiecesAsItWritesShortOnes(t *testing.T) {
	long := func(text string) string { return strings.Repeat(text, 300_000) }
	schema, batch := batchOf(t, "n:long,t:string,l:array<long>,z:string", `[{"n":1,"t":"a","z":"b"},`+
		`{"n":200,"t":"`+long(`€\"\n`)+`.","l":[`+long("1,")+`2],"z":"c"},`+
		`{"t":"`+long(`€\"`)+` ","z":" `+long("x")+`"},{"n":4,"t":"d","z":""}]`)
	want := "  n  t  l     z\n" +
		"  1  a  null  b\n" +
		"200  " + long(`€"\n`) + ".  [" + long("1,") + "2]  c\n" +
		`null  "` + long(`€\"`) + ` "  null  " ` + long("x") + "\"\n" +
		`   4  d  null  ""` + "\n"
	var out pieceWriter
	w, err := NewWriter(&out, Table, schema, Options{})
	if err = errors.Join(err, w.Write(batch, batch.Rows), w.Close()); err != nil {
		t.Fatal(err)
	}
	if out.text.String() != want {
		t.Errorf("got %d bytes that start %.60q; want %d", out.text.Len(), out.text.String(), len(want))
	}
	if held := w.(*textWriter).layout.(*tableLayout).text.Take(); cap(held) > 4*longText {
		t.Errorf("%d bytes of text were held at once", cap(held))
	}
}
