package merge_test

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func withQuarantine(job merge.Job) merge.Job {
	job.Text.Quarantine = "bad"
	return job
}

type asideRow struct {
	Source, Column, Reason, Record string
	Line, Row                      int
	Value                          string
	Derived                        object
	Partial                        bool
}

func (f *fixture) asideRows() (rows []asideRow) {
	f.T.Helper()
	for _, name := range f.List("bad") {
		if path.Ext(name) != ".jsonl" {
			continue
		}
		for line := range strings.Lines(f.Read(name)) {
			var row asideRow
			check(f.T, json.Unmarshal([]byte(line), &row))
			rows = append(rows, row)
		}
	}
	return rows
}

func (f *fixture) wantAside(records ...string) {
	f.T.Helper()
	var got []string
	for _, row := range f.asideRows() {
		got = append(got, row.Record)
	}
	sameLines(f.T, "records in the quarantine", got, records)
}

var positiveQty = protocol.Properties{"delta.constraints.positive": "qty > 0"}

// brokenFiles returns contents by name. The Parquet file with a sound footer fails only while it is loaded.
func brokenFiles(t tester) pairs {
	f := inMemory(t)
	f.put("a.parquet", "id long", numbered("%d", 100, 200)...)
	f.put("a.arrow", "id long", numbered("%d", 100, 200)...)
	parquet, arrow := f.Read("a.parquet"), f.Read("a.arrow")
	return pairs{
		"cut.parquet":   parquet[:len(parquet)/2],
		"pages.parquet": parquet[:4] + strings.Repeat("\xff", 40) + parquet[44:],
		"cut.arrow":     arrow[:len(arrow)/2],
		"quote.csv":     "id\n100\n\"101\n",
		"page.csv":      "<html><body>Bad gateway</body></html>",
		"cut.csv.gz":    "\x1f\x8b\x08\x00",
		"cut.json":      `[{"id":100},{"id":`,
		"photo.png":     "\x89PNG\r\n\x1a\n\x00\x00",
	}
}

func TestUnreadableFileIsReportedOnceAndLoadsWhenReplaced(t *testing.T) {
	ordered := merge.Job{Key: []string{"id"}, OrderBy: "id"}
	for name, content := range brokenFiles(t) {
		for _, job := range []merge.Job{{Archive: "done"}, ordered} {
			t.Run(name, func(t *testing.T) {
				f, job := inMemory(t), withQuarantine(job)
				f.Write("in/"+name, content)
				f.put("in/z.parquet", "id long", "1")
				f.refuse(merge.Job{}, merge.ErrBadData, name)

				report := f.load(job)
				equal(t, "files", [2]int{report.Files.Loaded, report.Files.Quarantined}, [2]int{1, 1})
				mentions(t, strings.Join(report.Warnings, " "), name)
				aside := f.List("bad")
				mentions(t, f.Read(aside[0]), "in/"+name)
				equal(t, "the copy", f.Read(aside[1]), content)

				report = f.load(job)
				equal(t, "files", [2]int{report.Files.Pending, report.Files.Quarantined}, [2]int{1, 0})
				equal(t, "warnings", len(report.Warnings), 0)

				f.put("mended.parquet", "id long", "2")
				f.Write("in/"+name, f.Read("mended.parquet"))
				if path.Ext(name) == ".arrow" {
					f.put("in/"+name, "id long", "2")
				}
				f.load(job)
				f.wantRows("1", "2")
			})
		}
	}
}

func TestUnreadableFilesCountAsBadOnceAndTakeNoPlaceInABatch(t *testing.T) {
	f, job, broken := inMemory(t), withQuarantine(merge.Job{}), brokenFiles(t)
	for name, content := range broken {
		f.Write("in/"+name, content)
	}
	f.Write("in/z.csv", "id\n1\n2,x\n")
	job.MaxFiles, job.Text.MaxBadRows = 1, new(int64(len(broken)-1))
	f.refuse(job, merge.ErrBadData, "--max-bad-rows", "a whole file")
	*job.Text.MaxBadRows++
	f.refuse(job, merge.ErrBadData, "--max-bad-rows", "z.csv")
	equal(t, "files set aside by failed loads", len(f.List("bad")), 0)
	*job.Text.MaxBadRows++
	equal(t, "files", f.load(job).Files.Quarantined, len(broken))
	*job.Text.MaxBadRows = 0
	f.load(job)
	f.wantRows("1")
}

func TestStorageFaultIsNotTakenForABrokenFile(t *testing.T) {
	start, job := inMemory(t), withQuarantine(merge.Job{})
	start.put("in/a.parquet", "id long", "1")
	start.put("in/b.arrow", "id long", "2")
	start.Write("in/c.csv", "id\n3\n")
	start.Write("in/d.parquet", "PAR1 cut off")
	work := func(f *fixture) error {
		_, err := f.try(job)
		return err
	}
	failEachCall(t, start, work, func(f *fixture, _ error, _ storagetest.Fault) {
		check(t, work(f))
		f.wantRows("1", "2", "3")
		aside := f.List("bad")
		equal(t, "files in the quarantine", len(aside), 2)
		equal(t, "the copy", f.Read(aside[1]), "PAR1 cut off")
	})
}

func TestWhatIsSetAsideNeverLooksDeleted(t *testing.T) {
	for _, mode := range []merge.Mode{merge.ModeOverwrite, merge.ModeOverwritePartitions, merge.ModeRecreate} {
		f := loaded(t, merge.Job{PartitionBy: []string{"day"}}, "id long, day long", "1,1", "2,1")
		job := withQuarantine(inMode(mode, "next"))
		job.Cast = pairs{"id": "long"}
		f.Write("next/a.csv", "id,day\n1,1\nx,1\n")
		f.refuse(job, merge.ErrBadData, "a.csv, line 3", "look deleted")
		f.Write("next/a.csv", "id,day\n1,1\n")
		f.Write("next/b.parquet", "PAR1 cut off")
		f.refuse(job, merge.ErrBadData, "b.parquet", "look deleted", "--ignore b.parquet")
		job.Ignore = []string{"b.parquet"}
		f.load(job)
		f.wantRows("1,1")
	}

	f, job := inMemory(t), withQuarantine(merge.Job{Lineage: true, Changed: "replace"})
	f.Write("in/a.csv", "id\n1\n2\n")
	f.load(job)
	f.Write("in/a.csv", "id\n3\nx\n")
	f.refuse(job, merge.ErrBadData, "look deleted")
	f.Write("in/a.csv", "<html>")
	f.load(job)
	equal(t, "rows", len(f.scan()), 2)
}

func TestUnreadableFileHoldsUpThoseThatItsReplacementWouldUndo(t *testing.T) {
	f, job := inMemory(t), withQuarantine(keyed("id"))
	f.put("in/1.parquet", "id long, at long", "1,1")
	f.Write("in/2.parquet", "PAR1 cut off")
	equal(t, "files", f.load(job).Files.Quarantined, 1)
	f.put("in/3.parquet", "id long, at long", "1,3")
	f.refuse(job, merge.ErrBadData, "2.parquet", "undo", "--order-by", "--ignore 2.parquet")

	job.OrderBy = "at"
	f.load(job)
	f.put("in/2.parquet", "id long, at long", "1,2", "2,2")
	f.load(job)
	f.wantRows("1,3", "2,2")
}

func TestQuarantineTakesBadRowsOfEveryFormat(t *testing.T) {
	for _, name := range []string{"in/a.parquet", "in/a.arrow"} {
		for _, job := range []merge.Job{{}, keyed("id")} {
			for _, rules := range []protocol.Properties{nil, positiveQty} {
				f, job := inMemory(t), withQuarantine(job)
				f.createRuled(parseColumns("id long!, qty long, day string"), nil, rules, "day")
				job.Cast, job.Exclude = pairs{"qty": "long"}, []string{"user"}
				f.put(name, "id long, qty string, day string, user {ssn string}",
					`1,"1","a",{"ssn":"1"}`, `2,"x","a",{"ssn":"2"}`, `null,"3","a",null`, `4,"4","a",null`)
				equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 2, Quarantined: 2})
				f.wantRows(`1,1,"a"`, `4,4,"a"`)
				f.wantAside(`{"id":2,"qty":"x","day":"a"}`, `{"id":null,"qty":"3","day":"a"}`)
				first := f.asideRows()[0]
				equal(t, "the first", fmt.Sprint(first.Row, first.Column), "2qty")
			}
		}
	}
}

func TestQuarantineKeepsTheTextAndTheNumbersOfRowsThatBreakAConstraint(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id")} {
		f, job := inMemory(t), withQuarantine(job)
		job.Lineage, job.Properties = true, positiveQty
		f.Write("in/a.csv", "id;qty\n1;-01,0\n2\n3;3\n4;\n5;5\n")
		f.Write("in/b.json", `[{"id":6,"qty":6},{"id":7, "qty":-7},{"id":8,"qty":8}]`)
		job.Cast = pairs{"qty": "long"}
		f.load(job)
		f.wantAside("1;-01,0", "2", "4;", `{"id":7, "qty":-7}`)
		var got []string
		for _, row := range f.scan() {
			got = append(got, fmt.Sprint(row["id"], row["_source_row"]))
		}
		sameLines(t, "rows", got, []string{"3 3", "5 5", "6 1", "8 3"})
	}
}

func TestQuarantineJudgesAnUpdateByTheRowThatItLeaves(t *testing.T) {
	job := withQuarantine(keyed("id"))
	job.Properties = pairs{"delta.constraints.range": "low <= high"}
	f := loaded(t, job, "id long, low long, high long", "1,1,5", "2,1,5", "3,1,5")
	f.put("in/b.parquet", "id long, low long", "1,4", "2,6", "3,2")
	f.put("in/c.parquet", "id long, low long", "3,9", "4,1")
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Updated: 2, Quarantined: 3})
	f.wantRows("1,4,5", "2,1,5", "3,2,5")
	f.wantAside(`{"id":2,"low":6}`, `{"id":3,"low":9}`, `{"id":4,"low":1}`)
}

func TestQuarantineInAHistory(t *testing.T) {
	f, job := inMemory(t), withQuarantine(merge.Job{Mode: merge.ModeSCD2})
	job.Key, job.OrderBy, job.Properties = []string{"id"}, "at", positiveQty
	f.put("in/a.parquet", "id long, at long, qty long", "1,1,1", "1,2,-2", "2,1,-3", "2,2,4")
	f.load(job)
	f.wantRows("1,1,1,1,null", "2,2,4,2,null")
	f.wantAside(`{"id":1,"at":2,"qty":-2}`, `{"id":2,"at":1,"qty":-3}`)
}

func TestQuarantineLeavesARowThatShowsAWrongJob(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "after {id long}", `{"id":1}`, "null")
	f.refuse(withQuarantine(keyed("after.id")), merge.ErrBadData, "has no key")
}

func TestQuarantineTakesThePartialEventThatBreaksARule(t *testing.T) {
	for _, mode := range []merge.Mode{merge.ModeMerge, merge.ModeSCD2} {
		job := withQuarantine(merge.Job{Mode: mode, Key: []string{"id"}, OrderBy: "at"})
		job.Properties = pairs{"delta.constraints.range": "low <= high"}
		f := loaded(t, job, "id long, at long, low long, high long, note string", `1,1,1,5,"a"`)
		f.put("in/b.parquet", "id long, at long, low long", "1,2,9")
		f.put("in/c.parquet", "id long, at long, high long", "1,3,7")
		f.put("in/d.parquet", "id long, at long, note string", `1,4,"b"`)
		f.load(job)
		f.wantAside(`{"id":1,"at":2,"low":9}`)
		equal(t, "rows", f.countWhere("at = 4 AND low = 1 AND high = 7 AND note = 'b'"), 1)
	}
}

func TestQuarantineTakesAllTheRowsOfAKeyThatAFileRepeats(t *testing.T) {
	for _, mode := range []merge.Mode{merge.ModeMerge, merge.ModeSCD2, merge.ModeStage} {
		f := loaded(t, merge.Job{}, "id long, v string", `1,"old"`)
		job := withQuarantine(merge.Job{Mode: mode, Key: []string{"id"}})
		if mode == merge.ModeStage {
			job.StageDir = "staged"
		}
		f.Write("in/b.csv", "id,v\n1,a\n2,b\n1,c\n3,d\n1,e\n3,f\n")
		f.Write("in/c.csv", "id,v\n3,g\n")
		rows := f.load(job).Rows
		equal(t, "quarantined", rows.Quarantined, 5)
		equal(t, "loaded", rows.Inserted+rows.Staged, 2)
		f.wantAside("1,a", "1,c", "1,e", "3,d", "3,f")
		equal(t, "the stored row", f.countWhere("id = 1 AND v = 'old'"), 1)
	}
}

func TestAMergeNotesNoMoreBadRowsThanFitInMemory(t *testing.T) {
	job := withQuarantine(keyed("id"))
	job.Memory = 256 << 20
	f := inMemory(t)
	f.Write("in/a.csv", "id\n"+strings.Repeat("1\n", 270_000))
	f.refuse(job, merge.ErrBadData, "limit of 524288", "a.csv", "--key", "--memory")
}
