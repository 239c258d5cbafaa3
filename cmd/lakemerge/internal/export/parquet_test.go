package export

import (
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const rowGroupBytes = 4 << 10

func TestParquetTellsSparkItsCalendar(t *testing.T) {
	schema, batch := batchOf(t, "day:date", `[{"day":"0001-01-01"}]`)
	reader, err := file.NewParquetReader(strings.NewReader(written(t, Parquet, false, schema, batch, 1)))
	if err != nil {
		t.Fatal(err)
	}
	version := reader.MetaData().KeyValueMetadata().FindValue("org.apache.spark.version")
	if version == nil || *version != "3.1.0" {
		t.Errorf("the footer has %v", reader.MetaData().KeyValueMetadata())
	}
}

func TestParquetHasEveryColumnUnderItsLogicalName(t *testing.T) {
	schema, batch := batchOf(t, "id:long,none:void,s:struct<none:void>", `[{"id":1,"s":{}},{}]`)
	want := schema.Clone()
	schema.Fields[0].Nullable = false
	schema.Fields[0].Metadata = map[string]json.RawMessage{
		"delta.columnMapping.physicalName": []byte(`"col-1"`), "delta.columnMapping.id": []byte("1"),
	}
	content := strings.NewReader(written(t, Parquet, false, schema, batch, 0, 2))
	table, err := pqarrow.ReadTable(t.Context(), content, nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	got := arrowconv.FromSchema(table.Schema())
	if !got.Equal(want) || table.NumRows() != 2 || table.Column(0).NullN() != 1 || table.Column(2).NullN() != 1 {
		t.Errorf("got %s: %v", got, table)
	}
}

func TestParquetRefusesAStructWithoutFields(t *testing.T) {
	schema := protocol.StructOf(protocol.Optional("empty", protocol.StructOf()))
	if _, err := NewWriter(io.Discard, Parquet, schema, Options{}); err == nil || !strings.Contains(err.Error(), `"empty"`) {
		t.Errorf("got %v", err)
	}
}

func TestParquetStartsNewRowGroups(t *testing.T) {
	schema, _ := batchOf(t, "text:string", "[]")
	batch := column.NewBatch(schema)
	batch.Rows, batch.Vectors[0].Def = 1, []uint8{1}
	batch.Vectors[0].Values.AppendString(strings.Repeat("x", rowGroupBytes/2))
	reader, err := file.NewParquetReader(strings.NewReader(written(t, Parquet, false, schema, batch, 1, 1, 1)))
	if err != nil {
		t.Fatal(err)
	}
	if reader.NumRows() != 3 || reader.NumRowGroups() != 2 {
		t.Errorf("got %d rows in %d groups", reader.NumRows(), reader.NumRowGroups())
	}
}

func TestParquetFooterThatWaitsOnDiskIsWhole(t *testing.T) {
	const rows = 301
	schema, batch := batchOf(t, "text:string", `[{"text":"`+strings.Repeat("x", rowGroupBytes)+`"}]`)
	content := written(t, Parquet, false, schema, batch, slices.Repeat([]int{1}, rows)...)
	table, err := pqarrow.ReadTable(t.Context(), strings.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil || table.NumRows() != rows {
		t.Fatalf("got %v and %v", table, err)
	}

	missing := datafile.Scratch{Limit: rowGroupBytes, Dir: filepath.Join(t.TempDir(), "missing")}
	w, err := NewWriter(io.Discard, Parquet, schema, Options{RowGroup: missing})
	for row := 0; row < rows && err == nil; row++ {
		err = w.Write(batch, 1)
	}
	if err == nil || !strings.Contains(err.Error(), "lakemerge-footer") {
		t.Errorf("the footer did not go to the temporary folder: %v", err)
	}
}
