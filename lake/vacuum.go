package lake

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const (
	// VacuumStart is the operation of the commit that AnnounceVacuum makes.
	VacuumStart = "VACUUM START"
	// vacuumUpTo is that commit's parameter: the time, in milliseconds, of the newest file that may go.
	vacuumUpTo = "uncommittedFilesUpTo"
	// clockSkew is how far a store's clock may be from a writer's. S3 and Azure refuse requests beyond it.
	clockSkew = 15 * time.Minute
)

// AnnounceVacuum commits a notice that files which no commit names, and which were last written up to the given time,
// are about to be deleted. A Txn that may own one then conflicts, and so never commits a file that is gone.
// List the files before the call, and spare those that a commit up to the returned version names.
func (s *Snapshot) AnnounceVacuum(ctx context.Context, upTo time.Time) (Committed, error) {
	txn := s.Begin()
	txn.Operation, txn.Parameters = VacuumStart, map[string]string{vacuumUpTo: strconv.FormatInt(upTo.UnixMilli(), 10)}
	return txn.Commit(ctx)
}

// isExposedTo reports whether a racing commit announces a vacuum that may take this one's files:
// those written since Begin, and those taken over from an earlier attempt.
func (t *Txn) isExposedTo(winner protocol.CommitInfo) bool {
	upTo, err := strconv.ParseInt(winner.Parameters[vacuumUpTo], 10, 64)
	if err != nil || winner.Operation != VacuumStart {
		return false
	}
	upTo += clockSkew.Milliseconds()
	hasFiles := len(t.adds)+len(t.changes)+len(t.apps) > 0 // the version of a txn action may stand for one
	return hasFiles && t.begun.UnixMilli() < upTo ||
		slices.ContainsFunc(t.adds, func(add protocol.Add) bool { return add.ModificationTime < upTo })
}

// EachTombstone visits the removed files that this version remembers: at least those within the table's retention.
func (s *Snapshot) EachTombstone(ctx context.Context, visit func(protocol.Remove) error) error {
	return s.eachFileAction(ctx, []checkpoint.Kind{checkpoint.Removes}, func(a protocol.Action) error {
		if a.Remove == nil {
			return nil
		}
		return visit(*a.Remove)
	})
}

// Oldest returns the oldest version from which the log's commits lead to this one.
func (s *Snapshot) Oldest(ctx context.Context) (*Snapshot, error) {
	log, err := s.table.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	return s.oldestReadable(ctx, log, log.unbroken(s.version))
}

// EachActionSince visits the actions of the commits after an earlier version and up to this one, oldest first.
func (s *Snapshot) EachActionSince(ctx context.Context, version int64, visit func(HistoryEntry, protocol.Action) error) error {
	if version >= s.version {
		return nil
	}
	log, err := s.table.list(ctx, version+1)
	if err != nil {
		return err
	}
	commits := log.unbroken(s.version)
	if int64(len(commits)) != s.version-version {
		return &ConflictError{Version: s.version - int64(len(commits)), Rule: LogCleaned}
	}
	return s.eachCommit(ctx, commits, func(entry HistoryEntry, c *commitFile) error {
		for line, err := range decodeLines(c.data, true) {
			if err != nil {
				return s.table.damaged("%s: %v", commitName(c.version), err)
			}
			if err := visit(entry, line.Action); err != nil {
				return err
			}
		}
		return nil
	})
}
