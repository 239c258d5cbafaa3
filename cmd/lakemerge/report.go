package main

import (
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
)

// report prints all of a job's outcome but its error.
func (inv *invocation) report(r *merge.Report) {
	for _, note := range r.Notes {
		inv.stderr.Message(console.Faint, "note", note)
	}
	for _, warning := range r.Warnings {
		inv.stderr.Message(console.Yellow, "warning", warning)
	}
	if inv.json {
		inv.answer(r)
	} else {
		writeDiff(inv.stdout, r.Changes)
		inv.stdout.Printf("%s", summary(r))
	}
	// A scheduler may keep only standard error, which must then say what stopped the job.
	if inv.json || !inv.stdout.SharesReader(inv.stderr) {
		var problems []merge.Change
		for _, c := range r.Changes {
			if isProblem(c) {
				problems = append(problems, c)
			}
		}
		writeDiff(inv.stderr, problems)
	}
}

func isProblem(c merge.Change) bool {
	return c.Action == merge.ActionReject || c.Action == merge.ActionHold
}

// writeDiff prints a line for each change, and under a problem its cause and remedy.
func writeDiff(out *console.Stream, changes []merge.Change) {
	rows := make([][]string, len(changes))
	for i, c := range changes {
		if rows[i] = []string{c.Column, describe(c)}; c.Column == "" && c.From+c.To == "" {
			rows[i] = []string{"the schema", "cannot be stored"}
		}
	}
	for i, line := range console.Align(rows) {
		c := changes[i]
		mark, style := markOf(c)
		out.Printf("%s\n", out.Paint(style, mark+" "+line))
		if !isProblem(c) {
			continue
		}
		for _, detail := range [][2]string{{"in", c.Source}, {"why", c.Reason}, {"fix", c.Remedy}} {
			if detail[1] != "" {
				out.Printf("    %-4s %s\n", detail[0]+":", console.Escape(detail[1]))
			}
		}
	}
}

func markOf(c merge.Change) (string, console.Style) {
	switch {
	case c.Action == merge.ActionReject:
		return "!", console.Red
	case c.Action == merge.ActionHold:
		return "?", console.Yellow
	case c.Action != merge.ActionApply:
		return "=", console.Faint
	case c.Kind == merge.KindAdd:
		return "+", console.Green
	case c.Kind == merge.KindMissing:
		return "-", console.Red
	default:
		return "~", console.Yellow
	}
}

var (
	problemPhrases = map[merge.ChangeKind]string{
		merge.KindAdd: " is new", merge.KindWiden: " widens", merge.KindNarrow: " narrows",
		merge.KindIncompatible: " is incompatible", merge.KindMissing: " is missing",
	}
	actionPhrases = map[merge.Action]string{
		merge.ActionIgnore: " is new; ignored", merge.ActionKeep: " is missing; the column stays",
		merge.ActionNull: " is missing; set to null", merge.ActionHold: "; held",
	}
)

func describe(c merge.Change) string {
	types := c.From + c.To
	switch {
	case c.Action == merge.ActionUpcast:
		return c.From + " arrives as " + c.To + "; upcast"
	case c.From != "" && c.To != "":
		types = c.From + " → " + c.To
	}
	if isProblem(c) {
		types += problemPhrases[c.Kind]
	}
	return strings.TrimSpace(types + actionPhrases[c.Action])
}

// summary returns the lines of counts. A job that failed has none.
func summary(r *merge.Report) string {
	table, files := console.Escape(r.Table), console.Count(r.Files.Loaded, "file")
	at := "does not exist yet"
	if r.Version != nil {
		at = fmt.Sprintf("is at version %d", *r.Version)
	}
	var skipped string
	if r.Files.Skipped > 0 {
		skipped = fmt.Sprintf(" (%s loaded before)", console.Count(r.Files.Skipped, "file"))
	}
	switch {
	case r.Status == merge.StatusUnchanged:
		return fmt.Sprintf("Nothing new%s. %s %s.\n", skipped, table, at)
	case r.Status == merge.StatusPlanned && r.Created:
		return fmt.Sprintf("Would create %s from %s. Nothing was written.\n", table, files)
	case r.Status == merge.StatusPlanned:
		return fmt.Sprintf("Would load %s%s. %s %s; nothing was written.\n", files, skipped, table, at)
	case r.Status != merge.StatusLoaded:
		return ""
	case r.Created:
		at = "was created, and " + at
	}
	return fmt.Sprintf("Loaded %s%s: %s.\n%s %s.\n", files, skipped, rowCounts(r.Rows), table, at)
}

func rowCounts(rows merge.RowCounts) string {
	parts := []string{console.Count(rows.Inserted, "row") + " inserted"}
	for _, other := range []struct {
		count int64
		what  string
	}{
		{rows.Updated, "updated"}, {rows.Deleted, "deleted"}, {rows.Unchanged, "unchanged"},
		{rows.Skipped, "skipped as older"}, {rows.Quarantined, "quarantined"},
	} {
		if other.count > 0 {
			parts = append(parts, console.Number(other.count)+" "+other.what)
		}
	}
	return strings.Join(parts, ", ")
}
