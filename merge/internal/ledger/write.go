package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lakemerge/lakemerge/storage"
)

const (
	// smallSegment is the number of entries up to which a segment is better copied than read apart.
	smallSegment = 256
	// learnedName is the file in Folder that Learn writes.
	learnedName = "learned"
)

// Write stores the record with more entries, and returns the id that the commit must carry.
// l stays as it is. A writer that loses its commit opens the winner's head, writes again and
// discards its first id.
func (l *Ledger) Write(ctx context.Context, entries []Entry, summary Summary) (id int64, err error) {
	s, err := l.next(entries)
	if err != nil {
		return 0, err
	}
	s.summary = summary
	at, data := locate(l.table, s.id), s.encode()
	err = at.Store.PutIfAbsent(ctx, at.Path, data)
	if errors.Is(err, fs.ErrExist) { // Short of a collision of ids, a request was sent twice.
		stored, getErr := at.Store.Get(ctx, at.Path)
		if getErr == nil && !bytes.Equal(stored, data) {
			return 0, fmt.Errorf("write the record of loaded files: %w", err)
		}
		err = getErr
	}
	if err != nil {
		// It may have been stored, and no commit will name it.
		_ = Discard(context.WithoutCancel(ctx), l.table, s.id)
		return 0, fmt.Errorf("write the record of loaded files: %w", err)
	}
	return s.id, nil
}

// next builds the new head. It takes in older segments until the next is over twice its size.
// So a chain's length, and how often an entry is copied, grow with the logarithm of the entries.
// It takes in all of format 1, which can only be read whole.
func (l *Ledger) next(entries []Entry) (*segment, error) {
	count, older := len(entries), l.chain
	for _, s := range l.learned {
		count += s.count
	}
	for len(older) > 0 && (older[0].count <= max(2*count, smallSegment) || older[0].format == 1) {
		count, older = count+older[0].count, older[1:]
	}
	s, err := l.join(entries, slices.Concat(l.learned, l.chain[:len(l.chain)-len(older)]))
	s.id = 1 + rand.Int64N(math.MaxInt64)
	for _, kept := range older {
		s.older = append(s.older, kept.id)
	}
	return s, err
}

// join makes one segment of new entries and older segments.
func (l *Ledger) join(entries []Entry, older []*segment) (*segment, error) {
	fresh := pageWriter{segment: &segment{format: formatVersion}}
	sorted := make([]*Entry, len(entries)) // a batch may have too many to copy
	for i := range entries {
		sorted[i] = &entries[i]
	}
	slices.SortStableFunc(sorted, func(a, b *Entry) int { return byURI(*a, *b) })
	for _, e := range sorted {
		fresh.add(*e)
	}
	fresh.flush()
	joined := pageWriter{segment: &segment{format: formatVersion}}
	err := l.merge(append([]*segment{fresh.segment}, older...), joined.add)
	joined.flush()
	return joined.segment, err
}

// Discard removes a segment that Write made.
// Call it only when it is certain that no commit carries the id.
func Discard(ctx context.Context, table storage.Location, id int64) error {
	return table.Store.Delete(ctx, locate(table, id).Path)
}

// Learn stores entries without a commit, as a segment that has the head's id and counts only beside
// that head. It is for facts that spare reading files, and can be found again if they are lost.
// The next Write takes them in.
func (l *Ledger) Learn(ctx context.Context, entries []Entry) error {
	s, err := l.join(entries, l.learned)
	if err != nil {
		return err
	}
	s.id = l.chain[0].id
	at := l.table.Join(Folder, learnedName)
	return at.Store.Put(ctx, at.Path, s.encode())
}

func (l *Ledger) readLearned(ctx context.Context, head int64) error {
	at := l.table.Join(Folder, learnedName)
	data, err := at.Store.Get(ctx, at.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("read the record of loaded files: %w", err)
	}
	if s, err := decode(data); err == nil && s.id == head {
		l.learned = []*segment{s}
	}
	return nil
}

// Superseded follows the commit of what Write made, and deletes what that took in from Learn.
func (l *Ledger) Superseded(ctx context.Context) {
	if l.learned != nil {
		at := l.table.Join(Folder, learnedName)
		_ = at.Store.Delete(ctx, at.Path) // beside another head it does not count
	}
}
