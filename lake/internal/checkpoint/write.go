package checkpoint

import (
	"errors"
	"io"
	"maps"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/wire"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const (
	// batchRows is how many rows gather before they are encoded.
	batchRows = 256
	// groupBytes bounds the text in a row group, which the library holds in memory.
	groupBytes = 16 << 20
	// rowOverhead stands for a row's short values in that sum.
	rowOverhead = 100
	// pagesBytes is for the open pages of all columns. Even one of nulls fills its share.
	pagesBytes = 2 << 20
)

// Writer streams a classic checkpoint. File actions start a row group of their own,
// so a reader that wants the other actions, written first, touches little of the file.
type Writer struct {
	out     *parquet.GenericWriter[any]
	root    *node
	buffers []*buffer

	statsAsJSON       bool
	stats, partitions []typedField

	inFiles            bool
	batched, groupSize int
}

// NewWriter starts a checkpoint of a table with the given metadata.
func NewWriter(out io.Writer, m protocol.Metadata) (*Writer, error) {
	asJSON, asStruct := m.Configuration.CheckpointStats()
	w := &Writer{statsAsJSON: asJSON}
	if asStruct {
		schema, err := m.Schema()
		if err != nil {
			return nil, err
		}
		w.stats, w.partitions = statsFields(schema, m), partitionFields(schema, m)
	}
	schema := parquet.NewSchema("checkpoint", w.layout())
	w.root = newNode(schema, &w.buffers)
	wanted := m.Configuration.ParquetFormat()
	// Bounds stay on: told to skip them, the library writes a page index of zeros, by which a
	// reader would drop rows.
	w.out = parquet.NewGenericWriter[any](out, schema,
		parquet.Compression(codec(wire.CodecOf(wanted.Codec))),
		parquet.PageBufferSize(max(pagesBytes/len(w.buffers), 4<<10)),
		parquet.DataPageVersion(max(wanted.PageVersion, 1)),
		parquet.DefaultEncoding(&parquet.Plain),
		parquet.DataPageStatistics(false),
		parquet.KeyValueMetadata(wire.SparkVersionKey, wire.GregorianSpark))
	return w, nil
}

// A codec lets the library compress as data files do. It lacks one of the protocol's codecs itself.
type codec format.CompressionCodec

func (c codec) CompressionCodec() format.CompressionCodec { return format.CompressionCodec(c) }
func (c codec) String() string                            { return c.CompressionCodec().String() }
func (c codec) Decode(_, _ []byte) ([]byte, error)        { return nil, errors.ErrUnsupported }

func (c codec) Encode(dst, src []byte) ([]byte, error) {
	return wire.Compress(c.CompressionCodec(), dst[:0], src)
}

func (w *Writer) layout() parquet.Group {
	type members = parquet.Group
	group := parquet.Optional
	text, boolean := group(parquet.String()), group(parquet.Leaf(parquet.BooleanType))
	integer, long := group(parquet.Leaf(parquet.Int32Type)), group(parquet.Leaf(parquet.Int64Type))
	list, textMap := group(parquet.List(text)), group(parquet.Map(parquet.String(), text))
	file := members{
		"path": text, "partitionValues": textMap, "size": long, "dataChange": boolean,
		"baseRowId": long, "defaultRowCommitVersion": long,
		"deletionVector": group(members{
			"storageType": text, "pathOrInlineDv": text,
			"offset": integer, "sizeInBytes": integer, "cardinality": long,
		}),
	}
	add := members{"modificationTime": long, "tags": textMap, "clusteringProvider": text, "stats": text}
	remove := members{"deletionTimestamp": long, "extendedFileMetadata": boolean}
	maps.Copy(add, file)
	maps.Copy(remove, file)
	if w.stats != nil {
		add["stats_parsed"] = typedGroup(w.stats)
	}
	if w.partitions != nil {
		add["partitionValues_parsed"] = typedGroup(w.partitions)
	}
	return members{
		string(Adds): group(add), string(Removes): group(remove),
		string(Txns):    group(members{"appId": text, "version": long, "lastUpdated": long}),
		string(Domains): group(members{"domain": text, "configuration": text, "removed": boolean}),
		string(Protocol): group(members{
			"minReaderVersion": integer, "minWriterVersion": integer,
			"readerFeatures": list, "writerFeatures": list,
		}),
		string(Metadata): group(members{
			"id": text, "name": text, "description": text,
			"format":       group(members{"provider": text, "options": textMap}),
			"schemaString": text, "partitionColumns": list, "configuration": textMap, "createdTime": long,
		}),
	}
}

// Write adds an action as one row.
func (w *Writer) Write(a protocol.Action) error {
	if isFile := a.Add != nil || a.Remove != nil; isFile != w.inFiles || w.groupSize >= groupBytes {
		if err := w.endGroup(); err != nil {
			return err
		}
		w.inFiles = isFile
	}
	if err := w.set(a); err != nil {
		return err
	}
	for _, column := range w.root.children {
		column.endRow(0)
	}
	w.groupSize += rowOverhead
	w.batched++
	if w.batched < batchRows {
		return nil
	}
	return w.encodeBatch()
}

// Close writes the footer.
func (w *Writer) Close() error {
	if err := w.encodeBatch(); err != nil {
		return err
	}
	return w.out.Close()
}

func (w *Writer) encodeBatch() error {
	if w.batched == 0 {
		return nil
	}
	w.batched = 0
	for i, column := range w.out.ColumnWriters() {
		if _, err := column.WriteRowValues(w.buffers[i].values); err != nil {
			return err
		}
		w.buffers[i].values = w.buffers[i].values[:0]
	}
	return nil
}

func (w *Writer) endGroup() error {
	if err := w.encodeBatch(); err != nil {
		return err
	}
	w.groupSize = 0
	return w.out.Flush()
}

func (w *Writer) set(a protocol.Action) error {
	column := func(kind Kind) *node { return w.root.child(string(kind)) }
	switch {
	case a.Add != nil:
		return w.setAdd(column(Adds), a.Add)
	case a.Remove != nil:
		setRemove(column(Removes), a.Remove)
	case a.Protocol != nil:
		setProtocol(column(Protocol), a.Protocol)
	case a.Metadata != nil:
		setMetadata(column(Metadata), a.Metadata)
	case a.Txn != nil:
		column(Txns).setText("appId", a.Txn.AppID)
		column(Txns).setLong("version", a.Txn.Version)
		column(Txns).setOptionalLong("lastUpdated", a.Txn.LastUpdated)
	case a.Domain != nil:
		column(Domains).setText("domain", a.Domain.Domain)
		column(Domains).setText("configuration", a.Domain.Configuration)
		column(Domains).setBoolean("removed", a.Domain.Removed)
	}
	return nil
}

func (w *Writer) setAdd(n *node, add *protocol.Add) error {
	w.groupSize += len(add.Path) + len(add.Stats)
	setFile(n, add.Path, add.DeletionVector, add.BaseRowID, add.DefaultRowCommitVersion)
	n.setMap("partitionValues", add.PartitionValues, true)
	n.setLong("size", add.Size)
	n.setLong("modificationTime", add.ModificationTime)
	n.setOptionalText("clusteringProvider", add.ClusteringProvider)
	if len(add.Tags) > 0 {
		n.setMap("tags", add.Tags, false)
	}
	// A file with a deletion vector must keep its number of rows, whatever the properties say.
	if w.statsAsJSON || w.stats == nil && add.DeletionVector != nil {
		n.setOptionalText("stats", add.Stats)
	}
	if w.stats != nil {
		n.child("stats_parsed").setStats(w.stats, []byte(add.Stats))
	}
	if w.partitions == nil {
		return nil
	}
	return n.child("partitionValues_parsed").setPartitions(w.partitions, add.PartitionValues)
}

func setRemove(n *node, remove *protocol.Remove) {
	setFile(n, remove.Path, remove.DeletionVector, remove.BaseRowID, remove.DefaultRowCommitVersion)
	n.setLong("deletionTimestamp", remove.DeletionTimestamp)
	n.setBoolean("extendedFileMetadata", remove.ExtendedFileMetadata)
	if remove.ExtendedFileMetadata {
		n.setMap("partitionValues", remove.PartitionValues, true)
		n.setLong("size", remove.Size)
	}
}

func setFile(n *node, path string, vector *protocol.DeletionVector, baseRow, rowVersion *int64) {
	n.setText("path", path)
	n.setBoolean("dataChange", false)
	n.setOptionalLong("baseRowId", baseRow)
	n.setOptionalLong("defaultRowCommitVersion", rowVersion)
	if vector == nil {
		return
	}
	n = n.child("deletionVector")
	n.setText("storageType", vector.StorageType)
	n.setText("pathOrInlineDv", vector.PathOrInlineDV)
	n.setInt("sizeInBytes", vector.SizeInBytes)
	n.setLong("cardinality", vector.Cardinality)
	if vector.Offset != nil {
		n.setInt("offset", *vector.Offset)
	}
}

func setProtocol(n *node, p *protocol.Protocol) {
	n.setInt("minReaderVersion", int32(p.MinReaderVersion))
	n.setInt("minWriterVersion", int32(p.MinWriterVersion))
	if p.MinReaderVersion >= 3 {
		n.setList("readerFeatures", p.ReaderFeatures)
	}
	if p.MinWriterVersion >= 7 {
		n.setList("writerFeatures", p.WriterFeatures)
	}
}

func setMetadata(n *node, m *protocol.Metadata) {
	n.setText("id", m.ID)
	n.setOptionalText("name", m.Name)
	n.setOptionalText("description", m.Description)
	n.child("format").setText("provider", m.Format.Provider)
	n.child("format").setMap("options", m.Format.Options, false)
	n.setText("schemaString", m.SchemaString)
	n.setList("partitionColumns", m.PartitionColumns)
	n.setMap("configuration", m.Configuration, false)
	n.setOptionalLong("createdTime", m.CreatedTime)
}
