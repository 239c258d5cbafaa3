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

	"github.com/klauspost/compress/s2"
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
		sum := uint64(n) * 0x9e3779b97f4a7c15
		list[i] = Entry{
			URI: fmt.Sprintf("s3://lake/in/day=%d/%d.parquet", n/100, n), Size: int64(n), Version: version,
			Fingerprint: Fingerprint{high: sum * sum, low: sum, head: ^sum},
		}
	}
	return list
}

func empty(store storage.Store) *Ledger {
	return &Ledger{table: storage.Location{Store: store, Path: "table"}}
}

// commit writes entries and reads the result back.
func commit(t rapid.TB, l *Ledger, loaded []Entry) *Ledger {
	t.Helper()
	id, err := l.Write(context.Background(), loaded, Summary{})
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
			l = commit(t, l, loaded)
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
				if got, ok := then.Lookup(uri); !reflect.DeepEqual(got, want[uri]) || ok != (got.URI != "") {
					t.Fatalf("%s: got %v, %v; want %v", uri, got, ok, want[uri])
				}
			}
		}
	})
}

func TestChainsStayShortAndWritesSmall(t *testing.T) {
	const base, commits, each = 20_000, 150, 40
	l, copied := commit(t, empty(storagetest.NewMemory()), entries(0, base, "v")), 0
	for i := range commits {
		l = commit(t, l, entries(base+i*each, each, "v"))
		copied += l.chain[0].count
		if len(l.chain) > 6 {
			t.Fatalf("a chain of %d after %d commits", len(l.chain), i)
		}
	}
	if copied > 12*commits*each {
		t.Errorf("%d entries were written for %d new ones", copied, commits*each)
	}
}

func all(t rapid.TB, l *Ledger) (list []Entry) {
	if err := l.Each(func(e Entry) { list = append(list, e) }); err != nil {
		t.Fatal(err)
	}
	return list
}

func TestEachContentOfAURIIsKeptOnceNewestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, want := empty(storagetest.NewMemory()), []Entry(nil)
		for step := range rapid.IntRange(1, 8).Draw(t, "commits") {
			loaded := entries(rapid.IntRange(0, 50).Draw(t, "first"), rapid.SampledFrom([]int{1, 30, 1500}).Draw(t, "count"), "v")
			content := rapid.Int64Range(0, 2).Draw(t, "content")
			for i := range loaded {
				loaded[i].Size, loaded[i].Commit = content, int64(step)
			}
			l, want = commit(t, l, loaded), append(loaded, want...)
		}
		seen := map[string]bool{}
		want = slices.DeleteFunc(want, func(e Entry) bool {
			key := fmt.Sprint(e.URI, " ", e.Size)
			defer func() { seen[key] = true }()
			return seen[key]
		})
		slices.SortStableFunc(want, byURI)
		if got := all(t, l); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %d entries, want %d, or others", len(got), len(want))
		}
	})
}

func TestASnapshotIsASetOfURIs(t *testing.T) {
	ab := SnapshotOf([]string{"a", "b"})
	if SnapshotOf([]string{"b", "a", "b"}) != ab || SnapshotOf(nil) == "" {
		t.Error("the order or a repeat counts, or no files give no snapshot")
	}
	for _, other := range [][]string{nil, {"a"}, {"ab"}, {"a", "b", "c"}} {
		if SnapshotOf(other) == ab {
			t.Errorf("%q is taken for a and b", other)
		}
	}
}

func TestWhatIsLearnedCountsBesideItsHeadAlone(t *testing.T) {
	first := commit(t, empty(storagetest.NewMemory()), entries(0, 1000, "v"))
	racer := commit(t, first, nil)
	reopen := func(l *Ledger) *Ledger {
		l, err := Open(t.Context(), l.table, l.chain[0].id)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	expect := func(l *Ledger, want string) {
		t.Helper()
		if got := all(t, l); got[0].Version+got[1].Version != want || len(got) != 1000 {
			t.Errorf("got %v of %d, want %s", got[:2], len(got), want)
		}
	}
	for i := range 2 {
		if err := reopen(first).Learn(t.Context(), entries(i, 1, "t")); err != nil {
			t.Fatal(err)
		}
	}
	learned := reopen(first)
	expect(learned, "tt")
	expect(reopen(racer), "vv")
	next := commit(t, learned, nil)
	learned.Superseded(t.Context())
	expect(reopen(next), "tt")
	expect(reopen(first), "vv")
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
		"newer":     {func([]byte) []byte { return seal(append([]byte(magic), formatVersion+1)) }, "upgrade"},
	} {
		for link := range 2 {
			store := storagetest.NewMemory()
			l := commit(t, commit(t, empty(store), entries(0, 1000, "v")), entries(0, 1, "w"))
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
	l := commit(t, empty(store), entries(0, 1, "v"))
	store.FailAt(1, storagetest.Before)
	if _, err := Open(t.Context(), l.table, l.chain[0].id); !errors.Is(err, storagetest.ErrInjected) || errors.Is(err, fault.ErrUsage) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	store := storagetest.NewFaulty(storagetest.NewMemory())
	store.FailAt(1, storagetest.After)
	if _, err := empty(store).Write(t.Context(), nil, Summary{}); !errors.Is(err, storagetest.ErrInjected) {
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
	l := commit(t, empty(resending{storagetest.NewMemory()}), []Entry{{URI: "a"}})
	if _, ok := l.Lookup("a"); !ok {
		t.Error("the entry is missing")
	}
}

func TestFormatOneStaysReadable(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.ledger")
	if err != nil {
		t.Fatal(err)
	}
	want := entries(99, 2, "etag")
	for i := range want {
		want[i].Fingerprint, want[i].Commit = Fingerprint{low: want[i].Fingerprint.low, isCRC: true}, -1
	}
	s, err := decode(data)
	if err != nil || s.id != 1<<62 || !slices.Equal(s.older, []int64{5, 300}) ||
		s.summary.Snapshot != SnapshotOf([]string{"/in/å.csv"}) {
		t.Fatalf("got %+v, %v", s, err)
	}
	old := empty(storagetest.NewMemory())
	old.chain = []*segment{s}
	for _, l := range []*Ledger{old, commit(t, old, nil)} {
		if got := all(t, l); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func sample(t rapid.TB) (*segment, []Entry) {
	list := entries(99, 3, "etag")
	list[0].Status, list[0].Commit, list[0].Time, list[0].Traced = Marked, 7, 1_800_000_000, true
	list[1].Status, list[1].Shared, list[1].Origins = Skipped, true, []Origin{{"/in/å.csv", -1}, {"/b", 3}}
	list[2].Fingerprint, list[2].Commit = Fingerprint{low: 9, isCRC: true}, -1
	s, err := empty(nil).join(list, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.id, s.older = 1<<62, []int64{5, 300}
	s.summary = Summary{"digest", "/in/last", Keying{[]string{"a", "b"}, []string{"seq"}, "op", []string{"D", "d"}, "", false}}
	return s, slices.SortedFunc(slices.Values(list), byURI)
}

func TestFormatTwoStaysReadable(t *testing.T) {
	want, wantEntries := sample(t)
	stored, err := os.ReadFile("testdata/v2.ledger")
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{stored, want.encode()} {
		s, err := decode(data)
		if err != nil || s.id != want.id || !slices.Equal(s.older, want.older) || !reflect.DeepEqual(s.summary, want.summary) {
			t.Fatalf("got %+v, %v", s, err)
		}
		if got := all(t, &Ledger{chain: []*segment{s}}); !reflect.DeepEqual(got, wantEntries) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTheFeedAndHistoryAreStored(t *testing.T) {
	want, _ := sample(t)
	want.summary.Keying = Keying{Key: []string{"id"}, Feed: "dms", History: true}
	s, err := decode(want.encode())
	if err != nil || !reflect.DeepEqual(s.summary, want.summary) {
		t.Fatalf("got %+v, %v", s, err)
	}
}

// FuzzDecode seals and compresses its input too, since those would otherwise keep it from the fields.
func FuzzDecode(f *testing.F) {
	s, list := sample(f)
	whole, first := s.encode(), appendEntry(nil, list[0])
	for end := len(magic); end < len(whole); end++ {
		f.Add(slices.Clone(whole[len(magic):end]), first[:min(end-len(magic), len(first))])
	}
	l := empty(storagetest.NewMemory())
	f.Fuzz(func(t *testing.T, body, entries []byte) {
		_, _ = decodeFormat1(s2.EncodeSnappy(nil, entries))
		onePage := &segment{format: 2, pages: []*page{{lastURI: list[0].URI, stored: s2.EncodeSnappy(nil, entries)}}}
		decoded, _ := decode(seal(append([]byte(magic), body...)))
		for _, s := range []*segment{onePage, decoded} {
			if s == nil {
				continue
			}
			s.lookup(list[0].URI)
			joined, err := l.join(nil, []*segment{s})
			if err != nil {
				continue
			}
			again, err := decode(joined.encode())
			if err != nil || !reflect.DeepEqual(all(t, &Ledger{chain: []*segment{again}}), all(t, &Ledger{chain: []*segment{s}})) {
				t.Errorf("got %+v, %v", again, err)
			}
		}
	})
}

func BenchmarkMillionFiles(b *testing.B) {
	loaded := entries(0, 1_000_000, "18847c2a91b3e5f0-18847c2a91b3e5f0-2c01f7-1a2b")
	l := commit(b, empty(storagetest.NewMemory()), loaded)
	b.Run("look up all", func(b *testing.B) {
		for b.Loop() {
			opened, err := Open(b.Context(), l.table, l.chain[0].id)
			if err != nil {
				b.Fatal(err)
			}
			for _, e := range loaded {
				opened.Lookup(e.URI)
			}
		}
	})
	b.Run("go through", func(b *testing.B) {
		for b.Loop() {
			if err := l.Each(func(Entry) {}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
