package lake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// maxKeptBytes bounds the commits that a snapshot keeps, to spare Files from fetching them again.
const maxKeptBytes = 4 << 20

// Snapshot is one version of a table. It is immutable and safe for concurrent use.
// Holding one says nothing of support: Files, Checkpoint and Txn.Commit run the feature gates.
type Snapshot struct {
	table    *Table
	version  int64
	protocol *protocol.Protocol
	metadata *protocol.Metadata
	schema   protocol.Type
	txns     map[string]protocol.Txn
	domains  map[string]protocol.DomainMetadata

	checkpoint checkpointFiles
	sidecars   []checkpoint.Sidecar
	// kept holds the first commits after the checkpoint.
	kept      []*commitFile
	keptBytes int64
	// recentFiles counts the adds and removes after the checkpoint.
	recentFiles int64
	// large holds the sizes of the commits that are known not to be small, by version.
	large map[int64]int64
}

// Table returns the table that this is a version of.
func (s *Snapshot) Table() *Table { return s.table }

// Version returns the snapshot's version.
func (s *Snapshot) Version() int64 { return s.version }

// Protocol returns a copy of the protocol.
func (s *Snapshot) Protocol() protocol.Protocol {
	p := *s.protocol
	p.ReaderFeatures, p.WriterFeatures = slices.Clone(p.ReaderFeatures), slices.Clone(p.WriterFeatures)
	return p
}

// Metadata returns a copy of the metadata.
func (s *Snapshot) Metadata() protocol.Metadata {
	m := *s.metadata
	m.PartitionColumns, m.Format.Options = slices.Clone(m.PartitionColumns), maps.Clone(m.Format.Options)
	m.Configuration = protocol.Properties{}
	maps.Copy(m.Configuration, s.metadata.Configuration)
	return m
}

// Schema returns a copy of the schema.
func (s *Snapshot) Schema() protocol.Type { return s.schema.Clone() }

func (t *Table) emptySnapshot() *Snapshot {
	return &Snapshot{
		table: t, version: -1, checkpoint: noCheckpoint,
		txns: map[string]protocol.Txn{}, domains: map[string]protocol.DomainMetadata{},
		large: map[int64]int64{},
	}
}

// replay reads all but the file actions, from the checkpoint and the later commits at the same time.
func (t *Table) replay(
	ctx context.Context, log listing, from checkpointFiles, version int64,
) (*Snapshot, error) {
	s := t.emptySnapshot()
	s.version, s.checkpoint = from.version, from
	for _, c := range log.commits {
		if c.size > smallCommit {
			s.large[c.version] = c.size
		}
	}
	loaded := make(chan error, 1)
	go func() { loaded <- s.loadCheckpointHead(ctx) }()
	wait := sync.OnceValue(func() error { return <-loaded })
	for c, err := range t.commits(ctx, log, from.version+1, version) {
		if err := cmp.Or(wait(), err); err != nil {
			return nil, err
		}
		s.applyCommit(c)
	}
	if err := wait(); err != nil {
		return nil, err
	}
	if err := s.resolveSchema(); err != nil {
		return nil, err
	}
	return s, nil
}

// clone returns a copy to which further commits may be applied.
func (s *Snapshot) clone() *Snapshot {
	next := *s
	next.txns = maps.Clone(s.txns)
	next.domains = maps.Clone(s.domains)
	next.large = maps.Clone(s.large)
	next.kept = slices.Clip(s.kept)
	return &next
}

func (s *Snapshot) applyCommit(c *commitFile) {
	for _, a := range c.head {
		s.apply(a)
	}
	s.version = c.version
	if c.size > smallCommit {
		s.large[c.version] = c.size
	}
	s.recentFiles += c.files
	s.keptBytes += c.size
	if s.keptBytes <= maxKeptBytes {
		s.kept = append(s.kept, c)
	}
}

func (s *Snapshot) apply(a protocol.Action) {
	switch {
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.Metadata != nil:
		s.metadata = a.Metadata
	case a.Txn != nil:
		s.txns[a.Txn.AppID] = *a.Txn
	case a.Domain != nil && a.Domain.Removed:
		delete(s.domains, a.Domain.Domain)
	case a.Domain != nil:
		s.domains[a.Domain.Domain] = *a.Domain
	}
}

// resolveSchema parses the schema, and checks that the actions so far make a table.
func (s *Snapshot) resolveSchema() (err error) {
	if s.protocol == nil || s.metadata == nil {
		return s.table.damaged("no file up to version %d gives both a protocol and metadata", s.version)
	}
	if s.schema, err = s.metadata.Schema(); err != nil {
		// A protocol from the future is the better explanation.
		var unsupported *protocol.UnsupportedError
		if gate := protocol.CheckRead(*s.protocol, *s.metadata); errors.As(gate, &unsupported) {
			return gate
		}
		return s.table.damaged("at version %d, %v", s.version, err)
	}
	for _, name := range s.metadata.PartitionColumns {
		if s.schema.Index(name) < 0 {
			return s.table.damaged("at version %d, the partition column %q is not in the schema",
				s.version, name)
		}
	}
	return nil
}

// lastCommit returns the commit that made this version.
func (s *Snapshot) lastCommit(ctx context.Context) (*commitFile, error) {
	return s.commitOfSize(ctx, s.version, s.large[s.version])
}

func (s *Snapshot) commitOfSize(ctx context.Context, version, size int64) (*commitFile, error) {
	if i := version - s.checkpoint.version - 1; i >= 0 && i < int64(len(s.kept)) {
		return s.kept[i], nil
	}
	return s.table.readCommit(ctx, version, size)
}

// Apps returns the version in each application's latest txn action, expired or not.
func (s *Snapshot) Apps() map[string]int64 {
	apps := make(map[string]int64, len(s.txns))
	for id, txn := range s.txns {
		apps[id] = txn.Version
	}
	return apps
}

// AppState says what the log knows of an application's txn action.
type AppState int

// The states of an application's txn action.
const (
	// AppNeverWrote means that the table has not had such an action.
	AppNeverWrote AppState = iota
	// AppCurrent means that the action is in force.
	AppCurrent
	// AppExpired means that the action is older than delta.setTransactionRetentionDuration. Its
	// version is still known.
	AppExpired
	// AppMayHaveExpired means that there is no action, but the log is too short to tell whether one
	// has expired.
	AppMayHaveExpired
)

// AppVersion returns the version of an application's latest txn action. It does I/O only where
// the table lets such actions expire and none is found, to look at the commits before the checkpoint.
func (s *Snapshot) AppVersion(ctx context.Context, appID string) (int64, AppState, error) {
	if txn, found := s.txns[appID]; found {
		if s.expired(txn.LastUpdated) {
			return txn.Version, AppExpired, nil
		}
		return txn.Version, AppCurrent, nil
	}
	if _, limited := s.metadata.Configuration.TxnRetention(); !limited {
		return 0, AppNeverWrote, nil
	}
	for c, err := range s.commitsBack(ctx, s.checkpoint.version, 0) {
		switch {
		case errors.Is(err, errMissingCommit) && s.expired(s.metadata.CreatedTime):
			return 0, AppMayHaveExpired, nil
		case errors.Is(err, errMissingCommit):
			return 0, AppNeverWrote, nil
		case err != nil:
			return 0, AppMayHaveExpired, err
		}
		for _, a := range c.head {
			if a.Txn != nil && a.Txn.AppID == appID {
				return a.Txn.Version, AppExpired, nil
			}
		}
	}
	return 0, AppNeverWrote, nil
}

// expired reports whether a txn action of that time is past the table's retention. One without a
// time is at once.
func (s *Snapshot) expired(millis *int64) bool {
	retention, limited := s.metadata.Configuration.TxnRetention()
	return limited && (millis == nil || time.Since(time.UnixMilli(*millis)) >= retention)
}
