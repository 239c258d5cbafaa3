package merge_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakemerge/lakemerge/merge"
)

// putFlawed writes four rows, of which the second has nanoseconds and the third two strings that are not UTF-8.
func (f *fixture) putFlawed(name string, groupRows int) {
	const rows = `{"id":1,"at":1000,"s":"a","l":[]}|{"id":2,"at":1001,"s":"b","l":["b"]}|` +
		`{"id":3,"at":3000,"s":"c~~","l":["c","~~"]}|{"id":4,"at":4000,"s":"d","l":["d"]}`
	spoil := strings.NewReplacer("~~", "\xff\xfe")
	if path.Ext(name) == ".avro" {
		fields := `id long; at {"type":"long","logicalType":"timestamp-nanos"}; s string; l {"type":"array","items":"string"}`
		f.putAvro(name, fields, strings.Split(rows, "|")...)
		f.Write(name, spoil.Replace(f.Read(name)))
		return
	}
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns},
		{Name: "s", Type: arrow.BinaryTypes.String}, {Name: "l", Type: arrow.ListOf(arrow.BinaryTypes.String)},
	}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema,
		strings.NewReader("["+strings.ReplaceAll(rows, "|", ",")+"]"))
	check(f.T, err)
	for _, texts := range []arrow.Array{record.Column(2), record.Column(3).(*array.List).ListValues()} {
		data := texts.Data().Buffers()[2].Bytes()
		copy(data, spoil.Replace(string(data)))
	}
	f.putRecord(name, record, groupRows)
}

func TestValuesThatDeltaCannotHoldStopNoLoad(t *testing.T) {
	for name, groupRows := range map[string]int{"plain.parquet": 4, "dictionary.parquet": 3, "a.arrow": 2, "a.avro": 0} {
		for _, job := range []merge.Job{{}, keyed("id")} {
			t.Run(fmt.Sprint(name, job.Key), func(t *testing.T) {
				f := inMemory(t)
				f.putFlawed("in/"+name, groupRows)
				f.refuse(job, merge.ErrBadData, name)

				aside := f.clone(t)
				equal(t, "rows", aside.load(withQuarantine(job)).Rows, merge.RowCounts{Inserted: 2, Quarantined: 2})
				equal(t, "rows", aside.countWhere("id = 1 AND s = 'a' OR id = 4 AND s = 'd' AND at = timestamp_micros(4)"), 2)
				rows := aside.asideRows()
				equal(t, "places", fmt.Sprint(rows[0].Row, rows[0].Column, rows[1].Row, rows[1].Column), "2at3s")
				mentions(t, rows[0].Record, "00:00:00.000001001", `"s":"b"`)
				mentions(t, rows[1].Record, `"s":"63fffe","l":["c","fffe"]`)

				job.Rescue = true
				equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 4, Rescued: 2})
				equal(t, "rows", f.countWhere("id = 2 AND at IS NULL AND s = 'b' AND _rescued_data LIKE '%.000001001%'"), 1)
				equal(t, "rows", f.countWhere(`s IS NULL AND _rescued_data LIKE '{"l":["c","fffe"],"s":"63fffe"%'`), 1)
			})
		}
	}
}

func TestAMaskedValueWithAFlawGetsNoHash(t *testing.T) {
	f := inMemory(t)
	f.putFlawed("in/a.parquet", 4)
	f.load(without(deriving(withQuarantine(merge.Job{TruncateNanos: true}), "s=md5(s)"), "l"))
	row := f.asideRows()[0]
	equal(t, "the row", fmt.Sprint(row.Row, row.Derived, row.Partial), "3 map[] true")
	equal(t, "a leak", strings.Contains(row.Record, "63ff") || strings.Contains(row.Reason, `c\xff`), false)
}
