// Package ledger keeps a table's record of the source files that it has loaded.
//
// The record is a chain of immutable segments in the table's folder. A commit names
// the newest, the head, as the version of its txn action; so a segment counts from the
// moment that its rows do. docs/internals/formats.md describes the stored form.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	// AppID is the appId of the txn action whose version is the head's id.
	AppID = "lakemerge.ledger"
	// Folder is the table's subfolder that holds the segments.
	Folder = "_lakemerge"
)

// ErrLost marks a record that cannot be read. Such an error is also fault.ErrUsage.
var ErrLost = errors.New("the table's record of loaded files is lost")

// A Ledger is the record as of one head. It never changes, and is safe for concurrent use.
type Ledger struct {
	table storage.Location
	chain []*segment // newest first
	// learned holds the segment that Learn has left on top of this head, if there is one.
	learned []*segment
}

// Open reads the record whose head has the given id, in two round trips at most. With 0 it is empty.
func Open(ctx context.Context, table storage.Location, head int64) (*Ledger, error) {
	l := &Ledger{table: table}
	if head == 0 {
		return l, nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.readLearned(ctx, head) })
	group.Go(func() error {
		newest, err := readSegment(ctx, table, head)
		if err != nil {
			return err
		}
		l.chain = make([]*segment, 1+len(newest.older))
		l.chain[0] = newest
		for i, id := range newest.older {
			group.Go(func() (err error) {
				l.chain[1+i], err = readSegment(ctx, table, id)
				return err
			})
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return l, nil
}

func locate(table storage.Location, id int64) storage.Location {
	return table.Join(Folder, fmt.Sprintf("%019d.ledger", id))
}

func readSegment(ctx context.Context, table storage.Location, id int64) (*segment, error) {
	at := locate(table, id)
	data, err := at.Store.Get(ctx, at.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, lost(at, "is missing", "put it back")
	}
	if err != nil {
		return nil, fmt.Errorf("read the record of loaded files: %w", err)
	}
	s, err := decode(data)
	switch {
	case errors.Is(err, errNewerFormat):
		return nil, lost(at, "has a newer format", "upgrade lakemerge")
	case err != nil || s.id != id:
		return nil, damaged(at)
	}
	return s, nil
}

func damaged(at storage.Location) error { return lost(at, "is damaged", "put a good copy back") }

func lost(at storage.Location, problem, remedy string) error {
	return fault.Usage("%w: %q %s; %s, or name only files that the table lacks "+
		"and pass --reload, which loads them all and starts a new record",
		ErrLost, at.String(), problem, remedy)
}

// Lookup returns what was last recorded of a canonical URI.
func (l *Ledger) Lookup(uri string) (Entry, bool) {
	for _, segments := range [][]*segment{l.learned, l.chain} {
		for _, s := range segments {
			if e, found := s.lookup(uri); found {
				return e, true
			}
		}
	}
	return Entry{}, false
}

// Each shows every content of every URI, in order of URI and then newest first.
// An entry that is kept holds on to a page, of about 64 KiB.
func (l *Ledger) Each(visit func(Entry)) error {
	return l.merge(slices.Concat(l.learned, l.chain), visit)
}

// Memory returns the most that the record takes, which is while Write copies it all.
func (l *Ledger) Memory() (bytes int64) {
	const copies = 3 // as it is, in new pages, and encoded
	for _, s := range slices.Concat(l.learned, l.chain) {
		for _, p := range s.pages {
			bytes += copies * int64(len(p.stored))
		}
	}
	return bytes
}

// IsEmpty reports whether no load is on record.
func (l *Ledger) IsEmpty() bool { return len(l.chain) == 0 }

// Summary returns the head's. isWhole is false for format 1, which has only the snapshot.
func (l *Ledger) Summary() (summary Summary, isWhole bool) {
	if l.IsEmpty() {
		return Summary{}, true
	}
	return l.chain[0].summary, l.chain[0].format > 1
}

// LoadedSince returns, in order, the URIs whose last content an earlier record lacks.
func (l *Ledger) LoadedSince(earlier *Ledger) ([]string, error) {
	uris, last := []string{}, ""
	err := l.Each(func(now Entry) {
		if now.URI != last && now.Status != Skipped && !earlier.has(now) {
			uris = append(uris, now.URI)
		}
		last = now.URI
	})
	return uris, err
}

// has reports whether the record has an entry's load, from where the file is or from where it was.
func (l *Ledger) has(e Entry) bool {
	places := append(slices.Clip(e.Origins), Origin{URI: e.URI})
	return slices.ContainsFunc(places, func(place Origin) bool {
		then, known := l.Lookup(place.URI)
		// A file of format 1 gets today's fingerprint once it is touched or moved.
		isUpgraded := then.Fingerprint.isCRC && !e.Fingerprint.isCRC && e.Commit < 0
		return known && then.Size == e.Size && (then.Fingerprint == e.Fingerprint || isUpgraded)
	})
}

// SnapshotOf identifies a set of URIs. It is never empty.
func SnapshotOf(uris []string) string {
	hash := sha256.New()
	var field []byte
	for _, uri := range slices.Compact(slices.Sorted(slices.Values(uris))) {
		field = appendString(field[:0], uri)
		hash.Write(field)
	}
	return string(hash.Sum(nil))
}
