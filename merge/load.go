// Package merge loads files whose schemas drift into a Delta table.
//
// [Load] reads the schemas of the sources and the table, unites them, refuses
// what would narrow a column or change a value, and commits the new schema, the
// rows and the record of the loaded files together, once. [Plan] comes to the
// same decision and writes nothing.
package merge

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/merge/internal/batch"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/hold"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/mode"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// Load runs a job. The report is never nil, and after an error it says how far the decision came.
//
// After an error the table is as it was, with these exceptions: an error that is [lake.ErrUnknownOutcome]
// means that the store never confirmed the commit, or the manifest that follows it in [ModeStage], and
// [lake.ErrStaleManifests] and [ErrStaleCatalog] come after the commit, as does a failure to move
// files to Job.Archive or to copy an unreadable one to the quarantine.
// Running the job again is always safe.
// Any number of jobs may load one table at once.
func Load(ctx context.Context, j Job) (*Report, error) { return j.run(ctx, false) }

// Plan does all that [Load] does except write to the table or the quarantine. It reads
// every new source, so its error and its row counts are those that Load would give.
func Plan(ctx context.Context, j Job) (*Report, error) { return j.run(ctx, true) }

func (j Job) spec(ctx context.Context, dryRun bool) (*job.Spec, error) {
	spec, err := job.New(j.options(dryRun))
	if err != nil {
		return nil, err
	}
	return spec.Locate(ctx)
}

func (j Job) run(ctx context.Context, dryRun bool) (*Report, error) {
	spec, err := j.spec(ctx, dryRun)
	if err != nil {
		return newReport(j.Table).end(err)
	}
	var findings source.Findings
	report, err := retry(ctx, spec.Target, j.Progress, func(a *attempt, restarts job.Restart) error {
		next := spec.After(restarts)
		next.Reading.Findings = findings
		err := a.conflictIfArchived(ctx, next, load(ctx, next, a))
		if sources := a.sources(); sources != nil {
			err = next.SuggestRecords(sources, next.SuggestFeed(sources, err))
			err = next.RestartIfMisled(sources, err)
		}
		found, ok := errors.AsType[*source.FindingsError](err)
		if ok && spec.Quarantine != "" && !findings.Has(found.Findings) {
			findings.Add(found.Findings)
			return job.RestartError{}
		}
		return err
	})
	report.SourceLocations = discover.Locations(ctx, spec.ResolveSource, spec.Sources)
	return report, err
}

// load takes a job through the stages once: Spec, Batch, Plan, Written, Outcome.
func load(ctx context.Context, spec *job.Spec, a *attempt) (err error) {
	if a.table, err = table.ForLoad(ctx, spec); err != nil {
		return err
	}
	if resume := mode.Of(spec).Resume; resume != nil && !spec.DryRun {
		if a.resumed, err = resume(ctx, spec, a.table, a.log); err != nil {
			return err
		}
	}
	if a.batch, err = batch.Find(ctx, spec, a.table, a.log); err != nil {
		return err
	}
	if !a.batch.HasWork {
		if err := plan.ForNoFiles(a.batch, a.log); err != nil {
			return err
		}
		a.recorded, err = commit.Record(ctx, a.batch, a.log)
		return err
	}
	if a.plan, err = plan.ForLoad(ctx, a.batch, a.log); err != nil {
		return err
	}
	if !a.plan.Described {
		return loadNoColumns(ctx, a)
	}
	return carryOut(ctx, a.plan, a)
}

// carryOut writes and commits the plan of a load, unless it is held or there is nothing to commit.
func carryOut(ctx context.Context, p *plan.Plan, a *attempt) (err error) {
	if err := write.CheckRewrite(ctx, p, a.log); err != nil {
		return err
	}
	reviews, err := hold.Check(ctx, p, a.log)
	if err != nil {
		return err
	}
	if err := p.BindSources(); err != nil {
		return err
	}
	if !p.Mode.ReadsRows() && !p.ChangesTable() {
		return nil
	}
	a.written, err = write.Run(ctx, p, mode.Of(p.Load.Spec), a.log)
	if err != nil {
		return p.Load.Sources.WithOtherUnreadable(ctx, err)
	}
	if p.Target.DryRun {
		return nil
	}
	written := a.written.With(reviews)
	if p.Mode.ReadsRows() {
		written = written.With(p.Load.Batch.Record(p.Load.Sources.Files, p.Schema, a.log))
	}
	a.outcome, err = commit.Run(ctx, p, written, a.log)
	return err
}

// loadNoColumns ends a load whose sources have no column to make a table of.
func loadNoColumns(ctx context.Context, a *attempt) (err error) {
	if a.quarantined, err = write.QuarantineAlone(ctx, a.plan.Load, a.log); err != nil {
		return err
	}
	if !a.table.Exists() {
		a.log.Warn("no source has a row or a column with a type, so no table was created")
	}
	plan.WarnOfSettings(a.table, a.log)
	return nil
}
