package merge_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

var holdAdditions = merge.Job{On: map[merge.ChangeKind]merge.Action{merge.KindAdd: merge.ActionHold}}

// storedSample returns a copy of a store that an earlier version wrote. See testdata/README.md.
func storedSample(t *testing.T, name string) *fixture {
	t.Helper()
	f, sample := inMemory(t), os.DirFS("../testdata/stored/"+name)
	check(t, fs.WalkDir(sample, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(sample, name)
		f.Write(name, string(data))
		return err
	}))
	return f
}

// only returns the one file in a folder whose name ends so.
func (f *fixture) only(folder, ending string) string {
	f.T.Helper()
	var found []string
	for _, name := range f.List(folder) {
		if strings.HasSuffix(name, ending) {
			found = append(found, name)
		}
	}
	equal(f.T, "files that end in "+ending, len(found), 1)
	return found[0]
}

func (f *fixture) extendMirror() (downstream.Summary, error) {
	return downstream.Mirror{Folder: f.Root.Join("mirror")}.Write(f.T.Context(), f.Snapshot(), downstream.Range{})
}

func TestATableOfTheFirstReleaseGoesOn(t *testing.T) {
	f := storedSample(t, "1")
	sameLines(t, "rows", f.lines(f.scan()), []string{"1,1,null", "2,5000000000,null", `3,30,"e"`, `4,4,"d"`})
	equal(t, "files of a rerun", f.load(merge.Job{}).Files, merge.FileCounts{Skipped: 4})

	f.put("in/5.parquet", "id long, n integer", "4,40", "5,5") // a former type
	equal(t, "rows", f.load(keyed("id")).Rows, merge.RowCounts{Inserted: 1, Updated: 1})
	sameLines(t, "rows", f.lines(f.scan()), []string{"1,1,null", "2,5000000000,null", `3,30,"e"`, `4,40,"d"`, "5,5,null"})

	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	_, err := upkeep.Restore(t.Context(), upkeep.RestoreOptions{Options: options, Version: 1})
	check(t, err)
	equal(t, "files loaded again after a restore", f.load(keyed("id")).Files.Loaded, 3)
}

func TestStoredReviewsAndColumnRecordsGoOn(t *testing.T) {
	f := storedSample(t, "2")
	f.wantReviews("applied obsolete declined approved held")
	held := f.reviews()[4].ID
	equal(t, "the review that a rerun waits for", f.hold(holdAdditions), held)
	f.decide(held, true)

	f.put("in/late.parquet", "id long, n integer, name string, note string, declined string", `10,10,"j","dropped","d"`)
	report := f.load(holdAdditions)
	equal(t, "files loaded and skipped", [2]int{report.Files.Loaded, report.Files.Skipped}, [2]int{3, 7})
	f.wantReviews("applied obsolete declined applied applied")
	f.wantColumns("id long, n long, title string, applied string, approved string, held string")
	f.wantRows("1,1,null,null,null,null", "2,5000000000,null,null,null,null", `3,3,"c",null,null,null`, `4,null,null,"a",null,null`,
		"5,null,null,null,null,null", "6,null,null,null,null,null", `8,null,null,null,"p",null`, `9,null,null,null,null,"h"`, `10,10,"j",null,null,null`)
}

func TestAHeldFileOutOfAJobsReachStillWaits(t *testing.T) {
	f := storedSample(t, "2")
	f.Write("more/a.csv", "id,n\n10,10\n")
	job := from(holdAdditions, "more")
	job.ResolveSource = func(ctx context.Context, uri string) (storage.Location, error) {
		if strings.Contains(uri, "/in/") {
			return storage.Location{}, storage.ErrConfig
		}
		return f.Resolve(ctx, uri)
	}
	f.hold(job, "wait behind")
	mentions(t, strings.Join(f.load(merge.Job{Sources: job.Sources, ResolveSource: job.ResolveSource}).Warnings, " "), "goes ahead", "9.csv")
	f.wantReviews("applied obsolete declined approved held")
}

func TestAStoredBatchAndMirrorGoOn(t *testing.T) {
	f := storedSample(t, "2")
	manifest := f.only("staged", "_manifest.json")
	want := f.Read(manifest)
	f.Remove(manifest) // as if its run had been cut off
	f.Write("more/a.csv", "id,n\n10,10\n")
	report := f.load(merge.Job{Sources: []string{"more"}, Mode: merge.ModeStage, StageDir: "staged"})
	equal(t, "the completed manifest", f.Read(manifest), want)
	mentions(t, report.Manifest, "staged/0000000002-")

	f.Write("more/b.csv", "id,n\n11,11\n")
	f.load(from(merge.Job{}, "more"))
	summary, err := f.extendMirror()
	check(t, err)
	sameLines(t, "new files of the mirror", summary.Files, []string{"00000000000000000002.parquet"})
	equal(t, "the first version mirrored", summary.From, 6)
}

func TestANewerBatchOrMirrorIsRefused(t *testing.T) {
	f := storedSample(t, "2")
	draft := f.only("staged", "_draft")
	f.Remove(path.Dir(draft) + "/_manifest.json")
	f.Edit(draft, `"format": 1`, `"format": 2`)
	_, err := f.try(merge.Job{Mode: merge.ModeStage, StageDir: "staged"})
	equal(t, "the error's class", classOf(err), merge.ErrUsage.Error())
	mentions(t, err.Error(), draft, "newer format", "upgrade")

	last := f.only("mirror", ".parquet")
	f.Edit(last, `"format":1`, `"format":2`)
	_, err = f.extendMirror()
	equal(t, "the error's class", classOf(err), merge.ErrUsage.Error())
	mentions(t, err.Error(), last, "newer release")
}

func TestFilesOfTheFirstLedgerAreKnownWhenTheyMove(t *testing.T) {
	for _, sample := range []string{"1", "2"} {
		f := storedSample(t, sample)
		files, err := merge.Files(t.Context(), merge.Job{Table: "table", Resolve: f.Resolve})
		check(t, err)
		for _, file := range files {
			name := strings.TrimPrefix(file.URI, "memory://")
			f.move(name, "done/"+path.Base(name))
		}
		report := f.load(from(merge.Job{}, "done"))
		equal(t, "files", report.Files, merge.FileCounts{Skipped: len(files), Moved: len(files)})
		equal(t, "status", report.Status, merge.StatusUnchanged)
	}

	f := storedSample(t, "2")
	f.Write("more/a.csv", "id,n\n10,10\n")
	f.load(from(merge.Job{}, "more")) // the record is now of format 2
	f.move("in/7.csv", "more/7.csv")
	f.grow("more/7.csv", "11,11\n")
	report := f.load(from(merge.Job{}, "more"))
	equal(t, "grown files and their rows", [2]int64{int64(report.Files.Grown), report.Rows.Inserted}, [2]int64{1, 1})
}

func TestAKeyOfTheFirstLedgerIsNotForgotten(t *testing.T) {
	f := storedSample(t, "1")
	f.put("in/5.parquet", "id long", "4")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key id")
	f.load(appending)
	f.put("in/6.parquet", "id long", "5")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key id")
}

func TestStoredRememberedEventsGoOn(t *testing.T) {
	f := storedSample(t, "4")
	f.wantRows(`1,10,"a",null`, `3,20,"c",3`)
	f.feed(bySeq, "id long, seq long, v string, op string, n long", `1,9,"late","U",1`, `2,4,"late","U",2`, `3,19,"late","U",9`)
	f.wantRows(`1,10,"a",1`, `3,20,"late",3`)
}

func TestAStoredEmptyListGetsItsType(t *testing.T) {
	f := storedSample(t, "7")
	f.Write("in/2.jsonl", `{"id":2,"tags":[7]}`)
	f.load(merge.Job{})
	f.wantRows(`1,[]`, `2,[7]`)
}

func TestAStoredSecondLedgerGoesOn(t *testing.T) {
	f := storedSample(t, "3")
	files, err := merge.Files(t.Context(), f.complete(merge.Job{}))
	check(t, err)
	var listed []string
	for _, file := range files {
		listed = append(listed, fmt.Sprint(path.Base(file.URI), " ", file.Status, *file.Version, file.Reason))
	}
	sameLines(t, "files", listed, []string{
		"changes.csv loaded4", "copy.csv skipped1", "a.csv loaded0moved", "log.csv loaded2", "marked.csv loaded3marked",
	})
	f.grow("in/log.csv", "6,6\n")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key id --order-by seq")
	f.Write("in/done/a.csv", "id,seq\n1,99\n")
	report := f.load(merge.Job{Mode: merge.ModeAppend, Changed: merge.ChangedReplace})
	equal(t, "rows", report.Rows, merge.RowCounts{Inserted: 2, Deleted: 1})
	f.Write("in/later.csv", "op,id,seq\nD,1,10\n")
	f.refuse(merge.Job{Key: []string{"id"}, OrderBy: "seq"}, merge.ErrUsage, "--delete-when op=D")
}
