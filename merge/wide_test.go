package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge"
)

// wideCSV returns rows with an id and further columns, in which a cell is the sum of its row's id,
// its column's number and a shift. The ids are not in order.
func wideCSV(prefix string, columns, rows, shift int) string {
	var text strings.Builder
	text.WriteString("id")
	for c := 1; c < columns; c++ {
		fmt.Fprint(&text, ",", prefix, c)
	}
	for row := range rows {
		id := (row*(shift+1) + shift) % rows
		fmt.Fprint(&text, "\n", id)
		for c := 1; c < columns; c++ {
			fmt.Fprint(&text, ",", id+c+shift)
		}
	}
	return text.String() + "\n"
}

func (f *fixture) rowGroups() (groups int) {
	for _, add := range f.Adds() {
		reader, err := file.NewParquetReader(strings.NewReader(f.fileContent(add)))
		check(f.T, err)
		groups += reader.NumRowGroups()
	}
	return groups
}

func TestWideTableKeepsLongChunksOnASmallBudget(t *testing.T) {
	const columns, rows, shift = 300, 1511, 76
	f, job := onDisk(t), keyed("id")
	job.Memory = 16 << 20
	f.Write("first.csv", wideCSV("c", columns, rows, 0))
	f.load(from(job, "first.csv"))
	f.Write("second.csv", wideCSV("c", columns, rows, shift))
	f.load(from(job, "second.csv"))
	if groups := f.rowGroups(); groups > 2 { // a sixteenth of the budget holds under 100 rows
		t.Errorf("%d rows are in %d row groups", rows, groups)
	}
	scanned, err := merge.Scan(t.Context(), f.Snapshot(), merge.Query{Memory: job.Memory})
	check(t, err)
	seen := map[int64]bool{}
	for batch, err := range scanned.Batches {
		check(t, err)
		for row, id := range column.Numbers[int64](&batch.Vectors[0].Values) {
			seen[id] = true
			for c := 1; c < columns; c++ {
				if got := column.Numbers[int64](&batch.Vectors[c].Values)[row]; got != id+int64(c)+shift {
					t.Fatalf("column %d of id %d is %d", c, id, got)
				}
			}
		}
	}
	equal(t, "rows", len(seen), rows)
}

func TestManyWideSchemasAreRefusedWithTheMemoryThatWillDo(t *testing.T) {
	f := inMemory(t)
	for i := range 8 {
		f.Write(fmt.Sprintf("in/%d.csv", i), wideCSV(fmt.Sprintf("c%d_", i), 300, 1, 0))
	}
	job := from(merge.Job{Memory: 78 << 20}, "in")
	for i := range 30 {
		f.Write(fmt.Sprintf("in/more-%d.csv", i), wideCSV("c0_", 260+i, 1, 0))
	}
	_, err := f.try(job)
	f.refuse(job, merge.ErrUsage, "a batch of 38 files", "--max-files")
	snapshot := job
	snapshot.Mode = merge.ModeOverwrite
	_, whole := f.try(snapshot)
	equal(t, "a snapshot in steps", strings.Contains(whole.Error(), "--max-files"), false)
	_, remedy, _ := strings.Cut(err.Error(), "--memory ")
	_, err = fmt.Sscanf(remedy, "%dMiB", &job.Memory)
	check(t, err)
	job.Memory <<= 20
	f.load(job)
	equal(t, "columns", len(f.Snapshot().Schema().Fields), 8*299+1)
}

func TestTheMemoryNamedForSparseFilesAllowsForTheWholeTable(t *testing.T) {
	f := inMemory(t)
	const files, columns, each = 700, 1000, 50
	for i := range files {
		names := make([]string, each)
		for c := range names {
			names[c] = fmt.Sprint("c", (i+c*columns/each)%columns)
		}
		text := fmt.Sprintf("id,%s\n%d%s\n", strings.Join(names, ","), i, strings.Repeat(",1", each))
		f.Write(fmt.Sprintf("in/%d.csv", i), text)
	}
	job := from(merge.Job{Memory: 64 << 20, Mode: merge.ModeSchema}, "in")
	_, err := f.try(job)
	_, remedy, _ := strings.Cut(fmt.Sprint(err), "--memory ")
	_, err = fmt.Sscanf(remedy, "%dMiB", &job.Memory)
	check(t, err)
	job.Memory <<= 20
	f.load(job)
	equal(t, "columns", len(f.Snapshot().Schema().Fields), columns+1)
}

func TestScanOfTooManyColumnsIsRefused(t *testing.T) {
	f := inMemory(t)
	f.Write("in.csv", wideCSV("c", 2500, 1, 0))
	f.load(from(merge.Job{}, "in.csv"))
	scan := func(q merge.Query) error {
		_, err := merge.Scan(t.Context(), f.Snapshot(), q)
		return err
	}
	mentions(t, fmt.Sprint(scan(merge.Query{Memory: 64 << 20})), "2500 columns", "--memory 80MiB")
	check(t, scan(merge.Query{Memory: 80 << 20}))
	check(t, scan(merge.Query{Memory: 64 << 20, Columns: []string{"id", "c1"}}))
}
