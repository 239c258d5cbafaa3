package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/batch"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// An attempt collects what each stage gave for one version of the table, for the report. No stage sees it.
// The values of the stages that were not reached are nil.
type attempt struct {
	log     *job.Log
	table   table.State
	batch   *batch.Batch
	plan    *plan.Plan
	written *write.Written
	outcome *commit.Outcome
	// committedAs is the status that an outcome gives, unless it is a load's.
	committedAs Status
	// recorded is that of a commit that holds nothing but choices about files.
	recorded *commit.Outcome

	// resumed is the URI of a manifest that an earlier run owed, and quarantined counts bad rows without a commit.
	resumed     string
	quarantined int64
}

// sources returns those whose schemas have been read, or nil.
func (a *attempt) sources() *source.Set {
	if a.plan == nil || a.plan.Load == nil {
		return nil
	}
	return a.plan.Load.Sources
}

// retry makes attempts until one ends in neither a lost race nor a reason to start again, and reports on that.
func retry(
	ctx context.Context, target job.Target, progress func(Progress), try func(*attempt, job.Restart) error,
) (*Report, error) {
	registrar, err := openCatalog(ctx, target)
	if err != nil {
		return newReport(target.Table).end(err)
	}
	var restarts job.Restart
	for tries := 1; ; tries++ {
		started, a := time.Now(), &attempt{log: newLog(progress)}
		err := try(a, restarts)
		err = commit.ConflictIfVanished(ctx, a.table.Snapshot, err)
		if restart, ok := errors.AsType[job.RestartError](err); ok {
			restarts |= restart.Reason
			continue
		}
		switch {
		case !errors.Is(err, lake.ErrConflict):
		case tries >= commit.MostAttempts:
			err = fmt.Errorf("gave up after %d attempts, and nothing was loaded; run again: %w", tries, err)
		default:
			a.log.Begin("starting again, since another writer came first", 0)
			err = commit.Pause(ctx, time.Since(started), tries)
			if err == nil {
				continue
			}
		}
		report := a.report(target, err)
		if err != nil {
			return report.end(err)
		}
		// A catalog that is down holds up no file, nor the other way round.
		filesErr := a.finishFiles(ctx, target, report)
		return report.end(cmp.Or(a.register(ctx, target, registrar, report), filesErr))
	}
}

// finishFiles does what follows a successful attempt in the stores.
func (a *attempt) finishFiles(ctx context.Context, target job.Target, report *Report) error {
	if err := a.updateManifests(ctx, target, report); err != nil {
		return err
	}
	if err := a.quarantineFiles(ctx, report); err != nil {
		return err
	}
	return a.archive(ctx, report)
}

func newLog(progress func(Progress)) *job.Log {
	if progress == nil {
		return &job.Log{}
	}
	return &job.Log{OnProgress: func(stage string, done, total int64) { progress(Progress{stage, done, total}) }}
}

// updateManifests also follows a run with nothing new, since the one before may have died after its commit.
func (a *attempt) updateManifests(ctx context.Context, target job.Target, report *Report) error {
	metadata := cmp.Or(report.After, report.Before)
	if target.DryRun || metadata == nil || !metadata.HasManifests() {
		return nil
	}
	if a.written == nil && a.table.Exists() { // else this was checked before the writing
		if err := table.CheckRoomForManifests(ctx, a.table.Snapshot, target.Budget); err != nil {
			return err
		}
	}
	return lake.Open(target.Location).UpdateManifests(ctx)
}
