package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// checkRelated rejects a file that shares no column with the table, or with the other files where
// those make the schema. That is no drift, so neither a review nor another action settles it.
// stored is the table's schema under the job's new names.
func (d *loadDraft) checkRelated(stored protocol.Type) error {
	var unrelated []*source.File
	what := "has none of the table's columns"
	if len(stored.Fields) > 0 {
		unrelated = d.Load.Sources.UnrelatedTo(stored)
	} else {
		var main *source.File
		unrelated, main = d.Load.Sources.UnrelatedToOthers(d.expectedColumns())
		if main != nil {
			what = fmt.Sprintf("shares no column with %q", main.Name)
		}
	}
	if len(unrelated) == 0 {
		return nil
	}
	problem := fmt.Sprintf("%q%s %s", unrelated[0].Name, fault.AndMore(len(unrelated)-1), what)
	if d.spec.Policy.Names(evolve.Add, evolve.Apply) {
		if len(stored.Fields) > 0 {
			d.Log.WarnUndoable("%s; check that it belongs here, and has its header", problem)
		}
		return nil
	}
	isUnrelated := map[string]bool{}
	for _, f := range unrelated {
		isUnrelated[f.Name] = true
	}
	remedy := d.howToLeaveOut(unrelated, isUnrelated) + ", or " + d.howToLoad(unrelated[0])
	bringsIt := func(c change.Change) bool { return c.Is(change.Add) && isUnrelated[c.Source] }
	d.Changes = d.Changes.Only(bringsIt).Reject(bringsIt, "the file "+what, remedy)
	return fault.Rejected("nothing was loaded: %s; %s", problem, remedy)
}

// expectedColumns lists those that the job names, or else those of the table that it recreates.
func (d *loadDraft) expectedColumns() []string {
	names := slices.Concat(d.spec.Key, d.spec.PartitionBy, d.spec.Include)
	if len(names) == 0 && d.Base.Exists() {
		for _, field := range d.Base.Schema.Fields {
			names = append(names, field.Name)
		}
	}
	return names
}

func (d *loadDraft) howToLeaveOut(unrelated []*source.File, isUnrelated map[string]bool) string {
	const mostFlags, mostTried = 5, 100
	wanted := d.Load.Batch.WithSettled(d.Load.Batch.Files)
	wanted = slices.DeleteFunc(wanted, func(f discover.File) bool { return isUnrelated[f.Name] })
	var flags []string
	for _, f := range unrelated[:min(len(unrelated), mostTried)] {
		if f.Below == "" {
			return "take it out of the sources, since --ignore passes over a file that is named outright"
		}
		flag := fault.Flag("--ignore", discover.IgnoreGlob(f.File, wanted))
		if !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
		if len(flags) > mostFlags {
			return "leave them out with --ignore GLOB"
		}
	}
	return "leave it out with " + strings.Join(flags, " ")
}

func (d *loadDraft) howToLoad(f *source.File) string {
	if flag := f.RecordsFlagFor(d.Base.Schema); flag != "" {
		return "load the records inside it with " + flag
	}
	if slices.ContainsFunc(d.spec.Key, func(name string) bool { return !f.Brings(name) }) {
		return "check its header; without the key, not even --on add=apply can load it"
	}
	flag := "--on add=apply"
	if action := d.spec.Policy.Action(evolve.Missing); action == evolve.Reject || action == evolve.Hold {
		flag += ",missing=keep"
	}
	return "if it belongs here and has its header, pass " + flag
}
