package batch

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// clause matches a source's column in a merge's predicate, and what is asked of it.
var clause = regexp.MustCompile("source\\.`((?:[^`]|``)*)`(?: (IN) \\((.*)\\)$| (>=))?")

// keyingOf reads a merge's flags from its commit, since a ledger of format 1 lacks them.
func keyingOf(merge protocol.CommitInfo) (k ledger.Keying) {
	var predicates []string
	var matched []struct{ Predicate string }
	_ = json.Unmarshal([]byte(merge.Parameters["predicate"]), &predicates)
	_ = json.Unmarshal([]byte(merge.Parameters["matchedPredicates"]), &matched)
	for _, m := range matched {
		predicates = append(predicates, m.Predicate)
	}
	for _, predicate := range predicates {
		for _, found := range clause.FindAllStringSubmatch(predicate, -1) {
			switch name := strings.ReplaceAll(found[1], "``", "`"); {
			case found[2] != "":
				k.Marker = name
				_ = json.Unmarshal([]byte("["+found[3]+"]"), &k.Deletes)
			case found[4] != "":
				k.OrderBy = []string{name}
			default:
				k.Key = append(k.Key, name)
			}
		}
	}
	return k
}

// modeOf returns the first mode whose commits are like this one, or the zero Mode.
func (b *Batch) modeOf(commit protocol.CommitInfo) job.Mode {
	for _, mode := range b.Spec.Modes {
		if table.IsOurs(commit) && mode.Operation == commit.Operation {
			return mode
		}
	}
	return job.Mode{}
}

// lastLoad returns the zero commit if there is no load among the recent ones. After a restore
// the search goes on from the version that came back.
func (b *Batch) lastLoad(ctx context.Context) (protocol.CommitInfo, error) {
	const recent = 64
	isRestore := func(c protocol.CommitInfo) bool { return c.Operation == lake.RestoreOperation }
	matters := func(c protocol.CommitInfo) bool { return isRestore(c) || b.modeOf(c).ReadsRows() }
	snapshot := b.Table.Snapshot
	for from, left := snapshot.Version(), int64(recent); ; {
		version, commit, err := snapshot.FindCommit(ctx, from, max(from-left+1, 0), matters)
		if err != nil || !isRestore(commit) {
			return commit, err
		}
		if !table.IsOurs(commit) {
			if err := b.checkRestore(ctx, version, restoredBy(commit)); err != nil {
				return protocol.CommitInfo{}, err
			}
		}
		left -= from - version + 1
		from = min(restoredBy(commit), version-1)
	}
}

// restoredBy returns the version that a restore brought back, or -1 if it names only a time.
func restoredBy(restore protocol.CommitInfo) int64 {
	version, err := strconv.ParseInt(restore.Parameters["version"], 10, 64)
	if err != nil {
		return -1
	}
	return version
}

// checkRestore refuses to build on another engine's restore that has undone a load. That takes the rows
// back, and neither the ledger nor the remembered events.
func (b *Batch) checkRestore(ctx context.Context, version, restored int64) error {
	spec := b.Spec
	startsAfresh := b.HasWork && spec.TakesSnapshot() && !spec.IsOrdered()
	if spec.Reload || startsAfresh || !spec.Mode.ReadsRows() {
		return nil
	}
	remedy := "restore --version " + strconv.FormatInt(restored, 10)
	switch same, err := b.haveOneLedger(ctx, restored, version); {
	case errors.Is(err, lake.ErrNoVersion):
		remedy = "restore --version and the version that it brought back"
	case err != nil || same:
		return err
	}
	return fault.Usage("another engine restored the table in version %d, so files that count as loaded may no "+
		"longer be in it; take the record of them back too with %s, which also undoes any later commit, "+
		"or name the files to load and pass --reload", version, remedy)
}

func (b *Batch) haveOneLedger(ctx context.Context, earlier, later int64) (bool, error) {
	var heads [2]int64
	for i, version := range []int64{earlier, later} {
		snapshot, err := b.Table.Snapshot.Table().At(ctx, version)
		if err != nil {
			return false, err
		}
		heads[i] = snapshot.Apps()[ledger.AppID]
	}
	return heads[0] == heads[1], nil
}
