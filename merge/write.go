package merge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// A writing is the part of an attempt that makes files, all of which are committed or deleted.
type writing struct {
	*attempt
	out      *output.Table
	store    *spill.Store
	pen      *quarantine.Pen
	rewriter *rewrite.Rewriter
	txn      *lake.Txn
	// changes is nil unless the commit needs change files.
	changes *output.Changes

	counts      upsert.Counts
	replaced    rewrite.Result
	adds        []protocol.Add
	changeFiles []protocol.ChangeFile
}

func (a *attempt) write(ctx context.Context) (err error) {
	w := a.newWriting()
	defer w.store.Close()
	defer w.pen.Close()
	if a.planOnly {
		if err = w.writeFiles(ctx); err == nil {
			w.reportCounts(StatusPlanned)
		}
		return err
	}
	var claim *lake.Claim
	if a.snapshot == nil {
		if claim, err = a.table.Claim(ctx); err != nil {
			return err
		}
	}
	if err = w.writeFiles(ctx); err == nil {
		err = w.commit(ctx)
	}
	w.cleanUp(ctx, claim, err)
	return err
}

func (a *attempt) newWriting() *writing {
	config := output.Config{
		Location: a.location, Schema: a.stored, Hidden: len(a.stored.Fields) - len(a.schema.Fields),
		StorePartitions: a.protocol.Has(protocol.FeatureMaterializePartitions), PartitionColumns: a.metadata.PartitionColumns, Properties: a.metadata.Configuration,
		TargetFileSize: a.TargetFileSize, EmptyAsNull: a.EmptyPartitionAsNull, Budget: a.budget,
	}
	if a.planOnly {
		config.Location.Store = output.Nowhere(config.Location.Store)
	}
	w := &writing{
		attempt: a, out: output.NewTable(config), store: spill.NewStore(a.budget.Buffered(), a.TempDir),
		pen: &quarantine.Pen{Folder: a.quarantine, Table: a.location.String(), Limit: a.Text.MaxBadRows, TempDir: a.TempDir},
	}
	w.rewriter = &rewrite.Rewriter{
		Table: w.out, Widened: a.rewrites, CountOnly: a.planOnly && !a.rewriteMayFail, Progress: a.progress.add,
		UseVectors: a.protocol.Enabled(protocol.FeatureDeletionVectors, a.metadata.Configuration),
	}
	if a.snapshot == nil {
		w.txn = a.table.Create(a.protocol, a.metadata)
		return w
	}
	w.txn = a.snapshot.Begin()
	w.txn.SetProtocol(a.protocol)
	w.txn.SetMetadata(a.metadata)
	w.rewriter.Projection = a.snapshot.Project(a.stored)
	w.txn.RowsPreserved = config.Hidden > 0
	w.rewriter.Projection.Convert, w.rewriter.Projection.ReadAhead = convertStored, a.budget.ReadAhead()
	return w
}

// convertStored also takes the one step outside the lattice, from long to double, which it checks value by value.
func convertStored(dst *column.Vector, to protocol.Type, src *column.Vector, from protocol.Type) error {
	if from.Kind == protocol.Long && to.Kind == protocol.Double {
		return conform.Cast(dst, to, src, from)
	}
	return column.Widen(dst, to, src, from)
}

func (w *writing) writeFiles(ctx context.Context) (err error) {
	if w.Mode == ModeMerge {
		err = w.mergeRows(ctx)
	} else {
		err = w.appendRows(ctx)
	}
	w.changeFiles, err = w.changes.Close(ctx, err)
	if w.replaced, err = w.rewriter.Finish(ctx, err); err != nil {
		return w.refuseStoredValue(err)
	}
	if w.adds, err = w.out.Wait(); err != nil {
		return err
	}
	return w.checkBalance()
}

func (w *writing) hasChangeFeed() bool {
	return w.snapshot != nil && w.metadata.Configuration.IsTrue(protocol.PropChangeDataFeed)
}

func (w *writing) startChanges() *output.Changes {
	w.changes = w.out.NewChanges(w.store)
	return w.changes
}

// rejecter returns where a source's bad rows go, or nil if they fail the load.
func (w *writing) rejecter(o *source.Open) func(text.BadRow) error {
	if w.quarantine.Store == nil {
		return nil
	}
	return func(row text.BadRow) error { return w.pen.Add(o.File, row) }
}

// tableFiles lists the table's files: those that match, and the others if a widening needs them too.
func (w *writing) tableFiles(ctx context.Context, matches func(protocol.Add) bool) (matching, others []protocol.Add, err error) {
	if w.snapshot == nil {
		return nil, nil, nil
	}
	for add, err := range w.snapshot.Files(ctx) {
		switch {
		case err != nil:
			return nil, nil, err
		case matches(add):
			matching = append(matching, add)
		case len(w.rewrites) > 0:
			others = append(others, add)
		}
	}
	return matching, others, nil
}

// widen rewrites the files in which no row changes.
func (w *writing) widen(ctx context.Context, files []protocol.Add) error {
	if len(w.rewrites) == 0 {
		return nil
	}
	w.txn.ReadAll()
	w.progress.begin("widening files", totalSize(files))
	return w.rewriter.Widen(ctx, files)
}

func totalSize(files []protocol.Add) (total int64) {
	for _, add := range files {
		total += add.Size
	}
	return total
}

// checkBalance proves, from the row counts of the files themselves, that no row was lost or doubled.
func (w *writing) checkBalance() error {
	change := w.replaced.RowsReadded - w.replaced.RowsRemoved
	for _, add := range w.adds {
		rows, _ := add.NumRecords()
		change += rows
	}
	if w.rewriter.CountOnly {
		change += w.replaced.RowsCopied
	}
	if want := w.counts.Inserted - w.counts.Deleted; change != want {
		return fmt.Errorf("nothing was loaded: the files written would change the table by %d rows, not by %d; this is a fault in lakemerge, please report it", change, want)
	}
	return nil
}

// cleanUp deletes what a failed attempt wrote, unless its commit may have landed.
func (w *writing) cleanUp(ctx context.Context, claim *lake.Claim, failure error) {
	if errors.Is(failure, lake.ErrUnknownOutcome) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if failure == nil {
		if claim != nil {
			_ = claim.Settle(ctx) // beside a log, a marker does no harm
		}
		return
	}
	err := w.out.Discard(ctx)
	if err == nil && claim != nil {
		err = claim.Withdraw(ctx)
	}
	// Where writing was denied, deleting is too, and there is nothing to delete.
	if err != nil && !errors.Is(Classify(failure), ErrUsage) {
		w.warn("%v", err)
	}
}
