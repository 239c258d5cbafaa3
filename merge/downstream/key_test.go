package downstream_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
)

// loadHistory makes a history whose last commit closes, moves and opens versions of one key.
func (f *fixture) loadHistory(order string) {
	job := merge.Job{Mode: merge.ModeSCD2, Key: byID, OrderBy: order, Properties: withFeed}
	f.load(job, `{"id":1,"file":1,"pos":1,"v":"a"}`, `{"id":1,"file":1,"pos":5,"v":"b"}`)
	f.load(job, `{"id":1,"file":1,"pos":3,"v":"b"}`, `{"id":1,"file":1,"pos":7,"v":"c"}`)
}

func (f *fixture) mirrorBy(key ...string) error {
	mirror := downstream.Mirror{Folder: f.Root.Join("zone")}
	_, err := mirror.Write(f.T.Context(), f.Snapshot(), downstream.Range{Key: key})
	return err
}

func TestEventsOfAHistoryNameTheirVersion(t *testing.T) {
	f := newFixture(t)
	f.loadHistory("pos")
	events, _ := f.events(downstream.Range{From: 1, Key: byID})
	var got []string
	for _, e := range events {
		got = append(got, e.Operation+" "+string(e.Key))
	}
	f.same(got, []string{
		`DELETE {"id":1,"__START_AT":5}`,
		`UPDATE {"id":1,"__START_AT":1}`,
		`INSERT {"id":1,"__START_AT":3}`,
		`INSERT {"id":1,"__START_AT":7}`,
	})
}

func TestMirrorOfAHistoryHasEveryVersion(t *testing.T) {
	f := newFixture(t)
	f.loadHistory("pos")
	f.check(f.mirrorBy("id"))
	f.check(f.mirrorBy("id")) // with nothing new
	f.same(f.loadMirror(), f.rows(f.Snapshot()))
}

func TestHistoryWithSeveralOrderColumns(t *testing.T) {
	f := newFixture(t)
	f.loadHistory("file,pos")
	_, summary := f.events(downstream.Range{From: 1})
	if summary.Updated != 1 || len(summary.Warnings) > 0 {
		t.Errorf("the closed version is not paired: %+v", summary)
	}
	err := f.mirrorBy("id")
	if !errors.Is(err, merge.ErrUsage) || !strings.Contains(err.Error(), "all its order columns") {
		t.Fatalf("a key without the order: %v", err)
	}
	f.check(f.mirrorBy("id", "file", "pos"))
	f.same(f.loadMirror(), f.rows(f.Snapshot()))
}

func TestMirrorStopsWhereATableBecomesAHistory(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{Key: byID, Properties: withFeed}, `{"id":1,"file":1,"pos":0,"v":"z"}`)
	f.check(f.mirrorBy())
	f.loadHistory("pos")
	err := f.mirrorBy()
	if !errors.Is(err, merge.ErrUsage) || !strings.Contains(err.Error(), "become a history") {
		t.Fatalf("the folder's key no longer names one row: %v", err)
	}
}
