package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

var clustering = []string{"clustering"}

func clusteredBy(names ...string) merge.Alteration {
	return merge.Alteration{ClusterBy: append([]string{}, names...), EnableFeatures: clustering}
}

// wantClustering also demands that every file has statistics for the columns.
func (f *fixture) wantClustering(want int) [][]string {
	paths, err := f.Snapshot().ClusteringColumns()
	check(f.T, err)
	equal(f.T, "clustering columns", len(paths), want)
	for _, add := range f.Adds() {
		_, nulls, _ := strings.Cut(add.Stats, "nullCount")
		for _, path := range paths {
			mentions(f.T, nulls, `"`+path[len(path)-1]+`":`)
		}
	}
	return paths
}

func TestClusteringColumnsAreSetAndChanged(t *testing.T) {
	f := loaded(t, merge.Job{EnableFeatures: clustering}, "id long, s {a string}", `1,{"a":"x"}`)
	mentions(t, f.Read(commitName(0)), `["domainMetadata","clustering"]`, `clusteringColumns\":[]`)

	report := f.alter(clusteredBy("S.A", "id"))
	equal(t, "change", report.Changes[0], merge.Change{Kind: merge.KindClustering, To: "s.a, id", Action: merge.ActionApply})
	equal(t, "files rewritten", report.Files.Removed, 0)
	equal(t, "paths", fmt.Sprint(f.wantClustering(2)), "[[s a] [id]]")

	f.refuseAlter(merge.Alteration{Drop: []string{"s"}}, merge.ErrRejected, "--cluster-by")
	f.alter(merge.Alteration{Drop: []string{"s"}, Rename: pairs{"id": "key"}, ClusterBy: []string{"key"}})
	equal(t, "paths", fmt.Sprint(f.wantClustering(1)), "[[key]]")
	equal(t, "former", f.alter(clusteredBy()).Changes[0].From, "key")
	f.wantClustering(0)
	f.wantRows("1")
}

func TestEveryFileGetsStatisticsForClusteringColumns(t *testing.T) {
	for _, properties := range []pairs{nil, mapped} {
		f := loaded(t, merge.Job{Properties: properties}, "id long", "1")
		f.put("in/b.parquet", "id long, late long", "2,3")
		f.load(merge.Job{})
		equal(t, "files rewritten", f.alter(clusteredBy("late")).Files.Removed, 1)
		f.wantClustering(1)
		f.wantDataChange(false)

		both := clusteredBy("late", "fresh")
		both.Add, both.MaxRewrite = adding("fresh", "date").Add, 1
		f.refuseAlter(both, merge.ErrRejected, "--max-rewrite")
		both.MaxRewrite = 0
		equal(t, "files rewritten", f.alter(both).Files.Removed, 2)
		equal(t, "a physical name", strings.HasPrefix(f.wantClustering(2)[1][0], "col-"), properties != nil)

		f.alter(merge.Alteration{Properties: pairs{protocol.PropIndexedColumns: "1"}})
		f.put("in/c.parquet", "id long, late long", "4,5")
		f.load(merge.Job{})
		f.wantClustering(2)
		f.wantRows("1,null,null", "2,3,null", "4,5,null")
	}
}

func TestWhatCannotBeClustered(t *testing.T) {
	f := loaded(t, merge.Job{Properties: pairs{protocol.PropIndexedColumns: "4"}}, "id long, b boolean, s {a long}, l [long], far long", "1,true,null,null,2")
	f.refuseAlter(merge.Alteration{ClusterBy: []string{"id"}}, merge.ErrRejected, "--enable-feature clustering", "the change of the clustering columns is rejected")
	for _, name := range []string{"b", "s", "l", "l.element"} {
		f.refuseAlter(clusteredBy(name), merge.ErrRejected, "no least and greatest")
	}
	f.refuseAlter(clusteredBy("far"), merge.ErrRejected, protocol.PropStatsColumns)
	f.refuseAlter(clusteredBy("id", "ID"), merge.ErrUsage, "each once")
	f.refuseAlter(clusteredBy("gone"), merge.ErrUsage, "no such column")

	f.alter(merge.Alteration{EnableFeatures: clustering})
	f.refuse(merge.Job{Mode: merge.ModeRecreate, Reload: true, PartitionBy: []string{"id"}}, merge.ErrRejected, "clustered")

	f = inMemory(t)
	f.put("in/a.parquet", "id long, p long", "1,2")
	f.refuse(merge.Job{PartitionBy: []string{"p"}, EnableFeatures: clustering}, merge.ErrUsage, "never both")
	f.load(merge.Job{PartitionBy: []string{"p"}})
	f.refuseAlter(merge.Alteration{EnableFeatures: clustering}, merge.ErrUsage, "never both")
	f.refuseAlter(clusteredBy("id"), merge.ErrRejected, "never both")
	f.refuse(merge.Job{Mode: merge.ModeRecreate, Reload: true, EnableFeatures: clustering}, merge.ErrUsage, "never both")

	f = loaded(t, merge.Job{Properties: switchedOn(protocol.PropAppendOnly)}, "id long", "1")
	filled := clusteredBy("n")
	filled.Add, filled.Backfill = adding("n", "long").Add, pairs{"n": "1"}
	f.refuseAlter(filled, merge.ErrRejected, "for the backfill")
}

func TestAClusteringColumnKeepsATypeWithBounds(t *testing.T) {
	for _, properties := range []pairs{nil, mapped} {
		f := loaded(t, merge.Job{Properties: properties}, "id long, s string", `1,"x"`)
		f.alter(clusteredBy("s"))
		f.refuseAlter(merge.Alteration{SetType: pairs{"s": "binary"}, ClusterBy: []string{"s"}}, merge.ErrRejected, "no least and greatest")
		f.put("in/a.parquet", "id long, s boolean", "1,true")
		f.refuse(merge.Job{Mode: merge.ModeRecreate}, merge.ErrRejected, `clustered by "s"`, "another type")
	}
}

func TestAListOfStatisticsColumnsThatSparkRefusesIsWarnedOf(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, p long, b boolean, s {a long}", "1,2,true,null")
	report := f.load(merge.Job{PartitionBy: []string{"p"}, Properties: pairs{protocol.PropStatsColumns: "ID, typo, p, b, s.a, s"}})
	mentions(t, strings.Join(report.Warnings, ""), `["typo" "p" "b"]`)
	equal(t, "warnings", len(f.alter(merge.Alteration{Properties: pairs{protocol.PropStatsColumns: "id,s"}}).Warnings), 0)
}
