package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

var forced = upkeep.VacuumOptions{Retain: new(time.Duration(0)), Force: true}

func (f *fixture) tryVacuum(options upkeep.VacuumOptions) (*upkeep.VacuumReport, error) {
	options.Options = f.options()
	return upkeep.Vacuum(f.T.Context(), options)
}

func (f *fixture) justVacuum() {
	_, err := f.tryVacuum(forced)
	check(f.T, err)
}

// vacuum checks that the dry run and the report name just the files that go, that no row changes, and that a second run does nothing.
func (f *fixture) vacuum(options upkeep.VacuumOptions) *upkeep.VacuumReport {
	f.T.Helper()
	var plan *upkeep.VacuumReport
	f.readOnly(func(common upkeep.Options) {
		var err error
		options.Options = common
		plan, err = upkeep.Vacuum(f.T.Context(), options)
		check(f.T, err)
	})
	rows, before := f.rows(), f.List("table")
	report, err := f.tryVacuum(options)
	check(f.T, err)
	f.wantRows(rows...)
	sameLines(f.T, "planned paths", plan.Paths, report.Paths)
	after := f.List("table")
	var gone []string
	for _, name := range before {
		name := strings.TrimPrefix(name, "table/")
		isChecksum := strings.HasPrefix(path.Base(name), ".") && strings.HasSuffix(name, ".crc") && !strings.HasPrefix(name, "_delta_log")
		if !slices.Contains(after, "table/"+name) && !isChecksum {
			gone = append(gone, name)
		}
	}
	sameLines(f.T, "deleted paths", gone, report.Paths)
	again, err := f.tryVacuum(options)
	check(f.T, err)
	sameLines(f.T, "paths of a second run", again.Paths, nil)
	return report
}

var timeInLog = regexp.MustCompile(`"(deletionTimestamp|timestamp)":\d+`)

// backdate makes a commit say that it was made earlier.
func (f *fixture) backdate(version int64, by time.Duration) {
	name := logName(version, "json")
	f.Write(name, timeInLog.ReplaceAllString(f.Read(name), fmt.Sprintf(`"$1":%d`, time.Now().Add(-by).UnixMilli())))
}

func TestVacuumGoesByTheTimeOfRemoval(t *testing.T) {
	f := inMemory(t, with("enableChangeDataFeed=true"))
	f.append(`"id":1,"v":"a"`)
	f.upsert(`"id":1,"v":"b"`)
	f.upsert(`"id":1,"v":"c"`)
	f.age("table", 20*day)
	equal(t, "files of recent commits", f.vacuum(upkeep.VacuumOptions{}).Status, merge.StatusUnchanged)
	f.backdate(1, 10*day)
	f.backdate(2, 6*day)
	check(t, f.Snapshot().Checkpoint(t.Context())) // which forgets the first removal
	equal(t, "under a longer retention", f.vacuum(upkeep.VacuumOptions{Retain: new(11 * day)}).Status, merge.StatusUnchanged)
	equal(t, "deleted", f.vacuum(upkeep.VacuumOptions{}).Files, upkeep.Deleted{Total: 3, Data: 2, Ledger: 1})
	sameLines(t, "version 1", f.rowsAt(1), []string{`"id":1,"v":"b"`})
	equal(t, "change files", len(f.List("table/_change_data")), 1)
}

func TestVacuumRefusesAShortRetentionAndUnknownFeatures(t *testing.T) {
	f := inMemory(t, with("deletedFileRetentionDuration=interval 10 days"))
	f.append(`"id":1`)
	f.Write("table/stray.parquet", "")
	_, err := f.tryVacuum(upkeep.VacuumOptions{Retain: new(9 * day)})
	refused(t, err, merge.ErrUsage, "216h", "240h", "--force")
	_, err = f.tryVacuum(upkeep.VacuumOptions{Retain: new(10*day - time.Minute)})
	refused(t, err, merge.ErrUsage, "239h59m", "240h")
	_, err = f.tryVacuum(upkeep.VacuumOptions{Retain: new(-day), Force: true})
	refused(t, err, merge.ErrUsage, "negative")
	f.edit(0, "interval 10 days", "a month")
	f.age("table", 400*day)
	report := f.vacuum(upkeep.VacuumOptions{})
	equal(t, "under an unreadable retention", report.Status, merge.StatusUnchanged)
	wantWarning(t, report.Warnings, `"a month"`)
	f.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["catalogManaged"]}}`)
	_, err = f.tryVacuum(forced)
	refused(t, err, merge.ErrUsage, "catalogManaged")
	_, err = upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: f.options()})
	refused(t, err, merge.ErrUsage, "catalogManaged")
	_, err = f.tryRestore(0)
	refused(t, err, merge.ErrUsage, "catalogManaged")
	f.Read("table/stray.parquet")
}

func TestVacuumTellsLeftoversFromWhatIsNotItsOwn(t *testing.T) {
	f := onDisk(t, partitioned(with("enableDeletionVectors=true"), "_p"))
	f.append(`"_p":"a b%2F+é","id":1,"v":"a"`, `"_p":"a b%2F+é","id":2,"v":"a"`)
	f.upsert(`"_p":"a b%2F+é","id":1,"v":"b"`)
	going := []string{
		"part-1.parquet", "_p=x/part-2.snappy.parquet", "_change_data/_p=x/cdc.parquet", "ab/deletion_vector_1.bin",
		".lakemerge-A.tmp", "_p=x/.lakemerge-B.tmp", "_delta_log/.lakemerge-C.tmp", "_lakemerge/.lakemerge-D.tmp",
		"_lakemerge/claims/1", "_lakemerge/0000000000000000042.ledger",
	}
	staying := []string{
		"README.txt", "_SUCCESS", ".hidden.parquet", "_other/a.parquet", "_q=1/a.parquet", ".x.tmp/a.parquet", "metadata/a.parquet",
		"_lakemerge/reviews/1.json", "_lakemerge/reviews/a.parquet", "_lakemerge/42.ledger", "_lakemerge/reviews/0000000000000000043.ledger",
		"inner/_delta_log/00000000000000000000.json", "inner/a.parquet", "inner/p=1/b.parquet", "inner/.lakemerge-E.tmp",
		"deep/unborn/_lakemerge/claims/1", "deep/unborn/a.parquet", "../table2/a.parquet",
		"mirror/_metadata.json", "mirror/00000000000000000001.parquet", "staged/1/_manifest.json", "staged/1/a.parquet", "staged/2/_draft", "staged/2/a.parquet",
	}
	for _, name := range slices.Concat(going, staying, []string{".part-1.parquet.crc"}) {
		f.Write("table/"+name, "x")
	}
	f.age("table", 8*day)
	f.Write("table/part-00000000-0000-0000-0000-000000000000.parquet", "a running load's")
	report := f.vacuum(upkeep.VacuumOptions{})
	sameLines(t, "deleted", report.Paths, going)
	equal(t, "counts", report.Files, upkeep.Deleted{Total: 10, Data: 4, Temporary: 5, Ledger: 1})
	equal(t, "version", *report.Version, 1)
	equal(t, "the checksum is left", slices.Contains(f.List("table"), "table/.part-1.parquet.crc"), false)
	f.Read("table2/a.parquet")
}

func TestVacuumEmptiesTheFoldersOfAFormerPartitionColumn(t *testing.T) {
	f := inMemory(t, partitioned(merge.Job{}, "_day"))
	f.append(`"_day":"a","id":1`)
	f.Write("table/_day=a/stranger.parquet", "")
	f.mustAlter(merge.Alteration{Rename: map[string]string{"_day": "day"}})
	f.vacuum(forced)
	sameLines(t, "files left", f.List("table/_day=a"), []string{"table/_day=a/stranger.parquet"})
}

func TestVacuumFollowsNoLinkAndKnowsFilesByOtherSpellings(t *testing.T) {
	f := onDisk(t, merge.Job{})
	for i := range 5 {
		f.append(noise(i, 1)...)
	}
	native := func(name string) string { return f.Root.Join(name).String() }
	link := func(target, name string) {
		if err := os.Symlink(native(target), native(name)); err != nil {
			t.Skip(err)
		}
	}
	adds := f.Adds()
	f.Write("outside/a.parquet", "")
	f.Write("table/real/kept", "")
	link("outside", "table/out")
	link("outside/a.parquet", "table/b.parquet")
	link("table", "alias")
	link("table/real", "table/one")
	link("table/real", "table/two")
	check(t, os.Rename(native("table/"+adds[0].Path), native("table/real/"+adds[0].Path)))
	check(t, os.Rename(native("table/"+adds[4].Path), native("table/moved.parquet")))
	link("table/moved.parquet", "table/"+adds[4].Path)
	f.edit(0, `"path":"`, `"path":"two/`)
	f.edit(1, `"path":"`, `"path":"file://`+protocol.EncodePath(native("alias"))+"/")
	f.edit(2, `"path":"`, `"path":"file:`+protocol.EncodePath(native("table"))+"/")
	f.edit(3, `"path":"part-`, `"path":"./%70art-`)
	f.Write("table/stray.parquet", "")
	f.commit(`{"remove":{"path":"../outside/a.parquet","deletionTimestamp":1,"dataChange":true}}`)
	sameLines(t, "deleted", f.vacuum(forced).Paths, []string{"stray.parquet"})
	f.Read("outside/a.parquet")
}

func TestVacuumSparesTheNamesakeOfAFileAtAnotherAddress(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.append(`"id":1`)
	f.edit(0, `"path":"`, `"path":"abfss://lake@account.dfs.core.windows.net/table/`)
	report, err := f.tryVacuum(forced)
	check(t, err)
	sameLines(t, "deleted", report.Paths, nil)
}

func TestVacuumKeepsAVectorFileWhileAnyOfItsVectorsIsInUse(t *testing.T) {
	f := twoPartitions(t, "enableDeletionVectors=true")
	f.append(`"id":6,"p":"c","v":"old"`, `"id":7,"p":"c","v":"old"`)
	f.upsert(`"id":1,"p":"a","v":"new"`, `"id":6,"p":"c","v":"new"`)
	f.upsert(`"id":2,"p":"a","v":"new"`)
	equal(t, "data files deleted", f.vacuum(forced).Files.Data, 1)
	f.upsert(`"id":7,"p":"c","v":"new"`)
	equal(t, "data files deleted, with the vectors", f.vacuum(forced).Files.Data, 2)
}

func TestVacuumKeepsTheRecordOfEachVersionThatCanBeRestored(t *testing.T) {
	f := inMemory(t, merge.Job{})
	for i := range 300 { // enough for a chain of segments
		f.source(noise(i, 1)...)
	}
	f.load(f.job, "in")
	f.append(noise(1000, 1)...)
	f.append(noise(1001, 1)...)
	equal(t, "after appends", f.vacuum(forced).Status, merge.StatusUnchanged)
	f.restore(1)
	equal(t, "files to load again", f.load(f.job, "in").Files.Loaded, 1)
	f.justOptimize()
	equal(t, "segments deleted", f.vacuum(forced).Files.Ledger, 2)
	equal(t, "segments left", len(f.List("table/_lakemerge")), 2)
	equal(t, "status of a load", f.load(f.job, "in").Status, merge.StatusUnchanged)
}

func TestVacuumDeletesNoSegmentWhileTheRecordIsInDoubt(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.append(`"id":1`)
	head := f.List("table/_lakemerge")[0]
	f.Write("table/_lakemerge/0000000000000000042.ledger", "")
	f.Remove(head)
	report := f.vacuum(forced)
	equal(t, "files and warnings", [2]int{report.Files.Total, len(report.Warnings)}, [2]int{0, 1})

	f = inMemory(t, with("setTransactionRetentionDuration=interval 0 seconds", "checkpointInterval=1"))
	f.append(`"id":1`)
	f.append(`"id":2`)
	f.alter(func(m *protocol.Metadata) { m.Description = "later" })
	f.age("table", 40*day)
	f.justVacuum()
	f.justVacuum()
	_, err := f.try(f.job, "in")
	refused(t, err, merge.ErrUsage, "expired")
}

func TestVacuumLeavesAWayBackWhileTheTableLacksAFile(t *testing.T) {
	for _, part := range []string{"part-", "deletion_vector_"} {
		f := inMemory(t, with("enableDeletionVectors=true"))
		f.append(`"id":1,"v":"a"`, `"id":2,"v":"a"`)
		f.append(`"id":3,"v":"a"`)
		old := f.List("table")
		f.justOptimize()
		f.upsert(`"id":1,"v":"b"`)
		for _, name := range f.List("table") {
			if strings.Contains(name, part) && !slices.Contains(old, name) {
				f.Remove(name)
			}
		}
		report, err := f.tryVacuum(forced)
		check(t, err)
		wantWarning(t, report.Warnings, part)
		sameLines(t, "warnings of the restore", f.restore(1).Warnings, nil)
		wantWarning(t, f.vacuum(forced).Warnings, "")
	}
}

func TestJobsSurviveAVacuumWithoutRetention(t *testing.T) {
	for _, step := range []string{"read", "commit"} {
		for _, vectors := range []string{"enableDeletionVectors=false", "enableDeletionVectors=true"} {
			t.Run(step+"/"+vectors, func(t *testing.T) {
				f := twoPartitions(t, vectors, "enableChangeDataFeed=true")
				racer := f.justVacuum
				if step == "read" {
					racer = func() { f.justOptimize(); f.justVacuum() }
				}
				f.overtaken(step, racer).upsert(`"id":1,"p":"a","v":"new"`)
				// An append reads no data file, so only its commit can be overtaken.
				f.overtaken("commit", racer).append(`"id":6,"p":"a","v":"new"`)
				f.overtaken(step, racer).justOptimize()
				f.wantRows(`"id":1,"p":"a","v":"new"`, `"id":2,"p":"a","v":"old"`, `"id":3,"p":"b","v":"old"`,
					`"id":4,"p":"a","v":"old"`, `"id":5,"p":"b","v":"old"`, `"id":6,"p":"a","v":"new"`)
				equal(t, "status of a load", f.load(f.job, "in").Status, merge.StatusUnchanged)
			})
		}
	}
}

func TestOptimizeReusesNoFileThatAVacuumMayHaveTaken(t *testing.T) {
	f := twoPartitions(t)
	f.overtaken("commit", func() { f.upsert(`"id":1,"p":"a","v":"new"`); f.justVacuum() }).justOptimize()
	equal(t, "rows", len(f.rows()), 5)
}

func TestAVacuumsNoticeStopsOnlyCommitsThatMayOwnItsFiles(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.append(`"id":1`)
	for _, c := range []struct {
		// The notice is for files older than reach. The commit adds one of this age.
		reach, age time.Duration
		conflicts  bool
	}{{0, 0, true}, {time.Hour, 0, false}, {time.Hour, 2 * time.Hour, true}} {
		txn := f.Snapshot().Begin()
		txn.Add(protocol.Add{Path: "a.parquet", ModificationTime: time.Now().Add(-c.age).UnixMilli()})
		_, err := f.Snapshot().AnnounceVacuum(t.Context(), lake.VacuumNotice{Uncommitted: time.Now().Add(-c.reach)})
		check(t, err)
		_, err = txn.Commit(t.Context())
		equal(t, fmt.Sprint("conflict of ", c), errors.Is(err, lake.ErrConflict), c.conflicts)
	}
}

// midWrite lets a racer run while a file is open for writing.
type midWrite struct {
	storage.Store
	racer func()
}

func (m midWrite) Create(ctx context.Context, path string) (storage.Writer, error) {
	w, err := m.Store.Create(ctx, path)
	m.racer()
	return w, err
}

func TestLoadSurvivesTheLossOfItsTemporaryFile(t *testing.T) {
	f := onDisk(t, merge.Job{})
	f.append(`"id":1`)
	deleted := 0
	f.via(midWrite{f.Through, func() {
		if deleted == 0 {
			report, _ := f.tryVacuum(forced)
			deleted = report.Files.Temporary
		}
	}}).append(`"id":2`)
	equal(t, "temporary files deleted", deleted, 1)
	f.wantRows(`"id":1`, `"id":2`)
}

func TestVacuumSparesWhatIsCommittedWhileItRuns(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.append(`"id":1,"v":"a"`)
	f.upsert(`"id":1,"v":"b"`)
	options := forced
	options.Options = f.options()
	options.Progress = func(p merge.Progress) {
		if p.Stage == "deleting" && p.Done == 0 {
			_, err := f.tryRestore(0)
			check(t, err)
		}
	}
	_, err := upkeep.Vacuum(t.Context(), options)
	check(t, err)
	f.wantRows(`"id":1,"v":"a"`)
	equal(t, "files skipped", f.load(merge.Job{Key: []string{"id"}}, "in").Files.Skipped, 1)
}

// full has no room for a commit.
type full struct{ storage.Store }

func (full) PutIfAbsent(context.Context, string, []byte) error { return storage.ErrFull }

func TestVacuumMakesRoomOnAFullDisk(t *testing.T) {
	f := pastTheRetention(t)
	report, err := f.via(full{f.Through}).tryVacuum(upkeep.VacuumOptions{})
	check(t, err)
	equal(t, "data files deleted", report.Files.Data, 1)
	wantWarning(t, report.Warnings, "no room")
}

func TestVacuumDeletesOnlyUnderAFreshNotice(t *testing.T) {
	for _, c := range []struct {
		stall   time.Duration
		notices int64
		fails   bool
	}{{time.Minute, 1, false}, {20 * time.Minute, 2, false}, {time.Hour, 1, true}} {
		synctest.Test(t, func(t *testing.T) {
			f := pastTheRetention(t)
			for i := range 600 {
				f.Write(fmt.Sprintf("table/part-%d.parquet", i), "")
			}
			f.age("table", 10*day)
			started := time.Now()
			report, err := f.via(hooked{f.Through, func(step, _ string) {
				if step == "delete" {
					time.Sleep(time.Until(started.Add(c.stall)))
				}
			}}).tryVacuum(upkeep.VacuumOptions{})
			equal(t, fmt.Sprint("failure after ", c.stall), err != nil, c.fails)
			equal(t, fmt.Sprint("notices after ", c.stall), *report.Version-2, c.notices)
		})
	}
}
