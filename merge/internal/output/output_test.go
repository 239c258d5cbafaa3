package output_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

var schema = protocol.StructOf(
	protocol.Optional("part", protocol.Of(protocol.String)), protocol.Field{Name: "id", Type: protocol.Of(protocol.Long)},
	protocol.Optional("noise", protocol.Of(protocol.Long)))

// watched counts the writers that are open.
type watched struct {
	storage.Store
	mu         sync.Mutex
	open, most int
}

type watchedWriter struct {
	storage.Writer
	ended func()
}

func (s *watched) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open += change
	s.most = max(s.most, s.open)
}

func (s *watched) Create(ctx context.Context, path string) (storage.Writer, error) {
	w, err := s.Store.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	s.count(1)
	return watchedWriter{w, sync.OnceFunc(func() { s.count(-1) })}, nil
}

func (w watchedWriter) Finish() (storage.Info, error) { defer w.ended(); return w.Writer.Finish() }
func (w watchedWriter) Abort()                        { defer w.ended(); w.Writer.Abort() }

func newTable(t *testing.T, store storage.Store, memory, target int64) *output.Table {
	return output.NewTable(output.Config{
		Location: storage.Location{Store: store, Path: "t"}, Schema: schema, PartitionColumns: []string{"PART"},
		TargetFileSize: target, Budget: budget.Budget{Memory: memory, TempDir: t.TempDir()},
	})
}

// partitionName gives a name that needs escaping, or "" for null.
func partitionName(id int64, partitions int) string {
	if id%int64(partitions) == 1 {
		return ""
	}
	return fmt.Sprint("p/", id%int64(partitions))
}

func rowsOf(first, rows, partitions int) *column.Batch {
	batch := column.NewBatch(schema)
	batch.Rows = rows
	for id := int64(first); id < int64(first+rows); id++ {
		if part, name := &batch.Vectors[0], partitionName(id, partitions); name == "" {
			part.AppendNulls(1)
		} else {
			part.Def = append(part.Def, 1)
			part.Values.AppendString(name)
		}
		for leaf, value := range []int64{id, id * 0x1E3779B97F4A7C15} {
			v := &batch.Vectors[leaf+1]
			v.Def = append(v.Def, 1)
			column.Append(&v.Values, value)
		}
	}
	return batch
}

const batchRows = 5000

// load sends rows with rising ids through a sink. It ends with the given failure, if any.
func load(t *testing.T, table *output.Table, batches, partitions int, failure error) ([]protocol.Add, error) {
	waiting := spill.NewStore(table.Budget.Buffered(), table.Budget.TempDir)
	defer waiting.Close()
	sink := table.NewSink(waiting, table.Layout)
	var err error
	for i := 0; i < batches && err == nil; i++ {
		err = sink.Write(t.Context(), rowsOf(i*batchRows, batchRows, partitions), nil)
	}
	if err = sink.Close(t.Context(), errors.Join(err, failure)); err != nil {
		return nil, err
	}
	return table.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// idsIn reads a file, and checks its add action.
func idsIn(t *testing.T, table *output.Table, add protocol.Add) []int64 {
	path := protocol.DecodePath(add.Path)
	data, err := table.Location.Store.Get(t.Context(), "t/"+path)
	check(t, err)
	f, err := datafile.Open(bytes.NewReader(data), add.Size, datafile.ReadOptions{})
	check(t, err)
	ids := f.Leaf(0).NewVector()
	for group := range f.RowGroups() {
		reader := f.Reader(group, datafile.Feed{})
		check(t, reader.Read(&ids, int(reader.Left())))
		reader.Close()
	}
	folder := datafile.PartitionDir(schema.Fields[:1], add.PartitionValues)
	if rows, _ := add.NumRecords(); rows != f.Rows() || f.Schema().Index("part") >= 0 || !strings.HasPrefix(path, folder+"/") {
		t.Errorf("%+v describes %d rows of %s", add, f.Rows(), f.Schema())
	}
	return column.Numbers[int64](&ids.Values)
}

func TestEachPartitionGetsOneSeriesOfFullFiles(t *testing.T) {
	const batches = 30
	for name, test := range map[string]struct {
		memory, target int64
		partitions     int
	}{
		"one partition":                {1 << 30, 200 << 10, 1},
		"a few partitions":             {1 << 30, 100 << 10, 4},
		"more partitions than writers": {200 << 20, 50 << 10, 12},
		"rows wait on disk":            {1 << 20, 100 << 10, 6},
		"many small partitions":        {1 << 20, 1 << 30, 300},
	} {
		t.Run(name, func(t *testing.T) {
			store := &watched{Store: storagetest.NewMemory()}
			table := newTable(t, store, test.memory, test.target)
			adds, err := load(t, table, batches, test.partitions, nil)
			check(t, err)
			got, want, lastSize := map[string][]int64{}, map[string][]int64{}, map[string]int64{}
			for _, add := range adds {
				part := add.PartitionValues["part"]
				if size, ok := lastSize[part]; ok && size < test.target*2/3 || add.Size > test.target*4/3 {
					t.Errorf("partition %q has a file of %d bytes after one of %d", part, add.Size, size)
				}
				got[part], lastSize[part] = append(got[part], idsIn(t, table, add)...), add.Size
			}
			for id := range int64(batches * batchRows) {
				part := partitionName(id, test.partitions)
				want[part] = append(want[part], id)
			}
			for part := range want {
				if !slices.Equal(got[part], want[part]) || len(got) != len(want) {
					t.Fatalf("partition %q has %d rows, want %d in order", part, len(got[part]), len(want[part]))
				}
			}
			// As many files again, and one, may be finishing.
			if store.open != 0 || store.most > 2*table.Budget.OpenFiles()+1 {
				t.Errorf("%d writers were open at once, and %d still are", store.most, store.open)
			}
		})
	}
}

func TestSinkTakesChosenRowsFromManyGoroutines(t *testing.T) {
	table := newTable(t, storagetest.NewMemory(), 1<<20, 1<<30)
	waiting := spill.NewStore(0, t.TempDir())
	defer waiting.Close()
	sink := table.NewSink(waiting, table.Layout)
	var writers sync.WaitGroup
	for i, rows := range [][]int32{{1, 2}, {}, nil, {0}} {
		writers.Go(func() {
			if err := sink.Write(t.Context(), rowsOf(10*i, 3, 2), rows); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	check(t, sink.Close(t.Context(), nil))
	adds, err := table.Wait()
	check(t, err)
	var got []int64
	for _, add := range adds {
		got = append(got, idsIn(t, table, add)...)
	}
	if slices.Sort(got); len(adds) != 2 || !slices.Equal(got, []int64{1, 2, 20, 21, 22, 30}) {
		t.Errorf("got %v in %d files", got, len(adds))
	}
}

func TestSinkStartsWithNoRowChosen(t *testing.T) {
	table := newTable(t, storagetest.NewMemory(), 1<<20, 1<<30)
	waiting := spill.NewStore(0, t.TempDir())
	defer waiting.Close()
	sink := table.NewSink(waiting, table.Layout)
	check(t, sink.Write(t.Context(), rowsOf(0, 3, 2), []int32{}))
	check(t, sink.Close(t.Context(), nil))
	adds, err := table.Wait()
	check(t, err)
	if len(adds) != 0 {
		t.Errorf("wrote %d files, want none", len(adds))
	}
}

func expectNothingLeft(t *testing.T, table *output.Table, store *watched) {
	t.Helper()
	check(t, table.Discard(t.Context()))
	for info, err := range store.List(t.Context(), "t", storage.ListOptions{Recursive: true}) {
		t.Errorf("%q is left: %v", info.Path, err)
	}
	if store.open != 0 {
		t.Errorf("%d writers are left open", store.open)
	}
}

func TestNothingIsLeftAfterAFailure(t *testing.T) {
	for _, fault := range []storagetest.Fault{storagetest.Before, storagetest.After} {
		for call := 1; ; call++ {
			faulty := storagetest.NewFaulty(storagetest.NewMemory())
			store := &watched{Store: faulty}
			faulty.FailAt(call, fault)
			table := newTable(t, store, 200<<20, 80<<10)
			_, err := load(t, table, 6, 3, nil)
			if !faulty.Injected() {
				check(t, err)
				break
			}
			if !errors.Is(err, storagetest.ErrInjected) {
				t.Errorf("call %d fails %s acting: got %v", call, fault, err)
			}
			expectNothingLeft(t, table, store)
		}
	}
	store, failure := &watched{Store: storagetest.NewMemory()}, errors.New("a source is damaged")
	table := newTable(t, store, 200<<20, 80<<10)
	_, err := load(t, table, 6, 3, failure)
	if expectNothingLeft(t, table, store); !errors.Is(err, failure) || store.most == 0 {
		t.Errorf("got %v, with %d writers", err, store.most)
	}
}

func TestNowhereWritesNothing(t *testing.T) {
	store := storagetest.NewFaulty(storagetest.NewMemory())
	table := newTable(t, output.Nowhere(store), 1<<30, 1<<30)
	adds, err := load(t, table, 1, 3, nil)
	if check(t, errors.Join(err, table.Discard(t.Context()))); len(adds) != 3 || len(store.Calls()) > 0 {
		t.Errorf("%d files; calls %v", len(adds), store.Calls())
	}
}

func TestAdmit(t *testing.T) {
	table, batch := newTable(t, storagetest.NewMemory(), 1<<30, 1<<30), rowsOf(0, 2, 2)
	part, id := &batch.Vectors[0], &batch.Vectors[1]
	part.Def = append(part.Def, 1)
	part.Values.AppendString("")
	id.AppendNulls(1)
	for leaf, v := range []*column.Vector{part, id} {
		if bad, ok := errors.AsType[*column.ValueError](table.Admit(leaf, v)); !ok || bad.Row != 2 || bad.Column != schema.Fields[leaf].Name {
			t.Errorf("leaf %d: got %+v", leaf, bad)
		}
	}
	table.EmptyAsNull = true
	if check(t, table.Admit(0, part)); !slices.Equal(part.Def, []uint8{1, 0, 0}) || part.Values.Len() != 1 {
		t.Errorf("got %+v", part)
	}
}

func TestAFileEndsBeforeItsFooterFillsTheMemory(t *testing.T) {
	config := newTable(t, storagetest.NewMemory(), 1, 1<<30).Config // each row is a row group
	config.Schema = schema.Clone()
	config.Schema.Fields[2].Name = strings.Repeat("n", 1000) // which each of them spells in the footer
	adds, err := load(t, output.NewTable(config), 1, 1, nil)
	check(t, err)
	if len(adds) != 2 {
		t.Errorf("%d files of %d bytes were written", len(adds), output.TotalSize(adds))
	}
}

func TestRowsScatteredOverManyPartitionsWaitInBoundedMemory(t *testing.T) {
	const batches, partitions = 30, 1000
	table := newTable(t, storagetest.NewMemory(), 1<<20, 1<<30)
	waiting := spill.NewStore(table.Budget.Buffered(), table.Budget.TempDir)
	defer waiting.Close()
	sink := table.NewSink(waiting, table.Layout)
	check(t, sink.Write(t.Context(), rowsOf(0, batchRows, partitions), nil))
	before := heap.Live()
	for i := 1; i < batches; i++ {
		check(t, sink.Write(t.Context(), rowsOf(i*batchRows, batchRows, partitions), nil))
	}
	if grown := heap.Live() - before; grown > 256<<10 {
		t.Errorf("the sink has grown by %d bytes", grown)
	}
	check(t, sink.Close(t.Context(), nil))
	adds, err := table.Wait()
	check(t, err)
	if len(adds) != partitions {
		t.Fatalf("%d partitions have %d files", partitions, len(adds))
	}
	for _, add := range adds {
		ids := idsIn(t, table, add)
		isStray := func(id int64) bool { return partitionName(id, partitions) != add.PartitionValues["part"] }
		if len(ids) != batches*batchRows/partitions || !slices.IsSorted(ids) || slices.ContainsFunc(ids, isStray) {
			t.Fatalf("%s has the ids %d", add.Path, ids)
		}
	}
}

func TestPartitionsTakeTheRoomOfTheirFilesAtOnce(t *testing.T) {
	const partitions = 100
	for room, fits := range map[int64]bool{partitions: true, partitions - 1: false} {
		store := storagetest.NewFaulty(storagetest.NewMemory())
		table := newTable(t, store, 64<<20, 1<<20)
		table.Files.Add(16<<20 - room*budget.AddedFile(len(table.DataLeaves)))
		adds, err := load(t, table, 2, partitions, nil)
		if fits && (err != nil || len(adds) != partitions) {
			t.Errorf("with room for all: %d files, %v", len(adds), err)
		}
		if !fits && (!errors.Is(err, fault.ErrUsage) || len(store.Calls()) > 0) {
			t.Errorf("with room for one less: %d calls, %v", len(store.Calls()), err)
		}
	}
}
