package upkeep_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/testdata/heap"
)

func TestOptimizeHoldsLittleForAFinishedPartition(t *testing.T) {
	const partitions = 100
	var columns strings.Builder
	for i := range 30 {
		fmt.Fprintf(&columns, `,"c%d":1`, i)
	}
	f := onDisk(t, partitioned(merge.Job{}, "p"))
	for id := range 2 {
		var rows []string
		for p := range partitions {
			rows = append(rows, fmt.Sprintf(`"id":%d,"p":%d%s`, id, p, columns.String()))
		}
		f.append(rows...)
	}
	options, live := upkeep.OptimizeOptions{Options: f.options()}, map[string]int{}
	options.Progress = func(p merge.Progress) {
		if p.Done == 0 {
			live[p.Stage] = heap.Live()
		}
	}
	report, err := upkeep.Optimize(t.Context(), options)
	check(t, err)
	equal(t, "files", report.Files, upkeep.Turnover{Added: partitions, Removed: 2 * partitions})
	if each := (live["committing"] - live["compacting"]) / partitions; each <= 0 || each > 6<<10 {
		t.Errorf("a partition holds %d bytes", each)
	}
}
