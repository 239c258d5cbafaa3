package merge_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/avrotest"
)

// putAvro writes records, which are given as JSON, with the given fields.
func (f *fixture) putAvro(name, fields string, records ...string) {
	f.T.Helper()
	content, err := avrotest.File(fields, records...)
	check(f.T, err)
	f.Write(name, string(content))
}

func TestAvroFilesWithDifferentSchemas(t *testing.T) {
	f := inMemory(t)
	f.putAvro("in/1.avro", `id int; at {"type":"record","name":"A","fields":[{"name":"x","type":"float"}]}; `+
		`gone ["null","double"]`, `{"id":1,"at":{"x":0.5},"gone":null}`)
	f.putAvro("in/2", `status {"type":"enum","name":"S","symbols":["NEW"]}; ID long; gone string; `+
		`at {"type":"record","name":"B","fields":[{"name":"y","type":"int"},{"name":"x","type":"double"}]}`,
		`{"status":"NEW","ID":5000000000,"gone":"a","at":{"y":2,"x":0.1}}`)
	f.put("in/3.parquet", "id long, status string", `3,"OLD"`)
	f.load(merge.Job{})
	f.wantCells("id at gone status", `1,{"x":0.5},null,null`, `5000000000,{"x":0.1,"y":2},"a","NEW"`,
		`3,null,null,"OLD"`)

	f.putAvro("in/4.avro", `id long; status int`, `{"id":4,"status":1}`)
	f.refuse(merge.Job{}, merge.ErrRejected, "4.avro", "status")
}

func TestAvroThatIsCutIsRefusedByName(t *testing.T) {
	for _, job := range []merge.Job{{}, debezium()} {
		content, err := os.ReadFile(captureFolder + "flat-avro/1.avro")
		check(t, err)
		for _, size := range []int{100, len(content) - 20} {
			f := inMemory(t)
			f.Write("in/a.avro", string(content[:size]))
			f.refuse(job, merge.ErrBadData, "in/a.avro: it is not readable as Avro: it ends early")

			lenient := job
			lenient.Text.Quarantine = "bad"
			f.putAvro("in/b.avro", "id int; __lsn long", `{"id":1000,"__lsn":5}`)
			f.load(lenient)
			f.wantCells("id", "1000")
		}
	}
}

func TestDebeziumGivesTheSameRowsFromAvroAndJSON(t *testing.T) {
	for _, form := range []string{"envelope", "flat"} {
		files, err := filepath.Glob(captureFolder + form + "-avro/*.avro")
		check(t, err)
		equal(t, "files", len(files), 6)
		fromAvro, fromJSON := inMemory(t), inMemory(t)
		lines := capturedLines(t, form+"-schema")
		// Each file is a run of its own, so that the rows are also compared before the truncate.
		for _, file := range files {
			content, err := os.ReadFile(file)
			check(t, err)
			fromAvro.Write("in/"+filepath.Base(file), string(content))
			fromAvro.load(debezium())

			records, err := avrotest.Count(bytes.NewReader(content))
			check(t, err)
			end := 0
			for ; records > 0; end++ {
				if lines[end] != "null" { // a sink drops tombstones
					records--
				}
			}
			fromJSON.events(lines[:end]...)
			fromJSON.load(debezium())
			lines = lines[end:]

			fromAvro.wantColumns(spellColumns(fromJSON.Snapshot().Schema()))
			fromAvro.wantRows(fromJSON.lines(fromJSON.scan())...)
		}
	}
}

func TestDebeziumTypesInAvro(t *testing.T) {
	logical := func(kind, name, more string) string {
		return fmt.Sprintf(`{"type":%q,"logicalType":%q%s}`, kind, name, more)
	}
	const entries = `{"type":"array","items":{"type":"record","name":"io.confluent.connect.avro.MapEntry",` +
		`"fields":[{"name":"key","type":"int"},{"name":"value","type":["null","string"]}]}}`
	for _, c := range []struct{ avro, sent, delta, stored string }{
		{`{"type":"int","connect.type":"int8"}`, "1", "byte", "1"},
		{"float", "0.1", "float", "0.10000000149011612"},
		{`{"type":"map","values":"long"}`, `{"a":1}`, "map<string,long>", `[{"key":"a","value":1}]`},
		{entries, `[{"key":1,"value":"a"}]`, "map<integer,string>", `[{"key":1,"value":"a"}]`},
		{logical("long", "timestamp-millis", `,"connect.name":"org.apache.kafka.connect.data.Timestamp"`),
			"1", "timestamp_ntz", `"1970-01-01 00:00:00.001"`},
		// These have lost Connect's properties.
		{logical("long", "timestamp-micros", ""), "1", "timestamp", `"1970-01-01 00:00:00.000001Z"`},
		{logical("int", "date", ""), "1", "date", `"1970-01-02"`},
		{logical("int", "time-millis", ""), "1500", "string", `"00:00:01.5"`},
		{logical("bytes", "decimal", `,"precision":4,"scale":2`), "1.25", "decimal(4,2)", `"1.25"`},
		{logical("bytes", "big-decimal", ""), "1.25", "decimal(12,2)", `"1.25"`},
	} {
		t.Run(c.delta, func(t *testing.T) {
			f := inMemory(t)
			f.putAvro("in/a.avro", "id int; v "+c.avro+"; __lsn long", `{"id":1,"v":`+c.sent+`,"__lsn":5}`)
			f.load(debezium(func(j *merge.Job) { j.Format, j.Text.Encoding = "avro", "utf-16le" }))
			equal(t, "type", f.Snapshot().Schema().Fields[1].Type.String(), c.delta)
			f.wantCells("v", c.stored)
		})
	}
}

func TestDebeziumInAvroRefusals(t *testing.T) {
	f := inMemory(t)
	f.putAvro("in/a.avro", `id int; v ["int","string"]; __lsn long`, `{"id":1,"v":1,"__lsn":5}`)
	f.refuse(debezium(), merge.ErrRejected, "a.avro", "union")

	// Its order is the column's default, which Debezium makes up for a delete.
	const amount = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":0,"connect.default":"\u0007"}`
	f.putAvro("in/a.avro", "id int; v "+amount+"; __op string", `{"id":1,"v":7,"__op":"d"}`)
	f.refuse(debezium(orderedBy("v")), merge.ErrBadData, "a.avro, line 1", "default")

	content, err := os.ReadFile(captureFolder + "envelope-avro/1.avro")
	check(t, err)
	f.Write("in/a.avro", string(content))
	f.refuse(keyed("id"), merge.ErrUsage, "pass --feed debezium")
}

func TestDebeziumAvroFileThatGrows(t *testing.T) {
	f := inMemory(t)
	var records []string
	for id := range 3 {
		records = append(records, fmt.Sprintf(`{"id":%d,"v":"\n","__lsn":5}`, id))
		f.putAvro("in/a", "id int; v string; __lsn long", records...)
		f.load(debezium())
	}
	f.wantCells("id", "0", "1", "2")
}

func TestDebeziumTakesNoFailedReadForAnotherSyntax(t *testing.T) {
	start := inMemory(t)
	large := strings.Repeat("x", 2<<20) // so that its first bytes take a read of their own
	start.putAvro("in/a.avro", `id int; __lsn long; v string; day {"type":"int","logicalType":"date"}`,
		fmt.Sprintf(`{"id":1,"__lsn":5,"v":%q,"day":1}`, large))
	for n := 1; ; n++ {
		f := start.clone(t)
		faulty := storagetest.NewFaulty(f.Through)
		faulty.FailAt(n, storagetest.Before)
		if err := loading(debezium()).on(f.via(faulty)); err != nil {
			equal(t, "class of "+err.Error(), classOf(err), "of no class")
		} else {
			f.wantColumns("id integer, v string, day date, _position string")
		}
		if !faulty.Injected() {
			return
		}
	}
}
