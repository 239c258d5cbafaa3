// Package foreign reads the values of types that Delta lacks, so that Parquet, Arrow and
// Avro files give the same.
package foreign

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// Type returns a type that lakemerge cannot store.
func Type(format string, args ...any) protocol.Type {
	return protocol.Type{Kind: protocol.Foreign, Name: fmt.Sprintf(format, args...)}
}

// Union names the type of an Arrow union, whose values are not read.
const Union = "union"

// UnionOf starts the name of a union whose values are held as text, as Avro's are.
const UnionOf = "union of "

// Unscaled reads a decimal's digits, which are big-endian two's complement of any length.
func Unscaled(stored []byte) *big.Int {
	n := new(big.Int).SetBytes(stored)
	if len(stored) > 0 && stored[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	return n
}

// Decimal spells a number in full, or with an exponent if that would take very many zeros.
func Decimal(unscaled *big.Int, scale int) string {
	const mostZeros = 1000 // Arrow and Avro allow a scale of two billion
	if scale > mostZeros || scale < -mostZeros {
		return fmt.Sprintf("%de%d", unscaled, -scale)
	}
	return column.FormatDecimal(unscaled, scale)
}

// HalfToFloat is exact for every half float. arrow-go's float16 misreads the subnormal ones.
func HalfToFloat(half uint16) float32 {
	sign, exponent, fraction := uint32(half>>15)<<31, uint32(half>>10&0x1f), uint32(half&0x3ff)
	switch exponent {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)/(1<<24)))
	case 0x1f:
		return math.Float32frombits(sign | 0xff<<23 | fraction<<13)
	default:
		return math.Float32frombits(sign | (exponent+127-15)<<23 | fraction<<13)
	}
}

// AppendTimeOfDay appends a count of units since midnight as 15:04:05.999999999, if it
// lies within a day.
func AppendTimeOfDay(dst *column.Values, count int64, unit time.Duration) bool {
	if count < 0 || count >= int64(24*time.Hour/unit) {
		return false
	}
	const layout = "15:04:05.999999999"
	var text [len(layout)]byte
	dst.AppendBytes(time.Unix(0, count*int64(unit)).UTC().AppendFormat(text[:0], layout))
	return true
}

// Interval spells an ISO 8601 duration, in which each part has its own sign.
func Interval(months, days, nanos int64) string {
	text := "P"
	if months != 0 {
		text += fmt.Sprintf("%dM", months)
	}
	if days != 0 {
		text += fmt.Sprintf("%dD", days)
	}
	if nanos != 0 || text == "P" {
		seconds := strings.TrimRight(column.FormatDecimal(big.NewInt(nanos), 9), "0")
		text += "T" + strings.TrimSuffix(seconds, ".") + "S"
	}
	return text
}
