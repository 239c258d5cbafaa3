package plan

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// neverRescued names the columns that say which row is meant and where it goes.
func (d *loadDraft) neverRescued() []string {
	spec := d.spec
	return slices.Concat(spec.Key, spec.OrderBy, spec.PartitionBy, d.Metadata.PartitionColumns,
		[]string{spec.Reading.Marker.Column, rescued.Column})
}

// unwanted lists the fields that were dropped, declined or ignored. Another engine may have added
// one again, and a bad row needs its marker to be mended.
func (d *loadDraft) unwanted() []reshape.Path {
	fields := d.Load.Reviews.Declined(d.Schema)
	if !d.Mode.Recreates() {
		fields = append(fields, d.Table().Dropped()...)
	}
	for _, c := range d.Changes {
		if c.Action == evolve.Ignore {
			fields = append(fields, c.Path)
		}
	}
	return slices.DeleteFunc(fields, func(path reshape.Path) bool {
		return reshape.Follow(d.Schema, path) != nil || path.Is(reshape.Path{d.spec.Reading.Marker.Column})
	})
}

// rescueRejected takes out of the sources the fields whose types the union would reject, and
// reports whether there are any. A union names one source for each difference, so it is tried again.
func (d *loadDraft) rescueRejected(policy evolve.Policy) (found bool) {
	sources := d.Load.Sources
	for again := d.spec.Rescue; again; {
		again = false
		for _, c := range evolve.Unite(d.Schema, sources.Sources(), policy).Changes {
			if c.ByPolicy {
				c, _ = d.Load.Reviews.Overrule(c)
			}
			if c.Action == evolve.Reject && !c.Is(evolve.Missing) && sources.Rescue(c) {
				again, found = true, true
				d.reportRescued(c)
			}
		}
	}
	return found
}

func (d *loadDraft) reportRescued(c change.Change) {
	isSame := func(earlier change.Change) bool {
		return earlier.Action == evolve.Rescue && earlier.IsAt(c.Path) && earlier.To == c.To
	}
	if d.Changes.Has(isSame) {
		return
	}
	d.Log.Warn("column %q of %q is rescued, since %s; otherwise %s", c.Column, c.Source, c.Reason, c.Remedy)
	c.Action, c.ByPolicy, c.Reason, c.Remedy = evolve.Rescue, false, "", ""
	d.Changes = append(d.Changes, c)
}

// planRescued adds the column of rescued values. It is asked for, so no policy has a say.
func (d *loadDraft) planRescued() error {
	text, path := protocol.Of(protocol.String), reshape.Path{rescued.Column}
	if d.spec.Rescue && d.Schema.Index(rescued.Column) < 0 {
		d.Table().Add(path, text, make([]enforce.Length, 1))
		added := change.Change{Kind: change.Add, Action: evolve.Apply, NewType: text, To: text.String()}
		d.Changes = append(d.Changes, added.At(d.Schema, path))
	}
	hasColumn := rescued.Leaf(d.Schema) >= 0
	if d.spec.Rescue && !hasColumn {
		return fault.Usage("--rescue needs the name %s for a column of strings, and one of another type has it; "+
			"rename the table's with alter --rename, or leave a source's out with --exclude", rescued.Column)
	}
	// Another engine's merge would replace a row's rescued values as a whole.
	d.Load.FillsRescued = hasColumn && (d.Mode.Rows != job.ToStageDir || len(d.spec.Key) == 0)
	return nil
}
