package plan

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// wantsLineage reports whether the table is to have the lineage columns. It follows the job's renamings.
func (d *loadDraft) wantsLineage() bool {
	return d.spec.Lineage || lineage.Has(d.Schema) || d.Mode.Recreates() && lineage.Has(d.Base.Schema)
}

// namedBySources returns the columns that the sources' names stand for.
// One that was renamed to make way for lineage goes on taking what comes under its old name.
func (d *loadDraft) namedBySources() protocol.Type {
	others := lineage.Without(d.Schema)
	if slices.ContainsFunc(lineage.Fields(), func(f protocol.Field) bool { return reshape.Index(others, f.Name) >= 0 }) {
		return others
	}
	return d.Schema
}

// planLineage follows the union, which may itself bring the columns.
func (d *loadDraft) planLineage() error {
	if d.hasLineage && len(d.Schema.Fields) > 0 {
		d.addLineage()
	}
	if !lineage.Has(d.Schema) {
		return nil
	}
	if err := d.checkLineageUses(); err != nil || !d.Mode.ReadsRows() {
		return err
	}
	d.tellOfOwnLineage()
	return nil
}

// addLineage adds the lineage columns that the union lacks, and rejects those that cannot take their values.
// They are asked for, so no policy has a say.
func (d *loadDraft) addLineage() {
	for _, want := range lineage.Fields() {
		isNew := d.Schema.Index(want.Name) < 0
		if isNew {
			d.Table().Add(reshape.Path{want.Name}, want.Type, make([]enforce.Length, 1))
		}
		have := d.Schema.Fields[d.Schema.Index(want.Name)]
		brought := d.Changes.Only(alters(have.Name))
		c := change.Change{Kind: change.Add, Action: evolve.Apply, NewType: want.Type, To: want.Type.String()}
		if !have.Type.Equal(want.Type) || enforce.Computes(have) {
			c = refuseLineage(have, want, brought)
		} else if !isNew && !brought.Has(change.OfKind(change.Add)) {
			continue
		}
		d.Changes = append(d.Changes.Without(alters(have.Name)), c.At(d.Schema, reshape.Path{have.Name}))
	}
}

// alters picks the union's change to the type of a top-level column.
func alters(name string) change.Test {
	return func(c change.Change) bool { return c.Is(change.Add, change.Widen) && c.Path.Is(reshape.Path{name}) }
}

// refuseLineage rejects a column that has the name of a lineage column, and cannot be one.
// brought holds the change by which a source gives it its type, if one does.
func refuseLineage(have, want protocol.Field, brought change.List) change.Change {
	c := change.Change{
		Kind: change.Incompatible, Action: evolve.Reject, From: have.Type.String(), To: want.Type.String(),
		Reason: fmt.Sprintf("lineage needs this name for a column of the type %s", want.Type),
		Remedy: "give the column another name with " + fault.Flag("--rename", have.Name+"=NEW"),
	}
	if len(brought) == 0 {
		if enforce.Computes(have) {
			c.Reason = "lineage needs this name, and the table computes the column itself"
		}
		return c
	}
	c.Source, c.From, c.To = brought[0].Source, c.To, c.From
	if brought[0].Is(change.Add) {
		c.Remedy += ", or "
	} else {
		c.Remedy = ""
	}
	c.Remedy += "leave the source's out with " + fault.Flag("--exclude", have.Name) +
		", or keep its values with " + fault.TypeFlag("--cast", have.Name, want.Type.String())
	return c
}

// derives reports whether a name is that of a lineage column, which the load fills for some of its rows.
func (d *loadDraft) derives(name string) bool {
	path := reshape.Find(d.Schema, name)
	if len(path) != 1 || !lineage.IsName(path[0]) {
		return false
	}
	lacksIt := func(schema protocol.Type) bool { return schema.Index(path[0]) < 0 }
	return firstWithRows(d.Load.Sources.Sources(), lacksIt) != ""
}

// checkLineageUses refuses a lineage column where its values would make no sense.
func (d *loadDraft) checkLineageUses() error {
	if at := slices.IndexFunc(d.spec.Key, d.derives); at >= 0 {
		return fault.Usage("--key %q names a lineage column, which says where a row came from and not which row it is; "+
			"name columns of the sources, or swap a changed file's rows with --changed replace", d.spec.Key[at])
	}
	if at := slices.IndexFunc(d.spec.OrderBy, d.derives); at >= 0 {
		return fault.Usage("--order-by %q names a lineage column, which a row that comes again unchanged does not renew; "+
			"name a column of the sources, or leave the flag out to let the later file win", d.spec.OrderBy[at])
	}
	if reshape.HasName(d.spec.PartitionBy, lineage.SourceRow) && d.derives(lineage.SourceRow) {
		return fault.Usage("--partition-by %q would give each row of a file a partition of its own; "+
			"name another column, such as %s", lineage.SourceRow, lineage.SourceFile)
	}
	return nil
}

// tellOfOwnLineage names a source for each lineage column that some bring themselves.
func (d *loadDraft) tellOfOwnLineage() {
	tell, files := d.Log.Note, d.Load.Sources.Files
	if d.spec.Lineage {
		tell = d.Log.Warn
	}
	for _, field := range lineage.Fields() {
		if at := slices.IndexFunc(files, func(f *source.File) bool { return f.Has(field.Name) }); at >= 0 {
			tell("%s has its own column %q, whose values are loaded; with %s its rows get this load's lineage",
				files[at].Label(), field.Name, fault.Flag("--exclude", field.Name))
		}
	}
}
