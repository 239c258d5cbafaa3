package merge_test

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
)

const lineageColumns = "_source_file string, _source_row long, _loaded_at timestamp"

func traced(job merge.Job) merge.Job {
	job.Lineage = true
	return job
}

// origins spells each row as its id, its file's name and its number, and the rank of its time among the rows'.
func origins(rows []object) (lines []string) {
	times := map[string]bool{}
	timeOf := func(row object) string { return strings.TrimSuffix(jsonOf(row[lineage.LoadedAt]), `Z"`) }
	for _, row := range rows {
		if row[lineage.LoadedAt] != nil {
			times[timeOf(row)] = true
		}
	}
	ranks := slices.Sorted(maps.Keys(times))
	for _, row := range rows {
		file, _ := row[lineage.SourceFile].(string)
		rank := slices.Index(ranks, timeOf(row)) + 1
		lines = append(lines, fmt.Sprintf("%s %s:%s t%d", jsonOf(row["id"]), path.Base(file), jsonOf(row[lineage.SourceRow]), rank))
	}
	return lines
}

func (f *fixture) wantOrigins(want ...string) {
	f.T.Helper()
	sameLines(f.T, "origins", origins(f.scan()), want)
	if !slices.Contains(f.Snapshot().Metadata().PartitionColumns, lineage.LoadedAt) {
		sameLines(f.T, "origins in the data files", origins(f.readFiles()), want)
	}
}

func (f *fixture) rowsAsJSON() (lines []string) {
	for _, row := range f.scan() {
		lines = append(lines, jsonOf(row))
	}
	return lines
}

var tableKinds = map[string]merge.Job{
	"plain":            {},
	"deletion vectors": {Properties: switchedOn("delta.enableDeletionVectors")},
	"change feed":      {Properties: switchedOn(protocol.PropChangeDataFeed)},
	"row tracking":     {Properties: switchedOn("delta.enableRowTracking")},
	"all three":        {Properties: switchedOn("delta.enableDeletionVectors", protocol.PropChangeDataFeed, "delta.enableRowTracking")},
	"column mapping":   {Properties: mapped},
	"format 1":         {Properties: pairs{protocol.PropParquetVersion: "1.0.0"}},
	"format 2":         {Properties: pairs{protocol.PropParquetVersion: "2.12.0"}},
	"no statistics":    {Properties: pairs{"delta.dataSkippingNumIndexedCols": "0"}},
	"partitioned":      {PartitionBy: []string{"v"}},
	"by file":          {PartitionBy: []string{"_source_file"}},
	"by time":          {PartitionBy: []string{"_loaded_at"}},
}

func TestLineageInEveryFormat(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,v\n1,\"two\nlines\"\n\n2,b\n")
	f.Write("in/b.json", `[{"id":3,"v":"c"},{"id":4,"v":"d"}]`)
	f.putArrow("in/c.parquet", arrowconv.ToSchema(parseColumns("id long")), 2, []string{"5", "6", "7"})
	var stream strings.Builder
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	for _, rows := range []string{`[{"id":8}]`, `[{"id":9}]`} {
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
		check(t, err)
		check(t, writer.Write(record))
	}
	check(t, writer.Close())
	f.Write("in/d.arrows", stream.String())
	f.load(traced(merge.Job{}))
	f.wantColumns("id long, v string, " + lineageColumns)
	f.wantOrigins("1 a.csv:1 t1", "2 a.csv:2 t1", "3 b.json:1 t1", "4 b.json:2 t1",
		"5 c.parquet:1 t1", "6 c.parquet:2 t1", "7 c.parquet:3 t1", "8 d.arrows:1 t1", "9 d.arrows:2 t1")
	equal(t, "URI", f.scan()[0][lineage.SourceFile], any(f.Root.Join("in/a.csv").String()))
}

func TestRowsThatAreSetAsideKeepTheirNumbers(t *testing.T) {
	f := loaded(t, traced(merge.Job{}), "id long")
	f.Write("in/b.json", `[{"id":"x"},{"id":2},{"id":"x"},{"id":"x"},{"id":5},{"id":"x"}]`)
	want, text := []string{"2 b.json:2 t1", "5 b.json:5 t1"}, []string{"id,v"}
	for id := 1; id <= 9000; id++ { // several batches, and some without a good row
		if id%7 == 0 || id > 2000 && id < 6000 {
			text = append(text, "x,"+strings.Repeat("v", 500))
			continue
		}
		text = append(text, fmt.Sprint(id, ",", strings.Repeat("v", 500)))
		want = append(want, fmt.Sprintf("%d c.csv:%[1]d t1", id))
	}
	f.Write("in/c.csv", strings.Join(text, "\n"))
	f.load(merge.Job{Text: merge.TextOptions{Quarantine: "bad"}, Memory: 16 << 20})
	f.wantOrigins(want...)
}

func TestLineageChangesOnlyWithItsRow(t *testing.T) {
	for name, kind := range tableKinds {
		t.Run(name, func(t *testing.T) {
			f := loaded(t, traced(kind), "id long, v string", `1,"a"`, `2,"a"`, `3,"a"`)
			before := f.rowsAsJSON()
			f.Write("in/b.csv", "id,v\n4,d\n3,C\n1,a\n")
			report := f.load(keyed("id"))
			equal(t, "rows", report.Rows, merge.RowCounts{Inserted: 1, Updated: 1, Unchanged: 1})
			f.wantOrigins("1 a.parquet:1 t1", "2 a.parquet:2 t1", "3 b.csv:2 t2", "4 b.csv:1 t2")
			if kind.Properties[protocol.PropChangeDataFeed] != "" {
				f.wantChangeFeed(report, before, f.rowsAsJSON())
			}
			f.Write("in/c.csv", "id,v\n2,a\n3,C\n")
			report = f.load(keyed("id"))
			equal(t, "rows", report.Rows, merge.RowCounts{Unchanged: 2})
			equal(t, "files written", report.Files.Added, 0)
			f.optimize()
			f.wantOrigins("1 a.parquet:1 t1", "2 a.parquet:2 t1", "3 b.csv:2 t2", "4 b.csv:1 t2")
		})
	}
}

func TestLineageOfAMergeInManyWindows(t *testing.T) {
	const rows = 30_000
	f := loaded(t, traced(merge.Job{}), "id long, v long", numbered("%d,0", 1, rows+1)...)
	var update, want []string
	for id := 1; id <= rows; id++ {
		if id > 9000 && id <= 9100 || id == 25_000 {
			update, want = append(update, fmt.Sprint(id, ",1")), append(want, fmt.Sprintf("%d b.parquet:%[1]d t2", id))
		} else {
			update, want = append(update, fmt.Sprint(id, ",0")), append(want, fmt.Sprintf("%d a.parquet:%[1]d t1", id))
		}
	}
	f.put("in/b.parquet", "id long, v long", update...)
	f.load(merge.Job{Key: []string{"id"}, Memory: 4 << 20})
	f.wantOrigins(want...)
}

func TestLineageIsNoDrift(t *testing.T) {
	for name, job := range map[string]merge.Job{
		"strict": {Strict: true}, "review": {Review: true}, "ignoring": on("add", "ignore"),
		"dropping": on("missing", "drop"), "nulling": {Key: []string{"id"}, On: on("missing", "null").On},
		"including": {Include: []string{"id"}}, "excluding": {Exclude: []string{"_*"}},
		"in a shard": {Shard: &merge.Shard{Count: 1}}, "in the source's order": {ColumnOrder: merge.OrderSource},
	} {
		t.Run(name, func(t *testing.T) {
			f := loaded(t, merge.Job{}, "id long", "1")
			mentions(t, strings.Join(f.load(traced(job)).Warnings, "|"), "--lineage waits")
			f.Write("in/b.csv", "id\n2\n")
			equal(t, "changes", len(f.load(traced(job)).Changes), 3)
			f.put("in/c.parquet", "id long", "3")
			equal(t, "changes", len(f.load(job).Changes), 0)
			f.wantColumns("id long, " + lineageColumns)
			f.wantOrigins("1 .:null t0", "2 b.csv:1 t1", "3 c.parquet:1 t2")
		})
	}
}

func TestLineageInOtherModes(t *testing.T) {
	start := func(job merge.Job) *fixture {
		f := loaded(t, traced(job), "id long, v string", `1,"a"`, `2,"b"`)
		f.Write("next/b.csv", "id,v\n3,b\n")
		return f
	}
	for _, mode := range []merge.Mode{merge.ModeOverwrite, merge.ModeRecreate} {
		f := start(merge.Job{Properties: mapped})
		equal(t, "changes", len(f.load(inMode(mode, "next")).Changes), 0)
		f.wantOrigins("3 b.csv:1 t1")
	}
	f := start(merge.Job{PartitionBy: []string{"v"}})
	f.load(inMode(merge.ModeOverwritePartitions, "next"))
	f.wantOrigins("1 a.parquet:1 t1", "3 b.csv:1 t2")

	for _, job := range []merge.Job{{}, keyed("id")} {
		f = start(merge.Job{})
		f.load(from(staging(job), "next"))
		b := f.batches()[0]
		equal(t, "filled columns", jsonOf(b.Lineage), `[["_source_file"],["_source_row"],["_loaded_at"]]`)
		sameLines(t, "staged", origins(b.rows(b.Schema, b.Files...)), []string{"3 b.csv:1 t1"})
	}

	f = loaded(t, merge.Job{}, "id long", "1")
	f.put("in/b.parquet", "id long", "2")
	f.load(traced(inMode(merge.ModeSchema, "in")))
	f.wantColumns("id long, " + lineageColumns)

	f = inMemory(t)
	f.Write("in/_metadata.json", `{"keyColumns":["id"]}`)
	f.put("in/00000000000000000001.parquet", "id long, v string", `1,"a"`, `2,"b"`)
	f.load(traced(merge.Job{}))
	f.put("in/00000000000000000002.parquet", "id long, v string, __rowMarker__ integer", `1,"a",1`, `2,null,2`, `3,"c",0`)
	f.load(merge.Job{})
	f.wantOrigins("1 00000000000000000001.parquet:1 t1", "3 00000000000000000002.parquet:3 t2")
}

func TestLineageTakesNoCellOfAFileWithoutAHeader(t *testing.T) {
	f := loaded(t, traced(merge.Job{}), "id long, v string", `1,"a"`)
	f.Write("next/b.csv", "2,b\n")
	f.load(merge.Job{Sources: []string{"next"}, Text: merge.TextOptions{NoHeader: true}})
	f.wantOrigins("1 a.parquet:1 t1", "2 b.csv:1 t2")
}

func TestRescueAndHistoryTakeNoCellOfAFileWithoutAHeader(t *testing.T) {
	for _, job := range []merge.Job{rescuing(merge.Job{}), {Mode: merge.ModeSCD2, Key: []string{"id"}}} {
		f := loaded(t, job, "id long, v string", `1,"a"`)
		f.Write("in/b.csv", "2,b\n")
		job.Text.NoHeader = true
		f.load(job)
		f.wantCells("id v", `1,"a"`, `2,"b"`)
	}
}

func TestASourcesOwnLineageIsData(t *testing.T) {
	const columns, then = "id long, " + lineageColumns, `"2001-01-01T00:00:00Z"`
	f := loaded(t, merge.Job{}, columns, `1,"x",7,`+then, `2,"x",8,`+then)
	f.put("in/b.parquet", columns, `1,"x",7,`+then, `2,"y",null,`+then,
		fmt.Sprintf(`3,"y",%d,%s`, int64(math.MinInt64), then), fmt.Sprintf(`4,"y",%d,%s`, int64(math.MaxInt64), then))
	f.Write("in/c.csv", "id,_source_row\n5,50\n")
	report := f.load(traced(keyed("id")))
	equal(t, "rows", report.Rows, merge.RowCounts{Inserted: 3, Updated: 1, Unchanged: 1})
	mentions(t, strings.Join(report.Warnings, "|"), "b.parquet has its own column", "--exclude _source_file")
	f.wantOrigins("1 x:7 t1", "2 y:null t1", "3 y:-9223372036854775808 t1", "4 y:9223372036854775807 t1", "5 c.csv:50 t2")

	f.put("in/d.parquet", columns, `6,"z",9,`+then)
	f.load(merge.Job{Mode: merge.ModeMerge, Key: []string{"_source_file", "_source_row"}, OrderBy: "_loaded_at"})

	f = loaded(t, traced(merge.Job{Exclude: []string{"_source_*", "_loaded_at"}}), columns, `1,"x",7,`+then)
	f.wantOrigins("1 a.parquet:1 t1")

	f = loaded(t, merge.Job{}, "id long", "1")
	f.put("in/b.parquet", "id long, _SOURCE_ROW long", "2,20")
	f.load(traced(merge.Job{Strict: true}))
	f.wantColumns("id long, _SOURCE_ROW long, _source_file string, _loaded_at timestamp")
}

func TestAColumnOfAnotherTypeIsNoLineage(t *testing.T) {
	const columns = "id long, _source_file string, _source_row long, _loaded_at string"
	f := loaded(t, merge.Job{}, columns, `1,"x",7,"noon"`)
	f.put("in/b.parquet", "id long", "2")
	f.load(merge.Job{})
	f.wantRows(`1,"x",7,"noon"`, "2,null,null,null")

	f.put("in/c.parquet", "id long, _loaded_at string", `3,"dusk"`)
	f.refuse(traced(merge.Job{}), merge.ErrRejected, "lineage needs", "--rename _loaded_at=NEW")
	f.load(traced(merge.Job{Rename: pairs{"_loaded_at": "seen"}}))
	f.put("in/d.parquet", "id long, _loaded_at string", `4,"dawn"`)
	f.load(merge.Job{})
	f.wantOrigins("1 x:7 t0", "2 .:null t0", "3 c.parquet:1 t1", "4 d.parquet:1 t2")
	var seen []string
	for _, row := range f.scan() {
		seen = append(seen, jsonOf(row["seen"]))
	}
	sameLines(t, "renamed values", seen, []string{`"noon"`, "null", `"dusk"`, `"dawn"`})

	f = loaded(t, traced(merge.Job{}), "id long", "1")
	f.put("in/b.parquet", "id long, _source_row decimal(30,0)", "2,5")
	f.refuse(merge.Job{}, merge.ErrRejected, "lineage needs", "--exclude _source_row", "--cast _source_row=long")
}

func TestLineageNamesNoRow(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "1")
	f.refuse(traced(keyed("id", "_source_file")), merge.ErrUsage, "--key", "lineage column")
	f.refuse(traced(merge.Job{Key: []string{"id"}, OrderBy: "_loaded_at"}), merge.ErrUsage, "--order-by", "lineage column")
	f.refuse(traced(merge.Job{PartitionBy: []string{"_source_row"}}), merge.ErrUsage, "--partition-by")
}

func TestDroppedLineageStaysOutUntilItIsAskedFor(t *testing.T) {
	f := loaded(t, traced(merge.Job{}), "id long", "1")
	f.alter(merge.Alteration{Drop: []string{"_source_file", "_source_row", "_loaded_at"}})
	f.put("in/b.parquet", "id long", "2")
	f.load(merge.Job{})
	f.wantRows("1", "2")
	f.put("in/c.parquet", "id long", "3")
	f.load(traced(merge.Job{}))
	f.wantOrigins("1 .:null t0", "2 .:null t0", "3 c.parquet:1 t1")
}

func TestALoadIsLaterThanOneWhoseClockWasAhead(t *testing.T) {
	f := loaded(t, traced(merge.Job{}), "id long")
	ahead := time.Now().Add(time.Hour).UnixMicro()
	f.put("in/b.parquet", "id long", "1")
	_, err := f.interrupted(func() {
		txn := f.Snapshot().Begin()
		txn.SetAppVersion(lineage.AppID, ahead)
		_, err := txn.Commit(t.Context())
		check(t, err)
	}).try(merge.Job{})
	check(t, err)
	for id := 2; id <= 3; id++ {
		f.put(fmt.Sprintf("in/%d.parquet", id), "id long", fmt.Sprint(id))
		f.load(merge.Job{})
	}
	equal(t, "latest time", f.Snapshot().Apps()[lineage.AppID], ahead+2)
	f.wantOrigins("1 b.parquet:1 t1", "2 2.parquet:1 t2", "3 3.parquet:1 t3")
}

func TestLineageLeavesChunksSplicedAndTakesLittleRoom(t *testing.T) {
	const rows, height, leaves = 80_000, 40_000, 5
	f := inMemory(t)
	f.putArrow("in/a.parquet", arrowconv.ToSchema(parseColumns("id long, v long")), height, numbered("%d,0", 1, rows+1))
	f.load(traced(merge.Job{}))
	before, added := f.chunks(), 0
	equal(t, "chunks", len(before), rows/height*leaves)
	for i, chunk := range before {
		if i%leaves < 2 {
			equal(t, fmt.Sprint("chunk ", i, " is the source's"), strings.Contains(f.Read("in/a.parquet"), chunk), true)
		} else {
			added += len(chunk)
		}
	}
	equal(t, fmt.Sprint(added, " bytes are under a bit a row"), added < rows/8, true)

	f.put("in/b.parquet", "id long, v long", "1,0", "50000,1")
	f.load(keyed("id"))
	for i, chunk := range f.chunks() {
		equal(t, fmt.Sprint("chunk ", i, " was encoded"), chunk != before[i], i > leaves)
	}
	want := numbered("%d a.parquet:%[1]d t1", 1, rows+1)
	want[50_000-1] = "50000 b.parquet:2 t2"
	f.wantOrigins(want...)
}

func TestLineageMeetsTheTablesRules(t *testing.T) {
	f := inMemory(t)
	columns := "id long, v string, _source_file string!, _source_row long!, _loaded_at timestamp!, next long"
	f.createRuled(parseColumns(columns), pairs{"next": `{"delta.generationExpression":"_source_row + 1"}`}, nil)
	f.put("in/a.parquet", "id long, v string", `1,"a"`, `2,"b"`)
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, v string", `3,"c"`, `1,"a"`, `2,"B"`)
	f.load(keyed("id"))
	f.wantOrigins("1 a.parquet:1 t1", "2 b.parquet:3 t2", "3 b.parquet:1 t2")
	for _, row := range f.scan() {
		equal(t, "generated value", row["next"], any(row[lineage.SourceRow].(int64)+1))
	}

	f = inMemory(t)
	f.createRuled(parseColumns("id long, "+lineageColumns), pairs{"_source_row": `{"delta.generationExpression":"id + 6"}`}, nil)
	f.put("in/a.parquet", "id long", "1")
	f.refuse(traced(merge.Job{}), merge.ErrRejected, "computes the column")
	f.load(merge.Job{})
	f.wantRows("1,null,7,null")
}
