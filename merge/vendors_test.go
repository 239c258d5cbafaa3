package merge_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

// createWithFeatures writes a first commit as an engine would that has features which no load switches on.
func (f *fixture) createWithFeatures(schema protocol.Type, properties pairs, readers, writers string, adds ...protocol.Add) {
	f.T.Helper()
	m, err := protocol.NewMetadata(schema, nil, properties)
	check(f.T, err)
	p := protocol.Protocol{
		MinReaderVersion: 3, MinWriterVersion: 7,
		ReaderFeatures: strings.Fields(readers), WriterFeatures: strings.Fields(readers + " " + writers),
	}
	actions := []any{map[string]any{"protocol": p}, map[string]any{"metaData": m}}
	for _, add := range adds {
		actions = append(actions, map[string]any{"add": add})
	}
	var commit bytes.Buffer
	for _, action := range actions {
		check(f.T, json.NewEncoder(&commit).Encode(action))
	}
	f.Write(commitName(0), commit.String())
}

func objectOf(members ...any) variant.Value {
	var fields []variant.Field
	for i := 0; i < len(members); i += 2 {
		fields = append(fields, variant.Field{Name: members[i].(string), Value: members[i+1].(variant.Value)})
	}
	return variant.MakeObject(fields)
}

func listOf(elements ...variant.Value) variant.Value { return variant.MakeArray(elements) }

var (
	shreddedShape = parquet.Group{
		"i8": parquet.Int(8), "i16": parquet.Int(16), "i32": parquet.Int(32), "i64": parquet.Int(64),
		"f": parquet.Leaf(parquet.FloatType), "d": parquet.Leaf(parquet.DoubleType), "b": parquet.Leaf(parquet.BooleanType),
		"s": parquet.String(), "bin": parquet.Leaf(parquet.ByteArrayType), "uuid": parquet.UUID(), "day": parquet.Date(),
		"d4": parquet.Decimal(2, 9, parquet.Int32Type), "d8": parquet.Decimal(2, 18, parquet.Int64Type),
		"d16":  parquet.Decimal(2, 38, parquet.FixedLenByteArrayType(16)),
		"time": parquet.TimeAdjusted(parquet.Microsecond, false), "at": parquet.Timestamp(parquet.Microsecond),
		"nanos": parquet.TimestampAdjusted(parquet.Nanosecond, false),
		"list":  parquet.List(parquet.Group{"tags": parquet.List(parquet.String())}),
	}
	documents = []variant.Value{
		objectOf("i8", variant.Int8(-1), "i16", variant.Int16(-300), "i32", variant.Int32(7e4), "i64", variant.Int64(-5e9),
			"f", variant.Float(1.5), "d", variant.Double(0.1), "b", variant.Bool(true), "s", variant.String("x"),
			"bin", variant.Binary([]byte{0xff}), "uuid", variant.UUID(uuid.UUID{1, 2}), "day", variant.Date(-1),
			"d4", variant.Decimal4(-125, 2), "d8", variant.Decimal8(1e12, 2), "d16", variant.Decimal16([16]byte{1, 15: 0xff}, 2),
			"time", variant.Time(1), "at", variant.Timestamp(2), "nanos", variant.TimestampNTZNanos(1001)),
		objectOf("s", variant.String(strings.Repeat("long", 99)), "i8", variant.String("no number"), "b", variant.Bool(false),
			"d", variant.Null(), "other", objectOf("a", listOf(variant.Int8(1))), "a", variant.Int8(2)),
		objectOf("list", listOf(objectOf("tags", listOf(variant.String("a"), variant.Null(), variant.Int8(1))),
			objectOf("tags", listOf()), objectOf(), variant.Int8(3), objectOf("tags", listOf(variant.String("b")), "z", variant.Null()))),
		objectOf("list", listOf()),
		objectOf(),
		variant.String("no object"),
		variant.Null(),
	}
)

// shreddedFile has document i in row i, alone and twice in an array. Row 3 has a word that is no UTF-8.
func shreddedFile(t *testing.T, rows int) string {
	type encoded struct{ Metadata, Value []byte }
	type row struct {
		ID   int64  `parquet:"id"`
		V    any    `parquet:"v"`
		Many []any  `parquet:"many"`
		Word string `parquet:"word"`
	}
	node, err := parquet.ShreddedVariant(shreddedShape)
	check(t, err)
	layout := parquet.NewSchema("table", parquet.Group{
		"id": parquet.Int(64), "v": node, "many": parquet.List(node),
		"word": parquet.String(),
	})
	var content bytes.Buffer
	writer := parquet.NewWriter(&content, layout, parquet.MaxRowsPerRowGroup(2000))
	for id := range rows {
		var dictionary variant.MetadataBuilder
		value := encoded{Value: variant.Encode(&dictionary, documents[id%len(documents)])}
		_, value.Metadata = dictionary.Build()
		check(t, writer.Write(row{int64(id), value, []any{value, value}[:id%3], map[int]string{3: "\xff"}[id]}))
	}
	check(t, writer.Close())
	return content.String()
}

func withShreddedFile(t *testing.T, properties pairs, rows int) *fixture {
	f, content := inMemory(t), shreddedFile(t, rows)
	f.Write("table/shredded.parquet", content)
	schema := protocol.StructOf(append(parseColumns("id long").Fields,
		protocol.Optional("v", protocol.Variant()), protocol.Optional("many", protocol.ArrayOf(protocol.Variant())))...)
	stats := fmt.Sprintf(`{"numRecords":%d,"minValues":{"id":0,"v":"0rAf3bMW#D00%%Fx0000000000"},"nullCount":{"id":0,"v":0}}`, rows)
	add := protocol.Add{Path: "shredded.parquet", Size: int64(len(content)), DataChange: true, Stats: stats}
	f.createWithFeatures(schema, properties, "variantType variantShredding deletionVectors", "changeDataFeed", add)
	return f
}

func (f *fixture) wantDocuments(rows int) {
	f.T.Helper()
	fields := f.Snapshot().Schema().Fields
	name := fields[slices.IndexFunc(fields, func(f protocol.Field) bool { return f.Type.IsVariant() })].Name
	query := merge.Query{Columns: []string{"id", name, "many"}, Where: name + " IS NOT NULL"}
	found, err := merge.Scan(f.T.Context(), f.Snapshot(), query)
	check(f.T, err)
	for batch, err := range found.Batches {
		check(f.T, err)
		inArrays := 0
		for i, id := range column.Numbers[int64](&batch.Vectors[0].Values) {
			want := func(leaf, at int) {
				dictionary, err := variant.DecodeMetadata(batch.Vectors[leaf+1].Values.Bytes(at))
				check(f.T, err)
				got, err := variant.Decode(dictionary, batch.Vectors[leaf].Values.Bytes(at))
				check(f.T, err)
				if document := documents[int(id)%len(documents)]; !got.Equal(document) {
					f.T.Fatalf("row %d has %v, want %v", id, got.GoValue(), document.GoValue())
				}
			}
			want(1, i)
			for range id % 3 {
				want(3, inArrays)
				inArrays++
			}
			rows--
		}
		equal(f.T, "variants in arrays", batch.Vectors[3].Values.Len(), inArrays)
	}
	equal(f.T, "rows that are missing", rows, 0)
}

func TestShreddedVariantsArePutTogether(t *testing.T) {
	const rows = 2500
	for _, vectors := range []string{"true", "false"} {
		for name, change := range map[string]func(*fixture) (deleted int){
			"append": func(f *fixture) int {
				f.put("in/a.parquet", "id long", "-1")
				f.load(merge.Job{})
				_, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: upkeep.Options{Table: "table", Resolve: f.Resolve}})
				check(f.T, err)
				equal(f.T, "files", len(f.Adds()), 1)
				return 0
			},
			"merge": func(f *fixture) int {
				f.put("in/a.parquet", "id long, note string", `2,"a"`, `1500,"b"`, `2403,"c"`)
				equal(f.T, "updated rows", f.load(keyed("id")).Rows.Updated, 3)
				return 0
			},
			"delete": func(f *fixture) int {
				f.delete("id IN (1, 2001) OR v IS NULL", 2)
				return 2
			},
			"rename": func(f *fixture) int {
				f.alter(merge.Alteration{Properties: pairs{protocol.PropChangeDataFeed: "false"}})
				f.alter(merge.Alteration{Rename: pairs{"v": "w"}})
				return 0
			},
		} {
			t.Run(name+" with vectors "+vectors, func(t *testing.T) {
				f := withShreddedFile(t, pairs{protocol.PropDeletionVectors: vectors, protocol.PropChangeDataFeed: "true"}, rows)
				f.wantDocuments(rows - change(f))
			})
		}
	}
}

func TestASourceMayHaveShreddedVariants(t *testing.T) {
	const rows = 2500
	for name, c := range map[string]struct {
		job    merge.Job
		loaded int
	}{
		"append":     {merge.Job{Exclude: []string{"word"}}, rows},
		"merge":      {merge.Job{Exclude: []string{"word"}, Key: []string{"id"}}, rows},
		"where":      {merge.Job{Exclude: []string{"word"}, Where: "id < 10"}, 10},
		"rescue":     {merge.Job{Rescue: true}, rows},
		"quarantine": {merge.Job{Text: merge.TextOptions{Quarantine: "bad"}}, rows - 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/a.parquet", shreddedFile(t, rows))
			f.load(c.job)
			f.wantDocuments(c.loaded)
		})
	}
}

func TestCollationsAreKeptAndNeverComparedAsBytes(t *testing.T) {
	f := inMemory(t)
	schema := parseColumns("id long, code string, tags array<string>")
	for i, text := range []string{`{"code":"spark.UTF8_LCASE"}`, `{"tags.element":"icu.de"}`} {
		schema.Fields[i+1].Metadata = map[string]json.RawMessage{"__COLLATIONS": []byte(text)}
	}
	f.createWithFeatures(schema, nil, "", "collations domainMetadata")
	wantCollations := func(want string) {
		t.Helper()
		var got []byte
		for _, field := range f.Snapshot().Schema().Fields {
			got = append(got, field.Metadata["__COLLATIONS"]...)
		}
		equal(t, "collations", string(got), want)
	}
	f.put("in/a.parquet", "id long, code string, note string", `1,"7","n"`)
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, code string", `1,"8"`)
	f.refuse(keyed("code"), merge.ErrUsage, "--key", "spark.UTF8_LCASE")
	f.refuse(merge.Job{Key: []string{"id"}, OrderBy: "code"}, merge.ErrUsage, "--order-by", "spark.UTF8_LCASE")
	_, err := f.tryDelete(merge.Deletion{Where: "code = 'a'"})
	mentions(t, fmt.Sprint(err), "spark.UTF8_LCASE")
	f.load(keyed("id"))
	wantCollations(`{"code":"spark.UTF8_LCASE"}{"tags.element":"icu.de"}`)

	f.alter(merge.Alteration{Rename: pairs{"tags": "labels"}, SetType: pairs{"code": "long"}})
	wantCollations(`{"labels.element":"icu.de"}`)
}

func TestATableThatACatalogCommitsToIsRefusedWithTheWayOut(t *testing.T) {
	f := inMemory(t)
	f.createWithFeatures(parseColumns("id long"), nil, "catalogManaged", "inCommitTimestamp")
	f.put("in/a.parquet", "id long", "1")
	f.refuse(merge.Job{}, merge.ErrUsage, "catalogManaged", "external table", "--catalog")
}
