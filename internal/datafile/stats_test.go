package datafile_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

func floatAt(values *column.Values, i int) float64 {
	if values.Width() == 4 {
		return float64(column.Numbers[float32](values)[i])
	}
	return column.Numbers[float64](values)[i]
}

// compare orders values as Spark does: NaN above all, and the zeros apart.
func compare(t protocol.Type, a *column.Values, i int, b *column.Values, j int) int {
	switch {
	case t.Kind == protocol.Float || t.Kind == protocol.Double:
		x, y := floatAt(a, i), floatAt(b, j)
		return cmp.Or(cmp.Compare(-y, -x), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
	case a.Width() < 4:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	case a.Width() == 4:
		return cmp.Compare(column.Numbers[int32](a)[i], column.Numbers[int32](b)[j])
	default:
		return column.DecimalAt(a, i).Cmp(column.DecimalAt(b, j))
	}
}

func checkRange(t failer, what string, leaf column.Leaf, r datafile.Range, v *column.Vector) {
	t.Helper()
	if r.NoNulls && v.Values.Len() < len(v.Def) || r.NoValues && v.Values.Len() > 0 {
		t.Fatalf("%s of %s: %+v for %d values in %d entries", what, leaf.Name(), r, v.Values.Len(), len(v.Def))
	}
	for i := 0; i < v.Values.Len() && r.Ends.Len() > 0; i++ {
		if compare(leaf.Type, &v.Values, i, &r.Ends, 0) < 0 || compare(leaf.Type, &v.Values, i, &r.Ends, 1) > 0 {
			t.Fatalf("%s of %s: %q excludes %q", what, leaf.Name(), spelled(leaf.Type, &r.Ends), column.Format(leaf.Type, &v.Values, i))
		}
	}
}

// statistic returns a leaf's entry in one of the three objects, as text.
func statistic(stats map[string]any, name string, leaf column.Leaf) (string, bool) {
	value := stats[name]
	for _, f := range leaf.Path {
		object, _ := value.(map[string]any)
		value = object[f.Name]
	}
	return fmt.Sprint(value), value != nil
}

// checkLogBounds takes each bound in the log at its word, as the strictest reader does.
func checkLogBounds(t failer, stats map[string]any, leaf column.Leaf, v *column.Vector) {
	for name, outside := range map[string]int{"minValues": -1, "maxValues": 1} {
		bound := column.NewValues(column.Width(leaf.Type))
		text, ok := statistic(stats, name, leaf)
		switch {
		case !ok && stats[name] != nil && len(leaf.Path) == 1 && v.Values.Len() > 0 && leaf.Type.Kind != protocol.Binary:
			t.Fatalf("%s has a gap for %s", name, leaf.Name())
		case !ok:
			continue
		case leaf.Type.Kind == protocol.Float:
			x, err := strconv.ParseFloat(text, 32)
			check(t, err)
			column.Append(&bound, float32(x))
		default:
			check(t, column.Parse(leaf.Type, text, &bound))
		}
		for i := range v.Values.Len() {
			if compare(leaf.Type, &v.Values, i, &bound, 0) == outside {
				t.Fatalf("%s of %s: %q excludes %q", name, leaf.Name(), text, column.Format(leaf.Type, &v.Values, i))
			}
		}
	}
}

func TestBoundsNeverExcludeAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := drawSchema(t, 1)
		groups := []*column.Batch{drawBatch(t, schema), drawBatch(t, schema)}
		all, written := joined(groups...), encode(t, schema, groups...)
		if rapid.Bool().Draw(t, "copied") {
			var err error
			written, err = copyFile(open(t, arrowWrite(t, schema, all)), datafile.Transfer{Trusted: true})
			check(t, err)
			groups = []*column.Batch{all}
		}
		text, f := written.stats(t, nil), open(t, written.data)
		var stats map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		check(t, decoder.Decode(&stats))
		for i, leaf := range column.Leaves(schema) {
			for group, batch := range groups {
				checkRange(t, "the footer's range", leaf, f.Range(group, i), &batch.Vectors[i])
			}
			if v := &all.Vectors[i]; leaf.MaxRep == 0 {
				checkLogBounds(t, stats, leaf, v)
				checkRange(t, "the log's range", leaf, datafile.ParseStats(text).Range(leaf), v)
				if nulls, _ := statistic(stats, "nullCount", leaf); nulls != fmt.Sprint(all.Rows-v.Values.Len()) {
					t.Fatalf("%s has %d values: %s", leaf.Name(), v.Values.Len(), text)
				}
			}
		}
	})
}

func TestStatsSpelling(t *testing.T) {
	long, last := strings.Repeat("é", 32), "\U0010FFFF"
	for _, test := range []struct{ kind, values, least, most string }{
		{"long", "9223372036854775807 -9223372036854775808", "-9223372036854775808", "9223372036854775807"},
		{"boolean", "true false", "false", "true"},
		{"decimal(38,10)", "-0.5 1234567890123456789012345678.0000000001", "-0.5000000000", "1234567890123456789012345678.0000000001"},
		{"double", "0", "-0.0", "0.0"},
		{"double", "-0", "-0.0", "0.0"},
		{"double", "1e300 2", "2.0", "1e+300"},
		{"float", "0.1", "0.10000000149011612", "0.10000000149011612"},
		{"float", "1 Infinity", "1.0", `"Infinity"`},
		{"double", "1 -Infinity", `"-Infinity"`, "1.0"},
		{"binary", "a", "", ""},
		{"string", `<a> "b"`, `"\"b\""`, `"<a>"`},
		{"string", long, `"` + long + `"`, `"` + long + `"`},
		{"string", long + "zz", `"` + long + `"`, `"` + long + "\x7f\""},
		{"string", long + "éé", `"` + long + `"`, `"` + long + last + `"`},
		{"string", long + last + "zz", `"` + long + `"`, `"` + long + last + "\x7f\""},
		{"date", "0001-01-01 9999-12-31", `"0001-01-01"`, `"9999-12-31"`},
		{"timestamp", "1969-12-31T23:59:59.999999Z", `"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.000Z"`},
		{"timestamp_ntz", "2026-01-31T12:00:00.001", `"2026-01-31T12:00:00.001"`, `"2026-01-31T12:00:00.001"`},
		{"timestamp", "9999-12-31T23:59:59.999999Z", `"9999-12-31T23:59:59.999Z"`, `"9999-12-31T23:59:59.999999Z"`},
	} {
		schema, values := single(test.kind), append(strings.Fields(test.values), "null")
		want := fmt.Sprintf(`{"numRecords":%d,`, len(values))
		if test.least != "" {
			want += fmt.Sprintf(`"minValues":{"v":%s},"maxValues":{"v":%s},`, test.least, test.most)
		}
		if got := encode(t, schema, batchOf(schema, values...)).stats(t, nil); got != want+`"nullCount":{"v":1}}` {
			t.Errorf("%s %s:\n got %s\nwant %s", test.kind, test.values, got, want)
		}
	}
}

func TestAValueWithoutABoundCostsOnlyWhatItMust(t *testing.T) {
	last := "\U0010FFFF"
	for _, test := range []struct{ kind, value, want string }{
		{"double", "NaN", `"minValues":{"id":7,"v":"-Infinity"},"nullCount":{"id":0,"v":0},"tightBounds":false`},
		{"struct<x:float>", "NaN", `"minValues":{"id":7},"maxValues":{"id":7},"nullCount":{"id":0,"v":{"x":0}}`},
		{"string", strings.Repeat(last, 100), `"minValues":{"id":7,"v":"` + strings.Repeat(last, 32) + `"},"nullCount":{"id":0,"v":0}`},
	} {
		schema := typeOf("struct<v:" + test.kind + ",id:long>")
		batch := batchOf(schema, test.value)
		batch.Vectors[1] = batchOf(single("long"), "7").Vectors[0]
		if got := encode(t, schema, batch).stats(t, nil); got != `{"numRecords":1,`+test.want+"}" {
			t.Errorf("%s:\n got %s\nwant %s", test.kind, got, test.want)
		}
	}
}

func TestNaNInAColumnWithoutStatisticsCostsNothing(t *testing.T) {
	schema := typeOf("struct<v:double,id:long>")
	batch := batchOf(schema, "NaN")
	batch.Vectors[1] = batchOf(single("long"), "7").Vectors[0]
	got := encode(t, schema, batch).stats(t, protocol.Properties{protocol.PropStatsColumns: "id"})
	if got != `{"numRecords":1,"minValues":{"id":7},"maxValues":{"id":7},"nullCount":{"id":0}}` {
		t.Errorf("got %s", got)
	}
}

func TestYearsThatReadersCannotParseGiveNoBound(t *testing.T) {
	for day, kept := range map[int32]string{-719163: `"maxValues"`, 2932897: `"minValues"`} {
		for kind, epoch := range map[string]string{"date": "1970-01-01", "timestamp": "1970-01-01T00:00:00Z"} {
			batch := batchOf(single(kind), epoch, epoch)
			if kind == "date" {
				column.Numbers[int32](&batch.Vectors[0].Values)[0] = day
			} else {
				column.Numbers[int64](&batch.Vectors[0].Values)[0] = int64(day) * column.MicrosPerDay
			}
			got := encode(t, single(kind), batch).stats(t, nil)
			if strings.Count(got, "Values") != 1 || !strings.Contains(got, kept+`:{"v":"1970-01-01`) {
				t.Errorf("day %d: %s", day, got)
			}
		}
	}
}

func TestPropertiesChooseTheIndexedColumns(t *testing.T) {
	schema := typeOf("struct<a:long,m:map<string,long>,s:struct<x:long,y:long>,z:long>")
	schema.Fields[3].Name = "Z.`z"
	written := encode(t, schema, newMaker(1, 100, 1).batch(schema, 1))
	const count, list = "delta.dataSkippingNumIndexedCols", "delta.dataSkippingStatsColumns"
	for _, test := range []struct {
		properties protocol.Properties
		want       string
	}{
		{protocol.Properties{count: "-1"}, "{\"Z.`z\":1,\"a\":1,\"s\":{\"x\":1,\"y\":1}}"},
		{protocol.Properties{count: "3"}, `{"a":1,"s":{"x":1}}`},
		{protocol.Properties{count: "0"}, ""},
		{protocol.Properties{count: "1", list: "S"}, `{"s":{"x":1,"y":1}}`},
		{protocol.Properties{list: "s.y, m, `z.``z`, unknown"}, "{\"Z.`z\":1,\"s\":{\"y\":1}}"},
	} {
		var got struct{ NullCount json.RawMessage }
		if check(t, json.Unmarshal([]byte(written.stats(t, test.properties)), &got)); string(got.NullCount) != test.want {
			t.Errorf("%v: got %s, want %s", test.properties, got.NullCount, test.want)
		}
	}
}

func TestOtherWritersBounds(t *testing.T) {
	for _, test := range []struct{ kind, least, most, want string }{
		{"long", "-5", "9007199254740993", "-5 9007199254740993"},
		{"long", `"1"`, `"2"`, "1 2"},
		{"long", "null", "2", ""},
		{"long", "{}", "[]", ""},
		{"integer", "1", "3000000000", ""},
		{"double", "1.0", "2.0", ""},
		{"binary", `"a"`, `"b"`, ""},
		{"string", `"a"`, `"cut"`, "a cut\xff"},
		{"string", `"a"`, `"half \ud83d"`, ""},
		{"date", `"2026-01-01"`, `"2026-01-31"`, "2026-01-01 2026-01-31"},
		{"timestamp", `"2026-01-01T00:00:00.001-08:00"`, `"2026-01-02T00:00:00Z"`, "2026-01-01T08:00:00.000001Z 2026-01-02T00:00:00.000999Z"},
		{"timestamp_ntz", `"2026-01-01"`, `"2026-01-02 03:04:05"`, "2025-12-31T23:59:59.999001 2026-01-02T03:04:05.000999"},
		{"decimal(9,2)", "-1.5", "1.0E6", "-1.50 1000000.00"},
		{"decimal(20,0)", "1", "12345678", "1 12345678"},
		{"decimal(20,2)", "-0.25", "1000.5", "-0.25 1000.50"},
		// These may have been through a double, which turns 1.000000000000000001 into 1.0.
		{"decimal(20,0)", "1", "1.8446744073709552e19", ""},
		{"decimal(20,0)", "1", "9007199254740992", ""},
		{"decimal(38,18)", "0.5", "1.0", ""},
		{"decimal(38,10)", "-10000000.0", "1", ""},
	} {
		leaf := column.Leaves(single(test.kind))[0]
		r := datafile.ParseStats(fmt.Sprintf(`{"minValues":{"v":%s},"maxValues":{"v":%s}}`, test.least, test.most)).Range(leaf)
		if got := spelled(leaf.Type, &r.Ends); got != test.want || r.NoNulls || r.NoValues {
			t.Errorf("%s from %s to %s: got %q, want %q", test.kind, test.least, test.most, got, test.want)
		}
	}
}

func TestOtherWritersNullCounts(t *testing.T) {
	leaf := column.Leaves(typeOf("struct<s:struct<x:long>>"))[0]
	for text, want := range map[string][2]bool{
		`{"numRecords":3,"nullCount":{"s":{"x":0}}}`:      {true, false},
		`{"numRecords":3,"nullCount":{"s":{"x":3}}}`:      {false, true},
		`{"numRecords":3,"nullCount":{"s":{"x":1}}}`:      {},
		`{"numRecords":3,"nullCount":{"s":0}}`:            {},
		`{"nullCount":{"s":{"x":3}}}`:                     {},
		`{"nullCount":{"s":{"x":0}}`:                      {},
		`{"numRecords":3,"nullCount":{"s":[0]}}`:          {},
		`{"numRecords":3,"nullCount":{"s.x":0}}`:          {},
		`{"numRecords":3,"nullCount":{"\u0073":{"x":0}}}`: {true, false},
		`{"numRecords":3,"nullCount":{"s":{"x":null}}}`:   {},
		strings.Repeat("[", 20<<20):                       {},
		``:                                                {},
	} {
		if r := datafile.ParseStats(text).Range(leaf); [2]bool{r.NoNulls, r.NoValues} != want {
			t.Errorf("%s: got %+v", text, r)
		}
	}
}

func FuzzParseStats(f *testing.F) {
	f.Add(`{"numRecords":2,"minValues":{"v":1.5},"maxValues":{"v":1e2},"nullCount":{"v":0}}`)
	f.Add(`{"minValues":{"v":"2026-01-01T00:00:00.000Z"},"maxValues":{"v":"2026-01-01"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range primitives {
			if r := datafile.ParseStats(text).Range(column.Leaves(single(kind))[0]); r.Ends.Len() != 0 && r.Ends.Len() != 2 {
				t.Fatalf("%s has %d ends", kind, r.Ends.Len())
			}
		}
	})
}

func TestArrowReadsTheFooterStatistics(t *testing.T) {
	for _, test := range []struct{ kind, values, want string }{
		{"boolean", "true false", "00 01"},
		{"short", "-2 300", "feffffff 2c010000"},
		{"long", "1 -1", "ffffffffffffffff 0100000000000000"},
		{"float", "0", "00000080 00000000"},
		{"double", "1 NaN", ""},
		{"decimal(5,2)", "-0.01 2.56", "ffffffff 00010000"},
		{"decimal(19,0)", "256 -1", "ffffffffffffffffff 000000000000000100"},
		{"string", "é z", "7a c3a9"},
		{"binary", "\xff \x01", "01 ff"},
		{"binary", strings.Repeat("x", 1000), ""},
	} {
		schema := single(test.kind)
		reader, err := file.NewParquetReader(bytes.NewReader(encode(t, schema, batchOf(schema, strings.Fields(test.values+" null")...)).data))
		check(t, err)
		chunk, err := reader.MetaData().RowGroup(0).ColumnChunk(0)
		check(t, err)
		stats, err := chunk.Statistics()
		check(t, err)
		got := ""
		if stats.HasMinMax() {
			got = fmt.Sprintf("%x %x", stats.EncodeMin(), stats.EncodeMax())
		}
		if got != test.want || stats.NullCount() != 1 {
			t.Errorf("%s %.20q: got %q and %d nulls, want %q", test.kind, test.values, got, stats.NullCount(), test.want)
		}
	}
}

func TestFooterBoundsNeedAColumnOrder(t *testing.T) {
	data := encode(t, single("string"), batchOf(single("string"), "b", "a")).data
	for want, data := range map[string][]byte{"a b": data, "": editFooter(t, data, func(f *wire.Footer) { f.ColumnOrders = nil })} {
		if r := open(t, data).Range(0, 0); spelled(typeOf("string"), &r.Ends) != want {
			t.Errorf("got %+v, want %q", r, want)
		}
	}
}

// BenchmarkRangeOfAKey is what a merge does for each of the table's files.
func BenchmarkRangeOfAKey(b *testing.B) {
	members := func(value string) string {
		var all []string
		for i := range 32 {
			all = append(all, fmt.Sprintf(`"column_%d":%s`, i, value))
		}
		return "{" + strings.Join(all, ",") + "}"
	}
	text := fmt.Sprintf(`{"numRecords":9,"minValues":%s,"maxValues":%s,"nullCount":%s}`,
		members("1000000"), members("2000000"), members("0"))
	leaf := column.Leaves(typeOf("struct<column_3:long>"))[0]
	for b.Loop() {
		if r := datafile.ParseStats(text).Range(leaf); r.Ends.Len() != 2 {
			b.Fatal(r)
		}
	}
}
