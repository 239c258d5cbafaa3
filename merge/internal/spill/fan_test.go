package spill_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

func TestFanGivesEachBucketItsRowsInOrder(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		store := spill.NewStore(rapid.SampledFrom([]int64{0, 200_000, 1 << 30}).Draw(t, "limit"), dir)
		defer store.Close()
		shape := rowsOf().Empty()
		shape.Vectors = append(shape.Vectors, column.Longs(nil))
		// The largest count takes three passes.
		buckets := store.NewBucket(shape).Siblings(rapid.SampledFrom([]int{1, 33, 100, 1100}).Draw(t, "buckets"))
		fan, want := spill.NewFan(buckets, 2), make([][]int64, len(buckets))
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for batch := range 4 {
			ids := count(1000*batch, rapid.SampledFrom([]int{1, 10, 300}).Draw(t, "rows"))
			deal, picks := spill.Deal{}, rapid.Bool().Draw(t, "picks")
			var tags []int64
			for row := range ids {
				if picks {
					row = random.IntN(len(ids))
					deal.Rows = append(deal.Rows, int32(row))
				}
				to := random.IntN(len(buckets))
				deal.To, tags = append(deal.To, int32(to)), append(tags, ids[row])
				want[to] = append(want[to], ids[row])
			}
			deal.Tags = []column.Vector{column.Longs(tags)}
			if err := fan.Add(t.Context(), rowsOf(ids...).Vectors, deal); err != nil {
				t.Fatal(err)
			}
		}
		if err := fan.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		for i, bucket := range buckets {
			for _, leaves := range [][]int{{0, 1}, {2, 1}} {
				var got []int64
				if err := bucket.Read(leaves, sameTags(&got)); err != nil || !slices.Equal(got, want[i]) {
					t.Fatalf("bucket %d has %v, want %v: %v", i, got, want[i], err)
				}
			}
		}
	})
}

// fillFan deals numbers that take 18 times the memory, and returns the buckets' pieces and the bytes on disk.
func fillFan(t *testing.T, buckets int, bucketOf func(row int) int) (pieces int, spilled int64) {
	t.Helper()
	store := spill.NewStore(1<<20, t.TempDir())
	defer store.Close()
	fan := spill.NewFan(store.NewBucket(column.BatchOfLongs(nil)).Siblings(buckets), 1)
	for first := 0; first < fanRows; first += fanBatch {
		to := make([]int32, fanBatch)
		for i := range to {
			to[i] = int32(bucketOf(first + i))
		}
		if err := fan.Add(t.Context(), column.BatchOfLongs(count(first, fanBatch)).Vectors, spill.Deal{To: to}); err != nil {
			t.Fatal(err)
		}
	}
	if err := fan.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, bucket := range fan.Buckets {
		pieces += len(bucket.BatchRows())
	}
	return pieces, store.Spilled()
}

const fanRows, fanBatch, fanBuckets = 2 << 20, 8 << 10, 1000

// In one pass, each bucket would get a piece whenever the memory is full.
func TestScatteredRowsGoToDiskInFewPieces(t *testing.T) {
	if pieces, _ := fillFan(t, fanBuckets, func(row int) int { return row % fanBuckets }); pieces > 4*fanBuckets {
		t.Errorf("%d buckets have %d pieces", fanBuckets, pieces)
	}
}

func TestRowsInOrderGoToDiskOnce(t *testing.T) {
	const rowBytes = 9
	_, spilled := fillFan(t, fanBuckets, func(row int) int { return row / (fanRows/fanBuckets + 1) })
	if spilled > fanRows*rowBytes {
		t.Errorf("%d bytes were written for %d rows", spilled, fanRows)
	}
}
