package keys

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A Sharing shares rows out to so many buckets by their encoded keys, so that one key goes to one bucket.
type Sharing func(keys *column.Values, buckets int) spill.Deal

func share(keys *column.Values, bucketOf func(key []byte) int) spill.Deal {
	to := make([]int32, keys.Len())
	for row := range to {
		to[row] = int32(bucketOf(keys.Bytes(row)))
	}
	return spill.Deal{To: to}
}

// ByHash is a Sharing.
func ByHash(keys *column.Values, buckets int) spill.Deal {
	const seed = 1 // not that of Hash, or a bucket's keys would fill only some slots of a table
	return share(keys, func(key []byte) int { return int(xxh3.HashSeed(key, seed) % uint64(buckets)) })
}

// Ranges holds the last key of each range but the last.
type Ranges [][]byte

// NewRanges samples the keys that some leaves of a bucket encode to, and cuts them into at
// most so many ranges of about the same number of rows.
func NewRanges(
	count int, leaves []int, encode func([]column.Vector) *column.Values, bucket *spill.Bucket,
) (Ranges, error) {
	const samplesPerRange, sampleBytes = 32, 4 << 20
	if count == 1 {
		return nil, nil
	}
	rows, _ := bucket.Size()
	var sample [][]byte
	step, next := int(rows)/(samplesPerRange*count)+1, 0
	err := bucket.Read(leaves, func(b *column.Batch) error {
		for keys := encode(b.Vectors); next < b.Rows; {
			key := keys.Bytes(next)
			sample = append(sample, bytes.Clone(key))
			// Long keys are sampled more thinly, and not cut short: they may differ only at their ends.
			next += max(step, len(key)*int(rows)/sampleBytes)
		}
		next -= b.Rows
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sample, bytes.Compare)
	var ranges Ranges
	for i := 1; i < count && len(sample) > 0; i++ {
		ranges = append(ranges, sample[i*len(sample)/count])
	}
	return slices.CompactFunc(ranges, bytes.Equal), nil
}

// Share is a Sharing, to a bucket for each range.
func (r Ranges) Share(keys *column.Values, _ int) spill.Deal {
	at := 0 // stored keys mostly follow one another
	return share(keys, func(key []byte) int {
		if at < len(r) && bytes.Compare(key, r[at]) > 0 || at > 0 && bytes.Compare(key, r[at-1]) <= 0 {
			at, _ = slices.BinarySearchFunc(r, key, bytes.Compare)
		}
		return at
	})
}
