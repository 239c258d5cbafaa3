package merge_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

// race runs the jobs at once.
func (f *fixture) race(jobs ...merge.Job) (total merge.RowCounts) {
	f.T.Helper()
	reports, failures := make([]*merge.Report, len(jobs)), make([]error, len(jobs))
	var racers sync.WaitGroup
	for i, job := range jobs {
		racers.Go(func() { reports[i], failures[i] = f.try(job) })
	}
	racers.Wait()
	check(f.T, errors.Join(failures...))
	for _, r := range reports {
		total.Inserted, total.Updated = total.Inserted+r.Rows.Inserted, total.Updated+r.Rows.Updated
	}
	return total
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

func TestARetriedSnapshotListsItsFilesAgain(t *testing.T) {
	f := inMemory(t)
	job := merge.Job{Key: []string{"id"}, DeleteMissing: true}
	f.put("in/a.parquet", "id long, v long", "1,1")
	f.load(job)
	f.put("in/a.parquet", "id long, v long", "1,2")
	_, err := f.interrupted(func() {
		f.put("in/b.parquet", "id long, v long", "2,2")
		f.load(job)
	}).try(job)
	check(t, err)
	f.wantRows("1,2", "2,2")
}
