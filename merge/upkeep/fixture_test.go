package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/column/arrowconv"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/local"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

const day = 24 * time.Hour

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// A fixture is a store with the table in "table" and its sources in "in".
type fixture struct {
	t    tester
	root storage.Location
	// through is the store that jobs use, which may wrap the root's.
	through storage.Store
	ages    *aging
	job     merge.Job
}

func newFixture(t tester, root storage.Location, job merge.Job) *fixture {
	ages := &aging{Store: root.Store}
	return &fixture{t, storage.Location{Store: ages, Path: root.Path}, ages, ages, job}
}

// inMemory returns a fixture whose loads have the options of a job.
func inMemory(t tester, job merge.Job) *fixture {
	return newFixture(t, storage.Location{Store: storagetest.NewMemory()}, job)
}

func onDisk(t *testing.T, job merge.Job) *fixture {
	root, err := local.Locate(t.TempDir())
	check(t, err)
	return newFixture(t, root, job)
}

func with(properties ...string) merge.Job {
	job := merge.Job{Properties: map[string]string{}}
	for _, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		job.Properties["delta."+key] = value
	}
	return job
}

func partitioned(job merge.Job, columns ...string) merge.Job {
	job.PartitionBy = columns
	return job
}

// aging lists some files as older than they are.
type aging struct {
	storage.Store
	by sync.Map
}

func (a *aging) List(ctx context.Context, dir string, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		for info, err := range a.Store.List(ctx, dir, opts) {
			if age, ok := a.by.Load(info.Path); ok {
				info.Modified = info.Modified.Add(-age.(time.Duration))
			}
			if !yield(info, err) {
				return
			}
		}
	}
}

// age makes the files that are in a folder now older.
func (f *fixture) age(folder string, by time.Duration) {
	for _, name := range f.list(folder) {
		f.ages.by.Store(f.root.Join(name).Path, by)
	}
}

func (f *fixture) via(store storage.Store) *fixture {
	return &fixture{f.t, f.root, store, f.ages, f.job}
}

// hooked calls before ahead of some steps of a job.
type hooked struct {
	storage.Store
	before func(method, path string)
}

func (h hooked) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	if strings.Contains(path, "_delta_log") {
		h.before("commit", path)
	}
	return h.Store.PutIfAbsent(ctx, path, data)
}

func (h hooked) Get(ctx context.Context, path string) ([]byte, error) {
	if path >= logName(0, "") && path < logName(6, "") {
		h.before("read an old commit", path)
	}
	return h.Store.Get(ctx, path)
}

func (h hooked) Open(ctx context.Context, file storage.Info) (storage.Reader, error) {
	if strings.Contains(file.Path, "part-") {
		h.before("read", file.Path)
	}
	return h.Store.Open(ctx, file)
}

func (h hooked) Delete(ctx context.Context, path string) error {
	if strings.Contains(path, "part-") {
		h.before("delete", path)
	}
	return h.Store.Delete(ctx, path)
}

// overtaken returns a fixture whose job lets a racer go first, once, when it comes to one of hooked's steps.
func (f *fixture) overtaken(step string, racer func()) *fixture {
	var once sync.Once
	return f.via(hooked{f.through, func(method, _ string) {
		if method == step {
			once.Do(racer)
		}
	}})
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func sameLines(t tester, what string, got, want []string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Fatalf("%s: got %d\n%s\nwant %d\n%s", what, len(got), strings.Join(got[:min(len(got), 40)], "\n"), len(want), strings.Join(want[:min(len(want), 40)], "\n"))
	}
}

func refused(t tester, err, class error, words ...string) {
	t.Helper()
	if !errors.Is(err, class) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got error %v, want one of class %q that mentions %q", err, class, words)
	}
}

// wantWarning checks that there is one warning and that it has some words, or for no words that there is none.
func wantWarning(t tester, warnings []string, words string) {
	t.Helper()
	if len(warnings) != min(len(words), 1) || !strings.Contains(strings.Join(warnings, ""), words) {
		t.Fatalf("got the warnings %q, want %q", warnings, words)
	}
}

func (f *fixture) write(name, content string) {
	f.t.Helper()
	check(f.t, f.root.Store.Put(f.t.Context(), f.root.Join(name).Path, []byte(content)))
}

func (f *fixture) read(name string) string {
	f.t.Helper()
	data, err := f.root.Store.Get(f.t.Context(), f.root.Join(name).Path)
	check(f.t, err)
	return string(data)
}

func (f *fixture) remove(name string) {
	f.t.Helper()
	check(f.t, f.root.Store.Delete(f.t.Context(), f.root.Join(name).Path))
}

func (f *fixture) list(folder string) (names []string) {
	f.t.Helper()
	for info, err := range f.root.Store.List(f.t.Context(), f.root.Join(folder).Path, storage.ListOptions{Recursive: true, Unfinished: true}) {
		check(f.t, err)
		names = append(names, strings.TrimPrefix(info.Path, f.root.Path+"/"))
	}
	return names
}

func (f *fixture) resolve(_ context.Context, uri string) (storage.Location, error) {
	return storage.Location{Store: f.through, Path: path.Join(f.root.Path, uri)}, nil
}

// source writes JSON rows, given without their braces, as a new source file.
func (f *fixture) source(rows ...string) string {
	name := fmt.Sprintf("in/%04d.jsonl", len(f.list("in")))
	f.write(name, "{"+strings.Join(rows, "}\n{")+"}\n")
	return name
}

func (f *fixture) try(job merge.Job, sources ...string) (*merge.Report, error) {
	job.Table, job.Sources, job.Resolve = "table", sources, f.resolve
	return merge.Load(f.t.Context(), job)
}

func (f *fixture) load(job merge.Job, sources ...string) *merge.Report {
	f.t.Helper()
	report, err := f.try(job, sources...)
	check(f.t, err)
	return report
}

func (f *fixture) append(rows ...string) {
	f.t.Helper()
	f.load(f.job, f.source(rows...))
}

func (f *fixture) upsert(rows ...string) {
	f.t.Helper()
	job := f.job
	job.Key = []string{"id"}
	f.load(job, f.source(rows...))
}

// commit writes the next version as another engine would.
func (f *fixture) commit(actions ...string) {
	f.write(logName(f.snapshot().Version()+1, "json"), strings.Join(actions, "\n")+"\n")
}

// edit replaces text in a commit.
func (f *fixture) edit(version int64, old, replacement string) {
	f.t.Helper()
	text := f.read(logName(version, "json"))
	if !strings.Contains(text, old) {
		f.t.Fatalf("version %d lacks %s:\n%s", version, old, text)
	}
	f.write(logName(version, "json"), strings.ReplaceAll(text, old, replacement))
}

func logName(version int64, kind string) string {
	return fmt.Sprintf("table/_delta_log/%020d.%s", version, kind)
}

// alter commits a change to the metadata.
func (f *fixture) alter(change func(m *protocol.Metadata)) {
	f.t.Helper()
	txn, m := f.snapshot().Begin(), f.snapshot().Metadata()
	change(&m)
	txn.SetMetadata(m)
	_, err := txn.Commit(f.t.Context())
	check(f.t, err)
}

func (f *fixture) options() upkeep.Options { return upkeep.Options{Table: "table", Resolve: f.resolve} }

func (f *fixture) table() *lake.Table { return lake.Open(f.root.Join("table")) }

func (f *fixture) snapshot() *lake.Snapshot {
	f.t.Helper()
	snapshot, err := f.table().Latest(f.t.Context())
	check(f.t, err)
	return snapshot
}

func (f *fixture) adds() (adds []protocol.Add) {
	f.t.Helper()
	for add, err := range f.snapshot().Files(f.t.Context()) {
		check(f.t, err)
		adds = append(adds, add)
	}
	return adds
}

// rows spells the table's rows as source takes them, with the names in order.
func (f *fixture) rows() []string {
	f.t.Helper()
	return f.rowsAt(f.snapshot().Version())
}

func (f *fixture) rowsAt(version int64) (rows []string) {
	f.t.Helper()
	snapshot, err := f.table().At(f.t.Context(), version)
	check(f.t, err)
	schema, batches, err := snapshot.Scan(f.t.Context(), nil)
	check(f.t, err)
	var text bytes.Buffer
	for batch, err := range batches {
		check(f.t, err)
		record, err := arrowconv.ToRecord(memory.DefaultAllocator, schema, batch)
		check(f.t, err)
		check(f.t, array.RecordToJSON(record, &text))
	}
	for line := range strings.Lines(text.String()) {
		rows = append(rows, line[1:len(line)-2])
	}
	return slices.Sorted(slices.Values(rows))
}

func (f *fixture) wantRows(want ...string) {
	f.t.Helper()
	sameLines(f.t, "rows", f.rows(), want)
}

// readOnly runs a dry run, and fails if that writes.
func (f *fixture) readOnly(run func(upkeep.Options)) {
	f.t.Helper()
	watched := storagetest.NewFaulty(f.through)
	options := f.via(watched).options()
	options.DryRun = true
	run(options)
	methods := map[string]bool{}
	for _, call := range watched.Calls() {
		methods[call.Method] = true
	}
	for _, reading := range []string{"Stat", "List", "Get", "Open", "ReadAt"} {
		delete(methods, reading)
	}
	sameLines(f.t, "writes of a dry run", slices.Collect(maps.Keys(methods)), nil)
}
