package merge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestContentIsLoadedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.put("in/a.parquet", "id long", "1")
		f.put("in/b.arrow", "id long", "2")
		f.Write("in/c.csv", "id\n3\n")
		f.load(merge.Job{})
		files := f.List("table")
		for _, name := range f.List("in") {
			report := f.load(merge.Job{})
			equal(t, "status", report.Status, merge.StatusUnchanged)
			equal(t, "files", report.Files, merge.FileCounts{Skipped: 3})
			f.Write(name, f.Read(name))
		}
		equal(t, "status after touching", f.load(merge.Job{}).Status, merge.StatusUnchanged)
		sameLines(t, "the table's files", f.List("table"), slices.Sorted(slices.Values(append(files, "table/_lakemerge/learned"))))

		f.Write("in/c.csv", "id\n44\n")
		report := f.load(merge.Job{Changed: merge.ChangedAppend})
		equal(t, "files", report.Files, merge.FileCounts{Loaded: 1, Skipped: 2, Added: 1})
		mentions(t, strings.Join(report.Notes, "\n"), "c.csv", "changed")
		f.wantRows("1", "2", "3", "44")

		f.load(merge.Job{Sources: []string{"in/a.parquet"}, Reload: true})
		equal(t, "status after a reload", f.load(merge.Job{}).Status, merge.StatusUnchanged)
		f.wantRows("1", "1", "2", "3", "44")
	})
}

func TestOtherContentOfTheSameSizeIsLoaded(t *testing.T) {
	for _, name := range []string{"in/a.parquet", "in/a.arrow", "in/a.arrows"} {
		f := inMemory(t)
		f.put(name, "id long", "1")
		size := len(f.Read(name))
		f.load(merge.Job{})
		f.put(name, "id long", "2")
		equal(t, "size", len(f.Read(name)), size)
		f.load(merge.Job{Changed: merge.ChangedAppend})
		f.wantRows("1", "2")
	}
}

func TestPathSpellingsNameOneFile(t *testing.T) {
	f := onDisk(t)
	f.put("in/a b.parquet", "id long", "1")
	root := strings.TrimPrefix(f.Root.String(), "file://")
	t.Chdir(root)
	spellings := []string{"in", "./in/", "in/../in/a b.parquet", "in/*.parquet", filepath.Join(root, "in"), f.Root.Join("in").String()}
	if os.Symlink("in", "link") == nil {
		spellings = append(spellings, "link")
	}
	report, err := merge.Load(t.Context(), merge.Job{Table: "table", Sources: spellings})
	check(t, err)
	equal(t, "files loaded", report.Files.Loaded, 1)
	for _, source := range spellings {
		report, err := merge.Load(t.Context(), merge.Job{Table: f.Root.Join("table").String(), Sources: []string{source}})
		check(t, err)
		equal(t, "status for "+source, report.Status, merge.StatusUnchanged)
	}
	f.wantRows("1")
}

func TestRecordSurvivesLogCleanUp(t *testing.T) {
	f := inMemory(t)
	for i := range 5 {
		f.put(fmt.Sprintf("in/%d.parquet", i), "id long", fmt.Sprint(i))
		f.load(merge.Job{Properties: map[string]string{"delta.checkpointInterval": "4"}})
	}
	f.Remove(commitName(0), commitName(1), commitName(2), commitName(3))
	equal(t, "files", f.load(merge.Job{}).Files, merge.FileCounts{Skipped: 5})
}

func TestLostRecordStopsTheLoad(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.load(merge.Job{})
	f.Remove(f.List("table/_lakemerge")...)
	f.refuse(merge.Job{}, merge.ErrUsage, "--reload")

	f.put("new/b.parquet", "id long", "2")
	report := f.load(merge.Job{Sources: []string{"new"}, Reload: true})
	mentions(t, strings.Join(report.Warnings, "\n"), "lost")
	equal(t, "status", f.load(from(merge.Job{}, "new")).Status, merge.StatusUnchanged)
	f.wantRows("1", "2")
}

func TestSnapshotIsReadWholeIfAnyFileIsNewChangedOrGone(t *testing.T) {
	f, job := inMemory(t), merge.Job{Key: []string{"id"}, DeleteMissing: true}
	f.put("in/a.parquet", "id long", "1")
	f.load(job)
	f.put("in/b.parquet", "id long", "2")
	equal(t, "new", f.load(job).Rows, merge.RowCounts{Inserted: 1, Unchanged: 1})
	f.Write("in/a.parquet", f.Read("in/a.parquet"))
	equal(t, "touched", f.load(job).Status, merge.StatusUnchanged)
	f.put("in/b.parquet", "id long", "3")
	equal(t, "changed", f.load(job).Rows, merge.RowCounts{Inserted: 1, Deleted: 1, Unchanged: 1})
	kept := f.Read("in/a.parquet")
	f.Remove("in/a.parquet")
	equal(t, "gone", f.load(job).Rows, merge.RowCounts{Deleted: 1, Unchanged: 1})
	f.Write("in/a.parquet", kept)
	equal(t, "back", f.load(job).Rows, merge.RowCounts{Inserted: 1, Unchanged: 1})
	f.wantRows("1", "3")
}

func TestEmptySnapshotNeedsConsent(t *testing.T) {
	for name, empty := range map[string]func(*fixture){
		"no files":    func(*fixture) {},
		"no rows":     func(f *fixture) { f.put("in/b.parquet", "id long") },
		"header only": func(f *fixture) { f.Write("in/b.csv", "id\n") },
		"no bytes":    func(f *fixture) { f.Write("in/b.csv", "") },
	} {
		t.Run(name, func(t *testing.T) {
			f, job := inMemory(t), merge.Job{Key: []string{"id"}, DeleteMissing: true}
			f.put("in/a.parquet", "id long", "1")
			f.Write("in/_SUCCESS", "")
			f.load(job)
			f.Remove("in/a.parquet")
			empty(f)
			f.refuse(job, merge.ErrBadData, "--allow-empty")
			job.AllowEmpty = true
			equal(t, "rows", f.load(job).Rows, merge.RowCounts{Deleted: 1})
			f.wantRows()
			equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
		})
	}
}

func TestFilesLoadedBeforeStillMakeAFirstSnapshot(t *testing.T) {
	f := inMemory(t)
	f.put("old/a.parquet", "id long", "1")
	f.put("in/b.parquet", "id long", "2")
	f.load(from(merge.Job{}, "old", "in"))
	equal(t, "rows", f.load(merge.Job{Key: []string{"id"}, DeleteMissing: true}).Rows, merge.RowCounts{Deleted: 1, Unchanged: 1})
}
