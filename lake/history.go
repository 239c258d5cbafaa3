package lake

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// HistoryEntry describes one commit.
type HistoryEntry struct {
	Version int64
	// Time is the in-commit timestamp, else the time that the writer recorded, else that of the
	// commit's file.
	Time time.Time
	// Info holds the operation, its parameters and metrics, and the raw action. It is zero if the
	// commit has none.
	Info protocol.CommitInfo
}

// History returns the commits up to this version, newest first, as far as the log reaches.
// A limit above zero bounds their number.
func (s *Snapshot) History(ctx context.Context, limit int) ([]HistoryEntry, error) {
	var from int64
	if limit > 0 {
		from = max(0, s.version-int64(limit)+1)
	}
	log, err := s.table.list(ctx, from)
	if err != nil {
		return nil, err
	}
	var history []HistoryEntry
	commits := log.contiguous(s.version)
	slices.Reverse(commits)
	err = s.eachCommit(ctx, commits, func(entry HistoryEntry, _ *commitFile) error {
		history = append(history, entry)
		return nil
	})
	if errors.Is(err, ErrConflict) {
		return history, nil // the log ends here by now
	}
	return history, err
}

// FindCommit goes back from one version to another, and returns the first commit that matches and
// its version, or -1. For most commits since the checkpoint it needs no request.
func (s *Snapshot) FindCommit(
	ctx context.Context, newest, oldest int64, matches func(protocol.CommitInfo) bool,
) (int64, protocol.CommitInfo, error) {
	for c, err := range s.commitsBack(ctx, newest, oldest) {
		switch {
		case errors.Is(err, errMissingCommit): // the log ends here
			return -1, protocol.CommitInfo{}, nil
		case err != nil:
			return -1, protocol.CommitInfo{}, err
		case matches(c.info()):
			return c.version, c.info(), nil
		}
	}
	return -1, protocol.CommitInfo{}, nil
}

// commitsBack yields the commits from one version back to another.
func (s *Snapshot) commitsBack(ctx context.Context, newest, oldest int64) iter.Seq2[*commitFile, error] {
	return sequence(func(visit func(*commitFile) error) error {
		// The snapshot knows nothing of the commits before its checkpoint, which may be huge.
		sizes, knownFrom := s.large, s.checkpoint.version
		read := func(ctx context.Context, i int64) (*commitFile, error) {
			return s.commitOfSize(ctx, newest-i, sizes[newest-i])
		}
		// The one that is wanted is usually among the newest, so few are fetched at first.
		for step := int64(1); newest >= oldest; step *= 8 {
			if newest < knownFrom {
				log, err := s.table.list(ctx, oldest)
				if err != nil {
					return err
				}
				sizes, knownFrom = log.sizes(oldest, newest), oldest
			}
			count := min(step, newest-max(oldest, knownFrom)+1)
			for c, err := range inOrderBy(ctx, fitting(parallelFetches, sizes), count, read) {
				if err != nil {
					return err
				}
				if err := visit(c); err != nil {
					return err
				}
			}
			newest -= count
		}
		return nil
	})
}

// eachCommit reads commits that were listed. One that a clean-up has taken since is a conflict.
func (s *Snapshot) eachCommit(
	ctx context.Context, commits []listedCommit, visit func(HistoryEntry, *commitFile) error,
) error {
	next, sizes := 0, listing{commits: commits}.sizes(0, s.version)
	read := func(ctx context.Context, i int64) (*commitFile, error) {
		return s.commitOfSize(ctx, commits[i].version, commits[i].size)
	}
	for c, err := range inOrderBy(ctx, fitting(parallelFetches, sizes), int64(len(commits)), read) {
		if errors.Is(err, errMissingCommit) {
			return &ConflictError{Version: commits[next].version, Rule: logCleaned}
		} else if err != nil {
			return err
		}
		entry := HistoryEntry{Version: c.version, Time: commits[next].modified.UTC(), Info: c.info()}
		next++
		if entry.Info.InCommitTimestamp != nil {
			entry.Time = time.UnixMilli(*entry.Info.InCommitTimestamp).UTC()
		} else if entry.Info.Timestamp > 0 {
			entry.Time = time.UnixMilli(entry.Info.Timestamp).UTC()
		}
		if err := visit(entry, c); err != nil {
			return err
		}
	}
	return nil
}

// SchemaVersion is a schema and the commit from which the table had it.
type SchemaVersion struct {
	HistoryEntry
	Schema protocol.Type
}

// SchemaHistory returns the versions at which the schema changed, oldest first. Where
// the log has been cleaned, the first entry is the oldest version that can be read,
// whose schema may be older still.
func (s *Snapshot) SchemaHistory(ctx context.Context) ([]SchemaVersion, error) {
	log, err := s.table.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	commits := log.contiguous(s.version)
	oldest, err := s.oldestReadable(ctx, log, commits)
	if err != nil {
		return nil, err
	}
	history := []SchemaVersion{{HistoryEntry{Version: oldest.version}, oldest.Schema()}}
	commits = slices.DeleteFunc(commits, func(c listedCommit) bool { return c.version < oldest.version })
	err = s.eachCommit(ctx, commits, func(entry HistoryEntry, c *commitFile) error {
		if c.version == oldest.version {
			history[0].HistoryEntry = entry
			return nil
		}
		at := slices.IndexFunc(c.head, func(a protocol.Action) bool { return a.Metadata != nil })
		if at < 0 {
			return nil
		}
		schema, err := c.head[at].Metadata.Schema()
		if err != nil {
			return s.table.damaged("%s: %v", commitName(c.version), err)
		}
		if !sameColumns(schema, history[len(history)-1].Schema) {
			history = append(history, SchemaVersion{entry, schema})
		}
		return nil
	})
	return history, err
}

// oldestReadable returns the oldest version from which the commits lead to this one.
func (s *Snapshot) oldestReadable(
	ctx context.Context, log listing, commits []listedCommit,
) (*Snapshot, error) {
	if len(commits) == 0 {
		return s, nil
	}
	if commits[0].version == 0 {
		if oldest, err := s.table.replay(ctx, log, noCheckpoint, 0); !errors.Is(err, errMissingCommit) {
			return oldest, err
		}
	}
	for _, c := range log.checkpoints {
		if c.version >= commits[0].version-1 && c.version <= s.version {
			if oldest, err := s.table.replay(ctx, log, c, c.version); !errors.Is(err, errBadCheckpoint) {
				return oldest, err
			}
		}
	}
	return s, nil
}

// sameColumns compares names, types and nullability, and of the fields' metadata the physical name,
// length and comment.
func sameColumns(a, b protocol.Type) bool {
	return a.Equal(b) && slices.EqualFunc(a.Fields, b.Fields, func(f, g protocol.Field) bool {
		same := func(key string) bool { return bytes.Equal(f.Metadata[key], g.Metadata[key]) }
		return f.Nullable == g.Nullable && f.PhysicalName() == g.PhysicalName() &&
			same("__CHAR_VARCHAR_TYPE_STRING") && same("comment") && sameColumns(f.Type, g.Type)
	})
}

// Oldest returns the oldest version from which the log's commits lead to this one.
func (s *Snapshot) Oldest(ctx context.Context) (*Snapshot, error) {
	log, err := s.table.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	return s.oldestReadable(ctx, log, log.contiguous(s.version))
}

// EachActionSince visits the actions of the commits after an earlier version and up to this one,
// oldest first.
func (s *Snapshot) EachActionSince(
	ctx context.Context, version int64, visit func(HistoryEntry, protocol.Action) error,
) error {
	if version >= s.version {
		return nil
	}
	log, err := s.table.list(ctx, version+1)
	if err != nil {
		return err
	}
	commits := log.contiguous(s.version)
	if int64(len(commits)) != s.version-version {
		return &ConflictError{Version: s.version - int64(len(commits)), Rule: logCleaned}
	}
	return s.eachCommit(ctx, commits, func(entry HistoryEntry, c *commitFile) error {
		for line, err := range s.table.entries(ctx, c, true) {
			if err != nil {
				return err
			}
			if err := visit(entry, line.Action); err != nil {
				return err
			}
		}
		return nil
	})
}
