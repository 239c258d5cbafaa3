package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Revision is one commit, with the table as it found it and as it left it.
type Revision struct {
	HistoryEntry
	// Before is nil for version 0. For the oldest version that the log reaches, whose commit
	// then changed no metadata, it is After.
	Before, After *Snapshot
	// KeepsLayout says that the table's files are read after the commit just as before it. A new
	// property or an identity column's new high-water mark leaves that so.
	KeepsLayout bool

	commit *commitFile
}

// Revisions yields the commits from a version up to this one, oldest first. From the version after
// this one there are none; a later one, or one that the log no longer reaches, gives ErrNoVersion.
func (s *Snapshot) Revisions(ctx context.Context, from int64) iter.Seq2[*Revision, error] {
	return sequence(func(visit func(*Revision) error) error { return s.eachRevision(ctx, from, visit) })
}

func (s *Snapshot) eachRevision(ctx context.Context, from int64, visit func(*Revision) error) error {
	switch {
	case from == s.version+1:
		return nil
	case from < 0 || from > s.version:
		return fmt.Errorf("%w: %d; the range ends at version %d of %s",
			ErrNoVersion, from, s.version, s.table.root)
	}
	log, err := s.table.list(ctx, from)
	if err != nil {
		return err
	}
	commits := log.contiguous(s.version)
	if len(commits) == 0 || commits[0].version > from {
		return fmt.Errorf("%w: %d; the log of %s has been cleaned of the commits before version %d",
			ErrNoVersion, from, s.table.root, s.version+1-int64(len(commits)))
	}
	var last *Snapshot
	return s.eachCommit(ctx, commits, func(entry HistoryEntry, c *commitFile) (err error) {
		r := &Revision{HistoryEntry: entry, Before: last, commit: c}
		if last == nil {
			r.Before, r.After, err = s.table.beforeAndAfter(ctx, c)
		} else {
			r.After, err = last.followedBy(c)
		}
		last = r.After
		if err != nil {
			return err
		}
		r.KeepsLayout = r.Before != nil && (!c.redefines() || sameLayout(r.Before, r.After))
		return visit(r)
	})
}

// beforeAndAfter returns the table before and after a commit.
func (t *Table) beforeAndAfter(ctx context.Context, c *commitFile) (before, after *Snapshot, err error) {
	if c.version == 0 {
		after, err = t.emptySnapshot().followedBy(c)
		return nil, after, err
	}
	before, err = t.At(ctx, c.version-1)
	if errors.Is(err, ErrNoVersion) && !c.redefines() {
		after, err = t.At(ctx, c.version)
		return after, after, err
	} else if err != nil {
		return nil, nil, err
	}
	after, err = before.followedBy(c)
	return before, after, err
}

func (s *Snapshot) followedBy(c *commitFile) (*Snapshot, error) {
	next := s.clone()
	next.applyCommit(c)
	if s.version >= 0 && !c.redefines() {
		return next, nil
	}
	return next, next.resolveSchema()
}

// redefines reports whether the commit sets the table's metadata.
func (c *commitFile) redefines() bool {
	return slices.ContainsFunc(c.head, func(a protocol.Action) bool { return a.Metadata != nil })
}

// Redefines reports whether the commit sets the table's metadata, without which its
// schema stays as it was.
func (r *Revision) Redefines() bool { return r.commit.redefines() }

func sameLayout(a, b *Snapshot) bool {
	return reflect.DeepEqual(a.schemaWithoutMarks(), b.schemaWithoutMarks()) &&
		slices.Equal(a.metadata.PartitionColumns, b.metadata.PartitionColumns) &&
		a.metadata.MappingMode() == b.metadata.MappingMode()
}

func (s *Snapshot) schemaWithoutMarks() protocol.Type {
	schema := s.Schema()
	for _, field := range schema.Fields {
		delete(field.Metadata, identityMarkKey)
	}
	return schema
}

// Memory returns the bytes of the commit that the revision holds.
func (r *Revision) Memory() int64 { return int64(len(r.commit.data)) }
