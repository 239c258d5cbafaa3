package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func TestConflictRules(t *testing.T) {
	addNew := func(txn *Txn) { txn.Add(tenRows("new")) }
	removeFirst := func(txn *Txn) { txn.Remove(tenRows("1")) }
	readAll := (*Txn).ReadAll
	where := func(path string) func(*Txn) {
		return func(txn *Txn) { txn.ReadWhere(func(a protocol.Add) bool { return a.Path == path }) }
	}
	app := func(id string) func(*Txn) { return func(txn *Txn) { txn.SetAppVersion(id, 1) } }
	describe := func(text string) func(*Txn) {
		return func(txn *Txn) { m := txn.base.Metadata(); m.Description = text; txn.SetMetadata(m) }
	}
	for name, c := range map[string]struct {
		winner, loser func(*Txn)
		want          ConflictRule
	}{
		"blind append":      {removeFirst, addNew, ""},
		"metadata":          {describe("x"), addNew, MetadataChanged},
		"the same metadata": {describe(""), addNew, ""},
		"our metadata":      {addNew, describe("x"), ""},
		"protocol":          {func(txn *Txn) { txn.SetProtocol(protocol.Protocol{MinReaderVersion: 1, MinWriterVersion: 3}) }, addNew, protocolChanged},
		"a match":           {addNew, where("new"), filesAdded},
		"no match":          {addNew, where("other"), ""},
		"all, and an add":   {addNew, readAll, filesAdded},
		"all, and a remove": {removeFirst, readAll, filesRemoved},
		"a file read":       {removeFirst, func(txn *Txn) { txn.ReadFiles(tenRows("%31")) }, filesRemoved},
		"removed twice":     {removeFirst, removeFirst, filesRemoved},
		"another file":      {removeFirst, func(txn *Txn) { txn.Remove(tenRows("2")) }, ""},
		"the same app":      {app("a"), app("a"), sameApplication},
		"another app":       {app("a"), app("b"), ""},
	} {
		for _, harmlessFirst := range []bool{false, true} {
			f := newLog(t)
			f.grow(2)
			loser := f.latest().Begin()
			c.loser(loser)
			if harmlessFirst {
				f.change(app("harmless"))
			}
			won := f.change(c.winner).Version()
			_, err := loser.Commit(t.Context())
			conflict, _ := errors.AsType[*ConflictError](err)
			switch landed := f.latest().Version() > won; {
			case c.want == "" && (err != nil || !landed):
				t.Errorf("%s: did not land: %v", name, err)
			case c.want != "" && (landed || !errors.Is(err, ErrConflict) || conflict.Rule != c.want || conflict.Version != won):
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
	if _, err := newLog(t).creation().Commit(t.Context()); !errors.Is(err, ErrConflict) || !strings.Contains(err.Error(), string(tableCreated)) {
		t.Errorf("creating twice gave %v", err)
	}
}

func TestNewClusteringColumnsConflictWithNewMetadata(t *testing.T) {
	f := newLog(t)
	cluster := func(txn *Txn) { txn.SetClusteringColumns([][]string{{"id"}}) }
	refused := f.latest().Begin()
	cluster(refused)
	if _, err := refused.Commit(t.Context()); !errors.As(err, new(*protocol.UnsupportedError)) {
		t.Errorf("without the feature: %v", err)
	}
	f.put(commitName(1), `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["appendOnly","invariants","domainMetadata","clustering"]}}`)
	appending, describing, metadata := f.latest().Begin(), f.latest().Begin(), f.latest().Metadata()
	appending.Add(tenRows("new"))
	metadata.Description = "x"
	describing.SetMetadata(metadata)
	f.change(cluster)
	if _, err := describing.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), string(domainChanged)) {
		t.Errorf("new metadata: %v", err)
	}
	if _, err := appending.Commit(t.Context()); err != nil {
		t.Errorf("an append: %v", err)
	}
}

func TestRacersChainThroughOneApplication(t *testing.T) {
	const racers = 16
	f := newLog(t)
	base := f.latest()
	var group errgroup.Group
	for i := range racers {
		txn := base.Begin()
		txn.Add(tenRows(fmt.Sprint(i)))
		txn.SetAppVersion("counter", 1)
		txn.OnRebase = func(ctx context.Context, latest *Snapshot) error {
			count, _, err := latest.AppVersion(ctx, "counter")
			txn.SetAppVersion("counter", count+1)
			return err
		}
		group.Go(func() error {
			done, err := txn.Commit(t.Context())
			return errors.Join(err, done.CheckpointErr)
		})
	}
	f.check(group.Wait())
	s := f.latest()
	if count, _, _ := s.AppVersion(t.Context(), "counter"); count != racers || s.Version() != racers || len(f.files(s)) != racers {
		t.Errorf("version %d counts %d and has %d files", s.Version(), count, len(f.files(s)))
	}
	late, errGiveUp := base.Begin(), errors.New("already loaded")
	late.OnRebase = func(context.Context, *Snapshot) error { return errGiveUp }
	if _, err := late.Commit(t.Context()); !errors.Is(err, errGiveUp) || f.latest().Version() != racers {
		t.Errorf("giving up gave %v", err)
	}
}

func TestNoCommitLandsInACleanedLog(t *testing.T) {
	f := newLog(t, "delta.checkpointInterval=2")
	slow := f.latest().Begin()
	f.grow(2)
	f.cleanBefore(2)
	if _, err := slow.Commit(t.Context()); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v", err)
	}
}

// The commit under test loses one race and is due a checkpoint.
func TestEveryFaultGivesATrueOutcome(t *testing.T) {
	for _, fault := range []storagetest.Fault{storagetest.Before, storagetest.After, storagetest.Crash} {
		for n := 1; ; n++ {
			f := newLog(t, "delta.checkpointInterval=2")
			txn := f.latest().Begin()
			txn.Add(tenRows("ours"))
			f.grow(1)
			f.store.FailAt(n, fault)
			_, err := txn.Commit(t.Context())
			injected := f.store.Injected()
			f.store.FailAt(0, fault)
			switch {
			case err == nil:
				f.expect(f.latest(), "1 ours")
			case errors.Is(err, ErrUnknownOutcome) && fault != storagetest.Crash:
				t.Errorf("one fault %s call %d left the outcome open: %v", fault, n, err)
			default:
				f.expect(f.latest(), "1")
			}
			if f.latest().Version() > 2 {
				t.Errorf("a fault %s call %d committed twice", fault, n)
			}
			if !injected {
				break
			}
		}
	}
}

// scriptedStore replaces the conditional write.
type scriptedStore struct {
	storage.Store
	reply func(write func()) error
}

func (s scriptedStore) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	return s.reply(func() { _ = s.Store.PutIfAbsent(context.WithoutCancel(ctx), path, data) })
}

func TestDoubtfulReplies(t *testing.T) {
	for name, c := range map[string]struct {
		reply   func(write, cancel func()) error
		want    error
		version int64
	}{
		"a resent request finds its own file": {func(write, _ func()) error { write(); return fs.ErrExist }, nil, 1},
		"cancelled after landing":             {func(write, cancel func()) error { write(); cancel(); return context.Canceled }, nil, 1},
		"cancelled in flight":                 {func(_, cancel func()) error { cancel(); return context.Canceled }, ErrUnknownOutcome, 0},
		"never answered":                      {func(_, _ func()) error { return context.DeadlineExceeded }, ErrUnknownOutcome, 0},
		"a full disk":                         {func(_, _ func()) error { return storage.ErrFull }, storage.ErrFull, 0},
		"a disk that is full after the link":  {func(write, _ func()) error { write(); return storage.ErrFull }, nil, 1},
		"denied":                              {func(_, _ func()) error { return fs.ErrPermission }, fs.ErrPermission, 0},
	} {
		f := newLog(t)
		ctx, cancel := context.WithCancel(t.Context())
		f.table = Open(storage.Location{Store: scriptedStore{f.store, func(write func()) error { return c.reply(write, cancel) }}, Path: "t"})
		if _, err := f.latest().Begin().Commit(ctx); !errors.Is(err, c.want) || f.latest().Version() != c.version {
			t.Errorf("%s: got %v at version %d", name, err, f.latest().Version())
		}
		cancel()
	}
}

// A sizelessStore is behind a gateway that leaves out Content-Length.
type sizelessStore struct{ storage.Store }

func (s sizelessStore) Stat(ctx context.Context, path string) (storage.Info, error) {
	info, err := s.Store.Stat(ctx, path)
	info.Size = 0
	return info, err
}

func TestACommitIsRecognisedByItsBytes(t *testing.T) {
	f := newLog(t)
	resent := func(write func()) error { write(); return fs.ErrExist }
	f.table = Open(storage.Location{Store: scriptedStore{sizelessStore{f.store}, resent}, Path: "t"})
	if s := f.change(func(txn *Txn) { txn.Add(tenRows("ours")) }); s.Version() != 1 {
		t.Errorf("it was committed again, as version %d", s.Version())
	}
}

func TestCommitRefusals(t *testing.T) {
	retype := func(name string) func(*Txn) {
		return func(txn *Txn) {
			m := txn.base.Metadata()
			m.SchemaString = strings.Replace(m.SchemaString, "long", name, 1)
			txn.SetMetadata(m)
		}
	}
	for want, edit := range map[string]func(*Txn){
		"appendOnly": func(txn *Txn) { txn.Remove(tenRows("1")) },
		"takes only new rows": func(txn *Txn) {
			m := txn.base.Metadata()
			clear(m.Configuration)
			txn.SetMetadata(m)
			txn.Remove(tenRows("1"))
		},
		"timestampNtz":      retype("timestamp_ntz"),
		"variantType":       retype("variant"),
		"lower":             func(txn *Txn) { txn.SetProtocol(protocol.Protocol{MinReaderVersion: 1, MinWriterVersion: 1}) },
		"twice":             func(txn *Txn) { txn.Add(tenRows("a"), tenRows("%61")) },
		"both removed":      func(txn *Txn) { txn.SameRows = true; txn.Add(tenRows("1")); txn.Remove(tenRows("1")) },
		"partition columns": func(txn *Txn) { txn.Add(protocol.Add{Path: "a", PartitionValues: protocol.PartitionValues{"p": ""}}) },
		"deletionVectors":   func(txn *Txn) { txn.Add(protocol.Add{Path: "a", DeletionVector: &protocol.DeletionVector{}}) },
	} {
		f := newLog(t, "delta.appendOnly=true")
		f.grow(1)
		txn := f.latest().Begin()
		edit(txn)
		if _, err := txn.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), want) || f.latest().Version() != 1 {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
	f := newLog(t, "delta.appendOnly=true")
	f.grow(1)
	f.expect(f.change(func(txn *Txn) { txn.SameRows = true; txn.Remove(tenRows("1")); txn.Add(tenRows("compact")) }), "compact")
	if text := f.get(commitName(2)); strings.Count(text, `"dataChange":false`) != 2 || !strings.Contains(text, `"isBlindAppend":false`) {
		t.Errorf("the compaction is %s", text)
	}
}

func TestInCommitTimestamps(t *testing.T) {
	f := newLog(t, "delta.checkpointInterval=3")
	txn := f.latest().Begin()
	m := txn.base.Metadata()
	p, configuration, err := txn.base.Protocol().Upgrade(m.Configuration, nil, []string{protocol.FeatureInCommitTimestamp})
	f.check(err)
	m.Configuration = configuration
	txn.SetProtocol(p)
	txn.SetMetadata(m)
	f.grow(1)
	enabled := f.commit(txn)
	history, err := enabled.History(t.Context(), 1)
	f.check(err)
	if got := enabled.Metadata().Configuration; got[propTimestampsFromVersion] != "2" || got[propTimestampsFromTime] != fmt.Sprint(*history[0].Info.InCommitTimestamp) {
		t.Errorf("enabled with %v", got)
	}
	future := time.Now().Add(time.Hour).UnixMilli()
	f.put(commitName(3), fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, future))
	f.check(f.latest().Checkpoint(t.Context()))
	f.grow(4)
	if text := f.get(commitName(4)); !strings.HasPrefix(text, fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,`, future+1)) {
		t.Errorf("after a commit from a fast clock came %s", text)
	}
}

func TestRowTrackingAndDomains(t *testing.T) {
	f := newLog(t, "delta.checkpointInterval=3")
	f.put(commitName(1), `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking","domainMetadata","clustering"]}}
{"domainMetadata":{"domain":"delta.clustering","configuration":"kept"}}`)
	loser := f.latest().Begin()
	loser.Add(tenRows("a"), tenRows("b"))
	f.grow(2)
	f.commit(loser)
	f.cleanBefore(3)
	f.grow(4)
	var ids strings.Builder
	for _, add := range f.files(f.latest()) {
		fmt.Fprintf(&ids, "%s:%d@%d ", add.Path, *add.BaseRowID, *add.DefaultRowCommitVersion)
	}
	if got := ids.String() + f.latest().domains["delta.clustering"].Configuration; got != "2:0@2 a:10@3 b:20@3 4:30@4 kept" {
		t.Error(got)
	}
}
