package lake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

const (
	heavyStats  = 8 << 10
	heavyCommit = 4 * wholeCommit
	heavyFiles  = heavyCommit / heavyStats
)

var heavyText = `{"numRecords":10,"minValues":{"v":"` + strings.Repeat("x", heavyStats) + `"}}`

func addHeavyFiles(txn *Txn) {
	for i := range heavyFiles {
		txn.Add(protocol.Add{Path: fmt.Sprint("heavy", i), Size: 1, Stats: heavyText})
	}
}

func TestLargeCommitsAreStreamed(t *testing.T) {
	f := newLog(t)
	f.change(func(txn *Txn) { txn.Add(tenRows("gone"), tenRows("stays"), tenRows("returns")) })
	f.change(func(txn *Txn) {
		txn.Remove(tenRows("gone"), tenRows("returns"))
		addHeavyFiles(txn)
	})
	f.change(func(txn *Txn) {
		txn.Remove(tenRows("heavy0"))
		txn.Add(tenRows("returns"), tenRows("heavy1"))
	})
	want := []string{"stays"}
	for i := 2; i < heavyFiles; i++ {
		want = append(want, fmt.Sprint("heavy", i))
	}
	want = append(want, "returns", "heavy1")

	before, s := heap.Live(), f.latest()
	measure := func(what string) {
		if held := heap.Live() - before; held > heavyCommit/2 {
			t.Errorf("%s holds %d bytes", what, held)
		}
	}
	var got []string
	for add, err := range s.Files(t.Context()) {
		f.check(err)
		got = append(got, add.Path)
		if add.Path == "heavy100" {
			measure("listing the files")
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the table has %d files, of %d: %q to %q", len(got), len(want), got[:2], got[len(got)-2:])
	}
	adds := 0
	f.check(s.EachActionSince(t.Context(), 1, func(_ HistoryEntry, a protocol.Action) error {
		if a.Add != nil {
			adds++
		}
		if a.Add != nil && a.Add.Path == "heavy100" {
			measure("going through the history")
		}
		return nil
	}))
	if adds != heavyFiles+2 {
		t.Errorf("the history has %d adds", adds)
	}
}

// sparingStore fails a test that reads a large file whole.
type sparingStore struct {
	storage.Store
	t *testing.T
}

func (s sparingStore) Get(ctx context.Context, path string) ([]byte, error) {
	data, err := s.Store.Get(ctx, path)
	if len(data) > wholeCommit {
		s.t.Errorf("%s was read whole, with its %d bytes", path, len(data))
	}
	return data, err
}

func (f logFixture) sparing() logFixture {
	f.table = Open(storage.Location{Store: sparingStore{f.store, f.T}, Path: "t"})
	return f
}

func TestALargeCommitBeforeTheCheckpointIsStreamed(t *testing.T) {
	f := newLog(t, "delta.checkpointInterval=3", protocol.PropTxnRetention+"=interval 1 day").sparing()
	f.change(func(txn *Txn) {
		txn.Operation = "HEAVY"
		addHeavyFiles(txn)
	})
	f.grow(4)
	s := f.latest()
	isHeavy := func(c protocol.CommitInfo) bool { return c.Operation == "HEAVY" }
	if version, _, err := s.FindCommit(t.Context(), 4, 0, isHeavy); version != 1 || err != nil {
		t.Errorf("found version %d, %v", version, err)
	}
	if _, state, err := s.AppVersion(t.Context(), "absent"); state != AppNeverWrote || err != nil {
		t.Errorf("got the state %d, %v", state, err)
	}
}

func TestALargeCommitThatWinsARaceIsStreamed(t *testing.T) {
	f := newLog(t).sparing()
	blind, reader := f.latest().Begin(), f.latest().Begin()
	blind.Add(tenRows("ours"))
	reader.ReadAll()
	f.change(addHeavyFiles)
	if _, err := reader.Commit(t.Context()); !errors.Is(err, ErrConflict) {
		t.Errorf("a reader of all files got %v", err)
	}
	if s := f.commit(blind); s.Version() != 2 || len(f.files(s)) != heavyFiles+1 {
		t.Errorf("version %d has %d files", s.Version(), len(f.files(s)))
	}
}

func TestALargeJSONCheckpointIsStreamed(t *testing.T) {
	f := newLog(t).sparing()
	f.change(addHeavyFiles)
	f.put(checkpointName(1, "uuid.json"),
		`{"checkpointMetadata":{"version":1}}`+"\n"+f.get(commitName(0))+f.get(commitName(1)))
	f.cleanBefore(2)
	if files := f.files(f.latest()); len(files) != heavyFiles {
		t.Errorf("the table has %d files", len(files))
	}
}

func TestChangedFilesAreNotHeldOnceOneDoesNotFit(t *testing.T) {
	f := newLog(t)
	f.change(func(txn *Txn) {
		for i := range heavyFiles {
			txn.Add(tenRows(fmt.Sprint(strings.Repeat("p", heavyStats), i)))
		}
	})
	f.table.checkpoints = fetch.NewCache(1 << 20)
	before, seen := heap.Live(), 0
	fits := func(protocol.Add) bool {
		seen++
		if seen == heavyFiles && heap.Live()-before > heavyCommit/2 {
			t.Errorf("%d bytes are held", heap.Live()-before)
		}
		return seen != 10
	}
	for r, err := range f.latest().Revisions(t.Context(), 1) {
		f.check(err)
		changes, err := r.FileChanges(t.Context(), fits)
		if err != nil || len(changes.Added) > 0 {
			t.Errorf("got %d files, %v", len(changes.Added), err)
		}
	}
	if seen != heavyFiles {
		t.Errorf("%d files were counted", seen)
	}
}

func TestAStreamedCommitTellsDamageFromAFailureOfTheStore(t *testing.T) {
	f := newLog(t)
	f.change(addHeavyFiles)
	f.store.FailAt(8, storagetest.Crash)
	_, err := f.table.Latest(t.Context())
	if calls := f.store.Calls(); calls[len(calls)-1].Method != "ReadAt" {
		t.Fatalf("the store failed in %v", calls[len(calls)-1])
	}
	if err == nil || errors.Is(err, ErrDamagedLog) {
		t.Errorf("a failed read gave %v", err)
	}

	f.store.FailAt(-1, storagetest.Before)
	whole := f.get(commitName(1))
	f.put(commitName(1), whole[:len(whole)-10])
	_, err = f.table.Latest(t.Context())
	if !errors.Is(err, ErrDamagedLog) || !strings.Contains(err.Error(), fmt.Sprint("line ", heavyFiles+1)) {
		t.Errorf("a cut commit gave %v", err)
	}
}

func TestACommitIsRenderedInOneBuffer(t *testing.T) {
	f := newLog(t)
	txn := f.latest().Begin()
	addHeavyFiles(txn)
	txn.Add(tenRows("last"))
	c, err := txn.render(t.Context(), txn.base)
	f.check(err)
	if spare := cap(c.data) - len(c.data); spare > len(c.data)/100 {
		t.Errorf("a commit of %d bytes has room for %d more", len(c.data), spare)
	}
}

func TestTheFilesOfAPartitionShareTheirValues(t *testing.T) {
	const count, partitions = 4000, 7
	f := newLog(t)
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"add":{"path":"%d","partitionValues":{"p":"%d"}}}`+"\n", i, i%partitions)
	}
	f.put(commitName(1), lines.String())
	s := f.latest()
	before := heap.Live()
	files := f.files(s)
	if each := (heap.Live() - before) / count; each > 250 {
		t.Errorf("a file takes %d bytes", each)
	}
	runtime.KeepAlive(s)
	for i, add := range files {
		if want := fmt.Sprint(i % partitions); add.PartitionValues["p"] != want {
			t.Fatalf("file %d is in the partition %v", i, add.PartitionValues)
		}
	}
}
