package downstream_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/column/rowtext"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// A fixture is a store with a table in "table".
type fixture struct {
	t     tester
	store *storagetest.Memory
	files int
}

func newFixture(t tester) *fixture { return &fixture{t: t, store: storagetest.NewMemory()} }

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) at(path string) storage.Location {
	return storage.Location{Store: f.store, Path: path}
}

// load loads JSON lines.
func (f *fixture) load(job merge.Job, rows ...string) {
	f.t.Helper()
	f.check(f.tryLoad(job, rows...))
}

func (f *fixture) tryLoad(job merge.Job, rows ...string) error {
	f.t.Helper()
	f.files++
	job.Table, job.Sources, job.Resolve = "table", []string{fmt.Sprintf("in/%d.jsonl", f.files)}, f.store.Resolve
	f.check(f.store.Put(f.t.Context(), job.Sources[0], []byte(strings.Join(rows, "\n"))))
	_, err := merge.Load(f.t.Context(), job)
	return err
}

func (f *fixture) latest(table string) *lake.Snapshot {
	f.t.Helper()
	snapshot, err := lake.Open(f.at(table)).Latest(f.t.Context())
	f.check(err)
	return snapshot
}

// rows returns a table's rows as JSON, sorted.
func (f *fixture) rows(table *lake.Snapshot) (rows []string) {
	f.t.Helper()
	schema, batches, err := table.Scan(f.t.Context(), nil)
	f.check(err)
	for batch, err := range batches {
		f.check(err)
		columns, err := rowtext.Columns(schema, batch)
		f.check(err)
		for row := range batch.Rows {
			rows = append(rows, withoutNulls(rowtext.AppendObject(nil, columns, row)))
		}
	}
	slices.Sort(rows)
	return rows
}

// withoutNulls spells a row so that adding a column leaves it the same.
func withoutNulls(row []byte) string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(row, &members)
	for name, value := range members {
		if string(value) == "null" {
			delete(members, name)
		}
	}
	text, _ := json.Marshal(members)
	return string(text)
}

type event struct {
	Operation          string
	Version            int64
	Key, Data, OldData json.RawMessage
}

func (e event) String() string {
	return fmt.Sprintf("%d %s %s %s>%s", e.Version, e.Operation, e.Key, e.OldData, e.Data)
}

func (f *fixture) events(r downstream.Range) (events []event, summary downstream.Summary) {
	f.t.Helper()
	var lines bytes.Buffer
	summary, err := downstream.WriteEvents(f.t.Context(), &lines, f.latest("table"), "", r)
	f.check(err)
	for line := range bytes.Lines(lines.Bytes()) {
		var e event
		f.check(json.Unmarshal(line, &e))
		events = append(events, e)
	}
	return events, summary
}

func (f *fixture) wantEvents(r downstream.Range, want ...string) {
	f.t.Helper()
	events, _ := f.events(r)
	got := make([]string, len(events))
	for i, e := range events {
		got[i] = e.String()
	}
	f.same(got, want)
}

func (f *fixture) same(got, want []string) {
	f.t.Helper()
	if !slices.Equal(got, want) {
		f.t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// loadMirror loads the folder "zone" into the table "copy".
func (f *fixture) loadMirror() []string {
	f.t.Helper()
	_, err := merge.Load(f.t.Context(), merge.Job{Table: "copy", Sources: []string{"zone"}, Resolve: f.store.Resolve})
	f.check(err)
	return f.rows(f.latest("copy"))
}

var (
	byID     = []string{"id"}
	withFeed = map[string]string{"delta.enableChangeDataFeed": "true"}
)
