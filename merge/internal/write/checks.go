package write

import (
	"context"
	"sync"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/logstore"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/storage"
)

// startChecks checks in the background that the table may be written, since each check is a round trip.
// The mode may read meanwhile, but makes no data file before the answer, and a failure stops it.
// The caller must call the function that it returns, which waits for the outcome.
func (w *Writer) startChecks(ctx context.Context, stop context.CancelCauseFunc) func() error {
	target := w.Plan.Target
	w.Out.Ready = sync.OnceValue(func() error { return w.claimTable(ctx) })
	checked := sync.OnceValue(func() error {
		err := w.Out.Ready()
		if store, ok := target.Location.Store.(storage.ConditionChecker); ok && err == nil && !target.DryRun {
			err = store.CheckConditions(ctx, target.Location.Join(ledger.Folder).Path)
		}
		if err != nil {
			stop(err)
		}
		return err
	})
	go func() { _ = checked() }()
	return checked
}

func (w *Writer) claimTable(ctx context.Context) (err error) {
	p := w.Plan
	if err := logstore.Check(ctx, p.Target.Location, p.Metadata.Configuration); err != nil {
		return err
	}
	if err := lake.CheckManifests(ctx, p.Protocol, p.Metadata, p.Base.Snapshot); err != nil {
		return err
	}
	if p.Base.Exists() && p.Metadata.HasManifests() {
		return table.CheckRoomForManifests(ctx, p.Base.Snapshot, p.Target.Budget)
	}
	if !p.Base.Exists() && !p.Target.DryRun {
		w.Result.claim, err = lake.Open(p.Target.Location).Claim(ctx)
	}
	return err
}
