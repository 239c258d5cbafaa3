package ipc

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A batch is emitted once it reaches either size, so it may come to twice as much.
const (
	batchBytes = 2 << 20
	batchRows  = 64 << 10
)

// rowsThatFit returns how many of a record's rows, from a given one on, make about a batch.
// The record's own size does not tell: dictionaries, runs and views expand.
func rowsThatFit(record arrow.RecordBatch, from int64, room *room) (int64, error) {
	for rows := min(record.NumRows()-from, batchRows); ; rows /= 2 {
		s := scale{left: batchBytes}
		if rows == 1 {
			s.left = min(room.limit+room.largest, math.MaxInt32)
		}
		for _, values := range record.Columns() {
			s.weigh(values, int(from), int(from+rows))
		}
		if s.left >= 0 {
			return rows, nil
		}
		if rows == 1 && room.limit+room.largest < math.MaxInt32 {
			return 0, room.refuse("a row")
		} else if rows == 1 {
			return 0, errors.New("one row takes more than 2 GiB")
		}
	}
}

type byteStrings interface {
	arrow.Array
	ValueLen(i int) int
}

// A scale estimates the bytes that values take as leaf columns, and stops once they pass what is left.
type scale struct{ left int64 }

func (s *scale) weigh(values arrow.Array, from, to int) {
	const perEntry, perString = 2, 12
	if s.left -= perEntry * min(int64(to-from), math.MaxInt32); s.left < 0 || from >= to {
		return
	}
	switch values := values.(type) {
	case array.ExtensionArray:
		s.weigh(values.Storage(), from, to)
	case *array.Struct:
		for i := range values.NumField() {
			s.weigh(values.Field(i), from, to)
		}
	case *array.Dictionary:
		s.each(values, from, to, func(i int) { s.weigh(values.Dictionary(), values.GetValueIndex(i), values.GetValueIndex(i)+1) })
	case *array.RunEndEncoded:
		s.each(values, from, to, func(i int) {
			run := values.GetPhysicalIndex(i)
			s.weigh(values.Values(), run, run+1)
		})
	case array.ListLike:
		s.each(values, from, to, func(i int) {
			start, end := values.ValueOffsets(i)
			s.weigh(values.ListValues(), int(start), int(end))
		})
	case byteStrings:
		s.each(values, from, to, func(i int) { s.left -= perString + int64(values.ValueLen(i)) })
	default:
		if fixed, ok := values.DataType().(arrow.FixedWidthDataType); ok {
			s.left -= int64(to-from) * int64(max(fixed.Bytes(), 4))
		}
	}
}

func (s *scale) each(values arrow.Array, from, to int, weigh func(i int)) {
	for i := from; i < to && s.left >= 0; i++ {
		if values.IsValid(i) {
			weigh(i)
		}
	}
}
