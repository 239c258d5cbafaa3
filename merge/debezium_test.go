package merge_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func debezium(edits ...func(*merge.Job)) merge.Job {
	job := merge.Job{Key: []string{"id"}, Feed: merge.FeedDebezium}
	for _, edit := range edits {
		edit(&job)
	}
	return job
}

func casting(name, typeName string) func(*merge.Job) {
	return func(j *merge.Job) { j.Cast = pairs{name: typeName} }
}

func excluding(names ...string) func(*merge.Job) {
	return func(j *merge.Job) { j.Exclude = names }
}

func orderedBy(names ...string) func(*merge.Job) {
	return func(j *merge.Job) { j.OrderBy = strings.Join(names, ",") }
}

// envelopeFrom spells an event whose row is after the change, or before a delete.
func envelopeFrom(source, op, row string) string {
	before, after := "null", row
	if op == "d" {
		before, after = after, before
	}
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{%s},"op":%q,"ts_ms":1}`, before, after, source, op)
}

func envelope(op string, lsn int, row string) string {
	const source = `"connector":"postgresql","db":"shop","schema":"public","table":"orders","ts_ms":%d,"lsn":%d`
	return envelopeFrom(fmt.Sprintf(source, 1000+lsn, lsn), op, row)
}

// withSchema wraps an envelope whose row has an id, and a column v of the given schema.
func withSchema(v, event string) string {
	fields := `[{"field":"id","type":"int32"},{"field":"v",` + v + `}]`
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"before","type":"struct","fields":%[1]s},`+
		`{"field":"after","type":"struct","fields":%[1]s}]},"payload":%s}`, fields, event)
}

// created is the insert of a key, which is also its lsn.
func created(id int, v string) string {
	return envelope("c", id, fmt.Sprintf(`{"id":%d,"v":%s}`, id, v))
}

func logicalType(base, name string) string { return fmt.Sprintf(`"type":%q,"name":%q`, base, name) }

func timeType(name string) string {
	if strings.HasPrefix(name, "Iso") || strings.HasPrefix(name, "Zoned") {
		return logicalType("string", "io.debezium.time."+name)
	}
	return logicalType("int64", "io.debezium.time."+name)
}

func decimalSchema(precision, scale int) string {
	return logicalType("bytes", "org.apache.kafka.connect.data.Decimal") +
		fmt.Sprintf(`,"parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, scale, precision)
}

// events writes the next file, under the name that Kafka Connect's S3 sink would give it.
func (f *fixture) events(lines ...string) {
	f.Write(fmt.Sprintf("in/orders+0+%010d.json", len(f.List("in"))), strings.Join(lines, "\n")+"\n")
}

// wantCells checks some columns of the table's rows.
func (f *fixture) wantCells(columns string, want ...string) {
	f.T.Helper()
	var got []string
	for _, row := range f.scan() {
		var cells []string
		for name := range strings.FieldsSeq(columns) {
			cells = append(cells, jsonOf(row[name]))
		}
		got = append(got, strings.Join(cells, ","))
	}
	sameLines(f.T, "cells", got, want)
}

func TestDebeziumFormsMixInOneFile(t *testing.T) {
	f := inMemory(t)
	f.events(
		"null", "", `{"schema":null,"payload":null}`, `{"ts_ms":5}`,
		`{"schema":{"type":"struct","fields":[{"field":"ts_ms","type":"int64"}]},"payload":{"ts_ms":5}}`,
		`{"status":"BEGIN","id":"7:1","event_count":null,"data_collections":null,"ts_ms":1}`,
		`{"source":{"table":"other"},"databaseName":"shop","ddl":"ALTER TABLE other","tableChanges":[]}`,
		`{"op":"m","source":{"table":""},"message":{"prefix":"audit","content":""}}`,
		created(1, `"a"`), created(2, `"b"`), withSchema(`"type":"string"`, created(3, `"c"`)),
		`{"id":1,"v":"flat","__op":"u","__deleted":"false","__lsn":9,"__table":"orders","__source_ts_ms":4}`,
		`{"id":2,"v":"","__deleted":"true","__source_lsn":8}`, "null",
		`{"payload":`+envelope("u", 2, `{"id":3,"v":"older"}`)+`}`,
	)
	report := f.load(debezium(func(j *merge.Job) { j.Text.Quarantine = "bad" }))
	equal(t, "bad rows", len(f.quarantined("bad")), 0)
	mentions(t, strings.Join(report.Notes, "\n"), "no schema block")
	f.wantColumns("id integer, v string, _position string")
	f.wantRows(`1,"flat","00000000000000000009-1"`, `3,"c","00000000000000000003-1"`)
}

func TestDebeziumInEveryLayoutOfJSON(t *testing.T) {
	events := []string{created(1, `{"a":[1, 2]}`), "null", created(2, "null"), envelope("d", 3, `{"id":2}`), "null"}
	array := "[" + strings.Join(events, ",") + "]"
	indented := strings.NewReplacer("{", "{\n  ", ",", ",\n  ").Replace
	for name, content := range map[string]string{
		"array":          array,
		"indented array": indented(array),
		"indented":       indented(strings.Join(events, "\n")),
		"windows":        "\ufeff" + strings.Join(events, "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/no-extension", content)
			f.load(debezium())
			f.wantCells("id v", `1,{"a":[1,2]}`)
		})
	}
}

func TestDebeziumTypes(t *testing.T) {
	connect := func(name string) string { return logicalType("int64", "org.apache.kafka.connect.data."+name) }
	variable := logicalType("struct", "io.debezium.data.VariableScaleDecimal")
	for _, c := range []struct{ schema, sent, column, stored string }{
		{`"type":"int8"`, "-128", "byte", "-128"},
		{`"type":"int64"`, "9223372036854775807", "long", "9223372036854775807"},
		{`"type":"float"`, `"NaN"`, "float", `"NaN"`},
		{`"type":"double"`, `"-Infinity"`, "double", `"-Inf"`},
		{`"type":"double"`, "4.9E-324", "double", "5e-324"},
		{`"type":"string"`, `"2026-01-31"`, "string", `"2026-01-31"`},
		{`"type":"string","default":"north"`, "null", "string", "null"},
		{`"type":"bytes"`, `"AP8Q"`, "binary", `"AP8Q"`},
		{decimalSchema(10, 2), `"+DE="`, "decimal(10,2)", `"-19.99"`},
		{decimalSchema(10, 2), `"1234"`, "decimal(10,2)", `"-26588.24"`},
		{decimalSchema(10, 2), "19.99", "decimal(10,2)", `"19.99"`},
		{decimalSchema(3, -2), `"DA=="`, "decimal(5,0)", `"1200"`},
		{decimalSchema(65, 30), `"Eu7C6zhpr2TfYAAAAA=="`, "decimal(11,1)", `"1.5"`},
		{variable, `{"scale":5,"value":"BMsv"}`, "decimal(15,5)", `"3.14159"`},
		{variable, "null", "decimal(10,0)", "null"},
		{timeType("Date"), "-1", "date", `"1969-12-31"`},
		{connect("Date"), "20484", "date", `"2026-01-31"`},
		{timeType("IsoDate"), `"2026-01-31Z"`, "date", `"2026-01-31"`},
		{timeType("Timestamp"), "-1", "timestamp_ntz", `"1969-12-31 23:59:59.999"`},
		{connect("Timestamp"), "1500", "timestamp_ntz", `"1970-01-01 00:00:01.5"`},
		{timeType("MicroTimestamp"), "253402300799999999", "timestamp_ntz", `"9999-12-31 23:59:59.999999"`},
		{timeType("NanoTimestamp"), "1000", "timestamp_ntz", `"1970-01-01 00:00:00.000001"`},
		{timeType("IsoTimestamp"), `"2026-01-31T10:00:00Z"`, "timestamp_ntz", `"2026-01-31 10:00:00"`},
		{timeType("ZonedTimestamp"), `"2026-01-31T10:00:00+02:00"`, "timestamp", `"2026-01-31 08:00:00Z"`},
		{timeType("Time"), "36000500", "string", `"10:00:00.5"`},
		{connect("Time"), "0", "string", `"00:00:00"`},
		{timeType("MicroTime"), "86400000000", "string", `"24:00:00"`},
		{timeType("MicroTime"), "-3020399000000", "string", `"-838:59:59"`},
		{timeType("NanoTime"), "1", "string", `"00:00:00.000000001"`},
		{timeType("IsoTime"), `"10:00:00.5Z"`, "string", `"10:00:00.5"`},
		{timeType("ZonedTime"), `"08:00:00Z"`, "string", `"08:00:00Z"`},
		{timeType("MicroDuration"), "-90500000", "string", `"PT-90.5S"`},
		{`"type":"array","items":{` + timeType("Date") + `}`, "[1,null]", "[date]", `["1970-01-02",null]`},
		{`"type":"array","items":{"type":"bytes"}`, `["AP8Q",""]`, "[binary]", `["AP8Q",""]`},
		{`"type":"array","items":{"type":"int16"}`, "null", "[short]", "null"},
		{`"type":"struct","fields":[{"field":"at",` + timeType("Date") + `}]`, `{"at":0}`, "{at date}", `{"at":"1970-01-01"}`},
		{`"type":"struct","fields":[{"field":"x","type":"double"}]`, "null", "{x double}", "null"},
		{`"type":"map","keys":{"type":"string"},"values":{` + timeType("Date") + `}`, `{"a\"":0}`,
			"map<string,date>", `[{"key":"a\"","value":"1970-01-01"}]`},
		{`"type":"map","keys":{"type":"int32"},"values":{"type":"bytes"}`, `[[7,"AP8Q"]]`,
			"map<integer,binary>", `[{"key":7,"value":"AP8Q"}]`},
	} {
		t.Run(c.column+" "+c.sent, func(t *testing.T) {
			f := inMemory(t)
			f.events(withSchema(c.schema, created(1, c.sent)))
			f.load(debezium())
			f.wantColumns("id integer, v " + c.column + ", _position string")
			f.wantCells("v", c.stored)
		})
	}
}

func TestDebeziumValuesThatNoTypeKeeps(t *testing.T) {
	asNull := func(j *merge.Job) { j.Text.Null = []string{"infinity", "-infinity"} }
	asString := casting("v", "string")
	zoned := timeType("ZonedTimestamp")
	for _, c := range []struct {
		schema, sent, says string
		remedy             func(*merge.Job)
		stored             string
	}{
		{timeType("Date"), "2146033979", "--null infinity", asNull, "null"},
		{timeType("Date"), "3789391", "--cast v=string", asString, `"12345-01-01"`},
		{timeType("Date"), "-735160", "--cast v=string", asString, `"-0043-03-15"`},
		{timeType("MicroTimestamp"), "-9223372036854775808", "--null", asNull, "null"},
		{timeType("Timestamp"), "9223372036825200000", "--cast v=string", asString, `"infinity"`},
		{zoned, `"infinity"`, "--null infinity", asNull, "null"},
		{zoned, `"-0043-03-15T10:00:00.000000Z"`, "--cast v=string", asString, `"-0043-03-15T10:00:00.000000Z"`},
		{timeType("NanoTimestamp"), "1001", "--truncate-nanos",
			func(j *merge.Job) { j.TruncateNanos = true }, `"1970-01-01 00:00:00.000001"`},
		{decimalSchema(50, 2), `"AQAAAAAAAAAAAAAAAAAAAAAA"`, "--cast v=string", asString,
			`"871122859317602466466238995025326621327.36"`},
	} {
		t.Run(c.sent, func(t *testing.T) {
			f := inMemory(t)
			f.events("null", withSchema(c.schema, created(1, c.sent)))
			f.refuse(debezium(), merge.ErrBadData, ".json, line 2, column v", c.says)
			f.load(debezium(c.remedy))
			f.wantCells("v", c.stored)
		})
	}
}

func TestDebeziumEventsKeepTheirOwnSchemas(t *testing.T) {
	for _, c := range []struct{ narrow, first, wide, second, column, want1, want2 string }{
		{decimalSchema(10, 2), `"BNI="`, decimalSchema(14, 4), `"BNI="`, "decimal(14,4)", `"12.34"`, `"0.1234"`},
		{`"type":"int32"`, "1", `"type":"int64"`, "2", "long", "1", "2"},
		{`"type":"float"`, "1.1", `"type":"double"`, "1.1", "double", "1.100000023841858", "1.1"},
		{timeType("Date"), "1", timeType("Timestamp"), "1", "timestamp_ntz",
			`"1970-01-02 00:00:00"`, `"1970-01-01 00:00:00.001"`},
		{timeType("Timestamp"), "1", timeType("MicroTimestamp"), "1", "timestamp_ntz",
			`"1970-01-01 00:00:00.001"`, `"1970-01-01 00:00:00.000001"`},
	} {
		old, later := withSchema(c.narrow, created(1, c.first)), withSchema(c.wide, created(2, c.second))
		for _, runs := range [][]string{{old + "\n" + later}, {old, later}, {later, old}} {
			f := inMemory(t)
			for _, run := range runs {
				f.events(run)
				f.load(debezium(func(j *merge.Job) { j.EnableFeatures = []string{"timestampNtz"} }))
			}
			f.wantColumns("id integer, v " + c.column + ", _position string")
			f.wantCells("id v", "1,"+c.want1, "2,"+c.want2)
		}
	}
}

func TestDebeziumTypesWithoutABound(t *testing.T) {
	number, word := withSchema(`"type":"int32"`, created(1, "7")), withSchema(`"type":"string"`, created(2, `"8"`))
	f := inMemory(t)
	f.events(number, word)
	f.refuse(debezium(), merge.ErrRejected, "line 2", "string", "integer", "--cast v=string")
	f.load(debezium(casting("v", "string")))
	f.wantCells("v", `"7"`, `"8"`)

	f = inMemory(t)
	f.events(created(1, `"BNI="`))
	f.load(debezium())
	f.events(withSchema(decimalSchema(10, 2), created(2, `"BNI="`)))
	f.refuse(debezium(), merge.ErrRejected, "decimal(10,2)")
}

func TestDebeziumWithoutASchemaBlockGuessesNothing(t *testing.T) {
	for _, c := range []struct{ schema, first, bare string }{
		{decimalSchema(10, 2), `"BNI="`, `"BNI="`},
		{decimalSchema(10, 2), `"BNI="`, `"1234"`},
		{decimalSchema(10, 2), `"BNI="`, `"None"`},
		{`"type":"int64"`, "1", `"1234"`},
		{`"type":"double"`, "1.5", `"1e10"`},
		{timeType("Date"), "1", "20484"},
		{timeType("Date"), "1", "20260131"},
		{timeType("MicroTimestamp"), "1", "1767323045678901"},
		{timeType("MicroTime"), "1", "11045678901"},
		{`"type":"array","items":{` + timeType("Date") + `}`, "[1]", "[20484]"},
	} {
		t.Run(c.bare, func(t *testing.T) {
			f := inMemory(t)
			f.events(withSchema(c.schema, created(1, c.first)))
			f.load(debezium())
			columns := spellColumns(f.Snapshot().Schema())
			f.events(created(2, c.bare))
			f.refuse(debezium(), merge.ErrBadData, "line 1, column v", "schemas.enable=true")
			f.load(debezium(excluding("v")))
			f.wantColumns(columns)
			f.wantCells("id", "1", "2")
		})
	}
}

func TestDebeziumWithoutASchemaBlockTakesWhatHasOneReading(t *testing.T) {
	for _, c := range []struct{ column, sent, mark, stored string }{
		{"binary", `"AP8Q"`, "", `"AP8Q"`},
		{"decimal(10,2)", "12.34", "", `"12.34"`},
		{"decimal(10,2)", `"12.34"`, "", `"12.34"`},
		{"decimal(10,2)", `"1234"`, ".", `"1234"`},
		{"decimal(10,2)", `{"scale":2,"value":"BNI="}`, "", `"12.34"`},
		{"double", `"Infinity"`, "", `"+Inf"`},
		{"string", "11045678901", "", `"11045678901"`},
	} {
		f := inMemory(t)
		f.events(created(1, c.sent))
		f.load(debezium(casting("v", c.column), func(j *merge.Job) { j.Text.Decimal = c.mark }))
		f.wantCells("v", c.stored)
	}
	f := inMemory(t)
	f.events(created(1, `"1234"`))
	f.refuse(debezium(casting("v", "decimal(10,2)")), merge.ErrBadData, "--decimal .", "--exclude v")
	f.refuse(debezium(casting("id", "date")), merge.ErrBadData, "count")
}

func TestDebeziumNaNLeavesANewColumnItsType(t *testing.T) {
	f := inMemory(t)
	f.events(envelope("c", 1, `{"id":1,"x":"NaN","word":"NaN"}`), envelope("c", 2, `{"id":2,"x":1.5,"word":"a"}`))
	f.load(debezium())
	f.wantColumns("id long, x double, word string, _position string")
	f.wantCells("x word", `"NaN","NaN"`, `1.5,"a"`)
}

func TestDebeziumCastsTakeTheRealValue(t *testing.T) {
	for _, c := range []struct{ schema, sent, to, stored string }{
		{decimalSchema(10, 4), `"AeII"`, "string", `"12.3400"`},
		{decimalSchema(10, 4), `"AeII"`, "double", "12.34"},
		{timeType("MicroTime"), "5", "long", "5"},
		{`"type":"string"`, `"hi"`, "binary", `"aGk="`},
		{`"type":"array","items":{` + timeType("Date") + `}`, "[0]", "string", `"[\"1970-01-01\"]"`},
	} {
		f := inMemory(t)
		f.events(withSchema(c.schema, created(1, c.sent)))
		f.load(debezium(casting("v", c.to)))
		f.wantCells("v", c.stored)
	}
}

func TestDebeziumDeleteIsReadForItsKeyAlone(t *testing.T) {
	zoned := timeType("ZonedTimestamp")
	f := inMemory(t)
	f.events(withSchema(zoned, created(1, "null")), withSchema(zoned, created(2, "null")))
	f.load(debezium())
	f.events(envelope("d", 5, `{"id":1,"v":""}`))
	f.load(debezium(func(j *merge.Job) { j.Strict = true }))
	f.wantCells("id", "2")
	for _, before := range []string{`{"id":null,"v":""}`, `{"v":""}`, `{"id":""}`} {
		f.Write("other/a.json", envelope("d", 6, before))
		f.refuse(from(debezium(), "other"), merge.ErrBadData, "line 1", "REPLICA IDENTITY FULL")
	}
}

func TestDebeziumKeyThatIsRenamedWithinAFile(t *testing.T) {
	f := inMemory(t)
	f.events(created(1, "1"), created(2, "1"))
	f.load(debezium())
	f.events(envelope("d", 3, `{"id":1}`), envelope("c", 4, `{"no":4,"v":1}`), envelope("c", 5, `{"no":5,"v":1}`))
	f.refuse(debezium(), merge.ErrBadData, "line 2", "--rename")
	f.load(debezium(func(j *merge.Job) { j.Key, j.Rename = []string{"no"}, pairs{"id": "no"} }))
	f.wantCells("no", "2", "4", "5")
}

func TestDebeziumColumnThatIsRenamedWithinAFile(t *testing.T) {
	f := inMemory(t)
	f.events(created(1, "1"))
	f.load(debezium())
	f.events(envelope("c", 2, `{"id":2,"v":2}`), envelope("c", 3, `{"id":3,"w":3}`))
	f.load(debezium(func(j *merge.Job) { j.Rename = pairs{"v": "w"} }))
	f.wantCells("w", "1", "2", "3")
}

func TestDebeziumOfTwoTablesIsRefused(t *testing.T) {
	flat := func(name string) string {
		return `{"schema":{"type":"struct","name":"` + name + `","fields":[]},"payload":{"id":1,"__lsn":1}}`
	}
	other := strings.Replace(created(2, "1"), "orders", "items", 1)
	for _, c := range []struct{ first, second, one, another string }{
		{created(1, "1"), other, "shop.public.orders", "shop.public.items"},
		{created(1, "1"), `{"id":1,"__lsn":1,"__table":"items"}`, "shop.public.orders", `"items"`},
		{flat("shop.orders.Value"), flat("shop.items.Value"), "shop.orders", "shop.items"},
	} {
		together, apart := inMemory(t), inMemory(t)
		together.events(c.first, c.second)
		together.refuse(debezium(), merge.ErrBadData, "line 1", "line 2", c.one, c.another)
		apart.events(c.first)
		apart.events(c.second)
		apart.refuse(debezium(), merge.ErrBadData, "0.json", "1.json", c.one, c.another)
	}
}

func TestDebeziumWithoutAPosition(t *testing.T) {
	db2 := func(op string, at int, row string) string {
		return envelopeFrom(fmt.Sprintf(`"connector":"db2","commit_lsn":"0%d"`, at), op, row)
	}
	f := inMemory(t)
	f.events(db2("u", 2, `{"id":1,"v":"new"}`), db2("c", 1, `{"id":1,"v":"old"}`),
		db2("d", 4, `{"id":2}`), db2("c", 3, `{"id":2,"v":"gone"}`))
	f.refuse(debezium(), merge.ErrBadData, "line 1", `"db2"`, "--order-by", "__source_FIELD")
	f.refuse(debezium(orderedBy("__source_lsn")), merge.ErrBadData, "line 1", "__source_lsn")
	f.load(debezium(orderedBy("__source_commit_lsn")))
	f.wantRows(`1,"new","02"`)

	f = inMemory(t)
	f.events(`{"id":1,"version":2,"__op":"u"}`, `{"id":1,"version":1,"__op":"c"}`)
	f.refuse(debezium(), merge.ErrBadData, "line 1", "add.fields", "--order-by")
	f.load(debezium(orderedBy("version")))
	f.wantRows("1,2")
	for _, unplaced := range []string{
		envelope("d", 9, `{"id":1,"version":0}`), envelope("d", 9, `{"id":1,"version":null}`),
		envelope("d", 9, `{"id":1}`), envelope("t", 9, "null"),
	} {
		f.Write("other/a.json", unplaced)
		f.refuse(from(debezium(orderedBy("version")), "other"), merge.ErrBadData, "line 1", "__source_lsn")
	}
	f.events(envelope("d", 9, `{"id":1,"version":2}`))
	f.load(debezium(orderedBy("version")))
	f.wantRows()
}

func TestDebeziumFlattenedWithoutItsDeletes(t *testing.T) {
	f := inMemory(t)
	f.events(`{"id":1,"__op":"c","__lsn":1}`, "null")
	f.refuse(debezium(), merge.ErrBadData, "line 2", "delete.tombstone.handling.mode=rewrite")
}

func TestDebeziumFilesOfOneTombstoneAreNoMistakenCopies(t *testing.T) {
	f := inMemory(t)
	f.events(created(1, "1"))
	for range 2 {
		f.events("null")
		f.events("null")
		f.load(debezium())
	}
	f.wantCells("id", "1")
}

func TestDebeziumQuarantineHasTheEventsAsTheyCame(t *testing.T) {
	good := func(id int) string { return withSchema(timeType("Date"), created(id, "1")) }
	bad := []string{
		withSchema(timeType("Date"), created(2, "2146033979")), created(3, "20484"), `{"after":`, "7",
		envelope("x", 4, `{"id":4}`), envelope("c", 5, "null"), withSchema(`"type":"int128"`, created(6, "1")),
		withSchema(timeType("Date"), envelope("c", 7, "{\"id\":7,\"w\":\"\xff\"}")),
	}
	f := inMemory(t)
	f.events(good(1), "null", strings.Join(bad, "\n"), good(9))
	f.load(debezium(func(j *merge.Job) { j.Text.Quarantine = "bad" }))
	f.wantCells("id", "1", "9")
	var records []string
	for line := range strings.Lines(f.Read(f.List("bad")[0])) {
		var row struct {
			Line   int
			Record string
		}
		check(t, json.Unmarshal([]byte(line), &row))
		equal(t, "line", row.Line, 3+len(records))
		records = append(records, row.Record)
	}
	bad[len(bad)-1] = strings.ToValidUTF8(bad[len(bad)-1], "\ufffd")
	sameLines(t, "records", records, bad)
}

func TestDebeziumWithTheFlagsThatShapeRows(t *testing.T) {
	row := func(id int) string {
		return fmt.Sprintf(`{"order id":%d,"region":"north","secret":"x","old name":"v"}`, id)
	}
	job := debezium(func(j *merge.Job) {
		j.Key, j.NormalizeNames, j.Lineage = []string{"id"}, true, true
		j.Rename = pairs{"order_id": "id", "old_name": "name"}
		j.Include, j.PartitionBy = []string{"order_id", "region", "old_name"}, []string{"region"}
	})
	f := inMemory(t)
	f.events(envelope("c", 1, row(1)), "null", envelope("c", 2, row(2)), envelope("c", 3, row(3)), envelope("d", 4, row(3)))
	f.load(job)
	f.wantCells("id region name secret _source_row", `1,"north","v",null,1`, `2,"north","v",null,2`)

	f.grow(f.List("in")[0], envelope("d", 5, `{"order id":1,"region":null}`)+"\nnull\n")
	equal(t, "rows of the grown file", f.load(job).Rows, merge.RowCounts{Deleted: 1})
	f.wantCells("id", "2")
}

func TestDebeziumSchemaChangeBeyondTheSample(t *testing.T) {
	var lines []string
	for id := range 4000 {
		lines = append(lines, withSchema(decimalSchema(10, 2), created(id+1, `"BNI="`)), "null")
	}
	f := inMemory(t)
	f.events(append(lines, withSchema(decimalSchema(14, 4), envelope("u", 5000, `{"id":1,"v":"BNI=","w":1}`)))...)
	equal(t, "rows", f.load(debezium()).Rows.Inserted, 4000)
	f.wantColumns("id integer, v decimal(14,4), _position string, w long")
	equal(t, "widened value", strings.Count(strings.Join(f.lines(f.scan()), "\n"), `1,"0.1234"`), 1)
}

func TestDebeziumWithoutTheFeedIsRecognised(t *testing.T) {
	const advice = "--feed debezium"
	for _, lines := range [][]string{
		{created(1, "1")},
		{withSchema(`"type":"int32"`, created(1, "1"))},
		{created(1, "1"), "null"},
		{`{"id":1,"__deleted":"true"}`},
	} {
		f := inMemory(t)
		f.events(lines...)
		_, err := f.try(keyed("id"))
		mentions(t, fmt.Sprint(err), advice)
		equal(t, "files of the table", len(f.List("table")), 0)
	}
	f := inMemory(t)
	f.events(created(1, "1"), envelope("d", 2, `{"id":1}`))
	f.refuse(merge.Job{Key: []string{"after.id"}, OrderBy: "source.lsn"}, merge.ErrBadData, advice, "line 2")

	f = inMemory(t)
	f.events(`{"id":1,"__deleted":"true"}`)
	f.refuse(keyed("id"), merge.ErrBadData, "--delete-when __deleted=true", "--cast __deleted=string")
	f.load(merge.Job{Key: []string{"id"}, Cast: pairs{"__deleted": "string"}})
	f.wantRows(`1,"true"`)
}

func TestDebeziumRefusesWhatItCannotRead(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.refuse(debezium(), merge.ErrBadData, "a.parquet", "reads JSON")
	f.refuse(debezium(func(j *merge.Job) { j.Format = "csv" }), merge.ErrUsage, "--format")
	f.refuse(debezium(func(j *merge.Job) { j.Mode, j.StageDir = merge.ModeStage, "stage" }),
		merge.ErrUsage, "--feed debezium", "--mode stage")
}
