package merge

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// doubt warns of a load that is allowed, and may still not be what was meant.
func (a *attempt) doubt(format string, args ...any) {
	a.warn(format, args...)
	a.lastDoubt = len(a.report.Warnings)
}

// offerUndo adds the way back to the last doubt, if the load has been committed.
func (a *attempt) offerUndo() {
	if a.lastDoubt > 0 && a.report.Status == StatusLoaded && a.snapshot != nil && a.Mode != ModeStage && protocol.CheckChange(a.protocol, a.metadata) == nil {
		a.report.Warnings[a.lastDoubt-1] += fmt.Sprintf(". To load it another way, first go back with restore --version %d", *a.report.Version-1)
	}
}

func (a *attempt) warnOfChangedFile(name string) {
	const changed = "%q has changed since it was loaded, and is loaded again"
	switch {
	case a.Mode == ModeAppend:
		a.doubt(changed+"; its earlier rows stay, where --key would replace those whose key comes again", name)
	case !a.takesSnapshot() && a.Mode != ModeOverwritePartitions:
		a.warn(changed, name)
	}
}

// warnOfStrangers looks for files that may belong to another table.
func (a *attempt) warnOfStrangers() {
	names := a.sources.Strangers()
	if len(names) == 0 || a.snapshot == nil || a.Mode == ModeRecreate {
		return
	}
	a.doubt("%q%s has none of the table's columns; check that it belongs here, and has its header", names[0], andMore(len(names)-1))
}

// warnOfPast compares the job with what was last done to the table.
func (a *attempt) warnOfPast(ctx context.Context, anyNew bool) error {
	skips, appendsByDefault := a.report.Files.Skipped > 0, anyNew && a.Mode == ModeAppend && a.given.Mode == "" && !a.record.IsEmpty()
	if !skips && !appendsByDefault {
		return nil
	}
	last, err := a.lastLoadOrRestore(ctx)
	switch {
	case skips && last.Info.Operation == lake.RestoreOperation: // it takes rows away, and leaves the record as it is
		a.warn("another engine restored the table in version %d, so files that count as loaded may no longer be in it; "+
			"name those and pass --reload to load them again", last.Version)
	case appendsByDefault && last.Info.Operation == operationMerge:
		a.doubt("the load of version %d merged by key and this one appends, so a key may occur twice; pass --key, or --mode append if that is meant", last.Version)
	}
	return err
}

// lastLoadOrRestore returns the zero entry if there is none among the recent commits. A restore is another engine's:
// our own takes the record back too, so the search goes on from the version that it restored.
func (a *attempt) lastLoadOrRestore(ctx context.Context) (lake.HistoryEntry, error) {
	latest := a.snapshot.Version()
	for _, limit := range []int{1, 8, 64} {
		history, err := a.snapshot.History(ctx, limit)
		if err != nil {
			return lake.HistoryEntry{}, err
		}
		for _, commit := range history {
			switch restores := commit.Info.Operation == lake.RestoreOperation; {
			case commit.Version > latest:
			case restores && isOurs(commit.Info):
				if latest, err = strconv.ParseInt(commit.Info.Parameters["version"], 10, 64); err != nil {
					latest = -1
				}
			case restores || isOurs(commit.Info) && slices.Contains(loadOperations, commit.Info.Operation):
				return commit, nil
			}
		}
		if len(history) < limit {
			break
		}
	}
	return lake.HistoryEntry{}, nil
}
