package merge_test

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// A fixture is a store with the table in "table" and, unless a job names others, the sources in "in".
type fixture struct {
	t    tester
	root storage.Location
	// through is the store that jobs use, which may wrap the root's.
	through storage.Store
}

func inMemory(t tester) *fixture {
	store := storagetest.NewMemory()
	return &fixture{t, storage.Location{Store: store}, store}
}

func onDisk(t *testing.T) *fixture {
	t.Helper()
	root, err := resolve.FromEnvironment()(t.Context(), filepath.Clean(t.TempDir()))
	check(t, err)
	return &fixture{t, root, root.Store}
}

func onEachStore(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t)) })
	t.Run("local", func(t *testing.T) { test(t, onDisk(t)) })
}

// via returns the same files, which jobs reach through a wrapper.
func (f *fixture) via(store storage.Store) *fixture { return &fixture{f.t, f.root, store} }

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

func mentions(t tester, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q does not mention %q", text, word)
		}
	}
}

func sameLines(t tester, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		const most = 40
		t.Fatalf("%s: got %d\n%s\nwant %d\n%s", what, len(got), strings.Join(got[:min(len(got), most)], "\n"),
			len(want), strings.Join(want[:min(len(want), most)], "\n"))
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

func (f *fixture) remove(names ...string) {
	f.t.Helper()
	for _, name := range names {
		check(f.t, f.root.Store.Delete(f.t.Context(), f.root.Join(name).Path))
	}
}

// list returns the files below a folder, hidden ones too.
func (f *fixture) list(folder string) (names []string) {
	f.t.Helper()
	for info, err := range f.root.Store.List(f.t.Context(), f.root.Join(folder).Path, storage.ListOptions{Recursive: true}) {
		check(f.t, err)
		names = append(names, strings.TrimPrefix(info.Path, f.root.Path+"/"))
	}
	return names
}

func (f *fixture) complete(job merge.Job) merge.Job {
	if job.Table = "table"; job.Sources == nil {
		job.Sources = []string{"in"}
	}
	job.Resolve = func(_ context.Context, uri string) (storage.Location, error) {
		return storage.Location{Store: f.through, Path: path.Join(f.root.Path, strings.TrimPrefix(uri, f.root.String()))}, nil
	}
	return job
}

func (f *fixture) try(job merge.Job) (*merge.Report, error) {
	return merge.Load(f.t.Context(), f.complete(job))
}

// planAndLoad runs a job, after checking that its plan writes nothing and foretells the outcome.
func (f *fixture) planAndLoad(job merge.Job) (*merge.Report, error) {
	f.t.Helper()
	watched := storagetest.NewFaulty(f.through)
	plan, planErr := merge.Plan(f.t.Context(), f.via(watched).complete(job))
	for _, call := range watched.Calls() {
		if !slices.Contains([]string{"Stat", "List", "Get", "Open", "ReadAt"}, call.Method) {
			f.t.Fatalf("the plan called %s on %s", call.Method, call.Path)
		}
	}
	report, err := f.try(job)
	if classOf(planErr) != classOf(err) {
		f.t.Fatalf("the plan ended with %v, and the load with %v", planErr, err)
	}
	if !slices.Equal(plan.Changes, report.Changes) {
		f.t.Fatalf("the plan's changes are %+v, and the load's %+v", plan.Changes, report.Changes)
	}
	equal(f.t, "planned rows", plan.Rows, report.Rows)
	equal(f.t, "planned sources", [2]int{plan.Files.Loaded, plan.Files.Skipped}, [2]int{report.Files.Loaded, report.Files.Skipped})
	equal(f.t, "planned removals", plan.Files.Removed, report.Files.Removed)
	equal(f.t, "planned creation", plan.Created, report.Created)
	return report, err
}

func classOf(err error) string {
	for _, class := range []error{merge.ErrUsage, merge.ErrRejected, merge.ErrHeld, merge.ErrBadData} {
		if errors.Is(err, class) {
			return class.Error()
		}
	}
	if err != nil {
		return "of no class"
	}
	return "no error"
}

func (f *fixture) load(job merge.Job) *merge.Report {
	f.t.Helper()
	report, err := f.planAndLoad(job)
	check(f.t, err)
	return report
}

// refuse runs a job that must fail, leave the table's folder as it was, and say the words in its error or its changes.
func (f *fixture) refuse(job merge.Job, class error, words ...string) *merge.Report {
	f.t.Helper()
	return f.wantRefusal(func() (*merge.Report, error) { return f.planAndLoad(job) }, class, words)
}

func (f *fixture) wantRefusal(run func() (*merge.Report, error), class error, words []string) *merge.Report {
	f.t.Helper()
	before := f.list("table")
	report, err := run()
	if !errors.Is(err, class) {
		f.t.Fatalf("got error %v, want one of class %q", err, class)
	}
	said := []string{*report.Error}
	for _, c := range report.Changes {
		said = append(said, c.Reason, c.Remedy)
	}
	mentions(f.t, strings.Join(said, " | "), words...)
	sameLines(f.t, "the table's files", f.withoutReviews(f.list("table"), class), f.withoutReviews(before, class))
	equal(f.t, "rows of a failed job", report.Rows, merge.RowCounts{})
	return report
}

func (f *fixture) tryAlter(a merge.Alteration) (*merge.Report, error) {
	a.Table, a.Resolve = "table", f.complete(merge.Job{}).Resolve
	return merge.Alter(f.t.Context(), a)
}

// dryRunAndAlter makes an alteration, after checking that its dry run writes nothing and foretells the outcome.
func (f *fixture) dryRunAndAlter(a merge.Alteration) (*merge.Report, error) {
	f.t.Helper()
	before, dry := f.list("table"), a
	dry.DryRun = true
	plan, planErr := f.tryAlter(dry)
	sameLines(f.t, "files after a dry run", f.list("table"), before)
	report, err := f.tryAlter(a)
	if classOf(planErr) != classOf(err) || !slices.Equal(plan.Changes, report.Changes) {
		f.t.Fatalf("the dry run gave %+v, %v, and the alteration %+v, %v", plan.Changes, planErr, report.Changes, err)
	}
	equal(f.t, "planned rows", plan.Rows, report.Rows)
	equal(f.t, "planned removals", plan.Files.Removed, report.Files.Removed)
	return report, err
}

// alter makes an alteration, which must take one commit, and none when it is made again.
func (f *fixture) alter(a merge.Alteration) *merge.Report {
	f.t.Helper()
	before := f.snapshot().Version()
	report, err := f.dryRunAndAlter(a)
	check(f.t, err)
	equal(f.t, "status", report.Status, merge.StatusAltered)
	again, err := f.dryRunAndAlter(a)
	check(f.t, err)
	equal(f.t, "status of a rerun", again.Status, merge.StatusUnchanged)
	equal(f.t, "version", f.snapshot().Version(), before+1)
	return report
}

// refuseAlter is refuse for an alteration.
func (f *fixture) refuseAlter(a merge.Alteration, class error, words ...string) {
	f.t.Helper()
	f.wantRefusal(func() (*merge.Report, error) { return f.dryRunAndAlter(a) }, class, words)
}

// wantDataChange checks what the last commit's file actions say of themselves.
func (f *fixture) wantDataChange(want bool) {
	f.t.Helper()
	actions := 0
	for line := range strings.Lines(f.read(commitName(f.snapshot().Version()))) {
		if strings.HasPrefix(line, `{"add"`) || strings.HasPrefix(line, `{"remove"`) {
			actions++
			equal(f.t, "dataChange", strings.Contains(line, `"dataChange":true`), want)
		}
	}
	equal(f.t, "has file actions", actions > 0, true)
}

// withoutReviews leaves out the one thing that a held load writes.
func (*fixture) withoutReviews(names []string, class error) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return errors.Is(class, merge.ErrHeld) && strings.HasSuffix(name, ".held.json")
	})
}

// race runs the jobs at once.
func (f *fixture) race(jobs ...merge.Job) (total merge.RowCounts) {
	f.t.Helper()
	reports, failures := make([]*merge.Report, len(jobs)), make([]error, len(jobs))
	var racers sync.WaitGroup
	for i, job := range jobs {
		racers.Go(func() { reports[i], failures[i] = f.try(job) })
	}
	racers.Wait()
	check(f.t, errors.Join(failures...))
	for _, r := range reports {
		total.Inserted, total.Updated = total.Inserted+r.Rows.Inserted, total.Updated+r.Rows.Updated
	}
	return total
}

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

// create makes an empty table as another engine would, which alone can have NOT NULL columns.
func (f *fixture) create(columns string, partitionBy ...string) {
	f.t.Helper()
	schema := parseColumns(columns)
	p, properties, err := protocol.ForNewTable(schema, nil, nil)
	check(f.t, err)
	m, err := protocol.NewMetadata(schema, partitionBy, properties)
	check(f.t, err)
	_, err = f.table().Create(p, m).Commit(f.t.Context())
	check(f.t, err)
}

func keyed(key ...string) merge.Job { return merge.Job{Key: key} }

func from(job merge.Job, sources ...string) merge.Job {
	job.Sources = sources
	return job
}

func switchedOn(properties ...string) map[string]string {
	on := map[string]string{}
	for _, name := range properties {
		on[name] = "true"
	}
	return on
}
