package merge

import (
	"cmp"
	"context"

	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/register"
)

// A CatalogEntry says what became of the table's entry in Job.Catalog.
type CatalogEntry struct {
	Name   string      `json:"name"`
	Status EntryStatus `json:"status"`
}

// EntryStatus is what a job did about an entry.
type EntryStatus string

// The statuses of an entry.
const (
	EntryCreated   EntryStatus = "created"
	EntryUpdated   EntryStatus = "updated"
	EntryUnchanged EntryStatus = "unchanged"
	EntryFailed    EntryStatus = "failed"
	// EntryMissing and EntryStale are what a dry run gives where a job would create or update it.
	EntryMissing EntryStatus = "missing"
	EntryStale   EntryStatus = "stale"
)

// ErrStaleCatalog marks a failure to write the entry after the commit. The next run writes it.
var ErrStaleCatalog = register.ErrAfterCommit

// openCatalog returns nil for a target that names none.
func openCatalog(ctx context.Context, target job.Target) (*register.Registrar, error) {
	if target.Catalog == "" {
		return nil, nil
	}
	return register.Open(ctx, target.Catalog, target.Location, target.Resolve)
}

// register also follows a run with nothing new, since the one before may have died after its commit.
func (a *attempt) register(ctx context.Context, target job.Target, registrar *register.Registrar, r *Report) error {
	metadata := cmp.Or(r.After, r.Before)
	if registrar == nil || metadata == nil || r.Version == nil && !target.DryRun {
		return nil
	}
	var status register.Status
	var err error
	switch {
	case target.DryRun:
		status, err = registrar.Compare(*metadata)
	case a.outcome != nil || a.recorded != nil:
		status, err = registrar.Sync(ctx, r.Version)
	default:
		status, err = registrar.Sync(ctx, nil)
	}
	r.Catalog = &CatalogEntry{registrar.Name.String(), EntryStatus(status)}
	return err
}
