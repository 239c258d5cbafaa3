package merge

import (
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// configure applies the job's partitioning, properties and features to an existing table.
func (a *attempt) configure() (err error) {
	if have := a.metadata.PartitionColumns; len(a.PartitionBy) > 0 && !slices.Equal(foldAll(a.PartitionBy), foldAll(have)) {
		return fault.Usage("the table is partitioned by %s, not by %s; leave out --partition-by, or load into a new table",
			listOrNothing(have), listOrNothing(a.PartitionBy))
	}
	current := a.metadata.Configuration
	if a.protocol, a.metadata.Configuration, err = a.protocol.Upgrade(current, a.properties, a.EnableFeatures); err != nil {
		return fault.Mark(ErrUsage, err)
	}
	for _, key := range slices.Sorted(maps.Keys(current)) {
		wanted := a.metadata.Configuration[key]
		if sameSetting(key, current[key], wanted) {
			a.metadata.Configuration[key] = current[key]
			continue
		}
		return fault.Usage("the table's property %q is %q, and a load does not change it to %q; leave out the --property or --enable-feature that asks for that",
			key, current[key], wanted)
	}
	return nil
}

// sameSetting allows for another engine's spelling of a value, such as TRUE.
func sameSetting(key, have, want string) bool {
	canonical, err := protocol.Properties{key: have}.Validate()
	return have == want || err == nil && canonical[key] == want
}

func listOrNothing(names []string) string {
	if len(names) == 0 {
		return "nothing"
	}
	return strings.Join(names, ",")
}

func (a *attempt) isReconfigured() bool {
	return !a.protocol.Equal(a.snapshot.Protocol()) || !maps.Equal(a.metadata.Configuration, a.snapshot.Metadata().Configuration)
}

// describeNewTable makes the protocol and metadata of a first load.
func (a *attempt) describeNewTable() error {
	partitions := make([]string, len(a.PartitionBy))
	for i, name := range a.PartitionBy {
		at := a.schema.Index(name)
		if at < 0 {
			return fault.Usage("--partition-by %q: no source has such a column with a type; check the name, or give it a type with --cast", name)
		}
		if t := a.schema.Fields[at].Type; t.IsNested() {
			return fault.Usage("--partition-by %q: the column is %s, and a partition column must be of a primitive type", name, t)
		}
		partitions[i] = a.schema.Fields[at].Name
	}
	if len(partitions) == len(a.schema.Fields) {
		return fault.Usage("--partition-by names every column, which would leave none for the data files; leave one out")
	}
	var properties protocol.Properties
	var err error
	if a.protocol, properties, err = protocol.ForNewTable(a.schema, a.properties, a.EnableFeatures); err != nil {
		return fault.Mark(ErrUsage, err)
	}
	if a.metadata, err = protocol.NewMetadata(a.schema, partitions, properties); err != nil {
		return err
	}
	a.metadata, err = protocol.MapColumns(a.metadata, nil)
	return err
}

// describeEvolvedTable puts the new schema into the metadata. An unchanged one keeps its text, and so disturbs no racer.
func (a *attempt) describeEvolvedTable(schemaChanged bool) (err error) {
	if schemaChanged {
		if a.metadata, err = a.metadata.WithSchema(a.schema); err != nil {
			return err
		}
	}
	if schemaChanged || a.isReconfigured() {
		if a.metadata, err = protocol.MapColumns(a.metadata, new(a.snapshot.Metadata())); err != nil {
			return fault.Mark(ErrUsage, err)
		}
	}
	return nil
}
