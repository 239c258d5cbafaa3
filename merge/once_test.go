package merge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestContentIsLoadedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.put("in/a.parquet", "id long", "1")
		f.put("in/b.arrow", "id long", "2")
		f.Write("in/c.csv", "id\n3\n")
		f.load(merge.Job{})
		files := f.List("table")
		for _, name := range f.List("in") {
			report := f.load(merge.Job{})
			equal(t, "status", report.Status, merge.StatusUnchanged)
			equal(t, "files", report.Files, merge.FileCounts{Skipped: 3})
			f.Write(name, f.Read(name))
		}
		equal(t, "status after touching", f.load(merge.Job{}).Status, merge.StatusUnchanged)
		sameLines(t, "the table's files", f.List("table"), files)

		f.Write("in/c.csv", "id\n44\n")
		report := f.load(merge.Job{})
		equal(t, "files", report.Files, merge.FileCounts{Loaded: 1, Skipped: 2, Added: 1})
		mentions(t, strings.Join(report.Warnings, "\n"), "c.csv", "changed")
		f.wantRows("1", "2", "3", "44")

		f.load(merge.Job{Sources: []string{"in/a.parquet"}, Reload: true})
		equal(t, "status after a reload", f.load(merge.Job{}).Status, merge.StatusUnchanged)
		f.wantRows("1", "1", "2", "3", "44")
	})
}

func TestOtherContentOfTheSameSizeIsLoaded(t *testing.T) {
	for _, name := range []string{"in/a.parquet", "in/a.arrow", "in/a.arrows"} {
		f := inMemory(t)
		for _, row := range []string{"1", "2"} {
			f.put(name, "id long", row)
			f.load(merge.Job{})
		}
		f.wantRows("1", "2")
	}
}

func TestPathSpellingsNameOneFile(t *testing.T) {
	f := onDisk(t)
	f.put("in/a b.parquet", "id long", "1")
	root := strings.TrimPrefix(f.Root.String(), "file://")
	t.Chdir(root)
	spellings := []string{"in", "./in/", "in/../in/a b.parquet", "in/*.parquet", filepath.Join(root, "in"), f.Root.Join("in").String()}
	if os.Symlink("in", "link") == nil {
		spellings = append(spellings, "link")
	}
	report, err := merge.Load(t.Context(), merge.Job{Table: "table", Sources: spellings})
	check(t, err)
	equal(t, "files loaded", report.Files.Loaded, 1)
	for _, source := range spellings {
		report, err := merge.Load(t.Context(), merge.Job{Table: f.Root.Join("table").String(), Sources: []string{source}})
		check(t, err)
		equal(t, "status for "+source, report.Status, merge.StatusUnchanged)
	}
	f.wantRows("1")
}

func TestRecordSurvivesLogCleanUp(t *testing.T) {
	f := inMemory(t)
	for i := range 5 {
		f.put(fmt.Sprintf("in/%d.parquet", i), "id long", fmt.Sprint(i))
		f.load(merge.Job{Properties: map[string]string{"delta.checkpointInterval": "4"}})
	}
	f.Remove(commitName(0), commitName(1), commitName(2), commitName(3))
	equal(t, "files", f.load(merge.Job{}).Files, merge.FileCounts{Skipped: 5})
}

func TestLostRecordStopsTheLoad(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.load(merge.Job{})
	f.Remove(f.List("table/_lakemerge")...)
	f.refuse(merge.Job{}, merge.ErrUsage, "--reload")

	f.put("new/b.parquet", "id long", "2")
	report := f.load(merge.Job{Sources: []string{"new"}, Reload: true})
	mentions(t, strings.Join(report.Warnings, "\n"), "lost")
	equal(t, "status", f.load(from(merge.Job{}, "new")).Status, merge.StatusUnchanged)
	f.wantRows("1", "2")
}

func TestRestoreByAnotherEngineIsWarnedOf(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.load(merge.Job{})
	txn := f.Snapshot().Begin()
	txn.Operation, txn.EngineInfo = "RESTORE", "Apache-Spark"
	txn.Remove(f.Adds()...)
	_, err := txn.Commit(t.Context())
	check(t, err)
	mentions(t, strings.Join(f.load(merge.Job{}).Warnings, "\n"), "restored", "--reload")
}

func TestSnapshotIsReadWholeIfAnyFileIsNewChangedOrGone(t *testing.T) {
	f, job := inMemory(t), merge.Job{Key: []string{"id"}, DeleteMissing: true}
	f.put("in/a.parquet", "id long", "1")
	f.load(job)
	f.put("in/b.parquet", "id long", "2")
	equal(t, "new", f.load(job).Rows, merge.RowCounts{Inserted: 1, Unchanged: 1})
	f.Write("in/a.parquet", f.Read("in/a.parquet"))
	equal(t, "touched", f.load(job).Status, merge.StatusUnchanged)
	f.put("in/b.parquet", "id long", "3")
	equal(t, "changed", f.load(job).Rows, merge.RowCounts{Inserted: 1, Deleted: 1, Unchanged: 1})
	kept := f.Read("in/a.parquet")
	f.Remove("in/a.parquet")
	equal(t, "gone", f.load(job).Rows, merge.RowCounts{Deleted: 1, Unchanged: 1})
	f.Write("in/a.parquet", kept)
	equal(t, "back", f.load(job).Rows, merge.RowCounts{Inserted: 1, Unchanged: 1})
	f.wantRows("1", "3")
}

func TestEmptySnapshotNeedsConsent(t *testing.T) {
	for name, empty := range map[string]func(*fixture){
		"no files":    func(*fixture) {},
		"no rows":     func(f *fixture) { f.put("in/b.parquet", "id long") },
		"header only": func(f *fixture) { f.Write("in/b.csv", "id\n") },
		"no bytes":    func(f *fixture) { f.Write("in/b.csv", "") },
	} {
		t.Run(name, func(t *testing.T) {
			f, job := inMemory(t), merge.Job{Key: []string{"id"}, DeleteMissing: true}
			f.put("in/a.parquet", "id long", "1")
			f.Write("in/_SUCCESS", "")
			f.load(job)
			f.Remove("in/a.parquet")
			empty(f)
			f.refuse(job, merge.ErrBadData, "--allow-empty")
			job.AllowEmpty = true
			equal(t, "rows", f.load(job).Rows, merge.RowCounts{Deleted: 1})
			f.wantRows()
			equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
		})
	}
}

func TestRacers(t *testing.T) {
	const racers = 6
	for _, exists := range []bool{false, true} {
		run := func(name string, test func(*testing.T, *fixture)) {
			t.Run(fmt.Sprintf("%s, table exists: %t", name, exists), func(t *testing.T) {
				onEachStore(t, func(t *testing.T, f *fixture) {
					if exists {
						f.create("id long")
					}
					test(t, f)
					f.WantNoStrays()
				})
			})
		}
		each := func(job merge.Job, put func(source string, i int)) (jobs []merge.Job) {
			for i := range racers {
				source := fmt.Sprintf("in/%d.parquet", i)
				put(source, i)
				jobs = append(jobs, from(job, source))
			}
			return jobs
		}
		run("twins", func(t *testing.T, f *fixture) {
			f.put("in/a.parquet", "id long", "1", "2")
			equal(t, "rows", f.race(slices.Repeat([]merge.Job{{}}, racers)...), merge.RowCounts{Inserted: 2})
			f.wantRows("1", "2")
		})
		run("own files", func(t *testing.T, f *fixture) {
			f.race(each(merge.Job{}, func(source string, i int) { f.put(source, "id long", fmt.Sprint(i)) })...)
			f.wantRows(numbered("%d", 0, racers)...)
			equal(t, "files", f.load(merge.Job{}).Files, merge.FileCounts{Skipped: racers})
		})
		run("own columns", func(t *testing.T, f *fixture) {
			f.race(each(merge.Job{}, func(source string, i int) { f.put(source, fmt.Sprintf("id long, c%d long", i), fmt.Sprintf("%d,7", i)) })...)
			rows := f.scan()
			equal(t, "rows", len(rows), racers)
			for _, row := range rows {
				equal(t, "own value", jsonOf(row[fmt.Sprint("c", row["id"])]), "7")
			}
		})
		run("one key", func(t *testing.T, f *fixture) {
			job := merge.Job{Key: []string{"id"}, OrderBy: "rank"}
			total := f.race(each(job, func(source string, i int) { f.put(source, "id long, rank long", fmt.Sprintf("1,%d", i)) })...)
			equal(t, "inserted", total.Inserted, 1)
			f.wantRows(fmt.Sprintf("1,%d", racers-1))
		})
	}
}

// The table starts as 1,"a" and 2,"b". The winner commits between the loser's reading and its commit.
func TestLoserOfARaceEndsAsIfItHadRunSecond(t *testing.T) {
	type side struct {
		job     merge.Job
		columns string
		row     string
	}
	const plain, wide = "id integer, v string", "id long, v string"
	upsert, snapshot := keyed("id"), merge.Job{Key: []string{"id"}, DeleteMissing: true}
	remove := marked(keyed("id"), "D")
	for name, c := range map[string]struct {
		winner, loser side
		want          []string
	}{
		"insert one key":        {side{upsert, plain, `9,"w"`}, side{upsert, plain, `9,"l"`}, []string{`1,"a"`, `2,"b"`, `9,"l"`}},
		"insert the null key":   {side{upsert, plain, `null,"w"`}, side{upsert, plain, `null,"l"`}, []string{`1,"a"`, `2,"b"`, `null,"l"`}},
		"append, then merge":    {side{merge.Job{}, plain, `9,"w"`}, side{upsert, plain, `9,"l"`}, []string{`1,"a"`, `2,"b"`, `9,"l"`}},
		"update one file":       {side{upsert, plain, `1,"w"`}, side{upsert, plain, `2,"l"`}, []string{`1,"w"`, `2,"l"`}},
		"seemingly unchanged":   {side{upsert, plain, `1,"w"`}, side{upsert, plain, `1,"a"`}, []string{`1,"a"`, `2,"b"`}},
		"delete, then the same": {side{remove, "id integer, op string", `1,"D"`}, side{upsert, plain, `1,"a"`}, []string{`1,"a"`, `2,"b"`}},
		"insert, then delete":   {side{upsert, plain, `9,"w"`}, side{remove, "id integer, op string", `9,"D"`}, []string{`1,"a"`, `2,"b"`}},
		"append, then snapshot": {side{merge.Job{}, plain, `9,"w"`}, side{snapshot, plain, `1,"a"`}, []string{`1,"a"`}},
		"append, then widen":    {side{merge.Job{}, plain, `8,"w"`}, side{merge.Job{}, wide, `9,"l"`}, []string{`1,"a"`, `2,"b"`, `8,"w"`, `9,"l"`}},
		"widen, then append":    {side{merge.Job{}, wide, `8,"w"`}, side{merge.Job{}, plain, `9,"l"`}, []string{`1,"a"`, `2,"b"`, `8,"w"`, `9,"l"`}},
	} {
		for _, vectors := range []string{"false", "true"} {
			t.Run(name+", vectors "+vectors, func(t *testing.T) {
				f := inMemory(t)
				f.put("in/a.parquet", plain, `1,"a"`, `2,"b"`)
				f.load(merge.Job{Properties: map[string]string{"delta.enableDeletionVectors": vectors}})
				f.put("in/winner.parquet", c.winner.columns, c.winner.row)
				f.put("in/loser.parquet", c.loser.columns, c.loser.row)
				report, err := f.interrupted(func() { f.load(from(c.winner.job, "in/winner.parquet")) }).try(from(c.loser.job, "in/loser.parquet"))
				check(t, err)
				equal(t, "version", *report.Version, 2)
				f.wantRows(c.want...)
				f.wantStoredTypes()
				f.WantNoStrays()
			})
		}
	}
}

func TestFilesLoadedBeforeStillMakeAFirstSnapshot(t *testing.T) {
	f := inMemory(t)
	f.put("old/a.parquet", "id long", "1")
	f.put("in/b.parquet", "id long", "2")
	f.load(from(merge.Job{}, "old", "in"))
	equal(t, "rows", f.load(merge.Job{Key: []string{"id"}, DeleteMissing: true}).Rows, merge.RowCounts{Deleted: 1, Unchanged: 1})
}

func TestTwinThatWinsWithSomeOfTheFilesLeavesTheRest(t *testing.T) {
	f := inMemory(t)
	f.create("id long")
	f.put("in/a.parquet", "id long", "1")
	f.put("in/b.parquet", "id long", "2")
	report, err := f.interrupted(func() { f.load(from(merge.Job{}, "in/a.parquet")) }).try(merge.Job{})
	check(t, err)
	equal(t, "files", report.Files, merge.FileCounts{Loaded: 1, Skipped: 1, Added: 1})
	f.wantRows("1", "2")
	f.WantNoStrays()
}
