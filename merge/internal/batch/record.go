package batch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// HasChoices reports whether files have been skipped or marked on the user's word, which a commit must record.
func (b *Batch) HasChoices() bool { return len(b.skipped)+len(b.marked) > 0 }

// Learn stores, without a commit, which files were found touched or moved. The next run then need not read them.
func (b *Batch) Learn(ctx context.Context, log *job.Log) {
	if len(b.learned) == 0 {
		return
	}
	if err := b.Ledger.Learn(ctx, b.learned); err != nil {
		log.Warn("the next run must compare the touched and moved files again: %v", err)
	}
}

// Record returns the attachment that records the files as loaded into a table of the given schema,
// and the batch's choices. The files must have been read by the time it is prepared.
func (b *Batch) Record(files []*source.File, schema protocol.Type, log *job.Log) attachment.Attachment {
	r := &recording{batch: b, files: files, traced: lineage.Has(schema) && b.Spec.Mode.StoresRows(), base: -1}
	if b.Table.Exists() {
		r.base = b.Table.Snapshot.Version()
	}
	return attachment.Attachment{
		Prepare: func(ctx context.Context, txn *lake.Txn) error { return r.write(ctx, txn, b.Ledger, r.base+1) },
		Rebase: func(ctx context.Context, txn *lake.Txn, latest *lake.Snapshot) error {
			winner, err := openLedger(ctx, b.Spec, latest, log)
			if err == nil && !b.Spec.Reload {
				err = r.checkWinner(winner)
			}
			if err != nil {
				return err
			}
			return r.write(ctx, txn, winner, latest.Version()+1)
		},
		Land: func(ctx context.Context) error {
			r.onto.Superseded(ctx)
			return nil
		},
		Abort: func(ctx context.Context) error {
			r.discard(ctx)
			return nil
		},
	}
}

// A recording is the ledger's segment for one commit, which is written again on top of each winner's.
type recording struct {
	batch  *Batch
	files  []*source.File
	traced bool
	// base is the version that the batch was chosen in.
	base int64

	onto    *ledger.Ledger
	segment int64
}

// entries returns those that need the commit, without its version and time.
func (r *recording) entries() []ledger.Entry {
	b := r.batch
	entries := make([]ledger.Entry, 0, len(r.files)+len(b.skipped)+len(b.marked))
	parts := map[ledger.Content]filepart.Part{}
	for _, f := range r.files {
		e := r.history(b.loading[f.URI])
		e.Traced = e.Traced && !f.Has(lineage.SourceFile) // a file's own column wins
		e.URI, e.Size, e.Version, e.Fingerprint = f.URI, f.Info.Size, f.Info.Version, f.Fingerprint
		e.Part = b.partLoaded(f)
		if e.Part != "" {
			parts[e.Content()] = e.Part
		}
		entries = append(entries, e)
	}
	for _, s := range b.skipped {
		var e ledger.Entry
		if s.own != nil { // its earlier rows stay as they are
			e = *s.own
		}
		e.Status, e.Part = ledger.Skipped, b.partUnread(s, parts)
		entries = append(entries, s.as(e))
	}
	for _, s := range b.marked {
		entries = append(entries, s.as(ledger.Entry{Status: ledger.Marked, Part: b.partUnread(s, parts)}))
	}
	return entries
}

// history says what the table holds of a file once it is loaded. s is nil for a plainly new one.
func (r *recording) history(s *candidate) ledger.Entry {
	var before ledger.Entry
	switch spec := r.batch.Spec; {
	case s == nil, spec.TakesSnapshot():
		return ledger.Entry{Traced: r.traced}
	case s.from != nil && s.from.URI != s.URI:
		before = movedFrom(*s.from)
		before.Shared = s.own != nil
	case s.own == nil, s.kind == Changed && spec.Changed == job.Replace && spec.Mode.OnlyAdds:
		return ledger.Entry{Traced: r.traced}
	default:
		before = *s.own
		before.Shared = before.Shared || s.kind != Grown
	}
	return ledger.Entry{Traced: r.traced && before.Traced, Shared: before.Shared, Origins: before.Origins}
}

// hasNewerEntry reports whether a winner has recorded another content of a URI than the batch saw.
func (r *recording) hasNewerEntry(winner *ledger.Ledger, uri string) bool {
	then, wasKnown := r.batch.Ledger.Lookup(uri)
	now, isKnown := winner.Lookup(uri)
	return isKnown && (!wasKnown || now.Commit != then.Commit || now.Size != then.Size)
}

// checkWinner gives up if a winner has taken one of the files, from here or from another place.
func (r *recording) checkWinner(winner *ledger.Ledger) error {
	b, names := r.batch, map[ledger.Content][]string{}
	for _, e := range r.entries() {
		hasNewerEntry := func(origin ledger.Origin) bool { return r.hasNewerEntry(winner, origin.URI) }
		if r.hasNewerEntry(winner, e.URI) || slices.ContainsFunc(e.Origins, hasNewerEntry) {
			return fmt.Errorf("%w: it loaded %q", lake.ErrConflict, e.URI)
		}
		names[e.Content()] = append(names[e.Content()], e.URI)
	}
	newer, err := b.findNewer(winner)
	if err != nil {
		return err
	}
	if newer != "" {
		return fmt.Errorf("%w: it loaded the later %q", lake.ErrConflict, newer)
	}
	var twin string
	err = winner.Each(func(e ledger.Entry) {
		isTwin := func(uri string) bool {
			return b.foldersOf(uri) == b.foldersOf(e.URI) && (!b.loadsCopies() || baseName(uri) == baseName(e.URI))
		}
		if e.Commit > r.base && slices.ContainsFunc(names[e.Content()], isTwin) {
			twin = e.URI
		}
	})
	if err == nil && twin != "" {
		err = fmt.Errorf("%w: it loaded the same content from %q", lake.ErrConflict, twin)
	}
	return err
}

func (r *recording) write(ctx context.Context, txn *lake.Txn, onto *ledger.Ledger, version int64) (err error) {
	r.discard(ctx)
	entries, now := r.entries(), time.Now().Unix()
	for i := range entries {
		entries[i].Commit, entries[i].Time = version, now
	}
	for _, e := range r.batch.learned { // the first entry of a URI counts
		if !r.hasNewerEntry(onto, e.URI) {
			entries = append(entries, e)
		}
	}
	r.onto = onto
	r.segment, err = onto.Write(ctx, entries, r.summary(onto))
	txn.SetAppVersion(ledger.AppID, r.segment)
	return err
}

func (r *recording) summary(onto *ledger.Ledger) ledger.Summary {
	b := r.batch
	summary, isWhole := onto.Summary()
	if !isWhole {
		summary.Keying = b.keying
	}
	if !b.HasWork {
		return summary
	}
	next := ledger.Summary{Keying: b.nextKeying(summary.Keying)}
	if b.Spec.TakesSnapshot() {
		next.Snapshot = b.snapshot()
	}
	if n := len(r.files); n > 0 && r.files[n-1].LoadedLines == 0 {
		next.Last = r.files[n-1].URI
	}
	return next
}

func (r *recording) discard(ctx context.Context) {
	if r.segment != 0 {
		// No commit names it, so it does no harm if it stays.
		_ = ledger.Discard(context.WithoutCancel(ctx), r.batch.Spec.Location, r.segment)
		r.segment = 0
	}
}
