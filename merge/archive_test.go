package merge_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func archiving(job merge.Job) merge.Job {
	job.Archive = "done"
	return job
}

func (f *fixture) wantFiles(folder string, want ...string) {
	f.T.Helper()
	sameLines(f.T, "the files in "+folder, f.List(folder), want)
}

// contents returns those of the files in some folders, each after its name.
func (f *fixture) contents(folders ...string) (all []string) {
	for _, folder := range folders {
		for _, name := range f.List(folder) {
			all = append(all, path.Base(name)+" "+f.Read(name))
		}
	}
	return all
}

// undeleting is a store on which the files of one name cannot be deleted.
type undeleting struct {
	storage.Store
	name string
}

func (s undeleting) Delete(ctx context.Context, path string) error {
	if strings.HasSuffix(path, s.name) {
		return fs.ErrPermission
	}
	return s.Store.Delete(ctx, path)
}

// large is a file that is streamed, of one row.
func large(id int) string { return fmt.Sprintf(`{"id": %d%s}`, id, strings.Repeat(" ", 4<<20)) }

func TestArchive(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.Write("in/a.csv", "id\n1\n")
		f.load(merge.Job{})
		f.Write("in/eu/b.jsonl", large(2))
		f.Write("in/empty.csv", "")
		f.Write("in/c.csv.part", "id\n")
		job := merge.Job{Archive: "in/done"}
		equal(t, "files", f.load(job).Files, merge.FileCounts{Loaded: 2, Skipped: 1, Archived: 3, Added: 1})
		f.wantFiles("in", "in/c.csv.part", "in/done/a.csv", "in/done/empty.csv", "in/done/eu/b.jsonl")
		equal(t, "the large file", f.Read("in/done/eu/b.jsonl") == large(2), true)
		equal(t, "files of a rerun", f.load(job).Files, merge.FileCounts{})
		f.wantRows("1", "2")
	})
}

func TestAnArchivedSourceIsNothingNew(t *testing.T) {
	for _, source := range []string{"in", "in/*.csv", "in/a.csv"} {
		f := inMemory(t)
		f.Write("in/a.csv", "id\n1\n")
		job := archiving(from(merge.Job{}, source))
		f.load(job)
		f.wantFiles("done", "done/a.csv")
		equal(t, "status", f.load(job).Status, merge.StatusUnchanged)
		f.refuse(archiving(from(merge.Job{}, "i")), merge.ErrUsage, "does not exist")
	}
}

func TestAFileLikeAnArchivedOneIsACopy(t *testing.T) {
	for name, sourceOf := range map[string]func(day string) string{
		"one source":       func(string) string { return "in" },
		"a source per day": func(day string) string { return "in/" + day },
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			deliver := func(day, value string) merge.Job {
				f.Write("in/"+day+"/a.csv", "id,v\n1,"+value+"\n")
				return archiving(from(keyed("id"), sourceOf(day)))
			}
			f.load(deliver("1", "open"))
			f.load(deliver("2", "shut"))
			job := deliver("3", "open")
			f.refuse(job, merge.ErrBadData, "is a copy of", "--copies load")
			job.Copies = "load"
			f.load(job)
			f.wantRows(`1,"open"`)
			f.wantFiles("in")
		})
	}
}

func TestAFileThatComesBackFromTheArchiveHasMoved(t *testing.T) {
	f, job := inMemory(t), archiving(merge.Job{})
	f.Write("in/eu/a.csv", "id\n1\n")
	f.load(job)
	f.move("done/eu/a.csv", "in/again/a.csv")
	equal(t, "files", f.load(job).Files, merge.FileCounts{Skipped: 1, Moved: 1, Archived: 1})
	f.wantRows("1")
}

func TestTheArchiveIsSearchedUnderTheFoldersAboveTheSource(t *testing.T) {
	f, job := inMemory(t), archiving(from(merge.Job{}, "in/region=eu"))
	f.Write("in/region=eu/1/a.csv", "id\n1\n")
	f.load(job)
	f.wantFiles("done", "done/region=eu/1/a.csv")
	f.Write("in/region=eu/2/a.csv", "id\n1\n")
	f.refuse(job, merge.ErrBadData, "is a copy of")
}

func TestWhatIsNotArchived(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id\n1\n")
	f.Write("file", "x")
	for archive, says := range (pairs{"table/done": "in the table", "table": "in the table", "in": "of its own", "file": "is a file"}) {
		f.refuse(merge.Job{Archive: archive}, merge.ErrUsage, "--archive", says)
	}
	f.refuse(merge.Job{Sources: list{"in/a.csv"}, Archive: "in"}, merge.ErrUsage, "lies inside it")
	f.refuse(archiving(merge.Job{Mode: merge.ModeOverwrite, Reload: true}), merge.ErrUsage, "--reload")
	f.load(archiving(inMode(merge.ModeSchema)))
	f.Write("in/b.csv", "id,v\n2,b\n")
	f.refuse(archiving(merge.Job{Strict: true}), merge.ErrRejected)
	f.refuse(archiving(merge.Job{Review: true}), merge.ErrHeld)
	f.wantFiles("in", "in/a.csv", "in/b.csv")
	f.wantFiles("done")
}

func TestATakenNameStopsNoFeed(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.Write("done/folder.jsonl/x", "x")
		f.Write("done/eu", "x")
		want := f.contents("done")
		for i, content := range []string{`{"id": 1}`, `{"id": 2}`, large(3), large(4), large(3), `{"id": 1}`} {
			for _, name := range []string{"a.jsonl", "folder.jsonl", "eu/b.jsonl"}[:max(3-i, 1)] {
				f.Write("in/day=1/"+name, content)
				if line := path.Base(name) + " " + content; !slices.Contains(want, line) {
					want = append(want, line)
				}
			}
			f.load(archiving(merge.Job{Key: list{"id"}, Sources: list{"in/day=1"}, NoFolderColumns: true, Reload: true}))
			f.wantFiles("in")
		}
		got := f.contents("done")
		equal(t, "the archive has each content once", slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))), true)
		equal(t, "the first under its name", f.Read("done/a.jsonl"), `{"id": 1}`)
	})
}

func TestAnArchiveKeepsFolderColumns(t *testing.T) {
	f := inMemory(t)
	f.Write("in/p=a%2Fb/q=1/a.csv", "id\n1\n")
	f.Write("in/p=c/q=1/a.csv", "id\n1\n")
	f.load(archiving(from(merge.Job{}, "in/p=a%2Fb")))
	f.load(merge.Job{Sources: list{"in/p=c/q=1/a.csv"}, Archive: "done/p=c"})
	f.wantFiles("done", "done/p=a%2Fb/q=1/a.csv", "done/p=c/q=1/a.csv")
	equal(t, "status of a load of the archive", f.load(from(merge.Job{}, "done")).Status, merge.StatusUnchanged)
}

func TestAFileThatHasGrownSinceItWasReadStays(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.Write("in/a.csv", "id\n1\n")
		grow := func() { f.Write("in/a.csv", "id\n1\n2\n") }
		report, err := f.try(disturbedAt(archiving(merge.Job{}), []string{"archiving"}, grow))
		check(t, err)
		mentions(t, strings.Join(report.Notes, "\n"), "in/a.csv", "stays")
		f.wantFiles("done")
		f.load(archiving(merge.Job{}))
		f.wantRows("1", "2")
		sameLines(t, "the files", f.contents("in", "done"), list{"a.csv id\n1\n2\n"})
	})
}

func TestLinksInAndAroundAnArchive(t *testing.T) {
	f := onDisk(t)
	f.Write("blobs/1", "id\n1\n")
	f.Write("in/eu/b.csv", "id\n2\n")
	f.Write("done/_keep", "")
	for link, target := range (pairs{"in/a.csv": "../blobs/1", "done/eu": "../in/eu"}) {
		if err := os.Symlink(target, f.Root.Join(link).String()); err != nil {
			t.Skip(err)
		}
	}
	equal(t, "archived", f.load(archiving(merge.Job{})).Files.Archived, 2)
	sameLines(t, "the files", f.contents("in", "blobs", "done"), list{"1 id\n1\n", "_keep ", "a.csv id\n1\n", "b.csv id\n2\n"})
}

func TestALinkThatIsNamedOutrightIsArchivedInPlaceOfItsTarget(t *testing.T) {
	f := onDisk(t)
	f.Write("blobs/1.csv", "id\n1\n")
	t.Chdir(f.Root.String())
	if err := os.Symlink("blobs/1.csv", "a.csv"); err != nil {
		t.Skip(err)
	}
	_, err := merge.Load(t.Context(), merge.Job{Table: "table", Sources: list{"a.csv"}, Archive: "done"})
	check(t, err)
	sameLines(t, "the files", f.contents("blobs", "done"), list{"1.csv id\n1\n", "a.csv id\n1\n"})
	_, err = os.Lstat("a.csv")
	equal(t, "the link is gone", os.IsNotExist(err), true)
}

func TestEachStorageCallOfAMoveFailsInTurn(t *testing.T) {
	for name, job := range map[string]merge.Job{"append": {}, "snapshot": {Key: list{"id"}, DeleteMissing: true, AllowEmpty: true}} {
		start := inMemory(t)
		start.Write("in/a.jsonl", `{"id": 1}`)
		start.Write("in/taken.jsonl", `{"id": 2}`)
		start.Write("done/taken.jsonl", `{"id": 0}`)
		if name == "append" {
			start.Write("in/large.jsonl", large(3))
			start.load(from(job, "in/large.jsonl"))
		} else {
			start.Write("in/small.jsonl", `{"id": 3}`)
		}
		all := start.contents("in", "done")
		work := func(f *fixture) error { return loading(archiving(job)).on(f) }
		t.Run(name, func(t *testing.T) {
			failEachCall(t, start, work, func(f *fixture, err error, _ storagetest.Fault) {
				equal(f.T, fmt.Sprint("the class of ", err), err == nil || classOf(err) == "of no class", true)
				left := f.contents("in", "done")
				equal(f.T, "a file is lost", slices.ContainsFunc(all, func(file string) bool { return !slices.Contains(left, file) }), false)
				check(f.T, work(f))
				f.wantRows("1", "2", "3")
				f.wantFiles("in")
				equal(f.T, "files in the archive", len(f.List("done")), len(all))
			})
		})
	}
}

func TestTwinsAndShardsArchiveEachFileOnce(t *testing.T) {
	for name, jobOf := range map[string]func(int) merge.Job{
		"twins":     func(int) merge.Job { return merge.Job{} },
		"snapshots": func(int) merge.Job { return inMode(merge.ModeOverwrite) },
		"shards":    func(i int) merge.Job { return merge.Job{Shard: &merge.Shard{Index: i, Count: 4}} },
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, f *fixture) {
				f.Write("in/0.jsonl", large(0))
				for id := 1; id < 20; id++ {
					f.Write(fmt.Sprintf("in/%d.jsonl", id), fmt.Sprintf(`{"id": %d}`, id))
				}
				var racers sync.WaitGroup
				errs := make([]error, 4)
				for i := range errs {
					racers.Go(func() { _, errs[i] = f.try(archiving(jobOf(i))) })
				}
				racers.Wait()
				check(t, errors.Join(errs...))
				f.wantRows(numbered("%d", 0, 20)...)
				f.wantFiles("in")
				sameLines(t, "the archive", f.List("done"), numbered("done/%d.jsonl", 0, 20))
			})
		})
	}
}

func TestATwinTakesTheFilesOfAFirstLoadAway(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.Write("in/a.csv", "id\n1\n")
		job := archiving(merge.Job{})
		report, err := f.try(disturbedAt(job, []string{"reading schemas"}, sync.OnceFunc(func() { f.load(job) })))
		check(t, err)
		equal(t, "status", report.Status, merge.StatusUnchanged)
		f.wantRows("1")
	})
}

// digests is a store whose versions, like S3's, are the same for the same bytes.
type digests struct{ storage.Store }

func (s digests) describe(ctx context.Context, info storage.Info) storage.Info {
	if data, err := s.Get(ctx, info.Path); err == nil && strings.Contains(info.Path, "in/") {
		info.Version = fmt.Sprintf("%032x", data)
	}
	return info
}

func (s digests) Stat(ctx context.Context, path string) (storage.Info, error) {
	info, err := s.Store.Stat(ctx, path)
	return s.describe(ctx, info), err
}

func (s digests) List(ctx context.Context, dir string, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		for info, err := range s.Store.List(ctx, dir, opts) {
			if !yield(s.describe(ctx, info), err) {
				return
			}
		}
	}
}

func (s digests) Open(ctx context.Context, file storage.Info) (storage.Reader, error) {
	file.Version = ""
	return s.Store.Open(ctx, file)
}

func TestLeftoversAreNoSnapshot(t *testing.T) {
	for name, job := range snapshotJobs() {
		for _, likeS3 := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", likeS3), func(t *testing.T) {
				f, job := onDisk(t), archiving(job)
				if likeS3 {
					f = f.via(digests{f.Through})
				}
				cutOff := func(name string) {
					report, err := f.via(undeleting{f.Through, name}).try(job)
					equal(t, "class", classOf(err), "of no class")
					mentions(t, err.Error(), "are loaded", name, "run again")
					equal(t, "archived", report.Files.Archived, 1)
				}
				f.writeAged("in/a.csv", "id\n1\n", time.Hour)
				f.writeAged("in/b.csv", "id\n2\n", time.Hour)
				cutOff("b.csv")
				equal(t, "files of a rerun", f.load(job).Files, merge.FileCounts{Skipped: 1, Archived: 1})
				equal(t, "status without files", f.load(job).Status, merge.StatusUnchanged)
				f.Write("in/b.csv", "id\n2\n")
				equal(t, "files after one was put back", f.load(job).Files, merge.FileCounts{Skipped: 1, Archived: 1})
				f.wantRows("1", "2")

				f.Write("in/a.csv", "id\n1\n")
				f.writeAged("in/b.csv", "id\n3\n", time.Hour)
				cutOff("b.csv")
				f.wantRows("1", "3")

				f.Write("in/c.csv", "id\n4\n")
				f.load(job)
				f.wantRows("4")
				f.wantFiles("in")

				f.Write("in/a.csv", "id\n1\n") // an earlier snapshot's content
				f.load(job)
				f.wantRows("1")
			})
		}
	}
}

func TestAPartThatGrowsKeepsItsSnapshotTogether(t *testing.T) {
	for _, mode := range []merge.Mode{merge.ModeOverwrite, merge.ModeOverwritePartitions} {
		f := inMemory(t)
		job := archiving(merge.Job{Mode: mode, PartitionBy: list{"p"}})
		f.Write("in/p=1/a.csv", "id\n1\n")
		f.Write("in/p=1/b.csv", "id\n2\n")
		grow := func() { f.Write("in/p=1/b.csv", "id\n2\n3\n") }
		_, err := f.try(disturbedAt(job, []string{"archiving"}, grow))
		check(t, err)
		f.wantFiles("done")
		f.load(job)
		f.wantRows("1,1", "2,1", "3,1")
		f.wantFiles("in")
	}
}

func TestLeftoversAreNoPartOfAPartition(t *testing.T) {
	f := inMemory(t)
	job := archiving(merge.Job{Mode: merge.ModeOverwritePartitions, PartitionBy: list{"p"}})
	f.Write("in/p=1/a.csv", "id\n1\n")
	f.Write("in/p=1/b.csv", "id\n2\n")
	_, err := f.via(undeleting{f.Through, "b.csv"}).try(job)
	mentions(t, err.Error(), "b.csv")
	f.Write("in/p=1/c.csv", "id\n3\n")
	f.load(job)
	f.wantRows("3,1")
	f.wantFiles("in")
}

func TestASnapshotNeedsAllItsSources(t *testing.T) {
	f := inMemory(t)
	job := archiving(inMode(merge.ModeOverwrite, "eu.csv", "us.csv"))
	f.Write("eu.csv", "id\n1\n")
	f.Write("us.csv", "id\n2\n")
	f.load(job)
	f.Write("eu.csv", "id\n3\n")
	f.refuse(job, merge.ErrUsage, `"us.csv" does not exist`)
}

func TestAnArchivedMirrorGoesOn(t *testing.T) {
	f := inMemory(t)
	f.Write("in/_metadata.json", `{"keyColumns": ["id"]}`)
	name := func(folder string, n int) string { return fmt.Sprintf("%s/%020d.parquet", folder, n) }
	for n := 1; n <= 3; n++ {
		f.put(name("in", n), "id long, v long, __rowMarker__ integer", fmt.Sprintf("1,%d,4", n))
		f.load(archiving(merge.Job{}))
	}
	f.wantRows("1,3")
	f.wantFiles("in", name("in", 3), "in/_metadata.json")
	f.wantFiles("done", name("done", 1), name("done", 2), "done/_metadata.json")
}

func TestAnArchiveIsReachedAsItsStoreIs(t *testing.T) {
	f, vendor := onDisk(t), inMemory(t)
	resolveSource := func(ctx context.Context, uri string) (storage.Location, error) {
		if !strings.HasPrefix(uri, "memory://") {
			return f.Resolve(ctx, uri)
		}
		return vendor.Resolve(ctx, uri)
	}
	for id, archive := range []string{"memory://done", "done"} {
		vendor.Write(fmt.Sprintf("in/%d.jsonl", id), large(id))
		f.load(merge.Job{Sources: list{"memory://in"}, ResolveSource: resolveSource, Archive: archive})
	}
	vendor.wantFiles("", "done/0.jsonl")
	f.wantFiles("done", "done/1.jsonl")
}
