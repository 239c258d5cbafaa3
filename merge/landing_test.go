package merge_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func (f *fixture) copy(from, to string) { f.Write(to, f.Read(from)) }

func (f *fixture) move(from, to string) {
	f.copy(from, to)
	f.Remove(from)
}

func (f *fixture) grow(name, text string) { f.Write(name, f.Read(name)+text) }

// sourcesRead runs a job once, and returns its report and the sources of which it read any byte.
func (f *fixture) sourcesRead(job merge.Job) (report *merge.Report, names string) {
	store := storagetest.NewFaulty(f.Through)
	report, err := f.via(store).try(job)
	check(f.T, err)
	for _, call := range store.Calls() {
		if call.Method == "ReadAt" && !strings.Contains(call.Path, "table/") {
			names += path.Base(call.Path) + " "
		}
	}
	return report, strings.TrimSpace(names)
}

func TestAMovedFileIsSkippedAndReadOnce(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id"), {Key: []string{"id"}, OrderBy: "id"}, {Copies: merge.CopiesLoad}} {
		onEachStore(t, func(t *testing.T, f *fixture) {
			f.put("in/a.parquet", "id long", "1")
			f.Write("in/b.csv", "id\n2\n")
			f.load(job)
			f.move("in/a.parquet", "in/done/a.parquet")
			f.copy("in/b.csv", "in/b.csv")
			report, read := f.sourcesRead(job)
			equal(t, "status", report.Status, merge.StatusUnchanged)
			equal(t, "files", report.Files, merge.FileCounts{Skipped: 2, Moved: 1})
			equal(t, "reads", len(strings.Fields(read)), 2)
			equal(t, "version", f.Snapshot().Version(), 0)
			_, read = f.sourcesRead(job)
			equal(t, "read by a rerun", read, "")

			f.Write("in/c.csv", "id\n33\n")
			f.load(job)
			_, read = f.sourcesRead(job)
			equal(t, "read after a commit", read, "")
			f.move("in/done/a.parquet", "in/2026/a.parquet")
			equal(t, "moved again", f.load(job).Files.Moved, 1)
			f.wantRows("1", "2", "33")
			f.WantNoStrays()
		})
	}
}

func TestANewFileOfAnotherSizeIsReadOnce(t *testing.T) {
	f := onDisk(t)
	f.put("in/a.parquet", "id long", "1", "2")
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long", "3")
	f.put("in/c.parquet", "id long", "4")
	_, read := f.sourcesRead(merge.Job{})
	equal(t, "reads, of the schema and of the rows", len(strings.Fields(read)), 4)
}

// renamed shows a store under another name, as a mount or a bucket gets one.
type renamed struct{ storage.Store }

func (renamed) URI(path string) string { return "other://bucket/" + path }

func TestFilesOnARenamedStoreAreKnown(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.Write("in/log.csv", "id\n2\n")
	f.load(merge.Job{})
	f.grow("in/log.csv", "3\n")
	job := merge.Job{ResolveSource: func(_ context.Context, uri string) (storage.Location, error) {
		if strings.HasPrefix(uri, "memory:") {
			t.Errorf("the job turned to %s", uri)
		}
		return storage.Location{Store: renamed{f.Through}, Path: strings.TrimPrefix(uri, "other://bucket/")}, nil
	}}
	equal(t, "files", f.load(job).Files, merge.FileCounts{Loaded: 1, Skipped: 1, Moved: 1, Grown: 1, Added: 1})
	f.grow("in/log.csv", "4\n")
	f.load(merge.Job{}) // under the first name again
	f.wantRows("1", "2", "3", "4")
}

// fenced denies a look at the folder old.
type fenced struct{ storage.Store }

func (s fenced) Stat(ctx context.Context, path string) (storage.Info, error) {
	if strings.Contains(path, "old/") {
		return storage.Info{}, fs.ErrPermission
	}
	return s.Store.Stat(ctx, path)
}

func TestAFileThatHasGrownSinceItLeftAHiddenPlaceNeedsAChoice(t *testing.T) {
	for choice, rows := range map[merge.CopyChoice]string{merge.CopiesSkip: "1 2 3", merge.CopiesLoad: "1 1 2 3"} {
		f := inMemory(t)
		f.Write("in/old/a.csv", "id\n1\n")
		f.load(merge.Job{})
		f.move("in/old/a.csv", "in/a.csv")
		f.grow("in/a.csv", "2\n")
		f = f.via(fenced{f.Through})
		f.refuse(merge.Job{}, merge.ErrBadData, "old/a.csv", "--copies skip", "--copies load")
		f.load(merge.Job{Copies: choice})
		f.grow("in/a.csv", "3\n")
		f.load(merge.Job{})
		f.wantRows(strings.Fields(rows)...)
	}
}

func TestCopies(t *testing.T) {
	ordered := merge.Job{Key: []string{"id"}, OrderBy: "v"}
	for name, c := range map[string]struct {
		job      merge.Job
		of, rows string
	}{
		"an append":                   {merge.Job{}, "b", ""},
		"of the last keyed file":      {keyed("id"), "b", "1,2"},
		"of an earlier keyed file":    {keyed("id"), "a", ""},
		"with an order":               {ordered, "a", "1,2"},
		"without rows":                {merge.Job{}, "0", "1,1 1,2"},
		"in a snapshot":               {merge.Job{Mode: merge.ModeOverwrite}, "b", "1,1 1,2 1,2"},
		"skipped in a snapshot":       {merge.Job{Mode: merge.ModeOverwrite, Copies: merge.CopiesSkip}, "b", "1,1 1,2"},
		"skipped":                     {merge.Job{Copies: merge.CopiesSkip}, "b", "1,1 1,2"},
		"loaded":                      {merge.Job{Copies: merge.CopiesLoad}, "a", "1,1 1,1 1,2"},
		"loaded to undo a correction": {merge.Job{Key: []string{"id"}, Copies: merge.CopiesLoad}, "a", "1,1"},
	} {
		for _, inOneBatch := range []bool{false, true} {
			t.Run(fmt.Sprint(name, inOneBatch), func(t *testing.T) {
				f := inMemory(t)
				f.Write("in/0.csv", "id,v\n")
				f.Write("in/a.csv", "id,v\n1,1\n")
				f.Write("in/b.csv", "id,v\n1,2\n")
				if !inOneBatch {
					f.load(c.job)
				}
				f.copy("in/"+c.of+".csv", "in/c.csv")
				if c.rows == "" {
					f.refuse(c.job, merge.ErrBadData, "in/c.csv", "in/"+c.of+".csv", "--copies skip", "--copies load")
					return
				}
				equal(t, "copies", f.load(c.job).Files.Copies, 1)
				f.wantRows(strings.Fields(c.rows)...)
				again := c.job
				again.Copies = ""
				report, read := f.sourcesRead(again)
				equal(t, "a rerun without the choice", string(report.Status)+read, "unchanged")
			})
		}
	}
}

func TestFolderColumnsAreContent(t *testing.T) {
	f := inMemory(t)
	f.Write("in/day=1/a.csv", "id\n1\n")
	f.load(merge.Job{})
	f.move("in/day=1/a.csv", "in/day=2/a.csv")
	f.load(merge.Job{})
	f.move("in/day=2/a.csv", "in/done/DAY=2/a.csv")
	f.load(merge.Job{})
	f.wantRows("1,1", "1,2")
	f.copy("in/done/DAY=2/a.csv", "in/day=3/a.csv")
	f.Write("in/day=1/a.csv", "id\n1\n")
	f.Write("in/day=2/a.csv", "id\n1\n")
	f.refuse(merge.Job{NoFolderColumns: true}, merge.ErrBadData, "day=3", "--copies")
}

func TestAnEmptyPlaceAccountsForOneFileOfAFeedThatRepeatsItself(t *testing.T) {
	f, job := inMemory(t), merge.Job{Copies: merge.CopiesLoad}
	f.Write("in/1/a.csv", "id\n1\n")
	f.load(job)
	f.move("in/1/a.csv", "in/done/a.csv")
	f.load(job)
	f.copy("in/done/a.csv", "in/2/a.csv")
	f.load(job)
	f.wantRows("1", "1")
}

func TestAFileThatIsChangedBackIsLoadedWithAKey(t *testing.T) {
	f := inMemory(t)
	for _, v := range []string{"1", "2", "1"} {
		f.Write("in/a.csv", "id,v\n1,"+v+"\n")
		f.load(keyed("id"))
		f.wantRows("1," + v)
	}
	f.Write("in/old/a.csv", "id,v\n1,2\n")
	f.load(keyed("id"))
	f.wantRows("1,1")
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestAGrownFileGivesItsNewRows(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id,v\r\n1,\u0a0a\r\n2,b\r\n")
	check(t, err)
	for name, parts := range map[string][2]string{
		"plain.csv":      {"id,v\n1,a\n", "2,b\n"},
		"unended.csv":    {"id,v\n1,a", "\n2,b"},
		"windows.csv":    {"\ufeffid,v\r\n1,a\r\n", "2,b\r\n"},
		"cut.csv":        {"id,v\r\n1,a\r", "\n2,b\r\n"},
		"mac.csv":        {"id,v\r1,a\r", "2,b\r"},
		"titled.csv":     {"Orders\n\nid,v\n1,\"a\n\na\"\n\n", "id,v\n2,b\n"},
		"utf16.csv":      {utf16[:len(utf16)-10], utf16[len(utf16)-10:]},
		"members.csv.gz": {gzipped("id,v\n1,a\n"), gzipped("2,b\n")},
		"lines.jsonl":    {`{"id":1,"v":"a"}` + "\n", `{"id":2,"v":"b"}`},
		"pretty.json":    {"{\n\"id\":1,\n\"v\":\"a\"\n}\n", "{\n\"id\":2,\n\"v\":\"b\"\n}\n"},
		"no-extension":   {"id,v\n1,a\n", "2,b\n"},
		"long.csv":       {"id,v\r\n1,\"" + strings.Repeat("a\r\n", 1<<19) + "\"\r\n", "2,b\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/"+name, parts[0])
			f.load(merge.Job{Lineage: true})
			f.grow("in/"+name, parts[1])
			report := f.load(merge.Job{})
			equal(t, "grown", report.Files.Grown, 1)
			equal(t, "rows", report.Rows, merge.RowCounts{Inserted: 1})
			mentions(t, strings.Join(f.lines(f.scan()), "\n"), `2,"b","memory://in/`+name+`",2,`)
			equal(t, "status of a rerun", f.load(merge.Job{}).Status, merge.StatusUnchanged)
		})
	}
}

func TestAGrownFileUndoesNoCorrection(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,v\n1,wrong\n2,a\n")
	f.Write("in/b.csv", "id,v\n1,right\n")
	f.load(keyed("id"))
	f.grow("in/a.csv", "2,b\n")
	f.load(keyed("id"))
	f.wantRows(`1,"right"`, `2,"b"`)
	f.copy("in/a.csv", "in/c.csv")
	f.refuse(keyed("id"), merge.ErrBadData, "--copies")
}

func TestTheCopyOfAGrownFileIsTheOneToSkip(t *testing.T) {
	f := inMemory(t)
	f.Write("in/b.csv", "id\n1\n")
	f.load(merge.Job{})
	f.grow("in/b.csv", "2\n")
	f.copy("in/b.csv", "in/a.csv")
	f.refuse(merge.Job{}, merge.ErrBadData, `"in/a.csv" is a copy`)
	f.load(merge.Job{Copies: merge.CopiesSkip})
	f.wantRows("1", "2")
}

func TestAGrownFileQuarantinesEachRowOnce(t *testing.T) {
	f, job := inMemory(t), merge.Job{Text: merge.TextOptions{Quarantine: "bad"}}
	f.create("id long")
	f.Write("in/a.csv", "id\n1\nx\n")
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 1, Quarantined: 1})
	f.grow("in/a.csv", "y\n2\n")
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 1, Quarantined: 1})
}

func TestWhatHasNotOnlyGrownHasChanged(t *testing.T) {
	for name, now := range map[string]string{
		"a cut last line": "id\n1\n23\n", "corrected and longer": "id\n7\n2\n3\n", "shorter": "id\n1\n", "as long": "id\n1\n3",
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/a.csv", "id\n1\n2")
			f.load(merge.Job{})
			f.Write("in/a.csv", now)
			f.refuse(merge.Job{}, merge.ErrBadData, "in/a.csv", "--changed append", "--changed skip", "--changed replace")
			f.refuse(merge.Job{Changed: merge.ChangedReplace}, merge.ErrUsage, "--lineage")
			report := f.load(merge.Job{Changed: merge.ChangedSkip})
			equal(t, "status and version", fmt.Sprint(report.Status, *report.Version), "unchanged1")
			equal(t, "status of a rerun", f.load(merge.Job{}).Status, merge.StatusUnchanged)
			f.wantRows("1", "2")
		})
	}
}

func TestAnEmptyFileMayGetAnyContent(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.Write("in/b.csv", "")
	f.load(merge.Job{})
	f.Write("in/b.csv", "id\n2\n")
	f.load(merge.Job{})
	f.wantRows("1", "2")
}

func TestTwinsLoadATailOnce(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id\n1\n")
	f.load(merge.Job{})
	f.grow("in/a.csv", "2\n")
	_, err := f.interrupted(func() {
		f.load(merge.Job{})
		f.grow("in/a.csv", "3\n")
	}).try(merge.Job{})
	check(t, err)
	f.wantRows("1", "2", "3")
}

func TestARacerThatFindsAFileElsewhereDoublesNothing(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "0")
	f.Write("in/b.csv", "id\n1\n")
	report, err := f.interrupted(func() {
		f.move("in/b.csv", "in/done/b.csv")
		f.load(merge.Job{})
	}).try(merge.Job{})
	check(t, err)
	equal(t, "status", report.Status, merge.StatusUnchanged)

	f.Write("one/c.csv", "id\n22\n")
	f.Write("two/d.csv", "id\n22\n")
	_, err = f.interrupted(func() { f.load(from(merge.Job{}, "two")) }).try(from(merge.Job{}, "one"))
	equal(t, "class", classOf(err), merge.ErrBadData.Error())
	f.wantRows("0", "1", "22")
}

func TestReplacingNeedsRowsThatAreTheFilesAlone(t *testing.T) {
	f, replacing := inMemory(t), merge.Job{Changed: merge.ChangedReplace}
	f.Write("in/a.csv", "id\n1\n")
	f.load(merge.Job{Lineage: true})
	f.move("in/a.csv", "in/monday/a.csv")
	f.Write("in/a.csv", "id\n2\n")
	f.load(merge.Job{Changed: merge.ChangedAppend})
	f.move("in/a.csv", "in/tuesday/a.csv")
	f.load(merge.Job{})
	for _, name := range []string{"in/monday/a.csv", "in/tuesday/a.csv"} {
		f.Write(name, "id\n3\n")
		f.refuse(from(replacing, name), merge.ErrUsage, name, "cannot tell")
	}
}

func TestForgottenFlags(t *testing.T) {
	f := inMemory(t)
	full := marked(merge.Job{Key: []string{"id", "region"}, OrderBy: "seq"}, "D")
	next := func(n int, text string) { f.Write(fmt.Sprintf("in/%d.csv", n), text) }
	next(1, "op,id,region,seq\nI,1,eu,1\n")
	f.load(full)
	equal(t, "status with nothing new", f.load(merge.Job{}).Status, merge.StatusUnchanged)

	f.alter(merge.Alteration{Rename: pairs{"region": "area"}})
	next(2, "id,area,seq\n2,eu,1\n")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key id,region --order-by seq", "--mode append")
	f.refuse(merge.Job{Key: []string{"AREA"}, OrderBy: "seq"}, merge.ErrUsage, "--key id,region")
	f.refuse(keyed("id", "area"), merge.ErrUsage, "--order-by seq", "--mode merge")
	unmarked := merge.Job{Key: []string{"area", "id"}, OrderBy: "seq"}
	f.load(unmarked)

	next(3, "id,area,seq\n3,eu,1\n")
	f.load(appending)
	next(4, "op,id,area,seq\nD,1,eu,2\n")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key area,id")
	f.refuse(unmarked, merge.ErrUsage, "--delete-when op=D")
	f.refuse(marked(unmarked, "X"), merge.ErrUsage, "--delete-when op=D")
	f.refuse(marked(merge.Job{Key: []string{"id", "seq"}, OrderBy: "seq"}, "D"), merge.ErrUsage, "--key area,id")
	f.load(full)

	next(5, "id,area,seq\n5,eu,1\n")
	f.load(merge.Job{Mode: merge.ModeMerge, Key: []string{"id"}})
	next(6, "id,area,seq\n6,eu,1\n")
	f.load(keyed("id"))
	f.load(merge.Job{Mode: merge.ModeRecreate, Sources: []string{"in/6.csv"}})
	f.load(from(merge.Job{Reload: true}, "in/5.csv"))
}

func TestAChangedFileWithoutItsKeyNamesTheKey(t *testing.T) {
	f := loaded(t, keyed("id"), "id long", "1")
	f.put("in/a.parquet", "id long", "1", "2")
	f.refuse(merge.Job{}, merge.ErrUsage, "--key id")
}

func TestMaxFiles(t *testing.T) {
	f, job := inMemory(t), merge.Job{MaxFiles: 2}
	for i := range 4 {
		f.Write(fmt.Sprintf("in/%d.csv", 8+i), fmt.Sprintf("id\n%d\n", i))
	}
	f.copy("in/8.csv", "in/12.csv")
	equal(t, "files", f.load(job).Files, merge.FileCounts{Loaded: 2, Pending: 3, Added: 1})
	f.wantRows("0", "1")
	equal(t, "files", f.load(job).Files, merge.FileCounts{Loaded: 2, Skipped: 2, Pending: 1, Added: 1})
	f.refuse(job, merge.ErrBadData, "12.csv")
}

func TestRestoreTakesBackChoicesAndMarks(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.Write("in/b.csv", "id\n2\n")
	marked, err := merge.MarkLoaded(t.Context(), f.complete(merge.Job{}))
	check(t, err)
	equal(t, "marked", marked, 1)
	f.move("in/a.parquet", "in/done/a.parquet")
	f.grow("in/b.csv", "3\n")
	f.load(merge.Job{})
	f.wantRows("1", "3")
	report, err := upkeep.Restore(t.Context(), upkeep.RestoreOptions{Options: upkeep.Options{Table: "table", Resolve: f.Resolve}})
	check(t, err)
	sameLines(t, "sources that count as new", report.Sources, []string{"memory://in/b.csv"})
	f.load(merge.Job{})
	f.wantRows("1", "2", "3")
}

func TestACopyBringsNoDeletedRowBack(t *testing.T) {
	f, job := inMemory(t), marked(merge.Job{Key: []string{"id"}, OrderBy: "seq"}, "D")
	f.Write("in/1.csv", "id,seq,op\n1,1,I\n2,1,I\n")
	f.Write("in/2.csv", "id,seq,op\n1,2,D\n")
	f.load(job)
	f.move("in/1.csv", "in/1_done.csv")
	equal(t, "files", f.load(job).Files, merge.FileCounts{Skipped: 2, Copies: 1})
	f.wantRows("2,1")
}

func TestACopyWhoseNameGivesItsOrderIsNew(t *testing.T) {
	f := inMemory(t)
	job := deriving(marked(merge.Job{Key: []string{"id"}, OrderBy: "day"}, "D"), "day=left(_metadata.file_name, 1)")
	f.Write("in/1.csv", "id,v,op\n1,a,U\n")
	f.Write("in/2.csv", "id,v,op\n1,b,U\n")
	f.load(job)
	f.copy("in/1.csv", "in/3.csv")
	f.load(job)
	f.wantRows(`1,"a","3"`)
}

func TestAFileWhosePathGivesAnotherDayHasNotMoved(t *testing.T) {
	const day = "regexp_extract(_metadata.file_path, '/(day[0-9])/', 1)"
	for name, c := range map[string]struct{ expression, next, more, rows string }{
		"the same":   {day, "a.csv", "", `1,"day1" 1,"day2"`},
		"grown":      {day, "a.csv", "2\n", `1,"day1" 1,"day2" 2,"day2"`},
		"compressed": {day, "a.csv.gz", "", `1,"day1" 1,"day2"`},
		"by the row": {"if(id > 0, " + day + ", '')", "a.csv", "", `1,"day1" 1,"day2"`},
	} {
		t.Run(name, func(t *testing.T) {
			f, job := inMemory(t), deriving(merge.Job{}, "day="+c.expression)
			f.Write("in/day1/a.csv", "id\n1\n")
			f.load(job)
			f.Remove("in/day1/a.csv")
			content := "id\n1\n" + c.more
			if c.next != "a.csv" {
				content = gzipped(content)
			}
			f.Write("in/day2/"+c.next, content)
			f.refuse(job, merge.ErrBadData, "--copies load")
			job.Copies = "load"
			f.load(job)
			f.wantRows(strings.Fields(c.rows)...)
		})
	}
}

func TestAFileWhosePathGivesTheSameDayHasMoved(t *testing.T) {
	f := inMemory(t)
	job := deriving(merge.Job{Copies: "load"}, "origin=input_file_name()", "day=regexp_extract(origin, '/(day[0-9])/', 1)")
	f.Write("in/day1/a.csv", "id\n1\n")
	f.Write("in/day2/a.csv", "id\n1\n")
	f.load(job)
	f.move("in/day1/a.csv", "in/old/day1/a.csv")
	f.move("in/day2/a.csv", "in/old/day2/a.csv")
	equal(t, "files", f.load(job).Files, merge.FileCounts{Skipped: 2, Moved: 2})
	f.wantCells("day", `"day1"`, `"day2"`)
}

func TestTheBackupOfAGrowingFileIsACopy(t *testing.T) {
	f, skipping := inMemory(t), merge.Job{Copies: merge.CopiesSkip}
	f.Write("in/a.csv", "id\n1\n")
	f.copy("in/a.csv", "in/mirror.csv")
	f.load(skipping)
	f.grow("in/a.csv", "2\n")
	f.copy("in/a.csv", "in/backup/a.csv")
	f.grow("in/a.csv", "3\n")
	f.refuse(merge.Job{}, merge.ErrBadData, `"in/backup/a.csv" is a copy`)
	f.load(skipping)
	f.grow("in/a.csv", "4\n")
	f.copy("in/a.csv", "in/mirror.csv")
	f.load(skipping)
	f.wantRows("1", "2", "3", "4")
}

func TestASkippedChangeDoesNotHideWhatWasLoaded(t *testing.T) {
	for _, cut := range []string{"", "id\n1\n"} {
		for whole, want := range map[string]string{"id\n1\n2\n": "1 2", "id\n1\n2\n3\n": "1 2 3"} {
			f, job := inMemory(t), merge.Job{Changed: merge.ChangedSkip}
			for _, text := range []string{"id\n1\n2\n", cut, whole} {
				f.Write("in/a.csv", text)
				f.load(job)
			}
			f.wantRows(strings.Fields(want)...)
		}
	}
}

func TestReplacingSparesTheRowsOfAFileThatHasMovedAway(t *testing.T) {
	for _, isSeenBefore := range []bool{false, true} {
		f := inMemory(t)
		f.Write("in/a.csv", "id\n1\n")
		f.load(merge.Job{Lineage: true})
		f.move("in/a.csv", "in/done/a.csv")
		if isSeenBefore {
			f.load(merge.Job{})
		}
		f.Write("in/a.csv", "id\n77\n")
		f.refuse(merge.Job{Changed: merge.ChangedReplace}, merge.ErrUsage, "has been moved", "--changed append")
	}
}

func TestAFileThatLeavesItsPartitionFolderIsAskedAbout(t *testing.T) {
	f := inMemory(t)
	f.Write("in/day=1/a.csv", "id,day\n1,1\n")
	f.load(merge.Job{})
	f.move("in/day=1/a.csv", "in/done/a.csv")
	f.refuse(merge.Job{}, merge.ErrBadData, "day=1/a.csv", "--copies skip")
}

func TestAGrownFileIsKnownWhenAnotherOfItsOldSizeTakesItsPlace(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id\n1\n")
	f.load(merge.Job{})
	f.Write("done/a.csv", "id\n1\n2\n")
	f.Write("in/a.csv", "id\n7\n")
	f.load(from(merge.Job{}, "done"))
	f.wantRows("1", "2")
}

func TestAFileThatIsCompressedAfterItsLoadIsKnown(t *testing.T) {
	f, text := inMemory(t), "id\n"+strings.Repeat("1\n", 5000)
	f.Write("in/a.csv", text)
	f.load(merge.Job{})
	f.Write("in/old/a.csv.gz", gzipped(text))
	f.refuse(merge.Job{}, merge.ErrBadData, "a.csv.gz", "--copies")
	f.Remove("in/a.csv")
	equal(t, "files", f.load(merge.Job{}).Files, merge.FileCounts{Skipped: 1, Moved: 1})
	f.Write("in/a.csv.gz", gzipped("id\n2\n"))
	equal(t, "rows of another", f.load(merge.Job{}).Rows.Inserted, 1)
}

func TestOneFileInTwoPartitionFoldersIsRefused(t *testing.T) {
	f := onDisk(t)
	f.Write("in/day=1/a.csv", "id\n1\n")
	f.Write("in/day=2/_keep", "")
	if err := os.Symlink("../day=1/a.csv", f.Root.Join("in/day=2/a.csv").String()); err != nil {
		t.Skip(err)
	}
	f.refuse(merge.Job{}, merge.ErrUsage, "day=1/a.csv", "day=2/a.csv", "--ignore")
	f.load(merge.Job{Ignore: []string{"day=2"}})
	f.load(merge.Job{NoFolderColumns: true})
	f.wantRows("1,1")
}

func TestALongerTwinOfAFileThatStaysIsAskedAboutInAnAppend(t *testing.T) {
	for _, c := range []struct {
		job  merge.Job
		rows string
	}{{merge.Job{Copies: merge.CopiesSkip}, "1 2"}, {merge.Job{Copies: merge.CopiesLoad}, "1 1 2"}, {keyed("id"), "1 2"}} {
		f := inMemory(t)
		f.Write("in/0/a.csv", "id\n")
		f.load(merge.Job{Cast: pairs{"id": "long"}})
		f.Write("in/1/a.csv", "id\n1\n")
		f.load(merge.Job{})
		f.Write("in/2/a.csv", "id\n1\n2\n")
		f.refuse(merge.Job{}, merge.ErrBadData, "in/2/a.csv", "in/1/a.csv", "--copies skip", "--copies load")
		f.load(c.job)
		f.wantRows(strings.Fields(c.rows)...)
	}
}
