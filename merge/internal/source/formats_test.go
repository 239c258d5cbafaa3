package source

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

func TestEachNameAndExtensionLeadsToItsOwnRow(t *testing.T) {
	for _, want := range formats {
		for _, name := range append(list{strings.ToUpper(want.name)}, want.aliases...) {
			if got, err := ParseFormat(name); got != want {
				t.Errorf("--format %s: got %v, %v", name, got, err)
			}
		}
		for _, extension := range want.extensions {
			if got := formatByExtension("a" + extension); got != want {
				t.Errorf("%s: got %v, want %s", extension, got, want.name)
			}
		}
	}
	_, err := ParseFormat("delta")
	if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), "use parquet, arrow, avro, csv, ") {
		t.Errorf("--format delta: got %v", err)
	}
}

func TestDetect(t *testing.T) {
	settings, err := text.NewSettings(text.Options{})
	if err != nil {
		t.Fatal(err)
	}
	const parquetHead, csvHead = "PAR1\x15\x00\x15\x00", "PAR1,b\n1,2\n3,4\n"
	for _, c := range []struct{ file, head, want string }{
		{"a.PQ", csvHead, "parquet"},
		{"a.CSV.Gz", "", "csv"},
		{"a.tab.zst", "", "tsv"},
		{"a.NDJSON", "", "jsonl"},
		{"dir.csv/a.json.zstd", "", "json"},
		{"a.csv", parquetHead, "parquet"},
		{"a.csv", "ARROW1\x00\x00", "arrow"},
		{"a.csv", "Obj\x01\x02\x16avro.schema\x0a\"int\"\x00", "avro"},
		{"a.csv", csvHead, "csv"},
		{"a", csvHead, "csv"},
		{"a", parquetHead, "parquet"},
		{"a", "a\tb\nx\ty\n", "tsv"},
		{"a.parquet.gz", "{\"a\":1}\n{\"a\":2}\n", "jsonl"},
		{"a", "%PDF-1.7", "it is a PDF document"},
		{"a.tar", "a.csv" + strings.Repeat("\x00", 252) + "ustar\x0000", "it is a tar archive"},
		{"a", "a,b\n1," + strings.Repeat("m", 251) + "ustard\n", "csv"},
		{"a", "just some words\n", "it does not look like Parquet, Arrow IPC, Avro, CSV"},
	} {
		options := &format.Options{Text: settings}
		found, err := detect(c.file, strings.NewReader(c.head), int64(len(c.head)), options)
		if err == nil && found.name != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s with %q: got %v, %v; want %s", c.file, c.head, found, err, c.want)
		}
	}
}
