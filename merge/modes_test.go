package merge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

func TestSchemaModeLoadsNoRow(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropAppendOnly)}, "id integer", "1")
	f.put("in/b.parquet", "id long, v string", `2,"b"`)
	f.refuse(merge.Job{}, merge.ErrRejected, "--mode schema")
	equal(t, "files loaded", f.load(inMode(merge.ModeSchema)).Files.Loaded, 0)
	f.wantRows("1,null")
	f.wantDataChange(false)
	equal(t, "a rerun", f.load(inMode(merge.ModeSchema)).Status, merge.StatusUnchanged)
	f.load(merge.Job{})
	f.wantRows("1,null", `2,"b"`)
}

func TestATableGivesItsSchema(t *testing.T) {
	other := loaded(t, merge.Job{Properties: mapped, PartitionBy: []string{"p"}}, "id long, p string, s {a long, b long}", `1,"x",null`)
	f := inMemory(t)
	for _, name := range other.List("table") {
		f.Write("other"+strings.TrimPrefix(name, "table"), other.Read(name))
	}
	f.refuse(inMode(merge.ModeAppend, "other"), merge.ErrUsage, "--mode schema")
	f.load(merge.Job{Mode: merge.ModeSchema, Sources: []string{"other"}, Exclude: []string{"s.b"}})
	f.wantColumns("id long, p string, s {a long}")
	f.wantRows()
	equal(t, "mapping is copied", strings.Contains(f.Snapshot().Metadata().SchemaString, "columnMapping"), false)
}

func TestOverwriteTakesASnapshot(t *testing.T) {
	job := merge.Job{Mode: merge.ModeOverwrite, MaxRewrite: 1}
	f := loaded(t, job, "id integer, a string", `1,"x"`)
	equal(t, "a rerun", f.load(job).Status, merge.StatusUnchanged)
	f.put("in/b.parquet", "id long, b string", `2,"y"`)
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 2, Deleted: 1})
	f.Remove("in/a.parquet")
	f.load(job)
	f.wantRows(`2,null,"y"`)

	for _, mode := range []merge.Mode{merge.ModeOverwrite, merge.ModeRecreate} {
		equal(t, "without files", f.load(merge.Job{Mode: mode, Pattern: []string{"none"}, Reload: true}).Status, merge.StatusUnchanged)
		equal(t, "without files", f.load(merge.Job{Mode: mode, Pattern: []string{"none"}}).Status, merge.StatusUnchanged)
		f.put("empty/a.parquet", "id long")
		f.refuse(inMode(mode, "empty"), merge.ErrBadData, "--allow-empty")
		f.Write("blank/a.csv", "")
		f.refuse(inMode(mode, "blank"), merge.ErrBadData)
	}
	f.load(merge.Job{Mode: merge.ModeOverwrite, Sources: []string{"empty"}, AllowEmpty: true})
	f.wantRows()

	f = loaded(t, merge.Job{Properties: switchedOn(protocol.PropAppendOnly)}, "id long", "1")
	f.refuse(job, merge.ErrUsage, "appendOnly")
}

func TestOverwriteReplacesARacersRows(t *testing.T) {
	for mode, want := range map[merge.Mode][]string{merge.ModeOverwrite: {"4,1"}, merge.ModeOverwritePartitions: {"3,2", "4,1"}} {
		f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id long, p long", "1,1")
		f.put("in/b.parquet", "id long, p long", "2,1", "3,2")
		f.put("new/a.parquet", "id long, p long", "4,1")
		_, err := f.interrupted(func() { f.load(merge.Job{}) }).try(inMode(mode, "new"))
		check(t, err)
		f.wantRows(want...)
	}
}

func TestOverwritePartitionsSparesOneThatWhereKeepsNoRowOf(t *testing.T) {
	job := merge.Job{Mode: merge.ModeOverwritePartitions, PartitionBy: []string{"p"}}
	f := loaded(t, job, "id long, p long", "1,1", "2,2")
	f.put("in/b.parquet", "id long, p long", "3,1", "4,2")
	f.load(where(job, "p > 1"))
	f.wantRows("1,1", "4,2")
}

func TestOverwritePartitions(t *testing.T) {
	job := merge.Job{Mode: merge.ModeOverwritePartitions, PartitionBy: []string{"p"}, Properties: switchedOn(protocol.PropChangeDataFeed)}
	f := inMemory(t)
	f.put("in/p=1/a.parquet", "id integer", "1")
	f.put("in/p=1/b.parquet", "id integer", "2")
	f.put("in/p=2/a.parquet", "id integer", "3")
	f.put("in/flat.parquet", "id integer, p long", "4,null", "5,3")
	f.refuse(inMode(job.Mode), merge.ErrUsage, "partitioned table")
	f.load(job)

	f.put("in/p=1/b.parquet", "id long", "20")
	f.put("in/later.parquet", "id long, p long", "40,null")
	report := f.load(job)
	equal(t, "counts", [2]any{report.Rows, report.Files.Skipped}, [2]any{merge.RowCounts{Inserted: 3, Deleted: 3}, 2})
	f.wantRows("1,1", "20,1", "3,2", "40,null", "5,3")
	f.wantStoredTypes()
	equal(t, "change files", len(f.commitAt(*report.Version).changes), 2)
}

func TestRecreateKeepsTheHistory(t *testing.T) {
	for _, properties := range []pairs{nil, mapped} {
		f := loaded(t, merge.Job{Properties: properties, PartitionBy: []string{"p"}}, "id long, p string, v string, gone long", `1,"x","a",1`)
		f.alter(merge.Alteration{Drop: []string{"gone"}, NotNull: []string{"v"}})
		id := f.Snapshot().Metadata().ID
		f.Write("new/a.csv", "id,v,gone\nthree,b,true\n")
		report := f.load(merge.Job{Mode: merge.ModeRecreate, Sources: []string{"new"}, Strict: true})
		f.wantColumns("id string, v string, gone boolean")
		f.wantRows(`"three","b",true`)
		mentions(t, fmt.Sprint(report.Changes), "nullability v", "drop p", "add gone")
		equal(t, "id", f.Snapshot().Metadata().ID, id)
		first, err := f.Table().At(t.Context(), 0)
		check(t, err)
		equal(t, "the first schema", spellColumns(first.Schema()), "id long, p string, v string, gone long")

		f.load(merge.Job{Mode: merge.ModeRecreate, Sources: []string{"new"}, Reload: true, PartitionBy: []string{"V"}})
		equal(t, "partitions", fmt.Sprint(f.Snapshot().Metadata().PartitionColumns), "[v]")
		f.wantRows(`"three","b",true`)
	}
}

func TestShardsLoadEachFileOnceAsOneLoadWould(t *testing.T) {
	const count = 4
	whole := inMemory(t)
	for i := range 24 {
		whole.put(fmt.Sprintf("in/%02d.parquet", i), []string{"id long", "id integer, v string", "id short"}[min(i/11, 2)], fmt.Sprint(i)+map[int]string{1: `,"v"`}[i/11])
	}
	whole.Write("in/x.csv", "id,t\n24,1\n")
	whole.Write("in/y.csv", "id,t\n25,one\n")
	racing, inTurn, jobs := whole.clone(t), whole.clone(t), make([]merge.Job, count)
	whole.load(merge.Job{})
	files := 0
	for i := range jobs {
		jobs[i].Shard = &merge.Shard{Index: i, Count: count}
		report := inTurn.load(jobs[i])
		equal(t, "the shard has some files", report.Files.Loaded > 0 && report.Files.Loaded < 13, true)
		equal(t, "skipped in a rerun", inTurn.load(jobs[i]).Files.Skipped, report.Files.Loaded)
		files += report.Files.Loaded
	}
	equal(t, "files", files, 26)
	equal(t, "rows of racers and their twins", racing.race(slices.Repeat(jobs, 2)...).Inserted, 26)
	for _, f := range []*fixture{racing, inTurn} {
		f.wantColumns(spellColumns(whole.Snapshot().Schema()))
		f.wantRows(whole.lines(whole.scan())...)
	}
}

func TestModesThatDoNotGoTogether(t *testing.T) {
	shard := &merge.Shard{Count: 2}
	for says, job := range map[string]merge.Job{
		"appends alone":      {Shard: shard, Key: []string{"id"}},
		"--shard is for":     {Shard: shard, Mode: merge.ModeOverwrite},
		"from 0 to N-1":      {Shard: &merge.Shard{Index: 2, Count: 2}},
		"--mode overwrite":   {Mode: merge.ModeOverwrite, Key: []string{"id"}},
		"needs --stage-dir":  {Mode: merge.ModeStage},
		"needs --mode stage": {StageDir: "staged"},
		"lies in the table":  {Mode: merge.ModeStage, StageDir: "table/staged"},
		"--review holds":     {Strict: true, Review: true},
		"table or source":    {ColumnOrder: "random"},
	} {
		inMemory(t).refuse(job, merge.ErrUsage, says)
	}
}
