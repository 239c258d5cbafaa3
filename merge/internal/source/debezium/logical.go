package debezium

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// The names of the decimal types.
const (
	fixedDecimal    = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
)

// A temporal is a named type of dates or times.
type temporal struct {
	kind protocol.Kind
	// spell turns a count into ISO 8601. It is nil for a type that is sent as text.
	spell func(count int64) string
	// falseZone says that the text ends in a Z, although the database's value has no zone.
	falseZone bool
}

// Digits of a second in each unit.
const (
	millis = 3
	micros = 6
	nanos  = 9
)

// temporals has the types of every time.precision.mode.
// Delta lacks times of day and durations, so they are strings.
var temporals = map[string]temporal{
	"io.debezium.time.Date":           {kind: protocol.Date, spell: spellDate},
	"io.debezium.time.IsoDate":        {kind: protocol.Date, falseZone: true},
	"io.debezium.time.Timestamp":      {kind: protocol.TimestampNtz, spell: timestampIn(millis)},
	"io.debezium.time.MicroTimestamp": {kind: protocol.TimestampNtz, spell: timestampIn(micros)},
	"io.debezium.time.NanoTimestamp":  {kind: protocol.TimestampNtz, spell: timestampIn(nanos)},
	"io.debezium.time.IsoTimestamp":   {kind: protocol.TimestampNtz, falseZone: true},
	"io.debezium.time.ZonedTimestamp": {kind: protocol.Timestamp},
	"io.debezium.time.Time":           {kind: protocol.String, spell: timeIn(millis)},
	"io.debezium.time.MicroTime":      {kind: protocol.String, spell: timeIn(micros)},
	"io.debezium.time.NanoTime":       {kind: protocol.String, spell: timeIn(nanos)},
	"io.debezium.time.IsoTime":        {kind: protocol.String, falseZone: true},
	"io.debezium.time.MicroDuration":  {kind: protocol.String, spell: durationIn(micros)},
	"io.debezium.time.NanoDuration":   {kind: protocol.String, spell: durationIn(nanos)},

	"org.apache.kafka.connect.data.Date": {kind: protocol.Date, spell: spellDate},
	"org.apache.kafka.connect.data.Time": {kind: protocol.String, spell: timeIn(millis)},
	// Debezium sends this for columns without a zone.
	"org.apache.kafka.connect.data.Timestamp": {kind: protocol.TimestampNtz, spell: timestampIn(millis)},

	avroMillis: {kind: protocol.Timestamp, spell: instantIn(millis)},
	avroMicros: {kind: protocol.Timestamp, spell: instantIn(micros)},
	avroNanos:  {kind: protocol.Timestamp, spell: instantIn(nanos)},
}

// These name Avro's instants, which no type of Connect counts.
const (
	avroMillis = "avro.timestamp-millis"
	avroMicros = "avro.timestamp-micros"
	avroNanos  = "avro.timestamp-nanos"
)

// What PostgreSQL's connector sends for infinity, besides the limits of int64.
const (
	infiniteDay, negativeInfiniteDay       = 2146033979, -2147472691
	infiniteMillis, negativeInfiniteMillis = 9223372036825200000, -9223372036832400000
)

func spellDate(days int64) string {
	switch days {
	case infiniteDay:
		return "infinity"
	case negativeInfiniteDay:
		return "-infinity"
	}
	if days != int64(int32(days)) { // seconds might overflow into a valid date
		return fmt.Sprintf("%d days", days)
	}
	return time.Unix(days*24*60*60, 0).UTC().Format(time.DateOnly)
}

func timestampIn(digits int) func(int64) string {
	perSecond := int64(math.Pow10(digits))
	return func(count int64) string {
		switch count {
		case math.MaxInt64, infiniteMillis:
			return "infinity"
		case math.MinInt64, negativeInfiniteMillis:
			return "-infinity"
		}
		at := time.Unix(count/perSecond, count%perSecond*(1e9/perSecond))
		return at.UTC().Format("2006-01-02T15:04:05.999999999")
	}
}

func instantIn(digits int) func(int64) string {
	spell := timestampIn(digits)
	return func(count int64) string {
		text := spell(count)
		if strings.HasSuffix(text, "infinity") {
			return text
		}
		return text + "Z"
	}
}

// timeIn also spells times outside a day: PostgreSQL has 24:00:00, and MySQL up to ±838 hours.
func timeIn(digits int) func(int64) string {
	perSecond := uint64(math.Pow10(digits))
	return func(count int64) string {
		sign, size := "", uint64(count)
		if count < 0 {
			sign, size = "-", -size
		}
		seconds := size / perSecond
		return trimFraction(fmt.Sprintf("%s%02d:%02d:%02d.%0*d",
			sign, seconds/3600, seconds/60%60, seconds%60, digits, size%perSecond))
	}
}

func durationIn(digits int) func(int64) string {
	return func(count int64) string {
		return "PT" + trimFraction(column.FormatDecimal(big.NewInt(count), digits)) + "S"
	}
}

// trimFraction drops the zeros that end a fraction.
func trimFraction(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// spellDecimal spells an unscaled value in big-endian two's complement, as a JSON number.
func spellDecimal(unscaled []byte, scale int) string {
	n := foreign.Unscaled(unscaled)
	const mostZeros = 100 // so that a few bytes cannot ask for gigabytes of them
	if scale < -mostZeros || scale > mostZeros+3*len(unscaled) {
		return n.String() + "e" + strconv.Itoa(-scale)
	}
	return column.FormatDecimal(n, scale)
}

// decimalType returns the type of a column with a precision, or 0 for none, and a scale.
// Where no Delta decimal holds all that the column might, its values widen a small one.
func decimalType(precision, scale int) protocol.Type {
	const leastWholeDigits, mostOpenScale = 10, 18
	whole, fraction := max(precision-scale, 0), max(scale, 0)
	if precision > 0 && whole+fraction <= protocol.MaxPrecision {
		return protocol.DecimalOf(whole+fraction, fraction)
	}
	if fraction > mostOpenScale {
		fraction = 0
	}
	return protocol.DecimalOf(leastWholeDigits+fraction, fraction)
}
