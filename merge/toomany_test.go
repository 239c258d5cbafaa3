package merge_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

// leastMemory has 16 MiB for a list.
const leastMemory = 64 << 20

var namedMemory = regexp.MustCompile(`too many for 64 MiB of memory; pass --memory (\d+)MiB`)

// wantTooMany runs a job that is refused with leastMemory and leaves the table as it was.
// It returns the memory that the refusal names.
func (f *fixture) wantTooMany(what string, run func(memory int64) error) int64 {
	f.T.Helper()
	before := f.List("table")
	err := run(leastMemory)
	named := namedMemory.FindStringSubmatch(fmt.Sprint(err))
	if named == nil || !errors.Is(err, merge.ErrUsage) {
		f.T.Fatalf("got error %v", err)
	}
	mentions(f.T, err.Error(), what)
	sameLines(f.T, "the table's files", f.List("table"), before)
	mebibytes, _ := strconv.ParseInt(named[1], 10, 64)
	return mebibytes << 20
}

func (f *fixture) loadWith(job merge.Job) func(memory int64) error {
	return func(memory int64) error {
		job.Memory = memory
		_, err := f.try(job)
		return err
	}
}

// landLongNames lands files that take as much room in a listing as 35,000 usual ones.
func (f *fixture) landLongNames(folder string) (files int) {
	const count, length = 170, 100 << 10
	for i := range count {
		f.Write(fmt.Sprintf("%s/%s%d.csv", folder, strings.Repeat("n", length), i), fmt.Sprintf("id\n%d\n", i))
	}
	return count
}

func TestTooLongAListingIsRefused(t *testing.T) {
	f := inMemory(t)
	files := f.landLongNames("in")
	load := f.loadWith(merge.Job{})
	check(t, load(f.wantTooMany("the files in the sources", load)))
	equal(t, "rows", f.countWhere("id >= 0"), int64(files))

	list := func(memory int64) error {
		listed, err := merge.Files(t.Context(), merge.Job{Table: "table", Resolve: f.Resolve, Memory: memory})
		if err == nil {
			equal(t, "files on record", len(listed), files)
		}
		return err
	}
	check(t, list(f.wantTooMany("on the table's record", list)))
}

func TestFilesThatAreNoSourcesTakeNoRoom(t *testing.T) {
	for name, job := range map[string]merge.Job{
		"pattern": {Pattern: list{"new.csv"}},
		"ignore":  {Ignore: list{"/old/"}},
		"archive": {Archive: "in/old"},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.landLongNames("in/old")
			f.Write("in/new.csv", "id\n1\n")
			check(t, f.loadWith(job)(leastMemory))
			f.wantRows("1")
		})
	}
}

const crowdedFiles, crowdedColumns = 30, 200

// crowded returns a table of files that each have the ids 1 and 2. Their paths are so long that
// with leastMemory a job that lists them has room to add only so many files, which may be negative.
func crowded(t *testing.T, roomFor int, properties ...string) *fixture {
	job := merge.Job{Properties: switchedOn(properties...)}
	job.Properties[protocol.PropIndexedColumns] = "-1"
	columns := "id integer, " + strings.Join(numbered("c%d long", 1, crowdedColumns), ", ")
	rest := strings.Repeat(", 0", crowdedColumns-1)
	f := loaded(t, job, columns, "1"+rest, "2"+rest)

	txn, add := f.Snapshot().Begin(), f.Adds()[0]
	content := f.Read("table/" + add.Path)
	const spare = 16 << 10
	left := 16<<20 - spare - int64(roomFor)*budget.AddedFile(crowdedColumns) - crowdedFiles*budget.StoredFile(add)
	stem := strings.Repeat("n", int(left/(crowdedFiles-1)/3))
	for i := range crowdedFiles - 1 {
		add.Path = fmt.Sprintf("%s%d.parquet", stem, i)
		f.Write("table/"+add.Path, content)
		txn.Add(add)
	}
	_, err := txn.Commit(t.Context())
	check(t, err)
	return f
}

func TestTooManyStoredFilesAreRefused(t *testing.T) {
	f := crowded(t, -1)
	f.wantTooMany("the data files", func(memory int64) error {
		options := upkeep.Options{Table: "table", Resolve: f.Resolve}
		_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: options, Memory: memory})
		return err
	})

	// A job that leaves the files alone does not hold them.
	f.put("in/b.parquet", "id integer", "3")
	check(t, f.loadWith(keyed("id"))(leastMemory))

	overwrite := f.loadWith(inMode(merge.ModeOverwrite, "in/b.parquet"))
	check(t, overwrite(f.wantTooMany("the data files", overwrite)))
	equal(t, "rows left", f.countWhere("id > 0"), 1)
}

func TestManifestsOfTooManyFilesAreRefusedBeforeTheCommit(t *testing.T) {
	f := crowded(t, -1, protocol.PropSymlinkManifests)
	f.put("in/b.parquet", "id integer", "3")
	load := f.loadWith(inMode(merge.ModeAppend, "in/b.parquet"))
	check(t, load(f.wantTooMany("symlink manifests", load)))
	equal(t, "files in the manifest", strings.Count(f.Read("table/_symlink_format_manifest/manifest"), "\n"), crowdedFiles+1)

	// A load with nothing new looks after them too.
	f.wantTooMany("symlink manifests", load)
	f.wantTooMany("symlink manifests", func(memory int64) error {
		options := upkeep.Options{Table: "table", Resolve: f.Resolve}
		_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: options, Memory: memory})
		return err
	})
}

func TestTooManyFilesSinceTheCheckpointAreRefusedUnread(t *testing.T) {
	f := loaded(t, merge.Job{}, "id integer", "1")
	const files = 420_000
	usual := f.Adds()[0]
	// They have no paths, and so a job that read them would call the log damaged.
	f.Write(mergetest.CommitName(1), strings.Repeat(`{"add":0}`+"\n", files))
	f.put("in/b.parquet", "id integer", "3")
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	for _, run := range []func(memory int64) error{
		f.loadWith(keyed("id")),
		f.changesWith(downstream.Range{From: 1, Snapshot: true}),
		func(memory int64) error {
			_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: options, Memory: memory})
			return err
		},
	} {
		if memory := f.wantTooMany("the data files", run); memory < files*budget.StoredFile(usual) {
			t.Errorf("%d MiB would not hold the files", memory>>20)
		}
	}
	f.wantTooMany("the data files", func(memory int64) error {
		rows, err := merge.Scan(t.Context(), f.Snapshot(), merge.Query{Memory: memory})
		check(t, err)
		for _, err := range rows.Batches {
			return err
		}
		return nil
	})
}

func (f *fixture) changesWith(r downstream.Range) func(memory int64) error {
	return func(memory int64) error {
		r.Memory = memory
		_, err := downstream.WriteEvents(f.T.Context(), io.Discard, f.Snapshot(), "", r)
		return err
	}
}

func TestARangeOfTooManyFilesIsRefusedBeforeTheyAreLookedFor(t *testing.T) {
	f := crowded(t, -1)
	ranges := []downstream.Range{{}, {From: 1, Snapshot: true}}
	for _, r := range ranges {
		check(t, f.changesWith(r)(f.wantTooMany("the data files", f.changesWith(r))))
	}
	for _, add := range f.Adds()[1:] {
		f.Remove("table/" + add.Path)
	}
	for _, r := range ranges {
		f.wantTooMany("the data files", f.changesWith(r))
	}
}

func TestAnOverwriteWithOtherColumnsCountsItsFilesOnce(t *testing.T) {
	f := crowded(t, 1)
	f.put("in/b.parquet", "other integer", "3")
	check(t, f.loadWith(inMode(merge.ModeRecreate, "in/b.parquet"))(0))
	check(t, f.changesWith(downstream.Range{From: 2})(leastMemory))
}

func TestARangeHoldsOnlyTheSchemasThatDiffer(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	const commits = 20
	redefine := func(key string) {
		for i := range commits {
			base := f.Snapshot()
			schema, metadata := base.Schema(), base.Metadata()
			schema.Fields[0].Metadata = map[string]json.RawMessage{
				"comment": json.RawMessage(strconv.Quote(strings.Repeat("c", 100<<10))),
				key:       json.RawMessage(strconv.Itoa(i)),
			}
			text, err := json.Marshal(schema)
			check(t, err)
			metadata.SchemaString = string(text)
			action, err := json.Marshal(protocol.Action{Metadata: &metadata})
			check(t, err)
			f.Write(mergetest.CommitName(base.Version()+1), string(action))
		}
	}
	changes := f.changesWith(downstream.Range{})
	redefine("delta.identity.highWaterMark")
	check(t, changes(leastMemory))
	redefine("other")
	check(t, changes(f.wantTooMany("schemas of the range", changes)))
}

// wantTooManyUnwritten is wantTooMany for a job that must not write a file first.
func (f *fixture) wantTooManyUnwritten(run func(f *fixture, memory int64) error) int64 {
	f.T.Helper()
	return f.wantTooMany("the data files", func(memory int64) (err error) {
		f.WantOnlyReads(func(store storage.Store) { err = run(f.via(store), memory) })
		return err
	})
}

func TestTooManyFilesForOneCommitAreRefusedBeforeOneIsWritten(t *testing.T) {
	remove := func(where string, dryRun bool) func(*fixture, int64) error {
		return func(f *fixture, memory int64) error {
			_, err := f.tryDelete(merge.Deletion{Where: where, Memory: memory, DryRun: dryRun})
			return err
		}
	}
	upsert := func(rows string, isSnapshot bool) func(*fixture, int64) error {
		return func(f *fixture, memory int64) error {
			f.Write("in/b.csv", "id,c1\n"+rows)
			job := merge.Job{Key: list{"id"}, Sources: list{"in/b.csv"}, DeleteMissing: isSnapshot, Reload: true}
			return f.loadWith(job)(memory)
		}
	}
	for name, properties := range map[string]list{"copies": nil, "deletion vectors": {protocol.PropDeletionVectors}} {
		t.Run(name, func(t *testing.T) {
			f := crowded(t, crowdedFiles-1, properties...)
			f.wantTooManyUnwritten(remove("id = 1", true))
			toDelete := f.wantTooManyUnwritten(remove("id = 1", false))
			f.wantTooManyUnwritten(upsert("1,0", true))
			toUpdate := f.wantTooManyUnwritten(upsert("1,1", false))

			// Files that are searched and stay as they are take no room.
			check(t, remove("id * id = 3", false)(f, leastMemory))
			check(t, upsert("1,0\n2,0", false)(f, leastMemory))

			check(t, upsert("1,1", false)(f, toUpdate))
			equal(t, "updated rows", f.countWhere("c1 = 1"), crowdedFiles)

			f = crowded(t, crowdedFiles-1, properties...)
			check(t, remove("id = 1", false)(f, toDelete))
			equal(t, "rows left", f.countWhere("id > 0"), crowdedFiles)
		})
	}
}

func TestTheFilesOfMovedRowsAndOfChangesAreCountedFirstToo(t *testing.T) {
	const partitions = 3
	var stored, updates []string
	for p := range partitions {
		stored = append(stored, fmt.Sprintf("%d, %d, 0", p, p), fmt.Sprintf("%d, %d, 0", partitions+p, p))
		updates = append(updates, fmt.Sprintf("%d, %d, 1", p, p))
	}
	job := merge.Job{PartitionBy: list{"p"}, Properties: switchedOn(protocol.PropDeletionVectors, protocol.PropChangeDataFeed)}
	// Each partition gets its file again, a file of the moved row, and a change file.
	needed := partitions * (budget.MatchedFile + budget.MatchedGroup + 2*budget.AddedFile(2) + budget.AddedFile(0))
	for _, room := range []int64{needed - 2, needed} {
		f := loaded(t, job, "id long, p long, v long", stored...)
		f.leaveRoom(room)
		f.put("in/b.parquet", "id long, p long, v long", updates...)
		update := func(f *fixture, memory int64) error { return f.loadWith(keyed("id"))(memory) }
		memory := int64(leastMemory)
		if room < needed {
			memory = f.wantTooManyUnwritten(update)
		}
		check(t, update(f, memory))
		equal(t, "updated rows", f.countWhere("v = 1"), partitions)
	}
}

func TestAFileWithAMatchTakesRoomEvenIfItStaysTheSame(t *testing.T) {
	const needed = budget.MatchedFile + budget.MatchedGroup
	for _, room := range []int64{budget.MatchedFile - 2, needed - 2, needed} {
		f := loaded(t, merge.Job{}, "id long, v long", "1, 0", "2, 0")
		f.leaveRoom(room)
		f.put("in/b.parquet", "id long, v long", "1, 0")
		load, memory := f.loadWith(keyed("id")), int64(leastMemory)
		if room < needed {
			memory = f.wantTooMany("the data files", load)
		}
		check(t, load(memory))
	}
}

// leaveRoom tags a file, so that with leastMemory a job that lists all has just so many bytes left.
func (f *fixture) leaveRoom(bytes int64) {
	adds := f.Adds()
	adds[0].Tags = map[string]string{"t": ""}
	left := 16<<20 - bytes - 40*int64(len(adds)+1) // which is for the log's index
	for _, add := range adds {
		left -= budget.StoredFile(add)
	}
	adds[0].Tags["t"] = strings.Repeat("x", int(left/2))
	txn := f.Snapshot().Begin()
	txn.Add(adds[0])
	_, err := txn.Commit(f.T.Context())
	check(f.T, err)
}

func TestFilesThatLoseAllTheirRowsTakeNoRoom(t *testing.T) {
	f := crowded(t, 1)
	_, err := f.tryDelete(merge.Deletion{Where: "id * id > 0", Memory: leastMemory})
	check(t, err)
	equal(t, "files", len(f.Adds()), 0)
}

func TestARefusalHalfwayNamesTheMemoryForAllFiles(t *testing.T) {
	f := crowded(t, 1)
	byDelete := f.wantTooManyUnwritten(func(f *fixture, memory int64) error {
		_, err := f.tryDelete(merge.Deletion{Where: "id = 1", Memory: memory})
		return err
	})
	// An alteration knows all its files from the start.
	byAlter := f.wantTooManyUnwritten(func(f *fixture, memory int64) error {
		_, err := f.tryAlter(merge.Alteration{SetType: pairs{"id": "long"}, Memory: memory})
		return err
	})
	equal(t, "memory", byDelete, byAlter)
}

func TestChangeFilesTakeNoRoomForStatistics(t *testing.T) {
	f := crowded(t, crowdedFiles, protocol.PropChangeDataFeed)
	_, err := f.tryDelete(merge.Deletion{Where: "id = 1", Memory: leastMemory})
	check(t, err)
}
