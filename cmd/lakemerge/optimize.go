package main

import (
	"context"
	"fmt"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

func optimizeCommand() *command {
	var job merge.Job
	cmd := &command{
		name: "optimize", summary: "join small data files, and purge deletion vectors",
		about: `Replaces each partition's files of under half the target size, and those with
deletion vectors, by full files, in one commit that changes no row. Large row
groups are copied as they are stored. The old files stay until a vacuum.`,
		examples: []example{
			{"Compact a table", "lake/orders"},
			{"See what larger files would take", "s3://lake/orders --target-file-size 1GiB --dry-run"},
		},
		groups: []flagGroup{{"Flags", jobFlags(&job, "target-file-size", "memory", "temp-dir")}},
	}
	blank := func(common upkeep.Report) any { return upkeep.OptimizeReport{Report: common} }
	return withUpkeep(cmd, blank, func(ctx context.Context, options upkeep.Options) (upkeepResult, error) {
		r, err := upkeep.Optimize(ctx, upkeep.OptimizeOptions{
			Options: options, TargetFileSize: job.TargetFileSize, Memory: limitMemory(job.Memory), TempDir: job.TempDir,
		})
		return upkeepResult{r, &r.Report, optimizeSummary(r)}, err
	})
}

func optimizeSummary(r *upkeep.OptimizeReport) string {
	if r.Status == merge.StatusUnchanged {
		return "Nothing to compact. "
	}
	text := fmt.Sprintf("%s %s by %s%s", didOrWould(r.Report, "Replaced", "replace"), filesText(r.Files.Removed, r.Bytes.Removed),
		map[merge.Status]string{merge.StatusPlanned: "about "}[r.Status], filesText(r.Files.Added, r.Bytes.Added))
	if r.Partitions > 1 {
		text += " in " + console.Count(r.Partitions, "partition")
	}
	if r.RowsPurged > 0 {
		text += ", without " + console.Count(r.RowsPurged, "deleted row")
	}
	return text + ".\n"
}
