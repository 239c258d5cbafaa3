package merge

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/write"
	"github.com/lakemerge/lakemerge/storage"
)

func newReport(table string) *Report {
	return &Report{Table: storage.Redact(table), Changes: []Change{}, Notes: []string{}, Warnings: []string{}}
}

// end classifies a job's error, and enters it in the report.
func (r *Report) end(err error) (*Report, error) {
	if err == nil {
		return r, nil
	}
	err = Classify(err)
	r.Status, r.Created, r.Error = StatusFailed, false, new(err.Error())
	if errors.Is(err, ErrRejected) {
		r.Status, r.After = StatusRejected, nil
	} else if errors.Is(err, ErrHeld) {
		r.Status = StatusHeld
	}
	return r, err
}

// report says how far an attempt came. Err is what ended it, or nil.
func (a *attempt) report(target job.Target, err error) *Report {
	r := newReport(target.Table)
	r.Location = target.Location.String()
	r.Status, r.Manifest, r.Rows.Quarantined = StatusUnchanged, a.resumed, a.quarantined
	if stored := a.table.Snapshot; stored != nil {
		r.Version, r.Before = new(stored.Version()), new(stored.Metadata())
	}
	if a.batch != nil {
		counts := a.batch.Counts
		r.Files.Skipped, r.Files.Moved, r.Files.Copies = counts.Skipped, counts.Moved, counts.Copies
		r.Files.Grown, r.Files.Pending = counts.Grown, counts.Pending
	}
	if a.recorded != nil {
		r.Version = new(a.recorded.Version)
	}
	if a.plan != nil {
		r.showPlan(a.plan, err)
	}
	if a.outcome != nil || a.written != nil && target.DryRun {
		r.showWritten(a.written)
	}
	if a.outcome != nil {
		r.Status = cmp.Or(a.committedAs, StatusLoaded)
		r.Version, r.Manifest = new(a.outcome.Version), cmp.Or(a.outcome.Manifest, r.Manifest)
	}
	if sources := a.sources(); sources != nil {
		if a.written != nil && err == nil && a.plan.Mode.ReadsRows() {
			r.Files.Loaded, r.Rows.Filtered = len(sources.Files), sources.Filtered()
			r.Files.Copies += a.batch.LateCopies(sources.Files)
		}
		logRemarks(sources, a.log)
	}
	r.Notes = append(r.Notes, a.log.Notes...)
	r.Warnings = append(r.Warnings, a.log.Warnings...)
	if last := a.log.LastUndoable; last > 0 && a.outcome != nil && canBeUndone(a.plan) {
		r.Warnings[last-1] += fmt.Sprintf(". To load it another way, first go back with restore --version %d",
			a.outcome.Version-1)
	}
	return r
}

func (r *Report) showPlan(p *plan.Plan, err error) {
	changes := p.Changes
	if p.Load != nil {
		r.Reviews = review.IDs(p.Load.Approvals)
	}
	if stop, ok := errors.AsType[*change.StopError](err); ok {
		if stop.Changes != nil {
			changes = stop.Changes
		}
		if stop.Reviews != nil {
			r.Reviews = stop.Reviews
		}
	}
	for _, c := range changes {
		r.Changes = append(r.Changes, Change{
			Kind: ChangeKind(c.Kind), Column: c.Column, From: c.From, To: c.To,
			Action: Action(c.Action), Source: c.Source, Reason: c.Reason, Remedy: c.Remedy,
		})
	}
	if p.Described {
		r.Created, r.After = !p.Base.Exists(), new(p.Metadata)
	}
}

func (r *Report) showWritten(w *write.Written) {
	removed, _ := w.Removed()
	r.Status = StatusPlanned
	r.Files.Added, r.Files.Removed = len(w.Adds)+w.Replaced.FilesNotCopied, int(removed)
	r.Rows = RowCounts{
		Inserted: w.Counts.Inserted, Updated: w.Counts.Updated, Deleted: w.Counts.Deleted,
		Unchanged: w.Counts.Unchanged, Skipped: w.Counts.Skipped, Quarantined: w.Quarantined, Staged: w.Staged,
		Rescued: w.Rescued,
	}
}

// logRemarks adds what was found in the sources. That is whole only once their rows have been read.
func logRemarks(sources *source.Set, log *job.Log) {
	notes, warnings := sources.Remarks()
	log.Notes = append(log.Notes, notes...)
	log.WarnAll(warnings)
	for _, warning := range sources.FooterWarnings() {
		log.WarnUndoable("%s", warning)
	}
}

// canBeUndone reports whether a restore would take a plan's commit back.
func canBeUndone(p *plan.Plan) bool {
	return p.Base.Exists() && p.Mode.Rows != job.ToStageDir && protocol.CheckChange(p.Protocol, p.Metadata) == nil
}
