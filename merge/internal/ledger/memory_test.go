package ledger

import (
	"testing"

	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

func TestLookupsLeaveTheRecordCompressed(t *testing.T) {
	loaded := entries(0, 50_000, "v")
	l := commit(t, empty(storagetest.NewMemory()), loaded)
	before := heap.Live()
	for _, want := range loaded {
		if e, _ := l.Lookup(want.URI); e.Size != want.Size {
			t.Fatalf("%s has the entry %v", want.URI, e)
		}
		if e, found := l.Lookup(want.URI + ".new"); found {
			t.Fatalf("found %s", e.URI)
		}
	}
	if held := heap.Live() - before; held > 1<<20 {
		t.Errorf("the lookups hold %d bytes", held)
	}
	if e, _ := l.Lookup(loaded[1].URI); e.Size != loaded[1].Size {
		t.Errorf("after a garbage collection the entry is %v", e)
	}
}
