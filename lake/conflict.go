package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrConflict marks a commit that lost to another and did not land. The error is a *ConflictError.
var ErrConflict = errors.New("another writer got there first")

// ConflictRule says in words what a racing commit did.
type ConflictRule string

// MetadataChanged is the rule by which a new schema or property conflicts with every commit.
const MetadataChanged ConflictRule = "changed the schema or the properties"

const (
	tableCreated    ConflictRule = "created the table"
	protocolChanged ConflictRule = "changed the protocol"
	filesAdded      ConflictRule = "added a file that this commit would have had to read"
	filesRemoved    ConflictRule = "removed or changed a file that this commit read"
	sameApplication ConflictRule = "recorded progress for the same application"
	logCleaned      ConflictRule = "was removed from the log while this commit was prepared"
	domainChanged   ConflictRule = "changed a metadata domain that this commit depends on"
	vacuumStarted   ConflictRule = "began a vacuum that may delete the files of this commit"
	tooManyRaces    ConflictRule = "was the last of too many that came first"
)

// ConflictError names the commit that won and the rule that it met.
type ConflictError struct {
	Version int64
	Rule    ConflictRule
	// Subject is the file or the application, where the rule has one.
	Subject string
}

func (e *ConflictError) Error() string {
	text := fmt.Sprintf("%v: version %d %s", ErrConflict, e.Version, e.Rule)
	if e.Subject != "" {
		text += fmt.Sprintf(" (%q)", e.Subject)
	}
	return text
}

// Unwrap returns ErrConflict.
func (e *ConflictError) Unwrap() error { return ErrConflict }

// checkStillLogged keeps a commit out of the hole that a clean-up of the log leaves, where no
// reader would find it. Clean-up removes the oldest files first, so while this version is there, no
// later one has gone.
func (s *Snapshot) checkStillLogged(ctx context.Context) error {
	if s.version < 0 {
		return nil
	}
	file := s.table.log.Join(commitName(s.version)).Path
	if s.checkpoint.version == s.version {
		file = s.checkpoint.parts[0].Path
	}
	_, err := s.table.log.Store.Stat(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		return &ConflictError{Version: s.version, Rule: logCleaned}
	}
	return err
}

// rebase moves past the commit that won and all that followed it, unless one conflicts.
func (t *Txn) rebase(ctx context.Context, previous *Snapshot, won *commitFile, race int) (*Snapshot, error) {
	table, latest := previous.table, previous.clone()
	advance := func(winner *commitFile, err error) error {
		if err != nil {
			return err
		}
		if err := t.checkWinner(ctx, winner); err != nil {
			return err
		}
		latest.applyCommit(winner)
		return nil
	}
	if err := advance(table.withHead(ctx, won)); err != nil {
		return nil, err
	}
	if err := pause(ctx, race); err != nil {
		return nil, err
	}
	log, err := table.list(ctx, latest.version+1)
	if err != nil {
		return nil, err
	}
	for winner, err := range table.commits(ctx, log, latest.version+1, log.latest) {
		if err := advance(winner, err); err != nil {
			return nil, err
		}
	}
	if t.OnRebase != nil {
		err = t.OnRebase(ctx, latest)
	}
	return latest, err
}

func (t *Txn) checkWinner(ctx context.Context, winner *commitFile) error {
	if winner.version == 0 {
		return &ConflictError{Rule: tableCreated}
	}
	check := func(a protocol.Action) error {
		if rule, subject := t.conflictWith(a); rule != "" {
			return &ConflictError{Version: winner.version, Rule: rule, Subject: subject}
		}
		return nil
	}
	// The caller's predicates are asked only if the schema still is the one that they know.
	for _, a := range winner.head {
		if err := check(a); err != nil {
			return err
		}
	}
	if !t.readsRows() {
		return nil
	}
	return t.base.table.eachFileActionOf(ctx, winner, check)
}

func (t *Txn) conflictWith(a protocol.Action) (rule ConflictRule, subject string) {
	switch {
	case a.Protocol != nil:
		return protocolChanged, ""
	case a.Metadata != nil:
		return MetadataChanged, ""
	case a.CommitInfo != nil && t.conflictsWithVacuum(*a.CommitInfo):
		return vacuumStarted, ""
	case a.Domain != nil && a.Domain.Domain == clusteringDomain && (t.domain != nil || t.metadata != nil):
		// A new schema must keep the clustering columns.
		return domainChanged, a.Domain.Domain
	case a.Txn != nil && t.OnRebase == nil:
		if _, ours := t.apps[a.Txn.AppID]; ours {
			return sameApplication, a.Txn.AppID
		}
	case a.Remove != nil && (t.readAll || t.readPaths[logpath.Key(a.Remove.Path)]):
		return filesRemoved, a.Remove.Path
	case a.Add != nil:
		matches := func(couldMatch func(protocol.Add) bool) bool { return couldMatch(*a.Add) }
		if t.readAll || slices.ContainsFunc(t.predicates, matches) {
			return filesAdded, a.Add.Path
		}
	}
	return "", ""
}
