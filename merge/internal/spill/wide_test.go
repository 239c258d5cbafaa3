package spill_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// wideRowsOf returns the two leaves of rowsOf, so many times over.
func wideRowsOf(times int, ids ...int64) *column.Batch {
	return &column.Batch{Rows: len(ids), Vectors: slices.Repeat(rowsOf(ids...).Vectors, times)}
}

func TestWideRowsComeBackUnderAnyLimit(t *testing.T) {
	const times = 130
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		store := spill.NewStore(rapid.SampledFrom([]int64{0, 100_000, 1 << 30}).Draw(t, "limit"), dir)
		defer store.Close()
		shape := wideRowsOf(times).Empty()
		shape.Vectors = append(shape.Vectors, column.Longs(nil))
		bucket, leaf := store.NewBucket(shape), 2*rapid.IntRange(0, times-1).Draw(t, "leaf")
		var want []int64
		for i := range 5 {
			ids := count(1000*i, rapid.SampledFrom([]int{1, 3, 40, 400}).Draw(t, "rows"))
			batch, share := wideRowsOf(times, ids...), spill.Share{Bucket: bucket}
			if rapid.Bool().Draw(t, "picks") {
				share.Rows = []int32{int32(len(ids) - 1), 0}
				ids = []int64{ids[len(ids)-1], ids[0]}
			}
			share.Tags, want = []column.Vector{column.Longs(ids)}, append(want, ids...)
			if err := spill.Scatter(t.Context(), batch.Vectors, []spill.Share{share}, 1); err != nil {
				t.Fatal(err)
			}
			// Reading in between meets a last block that has grown since.
			for _, first := range []int{leaf, 2 * times} {
				var got []int64
				if err := bucket.Read([]int{first, leaf + 1}, sameTags(&got)); err != nil || !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v: %v", got, want, err)
				}
			}
		}
	})
}

// sameTags is collect for ids of any levels.
func sameTags(ids *[]int64) func(*column.Batch) error {
	return func(batch *column.Batch) error {
		seen := column.Numbers[int64](&batch.Vectors[0].Values)
		if got, want := fmt.Sprint(batch.Vectors[1]), fmt.Sprint(rowsOf(seen...).Vectors[1]); got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		*ids = append(*ids, seen...)
		return nil
	}
}

func TestShortLeavesCostNoAllocationOrReadEach(t *testing.T) {
	const leaves, batches = 2000, 100
	store := spill.NewStore(4<<20, t.TempDir())
	defer store.Close()
	batch := wideRowsOf(leaves/2, count(0, 8)...)
	bucket := store.NewBucket(batch.Empty())
	allocations := testing.AllocsPerRun(batches-1, func() {
		if err := spill.Scatter(t.Context(), batch.Vectors, []spill.Share{{Bucket: bucket}}, 1); err != nil {
			t.Fatal(err)
		}
	})
	reads := store.CountReads()
	for leaf := range leaves {
		if v, err := bucket.Leaf(leaf); err != nil || v.Rows() != 8*batches {
			t.Fatalf("leaf %d: %v, %v", leaf, v, err)
		}
	}
	if allocations > leaves/20 || *reads > leaves*batches/10 {
		t.Errorf("%v allocations for a batch, and %d reads", allocations, *reads)
	}
}
