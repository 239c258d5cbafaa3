package merge_test

import (
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// These changes would leave a table that Spark reads, but can no longer write to or alter.

func TestNotNullInsideANullStruct(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, s {t {a long}}, u {a long}", `1,{"t":{"a":1}},{"a":1}`, `2,{"t":null},{"a":2}`)
	f.refuseAlter(merge.Alteration{NotNull: []string{"s.t.a"}}, merge.ErrBadData, `"s.t.a"`, `struct "s.t"`)
	f.alter(merge.Alteration{NotNull: []string{"u.a"}})
	f.wantColumns("id long, s {t {a long}}, u {a long!}")
}

func TestStatisticsColumnsStayEligible(t *testing.T) {
	f := loaded(t, merge.Job{Properties: pairs{protocol.PropStatsColumns: "id,flag,p"}}, "id long, flag string, p string", `1,"true","x"`)
	listed := func() string { return f.Snapshot().Metadata().Configuration[protocol.PropStatsColumns] }
	f.alter(merge.Alteration{SetType: pairs{"flag": "boolean"}})
	equal(t, "after a change of type", listed(), "id,p")
	f.load(merge.Job{Mode: merge.ModeRecreate, Reload: true, PartitionBy: []string{"p"}})
	equal(t, "after partitioning", listed(), "id")
}

func TestANewTypeMustHoldTheDefault(t *testing.T) {
	f := inMemory(t)
	f.createRuled(parseColumns("id long, n integer, state string"), map[string]string{
		"n": `{"CURRENT_DEFAULT": "1000"}`, "state": `{"CURRENT_DEFAULT": "'open'"}`,
	}, nil)
	for _, types := range []pairs{{"n": "byte"}, {"state": "long"}, {"state": "varchar(3)"}} {
		f.refuseAlter(merge.Alteration{SetType: types}, merge.ErrRejected, "default")
	}
	f.alter(merge.Alteration{SetType: pairs{"n": "long", "state": "varchar(4)"}})
	f.put("in/a.parquet", "id long", "1")
	f.load(merge.Job{})
	f.wantRows(`1,1000,"open"`)
}

func TestRecreateUnderAChangeFeed(t *testing.T) {
	f := loaded(t, merge.Job{Properties: switchedOn(protocol.PropChangeDataFeed)}, "id long, v string", `1,"a"`)
	f.put("new/a.parquet", "id long", "2")
	f.load(merge.Job{Mode: merge.ModeRecreate, Sources: []string{"new"}})
	f.wantColumns("id long")

	f = loaded(t, merge.Job{Properties: pairs{protocol.PropChangeDataFeed: "true", protocol.PropColumnMappingMode: "name"}}, "id long, v string", `1,"a"`)
	f.put("new/a.parquet", "id long", "2")
	f.refuse(merge.Job{Mode: merge.ModeRecreate, Sources: []string{"new"}}, merge.ErrRejected, "switch the feed off")
}
