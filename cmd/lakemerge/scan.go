package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/export"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

var formatsByExtension = map[string]export.Format{
	".csv":     export.CSV,
	".jsonl":   export.JSONLines,
	".ndjson":  export.JSONLines,
	".json":    export.JSONLines,
	".parquet": export.Parquet,
	".pq":      export.Parquet,
}

type scan struct {
	version, limit *int64
	query          merge.Query
	format         export.Format
	output         string
	spreadsheet    bool
	raw            bool

	rows  merge.Rows
	count int64
}

func scanCommand(inv *invocation) *cobra.Command {
	s := &scan{}
	cmd := &cobra.Command{
		Use:   "scan TABLE",
		Short: "print or export the table's rows",
		Long:  "Prints or exports the rows of a table, as they are now or at an earlier version.",
		Example: `  # Look at a few rows
  lakemerge scan lake/orders --columns id,qty --limit 10

  # Find some rows
  lakemerge scan lake/orders --where "qty > 100 AND day >= '2026-01-01'"

  # Feed another program
  lakemerge scan lake/orders --format jsonl | jq .qty

  # Open it in a spreadsheet
  lakemerge scan lake/orders --spreadsheet --output orders.csv

  # Export an earlier version
  lakemerge scan s3://lake/orders --version 3 --output orders.parquet`,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context(), inv) },
	}
	addFlags(cmd, ownGroup,
		countFlag("version", "read this version (default: the latest)", &s.version),
		listFlag("columns", "COL,...", "read only these columns, in this order", &s.query.Columns),
		flag{"where", "EXPR", "read only the rows for which this is true", option.Condition(&s.query.Where)},
		countFlag("limit", "stop after this many rows", &s.limit),
		flag{"format", "FORMAT", "table, jsonl, csv or parquet " +
			"(default: by the extension of --output, else table)", s.setFormat},
		switchFlag("spreadsheet",
			"write CSV in which a spreadsheet runs no formula and keeps text as text", &s.spreadsheet),
		switchFlag("raw",
			"write CSV as it is, even text that a spreadsheet would run as a formula", &s.raw),
		flag{"output", "FILE", "write to this path or URI, whole or not at all", s.setOutput},
		loadFlag("memory", option.Size(&s.query.Memory)),
		loadFlag("temp-dir", option.String(&s.query.TempDir)),
	)
	return cmd
}

func (s *scan) setFormat(value string) error {
	s.format = export.Format(strings.ToLower(value))
	formats := []export.Format{export.Table, export.JSONLines, export.CSV, export.Parquet}
	if !slices.Contains(formats, s.format) {
		return errors.New("the formats are table, jsonl, csv and parquet")
	}
	return nil
}

func (s *scan) setOutput(value string) error {
	switch value {
	case "":
		return option.ErrEmpty
	case "-", "/dev/stdout":
		s.output = ""
	default:
		s.output = value
	}
	return nil
}

func (s *scan) chooseFormat(inv *invocation) error {
	csvFlag := ""
	switch {
	case s.spreadsheet && s.raw:
		return usagef("--spreadsheet guards the text that --raw writes as it is; drop one")
	case s.spreadsheet:
		csvFlag = "--spreadsheet"
	case s.raw:
		csvFlag = "--raw"
	}
	byExtension := formatsByExtension[strings.ToLower(path.Ext(s.output))]
	if csvFlag != "" {
		s.format = cmp.Or(s.format, byExtension, export.CSV)
	}
	switch {
	case csvFlag != "" && s.format != export.CSV:
		return usagef("%s writes CSV, not %s; drop it, or add --format csv", csvFlag, s.format)
	case csvFlag != "" && inv.json && s.output == "":
		return usagef("--json and %s both claim standard output; drop one, or add --output FILE", csvFlag)
	case s.output != "":
		s.format = cmp.Or(s.format, byExtension, export.Table)
	case inv.json && s.format != "":
		return usagef("--json and --format both claim standard output; drop one, or add --output FILE")
	case inv.json:
		s.format = export.JSONElements
	case s.format == export.Parquet && inv.stdout.Terminal:
		return usagef("Parquet is not for a terminal; add --output FILE")
	default:
		s.format = cmp.Or(s.format, export.Table)
	}
	return nil
}

// scanResult is the JSON of a scan, but for the rows.
type scanResult struct {
	Table   string        `json:"table"`
	Version int64         `json:"version"`
	Columns []columnInfo  `json:"columns"`
	Output  string        `json:"output,omitempty"`
	Format  export.Format `json:"format,omitempty"`
	Count   int64         `json:"count"`
	Error   *string       `json:"error"`
}

func (s *scan) run(ctx context.Context, inv *invocation) error {
	if err := s.chooseFormat(inv); err != nil {
		return err
	}
	s.query.Memory = limitMemory(s.query.Memory)
	snapshot, err := openSnapshot(ctx, inv.table, s.version)
	if err != nil {
		return err
	}
	if s.rows, err = merge.Scan(ctx, snapshot, s.query); err != nil {
		return err
	}
	result := scanResult{Table: inv.table, Version: snapshot.Version(), Columns: columnsOf(s.rows.Schema)}
	switch {
	case s.output != "":
		return s.toFile(ctx, inv, result)
	case inv.json:
		return s.toJSON(ctx, inv, result)
	default:
		return s.write(inv.stdout, inv.stdout.Terminal, func() {})
	}
}

func (s *scan) toFile(ctx context.Context, inv *invocation, result scanResult) error {
	progress := console.StartProgress(inv.stderr)
	advanced := func() { progress.Update("writing rows", s.count, 0) }
	err := writeAtomically(ctx, s.output, func(w io.Writer) error {
		return s.write(w, console.NewStream(w).Terminal, advanced)
	})
	progress.Stop()
	switch {
	case err != nil:
		return merge.Classify(err)
	case inv.json:
		result.Output, result.Format, result.Count = s.output, s.format, s.count
		inv.printJSON(result)
	default:
		inv.stdout.Printf("Wrote %s of version %d to %s.\n",
			console.Count(s.count, "row"), result.Version, console.Escape(s.output))
	}
	return nil
}

// toJSON streams the rows as the first member of the object, which it ends properly after a failure
// too.
func (s *scan) toJSON(ctx context.Context, inv *invocation, result scanResult) error {
	inv.startJSONList("rows")
	err := s.write(inv.stdout, false, func() {})
	result.Count = s.count
	result.Error = errorText(explainInterruption(ctx, err))
	inv.endJSONList(result)
	return err
}

func (s *scan) write(w io.Writer, terminal bool, advanced func()) error {
	format := s.format
	if s.spreadsheet {
		format = export.Spreadsheet
	} else if s.raw {
		format = export.RawCSV
	}
	options := export.Options{Terminal: terminal, RowGroup: s.rows.Spare}
	rows, err := export.NewWriter(w, format, s.rows.Schema, options)
	if errors.Is(err, export.ErrFormula) {
		return explainFormula(err)
	}
	if err != nil {
		return usagef("the table cannot be written as %s: %w; "+
			"choose other --columns or another --format", s.format, err)
	}
	if s.limit != nil && *s.limit == 0 {
		return rows.Close()
	}
	for batch, err := range s.rows.Batches {
		if err != nil {
			return merge.Classify(err)
		}
		wanted := int64(batch.Rows)
		if s.limit != nil {
			wanted = min(wanted, *s.limit-s.count)
		}
		if err := rows.Write(batch, int(wanted)); err != nil {
			return explainFormula(err)
		}
		s.count += wanted
		advanced()
		if s.limit != nil && s.count == *s.limit {
			break
		}
	}
	return rows.Close()
}

// explainFormula gives the refusal of a formula its ways out, and leaves other errors alone.
func explainFormula(err error) error {
	if !errors.Is(err, export.ErrFormula) {
		return err
	}
	return fmt.Errorf("%w: %w; pass --spreadsheet to keep it text there, "+
		"or --raw to write it as it is, for a program", merge.ErrBadData, err)
}
