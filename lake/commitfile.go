package lake

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	// A commit of over wholeCommit bytes is streamed each time that it is needed.
	wholeCommit = maxKeptBytes
	// aheadBytes bounds the commits that are read ahead.
	aheadBytes = 8 << 20
	// Up to smallCommit bytes, a commit needs no care: parallelFetches of them are within that bound.
	smallCommit = aheadBytes / parallelFetches
)

// A commitFile is a commit whose file actions, which an append never needs, are not decoded yet.
type commitFile struct {
	version, size int64
	// data is nil for one that is streamed.
	data []byte
	// head holds the other actions.
	head []protocol.Action
	// files counts its adds and removes.
	files int64
	// hasFeed says that it adds files to the change data feed.
	hasFeed bool
}

func (c *commitFile) info() protocol.CommitInfo {
	for _, a := range c.head {
		if a.CommitInfo != nil {
			return *a.CommitInfo
		}
	}
	return protocol.CommitInfo{}
}

// errMissingCommit accompanies ErrDamagedLog, for callers that walk back until the log ends.
var errMissingCommit = errors.New("is missing")

func (t *Table) commitError(version int64, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %s: the versions are not contiguous, %s %w; "+
			"bring the file back from a copy",
			ErrDamagedLog, t.log, commitName(version), errMissingCommit)
	}
	return err
}

// fetchCommit returns a commit without its head. size may be 0 for one that is known to be small.
func (t *Table) fetchCommit(ctx context.Context, version, size int64) (*commitFile, error) {
	if size > wholeCommit {
		return &commitFile{version: version, size: size}, nil
	}
	data, err := t.log.Store.Get(ctx, t.log.Join(commitName(version)).Path)
	return commitOf(version, data), t.commitError(version, err)
}

func commitOf(version int64, data []byte) *commitFile {
	return &commitFile{version: version, size: int64(len(data)), data: data}
}

func (t *Table) readCommit(ctx context.Context, version, size int64) (*commitFile, error) {
	c, err := t.fetchCommit(ctx, version, size)
	if err != nil {
		return nil, err
	}
	return t.withHead(ctx, c)
}

// withHead checks a commit, and fills in its head.
func (t *Table) withHead(ctx context.Context, c *commitFile) (*commitFile, error) {
	for entry, err := range t.entries(ctx, c, false) {
		switch {
		case err != nil:
			return nil, err
		case entry.Change != nil:
			c.hasFeed = true
		case entry.Add != nil || entry.Remove != nil:
			c.files++
		default:
			c.head = append(c.head, entry.Action)
		}
	}
	return c, nil
}

// entries yields the actions of a commit, as decodeLines does.
func (t *Table) entries(ctx context.Context, c *commitFile, files bool) iter.Seq2[checkpoint.Entry, error] {
	damaged := func(err error) error { return t.damaged("%s: %v", commitName(c.version), err) }
	return sequence(func(visit func(checkpoint.Entry) error) error {
		decode := func(lines *bufio.Reader) error { return decodeLines(lines, files, damaged, visit) }
		if int64(len(c.data)) == c.size {
			return decode(bufio.NewReader(bytes.NewReader(c.data)))
		}
		file := storage.Info{Path: t.log.Join(commitName(c.version)).Path, Size: c.size}
		return t.commitError(c.version, t.stream(ctx, file, decode))
	})
}

// commits yields the versions from first to last. It reads ahead as far as their listed sizes allow.
func (t *Table) commits(ctx context.Context, log listing, first, last int64) iter.Seq2[*commitFile, error] {
	const mostCommits = 64
	sizes := log.sizes(first, last)
	return inOrderBy(ctx, fitting(mostCommits, sizes), last-first+1,
		func(ctx context.Context, i int64) (*commitFile, error) {
			return t.readCommit(ctx, first+i, sizes[first+i])
		})
}

// fitting returns how many commits of such sizes may be read at a time.
func fitting(most int, sizes map[int64]int64) int {
	for _, size := range sizes {
		most = min(most, aheadBytes/int(min(max(size, 1), wholeCommit)))
	}
	return most
}
