package merge_test

import (
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestRenameHappensOnce(t *testing.T) {
	job := merge.Job{Rename: pairs{"note": "notes"}}
	f := loaded(t, merge.Job{}, "id long, note string", `1,"01"`)
	mentions(t, f.load(job).Warnings[0], "--rename waits")
	f.put("in/b.parquet", "id long, notes string", `2,"b"`)
	equal(t, "change", f.load(job).Changes[0], merge.Change{Kind: merge.KindRename, Column: "notes", From: "note", To: "notes", Action: merge.ActionApply})
	f.Write("in/c.csv", "id,NOTE\n3,03\n4,4\n")
	equal(t, "changes with the flag left in", len(f.load(job).Changes), 0)
	f.put("in/d.parquet", "id long, note long", `5,5`)
	f.load(merge.Job{Cast: pairs{"note": "string"}, Include: []string{"id", "notes"}, Strict: true})
	f.wantColumns("id long, notes string")
	f.wantRows(`1,"01"`, `2,"b"`, `3,"03"`, `4,"4"`, `5,"5"`)

	f.alter(merge.Alteration{Rename: pairs{"notes": "note"}})
	f.put("in/e.parquet", "id long, notes string", `6,"e"`)
	f.load(job)
	f.wantColumns("id long, note string")
}

func TestAFileWithBothNames(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, a string", `1,"a"`)
	f.put("in/b.parquet", "id long, a string, b string", `2,"old","new"`)
	f.refuse(merge.Job{Rename: pairs{"a": "b"}}, merge.ErrRejected, "both names", "--exclude a")
	f.put("in/c.parquet", "id long, a string", `3,"excluded"`)
	f.Write("in/d.csv", "id,a\n4,excluded\n")
	f.Write("in/e.csv", "id,b\n5,e\n")
	f.load(merge.Job{Rename: pairs{"a": "b"}, Exclude: []string{"a"}})
	f.put("in/f.parquet", "id long, b string", `6,"f"`)
	f.load(merge.Job{Include: []string{"id", "a*"}})
	f.wantRows(`1,"a"`, `2,"new"`, "3,null", "4,null", `5,"e"`, `6,"f"`)

	f = inMemory(t)
	f.put("in/b.parquet", "id long, a string, b string", `2,"old","new"`)
	f.refuse(merge.Job{Rename: pairs{"a": "b"}}, merge.ErrRejected, "both names")
}

func TestJSONThatSpansARenaming(t *testing.T) {
	const before = `{"id":1,"a":1,"s":{"x":"old","pin":"secret"}}` + "\n"
	const after = `{"id":2,"b":2,"t":{"y":"new","pin":"secret"}}` + "\n"
	job := without(merge.Job{Rename: pairs{"a": "b", "s": "t", "t.x": "y"}}, "s.pin")
	for name, start := range map[string]string{"in a first load": "", "after it has grown": before} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			if start != "" {
				f.Write("in/a.jsonl", start)
				f.load(without(merge.Job{}, "s.pin"))
			}
			f.Write("in/a.jsonl", before+after)
			f.load(job)
			f.wantColumns("id long, b long, t {y string}")
			f.wantRows(`1,1,{"y":"old"}`, `2,2,{"y":"new"}`)
		})
	}

	f, job := loaded(t, merge.Job{}, "id long, a long", "0,0"), merge.Job{Rename: pairs{"a": "b"}}
	f.Write("in/b.jsonl", `{"id":1,"b":1}`+"\n"+`{"id":2,"a":"odd"}`+"\n"+`{"id":3,"a":3}`)
	f.load(rescuing(job))
	f.wantCells("b", "0", "1", "null", "3")
	f.Write("in/c.jsonl", `{"id":4,"b":4}`+"\n"+`{"id":5,"a":-5,"b":5}`)
	f.refuse(job, merge.ErrRejected, "both names", "--exclude a")
	f.load(without(job, "a"))
	f.wantCells("b", "0", "1", "null", "3", "4", "5")
}

func TestJSONThatSpansTheRenamingOfAMaskedColumn(t *testing.T) {
	job := deriving(merge.Job{}, "a=sha2(a, 256)")
	f := loaded(t, job, "id long, a string", `1,"x"`)
	f.Write("in/b.jsonl", `{"id":2,"a":"y"}`+"\n"+`{"id":3,"b":"z"}`)
	job.Rename = pairs{"a": "b"}
	f.load(job)
	f.wantRows("1,"+hashOf("x"), "2,"+hashOf("y"), "3,"+hashOf("z"))
}

func TestRenameOfAColumnThatOnlyAnExpressionReads(t *testing.T) {
	for _, job := range []merge.Job{{Exclude: []string{"b"}}, {Exclude: []string{"a", "b"}}, {Include: []string{"id"}}} {
		first := without(deriving(merge.Job{}, "h=sha2(a, 256)"), "a")
		f := loaded(t, first, "id long, a string", `1,"x"`)
		f.Write("in/b.csv", "id,a\n2,y\n")
		f.put("in/c.parquet", "id long, b string", `3,"z"`)
		f.Write("in/d.jsonl", `{"id":4,"a":"y"}`+"\n"+`{"id":5,"b":"z"}`)
		first.Rename, job.Rename = pairs{"a": "b"}, pairs{"a": "b"}
		f.refuse(first, merge.ErrUsage, `write "b" in its place`)
		f.load(deriving(job, "h=sha2(b, 256)"))
		f.wantRows("1,"+hashOf("x"), "2,"+hashOf("y"), "3,"+hashOf("z"), "4,"+hashOf("y"), "5,"+hashOf("z"))
	}
}

func TestExpressionsOfAFirstLoadTakeEitherName(t *testing.T) {
	for inFile, inExpression := range (pairs{"a": "b", "b": "a"}) {
		f := inMemory(t)
		f.Write("in/a.csv", "id,"+inFile+"\n1,x\n2,y\n")
		f.refuse(where(merge.Job{Rename: pairs{"c": "d"}}, "d = 'x'"), merge.ErrUsage, `no column "d"`)
		f.load(where(merge.Job{Rename: pairs{"a": "b"}}, inExpression+" = 'x'"))
		f.wantColumns("id long, b string")
		f.wantRows(`1,"x"`)
	}
}

func TestAFileWithBothNamesOfAMaskedColumn(t *testing.T) {
	job := deriving(merge.Job{}, "a=sha2(a, 256)")
	f := loaded(t, job, "id long, a string", `1,"x"`)
	f.Write("in/b.csv", "id,a,b\n2,y,\n3,,z\n")
	job.Rename = pairs{"a": "b"}
	f.refuse(job, merge.ErrRejected, `both "a" and "b"`, "coalesce")
	f.load(deriving(merge.Job{Rename: job.Rename}, "a=sha2(coalesce(b, a), 256)"))
	f.wantRows("1,"+hashOf("x"), "2,"+hashOf("y"), "3,"+hashOf("z"))
}

func TestRenameOfAColumnThatIsNotStoredYet(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, a integer, s {x string}", `1,1,{"x":"a"}`)
	f.put("in/b.parquet", "id long, b long, s {y string}", `2,2,{"y":"b"}`)
	report := f.load(merge.Job{Rename: pairs{"a": "b", "s.x": "y", "typo": "z", "id": "key"}, Key: []string{"key"}})
	mentions(t, strings.Join(report.Warnings, ""), `"typo=z" matches no column`)
	f.Write("in/c.jsonl", `{"id":1,"a":3,"s":{"x":"c"}}`)
	f.load(merge.Job{Strict: true, Key: []string{"id"}})
	f.wantRows(`1,3,{"y":"c"}`, `2,2,{"y":"b"}`)
}

func TestAnExclusionOutlivesTheRenamingOfItsStruct(t *testing.T) {
	job := merge.Job{Exclude: []string{"user.ssn"}}
	f := loaded(t, job, "id long, user {name string, ssn string}", `1,{"name":"a","ssn":"1"}`)
	f.alter(merge.Alteration{Rename: pairs{"user": "customer"}})
	f.put("in/b.parquet", "id long, customer {name string, ssn string}", `2,{"name":"b","ssn":"2"}`)
	f.load(job)
	f.wantColumns("id long, customer {name string}")
}

func TestAMergeFindsAKeyThatItRenames(t *testing.T) {
	f := loaded(t, merge.Job{}, "a long, b long, v string", `1,100,"old"`)
	f.put("in/b.parquet", "b long, c long, v string", `1,100,"new"`)
	equal(t, "updated", f.load(merge.Job{Rename: pairs{"b": "c", "a": "b"}, Key: []string{"b"}}).Rows.Updated, 1)
	f.wantRows(`1,100,"new"`)
}

func TestARenameIsSuggestedAndNeverGuessed(t *testing.T) {
	for columns, want := range map[string]string{
		"id long, notes string, n long, c string": "--rename note=notes",
		"id long, n long, notes string":           "--rename note=notes",
		"id long, notes boolean, n long":          "",
		"id long, note string, n long, b string":  "",
		"id long, n long, one string, two string": "",
	} {
		f := loaded(t, merge.Job{}, "id long, note string, n long", `1,"a",1`)
		f.put("in/b.parquet", columns, "2"+strings.Repeat(",null", strings.Count(columns, ",")))
		warnings := f.load(merge.Job{}).Warnings
		equal(t, columns+": warnings", len(warnings), min(len(want), 1))
		mentions(t, strings.Join(warnings, ""), want)
		equal(t, "the old column", f.Snapshot().Schema().Fields[1].Name, "note")
	}
}

func TestMissingColumnsCanBeDropped(t *testing.T) {
	job := on(merge.KindMissing, merge.ActionDrop)
	f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id long, p long, a string, b string, s {x long, y long}", `1,1,"a","b",{"x":1,"y":2}`)
	f.put("lacks/a.parquet", "id long", "2")
	f.refuse(from(job, "lacks"), merge.ErrRejected, "partitioned")
	f.put("in/b.parquet", "id long, p long, s {x long}", `2,1,{"x":2}`)
	f.put("in/c.parquet", "id long, p long, b string, s {x long}", `3,1,"c",null`)
	f.load(job)
	f.put("in/d.parquet", "id long, p long, a string, b string, s {x long, y long}", `4,1,"a","d",{"x":4,"y":4}`)
	f.load(job)
	f.wantRows(`1,1,"b",{"x":1}`, `2,1,null,{"x":2}`, `3,1,"c",null`, `4,1,"d",{"x":4}`)
}

func TestWhatIsNotDropped(t *testing.T) {
	job := on(merge.KindMissing, merge.ActionDrop)
	job.Key, job.DeleteWhen = []string{"id"}, &merge.DeleteMarker{Column: "op", Values: []string{"D"}}
	f := loaded(t, job, "id long, x long, y long", "1,1,1", "2,2,2")
	f.Write("in/b.csv", "id,op\n1,D\n")
	f.load(job)
	f.Write("in/c.csv", "id,x,y\n3,3,3\n")
	job.Exclude = []string{"y"}
	f.load(job)
	f.put("in/d.arrow", "id long")
	f.load(merge.Job{Mode: merge.ModeAppend, On: on(merge.KindMissing, merge.ActionDrop).On})
	f.wantRows("2,2,2", "3,3,null")
	f.refuse(merge.Job{On: job.On, Shard: &merge.Shard{Count: 2}}, merge.ErrUsage, "--mode schema")
}

func TestARenamedMarkerStillDeletes(t *testing.T) {
	job := marked(keyed("id"), "D")
	f := loaded(t, merge.Job{}, "id long, op string", `1,"I"`, `2,"I"`)
	f.alter(merge.Alteration{Rename: pairs{"op": "action"}})
	f.Write("in/b.csv", "id,op\n1,D\n")
	f.load(job)
	f.wantRows(`2,"I"`)

	f = loaded(t, merge.Job{}, "id long", "1", "2")
	f.Write("in/b.csv", "id,action\n1,D\n")
	job.Rename = pairs{"action": "op"}
	equal(t, "warnings", len(f.load(job).Warnings), 0)
	f.wantRows("2")
}

func TestColumnOrderFollowsTheSourceWithoutARewrite(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, gone long, name string, s {a long, b long}", `1,0,"a",{"a":1,"b":2}`)
	f.put("in/b.parquet", "s {b long, c long, a long}, name string, kind string, id long", `{"a":3,"b":4,"c":5},"b","k",2`)
	equal(t, "files rewritten", f.load(merge.Job{ColumnOrder: merge.OrderSource}).Files.Removed, 0)
	f.wantColumns("s {b long, c long, a long}, name string, kind string, id long, gone long")
	f.put("in/c.parquet", "id long, name string", `1,"c"`)
	f.load(merge.Job{ColumnOrder: merge.OrderSource, Key: []string{"id"}})
	equal(t, "second column", f.Snapshot().Schema().Fields[1].Name, "id")
	f.wantRows(`{"a":1,"b":2},1,0,"c",null`, `{"a":3,"b":4,"c":5},2,null,"b","k"`)
}
