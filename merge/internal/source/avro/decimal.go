package avro

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// maxDecimalBytes bounds the time that spelling one takes. PostgreSQL's largest numeric is smaller.
const maxDecimalBytes = 64 << 10

func decimal(s *Schema) scalar {
	if s.Precision > protocol.MaxPrecision {
		return scalar{foreign.Type("decimal(%d,%d)", s.Precision, s.Scale), func(d *decoder, v *column.Values) {
			v.AppendString(d.spellDecimal(d.bytesOf(s), s.Scale))
		}}
	}
	t := protocol.DecimalOf(s.Precision, s.Scale)
	above := decimal128.GetScaleMultiplier(s.Precision)
	below := above.Negate()
	return scalar{t, func(d *decoder, v *column.Values) {
		unscaled := d.bytesOf(s)
		n, fits := toInt128(unscaled)
		if !fits || !n.Less(above) || !below.Less(n) {
			problem := fmt.Sprintf("has more digits than its type, %s, declares", t)
			d.refuse(fmt.Sprintf("%.80s", d.spellDecimal(unscaled, s.Scale)), problem+orExclude)
		}
		column.AppendDecimal(v, n)
	}}
}

// toInt128 takes big-endian two's complement of any length.
func toInt128(number []byte) (_ decimal128.Num, fits bool) {
	var sign int64
	if len(number) > 0 && number[0] >= 0x80 {
		sign = -1
	}
	high, low := sign, uint64(sign)
	for _, b := range number {
		if high>>55 != sign { // the shift would lose a digit, or change the sign
			return decimal128.Num{}, false
		}
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	return decimal128.New(high, low), true
}

// readBigDecimal reads bytes that hold two values: the unscaled number as bytes, and the scale.
func (d *decoder) readBigDecimal(v *column.Values) {
	inner := cursor{data: d.bytes(), ceiling: math.MaxInt64}
	unscaled := inner.bytes()
	scale := inner.int()
	if inner.err != nil || inner.has(1) {
		d.refuse("a value", "is not a big-decimal"+orExclude)
	}
	v.AppendString(d.spellDecimal(unscaled, int(scale)))
}

func (d *decoder) spellDecimal(unscaled []byte, scale int) string {
	if len(unscaled) > maxDecimalBytes {
		d.refuse(fmt.Sprintf("a decimal of %d bytes", len(unscaled)), "is too long"+orExclude)
		return ""
	}
	text := foreign.Decimal(foreign.Unscaled(unscaled), scale)
	d.spend(int64(len(text)))
	return text
}
