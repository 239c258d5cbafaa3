package spill_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

var schema = protocol.StructOf(
	protocol.Optional("id", protocol.Of(protocol.Long)), protocol.Optional("tags", protocol.ArrayOf(protocol.Of(protocol.String))))

// rowsOf returns rows whose tags follow from their ids.
func rowsOf(ids ...int64) *column.Batch {
	batch := column.NewBatch(schema)
	batch.Rows = len(ids)
	id, tags := &batch.Vectors[0], &batch.Vectors[1]
	for _, n := range ids {
		id.Def = append(id.Def, 1)
		column.Append(&id.Values, n)
		tags.Def, tags.Rep = append(tags.Def, uint8(n%4)), append(tags.Rep, 0)
		if n%4 == 3 {
			tags.Def, tags.Rep = append(tags.Def, 3), append(tags.Rep, 1)
			tags.Values.AppendString(fmt.Sprint(n))
			tags.Values.AppendString("")
		}
	}
	return batch
}

func count(from, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(from + i)
	}
	return ids
}

// collect returns a visitor that appends each batch's ids, and checks the rest of its rows.
func collect(ids *[]int64) func(*column.Batch) error {
	return func(batch *column.Batch) error {
		seen := column.Numbers[int64](&batch.Vectors[0].Values)
		if want := rowsOf(seen...); fmt.Sprint(batch) != fmt.Sprint(want) {
			return fmt.Errorf("got %v, want %v", batch, want)
		}
		*ids = append(*ids, seen...)
		return nil
	}
}

func TestBucketsAreQueuesUnderAnyLimit(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int64{0, 1000, 20_000, 1 << 30}).Draw(t, "limit")
		store, next := spill.NewStore(limit, dir), 0
		defer store.Close()
		buckets, model := []*spill.Bucket{store.NewBucket(rowsOf()), store.NewBucket(rowsOf())}, make([][]int64, 2)
		for range 30 {
			i := rapid.IntRange(0, 1).Draw(t, "bucket")
			var got, want []int64
			var err error
			switch b := buckets[i]; rapid.SampledFrom([]string{"add", "add", "add", "read", "cut", "drain", "free"}).Draw(t, "action") {
			case "add":
				ids := count(next, rapid.IntRange(1, 200).Draw(t, "rows"))
				next, model[i], err = next+len(ids), append(model[i], ids...), b.Add(rowsOf(ids...))
			case "read":
				want, err = model[i], b.Read([]int{0, 1}, collect(&got))
			case "cut":
				most := rapid.Int64Range(0, 300).Draw(t, "most")
				front := b.Cut(most, 1<<30)
				rows, _ := front.Size()
				if rows > most && len(front.BatchRows()) > 1 || rows == 0 && len(model[i]) > 0 {
					t.Fatalf("cut batches of %v for %d rows", front.BatchRows(), most)
				}
				want, model[i], err = model[i][:rows], model[i][rows:], front.Read([]int{0, 1}, collect(&got))
			case "drain":
				want, model[i], err = model[i], nil, b.Drain(collect(&got))
			case "free":
				b.Free()
				model[i] = nil
			}
			if rows, _ := buckets[i].Size(); err != nil || !slices.Equal(got, want) || rows != int64(len(model[i])) {
				t.Fatalf("got %v, want %v; %d rows are left of %d; error %v", got, want, rows, len(model[i]), err)
			}
			held := buckets[0].LeafBytes(0) + buckets[0].LeafBytes(1) + buckets[1].LeafBytes(0) + buckets[1].LeafBytes(1)
			if held > limit || limit == 1<<30 && store.Spilled() > 0 {
				t.Fatalf("%d bytes are in memory and %d on disk", held, store.Spilled())
			}
		}
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestScatterAndReadFromManyGoroutines(t *testing.T) {
	const writers, batches, rows = 4, 20, 300
	store := spill.NewStore(40_000, t.TempDir())
	defer store.Close()
	all, odd := store.NewBucket(rowsOf()), store.NewBucket(rowsOf())
	var oddRows []int32
	for row := int32(1); row < rows; row += 2 {
		oddRows = append(oddRows, row)
	}
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			for i := range batches {
				batch := rowsOf(count((writer*batches+i)*rows, rows)...)
				if err := spill.Scatter(t.Context(), batch.Vectors, []spill.Share{{Bucket: all}, {Bucket: odd, Rows: oddRows}}, 2); err != nil {
					t.Error(err)
				}
				clear(batch.Vectors[0].Def) // the buckets have copies
			}
		})
	}
	running.Wait()
	every := count(0, writers*batches*rows)
	for bucket, want := range map[*spill.Bucket][]int64{all: every, odd: slices.DeleteFunc(slices.Clone(every), func(id int64) bool { return id%2 == 0 })} {
		for range 2 {
			running.Go(func() {
				var got []int64
				err := bucket.Read([]int{0, 1}, collect(&got))
				if slices.Sort(got); err != nil || !slices.Equal(got, want) {
					t.Errorf("got %d rows of %d: %v", len(got), len(want), err)
				}
			})
		}
	}
	// This pushes the rows that are being read out of memory.
	if err := store.NewBucket(rowsOf()).Add(rowsOf(count(0, 1000)...)); err != nil || store.Spilled() == 0 {
		t.Errorf("spilled %d bytes: %v", store.Spilled(), err)
	}
	running.Wait()
}

func TestUnusableFolderNamesTheFlag(t *testing.T) {
	store := spill.NewStore(0, t.TempDir()+"/absent")
	defer store.Close()
	if err := store.NewBucket(rowsOf()).Add(rowsOf(1)); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("got %v", err)
	}
}

func TestWideRowsAreJoinedIntoLongVectors(t *testing.T) {
	const leaves, rows = 2000, 300
	row := &column.Batch{Rows: 1, Vectors: slices.Repeat(rowsOf(1).Vectors[:1], leaves)}
	store := spill.NewStore(256<<20, t.TempDir())
	defer store.Close()
	shares := []spill.Share{{Bucket: store.NewBucket(row.Empty())}}
	for range rows {
		if err := spill.Scatter(t.Context(), row.Vectors, shares, 1); err != nil {
			t.Fatal(err)
		}
	}
	if batches := shares[0].Bucket.BatchRows(); !slices.Equal(batches, []int{rows}) {
		t.Errorf("the rows are in batches of %v", batches)
	}
}

func TestRowsThatMoveOnGiveTheirRoomBack(t *testing.T) {
	store := spill.NewStore(10_000, t.TempDir())
	defer store.Close()
	from, to := store.NewBucket(rowsOf()), store.NewBucket(rowsOf())
	for i := range 500 {
		if err := from.Add(rowsOf(count(1000*i, 1000)...)); err != nil {
			t.Fatal(err)
		}
	}
	before, _ := store.OnDisk()
	err := from.Drain(func(b *column.Batch) error {
		if bytes, files := store.OnDisk(); bytes > before*9/8 || files > 150 {
			return fmt.Errorf("%d files have %d bytes, for rows of %d", files, bytes, before)
		}
		return spill.Scatter(t.Context(), b.Vectors, []spill.Share{{Bucket: to}}, 1)
	})
	if err != nil {
		t.Fatal(err)
	}
	to.Free()
	if bytes, _ := store.OnDisk(); bytes > 0 {
		t.Errorf("%d bytes are left", bytes)
	}
}

func TestTooManyPiecesOnDiskAreRefused(t *testing.T) {
	store := spill.NewStore(0, t.TempDir())
	defer store.Close()
	store.LimitSegments(10)
	bucket := store.NewBucket(rowsOf())
	add := func(pieces int) (err error) {
		for i := 0; i < pieces && err == nil; i++ {
			err = bucket.Add(rowsOf(1))
		}
		return err
	}
	for range 3 { // what has been freed does not count
		bucket.Free()
		if err := add(10); err != nil {
			t.Fatal(err)
		}
	}
	if err := add(2); !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("got %v", err)
	}
}
