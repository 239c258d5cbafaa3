package batch

import (
	"cmp"
	"context"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// A Listed is a file as the ledger knows it.
type Listed struct {
	URI  string
	Size int64
	Kind Kind
	// Entry is nil for a pending file.
	Entry *ledger.Entry
	// CopyOf is the URI of another file with a pending one's content, or empty.
	CopyOf string
}

// Recorded lists the last entry of each URI in a table's ledger.
func Recorded(ctx context.Context, snapshot *lake.Snapshot, b budget.Budget) (files []Listed, err error) {
	record, err := readLedger(ctx, snapshot.Table().Location(), snapshot)
	if err != nil {
		return nil, err
	}
	held, last := b.SourceFiles(), ""
	err = record.Each(func(e ledger.Entry) {
		if e.URI != last && held.Add(budget.ReportedFile(e.URI)) {
			files = append(files, listed(e))
		}
		last = e.URI
	})
	return files, cmp.Or(err, held.Err())
}

// List tells of each file of the spec's sources.
func List(ctx context.Context, spec *job.Spec, state table.State, log *job.Log) (files []Listed, err error) {
	b, err := listAndRecognise(ctx, spec.After(job.CompareFiles), state, log)
	if err != nil {
		return nil, err
	}
	if err := b.checkRoomToReport(func(*candidate) bool { return true }); err != nil {
		return nil, err
	}
	c := &chooser{Batch: b, taken: map[identity]*candidate{}}
	for i := range b.found {
		files = append(files, c.describe(&b.found[i]))
	}
	return files, nil
}

func listed(e ledger.Entry) Listed { return Listed{URI: e.URI, Size: e.Size, Kind: Known, Entry: &e} }

func (c *chooser) describe(s *candidate) Listed {
	switch s.kind {
	case Known:
		e, _ := c.Ledger.Lookup(s.URI)
		return listed(e)
	case Moved:
		return listed(s.as(movedFrom(*s.from)))
	default:
		file := Listed{URI: s.URI, Size: s.Info.Size, Kind: s.kind, CopyOf: c.twinOf(s)}
		c.take(s)
		return file
	}
}

// Mark returns a batch that records the pending files as loaded, and loads none.
// It reads them, so that they are known when they move or grow.
func Mark(ctx context.Context, spec *job.Spec, state table.State, log *job.Log) (*Batch, error) {
	b, err := listAndRecognise(ctx, spec, state, log)
	if err != nil {
		return b, err
	}
	if err := b.checkRoomToReport((*candidate).isPending); err != nil {
		return b, err
	}
	c := &chooser{Batch: b, log: log}
	var unread []*candidate
	for i := range b.found {
		switch s := &b.found[i]; {
		case !s.isPending():
			c.settle(s)
		case s.sums == nil:
			b.marked, unread = append(b.marked, s), append(unread, s)
		default:
			b.marked = append(b.marked, s)
		}
	}
	r := &recogniser{Batch: b, log: log}
	if err := r.read(ctx, "reading files", unread, r.sum); err != nil {
		return b, err
	}
	return b, b.checkAgainstLastLoad(ctx, false)
}

// Marked counts the files that Mark has marked.
func (b *Batch) Marked() int { return len(b.marked) }
