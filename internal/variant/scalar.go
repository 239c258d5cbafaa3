package variant

import (
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/variant"
)

// A scalar appends the encoding of a value that a typed column holds.
type scalar func(dst, stored []byte) []byte

// scalarOf returns nil for a Parquet type that no variant is shredded to.
func scalarOf(physical format.Type, logical format.LogicalTypeValue) scalar {
	switch logical := logical.(type) {
	case nil:
		return plainScalars[physical]
	case *format.StringType:
		return appendString
	case *format.DateType:
		return fixed(variant.PrimitiveDate, 4)
	case *format.UUIDType:
		return fixed(variant.PrimitiveUUID, 16)
	case *format.DecimalType:
		return decimal(physical, byte(logical.Scale))
	case *format.IntType:
		if t, ok := integers[*logical]; ok {
			return fixed(t, int(logical.BitWidth)/8)
		}
	case *format.TimeType:
		if logical.Unit.Value.Duration() == time.Microsecond {
			return fixed(variant.PrimitiveTime, 8)
		}
	case *format.TimestampType:
		if t, ok := timestamps[clock{logical.Unit.Value.Duration(), logical.IsAdjustedToUTC}]; ok {
			return fixed(t, 8)
		}
	}
	return nil
}

type clock struct {
	unit  time.Duration
	isUTC bool
}

var (
	plainScalars = map[format.Type]scalar{
		format.Boolean:   appendBoolean,
		format.Int32:     fixed(variant.PrimitiveInt32, 4),
		format.Int64:     fixed(variant.PrimitiveInt64, 8),
		format.Float:     fixed(variant.PrimitiveFloat, 4),
		format.Double:    fixed(variant.PrimitiveDouble, 8),
		format.ByteArray: sized(variant.PrimitiveBinary),
	}
	integers = map[format.IntType]variant.PrimitiveType{
		{BitWidth: 8, IsSigned: true}:  variant.PrimitiveInt8,
		{BitWidth: 16, IsSigned: true}: variant.PrimitiveInt16,
		{BitWidth: 32, IsSigned: true}: variant.PrimitiveInt32,
		{BitWidth: 64, IsSigned: true}: variant.PrimitiveInt64,
	}
	timestamps = map[clock]variant.PrimitiveType{
		{time.Microsecond, true}:  variant.PrimitiveTimestamp,
		{time.Microsecond, false}: variant.PrimitiveTimestampNTZ,
		{time.Nanosecond, true}:   variant.PrimitiveTimestampNanos,
		{time.Nanosecond, false}:  variant.PrimitiveTimestampNTZNanos,
	}
)

// fixed takes the low bytes, which both formats have first.
func fixed(t variant.PrimitiveType, width int) scalar {
	return func(dst, stored []byte) []byte { return append(append(dst, primitiveHeader(t)), stored[:width]...) }
}

func sized(t variant.PrimitiveType) scalar {
	return func(dst, stored []byte) []byte {
		return append(appendUint(append(dst, primitiveHeader(t)), len(stored), 4), stored...)
	}
}

func appendBoolean(dst, stored []byte) []byte {
	if stored[0] != 0 {
		return append(dst, primitiveHeader(variant.PrimitiveTrue))
	}
	return append(dst, primitiveHeader(variant.PrimitiveFalse))
}

func appendString(dst, stored []byte) []byte {
	const longestShort = 63
	if len(stored) > longestShort {
		return sized(variant.PrimitiveString)(dst, stored)
	}
	return append(append(dst, header(variant.BasicShortString, len(stored))), stored...)
}

func decimal(physical format.Type, scale byte) scalar {
	const widest = 16
	return func(dst, stored []byte) []byte {
		switch physical {
		case format.Int32:
			return append(append(dst, primitiveHeader(variant.PrimitiveDecimal4), scale), stored...)
		case format.Int64:
			return append(append(dst, primitiveHeader(variant.PrimitiveDecimal8), scale), stored...)
		}
		// Parquet has the high bytes of these first, and may leave out those that only repeat the sign.
		var sign byte
		if len(stored) > 0 && stored[0] >= 0x80 {
			sign = 0xff
		}
		digits := append(slices.Repeat([]byte{sign}, widest), stored...)
		slices.Reverse(digits)
		return append(append(dst, primitiveHeader(variant.PrimitiveDecimal16), scale), digits[:widest]...)
	}
}
