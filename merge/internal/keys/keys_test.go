package keys_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 2000) }

// A domain is some values of a type, in ascending order.
type domain struct {
	kind   protocol.Type
	values column.Values
}

func numbers[T column.Number](kind protocol.Type, ascending ...T) domain {
	d := domain{kind, column.NewValues(column.Width(kind))}
	copy(column.Extend[T](&d.values, len(ascending)), ascending)
	return d
}

func domains() []domain {
	texts := domain{kind: protocol.Of(protocol.String)}
	for _, text := range []string{"", "\x00", "\x00\x00", "\x00\xFF", "\x01", "a", "a\x00", "a\x00b", "ab", "\xFF"} {
		texts.values.AppendString(text)
	}
	wide := protocol.Type{Kind: protocol.Decimal, Precision: 38}
	return []domain{
		texts, texts,
		numbers[uint8](protocol.Of(protocol.Boolean), 0, 1),
		numbers[int32](protocol.Of(protocol.Integer), math.MinInt32, -1, 0, 256),
		numbers[int64](protocol.Of(protocol.Long), math.MinInt64, -1, 0, 1<<40),
		numbers(protocol.Of(protocol.Float), float32(math.Inf(-1)), -1.5, 0, 2),
		numbers(protocol.Of(protocol.Double), -1e300, -1.5, 0, math.Inf(1)),
		numbers(wide, decimal128.New(-2, 5), decimal128.FromI64(-1), decimal128.FromI64(0), decimal128.New(1, 0)),
	}
}

func TestRowsCompareAsTheirValuesAndDecodeToThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SampledFrom(domains()), 1, 3).Draw(t, "types")
		var tuple keys.Tuple
		for _, part := range parts {
			tuple = append(tuple, part.kind)
		}
		vectors := tuple.NewVectors()
		var ranks [2][]int
		for row := range ranks {
			for i, part := range parts {
				rank := rapid.IntRange(-1, part.values.Len()-1).Draw(t, "rank")
				ranks[row] = append(ranks[row], rank)
				vectors[i].Def = append(vectors[i].Def, uint8(min(rank+1, 1)))
				if rank >= 0 {
					vectors[i].Values.AppendBytes(part.values.Bytes(rank))
				}
			}
		}
		rows := tuple.NewEncoder().Encode(vectors)
		if got, want := bytes.Compare(rows.Bytes(0), rows.Bytes(1)), slices.Compare(ranks[0], ranks[1]); got != want {
			t.Fatalf("the rows compare as %d, want %d", got, want)
		}
		decoded := tuple.NewVectors()
		for row := range ranks {
			if !tuple.IsValid(rows.Bytes(row)) || keys.IsNull(rows.Bytes(row)) != (slices.Max(ranks[row]) < 0) {
				t.Fatalf("row %d is misjudged", row)
			}
			tuple.Decode(decoded, rows.Bytes(row))
		}
		for i := range tuple {
			got, want := column.ViewOf(&decoded[i]), column.ViewOf(&vectors[i])
			if !got.SameRow(0, want, 0) || !got.SameRow(1, want, 1) {
				t.Fatalf("leaf %d decodes to other values", i)
			}
		}
	})
}

func TestSortedIsAFullSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SliceOf(rapid.Byte()).Draw(t, "prefix")
		var all column.Values
		var want []int
		for i, rest := range rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom([]byte{0, 1, 0xFF}))).Draw(t, "keys") {
			all.AppendBytes(slices.Concat(prefix, rest))
			want = append(want, i)
		}
		lastFirst := func(a, b int) int { return cmp.Or(bytes.Compare(all.Bytes(a), all.Bytes(b)), b-a) }
		slices.SortFunc(want, lastFirst)
		if got := keys.Sorted(&all, lastFirst); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestRangesPartKeysThatDifferOnlyAtTheirEnds(t *testing.T) {
	const rows, count = 4000, 8
	all := column.Vector{Def: make([]uint8, rows)}
	for i := range rows {
		all.Values.AppendString(fmt.Sprintf("%02000d", i))
	}
	store := spill.NewStore(1<<30, t.TempDir())
	defer store.Close()
	bucket := store.NewBucket(&column.Batch{Vectors: []column.Vector{all.Empty()}})
	if err := bucket.Add(&column.Batch{Rows: rows, Vectors: []column.Vector{all}}); err != nil {
		t.Fatal(err)
	}
	asIs := func(vectors []column.Vector) *column.Values { return &vectors[0].Values }
	ranges, err := keys.NewRanges(count, []int{0}, asIs, bucket)
	if err != nil {
		t.Fatal(err)
	}
	counts := make([]int, len(ranges)+1)
	for _, to := range ranges.Share(&all.Values, len(counts)).To {
		counts[to]++
	}
	for _, got := range counts {
		if got == 0 || got > 2*rows/count {
			t.Errorf("one of %d ranges has %d of %d keys", len(ranges)+1, got, rows)
		}
	}
}
