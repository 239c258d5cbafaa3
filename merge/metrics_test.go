package merge_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// A commit is what one file of the log says.
type commit struct {
	info    protocol.CommitInfo
	adds    []protocol.Add
	removes map[string]protocol.Remove
}

func commitName(version int64) string { return fmt.Sprintf("table/_delta_log/%020d.json", version) }

func (f *fixture) commitAt(version int64) commit {
	f.t.Helper()
	c := commit{removes: map[string]protocol.Remove{}}
	for line := range strings.Lines(f.read(commitName(version))) {
		var action struct {
			CommitInfo *protocol.CommitInfo
			Add        *protocol.Add
			Remove     *protocol.Remove
		}
		check(f.t, json.Unmarshal([]byte(line), &action))
		switch {
		case action.CommitInfo != nil:
			c.info = *action.CommitInfo
		case action.Add != nil:
			c.adds = append(c.adds, *action.Add)
		case action.Remove != nil:
			c.removes[action.Remove.Path] = *action.Remove
		}
	}
	return c
}

// wantTrueMetrics checks a load's report and metrics against the actions of its commit.
func (f *fixture) wantTrueMetrics(report *merge.Report) {
	f.t.Helper()
	c := f.commitAt(*report.Version)
	var files, bytes, rows, vectors int64
	for _, add := range c.adds {
		equal(f.t, "dataChange", add.DataChange, true)
		if _, again := c.removes[add.Path]; again {
			vectors++
			continue
		}
		count, _ := add.NumRecords()
		files, bytes, rows = files+1, bytes+add.Size, rows+count
	}
	removed, r := int64(len(c.removes))-vectors, report.Rows
	equal(f.t, "files added and removed", [2]int{report.Files.Added, report.Files.Removed}, [2]int{int(files), int(removed)})
	want := map[string]int64{"numOutputRows": rows, "numFiles": files, "numOutputBytes": bytes}
	if c.info.Operation == "MERGE" {
		want = map[string]int64{
			"numOutputRows": rows, "numTargetFilesAdded": files, "numTargetBytesAdded": bytes, "numTargetFilesRemoved": removed,
			"numTargetRowsInserted": r.Inserted, "numTargetRowsUpdated": r.Updated, "numTargetRowsDeleted": r.Deleted,
			"numTargetRowsCopied": rows - r.Inserted - r.Updated, "numTargetDeletionVectorsAdded": vectors,
		}
	}
	for name, value := range want {
		equal(f.t, name, c.info.Metrics[name], strconv.FormatInt(value, 10))
	}
}
