package merge_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// A commit is what one file of the log says.
type commit struct {
	info    protocol.CommitInfo
	adds    []protocol.Add
	changes []protocol.Add
	removes map[string]protocol.Remove
}

func (f *fixture) commitAt(version int64) commit {
	f.T.Helper()
	c := commit{removes: map[string]protocol.Remove{}}
	for line := range strings.Lines(f.Read(commitName(version))) {
		var action struct {
			CommitInfo *protocol.CommitInfo
			Add, CDC   *protocol.Add
			Remove     *protocol.Remove
		}
		check(f.T, json.Unmarshal([]byte(line), &action))
		switch {
		case action.CommitInfo != nil:
			c.info = *action.CommitInfo
		case action.Add != nil:
			c.adds = append(c.adds, *action.Add)
		case action.CDC != nil:
			c.changes = append(c.changes, *action.CDC)
		case action.Remove != nil:
			c.removes[action.Remove.Path] = *action.Remove
		}
	}
	return c
}

func changesRows(r *merge.Report) bool { return r.Rows.Inserted+r.Rows.Updated+r.Rows.Deleted > 0 }

// wantTrueMetrics checks a load's report and metrics against the actions of its commit.
func (f *fixture) wantTrueMetrics(report *merge.Report) {
	f.T.Helper()
	c := f.commitAt(*report.Version)
	var files, bytes, rows, vectors int64
	for _, add := range c.adds {
		if changesRows(report) {
			equal(f.T, "dataChange", add.DataChange, true)
		}
		if _, again := c.removes[add.Path]; again {
			vectors++
			continue
		}
		count, _ := add.NumRecords()
		files, bytes, rows = files+1, bytes+add.Size, rows+count
	}
	removed, r := int64(len(c.removes))-vectors, report.Rows
	equal(f.T, "files added and removed", [2]int{report.Files.Added, report.Files.Removed}, [2]int{int(files), int(removed)})
	want := map[string]int64{"numOutputRows": rows, "numFiles": files, "numOutputBytes": bytes}
	if c.info.Operation == "MERGE" {
		want = map[string]int64{
			"numOutputRows": rows, "numTargetFilesAdded": files, "numTargetBytesAdded": bytes, "numTargetFilesRemoved": removed,
			"numTargetRowsInserted": r.Inserted, "numTargetRowsUpdated": r.Updated, "numTargetRowsDeleted": r.Deleted,
			"numTargetRowsCopied": rows - r.Inserted - r.Updated, "numTargetDeletionVectorsAdded": vectors,
		}
	}
	for name, value := range want {
		equal(f.T, name, c.info.Metrics[name], strconv.FormatInt(value, 10))
	}
}

// wantChangeFeed checks that what a reader of the change feed sees of a load is its real changes and no more.
func (f *fixture) wantChangeFeed(report *merge.Report, before, after []string) {
	f.T.Helper()
	c, schema := f.commitAt(*report.Version), f.Snapshot().Schema()
	schema.Fields = append(schema.Fields, parseColumns("_change_type string").Fields...)
	files := c.changes
	if files == nil { // the reader then takes each added file's rows as inserted, and each removed one's as deleted
		files = slices.DeleteFunc(c.adds, func(add protocol.Add) bool { return !add.DataChange })
		for _, remove := range c.removes {
			equal(f.T, "dataChange of a removal without change files", remove.DataChange, false)
		}
	}
	rows := map[any][]string{}
	for _, file := range files {
		for _, row := range f.readFile(file, schema) {
			kind := cmp.Or(row["_change_type"], "insert")
			delete(row, "_change_type")
			rows[kind] = append(rows[kind], jsonOf(withPartitionValues(row, file, schema)))
		}
	}
	r := report.Rows
	for kind, want := range map[string]int64{"insert": r.Inserted, "delete": r.Deleted, "update_preimage": r.Updated, "update_postimage": r.Updated} {
		equal(f.T, kind+" rows in the change feed", int64(len(rows[kind])), want)
	}
	sameLines(f.T, "rows before and gained, against rows after and lost",
		slices.Concat(before, rows["insert"], rows["update_postimage"]), slices.Concat(after, rows["delete"], rows["update_preimage"]))
}

// wantDataChange checks what the last commit's file actions say of themselves.
func (f *fixture) wantDataChange(want bool) {
	f.T.Helper()
	actions := 0
	for line := range strings.Lines(f.Read(commitName(f.Snapshot().Version()))) {
		if strings.HasPrefix(line, `{"add"`) || strings.HasPrefix(line, `{"remove"`) {
			actions++
			equal(f.T, "dataChange", strings.Contains(line, `"dataChange":true`), want)
		}
	}
	equal(f.T, "has file actions", actions > 0, true)
}
