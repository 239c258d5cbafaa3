package checkpoint

import "github.com/lakemerge/lakemerge/lake/protocol"

// A decoder binds the leaves of one kind of entry, and returns what builds the entry of their current row.
var decoders = map[Kind]func(*action) func() Entry{
	Protocol: bindProtocol, Metadata: bindMetadata, Txns: bindTxn, Domains: bindDomain,
	Sidecars: bindSidecar, Adds: bindAdd, Removes: bindRemove,
}

func bindProtocol(a *action) func() Entry {
	reader, writer := a.keyLeaf("minReaderVersion"), a.leaf("minWriterVersion")
	readerFeatures, writerFeatures := a.list("readerFeatures"), a.list("writerFeatures")
	return func() (e Entry) {
		e.Protocol = &protocol.Protocol{
			MinReaderVersion: int(reader.integer()), MinWriterVersion: int(writer.integer()),
			ReaderFeatures: readerFeatures(), WriterFeatures: writerFeatures(),
		}
		return e
	}
}

func bindMetadata(a *action) func() Entry {
	schema, id, name, description := a.keyLeaf("schemaString"), a.leaf("id"), a.leaf("name"), a.leaf("description")
	provider, options := a.leaf("format", "provider"), a.textMap("format", "options")
	partitions, configuration, created := a.list("partitionColumns"), a.textMap("configuration"), a.leaf("createdTime")
	return func() (e Entry) {
		e.Metadata = &protocol.Metadata{
			ID: id.text(), Name: name.text(), Description: description.text(), SchemaString: schema.text(),
			Format:           protocol.Format{Provider: provider.text(), Options: options()},
			PartitionColumns: partitions(), Configuration: configuration(), CreatedTime: created.optionalInteger(),
		}
		return e
	}
}

func bindTxn(a *action) func() Entry {
	app, version, updated := a.keyLeaf("appId"), a.leaf("version"), a.leaf("lastUpdated")
	return func() (e Entry) {
		e.Txn = &protocol.Txn{AppID: app.text(), Version: version.integer(), LastUpdated: updated.optionalInteger()}
		return e
	}
}

func bindDomain(a *action) func() Entry {
	domain, configuration, removed := a.keyLeaf("domain"), a.leaf("configuration"), a.leaf("removed")
	return func() (e Entry) {
		e.Domain = &protocol.DomainMetadata{Domain: domain.text(), Configuration: configuration.text(), Removed: removed.boolean()}
		return e
	}
}

func bindSidecar(a *action) func() Entry {
	path, size := a.keyLeaf("path"), a.leaf("sizeInBytes")
	return func() Entry { return Entry{Sidecar: &Sidecar{Path: path.text(), Size: size.integer()}} }
}

// bindFile binds what an add and a remove have in common.
func bindFile(a *action) func() protocol.Add {
	path, partitions, size, tags := a.keyLeaf("path"), a.textMap("partitionValues"), a.leaf("size"), a.textMap("tags")
	vector, baseRow, rowVersion := bindVector(a), a.leaf("baseRowId"), a.leaf("defaultRowCommitVersion")
	dataChange := a.leaf("dataChange")
	return func() protocol.Add {
		return protocol.Add{
			Path: path.text(), PartitionValues: partitions(), Size: size.integer(), DataChange: dataChange.boolean(),
			Tags: tags(), DeletionVector: vector(),
			BaseRowID: baseRow.optionalInteger(), DefaultRowCommitVersion: rowVersion.optionalInteger(),
		}
	}
}

func bindAdd(a *action) func() Entry {
	file, modified, clustering := bindFile(a), a.leaf("modificationTime"), a.leaf("clusteringProvider")
	stats, parsedStats := a.leaf("stats"), bindParsed(a, a.find("stats_parsed"))
	var text []byte
	return func() (e Entry) {
		e.Add = new(file())
		e.Add.ModificationTime, e.Add.ClusteringProvider, e.Add.Stats = modified.integer(), clustering.text(), stats.text()
		if e.Add.Stats == "" {
			text = parsedStats(text[:0])
			e.Add.Stats = string(text)
		}
		return e
	}
}

func bindRemove(a *action) func() Entry {
	file, deleted, extended := bindFile(a), a.leaf("deletionTimestamp"), a.leaf("extendedFileMetadata")
	return func() (e Entry) {
		f := file()
		e.Remove = &protocol.Remove{
			Path: f.Path, DeletionTimestamp: deleted.integer(), DataChange: f.DataChange, ExtendedFileMetadata: extended.boolean(),
			PartitionValues: f.PartitionValues, Size: f.Size, Tags: f.Tags, DeletionVector: f.DeletionVector,
			BaseRowID: f.BaseRowID, DefaultRowCommitVersion: f.DefaultRowCommitVersion,
		}
		return e
	}
}

func bindVector(a *action) func() *protocol.DeletionVector {
	member := func(name string) *leaf { return a.leaf("deletionVector", name) }
	storageType, path, offset := member("storageType"), member("pathOrInlineDv"), member("offset")
	size, cardinality := member("sizeInBytes"), member("cardinality")
	return func() *protocol.DeletionVector {
		if storageType.text() == "" {
			return nil
		}
		vector := &protocol.DeletionVector{
			StorageType: storageType.text(), PathOrInlineDV: path.text(),
			SizeInBytes: int32(size.integer()), Cardinality: cardinality.integer(),
		}
		if !offset.isNull() {
			vector.Offset = new(int32(offset.integer()))
		}
		return vector
	}
}
