package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

func filesCommand(inv *invocation) *cobra.Command {
	var job merge.Job
	var marks bool
	cmd := &cobra.Command{
		Use:   "files TABLE [SOURCE...]",
		Short: "list source files as loaded or pending",
		Long: `Lists the files of the sources as loaded or pending, in the order of loading.
Without a SOURCE it lists all the files that the table has on record.`,
		Example: `  # See what the next load would take
  lakemerge files lake/orders incoming/orders

  # Take over a table whose rows another loader has read from these files
  lakemerge files s3://lake/orders s3://drop/orders --mark-loaded`,
		RunE: func(cmd *cobra.Command, operands []string) (err error) {
			job.Table, job.Sources = operands[0], operands[1:]
			job.Memory = limitMemory(job.Memory)
			result := filesResult{Table: inv.table}
			if marks {
				if result.Marked, err = merge.MarkLoaded(cmd.Context(), job); err != nil {
					return err
				}
				inv.committed = result.Marked > 0
			}
			if result.Files, err = merge.Files(cmd.Context(), job); err != nil {
				return err
			}
			inv.answer(result, result.text(inv.stdout))
			return nil
		},
	}
	addFlags(cmd, ownGroup,
		switchFlag("mark-loaded", "record the pending files as loaded, without loading them", &marks))
	options := option.ByName(&job)
	for _, name := range []string{
		"pattern", "ignore", "min-age", "file-order", "format", "encoding", "sheet", "records",
		"no-folder-columns", "memory",
	} {
		o := options[name]
		addFlags(cmd, "As for load", flag{o.Name, o.Value, o.Help, o.Set})
	}
	return cmd
}

type filesResult struct {
	Table  string             `json:"table"`
	Files  []merge.SourceFile `json:"files"`
	Marked int                `json:"marked"`
	Error  *string            `json:"error"`
}

func (r filesResult) text(out *console.Stream) string {
	rows := [][]string{{"status", "version", "time", "file"}}
	counts := map[merge.FileStatus]int64{}
	for _, f := range r.Files {
		row := []string{string(f.Status), "", "", f.URI}
		if f.Version != nil {
			row[1], row[2] = strconv.FormatInt(*f.Version, 10), f.Time.Format(time.RFC3339)
		}
		if f.Sheet != "" && !strings.HasSuffix(f.URI, "="+f.Sheet) {
			row[3] += fmt.Sprintf(" (sheet %q)", f.Sheet)
		}
		switch {
		case f.Reason == "moved":
			row[3] += fmt.Sprintf(" (moved from %s)", f.Of)
		case f.Reason == "copy":
			row[3] += fmt.Sprintf(" (a copy of %s)", f.Of)
		case f.Reason != "" && f.Reason != "new":
			row[3] += " (" + f.Reason + ")"
		}
		rows = append(rows, row)
		counts[f.Status]++
	}
	lines := console.Align(rows)
	lines[0] = out.Paint(console.Bold, lines[0])
	totals := amounts(amount{counts[merge.FileLoaded], "loaded"}, amount{int64(r.Marked), "of them marked now"},
		amount{counts[merge.FileSkipped], "skipped"}, amount{counts[merge.FilePending], "pending"})
	return strings.Join(lines, "\n") + "\n" + cmp.Or(strings.Join(totals, ", "), "No files") + ".\n"
}
