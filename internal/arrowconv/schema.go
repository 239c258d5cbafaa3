// Package arrowconv converts between Arrow record batches and leaf columns.
//
// How Arrow represents a value makes no difference: dictionary, run-end, large, view and
// fixed-size forms, child names, timestamp units and the zone of an instant all fall away.
// A type that Delta lacks becomes a protocol.Foreign type, whose values are text:
//
//	time[s|ms|us|ns]      15:04:05.999999999
//	duration[s|ms|us|ns]  the count of units
//	decimal(p,s), p > 38  the digits
//	interval              an ISO 8601 duration, such as P1M2DT3.5S
//	union                 nothing: every value reads as null
package arrowconv

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// tooDeep stands for what lies below column.MaxNesting.
var tooDeep = foreign.Type("nested more than %d deep", column.MaxNesting)

var plainKinds = map[arrow.Type]protocol.Kind{
	arrow.NULL: protocol.Void, arrow.BOOL: protocol.Boolean,
	arrow.INT8: protocol.Byte, arrow.INT16: protocol.Short,
	arrow.INT32: protocol.Integer, arrow.INT64: protocol.Long,
	arrow.UINT8: protocol.Short, arrow.UINT16: protocol.Integer, arrow.UINT32: protocol.Long,
	arrow.FLOAT16: protocol.Float, arrow.FLOAT32: protocol.Float, arrow.FLOAT64: protocol.Double,
	arrow.STRING: protocol.String, arrow.LARGE_STRING: protocol.String, arrow.STRING_VIEW: protocol.String,
	arrow.BINARY: protocol.Binary, arrow.LARGE_BINARY: protocol.Binary, arrow.BINARY_VIEW: protocol.Binary,
	arrow.FIXED_SIZE_BINARY: protocol.Binary, arrow.DATE32: protocol.Date, arrow.DATE64: protocol.Date,
}

// FromSchema returns the Delta schema that holds every value of an Arrow schema.
func FromSchema(schema *arrow.Schema) protocol.Type { return fromFields(schema.Fields(), 0) }

func fromFields(fields []arrow.Field, depth int) protocol.Type {
	out := make([]protocol.Field, len(fields))
	for i, f := range fields {
		out[i] = protocol.Field{Name: f.Name, Type: fromType(f.Type, depth+1), Nullable: f.Nullable}
	}
	return protocol.StructOf(out...)
}

func fromType(t arrow.DataType, depth int) protocol.Type {
	switch t := t.(type) {
	case *extensions.UUIDType:
		return protocol.Of(protocol.String)
	case *extensions.Bool8Type:
		return protocol.Of(protocol.Boolean)
	case arrow.ExtensionType:
		return fromType(t.StorageType(), depth)
	case *arrow.DictionaryType:
		return fromType(t.ValueType, depth)
	case *arrow.RunEndEncodedType:
		return fromType(t.Encoded(), depth)
	case arrow.UnionType:
		return foreign.Type(foreign.Union)
	case arrow.NestedType:
		return fromNested(t, depth)
	case *arrow.Uint64Type:
		return protocol.DecimalOf(20, 0)
	case arrow.DecimalType:
		return fromDecimal(int(t.GetPrecision()), int(t.GetScale()))
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return protocol.Of(protocol.TimestampNtz)
		}
		return protocol.Of(protocol.Timestamp)
	case *arrow.Time32Type, *arrow.Time64Type:
		return foreign.Type("time[%s]", unitOf(t))
	case *arrow.DurationType:
		return foreign.Type("duration[%s]", t.Unit)
	case *arrow.MonthIntervalType, *arrow.DayTimeIntervalType, *arrow.MonthDayNanoIntervalType:
		return foreign.Type("interval")
	}
	if kind, ok := plainKinds[t.ID()]; ok {
		return protocol.Of(kind)
	}
	return foreign.Type("%s", t.Name())
}

func unitOf(t arrow.DataType) arrow.TimeUnit { return t.(arrow.TemporalWithUnit).TimeUnit() }

func fromNested(t arrow.NestedType, depth int) protocol.Type {
	if depth >= column.MaxNesting {
		return tooDeep
	}
	switch t := t.(type) {
	case *arrow.MapType:
		out := protocol.MapOf(fromType(t.KeyType(), depth+1), fromType(t.ItemType(), depth+1))
		out.Fields[1].Nullable = t.ItemField().Nullable
		return out
	case arrow.ListLikeType:
		out := protocol.ArrayOf(fromType(t.Elem(), depth+1))
		out.Fields[0].Nullable = t.ElemField().Nullable
		return out
	default:
		return fromFields(t.Fields(), depth)
	}
}

// fromDecimal brings the scale between 0 and the precision, where Delta wants it.
func fromDecimal(precision, scale int) protocol.Type {
	precision, scale = max(precision, precision-scale, scale, 1), max(scale, 0)
	if precision > protocol.MaxPrecision {
		return foreign.Type("decimal(%d,%d)", precision, scale)
	}
	return protocol.DecimalOf(precision, scale)
}

var plainTypes = map[protocol.Kind]arrow.DataType{
	protocol.Void: arrow.Null, protocol.Boolean: arrow.FixedWidthTypes.Boolean,
	protocol.Byte: arrow.PrimitiveTypes.Int8, protocol.Short: arrow.PrimitiveTypes.Int16,
	protocol.Integer: arrow.PrimitiveTypes.Int32, protocol.Long: arrow.PrimitiveTypes.Int64,
	protocol.Float: arrow.PrimitiveTypes.Float32, protocol.Double: arrow.PrimitiveTypes.Float64,
	protocol.String: arrow.BinaryTypes.String, protocol.Foreign: arrow.BinaryTypes.String,
	protocol.Binary: arrow.BinaryTypes.Binary, protocol.Date: arrow.FixedWidthTypes.Date32,
	protocol.Timestamp:    &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	protocol.TimestampNtz: &arrow.TimestampType{Unit: arrow.Microsecond},
}

// ToSchema returns the plainest Arrow schema for a Delta schema. Foreign types become strings.
func ToSchema(schema protocol.Type) *arrow.Schema { return arrow.NewSchema(toFields(schema), nil) }

func toFields(t protocol.Type) []arrow.Field {
	fields := make([]arrow.Field, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = arrow.Field{Name: f.Name, Type: toType(f.Type), Nullable: f.Nullable}
	}
	return fields
}

func toType(t protocol.Type) arrow.DataType {
	fields := toFields(t)
	switch t.Kind {
	case protocol.Struct:
		return arrow.StructOf(fields...)
	case protocol.Array:
		return arrow.ListOfField(fields[0])
	case protocol.Map:
		out := arrow.MapOf(fields[0].Type, fields[1].Type)
		out.SetItemNullable(fields[1].Nullable)
		return out
	case protocol.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	default:
		return plainTypes[t.Kind]
	}
}
