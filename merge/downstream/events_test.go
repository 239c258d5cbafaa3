package downstream_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

func (f *fixture) wantRefusal(r downstream.Range, cause string) {
	f.T.Helper()
	var out strings.Builder
	_, err := downstream.WriteEvents(f.T.Context(), &out, f.Snapshot(), "", r)
	if !errors.Is(err, merge.ErrUsage) || !strings.Contains(err.Error(), cause) || out.Len() > 0 {
		f.T.Fatalf("got %v after %q, want a refusal with %q", err, out.String(), cause)
	}
}

func TestChangedKeyIsDeleteAndInsert(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Properties: withFeed}, `{"id":1,"c":{"k":"a"}}`)
	f.load(merge.Job{Key: byID}, `{"id":1,"c":{"k":"b"}}`)
	f.wantEvents(downstream.Range{From: 1, Key: []string{"C.k"}},
		`1 DELETE {"c.k":"a"} {"id":1,"c":{"k":"a"}}>null`, `1 INSERT {"c.k":"b"} null>{"id":1,"c":{"k":"b"}}`)
	f.wantRefusal(downstream.Range{Key: []string{"c"}}, "primitive")
}

func TestRowsAreNeverPairedByGuess(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Properties: withFeed}, `{"id":1,"v":1}`, `{"id":2,"v":1}`)
	f.load(merge.Job{Key: byID}, `{"id":1,"v":2}`, `{"id":2,"v":2}`)
	f.load(merge.Job{Key: byID}, `{"id":1,"v":3}`)
	f.Edit(mergetest.CommitName(1), `"MERGE"`, `"UPDATE"`)
	f.Edit(mergetest.CommitName(2), `"MERGE"`, `"UPDATE"`)
	f.wantEvents(downstream.Range{From: 1},
		`1 DELETE null {"id":1,"v":1}>null`, `1 DELETE null {"id":2,"v":1}>null`, `1 INSERT null null>{"id":1,"v":2}`, `1 INSERT null null>{"id":2,"v":2}`,
		`2 UPDATE null {"id":1,"v":2}>{"id":1,"v":3}`)
	if _, summary := f.events(downstream.Range{From: 1}); len(summary.Warnings) != 1 {
		t.Error(summary.Warnings)
	}
}

func TestDeletesWithoutTheFeed(t *testing.T) {
	f, deleting := newFixture(t), merge.Job{Key: byID, DeleteWhen: &merge.DeleteMarker{Column: "op", Values: []string{"D"}}}
	f.load(merge.Job{Properties: map[string]string{protocol.PropDeletionVectors: "true"}}, `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`, `{"id":5}`, `{"id":6}`)
	for _, id := range []int{2, 1} {
		f.load(deleting, fmt.Sprintf(`{"id":%d,"op":"D"}`, id))
	}
	f.wantEvents(downstream.Range{From: 1}, `1 DELETE null {"id":2}>null`, `2 DELETE null {"id":1}>null`)
	f.restore(1)
	f.wantEvents(downstream.Range{From: 3}, `3 INSERT null null>{"id":1}`)
}

func TestCleanedLog(t *testing.T) {
	f := newFixture(t)
	for id := range 4 {
		f.load(merge.Job{Properties: map[string]string{"delta.checkpointInterval": "2"}}, fmt.Sprintf(`{"id":%d}`, id))
	}
	f.Remove(mergetest.CommitName(0), mergetest.CommitName(1))
	f.wantRefusal(downstream.Range{From: 1}, "cleaned")
	f.wantEvents(downstream.Range{From: 2}, `2 INSERT null null>{"id":2}`, `3 INSERT null null>{"id":3}`)
	if _, summary := f.events(downstream.Range{From: 2, Snapshot: true}); summary.Inserted != 4 {
		t.Error(summary)
	}
}

type failingWriter struct{ writes int }

func (w *failingWriter) Write(p []byte) (int, error) {
	if w.writes--; w.writes < 0 {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func TestOnlyWholeVersionsAreDone(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Properties: withFeed}, `{"id":1,"v":1}`)
	f.load(merge.Job{Key: byID}, `{"id":1,"v":2}`, `{"id":2,"v":2}`)
	var done []int64
	_, err := downstream.WriteEvents(t.Context(), &failingWriter{2}, f.Snapshot(), "", downstream.Range{Done: func(version int64) error {
		done = append(done, version)
		return nil
	}})
	if !errors.Is(err, io.ErrClosedPipe) || !slices.Equal(done, []int64{0}) {
		t.Errorf("%v after versions %v", err, done)
	}
}

// TestLargeUpdateIsPairedInParts has change files beyond what is paired at a time.
func TestLargeUpdateIsPairedInParts(t *testing.T) {
	f, random := newFixture(t), rand.NewChaCha8([32]byte{})
	rows := func(version int) (rows []string) {
		for id := range 2500 {
			noise := make([]byte, 1024)
			_, _ = random.Read(noise)
			rows = append(rows, fmt.Sprintf(`{"id":%d,"v":%d,"noise":"%x"}`, id, version, noise))
		}
		return rows
	}
	f.load(merge.Job{Properties: withFeed}, rows(0)...)
	f.load(merge.Job{Key: byID}, rows(1)...)
	for _, memory := range []int64{0, 64 << 20} {
		events, summary := f.events(downstream.Range{Memory: memory})
		copied := map[string]string{}
		apply(f, copied, events)
		if f.same(slices.Sorted(maps.Values(copied)), f.rows(f.Snapshot())); summary.Updated != 2500 {
			t.Error(summary)
		}
	}
	_, err := downstream.Mirror{Folder: f.Root.Join("zone")}.Write(t.Context(), f.Snapshot(), downstream.Range{Memory: 64 << 20})
	f.check(err)
	f.same(f.loadMirror(), f.rows(f.Snapshot()))
}

// writes keeps each write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestOnlyAHugeLineIsCut(t *testing.T) {
	for length, wantCut := range map[int]bool{900 << 10: false, 5 << 20: true} {
		f, value := newFixture(t), strings.Repeat("x", length)
		row := `{"v":"` + value + `"}`
		f.load(merge.Job{}, `{"v":"`+value[:60<<10]+`"}`, row, row)
		var got writes
		_, err := downstream.WriteEvents(t.Context(), &got, f.Snapshot(), "", downstream.Range{})
		f.check(err)
		isCut := func(write string) bool { return !strings.HasSuffix(write, "\n") }
		isHuge := func(write string) bool { return len(write) > 2<<20 }
		mergetest.Equal(t, "a line is cut", slices.ContainsFunc(got, isCut), wantCut)
		mergetest.Equal(t, "a write is huge", slices.ContainsFunc(got, isHuge), false)
		mergetest.Equal(t, "whole rows", strings.Count(strings.Join(got, ""), `"data":`+row+`,"oldData":null}`+"\n"), 2)
	}
}

func TestAPastSchemaHoldsNoMoreOfItsVersion(t *testing.T) {
	const apps, schemas = 2000, 40
	f := newFixture(t)
	f.load(merge.Job{}, `{"id":0}`)
	txn := f.Snapshot().Begin()
	for i := range apps {
		txn.SetAppVersion(fmt.Sprint("stream ", i), 1)
	}
	_, err := txn.Commit(t.Context())
	f.check(err)
	for i := range schemas {
		f.load(merge.Job{}, fmt.Sprintf(`{"id":1,"c%d":1}`, i))
	}
	table, held := f.Snapshot(), 0
	before := heap.Live()
	measure := func(version int64) error {
		if version == table.Version() {
			held = heap.Live() - before
		}
		return nil
	}
	_, err = downstream.WriteEvents(t.Context(), io.Discard, table, "", downstream.Range{Done: measure})
	f.check(err)
	if held == 0 || held > schemas*apps*40 {
		t.Errorf("the range holds %d bytes", held)
	}
}
