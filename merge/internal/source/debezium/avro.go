package debezium

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/avro"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/source/textfile"
)

// conversion says how a file's records become rows. Those of Avro are first spelled as Connect's
// JSON converter would have, a line each, so that both give the same rows.
func conversion(in format.Input, newRewriter textfile.NewRewriter) (textfile.Conversion, error) {
	c := textfile.Conversion{NewRewriter: newRewriter}
	head := make([]byte, min(in.Size, 4))
	if n, err := in.Content.ReadAt(head, 0); n < len(head) {
		return c, err
	}
	if string(head) == "PAR1" {
		return c, fault.BadData("it is Parquet, and --feed debezium reads JSON and Avro; load flattened " +
			"events without it, as with --delete-when __deleted=true --order-by __lsn")
	}
	if (avro.Format{}).HasSignature(head) {
		size, options := in.Size, in.Options
		c.Transcode = func(stored io.Reader) (io.Reader, error) { return avroAsJSON(stored, size, options) }
	}
	return c, nil
}

func avroAsJSON(stored io.Reader, size int64, options *format.Options) (io.Reader, error) {
	file, err := avro.Open(stored, size, options)
	if err != nil {
		return nil, err
	}
	converted := avroConverter{}
	whole, err := converted.convert(file.Schema, 0)
	if err != nil {
		return nil, err
	}
	block, err := json.Marshal(whole)
	if err != nil {
		return nil, fault.BadData("its schema is not one of Kafka Connect's: %w", err)
	}
	for _, s := range converted.counted {
		s.Logical = ""
	}
	return file.JSONLines(`{"schema":`+string(block)+`,"payload":`, "}"), nil
}

var connectTypes = map[avro.Kind]string{
	avro.Null: "string", avro.Boolean: "boolean", avro.Int: "int32", avro.Long: "int64",
	avro.Float: "float", avro.Double: "double", avro.Bytes: "bytes", avro.Fixed: "bytes",
	avro.String: "string", avro.Enum: "string", avro.Record: "struct", avro.Array: "array", avro.Map: "map",
}

// connectNames is for a logical type without a connect.name. Those that it lacks are spelled out.
var connectNames = map[string]string{
	"decimal":                fixedDecimal,
	"date":                   "io.debezium.time.Date",
	"time-millis":            "io.debezium.time.Time",
	"time-micros":            "io.debezium.time.MicroTime",
	"local-timestamp-millis": "io.debezium.time.Timestamp",
	"local-timestamp-micros": "io.debezium.time.MicroTimestamp",
	"local-timestamp-nanos":  "io.debezium.time.NanoTimestamp",
	"timestamp-millis":       avroMillis,
	"timestamp-micros":       avroMicros,
	"timestamp-nanos":        avroNanos,
}

// An avroConverter finds the Connect schema that an Avro one was made from.
type avroConverter struct {
	// counted are the logical types whose plain values Connect's JSON has.
	counted []*avro.Schema
}

func (c *avroConverter) convert(from *avro.Schema, depth int) (_ *schema, err error) {
	from, _ = from.NotNull()
	if from.Kind == avro.Union || depth > column.MaxNesting {
		return nil, fault.Rejected("its schema has a union of several types or a recursive type, " +
			"which Debezium does not send; load it without --feed")
	}
	s := &schema{Type: cmp.Or(property(from, "connect.type"), connectTypes[from.Kind])}
	s.Name = property(from, "connect.name")
	if s.Default, err = connectDefault(from); err != nil {
		return nil, err
	}
	switch from.Kind {
	case avro.Record:
		s.Name = cmp.Or(s.Name, from.Name)
		err = c.convertFields(s, from.Fields, depth)
	case avro.Map:
		s.Keys = &schema{Type: "string"}
		s.Values, err = c.convert(from.Items, depth+1)
	case avro.Array:
		s.Items, err = c.convert(from.Items, depth+1)
		if err == nil && isMapEntry(from.Items) {
			s.Type, s.Items, s.Keys, s.Values = "map", nil, s.Items.Fields[0], s.Items.Fields[1]
		}
	default:
		c.convertLogical(s, from)
	}
	return s, err
}

func (c *avroConverter) convertFields(s *schema, fields []avro.Field, depth int) error {
	for _, f := range fields {
		field, err := c.convert(f.Type, depth+1)
		if err != nil {
			return err
		}
		field.Field = f.Name
		s.Fields = append(s.Fields, field)
	}
	return nil
}

func (c *avroConverter) convertLogical(s *schema, from *avro.Schema) {
	parameters, _ := from.Attributes["connect.parameters"].(map[string]any)
	parameter := func(name string, otherwise int) json.Number {
		return json.Number(cmp.Or(spelled(parameters[name]), strconv.Itoa(otherwise)))
	}
	switch name := connectNames[from.Logical]; {
	case name != "":
		if _, isTemporal := temporals[s.Name]; !isTemporal {
			s.Name = name
		}
		c.counted = append(c.counted, from)
	case from.Logical == "big-decimal":
		s.Name = fixedDecimal
	case from.Logical != "":
		s.Type = "string"
	}
	if s.Name == fixedDecimal {
		s.Parameters.Scale = parameter("scale", from.Scale)
		s.Parameters.Precision = parameter("connect.decimal.precision", from.Precision)
	}
}

// isMapEntry recognises the items of the array that stands for a map whose keys are not plain strings.
func isMapEntry(s *avro.Schema) bool {
	const entry = "MapEntry"
	isNamed := strings.HasSuffix(s.Name, "."+entry) || property(s, "connect.internal.type") == entry
	return isNamed && len(s.Fields) == 2 && s.Fields[0].Name == "key" && s.Fields[1].Name == "value"
}

// connectDefault returns a type's default as JSON has it. Avro's bytes are a character each.
func connectDefault(s *avro.Schema) (json.RawMessage, error) {
	value, found := s.Attributes["connect.default"]
	if !found {
		return nil, nil
	}
	if text, isText := value.(string); isText && s.Kind == avro.Bytes {
		var bytes []byte
		for _, r := range text {
			bytes = append(bytes, byte(r))
		}
		value = bytes
	}
	return json.Marshal(value)
}

func property(s *avro.Schema, name string) string { return spelled(s.Attributes[name]) }

func spelled(property any) string {
	if property == nil {
		return ""
	}
	return fmt.Sprint(property)
}
