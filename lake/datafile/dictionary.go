package datafile

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/lake/column"
)

// A dictionary numbers the distinct values of a chunk, by their bits.
type dictionary struct {
	values column.Values
	// tags holds a number for each value: the value itself if it fits, else its hash.
	tags []uint64
	// slots is an open-addressed table of indices plus one.
	slots []int32
	shift uint
}

const (
	spread        = 0x9E3779B97F4A7C15
	firstSlotBits = 8
)

func newDictionary(width int) *dictionary {
	return &dictionary{values: column.NewValues(width), slots: make([]int32, 1<<firstSlotBits), shift: 64 - firstSlotBits}
}

// appendIndices appends the index of each of some values, entering those that are new.
func (d *dictionary) appendIndices(indices []int32, values *column.Values, from, to int) []int32 {
	indices = slices.Grow(indices, to-from)[:len(indices)+to-from]
	out := indices[len(indices)-(to-from):]
	switch values.Width() {
	case 4:
		indexNumbers(d, out, column.Numbers[uint32](values)[from:to])
	case 8:
		indexNumbers(d, out, column.Numbers[uint64](values)[from:to])
	default:
		for i := range out {
			out[i] = d.indexBytes(values.Bytes(from + i))
		}
	}
	return indices
}

func indexNumbers[T uint32 | uint64](d *dictionary, out []int32, values []T) {
	for i, value := range values {
		slot := uint64(value) * spread >> (d.shift & 63)
		index := d.slots[slot] - 1
		for index >= 0 && d.tags[index] != uint64(value) {
			slot = (slot + 1) & uint64(len(d.slots)-1)
			index = d.slots[slot] - 1
		}
		if index < 0 {
			column.Append(&d.values, value)
			index = d.enter(slot, uint64(value))
		}
		out[i] = index
	}
}

func (d *dictionary) indexBytes(value []byte) int32 {
	// The tag of a short string is its bytes and length, and is even; a hash is odd.
	var tag uint64
	switch {
	case len(value) >= 8:
		tag = xxh3.Hash(value) | 1
	case cap(value) < 8:
		return d.indexBytes(append(make([]byte, 0, 8), value...))
	default:
		tag = (binary.LittleEndian.Uint64(value[:8])&(1<<(8*uint(len(value))&63)-1))<<8 | uint64(len(value))<<1
	}
	for slot := tag * spread >> (d.shift & 63); ; slot = (slot + 1) & uint64(len(d.slots)-1) {
		index := d.slots[slot] - 1
		if index < 0 {
			d.values.AppendBytes(value)
			return d.enter(slot, tag)
		}
		if d.tags[index] == tag && (tag&1 == 0 || bytes.Equal(d.values.Bytes(int(index)), value)) {
			return index
		}
	}
}

func (d *dictionary) enter(slot, tag uint64) int32 {
	d.tags = append(d.tags, tag)
	d.slots[slot] = int32(len(d.tags))
	// A sparse table makes the first probe hit, which is what a branch predictor needs.
	if 4*len(d.tags) > len(d.slots) {
		d.slots, d.shift = make([]int32, 4*len(d.slots)), d.shift-2
		for i, tag := range d.tags {
			slot := tag * spread >> d.shift
			for d.slots[slot] != 0 {
				slot = (slot + 1) & uint64(len(d.slots)-1)
			}
			d.slots[slot] = int32(i + 1)
		}
	}
	return int32(len(d.tags) - 1)
}
