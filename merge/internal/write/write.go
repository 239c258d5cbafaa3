// Package write makes the files that a plan needs, all of which are committed or deleted.
// A Mode says which, with the steps that a Writer offers.
package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// A Mode writes the files of one kind of commit.
type Mode interface {
	// Write makes the files, declares what it read of the table, and says how the history is to show the commit.
	// It must give the stored files that it keeps to RewriteOutdated.
	Write(context.Context, *Writer) (Operation, error)
}

// An Operation describes a commit in the table's history.
type Operation struct {
	// Name is empty for the Operation of the plan's mode.
	Name       string
	Parameters map[string]string
	// Metrics, if set, gives those that stand in place of a plain write's.
	Metrics func(*Written) map[string]int64
}

// Written is the files of one commit, which nothing names yet. It ends with Land or Abort.
type Written struct {
	// Txn has what was read. It was begun before the first file, as a racing vacuum needs.
	Txn       *lake.Txn
	Operation Operation
	// Attachments land with the commit.
	Attachments attachment.List

	Adds        []protocol.Add
	ChangeFiles []protocol.ChangeFile
	Replaced    rewrite.Result
	// Tracked holds the stored files that are added again, to get row ids.
	Tracked []protocol.Add

	Counts                       upsert.Counts
	Staged, Quarantined, Rescued int64
	// Manifest is the URI that a staged batch's manifest has once it has landed.
	Manifest string

	files *output.Table
	// claim is nil unless the commit creates the table.
	claim *lake.Claim
}

// Run writes the files of a plan whose sources are bound. After an error there are none.
// In a dry run they go nowhere, and need no end.
func Run(ctx context.Context, p *plan.Plan, mode Mode, log *job.Log) (_ *Written, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := newWriter(p, log)
	defer w.Spill.Close()
	checked := w.startChecks(ctx, cancel)
	err = w.run(ctx, mode)
	err = cmp.Or(checked(), err)
	if p.Target.DryRun {
		w.quarantine.Close()
	} else if err != nil {
		w.Result.Abort(ctx, err, log)
	}
	if err != nil {
		return nil, err
	}
	return w.Result, nil
}

func (w *Writer) run(ctx context.Context, mode Mode) error {
	r := w.Result
	err := w.checkStoredRows(ctx)
	if err == nil {
		r.Operation, err = mode.Write(ctx, w)
		err = cmp.Or(w.refusals.err(), err)
	}
	if l := w.Plan.Load; err == nil && l != nil && l.Spec.Mode.ReadsRows() {
		err = l.Batch.CheckRead(l.Sources.Files)
	}
	// Each of these waits for its workers, and passes an earlier failure on.
	r.ChangeFiles, err = w.changes.Close(ctx, err)
	if r.Replaced, err = w.Rewriter.Finish(ctx, err); err != nil {
		return w.refuseStoredValue(err)
	}
	if r.Adds, err = w.Out.Wait(); err != nil {
		return err
	}
	if err := w.Out.Reserve(len(r.Replaced.Readded) + len(r.Tracked) + r.Replaced.FilesNotCopied); err != nil {
		return err
	}
	if err := w.restoreStats(ctx); err != nil {
		return err
	}
	if w.Plan.Rewrites.Any() && !w.rewroteOutdated {
		return fmt.Errorf("nothing was loaded: --mode %s left files that the new schema outdates; %s",
			w.Plan.Mode.Name, pleaseReport)
	}
	r.Quarantined = w.quarantine.Rows()
	if err := w.warnOfMaps(ctx); err != nil {
		return err
	}
	return w.checkBalance()
}

// checkBalance proves, from the row counts of the files themselves, that no row was lost or doubled.
func (w *Writer) checkBalance() error {
	r := w.Result
	rows := r.Replaced.RowsReadded - r.Replaced.RowsRemoved
	for _, add := range r.Adds {
		added, _ := add.NumRecords()
		rows += added
	}
	if w.Rewriter.CountOnly {
		rows += r.Replaced.RowsCopied
	}
	return CheckBalance(rows, r.Counts.Inserted-r.Counts.Deleted)
}

// CheckBalance fails if the files hold another number of new rows than was counted.
func CheckBalance(inFiles, counted int64) error {
	if inFiles == counted {
		return nil
	}
	return fmt.Errorf("nothing was loaded: the files written would change the table by %d rows, not by %d; %s",
		inFiles, counted, pleaseReport)
}

const pleaseReport = "this is a fault in lakemerge, please report it"

// Removed counts the stored files that go, and their bytes. One that only gets a deletion vector stays.
func (w *Written) Removed() (files, size int64) {
	r := w.Replaced
	return int64(len(r.Removed) - len(r.Readded)), output.TotalSize(r.Removed) - output.TotalSize(r.Readded)
}

// With returns the same files with more attachments.
func (w Written) With(more ...attachment.Attachment) *Written {
	w.Attachments = slices.Concat(w.Attachments, more)
	return &w
}

// cleanUpTime bounds what follows a commit or its failure, which goes on after a cancellation.
const cleanUpTime = time.Minute

// Land follows the commit.
func (w *Written) Land(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if w.claim != nil {
		limited, cancel := context.WithTimeout(ctx, cleanUpTime)
		defer cancel()
		_ = w.claim.Settle(limited) // beside a log, a marker does no harm
	}
	return w.Attachments.Land(ctx)
}

// Abort deletes what was written, unless the failure leaves it open whether the commit has landed.
func (w *Written) Abort(ctx context.Context, failure error, log *job.Log) {
	if errors.Is(failure, lake.ErrUnknownOutcome) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	err := errors.Join(w.files.Discard(ctx), w.Attachments.Abort(ctx))
	if err == nil && w.claim != nil {
		err = w.claim.Withdraw(ctx)
	}
	// Where writing was denied, deleting is too, and there is nothing to delete.
	if err != nil && !errors.Is(fault.Classify(failure), fault.ErrUsage) {
		log.Warn("%v", err)
	}
}
