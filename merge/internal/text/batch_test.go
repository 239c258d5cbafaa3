package text

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

func TestTypesComeFromAllFilesAndHabitsFromEach(t *testing.T) {
	o := load{known: "n:integer", files: []string{
		"n,price,code,day,late\n1,2,1,13/01/2026,\n",
		"Day;N;price;code\n01/13/2026;5000000000;2,5;007\n",
		"late\ntrue\n",
	}}.run()
	want := []string{
		"n:long,price:double,code:string,day:date,late:boolean", "Day:date,N:long,price:double,code:string", "late:boolean",
		"1|2|1|2026-01-13|null", "2026-01-13|5000000000|2.5|007", "true",
	}
	if got := slices.Concat(o.schemas, o.rows); o.err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, o.err)
	}
	o = load{options: Options{Lenient: true}, files: []string{"day\n13/01/2026\n", "day\n03/04/2026\n"}}.run()
	if !errors.Is(o.err, fault.ErrBadData) || !strings.Contains(o.err.Error(), "1/in.csv") {
		t.Errorf("one file's order settled another's, or the doubt was set aside: %v", o.err)
	}
}

func TestBadRowsAreSetAsideAndLeaveTheTypesAlone(t *testing.T) {
	for name, c := range map[string]struct{ content, want string }{
		"in.csv": {
			"id,qty,new\n1,1,1\n2,A-7,text\n\n3,\"1\n\",3\n4,1.5,x,y\n,2.5,z\n6,6,6\n",
			"id:long,qty:long,new:long / 1|1|1 / 3|1|3 / 6|6|6 / lines [2 5 9] / 3 qty A-7 2,A-7,text / 7   4,1.5,x,y / 8 id  ,2.5,z",
		},
		"in.jsonl": {
			`{"id":1,"new":[1]}` + "\n" + `{"new":[2,3],"other":1,"qty":"x","id":2}` + "\n" + `{"new":[4],"id` + "\n" + `{"new":["x"],"more":1}` + "\n" + `{"id":5,"new":[5,6]}`,
			`id:long,new:array<long> / 1|[1] / 5|[5 6] / lines [1 5] / 2 qty x {"new":[2,3],"other":1,"qty":"x","id":2} / 3   {"new":[4],"id / 4 id  {"new":["x"],"more":1}`,
		},
		"in.json": {"[{\"id\":1},\n7,\n{\n\"id\":x},\n{\"id\":4}]", "id:long / 1 / 4 / lines [1 5] / 2   7 / 3   {\n\"id\":x}"},
	} {
		for _, chunkSize := range []int{0, 1, 30} {
			o := load{name: name, files: []string{c.content}, known: "id!:long,qty:long", options: Options{Lenient: true}, sample: true, chunkSize: chunkSize}.run()
			got := slices.Concat(o.schemas, o.rows, []string{fmt.Sprint("lines ", o.lines)})
			for _, bad := range o.bad {
				got = append(got, fmt.Sprintf("%d %s %s %s", bad.Line, bad.Column, bad.Value, bad.Raw))
			}
			if o.err != nil || strings.Join(got, " / ") != c.want {
				t.Errorf("%s in chunks of %d: got %q and %v", name, chunkSize, got, o.err)
			}
		}
	}
}

func TestASampleIsEnoughForARegularFile(t *testing.T) {
	for name, content := range map[string]string{
		"in.csv":   "n,x,day,s,none\n" + strings.Repeat("1,2,13/01/2026,a,\n", 50) + "-7,2.5,03/04/2026,1,\n1,1.234,2026-01-01,,\n",
		"in.jsonl": strings.Repeat(`{"x":1,"u":{"a":[1]},"none":null}`+"\n", 50) + `{"u":{"a":[]},"x":1.234}`,
	} {
		o := load{name: name, files: []string{content}, known: "x:double", sample: true, chunkSize: 100, options: Options{Workers: 1}}.run()
		if o.err != nil || len(o.rows) < 51 || o.restarted {
			t.Errorf("%s: %d rows, restarted %v, error %v", name, len(o.rows), o.restarted, o.err)
		}
	}
}

func TestWideJSONIsBatchedByItsNulls(t *testing.T) {
	const columns = 5000
	members := make([]string, columns)
	for i := range members {
		members[i] = fmt.Sprintf(`"c%d":1`, i)
	}
	dense := "{" + strings.Join(members, ",") + "}\n"
	braces := `{"text":"` + strings.Repeat("{", 200_000) + "\"}\n"
	settings, _ := NewSettings(Options{})
	for _, c := range []struct {
		name, content string
		want          func(batches, largest int) bool
	}{
		{"dense.jsonl", strings.Repeat(dense, 20), func(batches, _ int) bool { return batches == 1 }},
		{"sparse.jsonl", dense + strings.Repeat(`{"c7":1}`+"\n", 8000), func(_, largest int) bool { return largest*columns <= maxExtra }},
		{"braces.json", dense + braces + dense, func(batches, _ int) bool { return batches <= 3 }},
	} {
		p, err := Inspect(t.Context(), inputOf(c.name, c.content), typeOf(""), settings, false)
		if err != nil {
			t.Fatal(err)
		}
		schemas, _ := Resolve([]*Profile{p}, typeOf(""))
		var batches, largest, rows int
		err = p.Read(t.Context(), schemas[0], func(batch *column.Batch, _ []int64) error {
			batches, largest, rows = batches+1, max(largest, batch.Rows), rows+batch.Rows
			return nil
		}, nil, nil)
		if err != nil || rows != strings.Count(c.content, "\n") || !c.want(batches, largest) {
			t.Errorf("%s: %d rows in %d batches of up to %d, error %v", c.name, rows, batches, largest, err)
		}
	}
}

func TestStorageFaultsHaveNoClass(t *testing.T) {
	broken := fmt.Errorf("connection lost: %w", io.ErrUnexpectedEOF)
	settings, _ := NewSettings(Options{})
	text := "a,b\n" + strings.Repeat("1,2\n", 30_000)
	for _, content := range []string{text, gzipped(text), zstded(text)} {
		for _, after := range []int{0, 3, len(content) / 2, len(content)} {
			input := inputOf("in.csv", content)
			input.Open = func() io.Reader {
				return io.MultiReader(strings.NewReader(content[:after]), iotest.ErrReader(broken))
			}
			if _, err := Inspect(t.Context(), input, typeOf(""), settings, false); !errors.Is(err, broken) || errors.Is(err, fault.ErrBadData) {
				t.Errorf("after %d of %d bytes: %v", after, len(content), err)
			}
		}
	}
}

func TestReadStops(t *testing.T) {
	settings, _ := NewSettings(Options{})
	settings.chunkSize, settings.wideChunkSize = 64, 64
	content := "a\n" + strings.Repeat("1\n", 1000)
	p, err := Inspect(t.Context(), inputOf("in.csv", content), typeOf(""), settings, false)
	if err != nil {
		t.Fatal(err)
	}
	full, calls := errors.New("disk full"), 0
	if err := p.Read(t.Context(), typeOf("a:long"), func(*column.Batch, []int64) error { calls++; return full }, nil, nil); !errors.Is(err, full) || calls != 1 {
		t.Errorf("after a failed emit: %v, %d calls", err, calls)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := p.Read(ctx, typeOf("a:long"), func(*column.Batch, []int64) error { cancel(); return nil }, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	column.AppendRepeat(p[:0], byte(e), len(p))
	return len(p), nil
}

func TestAnEndlessRecordIsRefused(t *testing.T) {
	settings, _ := NewSettings(Options{Lenient: true})
	for name, start := range map[string]string{"in.csv": "a\n1\n\"", "header.csv": "", "in.jsonl": "{}\n{}\n{\"a\":\"", "in.json": "[\""} {
		input := inputOf(name, "")
		input.Open = func() io.Reader {
			return io.MultiReader(strings.NewReader(start), endless('x'))
		}
		_, err := Inspect(t.Context(), input, typeOf(""), settings, false)
		if !errors.Is(err, fault.ErrBadData) || !strings.Contains(err.Error(), fmt.Sprint(stream.DefaultLimit.Record>>20, " MiB")) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWrongOptions(t *testing.T) {
	for flag, options := range map[string]Options{
		"--delimiter": {Delimiter: `"`}, "--decimal": {Decimal: ";"}, "--encoding": {Encoding: "klingon"}, "--skip-rows": {SkipRows: new(-1)},
		"--date-format": {DateFormat: "dd/MM/yyyy"}, "--timestamp-format": {TimestampFormat: "%F %Q"},
	} {
		if _, err := NewSettings(options); !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
	for _, name := range []string{"UTF8", "utf-8-sig", "utf-16", "cp1252", "latin-1", "ISO-8859-15", "gbk", "cp437"} {
		if _, err := NewSettings(Options{Encoding: name}); err != nil {
			t.Error(err)
		}
	}
}

func TestDetect(t *testing.T) {
	longArray := "[" + strings.Repeat(`{"a":"some text"},`, 5000)
	for _, c := range []struct {
		name, head string
		want       Format
	}{
		{"a.txt", clean, CSV}, {"a", "Export\n\na;b\n1;2\n", CSV}, {"a", "a\tb\nx\ty\n", TSV}, {"a.gz", gzipped(clean), CSV},
		{"a", "{\"a\":1}\n{\"a\":2}\n", JSONLines}, {"a", "\ufeff[\n {\"a\":1}\n]", JSON}, {"a", longArray[:HeadSize], JSON},
		{"a", "", ""}, {"notes.txt", "Hello, world\nThanks, Bob\n", ""}, {"a", "just some words\nand more\n", ""},
		{"a.md", "# Title\n\nSome text, with a comma.\nMore.\n", ""}, {"a.ini", "[section]\na=1,2\nb=3,4\n", ""},
		{"a.c", "int a;\nint b;\n", ""}, {"a.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00,\n\x00,\x00", ""}, {"a", "{not json}", ""},
	} {
		if got, ok := detect(c.head); got != c.want || ok != (c.want != "") {
			t.Errorf("%s %.40q: got %q, want %q", c.name, c.head, got, c.want)
		}
	}
}

func TestWideRowsComeInLargerChunksAsFarAsMemoryAllows(t *testing.T) {
	const columns, rows = 4000, 200 // 5.6 MB
	var header []string
	for i := range columns {
		header = append(header, fmt.Sprint("c", i))
	}
	content := strings.Join(header, ",") + "\n" + strings.Repeat(strings.Repeat("123456,", columns-1)+"1\n", rows)
	for memory, want := range map[int64]int{1 << 30: 1, 16 << 20: 6} {
		settings, _ := NewSettings(Options{Memory: memory, Workers: 1})
		p, err := Inspect(t.Context(), inputOf("in.csv", content), typeOf(""), settings, true)
		if err != nil {
			t.Fatal(err)
		}
		schemas, err := Resolve([]*Profile{p}, typeOf(""))
		if err != nil {
			t.Fatal(err)
		}
		batches := 0
		count := func(*column.Batch, []int64) error { batches++; return nil }
		if err := p.Read(t.Context(), schemas[0], count, nil, nil); err != nil || batches != want {
			t.Errorf("with %d bytes: %d batches and %v, want %d", memory, batches, err, want)
		}
	}
}

func TestShortRecordsAreBatchedByWhatTheyTake(t *testing.T) {
	const rows, memory = 30_000, 8 << 20
	members := make([]string, 1000)
	for i := range members {
		members[i] = fmt.Sprintf(`"c%d":1`, i)
	}
	settings, _ := NewSettings(Options{Memory: memory, Workers: 1, Lenient: true})
	for name, c := range map[string]struct {
		content string
		most    int
	}{
		"sparse.jsonl": {"{" + strings.Join(members, ",") + "}\n" + strings.Repeat("{}\n", rows), memory / 3 / 1000},
		"bad.csv":      {"a,b\n1,2\n" + strings.Repeat("1,x\n1,x\n3,4\n", rows/3), memory / 3 / 400},
	} {
		known := typeOf("b:long")
		p, err := Inspect(t.Context(), inputOf(name, c.content), known, settings, false)
		if err != nil {
			t.Fatal(err)
		}
		schemas, _ := Resolve([]*Profile{p}, known)
		var all, held, largest int
		err = p.Read(t.Context(), schemas[0], func(batch *column.Batch, _ []int64) error {
			all, held, largest = all+held+batch.Rows, 0, max(largest, held+batch.Rows)
			return nil
		}, func(BadRow) error {
			held++
			return nil
		}, nil)
		if err != nil || all != rows+1 || largest > c.most {
			t.Errorf("%s: %d records in chunks of up to %d, error %v", name, all, largest, err)
		}
	}
}
