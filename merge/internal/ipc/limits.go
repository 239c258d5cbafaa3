package ipc

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// ErrTooLarge marks a file that may well be sound, but of which too much would have to be held at once.
var ErrTooLarge = errors.New("expands past the limit")

// A memoryLimit adds up what is held whole: all dictionaries, and one record batch.
type memoryLimit struct {
	limit int64
	// dictionaries is how much of the limit they have used up, and byID the part of each.
	dictionaries int64
	byID         map[int64]int64
	// refusal is kept aside because the library rewords errors.
	refusal error
}

func (m *memoryLimit) refuse(what string) error {
	m.refusal = fmt.Errorf("%s %w of %d MiB", what, ErrTooLarge, m.limit>>20)
	return m.refusal
}

// admit checks that a message of some size has room beside the dictionaries.
func (m *memoryLimit) admit(size int64) error {
	if m.dictionaries+size > m.limit {
		return m.refuse("a record batch")
	}
	return nil
}

// keep counts a dictionary, which replaces the earlier one of its id unless it is a delta.
func (m *memoryLimit) keep(id, size int64, isDelta bool) {
	if !isDelta {
		size -= m.byID[id]
	}
	m.byID[id] += size
	m.dictionaries += size
}

// A batch is emitted once it reaches either size, so it may come to twice as much.
const (
	batchBytes = 2 << 20
	batchRows  = 64 << 10
)

// rowsThatFit returns how many of a record's rows, from a given one on, make about a batch.
// The record's own size does not tell: dictionaries, runs and views expand.
func rowsThatFit(record arrow.RecordBatch, from int64, held *memoryLimit) (int64, error) {
	for rows := min(record.NumRows()-from, batchRows); ; rows /= 2 {
		s := sizeEstimate{left: batchBytes}
		if rows == 1 {
			s.left = min(held.limit, math.MaxInt32)
		}
		for _, values := range record.Columns() {
			s.add(values, int(from), int(from+rows))
		}
		if s.left >= 0 {
			return rows, nil
		}
		if rows > 1 {
			continue
		}
		if held.limit < math.MaxInt32 {
			return 0, held.refuse("a row")
		}
		return 0, errors.New("one row takes more than 2 GiB")
	}
}

type byteStrings interface {
	arrow.Array
	ValueLen(i int) int
}

// A sizeEstimate adds up the bytes that values take as leaf columns, and stops once
// they pass what is left.
type sizeEstimate struct{ left int64 }

func (s *sizeEstimate) add(values arrow.Array, from, to int) {
	const perEntry, perString = 2, 12
	s.left -= perEntry * min(int64(to-from), math.MaxInt32)
	if s.left < 0 || from >= to {
		return
	}
	switch values := values.(type) {
	case array.ExtensionArray:
		s.add(values.Storage(), from, to)
	case *array.Struct:
		for i := range values.NumField() {
			s.add(values.Field(i), from, to)
		}
	case *array.Dictionary:
		s.each(values, from, to, func(i int) {
			index := values.GetValueIndex(i)
			s.add(values.Dictionary(), index, index+1)
		})
	case *array.RunEndEncoded:
		s.each(values, from, to, func(i int) {
			run := values.GetPhysicalIndex(i)
			s.add(values.Values(), run, run+1)
		})
	case array.ListLike:
		s.each(values, from, to, func(i int) {
			start, end := values.ValueOffsets(i)
			s.add(values.ListValues(), int(start), int(end))
		})
	case byteStrings:
		s.each(values, from, to, func(i int) { s.left -= perString + int64(values.ValueLen(i)) })
	default:
		if fixed, ok := values.DataType().(arrow.FixedWidthDataType); ok {
			s.left -= int64(to-from) * int64(max(fixed.Bytes(), 4))
		}
	}
}

func (s *sizeEstimate) each(values arrow.Array, from, to int, add func(i int)) {
	for i := from; i < to && s.left >= 0; i++ {
		if values.IsValid(i) {
			add(i)
		}
	}
}
