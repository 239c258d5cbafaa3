package reshape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
)

// A Table is a schema with all else in the table that names its fields. Its methods
// replace the values that it points to, and change nothing that those share with others.
type Table struct {
	Schema     *protocol.Type
	Partitions *[]string
	Properties *protocol.Properties
	// Clustering holds the clustering columns, by their physical names.
	Clustering [][]string
}

// A Refusal says why the table does not allow a change.
type Refusal struct{ Reason, Remedy string }

func (t Table) isPartition(path Path) bool {
	return len(path) == 1 && HasName(*t.Partitions, path[0])
}

func (t Table) isClustered(path Path) bool {
	physical := Physical(*t.Schema, path)
	return slices.ContainsFunc(t.Clustering, func(clustered []string) bool {
		return Path(clustered).Within(physical)
	})
}

// refuseUnnaming says why a field must keep its name.
func (t Table) refuseUnnaming(path Path) *Refusal {
	if !IsStruct(At(*t.Schema, path.Parent()).Type) {
		return &Refusal{
			"it is a part of an array or map, not a field",
			"name the array or map, or a field inside it",
		}
	}
	if rule := enforce.Named(*t.Schema, *t.Properties, path); rule != "" {
		return &Refusal{
			rule, "remove that rule first; alter --unset-property removes a CHECK constraint",
		}
	}
	return nil
}

var clustered = &Refusal{
	"the table is clustered by it", "name other clustering columns with alter --cluster-by",
}

// Rename gives the field at a path another name, and adds the present one to its former names.
func (t Table) Rename(path Path, name string) *Refusal {
	holder, field := At(*t.Schema, path.Parent()).Type, At(*t.Schema, path)
	if other := holder.Index(name); other >= 0 && other != holder.Index(field.Name) {
		return &Refusal{
			fmt.Sprintf("the table has %q already", path.Parent().Child(holder.Fields[other].Name)),
			"choose another name, or drop one of the two first. " +
				"If a load added it for the renamed column, restore the version before that load, " +
				"which schema --history shows, and load again with --rename",
		}
	}
	if refusal := t.refuseUnnaming(path); refusal != nil {
		return refusal
	}
	if _, mapped := field.ID(); !mapped && t.isClustered(path) {
		return clustered
	}
	if t.isPartition(path) {
		*t.Partitions = slices.Clone(*t.Partitions)
		at := slices.IndexFunc(*t.Partitions, func(p string) bool { return sameName(p, path[0]) })
		(*t.Partitions)[at] = name
	}
	top, lengths := t.Schema.Index(path[0]), t.lengths(path)
	schema := Update(*t.Schema, path, func(f *protocol.Field) {
		former := f.Name
		addFormerName(f, former)
		f.Name = name
		f.RefitCollations(former)
	})
	if len(path) > 1 && slices.ContainsFunc(lengths, enforce.Length.IsSet) {
		schema.Fields[top] = enforce.WithLengths(schema.Fields[top], lengths)
	}
	*t.Schema = schema
	t.forgetDropped(path.Parent().Child(name))
	t.FollowInProperties()
	return nil
}

// lengths returns those of the leaves of the top-level field that a path starts with.
func (t Table) lengths(path Path) []enforce.Length {
	return enforce.Lengths(protocol.StructOf(At(*t.Schema, path[:1])))
}

// Drop takes the field at a path out of the schema, and records that it stays out.
func (t Table) Drop(path Path) *Refusal {
	holder := At(*t.Schema, path.Parent()).Type
	switch refusal := t.refuseUnnaming(path); {
	case refusal != nil:
		return refusal
	case t.isPartition(path):
		return &Refusal{
			"the table is partitioned by it",
			"load the rows anew with --mode recreate and another --partition-by",
		}
	case t.isClustered(path):
		return clustered
	case len(path) == 1 && len(holder.Fields) == len(*t.Partitions)+1:
		return &Refusal{
			"the data files would have no column left", "add the column that takes its place first",
		}
	case len(holder.Fields) == 1:
		return &Refusal{"its struct would have no field left", "drop the struct"}
	}
	t.recordDropped(path)
	*t.Schema = Without(*t.Schema, path)
	t.FollowInProperties()
	return nil
}

// Add puts a nullable field last in a struct. lengths are those of its leaves.
func (t Table) Add(path Path, fieldType protocol.Type, lengths []enforce.Length) {
	*t.Schema = With(*t.Schema, path.Parent(), protocol.Optional(path.Name(), fieldType))
	t.SetLengths(path, lengths)
	t.forgetDropped(path)
}

// SetLengths declares the lengths of the leaves at or inside a path.
func (t Table) SetLengths(path Path, lengths []enforce.Length) {
	all := t.lengths(path)
	first, end := Leaves(protocol.StructOf(At(*t.Schema, path[:1])), path)
	if !slices.Equal(all[first:end], lengths) {
		copy(all[first:end], lengths)
		*t.Schema = Update(*t.Schema, path[:1], func(f *protocol.Field) { *f = enforce.WithLengths(*f, all) })
	}
}

// FollowInProperties respells the list of columns with statistics, where Spark refuses a name
// that the schema lacks, a partition column and a type without bounds.
func (t Table) FollowInProperties() {
	var names []string
	changed := false
	for _, listed := range t.Properties.StatsColumns() {
		path := t.statsColumn(listed)
		changed = changed || path == nil || !path.Within(listed)
		if path != nil {
			names = append(names, path.spell(enforce.QuoteName))
		}
	}
	if changed {
		t.setProperty(protocol.PropStatsColumns, strings.Join(names, ","))
	}
}

// statsColumn returns the present spelling of a listed column, or nil if Spark refuses it.
func (t Table) statsColumn(listed Path) Path {
	path := Follow(*t.Schema, listed)
	if path == nil || t.isPartition(path) || !hasBounds(At(*t.Schema, path).Type) {
		return nil
	}
	return path
}

// RefusedStatsColumns returns the listed columns that Spark refuses.
func (t Table) RefusedStatsColumns() (names []string) {
	for _, listed := range t.Properties.StatsColumns() {
		if path := t.statsColumn(listed); !path.Is(listed) {
			names = append(names, Path(listed).String())
		}
	}
	return names
}

// RefuseClustering says why the table cannot be clustered by the field at a path.
func (t Table) RefuseClustering(path Path) *Refusal {
	leaf, _ := Leaves(*t.Schema, path)
	switch typ := At(*t.Schema, path).Type; {
	case typ.IsNested(), !hasBounds(typ), typ.Kind == protocol.Void,
		column.Leaves(*t.Schema)[leaf].MaxRep > 0:
		return &Refusal{
			fmt.Sprintf("%q has no least and greatest value", path),
			"name numbers, strings, dates or times outside arrays and maps",
		}
	case !datafile.NewLayout(*t.Schema).HasStats(leaf, *t.Properties):
		return &Refusal{
			fmt.Sprintf("the table keeps no statistics for %q", path),
			"list it in --property " + protocol.PropStatsColumns,
		}
	}
	return nil
}

func hasBounds(t protocol.Type) bool {
	return t.Kind != protocol.Boolean && t.Kind != protocol.Binary && !t.IsRepeated()
}

// RefuseType says why the leaf at a path cannot take a type.
func (t Table) RefuseType(path Path, to protocol.Type) *Refusal {
	if t.isClustered(path) && !hasBounds(to) {
		return clustered
	}
	return nil
}

// setProperty unsets the property if the value is empty.
func (t Table) setProperty(key, value string) {
	*t.Properties = t.Properties.With(key, value)
	if value == "" {
		delete(*t.Properties, key)
	}
}

// PathOf returns the path of a leaf.
func PathOf(leaf column.Leaf) Path {
	path := make(Path, len(leaf.Path))
	for i, field := range leaf.Path {
		path[i] = field.Name
	}
	return path
}
