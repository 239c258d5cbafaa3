package upsert_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

// A file has many tiny rows and then some huge ones, which together take more than the budget.
const (
	memory                = 48 << 20
	tiny, huge, hugeBytes = 20_000, 640, 100 << 10
	rows                  = tiny + huge
)

var (
	long  = protocol.Of(protocol.Long)
	texts = protocol.ArrayOf(protocol.Of(protocol.String))
	byID  = []string{"id"}
)

// A shape is the type of column v, and what its huge rows repeat how often.
type shape struct {
	kind     protocol.Type
	text     string
	elements int
}

var (
	longStrings = shape{protocol.Of(protocol.String), strings.Repeat("s", hugeBytes), 1}
	newStrings  = shape{longStrings.kind, strings.Repeat("n", hugeBytes), 1}
	noStrings   = shape{longStrings.kind, "short", 1}
	longArrays  = shape{texts, strings.Repeat("a", hugeBytes/100), 100}
	newArrays   = shape{texts, strings.Repeat("n", hugeBytes/100), 100}
	lacking     = shape{}
)

func (s shape) appendRow(v *column.Vector, id int64) {
	text, elements := s.text, s.elements
	if id < tiny {
		text, elements = text[:1], 1
	}
	for i := range elements {
		v.Def = append(v.Def, v.MaxDef)
		if v.MaxRep > 0 {
			v.Rep = append(v.Rep, uint8(min(i, 1)))
		}
		v.Values.AppendString(text)
	}
}

type fixture struct {
	mergetest.Fixture
	files, loads int64
}

// source writes the rows of some ids as one row group, in which n counts the loads before.
func (f *fixture) source(s shape, from, to int64) []string {
	f.files++
	schema := protocol.StructOf(protocol.Optional("id", long), protocol.Optional("p", long), protocol.Optional("n", long))
	if s.elements > 0 {
		schema.Fields = append(schema.Fields, protocol.Optional("v", s.kind))
	}
	var out bytes.Buffer
	layout := datafile.NewLayout(schema)
	w := layout.NewWriter(&out)
	for leaf, v := range column.NewBatch(schema).Vectors {
		encoder := layout.NewEncoder(leaf, datafile.Scratch{})
		for id := from; id < to; id++ {
			v.Reset()
			if numbers := []int64{id, id % 3, f.loads}; leaf < len(numbers) {
				v.Def = append(v.Def, 1)
				column.Append(&v.Values, numbers[leaf])
			} else {
				s.appendRow(&v, id)
			}
			mergetest.Check(f.T, encoder.Write(&v))
		}
		chunk, err := encoder.Finish()
		mergetest.Check(f.T, err)
		mergetest.Check(f.T, w.Write(chunk))
	}
	mergetest.Check(f.T, w.Close())
	name := fmt.Sprintf("in/%d.parquet", f.files)
	f.Write(name, out.String())
	return []string{name}
}

// within fails if a garbage collection finds more than some bytes alive while a step runs.
func (f *fixture) within(limit uint64, step func() error) {
	f.T.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	runtime.GC()
	runtime.GC() // empties the pools
	var peak atomic.Uint64
	var done atomic.Bool
	var watch func(int)
	watch = func(int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		peak.Store(max(peak.Load(), live[0].Value.Uint64()))
		if !done.Load() {
			runtime.AddCleanup(new([64]byte), watch, 0)
		}
	}
	watch(0)
	err := step()
	done.Store(true)
	mergetest.Check(f.T, err)
	if peak.Load() > limit {
		f.T.Fatalf("%d MiB were alive", peak.Load()>>20)
	}
}

func (f *fixture) load(job merge.Job, sources ...string) {
	f.T.Helper()
	job.Table, job.Sources, job.Resolve, job.Memory = "table", sources, f.Resolve, memory
	f.within(memory, func() error {
		_, err := merge.Load(f.T.Context(), job)
		return err
	})
	f.loads++
}

// want scans the table, whose rows must have a shape and come from the last load.
func (f *fixture) want(s shape, count int) {
	f.T.Helper()
	seen := map[int64]bool{}
	f.within(memory, func() error {
		schema, batches, err := f.Snapshot().Scan(f.T.Context(), []string{"id", "n", "v"})
		mergetest.Check(f.T, err)
		want := column.NewBatch(schema).Vectors[2]
		for batch, err := range batches {
			mergetest.Check(f.T, err)
			got, loads := column.ViewOf(&batch.Vectors[2]), column.Numbers[int64](&batch.Vectors[1].Values)
			for row, id := range column.Numbers[int64](&batch.Vectors[0].Values) {
				want.Reset()
				s.appendRow(&want, id)
				if seen[id] || loads[row] != f.loads-1 || !got.SameRow(row, column.ViewOf(&want), 0) {
					return fmt.Errorf("row %d is wrong", id)
				}
				seen[id] = true
			}
		}
		return nil
	})
	mergetest.Equal(f.T, "rows", len(seen), count)
}

func newFixture(t *testing.T) *fixture {
	return &fixture{Fixture: mergetest.New(t, mergetest.OnDisk(t))}
}

func with(property string) merge.Job {
	return merge.Job{Properties: map[string]string{property: "true"}}
}

func TestMergesOfSkewedRowsKeepToTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		first                 merge.Job
		stored, source, after shape
	}{
		"strings replace strings":      {merge.Job{Key: byID}, longStrings, newStrings, newStrings},
		"huge rows replace tiny ones":  {merge.Job{}, noStrings, newStrings, newStrings},
		"arrays stay as they are":      {merge.Job{}, longArrays, longArrays, longArrays},
		"arrays in partitions":         {merge.Job{PartitionBy: []string{"p"}}, longArrays, newArrays, newArrays},
		"the feed takes old huge rows": {with(protocol.PropChangeDataFeed), longStrings, noStrings, noStrings},
		"moved rows keep huge values":  {with(protocol.PropDeletionVectors), longArrays, lacking, longArrays},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.load(c.first, f.source(c.stored, 0, rows)...)
			f.load(merge.Job{Key: byID}, f.source(c.source, 0, rows)...)
			f.want(c.after, rows)
		})
	}
}

func TestSourcesOfTwoShapesKeepHugeValues(t *testing.T) {
	f := newFixture(t)
	f.load(merge.Job{}, f.source(longArrays, 0, rows)...)
	f.load(merge.Job{Key: byID}, append(f.source(longArrays, rows-1, rows), f.source(lacking, 0, rows)...)...)
	f.want(longArrays, rows)
}

func TestDeletingAndCompactingHugeRowsKeepToTheBudget(t *testing.T) {
	f := newFixture(t)
	job := with(protocol.PropDeletionVectors)
	job.Properties[protocol.PropChangeDataFeed] = "true"
	f.load(job, f.source(longStrings, 0, rows+huge)...)
	f.loads-- // so that the rows which stay are unchanged
	f.load(merge.Job{Key: byID, DeleteMissing: true}, f.source(lacking, 0, rows)...)
	f.within(memory, func() error {
		table := upkeep.Options{Table: "table", Resolve: f.Resolve}
		report, err := upkeep.Optimize(t.Context(), upkeep.OptimizeOptions{Options: table, Memory: memory})
		mergetest.Check(t, err)
		mergetest.Equal(t, "purged rows", report.RowsPurged, huge)
		return nil
	})
	f.want(longStrings, rows)
}

// The old rows take more than is paired at once, though their files are small.
func TestChangesPairRowsThatCompressWell(t *testing.T) {
	const count = 2 * huge
	f := newFixture(t)
	f.load(with(protocol.PropChangeDataFeed), f.source(longStrings, tiny, tiny+count)...)
	f.load(merge.Job{Key: byID}, f.source(noStrings, tiny, tiny+count)...)
	summary, err := downstream.WriteEvents(t.Context(), io.Discard, f.Snapshot(), "", downstream.Range{From: 1, Key: byID})
	mergetest.Check(t, err)
	mergetest.Equal(t, "the changes", [3]int64{summary.Inserted, summary.Updated, summary.Deleted}, [3]int64{0, count, 0})
}

func TestALookupHoldsLittleForEachRowThatItWants(t *testing.T) {
	const count = 500_000
	f := newFixture(t)
	f.load(merge.Job{}, f.source(lacking, 0, count)...)
	schema := f.Snapshot().Schema()
	table := output.NewTable(output.Config{Schema: schema, Budget: budget.Budget{Memory: memory}})
	id := []int{0}
	lookup := upsert.Lookup{
		Staged:   &events.Staged{Rules: events.Rules{Keys: id}, Table: table, Key: keys.TupleOf(table.Leaves, id)},
		Files:    f.Adds(),
		Rewriter: &rewrite.Rewriter{Table: table, Projection: f.Snapshot().Project(schema), Progress: &job.Log{}},
	}
	before, held, found := heap.Live(), 0, 0
	_, err := lookup.Run(t.Context(), func(rows *column.Batch, _ []upsert.Place) error {
		if found == 0 {
			held = heap.Live() - before
		}
		found += rows.Rows
		return nil
	})
	mergetest.Check(t, err)
	mergetest.Equal(t, "rows", found, count)
	if held > 4*count {
		t.Errorf("the lookup holds %d bytes", held)
	}
}
