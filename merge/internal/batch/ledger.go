package batch

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/storage"
)

// openLedger reads the record of loaded files as of a version. Only --reload may go on without one that is lost.
func openLedger(ctx context.Context, spec *job.Spec, snapshot *lake.Snapshot, log *job.Log) (*ledger.Ledger, error) {
	record, err := readLedger(ctx, spec.Location, snapshot)
	if errors.Is(err, ledger.ErrLost) && spec.Reload {
		log.Warn("the record of loaded files was lost, and starts again with this load")
		return ledger.Open(ctx, spec.Location, 0)
	}
	return record, err
}

func readLedger(ctx context.Context, location storage.Location, snapshot *lake.Snapshot) (*ledger.Ledger, error) {
	if snapshot == nil {
		return ledger.Open(ctx, location, 0)
	}
	head, state, err := snapshot.AppVersion(ctx, ledger.AppID)
	if err != nil {
		return nil, err
	}
	if state != lake.AppMayHaveExpired {
		return ledger.Open(ctx, location, head)
	}
	// Segments without a head were left by loads whose txn action is gone.
	folder := location.Join(ledger.Folder)
	for _, err := range folder.Store.List(ctx, folder.Path, storage.ListOptions{Recursive: true}) {
		if err != nil {
			return nil, err
		}
		return nil, fault.Usage("%w: it has expired under %s. Loading now could load every file a second time; "+
			"move the files that are loaded out of the sources, remove that property with alter --unset-property, "+
			"and run once with --reload", ledger.ErrLost, protocol.PropTxnRetention)
	}
	return ledger.Open(ctx, location, 0)
}
