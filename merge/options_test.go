package merge_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

func on(kind merge.ChangeKind, action merge.Action) merge.Job {
	return merge.Job{On: map[merge.ChangeKind]merge.Action{kind: action}}
}

func TestWrongCallsAreRefused(t *testing.T) {
	id := []string{"id"}
	for _, c := range []struct {
		word string
		job  merge.Job
	}{
		{"source", merge.Job{Sources: []string{}}},
		{"nowhere", merge.Job{Sources: []string{"in", "nowhere"}}},
		{"--mode", merge.Job{Mode: "upsert"}},
		{"--key", merge.Job{Mode: merge.ModeMerge}},
		{"--key", merge.Job{Mode: merge.ModeAppend, Key: id}},
		{"--key", merge.Job{InsertOnly: true}},
		{"--key", merge.Job{OrderBy: "v"}},
		{"--key", merge.Job{DeleteMissing: true}},
		{"--key", marked(merge.Job{}, "D")},
		{"twice", keyed("id", "ID")},
		{"--delete-when", marked(keyed("id"))},
		{"--delete-when", marked(keyed("op"), "D")},
		{"--insert-only", marked(merge.Job{Key: id, InsertOnly: true}, "D")},
		{"--delete-missing", merge.Job{Key: id, AllowEmpty: true}},
		{"--quarantine", merge.Job{Key: id, DeleteMissing: true, Text: merge.TextOptions{Quarantine: "bad"}}},
		{"--quarantine", merge.Job{Text: merge.TextOptions{MaxBadRows: new(int64(1))}}},
		{"--quarantine", merge.Job{Text: merge.TextOptions{Quarantine: "in"}}},
		{"negative", merge.Job{Text: merge.TextOptions{Quarantine: "bad", MaxBadRows: new(int64(-1))}}},
		{"--encoding", merge.Job{Text: merge.TextOptions{Encoding: "klingon"}}},
		{"negative", merge.Job{Memory: -1}},
		{"--temp-dir", merge.Job{TempDir: t.TempDir() + "/none"}},
		{"--format", merge.Job{Format: "orc"}},
		{"--on", on("grow", merge.ActionApply)},
		{"--on", on(merge.KindNarrow, merge.ActionApply)},
		{"--cast", merge.Job{Cast: map[string]string{"id": "huge"}}},
		{"Mars/Olympus", merge.Job{Timezone: "Mars/Olympus"}},
		{"twice", merge.Job{PartitionBy: []string{"v", "V"}}},
		{"typo", merge.Job{PartitionBy: []string{"typo"}}},
		{"every column", merge.Job{PartitionBy: []string{"id", "v"}}},
		{protocol.PropAppendOnly, merge.Job{Properties: map[string]string{protocol.PropAppendOnly: "maybe"}}},
		{"teleport", merge.Job{EnableFeatures: []string{"teleport"}}},
	} {
		t.Run(c.word, func(t *testing.T) {
			f := inMemory(t)
			f.put("in/a.parquet", "id long, v string", `1,"a"`)
			equal(t, "status", f.refuse(c.job, merge.ErrUsage, c.word).Status, merge.StatusFailed)
		})
	}
}

func TestFolderWithOtherFilesIsNoTable(t *testing.T) {
	onEachStore(t, func(_ *testing.T, f *fixture) {
		f.put("in/a.parquet", "id long", "1")
		f.Write("table/notes.txt", "mine")
		f.refuse(merge.Job{}, merge.ErrUsage, "other files")
	})
}

func TestNothingToLoadCreatesNothing(t *testing.T) {
	f := inMemory(t)
	f.Write("in/_SUCCESS", "")
	for _, job := range []merge.Job{{}, keyed("id")} {
		equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
		f.Write("in/empty.csv", "")
	}
	equal(t, "files", len(f.List("table")), 0)
}

func TestPropertiesAndPartitioningOfAnExistingTable(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, Day string", `1,"x"`)
	f.load(merge.Job{PartitionBy: []string{"day"}, Properties: map[string]string{"owner": "ann"}})
	first := f.Snapshot()
	equal(t, "protocol", first.Protocol().Equal(protocol.Protocol{MinReaderVersion: 1, MinWriterVersion: 2}), true)

	f.put("in/b.parquet", "id long, day string, v long", `2,"y",2`)
	f.refuse(merge.Job{PartitionBy: []string{"id"}}, merge.ErrUsage, "Day", "--partition-by")
	f.refuse(merge.Job{Properties: map[string]string{"owner": "bob"}}, merge.ErrUsage, "owner", "ann", "bob")
	f.load(merge.Job{PartitionBy: []string{"DAY"}, Properties: map[string]string{"owner": "ann", "team": "sales"}})
	now := f.Snapshot()
	equal(t, "properties", jsonOf(now.Metadata().Configuration), `{"owner":"ann","team":"sales"}`)
	equal(t, "id", now.Metadata().ID, first.Metadata().ID)
	equal(t, "same protocol", now.Protocol().Equal(first.Protocol()), true)
	f.wantColumns("id long, Day string, v long")

	report := f.load(merge.Job{Properties: map[string]string{"late": "1"}})
	equal(t, "status", report.Status, merge.StatusUnchanged)
	mentions(t, strings.Join(report.Warnings, "\n"), "--property")
}

func TestFeaturesSwitchedOnByALaterMerge(t *testing.T) {
	for _, feature := range []string{"deletionVectors", "typeWidening", "columnMapping"} {
		t.Run(feature, func(t *testing.T) {
			f := inMemory(t)
			f.put("in/a.parquet", "id long, p string, s {n integer}", `1,"x",{"n":1}`, `2,"x",{"n":2}`, `3,"y",{"n":3}`)
			f.load(merge.Job{PartitionBy: []string{"p"}})
			f.put("in/b.parquet", "id long, s {n long, m long}", `1,{"n":5,"m":6}`)
			f.load(merge.Job{Key: []string{"id"}, EnableFeatures: []string{feature}})
			equal(t, "enabled", f.Snapshot().Protocol().Enabled(feature, f.Snapshot().Metadata().Configuration), true)
			f.wantRows(`1,"x",{"m":6,"n":5}`, `2,"x",{"n":2}`, `3,"y",{"n":3}`)
		})
	}
}

func TestUnknownFeatureIsRefusedByName(t *testing.T) {
	f := inMemory(t)
	f.create("id long")
	f.Write(commitName(1), `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["teleport"]}}`+"\n")
	f.put("in/a.parquet", "id long", "1")
	f.refuse(merge.Job{}, merge.ErrUsage, "teleport")
}

func TestPolicy(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, qty integer, v string", `1,1,"a"`)
	f.load(merge.Job{Strict: true})
	f.put("add/a.parquet", "id long, qty integer, v string, new long", `2,2,"b",2`)
	f.put("narrow/a.parquet", "id integer, qty integer, v string", `3,3,"c"`)
	f.put("all/a.parquet", "id integer, qty long, v boolean, new long", `4,4,true,4`)

	report := f.refuse(from(on(merge.KindAdd, merge.ActionHold), "all"), merge.ErrRejected, "all/a.parquet", "--cast")
	var changes []string
	for _, c := range report.Changes {
		changes = append(changes, strings.Join([]string{string(c.Kind), c.Column, c.From, c.To, string(c.Action)}, " "))
	}
	sameLines(t, "changes", changes, []string{
		"narrow id long integer reject", "widen qty integer long apply", "incompatible v string boolean reject", "add new  long hold",
	})
	equal(t, "status", report.Status, merge.StatusRejected)
	equal(t, "status", f.refuse(from(on(merge.KindAdd, merge.ActionHold), "add"), merge.ErrHeld, "new").Status, merge.StatusHeld)
	f.refuse(merge.Job{Strict: true, Sources: []string{"add"}}, merge.ErrRejected, "new")

	f.load(from(on(merge.KindAdd, merge.ActionIgnore), "add"))
	f.load(from(on(merge.KindNarrow, merge.ActionUpcast), "narrow"))
	f.wantRows(`1,1,"a"`, `2,2,"b"`, `3,3,"c"`)
}

func TestWidening(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, l [{n integer}]", `1,[{"n":1}]`)
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, l [{n long}]", `2,[{"n":5000000000}]`)
	f.refuse(merge.Job{MaxRewrite: 1}, merge.ErrRejected, "l.element.n", "--max-rewrite", "typeWidening")

	twin := f.clone(t)
	equal(t, "files rewritten", twin.load(merge.Job{MaxRewrite: 1, EnableFeatures: []string{"typeWidening"}}).Files.Removed, 0)
	mentions(t, twin.Snapshot().Metadata().SchemaString, "delta.typeChanges")
	equal(t, "files rewritten", f.load(merge.Job{}).Files.Removed, 1)
	f.wantStoredTypes()
	for _, f := range []*fixture{f, twin} {
		f.put("in/late.parquet", "id long, l [{n integer}]", `3,[]`)
		f.load(merge.Job{})
		f.wantColumns("id long, l [{n long}]")
		f.wantRows(`1,[{"n":1}]`, `2,[{"n":5000000000}]`, `3,[]`)
	}
}

func TestCastIncludeAndExclude(t *testing.T) {
	f := inMemory(t)
	job := merge.Job{Cast: map[string]string{"QTY": "byte", "zip": "string"}, Exclude: []string{"secret"}}
	f.put("in/a.parquet", "qty long, zip long, secret string", `1,501,"s"`, `300,502,"s"`)
	f.refuse(job, merge.ErrBadData, "in/a.parquet", "row 2", "qty", "300", "byte")
	f.put("in/a.parquet", "qty long, zip long, secret string", `1,501,"s"`)
	f.Write("in/b.csv", "qty,zip,secret\n2,00502,s\n")
	f.load(job)
	f.put("in/c.arrow", "zip string, other long", `"503",1`)
	f.load(merge.Job{Include: []string{"zip"}})
	f.wantColumns("qty byte, zip string")
	f.wantRows(`1,"501"`, `2,"00502"`, `null,"503"`)
}

func TestTimestampsWithoutAZone(t *testing.T) {
	if _, err := time.LoadLocation("Europe/Berlin"); err != nil {
		t.Skip("no time zone database")
	}
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "0")
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, at timestamp_ntz", `1,"2026-07-01 12:00:00"`)
	f.Write("in/c.csv", "id,at\n2,2026-01-01 12:00:00\n")
	f.refuse(merge.Job{}, merge.ErrRejected, "--enable-feature timestampNtz", "--timezone")

	naive := f.clone(t)
	naive.load(merge.Job{EnableFeatures: []string{"timestampNtz"}})
	naive.wantColumns("id long, at timestamp_ntz")
	naive.wantRows("0,null", `1,"2026-07-01 12:00:00"`, `2,"2026-01-01 12:00:00"`)

	berlin := merge.Job{Timezone: "Europe/Berlin"}
	f.load(berlin)
	f.wantColumns("id long, at timestamp")
	f.wantRows("0,null", `1,"2026-07-01 10:00:00Z"`, `2,"2026-01-01 11:00:00Z"`)
	f.put("in/d.parquet", "id long, at timestamp_ntz", `3,"2026-03-29 02:30:00"`)
	f.refuse(berlin, merge.ErrBadData, "in/d.parquet", "row 1", "02:30")
}

func TestNanosecondsNeedConsent(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true}}, nil)
	for _, name := range []string{"in/a.parquet", "in/a.arrow"} {
		f := inMemory(t)
		f.putArrow(name, schema, 2, []string{"null", `"2026-01-01 00:00:00Z"`, `"2026-01-01 00:00:00.000001999Z"`})
		f.refuse(merge.Job{}, merge.ErrBadData, name, "row 3", "column at", "--truncate-nanos")
		f.load(merge.Job{TruncateNanos: true})
		f.wantRows("null", `"2026-01-01 00:00:00Z"`, `"2026-01-01 00:00:00.000001Z"`)
	}
}

func TestEmptyPartitionValueNeedsConsent(t *testing.T) {
	for _, rows := range [][]string{{`1,""`}, {`2,"x"`, `1,""`}} {
		for _, job := range []merge.Job{{}, keyed("id")} {
			f := inMemory(t)
			f.put("in/a.parquet", "id long, p string", rows...)
			job.PartitionBy = []string{"p"}
			f.refuse(job, merge.ErrBadData, "in/a.parquet", "row "+jsonOf(len(rows)), "column p", "--empty-partition-as-null")
			job.EmptyPartitionAsNull = true
			f.load(job)
			f.wantRows(append([]string{"1,null"}, rows[:len(rows)-1]...)...)
		}
	}
}

func TestFolderColumns(t *testing.T) {
	f := inMemory(t)
	f.put("in/day=2026-01-31/month=01/n=5/a.parquet", "id long", "1")
	f.Write("in/day=__HIVE_DEFAULT_PARTITION__/month=a%20b/n=6/b.csv", "id,n\n2,7\n")
	plain := f.clone(t)
	plain.load(merge.Job{NoFolderColumns: true})
	plain.wantColumns("id long, n long")

	f.load(merge.Job{PartitionBy: []string{"day"}})
	f.wantColumns("id long, day date, month string, n long")
	const named = "other/day=2026-02-01/month=2/c.arrow"
	f.put(named, "id long", "3")
	f.load(from(keyed("day", "id"), named))
	f.wantRows(`1,"2026-01-31","01",5`, `2,null,"a b",7`, `3,"2026-02-01","2",null`)

	f.put("in/day=soon/d.parquet", "id long", "4")
	f.refuse(merge.Job{}, merge.ErrBadData, "d.parquet", "day", "soon", "--no-folder-columns")
}

func TestNamedFilesLoadInTheOrderGiven(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, v string", `1,"a"`)
	f.put("in/b.parquet", "id long, v string", `1,"b"`)
	f.load(from(keyed("id"), "in/b.parquet", "in/a.parquet"))
	f.wantRows(`1,"a"`)
}

func TestPlanOfANewTable(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	report, err := merge.Plan(t.Context(), f.complete(merge.Job{}))
	check(t, err)
	equal(t, "status", report.Status, merge.StatusPlanned)
	equal(t, "version", report.Version, nil)
	equal(t, "created", report.Created, true)

	report, err = merge.Plan(t.Context(), merge.Job{})
	equal(t, "a job without a table is a wrong call", errors.Is(err, merge.ErrUsage), true)
	mentions(t, jsonOf(report), `"changes":[]`, `"warnings":[]`, `"status":"failed"`)
}
