package upkeep

import (
	"context"
	"errors"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/register"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// RestoreOptions describe a call of [Restore].
type RestoreOptions struct {
	Options
	// Version is the one to go back to.
	Version int64
	// UserMetadata and Catalog are as in merge.Job.
	UserMetadata, Catalog string
}

// RestoreReport says what [Restore] did, or would do.
type RestoreReport struct {
	Report
	RestoredVersion int64 `json:"restored_version"`
	// Files and Bytes count a file whose deletion vector changes as both added and removed.
	Files Turnover `json:"files"`
	Bytes Turnover `json:"bytes"`
	// Metadata says that the schema or a property goes back, and Record that the record of loaded
	// files does.
	Metadata bool `json:"metadata"`
	Record   bool `json:"record"`
	// Sources are the URIs whose last loaded content is out of the table. It comes back only if a
	// load still finds it.
	Sources []string `json:"sources"`
	// Catalog is as in merge.Report.
	Catalog *merge.CatalogEntry `json:"catalog,omitempty"`
}

// Restore gives the table the rows, schema and properties of an earlier version, in one new commit.
// The record of loaded files and the remembered deletes go back with them, so that the next load takes the undone files
// again. It copies no data.
func Restore(ctx context.Context, options RestoreOptions) (*RestoreReport, error) {
	report := &RestoreReport{RestoredVersion: options.Version, Sources: []string{}}
	r := restorer{newRun(options.Options, &report.Report), report, options.UserMetadata, new(protocol.Metadata)}
	err := r.end(r.restore(ctx, options.Catalog))
	if err != nil && !errors.Is(err, lake.ErrStaleManifests) && report.Catalog == nil {
		*report = RestoreReport{
			Report:          report.Report,
			RestoredVersion: options.Version,
			Sources:         []string{},
		}
		if !errors.Is(err, lake.ErrUnknownOutcome) {
			report.Warnings = []string{} // they describe what the restore would have done
		}
	}
	return report, err
}

type restorer struct {
	*run
	result       *RestoreReport
	userMetadata string
	// planned receives the metadata that a dry run would restore.
	planned *protocol.Metadata
}

// restore keeps the entry in a catalog right, if one is named.
func (r restorer) restore(ctx context.Context, catalog string) error {
	if catalog == "" || r.Table == "" {
		return r.retryOnConflict(ctx, r.attempt)
	}
	location, err := r.Resolve(ctx, r.Table)
	if err != nil {
		return err
	}
	registrar, err := register.Open(ctx, catalog, location, r.Resolve)
	if err != nil {
		return err
	}
	if err := r.retryOnConflict(ctx, r.attempt); err != nil {
		return err
	}
	var status register.Status
	switch {
	case r.DryRun:
		status, err = registrar.Compare(*r.planned)
	case r.report.Status == StatusRestored:
		status, err = registrar.Sync(ctx, r.report.Version)
	default:
		status, err = registrar.Sync(ctx, nil)
	}
	r.result.Catalog = &merge.CatalogEntry{Name: registrar.Name.String(), Status: merge.EntryStatus(status)}
	return err
}

func (r restorer) attempt(ctx context.Context, now *lake.Snapshot) error {
	r.begin("comparing versions", 0)
	r.result.Sources = []string{}
	earlier, err := now.Table().At(ctx, r.result.RestoredVersion)
	if err != nil {
		return err
	}
	*r.planned = earlier.Metadata()
	if earlier.Version() > now.Version() {
		return lake.ErrConflict // it was committed between the two reads of the log
	}
	if err := lake.CheckManifests(ctx, now.Protocol(), earlier.Metadata(), earlier); err != nil {
		return err
	}
	apps, err := r.appsOf(ctx, now, earlier)
	if err != nil {
		return err
	}
	// This comes last, because it looks for the files, which another engine's vacuum may take at
	// any time.
	restore, err := now.BeginRestore(ctx, earlier)
	if err != nil {
		return err
	}
	r.result.Files, r.result.Bytes = turnover(restore.Added, restore.Removed)
	_, r.result.Record = apps[ledger.AppID]
	r.result.Metadata = restore.ChangesMetadata
	if len(restore.Added)+len(restore.Removed)+len(apps) == 0 && !restore.ChangesMetadata {
		// Loads stop after another engine's restore to a time, until a commit names the version.
		if isAwaited, err := followsForeignRestore(ctx, now, earlier); err != nil || !isAwaited {
			return err
		}
	}
	r.warnOfSafeguards(now.Metadata().Configuration, earlier.Metadata().Configuration)
	r.warnOfBatches(now, earlier)
	if len(restore.Removed) > 0 {
		r.warnOfApplications(now.Apps(), earlier.Apps())
	}
	if r.DryRun {
		r.report.Status = merge.StatusPlanned
		return nil
	}
	for id, version := range apps {
		restore.Txn.SetAppVersion(id, version)
	}
	restore.Txn.UserMetadata = r.userMetadata
	// Any concurrent commit may have advanced the ledger or a review.
	restore.Txn.OnRebase = func(context.Context, *lake.Snapshot) error { return lake.ErrConflict }
	r.begin("committing", 0)
	committed, err := restore.Txn.Commit(ctx)
	if err != nil {
		return err
	}
	r.report.Status = StatusRestored
	r.recordCommit(committed)
	return nil
}

// followsForeignRestore reports whether the last restore since a version is another engine's.
func followsForeignRestore(ctx context.Context, now, earlier *lake.Snapshot) (bool, error) {
	isRestore := func(c protocol.CommitInfo) bool { return c.Operation == lake.RestoreOperation }
	version, commit, err := now.FindCommit(ctx, now.Version(), earlier.Version()+1, isRestore)
	return version >= 0 && !table.IsOurs(commit), err
}

// appsOf returns the txn actions that must go back. Those of other applications, and the count of
// staged batches, stay: they stand for things outside the table, which a restore does not undo.
func (r restorer) appsOf(ctx context.Context, now, earlier *lake.Snapshot) (map[string]int64, error) {
	apps, then := map[string]int64{}, earlier.Apps()
	for id, version := range now.Apps() {
		if strings.HasPrefix(id, review.AppID("")) && then[id] != version {
			apps[id] = then[id]
		}
	}
	if err := r.restoreDeletes(ctx, apps, now, earlier); err != nil {
		return nil, err
	}
	head, state, err := earlier.AppVersion(ctx, ledger.AppID)
	if err != nil {
		return nil, err
	}
	if state == lake.AppMayHaveExpired {
		r.warn(
			"the record of loaded files of version %d has expired under %s, "+
				"so the undone files still count as loaded; "+
				"name them and pass --reload to load them again",
			earlier.Version(), protocol.PropTxnRetention)
		return apps, nil
	}
	present, state, err := now.AppVersion(ctx, ledger.AppID)
	if err != nil || present == head && state != lake.AppMayHaveExpired {
		return apps, err
	}
	apps[ledger.AppID] = head
	// The rows matter more. A load then stops at the lost record, as it would have at that version.
	record, err := ledger.Open(ctx, now.Table().Location(), head)
	if errors.Is(err, ledger.ErrLost) {
		r.warn("loads will stop after this restore: %v", err)
		return apps, nil
	}
	if err != nil {
		return nil, err
	}
	presentRecord, err := ledger.Open(ctx, now.Table().Location(), present)
	if errors.Is(err, ledger.ErrLost) {
		return apps, nil // nothing tells which sources go
	}
	if err == nil {
		r.result.Sources, err = presentRecord.LoadedSince(record)
	}
	return apps, err
}

// restoreDeletes takes the remembered deletes back, or those that are undone would keep their rows out.
func (r restorer) restoreDeletes(ctx context.Context, apps map[string]int64, now, earlier *lake.Snapshot) error {
	head, _, err := earlier.AppVersion(ctx, remembered.AppID)
	if err != nil {
		return err
	}
	present, _, err := now.AppVersion(ctx, remembered.AppID)
	if err != nil || present == head {
		return err
	}
	apps[remembered.AppID] = head
	if head == 0 {
		return nil
	}
	_, err = remembered.Needs(ctx, now.Table().Location(), head)
	if errors.Is(err, remembered.ErrLost) {
		r.warn("loads with --order-by will stop after this restore: %v", err)
		return nil
	}
	return err
}

func turnover(added, removed []protocol.Add) (files, bytes Turnover) {
	files = Turnover{int64(len(added)), int64(len(removed))}
	bytes = Turnover{output.TotalSize(added), output.TotalSize(removed)}
	return files, bytes
}
