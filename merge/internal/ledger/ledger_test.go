package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

func entries(first, count int, version string) []Entry {
	list := make([]Entry, count)
	for i := range list {
		n := first + i
		list[i] = Entry{fmt.Sprintf("s3://lake/in/day=%d/%d.parquet", n/100, n), int64(n), version, Fingerprint(n) * 0x9e3779b97f4a7c15}
	}
	return list
}

func empty(store storage.Store) *Ledger {
	return &Ledger{table: storage.Location{Store: store, Path: "table"}}
}

// commit writes an update and reads the result back.
func commit(t rapid.TB, l *Ledger, update Update) *Ledger {
	t.Helper()
	id, err := l.Write(context.Background(), update)
	if err != nil {
		t.Fatal(err)
	}
	if l, err = Open(context.Background(), l.table, id); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestEveryHeadKeepsItsOwnRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, model := empty(storagetest.NewMemory()), map[string]Entry{}
		history := map[int64]map[string]Entry{0: {}}
		for step := range rapid.IntRange(1, 6).Draw(t, "commits") {
			loaded := entries(rapid.IntRange(0, 500).Draw(t, "first"), rapid.IntRange(0, 700).Draw(t, "count"), fmt.Sprint(step))
			l = commit(t, l, Update{Loaded: loaded})
			for _, e := range loaded {
				model[e.URI] = e
			}
			history[l.chain[0].id] = maps.Clone(model)
		}
		for head, want := range history {
			then, err := Open(context.Background(), l.table, head)
			if err != nil {
				t.Fatal(err)
			}
			for uri := range model {
				if got, ok := then.Lookup(uri); got != want[uri] || ok != (got.URI != "") {
					t.Fatalf("%s: got %v, %v; want %v", uri, got, ok, want[uri])
				}
			}
		}
	})
}

func TestChainsStayShortAndWritesSmall(t *testing.T) {
	const base, commits, each = 20_000, 150, 40
	l, copied := commit(t, empty(storagetest.NewMemory()), Update{Loaded: entries(0, base, "v")}), 0
	for i := range commits {
		l = commit(t, l, Update{Loaded: entries(base+i*each, each, "v")})
		copied += len(l.chain[0].entries)
		if len(l.chain) > 6 {
			t.Fatalf("a chain of %d after %d commits", len(l.chain), i)
		}
	}
	if copied > 12*commits*each {
		t.Errorf("%d entries were written for %d new ones", copied, commits*each)
	}
}

func TestSnapshots(t *testing.T) {
	a, b, c := Entry{URI: "a"}, Entry{URI: "b"}, Entry{URI: "c"}
	l := empty(storagetest.NewMemory())
	expect := func(want bool, uris ...string) {
		t.Helper()
		if l.IsSnapshot(uris) != want {
			t.Errorf("IsSnapshot(%q) is not %v", uris, want)
		}
	}
	expect(false)
	l = commit(t, l, Update{Loaded: []Entry{b, a}, Snapshot: true})
	expect(true, "a", "b")
	expect(true, "b", "a", "b")
	expect(false, "a")
	expect(false, "ab")
	expect(false, "a", "b", "c")
	l = commit(t, l, Update{Refreshed: []Entry{{URI: "a", Version: "touched"}}})
	expect(true, "a", "b")
	if got, _ := l.Lookup("a"); got.Version != "touched" {
		t.Errorf("got %v", got)
	}
	l = commit(t, l, Update{Loaded: []Entry{c}})
	expect(false, "a", "b")
	expect(false, "c")
	l = commit(t, l, Update{Snapshot: true})
	expect(true)
	if _, ok := l.Lookup("c"); !ok {
		t.Error("a snapshot made the record forget a file")
	}
}

func TestALostDamagedOrNewerRecordIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(data []byte) []byte
		says  string
	}{
		"deleted":   {nil, "missing"},
		"emptied":   {func([]byte) []byte { return []byte{} }, "damaged"},
		"cut":       {func(d []byte) []byte { return d[:len(d)-1] }, "damaged"},
		"flipped":   {func(d []byte) []byte { d[len(d)/2] ^= 1; return d }, "damaged"},
		"misplaced": {func([]byte) []byte { return (&segment{id: 7}).encode() }, "damaged"},
		"newer":     {func([]byte) []byte { return seal(formatVersion+1, nil) }, "upgrade"},
	} {
		for link := range 2 {
			store := storagetest.NewMemory()
			l := commit(t, commit(t, empty(store), Update{Loaded: entries(0, 1000, "v")}), Update{Loaded: entries(0, 1, "w")})
			path := locate(l.table, l.chain[link].id).Path
			data, _ := store.Get(t.Context(), path)
			_ = Discard(t.Context(), l.table, l.chain[link].id)
			if c.spoil != nil {
				_ = store.Put(t.Context(), path, c.spoil(data))
			}
			_, err := Open(t.Context(), l.table, l.chain[0].id)
			if !errors.Is(err, fault.ErrUsage) || !errors.Is(err, ErrLost) {
				t.Fatalf("%s: got %v", name, err)
			}
			for _, word := range []string{c.says, path, "--reload"} {
				if !strings.Contains(err.Error(), word) {
					t.Errorf("%s: %q is not in %q", name, word, err)
				}
			}
		}
	}
}

func TestAStorageFaultIsNotALostRecord(t *testing.T) {
	store := storagetest.NewFaulty(storagetest.NewMemory())
	l := commit(t, empty(store), Update{Loaded: entries(0, 1, "v")})
	store.FailAt(1, storagetest.Before)
	if _, err := Open(t.Context(), l.table, l.chain[0].id); !errors.Is(err, storagetest.ErrInjected) || errors.Is(err, fault.ErrUsage) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	store := storagetest.NewFaulty(storagetest.NewMemory())
	store.FailAt(1, storagetest.After)
	if _, err := empty(store).Write(t.Context(), Update{}); !errors.Is(err, storagetest.ErrInjected) {
		t.Errorf("got %v", err)
	}
	if _, err := store.Stat(t.Context(), "table"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the segment stayed: %v", err)
	}
}

// resending sends each conditional write twice, as a client does after a lost reply.
type resending struct{ storage.Store }

func (s resending) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	_ = s.Store.PutIfAbsent(ctx, path, data)
	return s.Store.PutIfAbsent(ctx, path, data)
}

func TestAResentWriteSucceeds(t *testing.T) {
	l := commit(t, empty(resending{storagetest.NewMemory()}), Update{Loaded: []Entry{{URI: "a"}}})
	if _, ok := l.Lookup("a"); !ok {
		t.Error("the entry is missing")
	}
}

var sample = &segment{id: 1 << 62, older: []int64{5, 300}, snapshot: digest([]string{"/in/å.csv"}), entries: entries(99, 2, "etag")}

func TestFormatOneStaysReadable(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.ledger")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(data); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzDecode seals its input too, since the checksum would otherwise keep it from the fields.
func FuzzDecode(f *testing.F) {
	body, _ := unseal(sample.encode())
	for end := range len(body) + 1 {
		f.Add(slices.Clone(body[:end]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = decode(body)
		s, err := decode(seal(formatVersion, body))
		if err != nil {
			return
		}
		if again, err := decode(s.encode()); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("got %+v, %v; want %+v", again, err, s)
		}
	})
}

func BenchmarkOpenAndLookUp100k(b *testing.B) {
	loaded := entries(0, 100_000, "18847c2a91b3e5f0-18847c2a91b3e5f0-2c01f7-1a2b")
	l := commit(b, empty(storagetest.NewMemory()), Update{Loaded: loaded})
	for b.Loop() {
		opened, err := Open(b.Context(), l.table, l.chain[0].id)
		if err != nil {
			b.Fatal(err)
		}
		for _, e := range loaded {
			opened.Lookup(e.URI)
		}
	}
}
