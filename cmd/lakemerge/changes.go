package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

type changes struct {
	downstream.Range
	from, to             *int64
	name, output, cursor string
	mirroring            bool
	mirror               downstream.Mirror
}

func changesCommand(inv *invocation) *cobra.Command {
	c := &changes{}
	cmd := &cobra.Command{
		Use:   "changes TABLE",
		Short: "stream the changed rows, as JSON lines or mirroring files",
		Long: `Prints a JSON line for each row that was inserted, updated or deleted, in the
order of the commits, or writes a folder for Fabric's Open Mirroring. Updates
need the table property delta.enableChangeDataFeed=true.`,
		Example: `  # Print what versions 8 to 12 changed
  lakemerge changes lake/orders --from 8 --to 12 --key id

  # Print what is new since the last run
  lakemerge changes lake/orders --from 0 --key id --cursor orders.cursor

  # Keep a mirroring folder up to date
  lakemerge changes lake/orders --key id --format mirroring --output landing/orders`,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context(), inv) },
	}
	addFlags(cmd, ownGroup,
		countFlag("from", "start with this version", &c.from),
		countFlag("to", "end with this version (default: the latest)", &c.to),
		switchFlag("snapshot",
			"start with all rows of the first version, as inserts (default: of the latest)", &c.Snapshot),
		listFlag("key", "COL,...", "the columns that identify a row", &c.Key),
		flag{"cursor", "FILE",
			"keep the last version fully written here, and resume after it", option.String(&c.cursor)},
		flag{"name", "NAME",
			`the events' "table" (default: the name of the table's folder)`, option.String(&c.name)},
		flag{"format", "FORMAT", "jsonl or mirroring (default: jsonl)", c.setFormat},
		flag{"output", "URI", "the mirroring folder, or a file for the JSON lines", option.String(&c.output)},
		switchFlag("nested-as-json",
			"mirror structs, arrays and maps as JSON strings, as Fabric asks", &c.mirror.NestedAsJSON),
		loadFlag("memory", option.Size(&c.Memory)),
		loadFlag("temp-dir", option.String(&c.TempDir)),
	)
	return cmd
}

func (c *changes) setFormat(value string) error {
	c.mirroring = strings.EqualFold(value, "mirroring")
	if !c.mirroring && !strings.EqualFold(value, "jsonl") {
		return errors.New("the formats are jsonl and mirroring")
	}
	return nil
}

func (c *changes) check() error {
	if c.output == "-" || c.output == "/dev/stdout" {
		c.output = ""
	}
	switch {
	case c.mirroring && c.output == "":
		return usagef("--format mirroring writes a folder; name it with --output")
	case c.cursor != "" && c.output != "" && filepath.Clean(c.cursor) == filepath.Clean(c.output):
		return usagef("--cursor would overwrite --output; give it a file of its own")
	case c.mirror.NestedAsJSON && !c.mirroring:
		return usagef("--nested-as-json goes with --format mirroring")
	case c.from == nil && c.cursor == "" && !c.mirroring && !c.Snapshot:
		return usagef("--from is missing; give the first version, such as 0, or a --cursor")
	}
	return checkRange(c.from, c.to)
}

// changesResult is the JSON of a run, but for the events.
type changesResult struct {
	Table    string           `json:"table"`
	From     int64            `json:"from"`
	To       int64            `json:"to"`
	Rows     map[string]int64 `json:"rows"`
	Output   string           `json:"output,omitempty"`
	Files    []string         `json:"files,omitzero"`
	Warnings []string         `json:"warnings"`
	Error    *string          `json:"error"`
}

func (c *changes) run(ctx context.Context, inv *invocation) error {
	if err := c.check(); err != nil {
		return err
	}
	c.Memory = limitMemory(c.Memory)
	table, err := openSnapshot(ctx, inv.table, c.to)
	if err != nil {
		return err
	}
	if c.from != nil {
		c.From = *c.from
	} else if c.Snapshot {
		c.From = table.Version()
	}
	if c.cursor != "" {
		if err := c.resume(ctx, table); err != nil {
			return merge.Classify(err)
		}
	}
	summary, err := c.write(ctx, inv, table)
	err = explainInterruption(ctx, merge.Classify(err))
	c.report(inv, table, summary, err)
	return err
}

func (c *changes) write(
	ctx context.Context, inv *invocation, table *lake.Snapshot,
) (summary downstream.Summary, err error) {
	switch {
	case c.mirroring:
		if c.mirror.Folder, err = resolve.FromEnvironment()(ctx, c.output); err != nil {
			return summary, err
		}
		return c.mirror.Write(ctx, table, c.Range)
	case c.output != "":
		done := c.Done
		c.Done = nil // nothing is written until the whole file is
		err = writeAtomically(ctx, c.output, func(w io.Writer) (err error) {
			summary, err = downstream.WriteEvents(ctx, w, table, c.name, c.Range)
			return err
		})
		if err == nil && done != nil && c.From <= table.Version() {
			err = done(table.Version())
		}
		return summary, err
	case inv.json:
		inv.startJSONList("events")
		elements := &arrayWriter{w: inv.stdout, separator: "\n"}
		return downstream.WriteEvents(ctx, elements, table, c.name, c.Range)
	default:
		return downstream.WriteEvents(ctx, inv.stdout, table, c.name, c.Range)
	}
}

func (c *changes) report(inv *invocation, table *lake.Snapshot, s downstream.Summary, err error) {
	for _, warning := range s.Warnings {
		inv.stderr.Warn(warning)
	}
	result := changesResult{
		Table:    inv.table,
		From:     s.From,
		To:       table.Version(),
		Output:   c.output,
		Warnings: orEmpty(s.Warnings),
		Error:    errorText(err),
		Rows:     map[string]int64{"inserted": s.Inserted, "updated": s.Updated, "deleted": s.Deleted},
	}
	var files string
	if c.mirroring {
		result.Files = orEmpty(s.Files)
		files = " in " + console.Count(len(s.Files), "file")
	}
	switch {
	case inv.json && c.output == "":
		inv.endJSONList(result)
	case inv.json:
		inv.printJSON(result)
	case c.output != "" && err == nil:
		count := console.Count(s.Inserted+s.Updated+s.Deleted, "change")
		inv.stdout.Printf("Wrote %s%s to %s, up to version %d.\n",
			count, files, console.Escape(c.output), table.Version())
	}
}

// An arrayWriter turns JSON lines into the elements of an array.
type arrayWriter struct {
	w io.Writer
	// separator is held back until more follows.
	separator string
}

func (a *arrayWriter) Write(lines []byte) (int, error) {
	text, endsLine := bytes.CutSuffix(lines, []byte("\n"))
	_, err := a.w.Write(append([]byte(a.separator), bytes.ReplaceAll(text, []byte("\n"), []byte(",\n"))...))
	a.separator = ""
	if endsLine {
		a.separator = ",\n"
	}
	return len(lines), err
}
