package merge_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func quarantining(folder string) merge.Job {
	return merge.Job{Text: merge.TextOptions{Quarantine: folder}}
}

// quarantined returns the source, line, column and value of each row in a quarantine.
func (f *fixture) quarantined(folder string) (rows []string) {
	f.T.Helper()
	for _, name := range f.List(folder) {
		for line := range strings.Lines(f.Read(name)) {
			var row struct {
				Source, Column, Value, Reason, Record string
				Line                                  int
			}
			check(f.T, json.Unmarshal([]byte(line), &row))
			equal(f.T, "has a reason and the record", row.Reason != "" && row.Record != "", true)
			rows = append(rows, fmt.Sprintf("%s:%d %s=%s", row.Source[strings.LastIndex(row.Source, "/")+1:], row.Line, row.Column, row.Value))
		}
	}
	return rows
}

func TestTextTakesTheTypesOfParquetInItsBatch(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id")} {
		f := inMemory(t)
		f.Write("in/a.csv", "\ufeffid;zip;price\r\n1;501;3,5\r\n")
		f.Write("in/b.jsonl", `{"ID":2,"price":4,"tags":["x"]}`)
		f.put("in/c.parquet", "id integer, zip string, price decimal(9,2)", `3,"00501","1.25"`)
		mentions(t, strings.Join(f.load(job).Notes, "\n"), "a.csv")
		f.wantColumns("id integer, zip string, price decimal(9,2), tags [string]")
		f.wantRows(`1,"501","3.5",null`, `2,null,"4",["x"]`, `3,"00501","1.25",null`)
	}
}

func TestFileOfNoKnownFormatIsNamed(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.CSV", "id\n1\n")
	f.Write("in/logo.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")
	f.refuse(merge.Job{}, merge.ErrBadData, "logo.png", "--pattern")
	f.load(merge.Job{Pattern: []string{"*.CSV"}})
	f.wantRows("1")
}

func TestEmptyTextLoadsNoRowsWithAWarning(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id"), {Strict: true}} {
		f := inMemory(t)
		f.Write("in/a.csv", "id,v\n1,a\n")
		f.load(job)
		f.Write("in/empty.csv", "")
		f.Write("in/header.csv", "id,v\n")
		mentions(t, strings.Join(f.load(job).Warnings, "\n"), "empty.csv", "header.csv")
		f.wantRows(`1,"a"`)
		equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
	}
}

func TestTypesFollowAllValuesAndNotASample(t *testing.T) {
	const rows = 1200
	padding := strings.Repeat("p", 1000)
	for _, c := range []struct{ usual, last, want string }{
		{"1", "1.5", "double"}, {"1", "007", "string"}, {"", "2026-01-01", "date"},
	} {
		for _, job := range []merge.Job{quarantining("bad"), keyed("id")} {
			f := inMemory(t)
			f.Write("in/a.csv", "id,v,pad\n"+strings.Join(numbered("%d,"+c.usual+","+padding+"\n", 0, rows), "")+"-1,"+c.last+",p\n")
			equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: rows + 1})
			f.wantColumns("id long, v " + c.want + ", pad string")
			f.WantNoStrays()
			equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
		}
	}
}

func TestFractionTurnsLongIntoDoubleByACheckedRewrite(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id"), {Properties: switchedOn(protocol.PropTypeWidening)}, {PartitionBy: []string{"v"}}} {
		f := inMemory(t)
		f.put("in/a.parquet", "id long, v long", "1,7")
		f.load(job)
		inexact := f.clone(t)
		inexact.put("in/big.parquet", "id long, v long", "2,9007199254740993")
		inexact.load(job)
		inexact.Write("in/b.csv", "id,v\n3,1.5\n")
		inexact.refuse(job, merge.ErrRejected, `"v"`, "9007199254740993", "--cast")

		f.Write("in/b.csv", "id,v\n3,1.5\n")
		limited := job
		limited.MaxRewrite = 1
		remedy := f.refuse(limited, merge.ErrRejected, "--max-rewrite", "--cast").Changes[0].Remedy
		equal(t, "type widening, which cannot help, is offered", strings.Contains(remedy, "typeWidening"), false)
		equal(t, "files rewritten", f.load(job).Files.Removed, 1)
		f.wantColumns("id long, v double")
		f.wantStoredTypes()
		equal(t, "recorded as a type change", strings.Contains(f.Snapshot().Metadata().SchemaString, "delta.typeChanges"), false)

		f.put("in/late.parquet", "id long, v long", "4,9007199254740993")
		f.refuse(job, merge.ErrBadData, "late.parquet", "row 1", "9007199254740993")
		f.put("in/late.parquet", "id long, v long", "4,8")
		f.load(job)
		sameLines(t, "rows", f.lines(f.scan()), []string{"1,7", "3,1.5", "4,8"})
	}
}

func TestQuarantine(t *testing.T) {
	for _, key := range [][]string{nil, {"id"}} {
		onEachStore(t, func(t *testing.T, f *fixture) {
			f.create("id long, day date")
			f.Write("in/a.csv", "id,day\n1,2026-01-01\n2,soon\n3,2026-01-03,extra\n")
			f.Write("in/b.jsonl", `{"id":"x"}`+"\n"+`{"id":4}`+"\n")
			f.refuse(merge.Job{Key: key, Sources: []string{"in/b.jsonl"}}, merge.ErrBadData, "in/b.jsonl", "line 1", "column id", `"x"`, "--quarantine")

			job := quarantining("in/bad")
			job.Key, job.Text.MaxBadRows = key, new(int64(2))
			f.refuse(job, merge.ErrBadData, "--max-bad-rows", "in/b.jsonl", "line 1")
			equal(t, "rows quarantined by a failed job", len(f.quarantined("in/bad")), 0)

			*job.Text.MaxBadRows = 3
			equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 2, Quarantined: 3})
			equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
			f.wantRows(`1,"2026-01-01"`, "4,null")
			job.Reload = true
			f.load(job)
			sameLines(t, "quarantine", f.quarantined("in/bad"), []string{"a.csv:3 day=soon", "a.csv:4 =", "b.jsonl:1 id=x"})
		})
	}
}

func TestQuarantineHoldsEachRowOnceWhateverFails(t *testing.T) {
	for n := 1; ; n++ {
		f := inMemory(t)
		f.create("id long")
		f.Write("in/a.csv", "id\n1\nx\n")
		faulty := storagetest.NewFaulty(f.Through)
		faulty.FailAt(n, storagetest.Crash)
		_, _ = f.via(faulty).try(quarantining("bad")) // the rerun must mend any outcome
		f.load(quarantining("bad"))
		f.wantRows("1")
		sameLines(t, "quarantine", f.quarantined("bad"), []string{"a.csv:3 id=x"})
		if !faulty.Injected() {
			return
		}
	}
}

func TestQuarantineTakesRowsThatBreakNotNull(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id")} {
		t.Run(fmt.Sprint(job.Key), func(t *testing.T) {
			f := inMemory(t)
			f.create("id long, v string!, op string")
			f.Write("in/a.csv", "id,v,op\n1,a,U\n2,,U\n")
			job.Text.Quarantine = "bad"
			equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 1, Quarantined: 1})
			f.wantRows(`1,"a","U"`)
			sameLines(t, "quarantine", f.quarantined("bad"), []string{"a.csv:3 v="})
		})
	}
}

func TestLeadingZerosAreNotDroppedUnasked(t *testing.T) {
	for name, content := range map[string]string{"b.csv": "id,v\n007,b\n", "b.jsonl": `{"id":"007","v":"b"}`} {
		for _, kind := range []string{"integer", "long", "decimal(9,0)"} {
			f := inMemory(t)
			f.create("id " + kind + ", v string")
			f.Write("in/"+name, content)
			f.refuse(keyed("id"), merge.ErrBadData, name, "007", "leading zeros", "--cast")
			equal(t, "inserted", f.load(merge.Job{Cast: map[string]string{"id": kind}}).Rows.Inserted, 1)
		}
	}
}

func TestAFirstLoadOfBadRowsAloneIsQuarantinedAndLimited(t *testing.T) {
	for _, key := range [][]string{nil, {"id"}} {
		f := inMemory(t)
		f.Write("in/a.csv", "id,v\n1,a,x\n2,b,y\n")
		f.Write("in/b.jsonl", "{broken\n")
		job := quarantining("bad")
		job.Key, job.Text.MaxBadRows = key, new(int64(2))
		f.refuse(job, merge.ErrBadData, "--max-bad-rows", "in/b.jsonl")
		equal(t, "rows quarantined by a failed job", len(f.quarantined("bad")), 0)

		*job.Text.MaxBadRows = 3
		for range 2 {
			report := f.load(job)
			equal(t, "rows", report.Rows, merge.RowCounts{Quarantined: 3})
			equal(t, "no table", report.Version == nil, true)
			sameLines(t, "quarantine", f.quarantined("bad"), []string{"a.csv:2 =", "a.csv:3 =", "b.jsonl:1 ="})
		}
	}
}

// Whichever call of a twin fails, and whatever it finds bad, the rows that the other twin set aside stay.
func TestATwinThatFailsLeavesTheQuarantineAlone(t *testing.T) {
	for _, null := range [][]string{nil, {"x"}} {
		for n := 1; ; n++ {
			f := inMemory(t)
			f.create("id long")
			f.Write("in/a.csv", "id\n1\nx\ny\n")
			f.load(quarantining("bad"))

			twin := quarantining("bad")
			twin.Reload, twin.Text.Null = true, null
			faulty := storagetest.NewFaulty(f.Through)
			faulty.FailAt(n, storagetest.After)
			_, _ = f.via(faulty).try(twin) // any outcome will do
			mentions(t, strings.Join(f.quarantined("bad"), "\n"), "a.csv:3 id=x", "a.csv:4 id=y")
			if !faulty.Injected() {
				break
			}
		}
	}
}

func TestManyBadRowsAreWrittenInParts(t *testing.T) {
	const rows = 40
	f := inMemory(t)
	f.create("id long")
	f.Write("in/a.csv", "id\n1\n"+strings.Repeat("1,"+strings.Repeat("x", 512<<10)+"\n", rows))
	f.load(quarantining("bad"))
	equal(t, "files", len(f.List("bad")), 2)
	sameLines(t, "quarantine", f.quarantined("bad"), numbered("a.csv:%d =", 3, 3+rows))
}

func TestTheRescuedColumnDoesNotMakeAHeaderLookLikeARow(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, name string, _rescued_data string", `1,"Ada",null`)
	f.Write("in/b.csv", "city,land\nRome,Italy\n")
	f.load(on("add", "apply"))
	f.wantRows(`1,"Ada",null,null,null`, `null,null,null,"Rome","Italy"`)
}
