package keys

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Cover stands for a set of keys in bounded memory, and may take in others.
type Cover struct {
	tuple   Tuple
	columns []spanSet
}

// NewCover returns a cover of no key.
func (t Tuple) NewCover() *Cover { return &Cover{t, make([]spanSet, len(t))} }

// Add covers the rows that an encoder has last encoded.
func (c *Cover) Add(e *Encoder) {
	for i := range c.columns {
		c.columns[i].add(&e.parts[i])
	}
}

// Close follows the last Add. The cover is then safe for concurrent use.
func (c *Cover) Close() {
	for i := range c.columns {
		c.columns[i].normalize()
	}
}

// FileTest returns a test of whether a file may hold a key, by its partition values and
// statistics. stored has the projection's leaves, under the names that the statistics use,
// and leaves picks the key's.
func (c *Cover) FileTest(
	projection *lake.Projection, stored []column.Leaf, leaves []int,
) func(protocol.Add) bool {
	return func(add protocol.Add) bool {
		stats := datafile.ParseStats(add.Stats)
		for i, leaf := range leaves {
			known := stats.Range(stored[leaf])
			value, err := projection.PartitionValue(add, leaf)
			if err != nil {
				continue // opening the file reports it
			}
			if value != nil {
				known = datafile.RangeOfRow(value)
			}
			if !c.columns[i].overlaps(c.tuple[i], known) {
				return false
			}
		}
		return true
	}
}

// MayBeIn reports whether a row group may hold a key in some leaves, by the file's footer.
func (c *Cover) MayBeIn(f *lake.DataFile, group int, leaves []int) bool {
	for i, leaf := range leaves {
		from := f.Feeds[leaf].Verbatim()
		if from >= 0 && !c.columns[i].overlaps(c.tuple[i], f.Range(group, from)) {
			return false
		}
	}
	return true
}

// A spanSet covers some values of one key column with a bounded number of spans.
// Unlike one minimum and maximum, it lets a few far-apart keys skip all the files between them.
type spanSet struct {
	// ends has the two of each span. As objects they would slow every garbage collection of a merge.
	ends    column.Values
	hasNull bool
}

func (s *spanSet) len() int { return s.ends.Len() / 2 }

func (s *spanSet) at(i int) span { return span{s.ends.Bytes(2 * i), s.ends.Bytes(2*i + 1)} }

// A span's ends are sortable values, both included.
type span struct{ least, most []byte }

const (
	cellBits = 10
	maxSpans = 16 << 10
	// Longer values are cut, and their spans widened to match.
	maxEndLength = 128
)

// add covers sortable values.
func (s *spanSet) add(values *column.Values) {
	var all span
	for i := range values.Len() {
		if value := values.Bytes(i); value[0] == notNull {
			all.include(value)
		} else {
			s.hasNull = true
		}
	}
	if all.least == nil {
		return
	}
	// A few values get a span each. More share those of a grid, which takes no sorting.
	cells := make([]span, min(values.Len(), 1<<cellBits))
	shared := commonPrefix(all.least, all.most)
	origin := leadingBytes(all.least[shared:])
	shift := max(bits.Len64(leadingBytes(all.most[shared:])-origin)-cellBits, 0)
	for i := range values.Len() {
		switch value := values.Bytes(i); {
		case value[0] != notNull:
		case len(cells) == values.Len():
			cells[i].include(value)
		default:
			cells[(leadingBytes(value[shared:])-origin)>>shift].include(value)
		}
	}
	for _, cell := range cells {
		if cell.least != nil {
			s.append(cell)
		}
	}
	if s.len() > 2*maxSpans {
		s.normalize()
	}
}

func (s *span) include(value []byte) {
	if s.least == nil || bytes.Compare(value, s.least) < 0 {
		s.least = value
	}
	if bytes.Compare(value, s.most) > 0 {
		s.most = value
	}
}

func (s *spanSet) append(next span) {
	most := next.most
	if len(most) > maxEndLength {
		most = bytes.Clone(most[:maxEndLength])
		for most[len(most)-1] == 0xFF { // ends at the first byte, notNull, if not before
			most = most[:len(most)-1]
		}
		most[len(most)-1]++
	}
	s.ends.AppendBytes(next.least[:min(len(next.least), maxEndLength)])
	s.ends.AppendBytes(most)
}

func commonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func leadingBytes(s []byte) uint64 {
	var first [8]byte
	copy(first[:], s)
	return binary.BigEndian.Uint64(first[:])
}

// normalize sorts the spans and joins those that overlap, and neighbours too if there are too many.
func (s *spanSet) normalize() {
	spans := make([]span, s.len())
	for i := range spans {
		spans[i] = s.at(i)
	}
	slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(a.least, b.least) })
	together := (len(spans) + maxSpans - 1) / maxSpans
	joined := spans[:0]
	for i, next := range spans {
		last := len(joined) - 1
		if i%together != 0 || last >= 0 && bytes.Compare(next.least, joined[last].most) <= 0 {
			joined[last].include(next.most)
		} else {
			joined = append(joined, next)
		}
	}
	s.ends = column.Values{}
	for _, next := range joined {
		s.append(next)
	}
}

// overlaps reports whether a normalized spanSet may share a value with a range of the table.
func (s *spanSet) overlaps(t protocol.Type, r datafile.Range) bool {
	switch {
	case s.hasNull && !r.NoNulls:
		return true
	case r.NoValues || s.len() == 0:
		return false
	case r.Ends.Len() == 0:
		return true
	}
	var ends column.Values
	setSortable(&ends, t, &column.Vector{Def: []uint8{0, 0}, Values: r.Ends})
	least, most := ends.Bytes(0), ends.Bytes(1)
	if bytes.Compare(least, most) > 0 {
		return true // no true bounds
	}
	i := sort.Search(s.len(), func(i int) bool { return bytes.Compare(s.at(i).most, least) >= 0 })
	return i < s.len() && bytes.Compare(s.at(i).least, most) <= 0
}
