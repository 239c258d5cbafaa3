package datafile

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

type converter = func(dst, stored *column.Values) *badValue

const outsideType = "is outside the range of the type that the file declares; mend the program that wrote it"

func checkText(v *column.Values, from int) *badValue {
	// Short values have ASCII length prefixes, so that one pass over them all is a proof.
	all := v.Plain(from, v.Len())
	if isASCII(all) {
		return nil
	}
	for i, n := from, v.Len(); i < n; i++ {
		if !utf8.Valid(v.Bytes(i)) {
			const problem = "is not valid UTF-8; write the column as binary, or leave it out with --exclude"
			return &badValue{i - from, column.Describe(protocol.Of(protocol.String), v, i), problem}
		}
	}
	return nil
}

func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 32; text = text[32:] {
		bits |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:]) |
			binary.LittleEndian.Uint64(text[16:]) | binary.LittleEndian.Uint64(text[24:])
	}
	for _, b := range text {
		bits |= uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

func checkRange[T int32 | int64](least, most T, scale int) func(*column.Values, int) *badValue {
	return func(v *column.Values, from int) *badValue {
		for i, x := range column.Numbers[T](v)[from:] {
			if x < least || x > most {
				return &badValue{i, column.FormatDecimal(big.NewInt(int64(x)), scale), outsideType}
			}
		}
		return nil
	}
}

func checkDigits(t protocol.Type) func(*column.Values, int) *badValue {
	most := int64(decimal128.GetMaxValue(int32(t.Precision)).LowBits())
	return checkRange(-most, most, t.Scale)
}

func copyValues(dst, stored *column.Values) *badValue {
	dst.AppendRange(stored, 0, stored.Len())
	return nil
}

func copyBytes(dst, stored *column.Values) *badValue {
	for i := range stored.Len() {
		dst.AppendBytes(stored.Bytes(i))
	}
	return nil
}

func fromUint32(dst, stored *column.Values) *badValue {
	for _, x := range column.Numbers[uint32](stored) {
		column.Append(dst, int64(x))
	}
	return nil
}

func fromUint64(dst, stored *column.Values) *badValue {
	for _, x := range column.Numbers[uint64](stored) {
		column.Append(dst, decimal128.FromU64(x))
	}
	return nil
}

func fromHalfFloats(dst, stored *column.Values) *badValue {
	for i := range stored.Len() {
		column.Append(dst, foreign.HalfToFloat(binary.LittleEndian.Uint16(stored.Bytes(i))))
	}
	return nil
}

func fromDecimals(t protocol.Type, isInt32 bool) converter {
	if t.Precision > column.MaxSmallDecimal {
		return func(dst, stored *column.Values) *badValue { return fromBigEndian(t, dst, stored) }
	}
	check := checkDigits(t)
	return func(dst, stored *column.Values) *badValue {
		first, width := dst.Len(), stored.Width()
		switch {
		case isInt32:
			for _, x := range column.Numbers[int32](stored) {
				column.Append(dst, int64(x))
			}
		case width == 0 || width > 8:
			return fromBigEndian(t, dst, stored)
		default:
			fromShortBigEndian(column.Extend[int64](dst, stored.Len()), column.Numbers[uint8](stored), width)
		}
		return check(dst, first)
	}
}

func fromShortBigEndian(dst []int64, stored []byte, width int) {
	shift := uint(64-8*width) & 63
	for i := range dst {
		if len(stored) >= 8 {
			dst[i] = int64(binary.BigEndian.Uint64(stored)) >> shift
		} else {
			var last [8]byte
			copy(last[:], stored)
			dst[i] = int64(binary.BigEndian.Uint64(last[:])) >> shift
		}
		stored = stored[width:]
	}
}

func fromBigEndian(t protocol.Type, dst, stored *column.Values) *badValue {
	most := decimal128.GetMaxValue(int32(t.Precision))
	least := most.Negate()
	for i := range stored.Len() {
		value := stored.Bytes(i)
		for len(value) > 16 && value[0] == byte(int8(value[1])>>7) { // drop bytes that only repeat the sign
			value = value[1:]
		}
		if len(value) == 0 || len(value) > 16 {
			return &badValue{i, "a decimal of " + strconv.Itoa(len(value)) + " bytes", outsideType}
		}
		var full [16]byte
		sign := uint64(int8(value[0]) >> 7)
		binary.BigEndian.PutUint64(full[:], sign)
		binary.BigEndian.PutUint64(full[8:], sign)
		copy(full[16-len(value):], value)
		x := decimal128.New(int64(binary.BigEndian.Uint64(full[:])), binary.BigEndian.Uint64(full[8:]))
		if x.Less(least) || x.Greater(most) {
			return &badValue{i, column.FormatDecimal(x.BigInt(), t.Scale), outsideType}
		}
		column.AppendDecimal(dst, x)
	}
	return nil
}

const (
	beyondTimestamps = "is beyond the range of a timestamp"
	hasNanos         = "has digits below a microsecond, which Delta cannot store; " +
		"pass --truncate-nanos to drop them"
)

func fromMillis(dst, stored *column.Values) *badValue {
	for i, ms := range column.Numbers[int64](stored) {
		if ms > math.MaxInt64/1000 || ms < math.MinInt64/1000 {
			return &badValue{i, fmt.Sprintf("%d ms since 1970", ms), beyondTimestamps}
		}
		column.Append(dst, ms*1000)
	}
	return nil
}

func floorDiv(x, y int64) int64 {
	if x%y < 0 {
		return x/y - 1
	}
	return x / y
}

func fromNanos(options ReadOptions) converter {
	return func(dst, stored *column.Values) *badValue {
		for i, ns := range column.Numbers[int64](stored) {
			if ns%1000 != 0 && !options.TruncateNanos {
				return &badValue{i, time.Unix(0, ns).UTC().Format("2006-01-02T15:04:05.000000000"), hasNanos}
			}
			column.Append(dst, floorDiv(ns, 1000))
		}
		return nil
	}
}

func fromInt96(options ReadOptions) converter {
	const (
		julianDayOf1970 = 2440588
		lastDay         = math.MaxInt64/column.MicrosPerDay - 1
		nanosPerDay     = 1000 * column.MicrosPerDay
	)
	return func(dst, stored *column.Values) *badValue {
		for i := range stored.Len() {
			value := stored.Bytes(i)
			ns := int64(binary.LittleEndian.Uint64(value))
			day := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julianDayOf1970
			day, ns = day+ns/nanosPerDay, ns%nanosPerDay
			switch {
			case day > lastDay || day < -lastDay:
				return &badValue{i, fmt.Sprintf("day %d since 1970", day), beyondTimestamps}
			case ns%1000 != 0 && !options.TruncateNanos:
				return &badValue{i, time.Unix(day*86400, ns).UTC().Format(time.RFC3339Nano), hasNanos}
			}
			column.Append(dst, day*column.MicrosPerDay+floorDiv(ns, 1000))
		}
		return nil
	}
}

// spell makes a converter for a type that is held as text.
func spell(text func(stored []byte) string) converter {
	return func(dst, stored *column.Values) *badValue {
		for i := range stored.Len() {
			dst.AppendString(text(stored.Bytes(i)))
		}
		return nil
	}
}

func storedInt(stored []byte) int64 {
	if len(stored) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(stored)))
	}
	return int64(binary.LittleEndian.Uint64(stored))
}

var (
	spellUUIDs     = spell(func(stored []byte) string { return uuid.UUID(stored).String() })
	spellCounts    = spell(func(stored []byte) string { return strconv.FormatInt(storedInt(stored), 10) })
	spellIntervals = spell(func(stored []byte) string {
		months := binary.LittleEndian.Uint32(stored)
		days := binary.LittleEndian.Uint32(stored[4:])
		ms := binary.LittleEndian.Uint32(stored[8:])
		return foreign.Interval(int64(months), int64(days), int64(ms)*int64(time.Millisecond))
	})
)

func spellTimes(unit time.Duration) converter {
	return func(dst, stored *column.Values) *badValue {
		for i := range stored.Len() {
			if count := storedInt(stored.Bytes(i)); !foreign.AppendTimeOfDay(dst, count, unit) {
				return &badValue{i, fmt.Sprintf("%d %s since midnight", count, unitNames[unit]), outsideType}
			}
		}
		return nil
	}
}

func spellDecimals(scale int) converter {
	return spell(func(stored []byte) string {
		return column.FormatDecimal(foreign.Unscaled(stored), scale)
	})
}
