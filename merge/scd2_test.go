package merge_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

func history(job merge.Job) merge.Job {
	job.Mode = merge.ModeSCD2
	return job
}

func TestHistoryCountsItsVersions(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	equal(t, "first", f.feed(job, eventColumns, `1,1,"a","I"`, `2,1,"a","I"`, `3,1,"a","I"`), merge.RowCounts{Inserted: 3})
	rows := f.feed(job, eventColumns, `1,2,"b","U"`, `2,2,"a","U"`, `3,2,null,"D"`)
	equal(t, "second", rows, merge.RowCounts{Inserted: 1, Updated: 2, Unchanged: 1})
	f.wantColumns("id integer, seq integer, v string, __START_AT integer, __END_AT integer")
	f.wantRows(`1,1,"a",1,2`, `1,2,"b",2,null`, `2,1,"a",1,null`, `3,1,"a",1,2`)
}

func TestHistoryRewritesOnlyFilesWithAVersionThatChanges(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	f.feed(job, eventColumns, `1,1,"a","I"`, `3,1,"a","I"`)
	f.feed(job, eventColumns, `2,1,"a","I"`)
	kept := f.Adds()[slices.IndexFunc(f.Adds(), func(add protocol.Add) bool { n, _ := add.NumRecords(); return n == 2 })]
	f.next(eventColumns, `1,2,"a","U"`, `2,2,"b","U"`)
	equal(t, "files removed", f.load(job).Files.Removed, 1)
	equal(t, "the other stays", slices.ContainsFunc(f.Adds(), func(add protocol.Add) bool { return add.Path == kept.Path }), true)
}

func TestHistoryOfSnapshots(t *testing.T) {
	f, job := inMemory(t), history(from(keyed("id"), "today.parquet"))
	job.DeleteMissing, job.Lineage, job.Strict = true, true, true
	for _, rows := range [][]string{{`1,"a"`, `2,"b"`, `3,"c"`}, {`1,"a"`, `2,"B"`}, {`1,"a"`, `2,"B"`, `3,"c"`}} {
		f.put("today.parquet", "id long, v string", rows...)
		f.load(job)
	}
	times := map[any]int{nil: 0}
	rows := f.scan()
	slices.SortFunc(rows, func(a, b object) int {
		return slices.Compare([]string{jsonOf(a["__START_AT"])}, []string{jsonOf(b["__START_AT"])})
	})
	var got []string
	for _, row := range rows {
		equal(t, "the start", row["__START_AT"], row["_loaded_at"])
		if _, known := times[row["__START_AT"]]; !known {
			times[row["__START_AT"]] = len(times)
		}
	}
	for _, row := range rows {
		got = append(got, jsonOf([]any{row["id"], row["v"], times[row["__START_AT"]], times[row["__END_AT"]]}))
	}
	sameLines(t, "versions", got, []string{`[1,"a",1,0]`, `[2,"b",1,2]`, `[3,"c",1,2]`, `[2,"B",2,0]`, `[3,"c",3,0]`})

	f.put("today.parquet", "id long, v string", `1,"a"`, `1,"b"`)
	f.refuse(job, merge.ErrBadData, "row 1 and row 2 have the same key")
	f.put("today.parquet", "id long, v string")
	f.refuse(job, merge.ErrBadData, "--allow-empty")
	job.AllowEmpty = true
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Updated: 3})
}

func TestAPlainTableBeginsItsHistory(t *testing.T) {
	f := inMemory(t)
	f.feed(bySeq, eventColumns, `1,5,"a","I"`, `2,5,"b","I"`, `3,5,"c","I"`)
	f.feed(history(bySeq), eventColumns, `1,7,"new","U"`, `2,3,"old","U"`)
	f.wantRows(`1,5,"a",5,7`, `1,7,"new",7,null`, `2,3,"old",3,5`, `2,5,"b",5,null`, `3,5,"c",null,null`)
}

func TestAHistoryClosesBothRowsOfAKeyThatWasThereTwice(t *testing.T) {
	for _, vectors := range []string{"false", "true"} {
		first := merge.Job{Properties: pairs{protocol.PropDeletionVectors: vectors}}
		f := loaded(t, first, "id long, v string", `1,"a"`, `1,"b"`)
		f.put("in/b.parquet", "id long, v string", `1,"new"`)
		equal(t, "rows", f.load(history(keyed("id"))).Rows, merge.RowCounts{Inserted: 1, Updated: 2})
		var got []string
		for _, row := range f.scan() {
			got = append(got, jsonOf([]any{row["v"], row["__END_AT"] != nil}))
		}
		sameLines(t, "closed", got, []string{`["a",true]`, `["b",true]`, `["new",false]`})
	}
}

func TestHistoryIsNotLostToAForgottenFlag(t *testing.T) {
	f := inMemory(t)
	f.feed(history(bySeq), eventColumns, `1,1,"a","I"`, `1,2,"b","U"`)
	f.next(eventColumns, `1,3,"c","U"`)
	f.refuse(bySeq, merge.ErrUsage, "--mode scd2")
	f.refuse(staging(bySeq), merge.ErrUsage, "--mode scd2")
	f.refuse(history(marked(keyed("id"), "D")), merge.ErrUsage, "--order-by seq")
	f.refuse(history(merge.Job{Key: []string{"id"}, OrderBy: "seq"}), merge.ErrUsage, "--delete-when op=D")

	f.next("id integer, seq integer, __END_AT integer", "1,4,9")
	job := history(bySeq)
	f.refuse(job, merge.ErrUsage, "--exclude __START_AT,__END_AT")
	job.Exclude = []string{"__START_AT", "__END_AT"}
	f.load(job)
	f.wantRows(`1,1,"a",1,2`, `1,2,"b",2,3`, `1,3,"c",3,null`)
}

func TestHistoryRefusesFlagsThatItCannotHonour(t *testing.T) {
	for words, job := range map[string]merge.Job{
		"--insert-only":      {Key: []string{"id"}, InsertOnly: true},
		"leave out --order":  {Key: []string{"id"}, OrderBy: "seq", DeleteMissing: true},
		"the sources' colum": {Key: []string{"id", "__start_at"}},
		"all versions":       {Key: []string{"id", "seq"}, OrderBy: "seq"},
	} {
		f := inMemory(t)
		f.next(eventColumns, `1,1,"a","I"`)
		f.refuse(history(job), merge.ErrUsage, words)
	}
}

func TestEachVersionMeetsTheTablesRules(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	f.createRuled(parseColumns("id long, seq long, n long, twice long, state string, serial long"), map[string]string{
		"twice":  `{"delta.generationExpression": "n * 2"}`,
		"state":  `{"CURRENT_DEFAULT": "'new'"}`,
		"serial": `{"delta.identity.start": 10, "delta.identity.step": 5, "delta.identity.allowExplicitInsert": false}`,
	}, protocol.Properties{"delta.constraints.small": "n < 100", "delta.enableRowTracking": "true"})
	f.feed(job, "id long, seq long, n long", "1,1,1")
	f.feed(job, "id long, seq long, n long, state string", `1,2,1,"old"`)
	f.feed(job, "id long, seq long, n long", "1,3,1", "1,4,7")
	f.wantRows(`1,1,1,2,"new",10,1,2`, `1,2,1,2,"old",15,2,4`, `1,4,7,14,"old",20,4,null`)
	f.next("id long, seq long, n long", "2,5,1", "1,5,100")
	f.refuse(job, merge.ErrBadData, "3.parquet, row 2", "small")
}

func TestHistoryKeepsTheFieldsThatAnEventLacks(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	f.feed(job, "id long, seq long, at {x long, y long}", `1,1,{"x":1,"y":1}`)
	f.feed(job, "id long, seq long, at {x long}", `1,2,{"x":2}`, `1,3,null`, `1,4,{"x":4}`)
	f.wantRows(`1,1,{"x":1,"y":1},1,2`, `1,2,{"x":2,"y":1},2,3`, `1,3,null,3,4`, `1,4,{"x":4},4,null`)
}

func TestHistoryOfRowsWithoutAnOrderAndOfEqualOrders(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	f.feed(job, eventColumns, `1,null,"full load",null`, `2,3,"a","I"`, `3,3,"a","I"`)
	f.feed(job, eventColumns, `1,3,"b","U"`, `2,3,"later","U"`, `3,3,null,"D"`)
	f.feed(job, eventColumns, `3,3,"back","I"`)
	f.feed(job, eventColumns, `3,1,"late","I"`)
	f.wantRows(`1,null,"full load",null,3`, `1,3,"b",3,null`, `2,3,"later",3,null`, `3,1,"late",1,3`, `3,3,"back",3,null`)
}

func TestAMirrorOfAHistoryIsKeyedByVersion(t *testing.T) {
	f, job := inMemory(t), history(bySeq)
	job.Properties = switchedOn(protocol.PropChangeDataFeed)
	f.feed(job, eventColumns, `1,1,"a","I"`)
	f.feed(job, eventColumns, `1,2,"b","U"`)
	_, err := f.extendMirror()
	check(t, err)
	mentions(t, f.Read("mirror/_metadata.json"), `"id"`, `"__START_AT"`)
}

func TestAHistoryKeepsItsOrder(t *testing.T) {
	for _, orders := range [][2]string{{"", "at"}, {"at", "at,n"}} {
		f := inMemory(t)
		f.Write("in/1.csv", "id,at,n\n1,2026-01-01T00:00:00Z,1\n")
		f.load(history(ordered(orders[0], "id")))
		f.Write("in/2.csv", "id,at,n\n1,2026-01-02T00:00:00Z,2\n")
		f.refuse(history(ordered(orders[1], "id")), merge.ErrUsage, "history is in the order of", "new table")
	}
}

func TestHistoryFollowsItsRenamedColumns(t *testing.T) {
	f := inMemory(t)
	f.feed(history(bySeq), eventColumns, `1,1,"a","I"`)
	f.alter(merge.Alteration{Rename: pairs{"__START_AT": "valid_from", "__END_AT": "valid_to"}})
	f.feed(history(bySeq), eventColumns, `1,2,"b","U"`)
	f.wantColumns("id integer, seq integer, v string, valid_from integer, valid_to integer")
	f.wantRows(`1,1,"a",1,2`, `1,2,"b",2,null`)
	f.next(eventColumns, `1,3,"c","U"`)
	f.refuse(bySeq, merge.ErrUsage, "valid_from", "--mode scd2")
}

func TestAMergeMayOnlyCorrectSingleVersionsOfAHistory(t *testing.T) {
	f := inMemory(t)
	f.feed(history(bySeq), eventColumns, `1,1,"a","I"`, `1,2,"b","U"`)
	f.Write("fix.csv", "id,seq,v,__START_AT\n1,1,A,1\n")
	for _, job := range []merge.Job{keyed("id"), ordered("seq", "id"), ordered("seq", "id", "__START_AT")} {
		for _, job.Mode = range []merge.Mode{"", merge.ModeMerge} {
			f.refuse(from(job, "fix.csv"), merge.ErrUsage, "--mode scd2", "--key id,__START_AT and no --order-by")
		}
	}
	f.load(from(keyed("id", "__START_AT"), "fix.csv"))
	f.feed(history(bySeq), eventColumns, `1,3,"c","U"`)
	f.wantRows(`1,1,"A",1,2`, `1,2,"b",2,3`, `1,3,"c",3,null`)

	f.alter(merge.Alteration{Drop: []string{"__START_AT", "__END_AT"}})
	f.feed(bySeq, eventColumns, `1,4,null,"D"`)
	f.wantRows()
}

func TestACopyOfAHistoryMayGoOnAsOne(t *testing.T) {
	f := inMemory(t)
	f.feed(keyed("id", "__START_AT"), "id long, seq long, __START_AT long, __END_AT long, n long", "1,1,1,null,1")
	f.feed(history(ordered("seq", "id")), "id long, seq long, n long", "1,2,2")
	f.wantRows("1,1,1,2,1", "1,2,2,null,2")
}

func TestAHistoryInLittleMemoryCutsItsRangesAgain(t *testing.T) {
	f, job := inMemory(t), history(ordered("seq", "id"))
	job.Memory, job.TempDir = 1<<20, t.TempDir()
	const keys, hot = 2000, 7
	var first, second, want []string
	for i := range keys {
		id := i * 7919 % keys
		first = append(first, fmt.Sprintf("%d,0,0", id))
		second = append(second, fmt.Sprintf("%d,%d,%[2]d", hot, i+1))
		want = append(want, fmt.Sprintf("%d,%d,%[2]d,%[2]d,%d", hot, i, i+1))
		if id != hot {
			second = append(second, fmt.Sprintf("%d,1,1", id))
			want = append(want, fmt.Sprintf("%d,0,0,0,1", id), fmt.Sprintf("%d,1,1,1,null", id))
		}
	}
	f.feed(job, "id long, seq long, n long", first...)
	f.feed(job, "id long, seq long, n long", second...)
	f.wantRows(append(want, fmt.Sprintf("%d,%d,%[2]d,%[2]d,null", hot, keys))...)
}
