package downstream_test

import (
	"errors"
	"testing"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// loadMirror loads the folder "zone" into the table "copy".
func (f *fixture) loadMirror() []string {
	f.T.Helper()
	_, err := merge.Load(f.T.Context(), merge.Job{Table: "copy", Sources: []string{"zone"}, Resolve: f.Resolve})
	f.check(err)
	copied, err := lake.Open(f.Root.Join("copy")).Latest(f.T.Context())
	f.check(err)
	return f.rows(copied)
}

func TestMirrorWithoutKeyAndWithJSON(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Properties: withFeed, Cast: map[string]string{"id": "integer"}}, `{"s":{"l":[1,2]},"id":1}`, `{"id":2}`)
	f.load(merge.Job{}, `{"id":5000000000}`)
	mirror := downstream.Mirror{Folder: f.Root.Join("zone"), NestedAsJSON: true}
	_, err := mirror.Write(t.Context(), f.Snapshot(), downstream.Range{})
	f.check(err)
	f.same(f.loadMirror(), []string{`{"id":1,"s":"{\"l\":[1,2]}"}`, `{"id":2}`, `{"id":5000000000}`})
	f.load(merge.Job{Key: byID}, `{"id":1,"v":1}`)
	if _, err := mirror.Write(t.Context(), f.Snapshot(), downstream.Range{}); !errors.Is(err, merge.ErrUsage) {
		t.Errorf("an update without a key: %v", err)
	}
}

func TestMirrorWhoseFilesWereAllRemoved(t *testing.T) {
	f := newFixture(t)
	mirror := downstream.Mirror{Folder: f.Root.Join("zone")}
	f.load(merge.Job{Properties: withFeed}, `{"id":1,"v":1}`, `{"id":2,"v":1}`)
	f.load(merge.Job{Key: byID}, `{"id":1,"v":2}`)
	written, err := mirror.Write(t.Context(), f.Snapshot(), downstream.Range{})
	f.check(err)
	f.loadMirror()
	for _, name := range written.Files {
		f.Remove("zone/" + name)
	}
	f.load(merge.Job{Key: byID, DeleteMissing: true}, `{"id":1,"v":2}`)
	if written, err = mirror.Write(t.Context(), f.Snapshot(), downstream.Range{From: 2, Snapshot: true}); err != nil || len(written.Warnings) != 1 {
		t.Errorf("the numbers start again: %v, %q", err, written.Warnings)
	}
	if _, err := merge.Load(t.Context(), merge.Job{Table: "copy", Sources: []string{"zone"}, Resolve: f.Resolve}); !errors.Is(err, merge.ErrBadData) {
		t.Errorf("another first file after the second: %v", err)
	}
}

func TestMirrorWithoutKeyTakesAMergeThatOnlyInserts(t *testing.T) {
	f := newFixture(t)
	for _, step := range []func(){
		func() {
			f.load(merge.Job{Properties: withFeed, Cast: map[string]string{"v": "integer"}}, `{"id":1,"v":1}`)
		},
		func() { f.load(merge.Job{Key: byID}, `{"id":2,"v":5000000000}`) },
	} {
		step()
		_, err := downstream.Mirror{Folder: f.Root.Join("zone")}.Write(t.Context(), f.Snapshot(), downstream.Range{})
		f.check(err)
	}
	f.same(f.loadMirror(), f.rows(f.Snapshot()))
}

func TestMirrorSurvivesAnyFault(t *testing.T) {
	for _, fault := range []storagetest.Fault{storagetest.Before, storagetest.After, storagetest.Crash} {
		for call, injected := 1, true; injected; call++ {
			f := newFixture(t)
			f.load(merge.Job{Properties: withFeed}, `{"id":1,"v":1}`, `{"id":2,"v":1}`)
			f.load(merge.Job{Key: byID}, `{"id":1,"v":2}`, `{"id":3,"v":2}`)
			faulty, table, r := storagetest.NewFaulty(f.Through), f.Snapshot(), downstream.Range{Key: byID}
			faulty.FailAt(call, fault)
			_, err := downstream.Mirror{Folder: storage.Location{Store: faulty, Path: "zone"}}.Write(t.Context(), table, r)
			if injected = faulty.Injected(); !injected {
				f.check(err)
			}
			_, err = downstream.Mirror{Folder: f.Root.Join("zone")}.Write(t.Context(), table, r)
			f.check(err)
			f.same(f.List("zone"), []string{"zone/00000000000000000001.parquet", "zone/00000000000000000002.parquet", "zone/_metadata.json"})
			f.same(f.loadMirror(), f.rows(table))
		}
	}
}
