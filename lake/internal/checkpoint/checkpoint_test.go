package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

var allKinds = []Kind{Protocol, Metadata, Txns, Domains, Sidecars, Adds, Removes}

func write(t testing.TB, m protocol.Metadata, actions ...protocol.Action) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, m)
	for _, a := range actions {
		err = errors.Join(err, w.Write(a))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(ctx context.Context, store storage.Store, data []byte, kinds ...Kind) (actions []protocol.Action, err error) {
	if err := store.Put(ctx, "c", data); err != nil {
		return nil, err
	}
	reader, err := fetch.NewCache(16<<20).Open(ctx, store, storage.Info{Path: "c", Size: int64(len(data))})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	f, err := Open(reader)
	if err != nil {
		return nil, err
	}
	for entry, err := range f.Read(ctx, kinds...) {
		if err != nil {
			return nil, err
		}
		actions = append(actions, entry.Action)
	}
	return actions, nil
}

func TestAWriterHoldsLittleForItsMostlyEmptyColumns(t *testing.T) {
	before := heap.Live()
	w, err := NewWriter(io.Discard, protocol.Metadata{})
	for i := range 60_000 {
		err = errors.Join(err, w.Write(protocol.Action{Add: &protocol.Add{Path: fmt.Sprint(i)}}))
	}
	if held := heap.Live() - before; held > 10<<20 {
		t.Errorf("it holds %d bytes", held)
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
}

func sample(files int) []protocol.Action {
	actions := []protocol.Action{
		{Protocol: &protocol.Protocol{MinReaderVersion: 3, MinWriterVersion: 7, WriterFeatures: []string{"a", "b"}}},
		{Metadata: &protocol.Metadata{
			ID: "id", Name: "n", Description: "d", Format: protocol.Format{Provider: "parquet"}, SchemaString: "{}",
			PartitionColumns: []string{"p", "q"}, Configuration: protocol.Properties{"k": "v", "empty": ""}, CreatedTime: new(int64(5)),
		}},
		{Txn: &protocol.Txn{AppID: "a", Version: 1 << 62}},
		{Txn: &protocol.Txn{AppID: "b", LastUpdated: new(int64(9))}},
		{Domain: &protocol.DomainMetadata{Domain: "d", Configuration: "{}"}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range files {
		add := protocol.Add{Path: fmt.Sprintf("%x", random.Perm(60)), Size: int64(i), ModificationTime: 7}
		if i%2 == 0 {
			add.PartitionValues, add.Stats = protocol.PartitionValues{"p": "", "q": fmt.Sprint(i)}, `{"numRecords":3}`
		}
		if i%3 == 0 {
			add.DeletionVector = &protocol.DeletionVector{StorageType: "u", PathOrInlineDV: "x", Offset: new(int32(i)), SizeInBytes: 2, Cardinality: 3}
			add.Tags, add.BaseRowID, add.DefaultRowCommitVersion, add.ClusteringProvider = map[string]string{"t": "u"}, new(int64(i)), new(int64(0)), "liquid"
		}
		actions = append(actions, protocol.Action{Add: &add})
	}
	return append(actions, protocol.Action{Remove: &protocol.Remove{
		Path: "gone", DeletionTimestamp: 4, ExtendedFileMetadata: true, Size: 8, PartitionValues: protocol.PartitionValues{"p": "1"},
		DeletionVector: &protocol.DeletionVector{StorageType: "i", PathOrInlineDV: "y"},
	}})
}

func sameActions(a, b []protocol.Action) bool {
	return slices.EqualFunc(a, b, func(x, y protocol.Action) bool {
		left, _ := json.Marshal(x)
		right, _ := json.Marshal(y)
		return bytes.Equal(left, right)
	})
}

func TestLargeCheckpoint(t *testing.T) {
	want := sample(15_000)
	data, store := write(t, protocol.Metadata{}, want...), storagetest.NewFaulty(storagetest.NewMemory())
	if len(data) < 1<<20+256<<10 {
		t.Fatalf("%d bytes are too few to be streamed", len(data))
	}
	got, err := read(t.Context(), store, data, Protocol, Metadata, Txns, Domains)
	if err != nil || !sameActions(got, want[:5]) || len(store.Calls()) != 4 {
		t.Errorf("the head took %v, and gave %d actions, %v", store.Calls(), len(got), err)
	}
	for n := 1; ; n++ {
		store.FailAt(n, storagetest.Before)
		got, err = read(t.Context(), store, data, allKinds...)
		if !store.Injected() {
			break
		}
		if !errors.Is(err, storagetest.ErrInjected) || errors.Is(err, ErrDamaged) {
			t.Fatalf("a fault at call %d gave %v", n, err)
		}
	}
	if err != nil || !sameActions(got, want) {
		t.Errorf("read %d of %d actions, or other ones: %v", len(got), len(want), err)
	}
}

func TestStatisticsAsStructs(t *testing.T) {
	schema, _ := protocol.ParseType("struct<p:date,b:byte,d:decimal(38,2),f:float,l:long,n:timestamp_ntz,s:struct<t:string,u:binary>,z:timestamp,late:int>")
	m, _ := protocol.NewMetadata(schema, []string{"p"}, protocol.Properties{
		"delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true", protocol.PropIndexedColumns: "8",
	})
	for stats, want := range map[string]string{
		`{"numRecords":2,"tightBounds":false,"nullCount":{"s":{"u":1},"late":0},"minValues":{"b":-128,"d":-123456789012345678901234567890123456.78,` +
			`"f":0.1,"l":9007199254740993,"n":"2024-01-31","s":{"t":"a\"é"},"z":"1969-12-31T15:59:59.999999-08:00"}}`: `{"minValues":{"b":-128,` +
			`"d":-123456789012345678901234567890123456.78,"f":0.10000000149011612,"l":9007199254740993,"n":"2024-01-31T00:00:00.000",` +
			`"s":{"t":"a\"é"},"z":"1969-12-31T23:59:59.999999Z"},"nullCount":{"s":{"u":1}},"numRecords":2,"tightBounds":false}`,
		`{"maxValues":{"b":128,"d":1.2E+3,"f":"NaN","s":{"t":""},"z":"soon"}}`: `{"maxValues":{"d":1200.00,"f":"NaN","s":{"t":""}}}`,
		`{"minValues":{"f":"-Infinity"},"tightBounds":false}`:                  `{"minValues":{"f":"-Infinity"},"tightBounds":false}`,
		`{"maxValues":{"d":0.001,"s":{"t":5}}}`:                                "",
		"":                                                                     "",
	} {
		data := write(t, m, protocol.Action{Add: &protocol.Add{Path: "x", Stats: stats, PartitionValues: protocol.PartitionValues{"p": "2024-01-31"}}})
		got, err := read(t.Context(), storagetest.NewMemory(), data, Adds)
		if err != nil || got[0].Add.Stats != want {
			t.Errorf("%s\ncame back as\n%s, %v", stats, got[0].Add.Stats, err)
		}
	}
	w, _ := NewWriter(new(bytes.Buffer), m)
	if w.Write(protocol.Action{Add: &protocol.Add{Path: "x", PartitionValues: protocol.PartitionValues{"p": "Monday"}}}) == nil {
		t.Error("an unreadable partition value was written as null")
	}
}

func TestOtherWritersLayout(t *testing.T) {
	type bounds struct {
		At    deprecated.Int96 `parquet:"at"`
		Price int32            `parquet:"price,decimal(2:9)"`
	}
	type add struct {
		Path  string `parquet:"path,dict"`
		Stats struct {
			Min bounds `parquet:"minValues"`
		} `parquet:"stats_parsed"`
	}
	type features struct {
		Reader int32    `parquet:"minReaderVersion"`
		Names  []string `parquet:"readerFeatures"`
	}
	type row struct {
		Add      *add      `parquet:"add,optional"`
		Protocol *features `parquet:"protocol,optional"`
	}
	file := add{Path: "x"}
	file.Stats.Min = bounds{deprecated.Int96{2000, 0, julianDayOf1970 + 1}, -5}
	var data bytes.Buffer
	if err := parquet.Write(&data, []row{{Add: &file}, {Protocol: &features{3, []string{"a", "b"}}}, {Add: &file}}); err != nil {
		t.Fatal(err)
	}
	wantAdd := protocol.Action{Add: &protocol.Add{Path: "x", Stats: `{"minValues":{"at":"1970-01-02T00:00:00.000002Z","price":-0.05}}`}}
	want := []protocol.Action{{Protocol: &protocol.Protocol{MinReaderVersion: 3, ReaderFeatures: []string{"a", "b"}}}, wantAdd, wantAdd}
	if got, err := read(t.Context(), storagetest.NewMemory(), data.Bytes(), allKinds...); err != nil || !sameActions(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	whole := write(f, protocol.Metadata{}, sample(4)...)
	f.Add(whole[:len(whole)-3])
	f.Add([]byte("PAR1\xff\xff\xff\x7fPAR1"))
	f.Add([]byte("PAR1\x29\xfc\xff\xff\xff\xff\x07\x07\x00\x00\x00PAR1"))
	for at := 0; at < len(whole); at += 97 {
		f.Add(slices.Concat(whole[:at], []byte{^whole[at]}, whole[at+1:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := read(t.Context(), storagetest.NewMemory(), data, allKinds...); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
