package filter

import (
	"maps"
	"regexp"
	"sync"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ownFile matches the data files that lakemerge writes. Those have no maximum where they have a
// NaN, whereas some engines give the maximum of the other values.
var ownFile = regexp.MustCompile(`(^|/)part-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.parquet$`)

// FileTest returns a test of whether a file may hold a row that matches.
func (f *Filter) FileTest(projection *lake.Projection) func(protocol.Add) bool {
	const mostFloats = 6 // each doubles the work
	return func(add protocol.Add) bool {
		// A condition on partitions needs no statistics, which take long to parse.
		stats := sync.OnceValue(func() datafile.FileStats { return datafile.ParseStats(add.Stats) })
		ranges := map[int]datafile.Range{}
		var mayBeNaN []int
		for _, leaf := range f.reads {
			value, err := projection.PartitionValue(add, leaf)
			switch {
			case err != nil: // opening the file reports it
			case value != nil:
				ranges[leaf] = datafile.RangeOfRow(value)
			case f.leaves[leaf].Type.Kind.IsFloating() && len(mayBeNaN) < mostFloats:
				ranges[leaf] = stats().FloatRange(f.leaves[leaf])
				if !ownFile.MatchString(add.Path) && !ranges[leaf].NoValues {
					mayBeNaN = append(mayBeNaN, leaf)
				}
			default:
				ranges[leaf] = stats().Range(f.leaves[leaf])
			}
		}
		return f.couldHold(ranges, mayBeNaN)
	}
}

// couldHold tries each leaf that may be NaN within its range, and as NaN.
func (f *Filter) couldHold(ranges map[int]datafile.Range, mayBeNaN []int) bool {
	if len(mayBeNaN) == 0 {
		return f.condition.CouldHold(func(leaf int) datafile.Range { return ranges[leaf] })
	}
	leaf, others := mayBeNaN[0], mayBeNaN[1:]
	withNaN := maps.Clone(ranges)
	withNaN[leaf] = datafile.RangeOfNaN(f.leaves[leaf].Type)
	return f.couldHold(ranges, others) || f.couldHold(withNaN, others)
}

func (f *Filter) groupTest(file *lake.DataFile) func(group int) bool {
	return func(group int) bool {
		rangeOf := func(leaf int) datafile.Range { return file.FeedRange(group, file.Feeds[leaf]) }
		return f.condition.CouldHold(rangeOf)
	}
}
