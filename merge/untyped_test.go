package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
)

func TestEmptyListsLoadAloneAsInABatch(t *testing.T) {
	for _, values := range [][]string{
		{`[]`, `["x"]`},
		{`[]`, `null`, `[]`, `[1]`, `[2.5]`},
		{`[]`, `[null]`, `[{"a":1,"b":[]}]`, `[{"b":[true]}]`},
		{`[]`, `[[]]`, `[["2026-01-02"],[]]`},
		{`{"tags":[]}`, `{"n":1}`, `{"tags":[{"a":1}]}`},
		{`[]`, `{"k":"v"}`, `[]`},
	} {
		for name, job := range map[string]merge.Job{
			"append": {},
			"merge":  keyed("id"),
			"mapped": {Properties: pairs{protocol.PropColumnMappingMode: "id", protocol.PropTypeWidening: "true"}},
		} {
			t.Run(name+strings.Join(values, " "), func(t *testing.T) {
				alone, together := inMemory(t), inMemory(t)
				for i, value := range values {
					for _, f := range []*fixture{alone, together} {
						f.Write(fmt.Sprintf("in/%d.jsonl", i), fmt.Sprintf(`{"id":%d,"v":%s}`, i, value))
					}
					alone.load(job)
				}
				together.load(job)
				equal(t, "columns", spellColumns(alone.Snapshot().Schema()), spellColumns(together.Snapshot().Schema()))
				equal(t, "still untyped", strings.Contains(alone.Snapshot().Metadata().SchemaString, evolve.UntypedKey), false)
				m := &model{}
				for _, row := range together.scan() {
					m.rows = append(m.rows, &modelRow{values: row})
				}
				alone.wantModel(m)
				if job.Properties == nil {
					alone.wantStoredTypes()
				}
			})
		}
	}
}

func TestListsOfEmptyObjectsKeepTheirLength(t *testing.T) {
	for name, job := range map[string]merge.Job{"append": {}, "merge": keyed("id"), "rescue": {Rescue: true}} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			for i, record := range []string{
				`{"id":1,"v":[{},{}],"w":[]}`,
				`{"id":2,"v":[{"k":null,"o":{}}],"w":[{},null,{}]}`,
				`{"id":3,"v":[{"k":7}],"w":[{"k":"x"}]}`,
			} {
				f.Write(fmt.Sprintf("in/%d.jsonl", i), record)
				equal(t, "rescued", f.load(job).Rows.Rescued, 0)
			}
			rows := strings.Join(f.lines(f.scan()), "\n")
			mentions(t, rows, `1,[null,null],[]`, `2,[null],[null,null,null]`, `3,[{"k":7}],[{"k":"x"}]`)
		})
	}
}

func TestAListWhoseValuesAreAllExcludedKeepsItsLength(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.jsonl", `{"v":[{"secret":{"a":[1,2],"b":2},"note":null},{}],"id":1}`)
	f.load(merge.Job{Exclude: []string{"v.secret"}})
	f.wantRows(`[null,null],1`)
}

func TestOnlyFilesWithTheEmptyListsAreRewritten(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.Write("in/b.jsonl", `{"id":2,"v":[],"w":[]}`)
	f.load(merge.Job{})
	f.wantColumns("id long, v [string], w [string]")

	f.Write("in/c.jsonl", `{"id":3,"w":["x"]}`)
	equal(t, "files removed for strings", f.load(merge.Job{Strict: true, On: keepMissing}).Files.Removed, 0)
	f.put("in/d.parquet", "id long, v [integer]", "4,[7]")
	f.refuse(merge.Job{Strict: true, On: keepMissing}, merge.ErrRejected, "v.element", "--on widen=apply")
	equal(t, "files removed for integers", f.load(merge.Job{}).Files.Removed, 2)
	f.wantRows(`1,null,null`, `2,[],[]`, `3,null,["x"]`, `4,[7],null`)

	f.put("in/e.parquet", "id long, w [integer]", "5,[7]")
	f.refuse(merge.Job{}, merge.ErrRejected, "no type holds both")
}

var keepMissing = map[merge.ChangeKind]merge.Action{merge.KindMissing: merge.ActionKeep}

func TestStringsThatAnotherEnginePutIntoEmptyListsAreKept(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.jsonl", `{"id":1,"v":["theirs"]}`)
	f.load(merge.Job{})
	f.Edit("table/_delta_log/00000000000000000000.json", `\"containsNull\":true},\"nullable\":true,\"metadata\":{`,
		`\"containsNull\":true},\"nullable\":true,\"metadata\":{\"`+evolve.UntypedKey+`\":\"element\"`)
	f.Write("in/b.jsonl", `{"id":2,"v":[7]}`)
	f.refuse(merge.Job{}, merge.ErrRejected, "--cast v.element=string")
	f.load(merge.Job{Cast: pairs{"v.element": "string"}})
	f.wantRows(`1,["theirs"]`, `2,["7"]`)
}

func TestAnElementBeyondTheSampleGivesTheType(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.jsonl", `{"id":1,"v":[]}`)
	f.load(merge.Job{})
	f.Write("in/b.jsonl", strings.Repeat(`{"id":2,"v":[]}`+"\n", 300_000)+`{"id":3,"v":[7]}`)
	f.load(merge.Job{})
	f.wantColumns("id long, v [long]")
}
