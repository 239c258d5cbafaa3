package merge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

func (f *fixture) holdsBytes(text string) bool {
	return slices.ContainsFunc(f.Adds(), func(add protocol.Add) bool { return strings.Contains(f.fileContent(add)+add.Stats, text) })
}

func TestRenameAndDropAtEveryDepth(t *testing.T) {
	for name, properties := range map[string]pairs{"rewritten": nil, "by name": mapped, "by id": {protocol.PropColumnMappingMode: "id"}} {
		t.Run(name, func(t *testing.T) {
			f := loaded(t, merge.Job{Properties: properties, PartitionBy: []string{"p"}}, "id long, p string, s {a long, b string}, l [{x long, y string}]",
				`1,"x",{"a":1,"b":"SECRET"},[{"x":2,"y":"SECRET"}]`, `2,null,null,[]`)
			report := f.alter(merge.Alteration{Rename: pairs{"p": "part", "s": "t", "s.a": "s.c", "l.x": "z"}, Drop: []string{"s.b", "l.element.y"}})
			f.wantColumns("id long, part string, t {c long}, l [{z long}]")
			f.wantRows(`1,"x",{"c":1},[{"z":2}]`, `2,null,null,[]`)
			equal(t, "files rewritten", report.Files.Removed, map[bool]int{true: 2}[properties == nil])
			equal(t, "the bytes are kept", f.holdsBytes("SECRET"), properties != nil)
			if properties != nil {
				mentions(t, f.alter(merge.Alteration{Purge: true}).Notes[0], "vacuum")
				equal(t, "the bytes are kept", f.holdsBytes("SECRET"), false)
			}
			f.wantDataChange(false)

			f.put("in/p=y/late.parquet", "id long, s {a long, b string}, l [{x long, y string}]", `3,{"a":4,"b":"b"},[{"x":5,"y":"y"}]`)
			mentions(t, strings.Join(f.load(merge.Job{Strict: true, PartitionBy: []string{"p"}}).Warnings, ""), `"t.b" was dropped`, `"l.element.y" was dropped`)
			f.alter(adding("t.b", "string"))
			f.Write("in/new.jsonl", `{"id":4,"p":"z","t":{"a":6,"b":"back"}}`)
			f.load(merge.Job{})
			f.wantRows(`1,"x",{"c":1},[{"z":2}]`, `2,null,null,[]`, `3,"y",{"c":4},[{"z":5}]`, `4,"z",{"b":"back","c":6},null`)
		})
	}
}

func TestMappingCanStartInTheCommitThatRenames(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, a string, b string", `1,"a","b"`)
	report := f.alter(merge.Alteration{Rename: pairs{"a": "c"}, Drop: []string{"b"}, EnableFeatures: []string{"columnMapping"}})
	equal(t, "files rewritten", report.Files.Removed, 0)
	f.alter(adding("b", "string"))
	f.wantRows(`1,"a",null`)
}

func TestANameCanPassToAnotherColumn(t *testing.T) {
	for _, properties := range []pairs{nil, mapped} {
		f := loaded(t, merge.Job{Properties: properties}, "a long, b long, k long", "1,2,3")
		f.alter(merge.Alteration{Rename: pairs{"a": "b", "b": "c"}, Add: []merge.NewColumn{{Name: "a", Type: "long"}}})
		f.wantColumns("b long, c long, k long, a long")
		f.alter(merge.Alteration{Rename: pairs{"k": "K"}})
		f.wantRows("1,2,3,null")
	}
}

func TestBackfill(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropChangeDataFeed), PartitionBy: []string{"p"}},
		"id long, p string, s {a long}, l [long]", `1,null,{},[null,1]`, `2,"x",null,[]`, `3,"y",{"a":3},null`)
	report := f.alter(merge.Alteration{Backfill: pairs{"p": "none", "s.a": "7", "l.element": "8"}})
	f.wantRows(`1,"none",{"a":7},[8,1]`, `2,"x",null,[]`, `3,"y",{"a":3},null`)
	equal(t, "rows and files", [2]int64{report.Rows.Updated, int64(report.Files.Removed)}, [2]int64{1, 1})
	equal(t, "change files", len(f.commitAt(*report.Version).changes), 2)
	f.wantDataChange(true)

	required := adding("n", "integer")
	required.NotNull = []string{"n"}
	f.refuseAlter(required, merge.ErrBadData, "--backfill")
	required.Backfill = pairs{"n": "1.5"}
	f.refuseAlter(required, merge.ErrUsage, "1.5", "integer")
	required.Backfill = pairs{"n": "0"}
	equal(t, "rows filled", f.alter(required).Rows.Updated, 3)
	f.wantColumns("id long, p string, s {a long}, l [long], n integer!")
	f.put("in/b.parquet", "id long", "4")
	f.refuse(merge.Job{}, merge.ErrRejected, "--drop-not-null n")
	f.alter(merge.Alteration{DropNotNull: []string{"n"}})
	f.load(merge.Job{})
	f.refuseAlter(merge.Alteration{Backfill: pairs{"p": ""}}, merge.ErrBadData, "empty")
}

func TestSetTypeChecksEveryValue(t *testing.T) {
	f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id long, p string, v string, l [long]", `1,"01","7",[1]`, `5000000000,"2","x",[300]`)
	f.refuseAlter(merge.Alteration{SetType: pairs{"id": "integer"}}, merge.ErrBadData, "column id", "5000000000")
	f.refuseAlter(merge.Alteration{SetType: pairs{"v": "long"}}, merge.ErrBadData, `"x"`)
	f.refuseAlter(merge.Alteration{SetType: pairs{"l": "array<byte>"}}, merge.ErrBadData, "300")
	f.refuseAlter(merge.Alteration{SetType: pairs{"l": "long"}}, merge.ErrUsage, "--rename l=l_old --add l=long")
	f.refuseAlter(merge.Alteration{SetType: pairs{"l.element": "struct<a:long>"}}, merge.ErrUsage, "other parts")
	f.refuseAlter(merge.Alteration{SetType: pairs{"v": "timestamp_ntz"}}, merge.ErrRejected, "--enable-feature timestampNtz")
	f.refuseAlter(merge.Alteration{SetType: pairs{"id": "string"}, MaxRewrite: 1}, merge.ErrRejected, "--max-rewrite")
	f.alter(merge.Alteration{SetType: pairs{"id": "string", "p": "integer", "l": "array<integer>"}})
	f.wantRows(`"1",1,"7",[1]`, `"5000000000",2,"x",[300]`)
	f.wantStoredTypes()

	f.put("in/b.parquet", "id long, p string, l [long]", `3,"3",[4]`)
	f.load(merge.Job{})
	f.put("in/c.parquet", "id long, p string, l [long]", `4,"3",[5000000000]`)
	f.refuse(merge.Job{}, merge.ErrBadData, "c.parquet", "5000000000")
}

func TestSetTypeReadsOldFilesAsTheTableDid(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropTypeWidening)}, "id long, x float", "1,0.1")
	equal(t, "files rewritten", f.alter(merge.Alteration{SetType: pairs{"x": "double"}}).Files.Removed, 0)
	f.alter(merge.Alteration{SetType: pairs{"x": "string"}})
	f.wantRows(`1,"0.10000000149011612"`)
	equal(t, "a recorded type change is left", strings.Contains(f.Snapshot().Metadata().SchemaString, "typeChanges"), false)
}

func TestADeletedValueIsNotHeldAgainstARule(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropDeletionVectors)}, "id long, v string", `1,"1"`, `2,null`, `3,"x"`)
	f.put("in/b.parquet", "id long, op string", `2,"D"`, `3,"D"`)
	f.load(marked(keyed("id"), "D"))
	f.alter(merge.Alteration{NotNull: []string{"v"}, Properties: pairs{"delta.constraints.small": "id < 2"}})
	f.alter(merge.Alteration{UnsetProperties: []string{"delta.constraints.Small"}})
	f.refuseAlter(merge.Alteration{SetType: pairs{"v": "long"}}, merge.ErrBadData, "deleted", "optimize")
	f.alter(merge.Alteration{Rename: pairs{"v": "w"}})
	f.wantRows(`1,"1"`)
}

func TestLengths(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, v string, s {a string, b string}", `1,"12",{"a":"abc"}`)
	f.refuseAlter(merge.Alteration{SetType: pairs{"v": "varchar(1)"}}, merge.ErrBadData, `"12"`)
	f.refuseAlter(merge.Alteration{SetType: pairs{"v": "char(3)"}}, merge.ErrBadData, "padded")
	f.alter(merge.Alteration{SetType: pairs{"v": "varchar(2)", "s.a": "varchar(3)"}})
	f.alter(merge.Alteration{Rename: pairs{"s.a": "c"}, Drop: []string{"s.b"}})
	f.put("in/b.parquet", "id long, v string, s {a string}", `2,"34",{"a":"abcd"}`)
	f.refuse(merge.Job{}, merge.ErrBadData, "varchar(3)")
	report := f.alter(merge.Alteration{SetType: pairs{"s.c": "varchar(4)"}})
	equal(t, "change", report.Changes[0], merge.Change{Kind: merge.KindLength, Column: "s.c", From: "varchar(3)", To: "varchar(4)", Action: merge.ActionApply})
	equal(t, "files rewritten", report.Files.Removed, 0)
	f.load(merge.Job{})
	f.alter(merge.Alteration{SetType: pairs{"v": "long"}})
	equal(t, "metadata of a long", len(f.Snapshot().Schema().Fields[1].Metadata["__CHAR_VARCHAR_TYPE_STRING"]), 0)
}

func TestNewConstraintMeetsTheStoredRows(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, qty long", "1,0", "2,null")
	positive := pairs{"delta.constraints.positive": "qty >= 0"}
	f.put("in/b.parquet", "id long, qty long", "3,3")
	f.refuse(merge.Job{Properties: positive}, merge.ErrBadData, "positive")
	f.refuseAlter(merge.Alteration{Properties: positive, Backfill: pairs{"qty": "-1"}}, merge.ErrBadData, "positive")
	f.alter(merge.Alteration{Properties: positive, Backfill: pairs{"qty": "1"}})
	equal(t, "writer version", f.Snapshot().Protocol().MinWriterVersion, 3)
	f.load(merge.Job{Properties: pairs{"delta.constraints.few": "id < 9"}})
	for _, a := range []merge.Alteration{{Drop: []string{"qty"}}, {Rename: pairs{"qty": "n"}}, {SetType: pairs{"qty": "string"}}} {
		f.refuseAlter(a, merge.ErrRejected, "positive", "--unset-property")
	}
}

func TestWhatAlterRefuses(t *testing.T) {
	f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id long, p string, s {a long}, l [{x long}]", `1,"x",null,null`)
	for _, c := range []struct {
		merge.Alteration
		class error
		says  string
	}{
		{merge.Alteration{}, merge.ErrUsage, "name a change"},
		{merge.Alteration{Drop: []string{"nope"}}, merge.ErrUsage, "no such column"},
		{merge.Alteration{Rename: pairs{"nope": "id"}}, merge.ErrUsage, "no such column"},
		{merge.Alteration{Rename: pairs{"id": "s.id"}}, merge.ErrUsage, "cannot move"},
		{merge.Alteration{Drop: []string{"id"}, Rename: pairs{"p": "ID"}}, merge.ErrUsage, "drop it first"},
		{merge.Alteration{Properties: pairs{protocol.PropColumnMappingMode: "id"}}, merge.ErrUsage, "none to name"},
		{adding("n", "void"), merge.ErrUsage, "cannot hold values"},
		{adding("ID", "string"), merge.ErrRejected, "--set-type"},
		{adding("p", "varchar(1)"), merge.ErrRejected, "--set-type"},
		{adding("n", "timestamp_ntz"), merge.ErrRejected, "--enable-feature"},
		{merge.Alteration{Rename: pairs{"id": "P"}}, merge.ErrRejected, "already"},
		{merge.Alteration{Rename: pairs{"l.element": "e"}}, merge.ErrRejected, "part of an array"},
		{merge.Alteration{Drop: []string{"p"}}, merge.ErrRejected, "partitioned"},
		{merge.Alteration{Drop: []string{"s.a"}}, merge.ErrRejected, "drop the struct"},
		{merge.Alteration{Drop: []string{"id", "s", "l"}}, merge.ErrRejected, "no column left"},
		{merge.Alteration{Drop: []string{"id"}, MaxRewrite: 1}, merge.ErrRejected, "--enable-feature columnMapping"},
		{merge.Alteration{NotNull: []string{"l.x"}}, merge.ErrRejected, "array"},
	} {
		f.refuseAlter(c.Alteration, c.class, c.says)
	}
	inMemory(t).refuseAlter(adding("n", "long"), merge.ErrUsage, "create it")
}

func TestRewritesOnGuardedTables(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropAppendOnly)}, "id long, v string", "1,null")
	f.alter(merge.Alteration{Rename: pairs{"v": "w"}})
	f.refuseAlter(merge.Alteration{Backfill: pairs{"w": "x"}}, merge.ErrRejected, protocol.PropAppendOnly)

	f = loaded(t, merge.Job{Properties: switchedOn(protocol.PropChangeDataFeed)}, "id long, v string", `1,"a"`)
	f.refuseAlter(merge.Alteration{Rename: pairs{"v": "w"}}, merge.ErrRejected, "columnMapping")
	f.alter(merge.Alteration{EnableFeatures: []string{"columnMapping"}})
	f.refuseAlter(merge.Alteration{Drop: []string{"v"}, Purge: true}, merge.ErrRejected, "commit of their own")
	f.put("in/b.parquet", "id long, w string", `2,"b"`)
	f.refuse(merge.Job{Rename: pairs{"v": "w"}}, merge.ErrRejected, "alter")
	f.alter(merge.Alteration{Rename: pairs{"v": "w"}})
	f.load(merge.Job{Rename: pairs{"v": "w"}})
	f.wantRows(`1,"a"`, `2,"b"`)
}

func TestCommentsAndProperties(t *testing.T) {
	f := loaded(t, merge.Job{Properties: pairs{"team": "a", protocol.PropStatsColumns: "id, s.a, s.b"}}, "id long, s {a long, b long}", "1,null")
	f.alter(merge.Alteration{Comment: pairs{"": "orders", "s.a": "first"}, Properties: pairs{"team": "b"}, Rename: pairs{"s": "t u"}, Drop: []string{"s.b"}})
	m := f.Snapshot().Metadata()
	equal(t, "metadata", [3]string{m.Description, m.Configuration["team"], m.Configuration[protocol.PropStatsColumns]}, [3]string{"orders", "b", "id,`t u`.a"})
	mentions(t, m.SchemaString, `"comment":"first"`)
	f.alter(merge.Alteration{UnsetProperties: []string{"team"}, EnableFeatures: []string{"columnMapping"}})
	equal(t, "team", f.Snapshot().Metadata().Configuration["team"], "")
	f.refuseAlter(merge.Alteration{UnsetProperties: []string{"delta.columnMapping.maxColumnId"}}, merge.ErrUsage, "maxColumnId")
	f.refuseAlter(merge.Alteration{UnsetProperties: []string{protocol.PropColumnMappingMode}}, merge.ErrUsage, "none to name")
}

func TestAlterSeesARacersRows(t *testing.T) {
	for name, c := range map[string]struct {
		merge.Alteration
		class error
	}{"rewrite": {merge.Alteration{Rename: pairs{"v": "w"}}, nil}, "check": {merge.Alteration{NotNull: []string{"v"}}, merge.ErrBadData}} {
		f := loaded(t, merge.Job{}, "id long, v string", `1,"a"`)
		f.put("in/b.parquet", "id long, v string", `2,"b"`, `3,null`)
		_, err := f.interrupted(func() { f.load(merge.Job{}) }).tryAlter(c.Alteration)
		equal(t, name, classOf(err), classOf(c.class))
		f.wantRows(`1,"a"`, `2,"b"`, `3,null`)
	}
}

func TestNewerRecordsOfColumnsAreRefused(t *testing.T) {
	f := loaded(t, merge.Job{Properties: pairs{"lakemerge.droppedColumns.v2": "[]"}}, "id long", "1")
	f.refuse(merge.Job{}, merge.ErrUsage, "droppedColumns.v2", "upgrade")
}
