package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
)

// report prints all of a job's outcome but its error.
func (inv *invocation) report(r *merge.Report) { inv.reportWith(r, summary(r)) }

func (inv *invocation) reportWith(r *merge.Report, summary string) {
	for _, note := range r.Notes {
		inv.stderr.Note(note)
	}
	for _, warning := range r.Warnings {
		inv.stderr.Warn(warning)
	}
	if inv.json {
		inv.printJSON(r)
	} else {
		writeDiff(inv.stdout, r.Changes)
		inv.stdout.Printf("%s", summary)
	}
	// A scheduler may keep only standard error, which must then say what stopped the job.
	if inv.json || !inv.stdout.SharesReader(inv.stderr) {
		isFine := func(c merge.Change) bool { return !isProblem(c) }
		writeDiff(inv.stderr, slices.DeleteFunc(slices.Clone(r.Changes), isFine))
	}
}

// summary returns the lines of counts.
func summary(r *merge.Report) string {
	text := loadSummary(r) + catalogSummary(r.Catalog)
	if r.Files.Archived > 0 {
		text += fmt.Sprintf("Archived %s.\n", console.Count(r.Files.Archived, "file"))
	}
	return text
}

var entryPhrases = map[merge.EntryStatus]string{
	merge.EntryCreated:   "was created",
	merge.EntryUpdated:   "was updated",
	merge.EntryUnchanged: "is up to date",
	merge.EntryMissing:   "would be created",
	merge.EntryStale:     "would be updated",
}

// catalogSummary leaves a failure to the error.
func catalogSummary(entry *merge.CatalogEntry) string {
	if entry == nil || entry.Status == merge.EntryFailed {
		return ""
	}
	return fmt.Sprintf("The entry %s %s.\n", console.Escape(entry.Name), entryPhrases[entry.Status])
}

// loadSummary has no line for a job that failed.
func loadSummary(r *merge.Report) string {
	table, files := console.Escape(r.Table), console.Count(r.Files.Loaded, "file")
	at := "does not exist yet"
	if r.Version != nil {
		at = fmt.Sprintf("is at version %d", *r.Version)
	}
	skipped := otherFiles(r.Files)
	rowless := r.Files.Loaded == 0 && r.Rows == merge.RowCounts{}
	if rowless {
		files = "the schema alone"
	}
	switch {
	case r.Status == merge.StatusUnchanged && r.Rows.Quarantined > 0:
		rows := console.Count(r.Rows.Quarantined, "row")
		return fmt.Sprintf("No row can be loaded: %s quarantined. %s %s.\n", rows, table, at)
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
	switch {
	case r.Manifest != "":
		return fmt.Sprintf("Staged %s%s: %s, listed in %s.\n%s %s.\n",
			files, skipped, console.Count(r.Rows.Staged, "row"), console.Escape(r.Manifest), table, at)
	case rowless:
		return fmt.Sprintf("Loaded %s%s.\n%s %s.\n", files, skipped, table, at)
	}
	return fmt.Sprintf("Loaded %s%s: %s.\n%s %s.\n", files, skipped, rowCounts(r.Rows), table, at)
}

// otherFiles says in brackets what else became of the source files, if anything.
func otherFiles(files merge.FileCounts) string {
	var parts []string
	if files.Skipped > 0 {
		parts = append(parts, console.Count(files.Skipped, "file")+" loaded before")
	}
	parts = append(parts, amounts(amount{int64(files.Moved), "moved"}, amount{int64(files.Copies), "copied"},
		amount{int64(files.Grown), "grown"}, amount{int64(files.Pending), "still pending"},
		amount{int64(files.Quarantined), "quarantined"})...)
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func rowCounts(rows merge.RowCounts) string {
	inserted := console.Count(rows.Inserted, "row") + " inserted"
	others := amounts(
		amount{rows.Updated, "updated"},
		amount{rows.Deleted, "deleted"},
		amount{rows.Unchanged, "unchanged"},
		amount{rows.Skipped, "skipped as older"},
		amount{rows.Quarantined, "quarantined"},
		amount{rows.Filtered, "left out by --where"},
		amount{rows.Rescued, "with rescued values"},
		amount{rows.Staged, "staged"},
	)
	return strings.Join(append([]string{inserted}, others...), ", ")
}

type amount struct {
	count int64
	what  string
}

// amounts spells those that are above zero, as in "1,200 updated".
func amounts(all ...amount) (parts []string) {
	for _, a := range all {
		if a.count > 0 {
			parts = append(parts, console.Number(a.count)+" "+a.what)
		}
	}
	return parts
}

// firstFiles shortens a list of files for people. The JSON has all.
func firstFiles(files []string) []string {
	const most = 5
	if len(files) <= most {
		return files
	}
	return append(files[:most:most], "and "+console.Number(len(files)-most)+" more")
}
