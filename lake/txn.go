package lake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// Txn gathers the actions of one commit, and what was read to decide on them.
// It is not safe for concurrent use, and is committed at most once.
type Txn struct {
	// Operation, Parameters and Metrics describe the commit in the table's history. The default
	// operation is WRITE.
	Operation           string
	Parameters, Metrics map[string]string
	// EngineInfo names the writer. The default is "lakemerge".
	EngineInfo string
	// UserMetadata is free text for the table's history.
	UserMetadata string
	// SameRows says that the added files hold just the rows of the removed ones, as after a compaction.
	// It decides dataChange for every file action: the actions' own values are ignored.
	SameRows bool
	// RowsPreserved says that rows which were copied or updated carry their ids in the table's row
	// tracking columns.
	RowsPreserved bool
	// OnRebase is called before each new attempt, once the commits that won the race have passed
	// the conflict rules. It may call SetAppVersion again, or give up with an error, which Commit
	// returns as it is. Where it is set, a winner's txn action for one of this commit's
	// applications is no conflict.
	OnRebase func(ctx context.Context, latest *Snapshot) error

	id       string
	begun    time.Time
	base     *Snapshot
	protocol *protocol.Protocol
	metadata *protocol.Metadata
	adds     []protocol.Add
	removes  []protocol.Add
	changes  []protocol.ChangeFile
	apps     map[string]int64
	domain   *protocol.DomainMetadata
	// restores marks a commit whose metadata held before, and so does not bind the
	// removal of what came after.
	restores bool

	readAll      bool
	readPaths    map[string]bool
	predicates   []func(protocol.Add) bool
	commitCalled bool
}

// Begin starts the commit that follows this version. Call it before writing the commit's files.
func (s *Snapshot) Begin() *Txn {
	return &Txn{
		id:        uuid.NewString(),
		begun:     time.Now(),
		base:      s,
		apps:      map[string]int64{},
		readPaths: map[string]bool{},
	}
}

// Create starts the commit that makes the table. See protocol.ForNewTable and protocol.NewMetadata.
func (t *Table) Create(p protocol.Protocol, m protocol.Metadata) *Txn {
	txn := t.emptySnapshot().Begin()
	txn.SetProtocol(p)
	txn.SetMetadata(m)
	return txn
}

// SetProtocol raises the protocol. One equal to the table's is not written, and so disturbs no racer.
func (t *Txn) SetProtocol(p protocol.Protocol) {
	t.protocol = &p
	if t.base.protocol != nil && p.Equal(*t.base.protocol) {
		t.protocol = nil
	}
	if t.startsClustering() && t.domain == nil {
		t.SetClusteringColumns(nil) // a clustered table must have the domain
	}
}

// SetMetadata replaces the metadata. What equals the table's is not written, and so disturbs no racer.
func (t *Txn) SetMetadata(m protocol.Metadata) {
	m.Configuration = maps.Clone(m.Configuration)
	t.metadata = &m
	if t.base.metadata != nil && m.Equal(*t.base.metadata) {
		t.metadata = nil
	}
}

// Add adds data files. To change a file's deletion vector, remove the file as it was and add it as
// it is to be.
func (t *Txn) Add(files ...protocol.Add) { t.adds = append(t.adds, files...) }

// AddChanges adds files of the change data feed. With the feed on, a commit that both adds and removes
// files needs them, and they must hold all that it changes, inserted rows included.
func (t *Txn) AddChanges(files ...protocol.ChangeFile) { t.changes = append(t.changes, files...) }

// Remove removes files, given as Snapshot.Files yielded them. They count as read.
func (t *Txn) Remove(files ...protocol.Add) {
	t.removes = slices.Grow(t.removes, len(files))
	for _, file := range files {
		file.Stats = ""
		t.removes = append(t.removes, file)
	}
	t.ReadFiles(files...)
}

// SetAppVersion records an application's progress with a txn action, replacing what an
// earlier call gave.
func (t *Txn) SetAppVersion(appID string, version int64) { t.apps[appID] = version }

// ReadFiles declares that the commit depends on these files: a racer that removes one, or deletes
// rows of it, conflicts.
func (t *Txn) ReadFiles(files ...protocol.Add) {
	for _, file := range files {
		t.readPaths[logpath.Key(file.Path)] = true
	}
}

// ReadWhere declares that the commit depends on the absence of other rows: a racer that adds
// a file which could match conflicts. Declare the files that did match with ReadFiles.
func (t *Txn) ReadWhere(couldMatch func(protocol.Add) bool) {
	t.predicates = append(t.predicates, couldMatch)
}

// ReadAll declares that the commit depends on the whole table: a racer that adds or removes any
// file conflicts.
func (t *Txn) ReadAll() { t.readAll = true }

func (t *Txn) readsRows() bool { return t.readAll || len(t.readPaths) > 0 || len(t.predicates) > 0 }

// outcome returns the protocol and metadata that the table will have.
func (t *Txn) outcome() (protocol.Protocol, protocol.Metadata) {
	return *cmp.Or(t.protocol, t.base.protocol), *cmp.Or(t.metadata, t.base.metadata)
}
