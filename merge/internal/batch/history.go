package batch

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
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

// lastLoadOrRestore returns the zero entry if there is none among the recent commits. A restore is another engine's:
// our own takes the ledger back too, so the search goes on from the version that it restored.
func (b *Batch) lastLoadOrRestore(ctx context.Context) (lake.HistoryEntry, error) {
	latest := b.Table.Snapshot.Version()
	for _, limit := range []int{1, 8, 64} {
		history, err := b.Table.Snapshot.History(ctx, limit)
		if err != nil {
			return lake.HistoryEntry{}, err
		}
		for _, commit := range history {
			restores := commit.Info.Operation == lake.RestoreOperation
			switch {
			case commit.Version > latest:
			case restores && table.IsOurs(commit.Info):
				if latest, err = strconv.ParseInt(commit.Info.Parameters["version"], 10, 64); err != nil {
					latest = -1
				}
			case restores || b.modeOf(commit.Info).ReadsRows():
				return commit, nil
			}
		}
		if len(history) < limit {
			break
		}
	}
	return lake.HistoryEntry{}, nil
}
