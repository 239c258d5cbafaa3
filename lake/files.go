package lake

import (
	"context"
	"crypto/sha256"
	"iter"
	"maps"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// Files yields the data files of this version: those of the checkpoint, then later ones in the
// order of their commits. It streams the log, and holds only a hash for each of its RecentFiles.
// Files may share their PartitionValues, so copy those to change them. It fails as
// protocol.CheckRead does.
func (s *Snapshot) Files(ctx context.Context) iter.Seq2[protocol.Add, error] {
	return sequence(func(visit func(protocol.Add) error) error {
		if err := protocol.CheckRead(*s.protocol, *s.metadata); err != nil {
			return err
		}
		partitions := partitionCache{}
		return s.eachFileAction(ctx, []checkpoint.Kind{checkpoint.Adds}, func(a protocol.Action) error {
			if a.Add == nil {
				return nil
			}
			a.Add.PartitionValues = partitions.share(a.Add.PartitionValues)
			return visit(*a.Add)
		})
	})
}

// RecentFiles returns the number of adds and removes since the checkpoint.
func (s *Snapshot) RecentFiles() int64 { return s.recentFiles }

// A partitionCache lets the files of a partition share one map, which is larger than all else of
// a file but its statistics.
type partitionCache map[uint64]protocol.PartitionValues

func (c partitionCache) share(values protocol.PartitionValues) protocol.PartitionValues {
	const most = 16 << 10
	var hash uint64
	for name, value := range values {
		hash += xxh3.HashStringSeed(value, xxh3.HashString(name))
	}
	if known, found := c[hash]; found && maps.Equal(known, values) {
		return known
	}
	if len(c) == most {
		clear(c)
	}
	c[hash] = values
	return values
}

// A fileKey is a hash of a file's identity in the log: its path and its deletion vector.
// Among ten million files, two have the same with a chance under 1 in 10^15.
type fileKey [12]byte

func keyOfFile(path string, vector *protocol.DeletionVector) fileKey {
	sum := sha256.Sum256([]byte(logpath.Key(path) + "\x00" + vector.ID()))
	return fileKey(sum[:])
}

func keyOfAdd(add protocol.Add) fileKey { return keyOfFile(add.Path, add.DeletionVector) }

func keyOf(a protocol.Action) fileKey {
	if a.Add != nil {
		return keyOfAdd(*a.Add)
	}
	return keyOfFile(a.Remove.Path, a.Remove.DeletionVector)
}

// eachFileAction visits the last add or remove of each file. Of the checkpoint it reads only the
// given kinds.
func (s *Snapshot) eachFileAction(
	ctx context.Context, kinds []checkpoint.Kind, visit func(protocol.Action) error,
) error {
	last, err := s.indexRecent(ctx)
	if err != nil {
		return err
	}
	parts, err := s.fileParts(ctx)
	if err != nil {
		return err
	}
	err = s.table.readParts(ctx, parts, kinds, func(e checkpoint.Entry) error {
		if e.Add == nil && e.Remove == nil {
			return nil
		}
		if _, superseded := last[keyOf(e.Action)]; superseded {
			return nil
		}
		return visit(e.Action)
	})
	if err != nil {
		return err
	}
	position := int32(0)
	return s.eachRecentFileAction(ctx, func(a protocol.Action) error {
		position++
		if last[keyOf(a)] != position {
			return nil
		}
		return visit(a)
	})
}

// indexRecent returns the position of each file's last action after the checkpoint, counted from 1.
func (s *Snapshot) indexRecent(ctx context.Context) (map[fileKey]int32, error) {
	if check := s.table.limits.CheckListing; check != nil {
		if err := check(s); err != nil {
			return nil, err
		}
	}
	last, position := map[fileKey]int32{}, int32(0)
	err := s.eachRecentFileAction(ctx, func(a protocol.Action) error {
		position++
		last[keyOf(a)] = position
		return nil
	})
	return last, err
}

// eachRecentFileAction visits the adds and removes of the commits after the checkpoint.
func (s *Snapshot) eachRecentFileAction(ctx context.Context, visit func(protocol.Action) error) error {
	for _, c := range s.kept {
		if err := s.table.eachFileActionOf(ctx, c, visit); err != nil {
			return err
		}
	}
	first := s.checkpoint.version + 1 + int64(len(s.kept))
	fetch := func(ctx context.Context, i int64) (*commitFile, error) {
		return s.table.fetchCommit(ctx, first+i, s.large[first+i])
	}
	for c, err := range inOrderBy(ctx, fitting(parallelFetches, s.large), s.version-first+1, fetch) {
		if err != nil {
			return err
		}
		if err := s.table.eachFileActionOf(ctx, c, visit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *Table) eachFileActionOf(ctx context.Context, c *commitFile, visit func(protocol.Action) error) error {
	for entry, err := range t.entries(ctx, c, true) {
		if err != nil {
			return err
		}
		if entry.Add == nil && entry.Remove == nil {
			continue
		}
		if err := visit(entry.Action); err != nil {
			return err
		}
	}
	return nil
}

// EachTombstone visits the removed files that this version remembers: at least those within the
// table's retention.
func (s *Snapshot) EachTombstone(ctx context.Context, visit func(protocol.Remove) error) error {
	return s.eachFileAction(ctx, []checkpoint.Kind{checkpoint.Removes}, func(a protocol.Action) error {
		if a.Remove == nil {
			return nil
		}
		return visit(*a.Remove)
	})
}
