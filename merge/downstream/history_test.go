package downstream_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

func TestRestoreIsFollowed(t *testing.T) {
	type pairs = map[string]string
	mapping := merge.Alteration{EnableFeatures: []string{"columnMapping"}}
	for name, c := range map[string]struct {
		alterations []merge.Alteration
		// row is loaded last, and want is in the script of the restore, which goes back to the given version.
		row, want string
		version   int64
	}{
		"rename by rewrite":     {alterations: []merge.Alteration{{Rename: pairs{"id": "key"}}}, want: "RENAME COLUMN `key` TO `id`"},
		"name used again":       {alterations: []merge.Alteration{{Rename: pairs{"v": "w"}}, {Add: []merge.NewColumn{{Name: "v", Type: "long"}}}}, want: "RENAME COLUMN `w` TO `v`"},
		"mapping, rename":       {alterations: []merge.Alteration{mapping, {Rename: pairs{"v": "w"}}}, row: `{"id":3,"w":3}`, want: "RENAME COLUMN `w` TO `v`"},
		"mapping, drop":         {alterations: []merge.Alteration{mapping, {Drop: []string{"v"}}}, want: "ADD COLUMN `v`"},
		"mapping, drop and add": {alterations: []merge.Alteration{mapping, {Drop: []string{"v"}}, {Add: []merge.NewColumn{{Name: "v", Type: "integer"}}}}, want: "ADD COLUMN `v`"},
		"mapped drop":           {alterations: []merge.Alteration{mapping, {Drop: []string{"v"}}}, version: 1, want: "ADD COLUMN `v`"},
		"widening":              {alterations: []merge.Alteration{{EnableFeatures: []string{"typeWidening"}}}, row: `{"id":3,"v":5000000000}`, want: "`v` INT;"},
		"nulls":                 {alterations: []merge.Alteration{{NotNull: []string{"v"}}, {DropNotNull: []string{"v"}}}, row: `{"id":3}`, version: 1, want: "`v` INT NOT NULL"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			w := f.newWarehouse()
			f.load(merge.Job{Cast: pairs{"v": "integer"}}, `{"id":1,"v":1}`, `{"id":2,"v":2}`)
			w.follow()
			for _, a := range c.alterations {
				f.check(f.tryAlter(a))
				w.follow()
			}
			if c.row != "" {
				f.load(merge.Job{}, c.row)
				w.follow()
			}
			undone := f.Snapshot().Version()
			f.restore(c.version)
			if script := w.follow(); !strings.Contains(script, c.want) || strings.Contains(c.want, "RENAME") && strings.Contains(script, "ADD") {
				t.Errorf("%s is missing in\n%s", c.want, script)
			}
			f.restore(undone)
			w.follow()
		})
	}
}

func TestRemovedRowsLackTheColumnThatComesBack(t *testing.T) {
	for _, mode := range []string{"name", "id"} {
		f := newFixture(t)
		f.load(merge.Job{Properties: map[string]string{protocol.PropColumnMappingMode: mode}}, `{"id":1,"s":{"a":1,"b":2}}`)
		f.check(f.tryAlter(merge.Alteration{SetType: map[string]string{"s.b": "string"}}))
		f.check(f.tryAlter(merge.Alteration{Drop: []string{"s.b"}}))
		f.restore(0)
		f.wantEvents(downstream.Range{From: 3}, `3 DELETE null {"id":1,"s":{"a":1,"b":null}}>null`, `3 INSERT null null>{"id":1,"s":{"a":1,"b":2}}`)
	}
}

// TestWarehouseFollowsAnyHistory takes a copy through random loads, alterations and restores.
func TestWarehouseFollowsAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		first := merge.Job{Properties: map[string]string{}, Cast: map[string]string{"a": "integer"}}
		for _, feature := range [][2]string{
			{"enableChangeDataFeed", "true"}, {"enableDeletionVectors", "true"}, {"enableTypeWidening", "true"},
			{"columnMapping.mode", rapid.SampledFrom([]string{"name", "id"}).Draw(t, "mode")},
		} {
			if rapid.Bool().Draw(t, feature[0]) {
				first.Properties["delta."+feature[0]] = feature[1]
			}
		}
		if rapid.Bool().Draw(t, "partitioned") {
			first.PartitionBy = []string{"p"}
		}
		f.load(first, `{"id":0,"p":1,"a":1,"b":1}`, `{"id":1,"p":2}`)
		w := f.newWarehouse()
		w.follow()
		for step := range 10 {
			schema := f.Snapshot().Schema()
			if err := anyCommit(t, f, schema, step); !slices.ContainsFunc([]error{merge.ErrUsage, merge.ErrRejected, merge.ErrBadData}, func(refusal error) bool { return errors.Is(err, refusal) }) {
				f.check(err)
			}
			if f.Snapshot().Version() < w.next {
				continue
			}
			if _, err := downstream.WriteEvents(t.Context(), new(strings.Builder), f.Snapshot(), "", downstream.Range{From: w.next}); err != nil &&
				strings.Contains(err.Error(), "feed was off") && !f.Snapshot().Metadata().Configuration.IsTrue(protocol.PropChangeDataFeed) {
				w.stored, w.anew = nil, true
			}
			w.follow()
		}
	})
}

func anyCommit(t *rapid.T, f *fixture, schema protocol.Type, step int) error {
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
	names := []string{"p"}
	for _, field := range schema.Fields[1:] {
		names = append(names, field.Name)
	}
	key, second, other := schema.Fields[0].Name, names[min(1, len(names)-1)], rapid.SampledFrom(names).Draw(t, "other")
	field := rapid.SampledFrom([]string{key, other, other}).Draw(t, "field")
	switch rapid.SampledFrom([]string{"load", "load", "alter", "alter", "restore", "optimize"}).Draw(t, "command") {
	case "restore":
		f.restore(rapid.Int64Range(0, f.Snapshot().Version()).Draw(t, "version"))
		return nil
	case "optimize":
		_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: upkeep.Options{Table: "table", Resolve: f.Resolve}})
		return err
	case "alter":
		return f.tryAlter(rapid.SampledFrom([]merge.Alteration{
			{Rename: map[string]string{field: name}}, {Drop: []string{other}}, {Add: []merge.NewColumn{{Name: name, Type: "integer"}}},
			{Add: []merge.NewColumn{{Name: name, Type: "long"}}, Backfill: map[string]string{name: "7"}, NotNull: []string{name}},
			{Backfill: map[string]string{other: "8"}}, {NotNull: []string{field}}, {DropNotNull: []string{field}},
			{SetType: map[string]string{field: "long"}}, {SetType: map[string]string{field: "string"}},
			{EnableFeatures: []string{"columnMapping"}}, {Properties: withFeed},
		}).Draw(t, "alteration"))
	}
	job := rapid.SampledFrom([]merge.Job{
		{}, {Key: []string{key}}, {Key: []string{key}, DeleteMissing: true},
		{Mode: merge.ModeOverwrite}, {Mode: merge.ModeOverwritePartitions}, {Mode: merge.ModeRecreate},
	}).Draw(t, "job")
	id, value := step+2, rapid.SampledFrom([]string{"3", "5000000000", "null"}).Draw(t, "value")
	if job.Key != nil {
		id = rapid.IntRange(0, id).Draw(t, "id")
	}
	members := []string{fmt.Sprintf("%q:%d", key, id)}
	if second != name && second != key {
		members = append(members, fmt.Sprintf("%q:1", second))
	}
	if name != key {
		members = append(members, fmt.Sprintf("%q:%s", name, value))
	}
	return f.tryLoad(job, "{"+strings.Join(members, ",")+"}")
}

func TestCastInAZone(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Cast: map[string]string{"at": "string"}}, `{"id":1,"at":"2026-01-02 03:00:00"}`)
	f.check(f.tryAlter(merge.Alteration{SetType: map[string]string{"at": "timestamp"}, Timezone: "Europe/Berlin"}))
	script, err := downstream.Target{Dialect: "postgres"}.Alter(t.Context(), f.Snapshot(), 1)
	if _, rest, _ := strings.Cut(script, "TIME ZONE 'Europe/Berlin'"); err != nil || !strings.Contains(rest, `"at" TYPE`) {
		t.Errorf("%v\n%s", err, script)
	}
	for _, dialect := range []string{"mysql", "spark"} {
		if _, err := (downstream.Target{Dialect: dialect}).Alter(t.Context(), f.Snapshot(), 1); !errors.Is(err, merge.ErrUsage) {
			t.Errorf("%s: %v", dialect, err)
		}
	}
}
