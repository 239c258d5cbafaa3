package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// doubt warns of a load that is allowed, and may still not be what was meant.
func (a *attempt) doubt(format string, args ...any) {
	a.warn(format, args...)
	a.lastDoubt = len(a.report.Warnings)
}

// offerUndo adds the way back to the last doubt, now that the load's version is known.
func (a *attempt) offerUndo(committed *lake.Snapshot) {
	if a.lastDoubt > 0 && a.snapshot != nil && a.Mode != ModeStage && protocol.CheckChange(a.protocol, a.metadata) == nil {
		a.report.Warnings[a.lastDoubt-1] += fmt.Sprintf(". To load it another way, first go back with restore --version %d", committed.Version()-1)
	}
}

func (a *attempt) warnOfChangedFile(name string) {
	const changed = "%q has changed since it was loaded, and is loaded again"
	switch {
	case a.Mode == ModeAppend:
		a.doubt(changed+"; its earlier rows stay, where --key or --mode overwrite-partitions would replace them", name)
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
	case skips && last.Info.Operation == lake.RestoreOperation && !isOurs(last.Info): // it takes rows away, and leaves the record as it is
		a.warn("another engine restored the table in version %d, so files that count as loaded may no longer be in it; "+
			"name those and pass --reload to load them again", last.Version)
	case appendsByDefault && last.Info.Operation == operationMerge:
		a.doubt("the load of version %d merged by key and this one appends, so a key may occur twice; pass --key, or --mode append if that is meant", last.Version)
	}
	return err
}

// lastLoadOrRestore returns the zero entry if there is none among the recent commits.
func (a *attempt) lastLoadOrRestore(ctx context.Context) (lake.HistoryEntry, error) {
	for _, limit := range []int{1, 8, 64} {
		history, err := a.snapshot.History(ctx, limit)
		if err != nil {
			return lake.HistoryEntry{}, err
		}
		for _, commit := range history {
			if commit.Info.Operation == lake.RestoreOperation || isOurs(commit.Info) && slices.Contains(loadOperations, commit.Info.Operation) {
				return commit, nil
			}
		}
		if len(history) < limit {
			break
		}
	}
	return lake.HistoryEntry{}, nil
}
