package downstream_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 40) }

// TestReplayRebuildsTheTable applies the events of random histories to a map, and the mirroring folder to a second table.
func TestReplayRebuildsTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		first := merge.Job{Properties: maps.Clone(withFeed), Cast: map[string]string{"n": "integer"}}
		for _, feature := range [][2]string{{"enableDeletionVectors", "true"}, {"enableTypeWidening", "true"}, {"columnMapping.mode", rapid.SampledFrom([]string{"name", "id"}).Draw(t, "mode")}} {
			if rapid.Bool().Draw(t, feature[0]) {
				first.Properties["delta."+feature[0]] = feature[1]
			}
		}
		if rapid.Bool().Draw(t, "partitioned") {
			first.PartitionBy = []string{"p"}
		}
		f.load(first, `{"id":0,"p":"a","n":1,"s":{"l":[1,null]}}`, `{"id":1,"p":"b"}`)
		copied, from := map[string]string{}, int64(0)
		for range rapid.IntRange(1, 5).Draw(t, "steps") {
			change(t, f)
			r := downstream.Range{From: from}
			if rapid.Bool().Draw(t, "keyed") {
				r.Key = byID
			}
			events, _ := f.events(r)
			apply(f, copied, events)
			table := f.Snapshot()
			f.same(slices.Sorted(maps.Values(copied)), f.rows(table))
			_, err := downstream.Mirror{Folder: f.Root.Join("zone")}.Write(t.Context(), table, downstream.Range{Key: byID})
			f.check(err)
			f.same(f.loadMirror(), f.rows(table))
			from = table.Version() + 1
		}
	})
}

func change(t *rapid.T, f *fixture) {
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	if rapid.IntRange(0, 5).Draw(t, "compacts") == 0 {
		_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: options})
		f.check(err)
		return
	}
	var rows []string
	for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 7), 1, 6, rapid.ID).Draw(t, "ids") {
		rest := rapid.SampledFrom([]string{`"n":1`, `"n":2`, `"n":5000000000`, `"x":"new"`, `"s":{"l":[]}`, `"op":"D"`}).Draw(t, "rest")
		rows = append(rows, fmt.Sprintf(`{"id":%d,"p":%q,%s}`, id, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "p"), rest))
	}
	f.load(merge.Job{Key: byID, DeleteWhen: &merge.DeleteMarker{Column: "op", Values: []string{"D"}}}, rows...)
}

// apply insists that each event fits the row that it finds.
func apply(f *fixture, rows map[string]string, events []event) {
	idOf := func(row []byte) string {
		var key struct{ ID int }
		f.check(json.Unmarshal(row, &key))
		return fmt.Sprint(key.ID)
	}
	for _, e := range events {
		if e.Operation != "INSERT" {
			f.same([]string{withoutNulls(e.OldData)}, []string{rows[idOf(e.OldData)]})
			delete(rows, idOf(e.OldData))
		}
		if e.Operation == "DELETE" {
			continue
		}
		if rows[idOf(e.Data)] != "" || e.Operation == "UPDATE" && idOf(e.Data) != idOf(e.OldData) {
			f.T.Fatalf("%s meets another row", e)
		}
		rows[idOf(e.Data)] = withoutNulls(e.Data)
	}
}
