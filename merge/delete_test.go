package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
)

func (f *fixture) tryDelete(d merge.Deletion) (*merge.Report, error) {
	d.Table, d.Resolve = "table", f.Resolve
	return merge.Delete(f.T.Context(), d)
}

// delete checks that a scan and a dry run foretell the count, and that a rerun commits nothing.
func (f *fixture) delete(where string, rows int64) {
	f.T.Helper()
	equal(f.T, "scanned rows", f.countWhere(where), rows)
	f.WantOnlyReads(func(store storage.Store) {
		plan, err := f.via(store).tryDelete(merge.Deletion{Where: where, DryRun: true})
		check(f.T, err)
		equal(f.T, "planned rows", plan.Rows, merge.RowCounts{Deleted: rows})
	})
	before := f.Snapshot().Version()
	for _, status := range []merge.Status{merge.StatusDeleted, merge.StatusUnchanged} {
		report, err := f.tryDelete(merge.Deletion{Where: where})
		check(f.T, err)
		equal(f.T, "status", report.Status, status)
		equal(f.T, "version", *report.Version, before+1)
	}
	f.WantNoStrays()
}

func (f *fixture) countWhere(where string) (rows int64) {
	f.T.Helper()
	found, err := merge.Scan(f.T.Context(), f.Snapshot(), merge.Query{Where: where})
	check(f.T, err)
	for batch, err := range found.Batches {
		check(f.T, err)
		rows += int64(batch.Rows)
	}
	return rows
}

func TestDeleteTakesOnlyTheRowsWhereTheConditionIsTrue(t *testing.T) {
	for name, properties := range map[string]pairs{
		"copies": nil, "vectors": switchedOn("delta.enableDeletionVectors"), "mapped": mapped,
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/a.csv", "id,part,email\n1,a,x\n2,a,y\n3,a,\n4,b,y\n5,b,x\n6,,x\n")
			f.load(merge.Job{PartitionBy: []string{"part"}, Properties: properties})
			f.delete("email <> 'x'", 2)
			f.wantRows(`1,"a","x"`, `3,"a",null`, `5,"b","x"`, `6,null,"x"`)
			f.delete("part IS NULL OR id = 1", 2)
			f.wantRows(`3,"a",null`, `5,"b","x"`)
			for _, add := range f.Adds() {
				equal(t, "has a vector", add.DeletionVector != nil, name == "vectors")
			}
			f.delete("true", 2)
			equal(t, "files", len(f.Adds()), 0)
		})
	}
}

func TestDeleteKeepsTheIDsOfOtherRows(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn("delta.enableRowTracking")}, "id long", "1", "2", "3")
	before := f.TrackedRows()
	f.delete("id = 1", 1)
	sameLines(t, "rows", f.TrackedRows(), before[1:])
}

func TestDeleteByAge(t *testing.T) {
	const remedy = "date_sub(current_date, 30)"
	f := loaded(t, merge.Job{}, "id long, at timestamp", `1,"2001-01-01T00:00:00Z"`, `2,"2999-01-01T00:00:00Z"`)
	_, err := f.tryDelete(merge.Deletion{Where: "at < current_timestamp() - INTERVAL 30 DAYS"})
	equal(t, "the error names the remedy", err != nil && strings.Contains(err.Error(), remedy), true)
	f.delete("at < "+remedy, 1)
	f.wantCells("id", "2")
}

func TestDeleteRefusals(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, v string", `1, "1"`, `2, "x"`)
	refuse := func(where string, class error, words ...string) {
		f.wantRefusal(func() (*merge.Report, error) { return f.tryDelete(merge.Deletion{Where: where}) }, class, words)
	}
	refuse(" ", merge.ErrUsage, "--where")
	refuse("id = = 1", merge.ErrUsage, "character 6")
	refuse("id", merge.ErrUsage, "boolean")
	refuse("name = 'a'", merge.ErrUsage, `no column "name"`)
	refuse("id = 'one'", merge.ErrUsage, "character 6", "cannot be cast")
	refuse("v = 1", merge.ErrBadData, `v = "x"`, "TRY_CAST")
	f.alter(merge.Alteration{Properties: switchedOn(protocol.PropAppendOnly)})
	refuse("id = 1", merge.ErrUsage, "--unset-property delta.appendOnly")
	f.alter(merge.Alteration{UnsetProperties: []string{protocol.PropAppendOnly}})
	f.delete("TRY_CAST(v AS INT) = 1", 1)
}

func TestDeleteSeesTheRowsOfAMergeThatWinsTheRace(t *testing.T) {
	f := loaded(t, keyed("id"), "id long, v string", `1, "old"`, `2, "new"`, `3, "old"`)
	f.put("in/b.parquet", "id long, v string", `1, "new"`, `2, "old"`, `4, "old"`)
	report, err := f.interrupted(func() { f.load(keyed("id")) }).tryDelete(merge.Deletion{Where: "v = 'old'"})
	check(t, err)
	equal(t, "deleted", report.Rows.Deleted, 3)
	f.wantRows(`1,"new"`)
	f.WantNoStrays()
}

func TestConditionsSkipTheFilesThatCannotMatch(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "day,id,at,user\n2026-01-01,1,2026-01-01T10:00:00Z,ada\n2026-01-01,5,2026-01-01T11:00:00Z,bob\n"+
		"2026-02-01,10,2026-02-01T10:00:00Z,\n2026-02-01,20,2026-02-01T11:00:00Z,zoe\n")
	f.load(merge.Job{PartitionBy: []string{"day"}})
	for _, add := range f.Adds() {
		if add.PartitionValues["day"] == "2026-01-01" {
			f.Remove("table/" + add.Path) // to open it is now an error
		}
	}
	for where, rows := range map[string]int64{
		"id > 5": 2, "id IN (7, 20)": 1, "NOT id <= 9.5": 2, "month(day) = 2": 2, "user IS NULL": 1,
		"user = 'zoe' OR id = 6": 1, "CAST(at AS DATE) = '2026-02-01' AND id % 20 = 0": 1, "false": 0,
	} {
		equal(t, where, f.countWhere(where), rows)
	}
	report, err := f.tryDelete(merge.Deletion{Where: "id BETWEEN 6 AND 10"})
	check(t, err)
	equal(t, "deleted", report.Rows.Deleted, 1)
}

func TestPrefixesAndFloatsSkipFiles(t *testing.T) {
	long := strings.Repeat("m", 40) // longer than a statistic
	f := loaded(t, merge.Job{}, "s string, d double, f float", `"a",1,0.1`, `"c",2,0.2`)
	gone := f.Adds()[0]
	f.put("in/b.parquet", "s string, d double, f float", `"`+long+`a",5,0.5`, `"`+long+`z",7,0.7`)
	f.load(merge.Job{})
	f.Write("in/c.csv", "s,d,f\nx,NaN,NaN\nx%,0,0\n")
	f.load(merge.Job{})
	f.Remove("table/" + gone.Path) // to open it is now an error
	for where, rows := range map[string]int64{
		"s LIKE 'm%'": 2, "s LIKE '" + long + "z%'": 1, "startswith(s, 'x')": 2, "s LIKE 'x!%' ESCAPE '!'": 1, "s <=> 'x'": 1,
		"d > 6": 2, "d = 5": 1, "d BETWEEN 3 AND 6": 1, "d < 0.5": 1, "f > 0.6": 2, "f = 0.7F": 1, "d = double('NaN')": 1,
	} {
		equal(t, where, f.countWhere(where), rows)
	}
}

func TestAnotherEnginesBoundsMayLeaveNaNOut(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "d\n1\nNaN\n")
	f.load(merge.Job{})
	add, name := f.Adds()[0], "part-00000-c000.snappy.parquet"
	f.Write("table/"+name, f.fileContent(add))
	f.Edit(commitName(0), add.Path, name)
	f.Edit(commitName(0), jsonOf(add.Stats), jsonOf(`{"numRecords":2,"minValues":{"d":1.0},"maxValues":{"d":1.0}}`))
	for _, where := range []string{"d > 5", "NOT d < 5", "d <> 1", "isnan(d)", "d = 1"} {
		equal(t, where, f.countWhere(where), 1)
	}
	f.Remove("table/" + name)
	for _, where := range []string{"d < 0", "d = 5", "d BETWEEN 2 AND 9"} {
		equal(t, where, f.countWhere(where), 0)
	}
}

func TestConditionsFollowTheSchemasHistory(t *testing.T) {
	f := loaded(t, merge.Job{Properties: mapped}, "id integer", "1", "2")
	f.put("in/b.parquet", "id long, p struct<zip:string>", `3, {"zip": "a"}`, "4, null")
	f.load(merge.Job{})
	f.alter(merge.Alteration{Rename: pairs{"id": "n"}})
	equal(t, "by the old name", f.countWhere("id >= 2"), 3)
	equal(t, "null structs", f.countWhere("p IS NULL"), 3)
	f.delete("p.zip IS NULL AND n > 1", 2)
	f.wantRows("1,null", `3,{"zip":"a"}`)
}

// A copy may keep a chunk's dictionary, and the history a commit's condition.
func TestDeleteLeavesNoTraceInLiveFiles(t *testing.T) {
	var rows strings.Builder
	for id := range 3000 {
		fmt.Fprintf(&rows, "%d,%s\n", id, []string{"aaa", "m-secret", "zzz"}[id%3])
	}
	for _, vectors := range []string{"false", "true"} {
		f := inMemory(t)
		f.Write("in/a.csv", "id,email\n"+rows.String())
		f.load(merge.Job{Properties: pairs{
			"delta.enableDeletionVectors": vectors, "delta.parquet.compression.codec": "uncompressed",
		}})
		mentions(t, f.fileContent(f.Adds()[0]), "m-secret")
		f.delete("email = 'm-secret' -- m-secret", 1000)
		commit := f.Read(commitName(1))
		mentions(t, commit, `email = ?`, `"numDeletedRows":"1000"`)
		f.optimize()
		equal(t, "a trace", strings.Contains(commit+f.fileContent(f.Adds()[0]), "m-secret"), false)
	}
}
