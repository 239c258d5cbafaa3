package remembered

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A Record is a table's remembered events, as one load reads them and adds to them.
type Record struct {
	// ColumnOf holds the position in Columns of each of the table's own leaves.
	ColumnOf []int
	// Truncates holds the orders of those before this load.
	Truncates [][]byte

	segments
	staged  *events.Staged
	eras    []era
	carried []Columns
	added   *spill.Bucket

	mu       sync.Mutex
	interned map[string]Columns
}

// Options are what a record needs to know of a load.
type Options struct {
	// History says that the table keeps every version of a row.
	History bool
	// Zone, which may be nil, is that of keys and orders that alter has made instants.
	Zone *time.Location
}

// Open reads the record of a version, which is nil for a new table, for the events that are staged.
func Open(ctx context.Context, snapshot *lake.Snapshot, staged *events.Staged, options Options) (_ *Record, err error) {
	r := &Record{staged: staged, interned: map[string]Columns{}}
	r.table, r.config, r.store = staged.Table.Location, staged.Table.Config, staged.Store
	if snapshot != nil {
		r.table = snapshot.Table().Location()
	}
	if r.base, r.head, err = readCurrent(ctx, snapshot); err != nil {
		return nil, err
	}
	if err := r.head.checkSegments(ctx, r.table, staged.Table.Budget.Requests()); err != nil {
		return nil, err
	}
	if err := r.follow(ctx, options.Zone); err != nil {
		return nil, err
	}
	r.head.History = options.History
	r.learnTruncates()
	return r, r.learnColumns(ctx, snapshot)
}

func (r *Record) learnTruncates() {
	for _, t := range r.head.Truncates {
		r.Truncates = append(r.Truncates, t.Order)
	}
	for _, t := range r.staged.Truncates {
		isIt := func(known truncate) bool { return bytes.Equal(known.Order, t.Order) }
		if !slices.ContainsFunc(r.head.Truncates, isIt) {
			r.head.Truncates = append(r.head.Truncates, truncate{t.Order, time.Now().Unix()})
		}
	}
}

// Recall returns the remembered events that may bear on the staged ones, and perhaps others.
// Its batches are Events, whose columns Intern reads. It must come before Remember.
//
// Events older than all that are staged matter only where those are late or lack a column.
// So a feed of whole rows that arrives in order never reads a segment.
func (r *Record) Recall(ctx context.Context) (*spill.Bucket, error) {
	s, found := r.staged, r.newBucket()
	isLate := bytes.Compare(s.Least, r.head.Greatest) <= 0
	needsOlder := !r.head.History && (isLate || r.hasPartialEvents())
	list := slices.DeleteFunc(slices.Clone(r.head.Segments), func(segment segment) bool {
		isOlder := bytes.Compare(segment.Greatest, s.Least) < 0
		return s.Least == nil || isOlder && (!needsOlder || segment.Deletes == segment.Events)
	})
	converted, _ := r.added.Size()
	if len(list) == 0 && converted == 0 {
		return found, nil
	}
	var wanted keyFilter
	if len(s.Truncates) == 0 { // which bear on every key
		filter, err := s.Filter(ctx)
		if err != nil {
			return nil, err
		}
		wanted = keyFilter{s.Cover, filter}
	}
	err := r.added.Read([]int{0, 1, 2, 3}, func(b *column.Batch) error {
		rows := wanted.filter.Pick([]int32{}, keys.Hash(nil, &EventsOf(b).Keys))
		return spill.Scatter(ctx, b.Vectors, []spill.Share{{Bucket: found, Rows: rows}}, 1)
	})
	if err != nil {
		return nil, err
	}
	return found, r.read(ctx, list, wanted, func(e *Events) error { return e.addTo(ctx, found) })
}

// Intern returns recalled columns as this load's, in a string that equal ones share.
func (r *Record) Intern(stored []byte) Columns {
	if len(stored) == 0 {
		return Deleted
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	columns, known := r.interned[string(stored)]
	if !known {
		columns = r.lengthen(stored)
		r.interned[string(stored)] = columns
	}
	return columns
}

// Remember adds events. It is safe for concurrent use.
func (r *Record) Remember(ctx context.Context, e *Events) error {
	defer e.reset()
	return e.addTo(ctx, r.added)
}

// Write stores the segment of the added events. Nothing may be remembered afterwards.
func (r *Record) Write(ctx context.Context) error {
	r.head.ID, r.head.Time = newID(), 0
	if bytes.Compare(r.staged.Greatest, r.head.Greatest) > 0 {
		r.head.Greatest = r.staged.Greatest
	}
	return r.extend(ctx, r.added)
}
