package merge_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/mergetest"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

const (
	paddedFiles = 40
	padding     = 100 << 10
	// paddedMemory has room for the statistics of a few of those files.
	paddedMemory = 64 << 20
)

// withLongStatistics returns a table whose files each have the ids n and n+paddedFiles, and
// together the statistics of thousands. A checkpoint holds them.
func withLongStatistics(t *testing.T, properties ...string) *fixture {
	var rows []string
	for id := range 2 * paddedFiles {
		rows = append(rows, fmt.Sprintf("%d, %d", id, id%paddedFiles))
	}
	job := merge.Job{PartitionBy: []string{"p"}, Properties: switchedOn(properties...)}
	f := loaded(t, job, "id long, p long", rows...)
	f.Edit(mergetest.CommitName(0), `"stats":"{`, `"stats":"{\"more\":\"`+strings.Repeat("x", padding)+`\",`)
	check(t, f.Snapshot().Checkpoint(t.Context()))
	return f
}

func (f *fixture) wantWholeStatistics(tightBounds string) {
	f.T.Helper()
	adds := f.Adds()
	equal(f.T, "files", len(adds), paddedFiles)
	for _, add := range adds {
		var members map[string]json.RawMessage
		check(f.T, json.Unmarshal([]byte(add.Stats), &members))
		equal(f.T, "rows", string(members["numRecords"]), "2")
		equal(f.T, "least id", gjson.Get(add.Stats, "minValues.id").Raw, add.PartitionValues["p"])
		equal(f.T, "unknown member", len(members["more"]), padding+len(`""`))
		equal(f.T, "tightBounds", string(members["tightBounds"]), tightBounds)
	}
}

func TestAJobDoesNotHoldTheStatisticsOfAllFiles(t *testing.T) {
	f := withLongStatistics(t)
	f.put("in/b.parquet", "id long, p long", "1, 1")
	job := inMode(merge.ModeOverwrite, "in/b.parquet")
	job.Memory = paddedMemory
	before, held := heap.Live(), 0
	job.Progress = func(p merge.Progress) {
		if p.Stage == "committing" {
			held = heap.Live() - before
		}
	}
	report, err := f.try(job)
	check(t, err)
	equal(t, "deleted", report.Rows.Deleted, 2*paddedFiles)
	f.wantRows("1,1")
	if held == 0 || held > paddedFiles*padding/2 {
		t.Errorf("the load holds %d bytes as it commits", held)
	}
}

func TestFilesThatAreAddedAgainKeepTheirStatistics(t *testing.T) {
	t.Run("deletion vectors", func(t *testing.T) {
		f := withLongStatistics(t, protocol.PropDeletionVectors)
		report, err := f.tryDelete(merge.Deletion{Where: fmt.Sprint("id < ", paddedFiles), Memory: paddedMemory})
		check(t, err)
		equal(t, "deleted", report.Rows.Deleted, paddedFiles)
		f.wantWholeStatistics("false")
	})
	t.Run("row ids", func(t *testing.T) {
		f := withLongStatistics(t)
		_, err := f.tryAlter(merge.Alteration{Properties: switchedOn("delta.enableRowTracking"), Memory: paddedMemory})
		check(t, err)
		equal(t, "tracked rows", len(f.TrackedRows()), 2*paddedFiles)
		f.wantWholeStatistics("")
	})
}

func TestClusteringCopiesOnlyTheFilesThatLackStatistics(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.put("in/b.parquet", "id long, late long", "2, 3")
	f.load(merge.Job{})
	f.Edit(mergetest.CommitName(1), `"stats":"{`, `"stats":"{\"more\":\"`+strings.Repeat("x", paddedFiles*padding)+`\",`)
	alteration := clusteredBy("late")
	alteration.Memory = paddedMemory // which cannot hold those statistics
	equal(t, "files rewritten", f.alter(alteration).Files.Removed, 1)
	f.wantClustering(1)
}
