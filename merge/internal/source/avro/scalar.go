package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A scalar is a type without parts. Its read appends one value, even if it refuses that.
type scalar struct {
	delta protocol.Type
	read  func(*decoder, *column.Values)
}

var primitives = [...]scalar{
	Null:    {protocol.Of(protocol.Void), nil},
	Boolean: {protocol.Of(protocol.Boolean), (*decoder).readBoolean},
	Int:     {protocol.Of(protocol.Integer), (*decoder).readInt},
	Long:    {protocol.Of(protocol.Long), (*decoder).readLong},
	Float:   {protocol.Of(protocol.Float), (*decoder).readFloat},
	Double:  {protocol.Of(protocol.Double), (*decoder).readDouble},
	Bytes:   {protocol.Of(protocol.Binary), (*decoder).readBytes},
	String:  {protocol.Of(protocol.String), (*decoder).readString},
}

var logicalTypes = map[string]scalar{
	"big-decimal":            {foreign.Type("decimal(of any scale)"), (*decoder).readBigDecimal},
	"uuid":                   {protocol.Of(protocol.String), (*decoder).readUUID},
	"duration":               {foreign.Type("interval"), (*decoder).readDuration},
	"date":                   {protocol.Of(protocol.Date), (*decoder).readDate},
	"time-millis":            timeOfDay("ms", time.Millisecond),
	"time-micros":            timeOfDay("us", time.Microsecond),
	"timestamp-millis":       timestamp(protocol.Timestamp, time.Millisecond),
	"timestamp-micros":       timestamp(protocol.Timestamp, time.Microsecond),
	"timestamp-nanos":        timestamp(protocol.Timestamp, time.Nanosecond),
	"local-timestamp-millis": timestamp(protocol.TimestampNtz, time.Millisecond),
	"local-timestamp-micros": timestamp(protocol.TimestampNtz, time.Microsecond),
	"local-timestamp-nanos":  timestamp(protocol.TimestampNtz, time.Nanosecond),
}

// scalarOf also takes a record without fields, which is a leaf with an empty value.
func scalarOf(s *Schema) scalar {
	switch {
	case s.Logical == "decimal":
		return decimal(s)
	case s.Logical != "":
		return logicalTypes[s.Logical]
	case s.Kind == Fixed:
		return scalar{protocol.Of(protocol.Binary), func(d *decoder, v *column.Values) {
			v.AppendBytes(d.bytesOf(s))
		}}
	case s.Kind == Enum:
		return scalar{protocol.Of(protocol.String), func(d *decoder, v *column.Values) {
			symbol := d.symbol(s)
			d.spend(int64(len(symbol)))
			v.AppendString(symbol)
		}}
	case s.Kind == Record:
		return scalar{protocol.StructOf(), func(_ *decoder, v *column.Values) { v.AppendString("") }}
	}
	return primitives[s.Kind]
}

// bytesOf reads a value of the kind Bytes or Fixed.
func (d *decoder) bytesOf(s *Schema) []byte {
	if s.Kind == Fixed {
		return d.sized(int64(s.Size))
	}
	return d.bytes()
}

func (d *decoder) readBoolean(v *column.Values) { column.Append(v, d.boolean()) }
func (d *decoder) readInt(v *column.Values)     { column.Append(v, d.int()) }
func (d *decoder) readLong(v *column.Values)    { column.Append(v, d.long()) }
func (d *decoder) readFloat(v *column.Values)   { column.Append(v, d.uint32()) }
func (d *decoder) readDouble(v *column.Values)  { column.Append(v, d.uint64()) }
func (d *decoder) readBytes(v *column.Values)   { v.AppendBytes(d.bytes()) }
func (d *decoder) readString(v *column.Values)  { v.AppendBytes(d.text()) }

func (d *decoder) text() []byte {
	text := d.bytes()
	if !utf8.Valid(text) && !d.keepsInvalidText {
		const shown = 100
		d.refuseBytes(text, column.Quote(string(text[:min(len(text), shown)])), "is not valid UTF-8"+orExclude)
	}
	return text
}

func (d *decoder) readUUID(v *column.Values) {
	var id uuid.UUID
	copy(id[:], d.sized(int64(len(id))))
	v.AppendString(id.String())
}

func (d *decoder) readDuration(v *column.Values) {
	var parts [12]byte
	copy(parts[:], d.sized(int64(len(parts))))
	part := func(i int) int64 { return int64(binary.LittleEndian.Uint32(parts[4*i:])) }
	v.AppendString(foreign.Interval(part(0), part(1), part(2)*int64(time.Millisecond)))
}

func (d *decoder) readDate(v *column.Values) {
	day := d.int()
	if d.file.calendar.Legacy {
		day = int32(wire.RebaseDay(int64(day)))
	}
	column.Append(v, day)
}

func timeOfDay(name string, unit time.Duration) scalar {
	return scalar{foreign.Type("time[%s]", name), func(d *decoder, v *column.Values) {
		if count := d.long(); !foreign.AppendTimeOfDay(v, count, unit) {
			v.AppendString("")
			d.refuse(fmt.Sprintf("%d %s from midnight", count, name), "is not a time of day"+orExclude)
		}
	}}
}

func timestamp(kind protocol.Kind, unit time.Duration) scalar {
	return scalar{protocol.Of(kind), func(d *decoder, v *column.Values) {
		micros := d.long()
		switch unit {
		case time.Millisecond:
			micros = d.fromMillis(micros)
		case time.Nanosecond:
			micros = d.fromNanos(micros, kind)
		}
		if d.file.calendar.Legacy && kind == protocol.Timestamp {
			micros = d.rebase(micros)
		}
		column.Append(v, micros)
	}}
}

func (d *decoder) fromMillis(millis int64) (micros int64) {
	if millis < math.MinInt64/1000 || millis > math.MaxInt64/1000 {
		d.refuse(fmt.Sprintf("%d ms from 1970", millis), "is beyond the range of a timestamp"+orExclude)
	}
	return millis * 1000
}

func (d *decoder) fromNanos(nanos int64, kind protocol.Kind) (micros int64) {
	at := time.Unix(0, nanos).UTC()
	if nanos%1000 != 0 && !d.file.options.TruncateNanos {
		text := at.Format(time.RFC3339Nano)
		if kind == protocol.TimestampNtz {
			text = strings.TrimSuffix(text, "Z")
		}
		d.refuse(text, "has nanosecond digits, and Delta stores microseconds; --truncate-nanos drops them")
	}
	return at.UnixMicro()
}

func (d *decoder) rebase(micros int64) int64 {
	rebased, ok := d.file.calendar.RebaseMicros(micros)
	if !ok {
		d.refuse(time.UnixMicro(micros).UTC().Format(time.RFC3339Nano), wire.NotRebased)
	}
	return rebased
}
