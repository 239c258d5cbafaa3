package main

import (
	"context"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
)

func historyCommand() *command {
	var limit *int64
	return &command{
		name: "history", operands: []string{"TABLE"}, summary: "list the table's commits",
		about: "Lists a table's commits, newest first, as far as its log reaches.",
		examples: []example{
			{"See the last ten commits", "lake/orders --limit 10"},
			{"Get every commit's parameters and metrics", "s3://lake/orders --json"},
		},
		groups: []flagGroup{{"Flags", []flag{countFlag("limit", "show only this many commits", &limit)}}},
		run: func(ctx context.Context, inv *invocation, _ []string) error {
			snapshot, err := openSnapshot(ctx, inv.table, nil)
			if err != nil {
				return err
			}
			var entries []lake.HistoryEntry
			if limit == nil {
				entries, err = snapshot.History(ctx, 0)
			} else if *limit > 0 {
				entries, err = snapshot.History(ctx, int(min(*limit, math.MaxInt32)))
			}
			if err != nil {
				return merge.Classify(err)
			}
			inv.showHistory(snapshot.Version(), entries)
			return nil
		},
	}
}

type historyResult struct {
	Table   string       `json:"table"`
	Version int64        `json:"version"`
	Commits []commitInfo `json:"commits"`
	Error   *string      `json:"error"`
}

type commitInfo struct {
	Version      int64             `json:"version"`
	Timestamp    time.Time         `json:"timestamp"`
	Operation    string            `json:"operation"`
	Parameters   map[string]string `json:"parameters"`
	Metrics      map[string]string `json:"metrics"`
	Engine       string            `json:"engine"`
	UserMetadata string            `json:"user_metadata,omitempty"`
}

func (inv *invocation) showHistory(version int64, entries []lake.HistoryEntry) {
	commits := make([]commitInfo, len(entries))
	for i, e := range entries {
		commits[i] = commitInfo{e.Version, e.Time.UTC(), e.Info.Operation, map[string]string{}, map[string]string{}, e.Info.EngineInfo, e.Info.UserMetadata}
		maps.Copy(commits[i].Parameters, e.Info.Parameters)
		maps.Copy(commits[i].Metrics, e.Info.Metrics)
	}
	if inv.json {
		inv.answer(historyResult{Table: inv.table, Version: version, Commits: commits})
		return
	}
	rows := [][]string{{"version", "time", "operation", "rows", "engine"}}
	for _, c := range commits {
		rows = append(rows, []string{strconv.FormatInt(c.Version, 10), c.Timestamp.Format(time.RFC3339), c.Operation, rowMetrics(c.Metrics), c.Engine})
	}
	style := console.Bold
	for _, line := range console.Align(rows) {
		inv.stdout.Printf("%s\n", inv.stdout.Paint(style, line))
		style = console.Plain
	}
}

// rowMetrics says what a commit did to rows, from the metrics of Spark or delta-rs.
func rowMetrics(metrics map[string]string) string {
	var parts []string
	for _, names := range [][]string{
		{"inserted", "numTargetRowsInserted", "num_target_rows_inserted", "num_added_rows", "numOutputRows"},
		{"updated", "numTargetRowsUpdated", "num_target_rows_updated", "num_updated_rows", "numUpdatedRows"},
		{"deleted", "numTargetRowsDeleted", "num_target_rows_deleted", "num_deleted_rows", "numDeletedRows"},
	} {
		for _, name := range names[1:] {
			if n, err := strconv.ParseInt(metrics[name], 10, 64); err == nil {
				if n > 0 {
					parts = append(parts, console.Number(n)+" "+names[0])
				}
				break
			}
		}
	}
	return strings.Join(parts, ", ")
}
