// Package commit commits what was written, with its attachments, and says what a lost race means.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/lakemerge/lakemerge/internal/dv"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// An Outcome is a commit that has landed.
type Outcome struct {
	Version int64
	// Manifest is the URI of a staged batch's manifest, once that is written.
	Manifest string
}

// Run commits the files. After a failure it deletes them, unless the commit may have landed.
// An Outcome comes with an error only if an attachment failed after the commit.
func Run(ctx context.Context, p *plan.Plan, w *write.Written, log *job.Log) (*Outcome, error) {
	log.Begin("committing", 0)
	committed, err := commitFiles(ctx, p, w)
	if err != nil {
		w.Abort(ctx, err, log)
		return nil, err
	}
	warnOfUpkeep(committed, log)
	if retention, limited := p.Metadata.Configuration.TxnRetention(); limited {
		log.Warn("under %s the record of loaded files is lost if no load commits for %s",
			protocol.PropTxnRetention, retention)
	}
	outcome := &Outcome{Version: committed.Snapshot.Version()}
	if err := w.Land(ctx); err != nil {
		// The cause is left out of the chain, so that nothing takes it for a lost race. Only a rerun mends it.
		return outcome, fault.Mark(lake.ErrUnknownOutcome, errors.New(err.Error()))
	}
	outcome.Manifest = w.Manifest
	return outcome, nil
}

func warnOfUpkeep(committed lake.Committed, log *job.Log) {
	if err := cmp.Or(committed.CheckpointErr, committed.CleanLogErr); err != nil {
		log.Warn("%v", err)
	}
}

func commitFiles(ctx context.Context, p *plan.Plan, w *write.Written) (lake.Committed, error) {
	metadata, err := p.Rules.Metadata(p.Metadata) // with the marks of identity columns
	if err != nil {
		return lake.Committed{}, err
	}
	txn := w.Txn
	txn.SetMetadata(metadata)
	txn.Remove(w.Replaced.Removed...)
	txn.Add(w.Replaced.Readded...)
	txn.Add(w.Adds...)
	txn.AddChanges(w.ChangeFiles...)
	txn.Add(w.Tracked...)
	changedRows := w.Counts.Inserted + w.Counts.Updated + w.Counts.Deleted
	// Files that only move rows are committed with dataChange=false.
	txn.SameRows = len(w.Replaced.Removed)+len(w.Tracked) > 0 && changedRows == 0
	describe(txn, p, w)
	if err := w.Attachments.Prepare(ctx, txn); err != nil {
		return lake.Committed{}, err
	}
	return txn.Commit(ctx)
}

// describe names the operation, its parameters and its metrics as Spark does.
func describe(txn *lake.Txn, p *plan.Plan, w *write.Written) {
	txn.EngineInfo, txn.UserMetadata = table.EngineName, p.Target.UserMetadata
	txn.Operation = cmp.Or(w.Operation.Name, p.Mode.Operation)
	txn.Parameters = map[string]string{}
	maps.Copy(txn.Parameters, w.Operation.Parameters)

	metricsOf := writeMetrics
	if w.Operation.Metrics != nil {
		metricsOf = w.Operation.Metrics
	}
	metrics := metricsOf(w)
	metrics["numOutputRows"] = w.Counts.Inserted + w.Counts.Updated - w.Counts.UpdatedInPlace + w.Replaced.RowsCopied
	if p.Mode.ReadsRows() {
		const shown = 10 // enough for the history to tell a load by; only the ledger has all
		uris := p.Load.URIs()
		metrics["numSourceFiles"] = int64(len(uris))
		txn.Parameters["sourceFiles"] = table.Parameter(uris[:min(len(uris), shown)])
	}
	txn.Metrics = map[string]string{}
	for name, value := range metrics {
		txn.Metrics[name] = strconv.FormatInt(value, 10)
	}
}

func writeMetrics(w *write.Written) map[string]int64 {
	metrics := map[string]int64{"numFiles": int64(len(w.Adds)), "numOutputBytes": output.TotalSize(w.Adds)}
	if files, size := w.Removed(); files > 0 || w.Counts.Deleted > 0 {
		metrics["numRemovedFiles"] = files
		metrics["numRemovedBytes"] = size
		metrics["numCopiedRows"] = w.Replaced.RowsCopied - w.Counts.UpdatedInPlace
		metrics["numUpdatedRows"] = w.Counts.Updated
		metrics["numDeletedRows"] = w.Counts.Deleted
	}
	return metrics
}

// MostAttempts is high because N racers that each change the schema need up to N attempts.
const MostAttempts = 50

// ConflictIfVanished turns the loss of a file into a conflict if the table has moved on since the version that an
// attempt read, which may be nil. A vacuum with a short retention takes the files of earlier versions,
// and those not yet committed.
func ConflictIfVanished(ctx context.Context, read *lake.Snapshot, err error) error {
	vanished := fault.IsAny(err, lake.ErrMissingFile, dv.ErrDamaged, ledger.ErrLost, remembered.ErrLost) ||
		errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrUsage)
	if read == nil || !vanished {
		return err
	}
	if latest, _ := read.Table().Latest(ctx); latest == nil || latest.Version() == read.Version() {
		return err
	}
	return fmt.Errorf("%w: %s", lake.ErrConflict, err.Error())
}

// Pause spreads racers out over the time that a few attempts take.
func Pause(ctx context.Context, attemptTook time.Duration, tries int) error {
	const longest = 5 * time.Second
	select {
	case <-time.After(rand.N(min(attemptTook*time.Duration(tries), longest) + time.Millisecond)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
