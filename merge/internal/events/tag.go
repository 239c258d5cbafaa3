package events

import (
	"github.com/lakemerge/lakemerge/internal/column"
)

// A Tag describes an event: a number, its shape, and whether it deletes.
// The number is its position in its source, or its ordinal, which is its place among all.
type Tag int64

const shapeBits = 24

// NewTag returns the tag of an event.
func NewTag(number int64, shape int32, deletes bool) Tag {
	tag := Tag(number<<(shapeBits+1) | int64(shape)<<1)
	if deletes {
		tag++
	}
	return tag
}

// Number returns the position or the ordinal.
func (t Tag) Number() int64 { return int64(t) >> (shapeBits + 1) }

// Shape returns the shape's index.
func (t Tag) Shape() int32 { return int32(t>>1) & (1<<shapeBits - 1) }

// Deletes reports whether the event deletes its key.
func (t Tag) Deletes() bool { return t&1 == 1 }

// Numbers shows a vector of longs, such as tags.
func Numbers(v *column.Vector) []int64 { return column.Numbers[int64](&v.Values) }

// Numbered returns a copy of some tags whose numbers count up from a first.
func Numbered(tags []int64, first int64) []int64 {
	numbered := make([]int64, len(tags))
	for i, tag := range tags {
		numbered[i] = int64(NewTag(first+int64(i), Tag(tag).Shape(), Tag(tag).Deletes()))
	}
	return numbered
}
