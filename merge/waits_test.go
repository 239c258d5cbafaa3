package merge_test

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
	"github.com/lakemerge/lakemerge/storage"
)

// A bucket is a distant store on which every other request takes a second too.
type bucket struct{ distant }

func (b *bucket) Stat(ctx context.Context, path string) (storage.Info, error) {
	time.Sleep(time.Second)
	return b.Store.Stat(ctx, path)
}

func (b *bucket) List(ctx context.Context, dir string, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	time.Sleep(time.Second)
	return b.Store.List(ctx, dir, opts)
}

func (b *bucket) Put(ctx context.Context, path string, data []byte) error {
	time.Sleep(time.Second)
	return b.Store.Put(ctx, path, data)
}

func (b *bucket) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	time.Sleep(time.Second)
	return b.Store.PutIfAbsent(ctx, path, data)
}

func (b *bucket) Create(ctx context.Context, path string) (storage.Writer, error) {
	writer, err := b.Store.Create(ctx, path)
	return bucketWriter{writer}, err
}

type bucketWriter struct{ storage.Writer }

func (w bucketWriter) Finish() (storage.Info, error) {
	time.Sleep(time.Second)
	return w.Writer.Finish()
}

// wantWaits bounds the requests of any kind that some work waits for in turn.
func wantWaits(t *testing.T, f *fixture, name string, most int, work func(*fixture) error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		far, start := f.via(&bucket{distant{Store: f.Through}}), time.Now()
		far.T = t
		check(t, work(far))
		if got := int(time.Since(start) / time.Second); got > most {
			t.Errorf("%s waited for %d requests in turn, want at most %d", name, got, most)
		}
	})
}

func (f *fixture) distantSnapshot() *lake.Snapshot {
	snapshot, err := lake.Open(storage.Location{Store: f.Through, Path: "table"}).Latest(f.T.Context())
	check(f.T, err)
	return snapshot
}

func TestChangesDoNotWaitForEachCommit(t *testing.T) {
	const commits = 30
	f := inMemory(t)
	f.createRuled(parseColumns("id long, v long"), nil, protocol.Properties{
		"delta.checkpointInterval": "100", protocol.PropChangeDataFeed: "true",
	})
	for i := range commits {
		f.put(fmt.Sprintf("in/%02d.parquet", i), "id long, v long", fmt.Sprint(i/2, ",", i))
		f.load(keyed("id"))
	}
	wantWaits(t, f, "the changes", 7, func(f *fixture) error {
		summary, err := downstream.WriteEvents(f.T.Context(), io.Discard, f.distantSnapshot(), "", downstream.Range{})
		equal(f.T, "inserts and updates", [2]int64{summary.Inserted, summary.Updated}, [2]int64{commits / 2, commits / 2})
		return err
	})
}

func TestSidecarsAreReadBesideEachOther(t *testing.T) {
	const sidecars = 12
	f := loaded(t, merge.Job{}, "id long", "1")
	check(t, f.Snapshot().Checkpoint(t.Context()))
	classic := mergetest.LogName(0, "checkpoint.parquet")
	lines := []string{f.Read(mergetest.CommitName(0))}
	for i := range sidecars {
		f.Write(fmt.Sprintf("table/_delta_log/_sidecars/%d.parquet", i), f.Read(classic))
		lines = append(lines, fmt.Sprintf(`{"sidecar":{"path":"%d.parquet"}}`, i))
	}
	f.Remove(classic)
	f.Write(mergetest.LogName(0, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), strings.Join(lines, "\n"))
	wantWaits(t, f, "the list of files", 5, func(f *fixture) error {
		files := 0
		for _, err := range f.distantSnapshot().Files(f.T.Context()) {
			check(f.T, err)
			files++
		}
		equal(f.T, "files", files, 1+sidecars)
		return nil
	})
}

func TestRowTrackingDoesNotWaitForEachFooter(t *testing.T) {
	const files = 20
	f := inMemory(t)
	f.createRuled(parseColumns("id long"), nil, protocol.Properties{"delta.checkpointInterval": "100"})
	for i := range files {
		name := fmt.Sprintf("%02d.parquet", i)
		f.put("table/"+name, "id long", numbered("%d", 0, i+1)...)
		f.adopt(name, "")
	}
	wantWaits(t, f, "an alter", 6, func(f *fixture) error {
		_, err := f.tryAlter(merge.Alteration{Properties: switchedOn("delta.enableRowTracking")})
		return err
	})
	for i, add := range f.Adds() {
		rows, _ := add.NumRecords()
		equal(t, "rows of "+add.Path, rows, int64(i+1))
	}
}

func TestANewTablesFolderIsCheckedBesideTheSources(t *testing.T) {
	f := inMemory(t)
	f.Write("in/_SUCCESS", "")
	wantWaits(t, f, "a first load of no file", 4, loadingBy(merge.Job{}))

	f.Write("table/report.pdf", "")
	for _, source := range []string{"in", "absent"} {
		_, err := f.try(merge.Job{Sources: list{source}})
		if !errors.Is(err, lake.ErrOccupied) {
			t.Errorf("a load of %q got %v", source, err)
		}
	}
}

func TestAMergeWithACheckpointWaitsForFewRequests(t *testing.T) {
	f := inMemory(t)
	f.createRuled(parseColumns("id long, v long"), nil, protocol.Properties{"delta.checkpointInterval": "2"})
	for i := range 4 {
		f.put(fmt.Sprintf("in/%d.parquet", i), "id long, v long", fmt.Sprint("1,", i))
		if i < 3 {
			f.load(keyed("id"))
		}
	}
	wantWaits(t, f, "a merge", 16, loadingBy(keyed("id")))
	f.Read(mergetest.LogName(4, "checkpoint.parquet"))
}

func TestNamedSourcesAreLookedUpBesideEachOther(t *testing.T) {
	f, job := emptyTable(t), merge.Job{}
	for i := range 16 {
		file, folder := fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("in/%d", i)
		f.Write(file, fmt.Sprintf("id\n%d\n", i))
		f.Write(folder+"/a.csv", fmt.Sprintf("id\n%d\n", 100+i))
		job.Sources = append(job.Sources, file, folder)
	}
	wantWaits(t, f, "a load", 14, loadingBy(job))
	equal(t, "rows", len(f.scan()), 32)
}

func TestTheQuarantineDoesNotWaitForEachFile(t *testing.T) {
	const files = 30
	f := emptyTable(t)
	for i := range files {
		f.Write(fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("id,v\n%d,1\n1,2,3\n", i))
		f.Write(fmt.Sprintf("in/%d.parquet", i), fmt.Sprint("PAR1, cut at ", i))
	}
	wantWaits(t, f, "a load", 24, loadingBy(quarantining("bad")))
	equal(t, "files of rows, copies and reasons", len(f.List("bad")), 3*files)
	wantWaits(t, f, "the next load", 14, loadingBy(quarantining("bad")))
}

// zipOfRows has a row in each member.
func zipOfRows(t *testing.T, members int) string {
	var pairs []string
	for i := range members {
		pairs = append(pairs, fmt.Sprintf("%d.csv", i), fmt.Sprintf("id\n%d\n", i))
	}
	return zipped(t, pairs...)
}

func TestAZipDoesNotWaitForEachMember(t *testing.T) {
	const members = 40
	f := emptyTable(t)
	f.Write("in/a.zip", zipOfRows(t, members))
	wantCost(t, f, "a load", cost{1 + members, 20 << 10, 5}, loadingBy(merge.Job{}))
	equal(t, "rows", len(f.scan()), members)
}

func TestALongZipDirectoryIsFetchedAtOnce(t *testing.T) {
	f, pairs := emptyTable(t), []string{"a.csv", "id\n1\n"}
	for i := range 1200 {
		pairs = append(pairs, fmt.Sprintf(".hidden/%01000d", i), "")
	}
	f.Write("in/a.zip", zipped(t, pairs...))
	wantCost(t, f, "a load", cost{4, 2 << 20, 6}, loadingBy(merge.Job{}))
	f.wantRows("1")
}

func TestALargeZipMemberIsFetchedAhead(t *testing.T) {
	const size = 20 << 20
	f, text := inMemory(t), strings.Repeat("a", size)
	header := zip.FileHeader{Name: "a.csv", UncompressedSize64: size, CRC32: crc32.ChecksumIEEE([]byte(text))}
	f.Write("in/a.zip", zippedRaw(t, header, text))
	file, err := f.Through.Stat(t.Context(), "in/a.zip")
	check(t, err)
	wantCost(t, f, "unpacking", cost{5, size * 11 / 10, 3}, func(f *fixture) error {
		b := budget.Budget{Memory: 1 << 30}
		archive, err := zipfile.Read(f.T.Context(), f.Through, file, b.NewCache(), b)
		check(f.T, err)
		member, err := archive.Open(f.T.Context(), archive.Members[0])
		check(f.T, err)
		defer member.Close()
		_, err = member.ReadAt(make([]byte, 1), size-1)
		return err
	})
}

// emptyTable spares a load the making of the table, which waits on a lock and so stops a test's clock.
func emptyTable(t *testing.T) *fixture {
	f := inMemory(t)
	f.createRuled(parseColumns("id long"), nil, nil)
	return f
}

func TestTheMembersOfAnEarlierZipAreLookedForTogether(t *testing.T) {
	const members = 40
	f := emptyTable(t)
	f.Write("old/a.zip", zipOfRows(t, members))
	f.load(merge.Job{Sources: []string{"old"}})
	f.Write("in/b.zip", f.Read("old/a.zip"))
	wantCost(t, f, "a copy", cost{2 + members, 24 << 10, 6}, loadingBy(merge.Job{Copies: merge.CopiesSkip}))
	equal(t, "rows", len(f.scan()), members)
}

func TestFilesWithDamagedPagesDoNotEachStartTheLoadAgain(t *testing.T) {
	const files = 20
	// A column of another type is read early, to see whether it is all null.
	for _, columns := range []string{"id long", "id boolean"} {
		f := emptyTable(t)
		for i := range files {
			f.put(fmt.Sprintf("in/%d-sound.parquet", i), "id long", fmt.Sprint(i))
			name := fmt.Sprintf("in/%d.parquet", i)
			f.put(name, columns, slices.Repeat([]string{"null"}, i+1)...)
			f.Write(name, "PAR1\xff\xff\xff\xff"+f.Read(name)[8:])
		}
		// Each of the two starts that fail may have fetched all the files ahead, or only a few.
		wantCost(t, f, "a load of "+columns, cost{8 * files, 40 << 10, 14}, loadingBy(quarantining("bad")))
		equal(t, "rows", len(f.scan()), files)
		equal(t, "copies and reasons", len(f.List("bad")), 2*files)
	}
}

func TestALoadDoesNotWaitForEachCommitSinceTheLastOne(t *testing.T) {
	const commits = 60
	f := loaded(t, merge.Job{}, "id long", "1")
	for i := range commits {
		f.alter(merge.Alteration{Properties: pairs{"owner": fmt.Sprint(i)}})
	}
	wantWaits(t, f, "a load with nothing new", 12, func(f *fixture) error {
		_, err := f.try(merge.Job{})
		return err
	})
}

func TestALargeFileIsFetchedAheadOfItsCopyInTheArchive(t *testing.T) {
	const size = 40 << 20
	f := emptyTable(t)
	content := strings.Repeat("\n", size) + `{"id": 1}`
	f.Write("in/a.jsonl", content)
	f.load(merge.Job{})
	wantCost(t, f, "archiving", cost{7, size + 100, 6}, loadingBy(archiving(merge.Job{})))
	equal(t, "the copy is whole", f.Read("done/a.jsonl") == content, true)
}
