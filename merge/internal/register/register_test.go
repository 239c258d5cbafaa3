package register_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/merge/internal/register"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

var check = mergetest.Check

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	mergetest.Equal(t, what, got, want)
}

// A fixture is a table on disk, and a catalog.
type fixture struct {
	*fake
	dir, table string
	files      atomic.Int32
}

func with(catalog *fake) *fixture {
	dir := catalog.t.TempDir()
	return &fixture{fake: catalog, dir: dir, table: filepath.Join(dir, "my orders")}
}

func onEachCatalog(t *testing.T, test func(*testing.T, *fixture)) {
	for name, start := range map[string]func(*testing.T) *fake{"glue": newGlue, "unity": newUnity, "old unity": newOldUnity} {
		t.Run(name, func(t *testing.T) { test(t, with(start(t))) })
	}
}

// job loads a new file with one JSON object.
func (f *fixture) job(row string) merge.Job {
	source := filepath.Join(f.dir, fmt.Sprint(f.files.Add(1), ".json"))
	check(f.t, os.WriteFile(source, []byte(row), 0o666))
	return merge.Job{
		Table: f.table, Sources: []string{source}, Catalog: f.name,
		Properties: map[string]string{"delta.columnMapping.mode": "name"},
		On:         map[merge.ChangeKind]merge.Action{merge.KindAdd: merge.ActionApply},
	}
}

func (f *fixture) load(job merge.Job, want merge.EntryStatus) *merge.Report {
	f.t.Helper()
	f.writes = nil
	report, err := merge.Load(f.t.Context(), job)
	check(f.t, err)
	equal(f.t, "the entry", *report.Catalog, merge.CatalogEntry{Name: f.name, Status: want})
	equal(f.t, "whether the catalog was written to", len(f.writes) > 0, want != merge.EntryUnchanged)
	return report
}

func (f *fixture) alter(a merge.Alteration, want merge.EntryStatus) {
	f.t.Helper()
	a.Table, a.Catalog = f.table, f.name
	report, err := merge.Alter(f.t.Context(), a)
	check(f.t, err)
	equal(f.t, "the entry", report.Catalog.Status, want)
}

// wantRefusal runs a job that must end before it has written anything.
func (f *fixture) wantRefusal(job merge.Job, words ...string) {
	f.t.Helper()
	f.writes = nil
	before, _ := filepath.Glob(job.Table + "/*/*")
	_, err := merge.Load(f.t.Context(), job)
	wantError(f.t, err, merge.ErrUsage, words...)
	after, _ := filepath.Glob(job.Table + "/*/*")
	equal(f.t, "the table's files", fmt.Sprint(after), fmt.Sprint(before))
	equal(f.t, "writes", len(f.writes), 0)
}

func wantError(t *testing.T, err, class error, words ...string) {
	t.Helper()
	if !errors.Is(err, class) || errors.Is(err, merge.ErrUsage) != errors.Is(class, merge.ErrUsage) {
		t.Fatalf("got %v, want an error of the class %q alone", err, class)
	}
	for _, word := range words {
		equal(t, fmt.Sprintf("whether %q says %q", err, word), strings.Contains(err.Error(), word), true)
	}
	equal(t, fmt.Sprintf("whether %q has the token", err), strings.Contains(err.Error(), secret), false)
}

func isWrite(call string) bool { return !isRead(call) }

func TestAnEntryFollowsTheTable(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		plan := func(job merge.Job, want merge.EntryStatus) {
			t.Helper()
			f.writes = nil
			report, err := merge.Plan(t.Context(), job)
			check(t, err)
			equal(t, "the plan's entry", report.Catalog.Status, want)
			equal(t, "writes of a plan", len(f.writes), 0)
		}
		first, second := f.job(`{"ID":1,"home":{"zips":[1]}}`), f.job(`{"ID":2,"Note":"n"}`)
		plan(first, merge.EntryMissing)
		f.load(first, merge.EntryCreated)
		plan(first, merge.EntryUnchanged)
		f.load(f.job(`{"ID":3}`), merge.EntryUnchanged)
		plan(second, merge.EntryStale)
		f.load(second, merge.EntryUpdated)
		f.wantColumns("id home note")
		f.load(f.job(`{"home":{"city":"c"}}`), merge.EntryUpdated)
		f.load(second, merge.EntryUnchanged)

		f.alter(merge.Alteration{Drop: []string{"home"}, DryRun: true}, merge.EntryStale)
		f.alter(merge.Alteration{Drop: []string{"home"}}, merge.EntryUpdated)
		f.wantColumns("id note")
		for _, want := range []merge.EntryStatus{merge.EntryStale, merge.EntryUpdated, merge.EntryUnchanged} {
			options := upkeep.Options{Table: f.table, DryRun: want == merge.EntryStale}
			report, err := upkeep.Restore(t.Context(), upkeep.RestoreOptions{Options: options, Catalog: f.name})
			check(t, err)
			equal(t, "the entry after a restore", report.Catalog.Status, want)
		}
		f.wantColumns("id home")
	})
}

func TestARunWithNothingNewMendsTheEntry(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		job, unregistered := f.job(`{"id":1}`), f.job(`{"note":"n"}`)
		f.load(job, merge.EntryCreated)
		unregistered.Catalog = ""
		_, err := merge.Load(t.Context(), unregistered)
		check(t, err)
		equal(t, "status", f.load(job, merge.EntryUpdated).Status, merge.StatusUnchanged)
		f.entry = nil
		f.load(job, merge.EntryCreated)
		f.wantColumns("id note")
	})
}

func TestWhatOthersSetStays(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		job := f.job(`{"id":1,"qty":2}`)
		f.load(job, merge.EntryCreated)
		f.alter(merge.Alteration{Comment: map[string]string{"": "ours"}}, merge.EntryUpdated)
		description, properties := f.key("Description", "comment"), f.key("Parameters", "properties")
		equal(t, "the table's comment", f.entry[description], "ours")
		f.entry[description], f.entry[properties].(object)["team"] = "about", "x"
		f.columns()[0][f.key("Comment", "comment")] = "theirs"
		f.load(job, merge.EntryUnchanged)

		f.alter(merge.Alteration{Comment: map[string]string{"qty": "ours"}}, merge.EntryUpdated)
		f.wantColumns("id#theirs qty#ours")
		f.alter(merge.Alteration{Rename: map[string]string{"id": "key", "qty": "count"}}, merge.EntryUpdated)
		f.wantColumns("key#theirs count#ours")
		f.alter(merge.Alteration{Comment: map[string]string{"count": ""}}, merge.EntryUpdated)
		f.wantColumns("key#theirs count")
		f.alter(merge.Alteration{Comment: map[string]string{"key": "logged"}}, merge.EntryUpdated)
		f.wantColumns("key#logged count")
		equal(t, "the table's comment", f.entry[description], "about")
		equal(t, "the property", at(f.entry, properties, "team"), "x")
	})
}

func TestAnEntryOfAnotherTableIsRefused(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		job := f.job(`{"id":1}`)
		f.load(job, merge.EntryCreated)
		escaped := (&url.URL{Path: filepath.ToSlash(f.table)}).EscapedPath()
		for _, same := range []string{f.table, f.table + "/", "file:" + f.table, "file://" + escaped + "/"} {
			f.setLocation(same)
			f.load(job, merge.EntryUnchanged)
		}
		t.Chdir(f.dir)
		for _, other := range []string{f.dir, f.table + "2", f.table + "/below", "my orders", "./my orders", "dbfs:/orders"} {
			f.setLocation(other)
			f.wantRefusal(f.job(`{"id":2}`), "is for the table at", other)
		}

		f.setLocation(f.table)
		f.entry[f.key("Parameters", "data_source_format")] = map[bool]any{true: object{"table_type": "ICEBERG"}, false: "CSV"}[f.isGlue()]
		f.wantRefusal(f.job(`{"id":2}`), "not a Delta table")

		job.Catalog = strings.Replace(f.name, "sales", "other", 1)
		f.wantRefusal(job, `"other"`, "create it")
	})
}

func TestSpellingsOfABucketOrContainer(t *testing.T) {
	f := with(newGlue(t))
	f.load(f.job(`{"id":1}`), merge.EntryCreated)
	t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", "acct")
	t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", "a2V5")
	t.Setenv("AZURE_STORAGE_ENDPOINT", f.url+"/acct")
	for _, c := range []struct {
		table, entry string
		same         bool
	}{
		{"s3://lake/a b", "s3a://lake/a%20b/", true},
		{"s3a://lake/t/", "s3n://lake/t", true},
		{"s3://lake/t", "s3://lake/T", false},
		{"s3://lake/t", "s3://lake2/t", false},
		{"az://lake/t", "abfss://lake@acct.dfs.core.windows.net/t/", true},
		{"az://lake/t", "wasbs://lake@acct.blob.core.windows.net/t", true},
		{"az://lake/t", "abfss://lake@other.dfs.core.windows.net/t", false},
	} {
		resolver := resolve.FromEnvironment()
		location, err := resolver(t.Context(), c.table)
		check(t, err)
		f.setLocation(c.entry)
		_, err = register.Open(t.Context(), f.name, location, resolver)
		equal(t, fmt.Sprintf("whether %s is %s (%v)", c.entry, c.table, err), err == nil, c.same)
	}
}

func TestARerunFinishesWhatFailedAfterTheCommit(t *testing.T) {
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		for version, want := range []merge.EntryStatus{merge.EntryCreated, merge.EntryUpdated} {
			job := f.job(fmt.Sprintf(`{"c%d":1}`, version))
			f.refuse(isWrite, http.StatusForbidden, "AccessDeniedException")
			report, err := merge.Load(t.Context(), job)
			wantError(t, err, merge.ErrStaleCatalog, fmt.Sprintf("version %d is committed", version), "not with ***")
			equal(t, "the entry", report.Catalog.Status, merge.EntryFailed)
			equal(t, "rows", report.Rows.Inserted, 1)

			_, err = merge.Load(t.Context(), job)
			wantError(t, err, merge.ErrUsage, f.name)
			f.onCall(nil)
			equal(t, "version", *f.load(job, want).Version, int64(version))
		}
	})
}

func TestACatalogThatIsDownStopsTheJobAtOnce(t *testing.T) {
	for _, start := range []func(*testing.T) *fake{newGlue, newUnity} {
		f := with(start(t))
		f.refuse(isRead, http.StatusServiceUnavailable, "Unavailable")
		_, err := merge.Load(t.Context(), f.job(`{"id":1}`))
		if _, statErr := os.Stat(f.table); err == nil || errors.Is(err, merge.ErrUsage) || statErr == nil {
			t.Errorf("%s: got %v, want an error that a retry may mend, and no table", f.name, err)
		} else if strings.Contains(err.Error(), secret) {
			t.Errorf("%v has the token", err)
		}
	}
}

// The racer runs whole, just before a call of the job's is answered.
func TestARacerAtAnyCallLeavesTheLatestColumns(t *testing.T) {
	racers := map[string]func(*fixture) error{
		"a b racer": func(f *fixture) error {
			_, err := merge.Load(f.t.Context(), f.job(`{"racer":1}`))
			return err
		},
		"a": func(f *fixture) error { // it finds the entry right, and leaves it alone
			_, err := merge.Alter(f.t.Context(), merge.Alteration{Table: f.table, Catalog: f.name, Drop: []string{"b"}})
			return err
		},
	}
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		for want, racer := range racers {
			for turn, raced := int32(2), true; raced; turn++ {
				f.onCall(nil)
				f.entry, f.table = nil, t.TempDir()
				f.load(f.job(`{"a":1}`), merge.EntryCreated)
				var calls atomic.Int32
				var racing sync.WaitGroup
				f.onCall(func(call string, _ http.ResponseWriter) bool {
					if calls.Add(1) == turn {
						racing.Go(func() { equal(t, "the racer's error", racer(f), nil) })
						if call != "POST /tables" { // which the racer waits for
							racing.Wait()
						}
					}
					return false
				})
				_, err := merge.Load(t.Context(), f.job(`{"b":1}`))
				check(t, err)
				racing.Wait()
				if raced = calls.Load() >= turn; raced {
					f.wantColumns(want)
				}
			}
		}
	})
}

func TestMalformedNames(t *testing.T) {
	for _, name := range []string{"glue", "glue:t", "glue:a.b.c", "unity:a.b", "unity:a..c", "hive:a.b", "a.b", "unity:a.b.../c", "glue:a.b c"} {
		job := merge.Job{Table: "t", Sources: []string{"s"}, Catalog: name}
		wantError(t, job.Validate(), merge.ErrUsage, "glue:DATABASE.TABLE")
	}
	check(t, merge.Job{Table: "t", Sources: []string{"s"}, Catalog: "Unity:`my-catalog`.b.c"}.Validate())
}
