package merge_test

import (
	"archive/zip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

// loadOrRefuse holds that no input ends as a fault to retry, which in memory nothing is.
func (f *fixture) loadOrRefuse(job merge.Job) {
	f.T.Helper()
	if _, err := f.try(job); classOf(err) == "of no class" {
		f.T.Fatalf("%v", err)
	}
}

func FuzzZip(f *testing.F) {
	const rows = "id\n1\n"
	f.Add(zipped(f, "a.csv", rows, `p=x\b.jsonl`, `{"id":2}`, "p=x/", ""))
	f.Add(zippedRaw(f, zip.FileHeader{
		Name: "a.csv", UncompressedSize64: uint64(len(rows)), CRC32: crc32.ChecksumIEEE([]byte(rows)),
	}, rows))
	f.Fuzz(func(t *testing.T, archive string) {
		f := inMemory(t)
		f.Write("in/a.zip", archive)
		f.loadOrRefuse(merge.Job{})
	})
}

// FuzzWorkbookPart replaces one part, such as the styles, inside a sound archive.
func FuzzWorkbookPart(f *testing.F) {
	sound := oneSheet("id|day|code", "1|"+styled(1, "46053")+"|"+styled(4, "501")).bytes(f)
	archive, err := zip.NewReader(strings.NewReader(sound), int64(len(sound)))
	check(f, err)
	var parts []string
	for i, member := range archive.File {
		r, err := member.Open()
		check(f, err)
		content, err := io.ReadAll(r)
		check(f, err)
		parts = append(parts, member.Name, string(content))
		f.Add(uint8(i), string(content))
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		f, changed := inMemory(t), slices.Clone(parts)
		changed[int(which)%len(archive.File)*2+1] = content
		f.Write("in/a.xlsx", zipped(t, changed...))
		f.loadOrRefuse(merge.Job{})
	})
}

// FuzzRemembered gives its head and segment right checksums, which would otherwise keep them from
// their readers.
func FuzzRemembered(f *testing.F) {
	const record = "table/_lakemerge/events/5220107546966343992"
	head, err := os.ReadFile("../testdata/stored/4/" + record + ".head")
	check(f, err)
	segment, err := os.ReadFile("../testdata/stored/4/" + record + ".events")
	check(f, err)
	firstLine, _, _ := strings.Cut(string(head), "\n")
	f.Add(firstLine, segment)

	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	sizeAndSums := regexp.MustCompile(`"size":612,"sums":"[^"]*"`)
	f.Fuzz(func(t *testing.T, head string, segment []byte) {
		sum := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(segment, castagnoli))
		head = sizeAndSums.ReplaceAllLiteralString(head,
			fmt.Sprintf(`"size":%d,"sums":%q`, len(segment), base64.StdEncoding.EncodeToString(sum)))
		f := storedSample(t, "4")
		f.Write(record+".head", fmt.Sprintf("%s\n%08x\n", head, crc32.Checksum([]byte(head), castagnoli)))
		f.Write(record+".events", string(segment))
		f.next("id long, seq long, v string, op string", `1,9,"late","U"`, `2,4,"late","U"`, `3,21,null,"D"`)
		f.loadOrRefuse(bySeq)
	})
}

// FuzzCast reads a string of a typed file as another type.
func FuzzCast(f *testing.F) {
	types := []string{"byte", "long", "double", "decimal(20,4)", "boolean", "date", "timestamp", "timestamp_ntz"}
	for i, seed := range []string{"-7", "1e3", "NaN", "0.25", "true", "2026-01-31", "2026-01-31T12:00:00.5+01:00", "2026-01-31 12:00"} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		quoted, err := json.Marshal(text)
		check(t, err)
		f := inMemory(t)
		f.put("in/a.parquet", "v string", string(quoted))
		f.loadOrRefuse(merge.Job{Cast: map[string]string{"v": types[int(which)%len(types)]}})
	})
}

func FuzzGlobs(f *testing.F) {
	f.Add("**/[a-c]*.{csv,tsv}", "old/")
	f.Add(`p=?/\a.csv`, "/p=1/{_,b}*")
	f.Fuzz(func(t *testing.T, glob, ignore string) {
		f := inMemory(t)
		f.Write("in/p=1/a.csv", "id\n1\n")
		f.Write("in/old/b.csv", "id\n2\n")
		f.loadOrRefuse(merge.Job{Sources: []string{"in/" + glob}, Ignore: []string{ignore}})
	})
}

// FuzzDebezium takes whole files, whose types and positions are surveyed before any row is read.
func FuzzDebezium(f *testing.F) {
	const source = `"source":{"connector":"postgresql","lsn":7,"sequence":"[\"5\",\"7\"]"}`
	f.Add(`{"op":"c","after":{"id":1,"v":"a"},` + source + "}\nnull\n" + `{"op":"d","before":{"id":1},` + source + "}")
	f.Add(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"v","type":"bytes",` +
		`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},` +
		`"payload":{"id":1,"v":"AQ==","__op":"u","__file":"b.1","__pos":1,"__row":0}}`)
	f.Fuzz(func(t *testing.T, events string) {
		f := inMemory(t)
		f.Write("in/a.jsonl", events)
		f.loadOrRefuse(merge.Job{Feed: merge.FeedDebezium, Key: []string{"id"}})
	})
}
