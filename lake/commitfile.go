package lake

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	// A commit of over wholeCommit bytes is streamed each time that it is needed.
	wholeCommit = 16 << 20
	// aheadBytes bounds the commits that are read ahead.
	aheadBytes = 32 << 20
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

// fetchCommit returns a commit without its head. size is 0 if it is not known.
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
		if err != nil {
			return nil, err
		}
		if entry.Add == nil && entry.Remove == nil && entry.Change == nil {
			c.head = append(c.head, entry.Action)
		}
	}
	return c, nil
}

// entries yields the actions of a commit, as decodeLines does.
func (t *Table) entries(ctx context.Context, c *commitFile, files bool) iter.Seq2[checkpoint.Entry, error] {
	damaged := func(err error) error { return t.damaged("%s: %v", commitName(c.version), err) }
	if int64(len(c.data)) == c.size {
		return decodeLines(bytes.NewReader(c.data), files, damaged)
	}
	return func(yield func(checkpoint.Entry, error) bool) {
		file := storage.Info{Path: t.log.Join(commitName(c.version)).Path, Size: c.size}
		reader, err := t.checkpoints.Open(ctx, t.log.Store, file)
		if err != nil {
			yield(checkpoint.Entry{}, t.commitError(c.version, err))
			return
		}
		defer reader.Close()
		reader.Expect(fetch.Range{End: c.size})
		text := bufio.NewReaderSize(io.NewSectionReader(reader, 0, c.size), int(reader.ReadSize()))
		for entry, err := range decodeLines(text, files, damaged) {
			if !yield(entry, t.commitError(c.version, err)) {
				return
			}
		}
	}
}

// decodeLines yields the actions of a commit or JSON checkpoint. Without files, a line that
// plainly holds a file action is only checked to be JSON, which is several times faster.
// damaged marks the errors that are not the reader's.
func decodeLines(text io.Reader, files bool, damaged func(error) error) iter.Seq2[checkpoint.Entry, error] {
	return sequence(func(visit func(checkpoint.Entry) error) error {
		lines, isEmpty := bufio.NewReader(text), true
		for number, atEnd := 1, false; !atEnd; number++ {
			line, err := lines.ReadBytes('\n')
			atEnd = err == io.EOF //nolint:errorlint // a store's error may wrap it
			if err != nil && !atEnd {
				return err
			}
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			isEmpty = false
			isFile := bytes.HasPrefix(line, []byte(`{"add":`)) || bytes.HasPrefix(line, []byte(`{"remove":`))
			if isFile && !files && json.Valid(line) {
				continue
			}
			var entry checkpoint.Entry
			err = json.Unmarshal(line, &entry)
			if err == nil && lacksPath(entry.Action) {
				err = errors.New("a file has no path")
			}
			if err != nil {
				return damaged(fmt.Errorf("line %d: %w", number, err))
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
		if isEmpty {
			return damaged(errors.New("the file is empty"))
		}
		return nil
	})
}

// commits yields the versions from first to last. It reads ahead as far as their listed sizes allow.
func (t *Table) commits(ctx context.Context, log listing, first, last int64) iter.Seq2[*commitFile, error] {
	const mostCommits = 64
	sizes := map[int64]int64{}
	for _, c := range log.commits {
		if first <= c.version && c.version <= last {
			sizes[c.version] = c.size
		}
	}
	return inOrderBy(ctx, fitting(mostCommits, sizes), last-first+1,
		func(ctx context.Context, i int64) (*commitFile, error) {
			return t.readCommit(ctx, first+i, sizes[first+i])
		})
}

// fitting returns how many commits of such sizes may be read at a time.
func fitting(most int, sizes map[int64]int64) int {
	for _, size := range sizes {
		most = min(most, aheadBytes/int(min(size, wholeCommit)+1)+1)
	}
	return most
}

func lacksPath(a protocol.Action) bool {
	return a.Add != nil && a.Add.Path == "" || a.Remove != nil && a.Remove.Path == ""
}
