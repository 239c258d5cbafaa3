package lake

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

// logFixture is a table in memory whose log a test builds and breaks. Its methods fail the test.
type logFixture struct {
	*testing.T
	table *Table
	store *storagetest.Faulty
}

func emptyLog(t *testing.T) logFixture {
	store := storagetest.NewFaulty(storagetest.NewMemory())
	return logFixture{t, Open(storage.Location{Store: store, Path: "t"}), store}
}

// newLog commits version 0, with properties given as key=value.
func newLog(t *testing.T, properties ...string) logFixture {
	f := emptyLog(t)
	f.commit(f.creation(properties...))
	return f
}

func (f logFixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f logFixture) creation(properties ...string) *Txn {
	requested := protocol.Properties{}
	for _, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		requested[key] = value
	}
	schema := protocol.StructOf(protocol.Optional("id", protocol.Of(protocol.Long)))
	p, configuration, err := protocol.ForNewTable(schema, requested, nil)
	f.check(err)
	m, err := protocol.NewMetadata(schema, nil, configuration)
	f.check(err)
	return f.table.Create(p, m)
}

func (f logFixture) latest() *Snapshot {
	f.Helper()
	s, err := f.table.Latest(f.Context())
	f.check(err)
	return s
}

func (f logFixture) commit(txn *Txn) *Snapshot {
	f.Helper()
	done, err := txn.Commit(f.Context())
	f.check(errors.Join(err, done.CheckpointErr))
	return done.Snapshot
}

func (f logFixture) change(edit func(*Txn)) *Snapshot {
	f.Helper()
	txn := f.latest().Begin()
	edit(txn)
	return f.commit(txn)
}

func tenRows(path string) protocol.Add {
	return protocol.Add{Path: path, Size: 1, Stats: `{"numRecords":10}`}
}

// grow appends one file a version, named by the version, up to the given one.
func (f logFixture) grow(last int64) {
	for version := f.latest().Version() + 1; version <= last; version++ {
		f.change(func(txn *Txn) { txn.Add(tenRows(fmt.Sprint(version))) })
	}
}

func (f logFixture) files(s *Snapshot) (files []protocol.Add) {
	f.Helper()
	for add, err := range s.Files(f.Context()) {
		f.check(err)
		files = append(files, add)
	}
	return files
}

func (f logFixture) expect(s *Snapshot, want string) {
	f.Helper()
	var got []string
	for _, add := range f.files(s) {
		got = append(got, add.Path+add.DeletionVector.ID())
	}
	if strings.Join(got, " ") != want {
		f.Errorf("version %d has %q, want %s", s.Version(), got, want)
	}
}

func (f logFixture) put(name, content string) {
	f.check(f.store.Put(f.Context(), "t/_delta_log/"+name, []byte(content)))
}

func (f logFixture) get(name string) string {
	data, err := f.store.Get(f.Context(), "t/_delta_log/"+name)
	f.check(err)
	return string(data)
}

func (f logFixture) delete(name string) { f.check(f.store.Delete(f.Context(), "t/_delta_log/"+name)) }

func (f logFixture) cleanBefore(version int64) {
	for v := range version {
		f.delete(commitName(v))
		f.delete(checkpointName(v, "parquet"))
	}
}

func checkpointName(version int64, suffix string) string {
	return fmt.Sprintf("%020d.checkpoint.%s", version, suffix)
}

func TestVersionsAndTheirErrors(t *testing.T) {
	f := emptyLog(t)
	if _, err := f.table.Latest(t.Context()); !errors.Is(err, ErrNoTable) {
		t.Errorf("an empty folder gave %v", err)
	}
	f.commit(f.creation("delta.checkpointInterval=3"))
	f.grow(7)
	f.cleanBefore(3)
	for version, want := range map[int64]string{3: "1 2 3", 5: "1 2 3 4 5", 7: "1 2 3 4 5 6 7"} {
		s, err := f.table.At(t.Context(), version)
		f.check(err)
		f.expect(s, want)
	}
	for _, version := range []int64{-1, 2, 8} {
		if _, err := f.table.At(t.Context(), version); !errors.Is(err, ErrNoVersion) {
			t.Errorf("version %d gave %v", version, err)
		}
	}
}

func TestHintsAndCheckpointsMayBeWrong(t *testing.T) {
	for name, content := range map[string][]string{
		lastCheckpointName:                                 {"", "{", `{"version":2}`, `{"version":3}`, `{"version":99}`, `{"version":-4}`},
		checkpointName(4, "parquet"):                       {"", "PAR1"},
		checkpointName(5, "0000000001.0000000002.parquet"): {"half"},
		checkpointName(9, "0000000002.0000000002.parquet"): {"half"},
		"00000000000000000009.crc":                         {"{}"},
	} {
		for _, text := range content {
			f := newLog(t, "delta.checkpointInterval=2")
			f.grow(5)
			f.put(name, text)
			f.expect(f.latest(), "1 2 3 4 5")
		}
	}
}

func TestDamagedLog(t *testing.T) {
	for name, damage := range map[string]func(logFixture){
		"a gap":            func(f logFixture) { f.delete(commitName(2)) },
		"no start":         func(f logFixture) { f.delete(commitName(0)) },
		"a far version":    func(f logFixture) { f.put(commitName(1<<50), "{}") },
		"an empty commit":  func(f logFixture) { f.put(commitName(3), "") },
		"a cut commit":     func(f logFixture) { f.put(commitName(3), `{"add":{"path":"x"`) },
		"no metadata":      func(f logFixture) { f.put(commitName(0), `{"protocol":{"minReaderVersion":1}}`) },
		"a broken schema":  func(f logFixture) { f.put(commitName(3), `{"metaData":{"schemaString":"{"}}`) },
		"a bad checkpoint": func(f logFixture) { f.put(checkpointName(2, "parquet"), "x"); f.cleanBefore(2) },
	} {
		f := newLog(t)
		f.grow(3)
		damage(f)
		if _, err := f.table.Latest(t.Context()); !errors.Is(err, ErrDamagedLog) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestFileIdentity(t *testing.T) {
	f := newLog(t, "delta.enableDeletionVectors=true", "delta.checkpointInterval=2")
	f.change(func(txn *Txn) { txn.Add(tenRows("a%20%c3%a9"), tenRows("b"), tenRows("c")) })
	marked := tenRows("b")
	marked.DeletionVector = &protocol.DeletionVector{StorageType: "i", PathOrInlineDV: "!"}
	f.change(func(txn *Txn) { txn.Add(marked); txn.Remove(tenRows("b")) })
	f.put(commitName(3), "{\"remove\":{\"path\":\"a%20é\"}}\r\n\n{\"future\":1}\n{ \"remove\": {\"path\":\"b\"}}")
	f.expect(f.latest(), "c bi!")
	f.change(func(txn *Txn) { txn.Remove(marked); txn.Add(tenRows("b")) })
	f.cleanBefore(4)
	f.expect(f.latest(), "c b")
	if hint := f.get(lastCheckpointName); !strings.Contains(hint, `"version":4,"size":5,`) {
		t.Errorf("want the protocol, the metadata, two files and the one tombstone that has a time; got %s", hint)
	}
}

func TestCheckpointForms(t *testing.T) {
	build := func() (f logFixture, head, files string) {
		f = newLog(t)
		f.check(f.latest().Checkpoint(t.Context()))
		f.grow(2)
		f.check(f.latest().Checkpoint(t.Context()))
		head, files = f.get(checkpointName(0, "parquet")), f.get(checkpointName(2, "parquet"))
		f.grow(3)
		return f, head, files
	}
	f, head, files := build()
	f.cleanBefore(3)
	f.put(checkpointName(2, "0000000001.0000000002.parquet"), head)
	f.put(checkpointName(2, "0000000002.0000000002.parquet"), files)
	f.expect(f.latest(), "1 2 3")

	f, _, files = build()
	f.put(checkpointName(2, "80a083e8-7026-4e79-81be-64bd76c43a11.json"),
		`{"checkpointMetadata":{"version":2}}`+"\n"+f.get(commitName(0))+`{"sidecar":{"path":"a%20b.parquet"}}`)
	f.cleanBefore(3)
	var failures []error
	for _, err := range f.latest().Files(t.Context()) {
		failures = append(failures, err)
	}
	if len(failures) != 1 || !errors.Is(failures[0], ErrDamagedLog) {
		t.Errorf("a missing sidecar gave %v", failures)
	}
	f.put("_sidecars/a b.parquet", files)
	f.expect(f.latest(), "1 2 3")
}

func TestOpeningTakesFewRequests(t *testing.T) {
	f := newLog(t)
	f.grow(22)
	f.store.FailAt(0, storagetest.Before)
	_, err := Open(f.table.Location()).Latest(t.Context())
	f.check(err)
	// The hint, the listing, opening and reading the checkpoint, and two commits.
	if calls := f.store.Calls(); len(calls) != 6 {
		t.Errorf("took %v", calls)
	}
}

func TestAppVersion(t *testing.T) {
	f := newLog(t, "delta.setTransactionRetentionDuration=1 day", "delta.checkpointInterval=4")
	expect := func(app string, want int64, wantState AppState) {
		t.Helper()
		if got, state, err := f.latest().AppVersion(t.Context(), app); got != want || state != wantState || err != nil {
			t.Errorf("%s is %d in state %d, %v; want %d in state %d", app, got, state, err, want, wantState)
		}
	}
	m := f.latest().Metadata()
	m.CreatedTime = new(int64(1))
	aged, _ := json.Marshal(protocol.Action{Metadata: &m})
	f.put(commitName(1), `{"txn":{"appId":"old","version":5,"lastUpdated":1}}`+"\n"+string(aged))
	f.change(func(txn *Txn) { txn.SetAppVersion("new", 9) })
	f.change(func(txn *Txn) { txn.SetAppVersion("new", 2) })
	expect("old", 5, AppExpired)
	f.grow(4)
	expect("old", 5, AppExpired)
	expect("other", 0, AppNeverWrote)
	f.cleanBefore(4)
	expect("old", 0, AppMayHaveExpired)
	expect("new", 2, AppCurrent)
}

func TestHistories(t *testing.T) {
	f := newLog(t, "delta.checkpointInterval=3")
	alter := func(edit func(*protocol.Metadata)) {
		m := f.latest().Metadata()
		edit(&m)
		f.change(func(txn *Txn) { txn.Operation = "ALTER"; txn.SetMetadata(m) })
	}
	alter(func(m *protocol.Metadata) { m.SchemaString = strings.Replace(m.SchemaString, "long", "string", 1) })
	alter(func(m *protocol.Metadata) { m.Description = "no change of schema" })
	f.grow(3)
	alter(func(m *protocol.Metadata) { m.SchemaString = strings.Replace(m.SchemaString, "true", "false", 1) })
	describe := func(limit int) (text string) {
		commits, err := f.latest().History(t.Context(), limit)
		f.check(err)
		for _, c := range commits {
			text += fmt.Sprint(c.Version, c.Info.Operation, " ")
		}
		schemas, err := f.latest().SchemaHistory(t.Context())
		f.check(err)
		for _, s := range schemas {
			text += fmt.Sprint("/", s.Version, s.Schema.Fields[0].Type.String())
		}
		return text
	}
	if got := describe(3); got != "4ALTER 3WRITE 2ALTER /0long/1string/4string" {
		t.Error(got)
	}
	f.cleanBefore(3)
	if got := describe(0); got != "4ALTER 3WRITE /3string/4string" {
		t.Error(got)
	}
}

func TestClaims(t *testing.T) {
	f, ctx := emptyLog(t), t.Context()
	f.check(f.store.Put(ctx, "t/_SUCCESS", nil))
	failing, err := f.table.Claim(ctx)
	f.check(err)
	killed, err := f.table.Claim(ctx)
	f.check(err)
	f.check(f.store.Put(ctx, "t/p=1/part-1.parquet", nil))
	f.check(failing.Withdraw(ctx))
	rerun, err := f.table.Claim(ctx)
	f.check(err)
	f.commit(f.creation())
	f.check(rerun.Settle(ctx))
	f.check(errors.Join(killed.Withdraw(ctx), f.table.CheckVacant(ctx)))

	f.delete(commitName(0))
	if _, err := f.table.Claim(ctx); !errors.Is(err, ErrOccupied) || !strings.Contains(err.Error(), "part-1.parquet") {
		t.Errorf("files without a log or a claim gave %v", err)
	}
	if err := Open(f.table.Location().Join("_SUCCESS")).CheckVacant(ctx); !errors.Is(err, ErrOccupied) {
		t.Errorf("a file in the folder's place gave %v", err)
	}
}

func FuzzCommitFile(f *testing.F) {
	for _, seed := range []string{`{"add":{"path":1}}`, `{"remove":{}}`, `{"commitInfo":[]}`, `{"metaData":{"schemaString":"\"long\""}}`, `null`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		log := newLog(t)
		log.put(commitName(1), content)
		s, err := log.table.Latest(t.Context())
		if err == nil {
			for _, err = range s.Files(t.Context()) {
				continue
			}
		}
		_, refused := errors.AsType[*protocol.UnsupportedError](err)
		if err != nil && !refused && !errors.Is(err, ErrDamagedLog) {
			t.Fatal(err)
		}
	})
}

func TestAJSONCheckpointHasTombstonesToo(t *testing.T) {
	f := newLog(t)
	f.put(checkpointName(0, "uuid.json"), f.get(commitName(0))+`{"remove":{"path":"gone","deletionTimestamp":1}}`)
	var paths []string
	f.check(f.latest().EachTombstone(t.Context(), func(remove protocol.Remove) error {
		paths = append(paths, remove.Path)
		return nil
	}))
	if len(paths) != 1 || paths[0] != "gone" {
		t.Errorf("got %q", paths)
	}
}
