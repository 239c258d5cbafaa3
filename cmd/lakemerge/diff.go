package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
)

func isProblem(c merge.Change) bool {
	return c.Action == merge.ActionReject || c.Action == merge.ActionHold
}

// diffLines returns a line for each change.
func diffLines(out *console.Stream, changes []merge.Change) []string {
	rows := make([][]string, len(changes))
	for i, c := range changes {
		rows[i] = []string{c.Column, describe(c)}
		switch {
		case c.Column != "":
		case c.Kind == merge.KindComment || c.Kind == merge.KindPurge || c.Kind == merge.KindClustering:
			rows[i][0] = "the table"
		case c.From+c.To == "":
			rows[i] = []string{"the schema", "cannot be stored"}
		}
	}
	lines := console.Align(rows)
	for i, c := range changes {
		mark, style := markOf(c)
		lines[i] = out.Paint(style, mark+" "+lines[i])
	}
	return lines
}

// writeDiff prints the changes, and under a problem its cause and remedy.
func writeDiff(out *console.Stream, changes []merge.Change) {
	for i, line := range diffLines(out, changes) {
		c := changes[i]
		out.Printf("%s\n", line)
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
	case c.Action == merge.ActionDrop, c.Kind == merge.KindDrop, c.Kind == merge.KindPurge:
		return "-", console.Red
	case c.Action != merge.ActionApply:
		return "=", console.Faint
	case c.Kind == merge.KindAdd:
		return "+", console.Green
	default:
		return "~", console.Yellow
	}
}

var (
	problemPhrases = map[merge.ChangeKind]string{
		merge.KindAdd:          " is new",
		merge.KindWiden:        " widens",
		merge.KindNarrow:       " narrows",
		merge.KindIncompatible: " is incompatible",
		merge.KindMissing:      " is missing",
	}
	actionPhrases = map[merge.Action]string{
		merge.ActionIgnore: " is new; ignored",
		merge.ActionKeep:   " is missing; the column stays",
		merge.ActionNull:   " is missing; set to null",
		merge.ActionDrop:   " is missing; dropped",
		merge.ActionHold:   "; held",
		merge.ActionRescue: "; rescued",
	}
)

func describe(c merge.Change) string {
	types := c.From + c.To
	switch {
	case c.Action == merge.ActionUpcast || c.Action == merge.ActionCast:
		return c.From + " arrives as " + c.To + "; " + string(c.Action)
	case c.Kind == merge.KindRename:
		return "renamed from " + c.From
	case c.Kind == merge.KindBackfill:
		return "nulls become " + strconv.Quote(c.To)
	case c.Kind == merge.KindPurge:
		return "loses the bytes of dropped columns"
	case c.Kind == merge.KindClustering:
		return "clustered by " + cmp.Or(c.To, "nothing")
	case c.Kind == merge.KindComment || c.Kind == merge.KindProperty:
		if c.To == "" {
			return string(c.Kind) + " removed"
		}
		return string(c.Kind) + " " + strconv.Quote(c.To)
	case c.From != "" && c.To != "":
		types = c.From + " → " + c.To
	}
	if isProblem(c) {
		types += problemPhrases[c.Kind]
	}
	return strings.TrimSpace(types + actionPhrases[c.Action])
}
