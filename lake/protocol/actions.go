package protocol

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Action is one line of a commit or one row of a checkpoint. At most one member is set.
// All times in actions are milliseconds since 1970.
type Action struct {
	CommitInfo *CommitInfo     `json:"commitInfo,omitempty"`
	Protocol   *Protocol       `json:"protocol,omitempty"`
	Metadata   *Metadata       `json:"metaData,omitempty"`
	Txn        *Txn            `json:"txn,omitempty"`
	Domain     *DomainMetadata `json:"domainMetadata,omitempty"`
	Add        *Add            `json:"add,omitempty"`
	Remove     *Remove         `json:"remove,omitempty"`
	Change     *ChangeFile     `json:"cdc,omitempty"`
}

// ChangeFile is a file of the change data feed. If a commit has any, they alone tell what it changed.
type ChangeFile struct {
	Path            string          `json:"path"`
	PartitionValues PartitionValues `json:"partitionValues"`
	Size            int64           `json:"size"`
	// DataChange is always false.
	DataChange bool `json:"dataChange"`
}

// Add makes a data file part of the table.
type Add struct {
	// Path is a URI, relative to the table or absolute. See EncodePath.
	Path             string          `json:"path"`
	PartitionValues  PartitionValues `json:"partitionValues"`
	Size             int64           `json:"size"`
	ModificationTime int64           `json:"modificationTime"`
	DataChange       bool            `json:"dataChange"`
	// Stats is JSON text, or empty where nothing is known.
	Stats          string            `json:"stats,omitempty"`
	Tags           map[string]string `json:"tags,omitempty"`
	DeletionVector *DeletionVector   `json:"deletionVector,omitempty"`
	// BaseRowID and DefaultRowCommitVersion belong to row tracking. Leave them nil for a new file:
	// the commit fills them in. A file that is added again, with a new deletion vector, keeps them.
	BaseRowID               *int64 `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64 `json:"defaultRowCommitVersion,omitempty"`
	ClusteringProvider      string `json:"clusteringProvider,omitempty"`
}

// NumRecords returns the file's rows, deleted ones included, if its statistics tell.
func (a Add) NumRecords() (rows int64, known bool) {
	var stats struct {
		NumRecords *int64 `json:"numRecords"`
	}
	if json.Unmarshal([]byte(a.Stats), &stats) != nil || stats.NumRecords == nil || *stats.NumRecords < 0 {
		return 0, false
	}
	return *stats.NumRecords, true
}

// RowCountStats returns statistics that tell only the file's rows, if its own do. The rest of them
// is most of what a file takes in memory.
func (a Add) RowCountStats() string {
	rows, known := a.NumRecords()
	if !known {
		return ""
	}
	return fmt.Sprintf(`{"numRecords":%d}`, rows)
}

// Removal returns the action that takes this file, with this deletion vector, out of the table.
func (a Add) Removal(at time.Time, dataChange bool) Remove {
	return Remove{
		Path: a.Path, DeletionTimestamp: at.UnixMilli(), DataChange: dataChange, ExtendedFileMetadata: true,
		PartitionValues: a.PartitionValues, Size: a.Size, Tags: a.Tags, DeletionVector: a.DeletionVector,
		BaseRowID: a.BaseRowID, DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}
}

// Remove takes a data file out of the table, and stays as its tombstone.
type Remove struct {
	Path              string `json:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp"`
	DataChange        bool   `json:"dataChange"`
	// ExtendedFileMetadata tells that PartitionValues, Size and Tags are known.
	ExtendedFileMetadata    bool              `json:"extendedFileMetadata"`
	PartitionValues         PartitionValues   `json:"partitionValues"`
	Size                    int64             `json:"size"`
	Tags                    map[string]string `json:"tags,omitempty"`
	DeletionVector          *DeletionVector   `json:"deletionVector,omitempty"`
	BaseRowID               *int64            `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty"`
}

// PartitionValues holds a file's partition values as text, by physical column name.
// The empty string is null, as the protocol has it for every type.
type PartitionValues map[string]string

// MarshalJSON writes an object, also when there are no values, with null for the empty string.
func (v PartitionValues) MarshalJSON() ([]byte, error) {
	values := make(map[string]*string, len(v))
	for name, value := range v {
		values[name] = nil
		if value != "" {
			values[name] = &value
		}
	}
	return marshal(values)
}

// DeletionVector says where the set of a file's deleted rows is kept.
type DeletionVector struct {
	// StorageType is "u" (a file named by a UUID), "p" (an absolute URI) or "i" (inline).
	StorageType    string `json:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// ID tells two vectors of one data file apart. It is empty for nil.
func (d *DeletionVector) ID() string {
	switch {
	case d == nil:
		return ""
	case d.Offset == nil:
		return d.StorageType + d.PathOrInlineDV
	default:
		return d.StorageType + d.PathOrInlineDV + "@" + strconv.Itoa(int(*d.Offset))
	}
}

// Metadata holds a table's identity, schema, partitioning and properties.
type Metadata struct {
	ID           string `json:"id"`
	Name         string `json:"name,omitempty"`
	Description  string `json:"description,omitempty"`
	Format       Format `json:"format"`
	SchemaString string `json:"schemaString"`
	// PartitionColumns holds logical names.
	PartitionColumns []string   `json:"partitionColumns"`
	Configuration    Properties `json:"configuration"`
	CreatedTime      *int64     `json:"createdTime,omitempty"`
}

// Format names the format of the data files.
type Format struct {
	Provider string     `json:"provider"`
	Options  Properties `json:"options"`
}

// NewMetadata describes a new table, with a new id.
func NewMetadata(schema Type, partitionColumns []string, properties Properties) (Metadata, error) {
	return Metadata{
		ID: uuid.NewString(), Format: Format{Provider: "parquet"}, CreatedTime: new(time.Now().UnixMilli()),
		PartitionColumns: partitionColumns, Configuration: properties,
	}.WithSchema(schema)
}

// Schema parses SchemaString. Where column mapping is off, stray ids and physical names are
// left out, so that Field.PhysicalName is always the name in the data files.
func (m Metadata) Schema() (Type, error) {
	schema, err := parseSchema(m.SchemaString)
	if err != nil {
		return Type{}, fmt.Errorf("the table's schema is unreadable: %w", err)
	}
	if schema.Kind != Struct {
		return Type{}, fmt.Errorf("the table's schema is %q, not a struct", schema)
	}
	if m.MappingMode() == MappingNone {
		schema.eachStructField((*Field).unmap)
	}
	return schema, nil
}

// WithSchema returns m with another schema and all else kept.
func (m Metadata) WithSchema(schema Type) (Metadata, error) {
	text, err := schema.MarshalJSON()
	m.SchemaString = string(text)
	return m, err
}

// Equal reports whether both describe the same table, however the JSON of their schemas is laid out.
func (m Metadata) Equal(other Metadata) bool {
	if m.SchemaString == other.SchemaString { // a wide one takes long to spell
		m.SchemaString, other.SchemaString = "", ""
	}
	canonical := func(m Metadata) string {
		if schema, err := m.Schema(); err == nil {
			m, _ = m.WithSchema(schema) // What was read as JSON has a JSON form.
		}
		text, _ := m.MarshalJSON()
		return string(text)
	}
	return canonical(m) == canonical(other)
}

// MarshalJSON writes an empty list, not null, for a table without partitions.
func (m Metadata) MarshalJSON() ([]byte, error) {
	type plain Metadata
	m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	return marshal(plain(m))
}

// Txn records the progress of an application. The latest one counts, not the greatest.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// DomainMetadata holds the configuration of a named domain.
type DomainMetadata struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}
