package merge

import (
	"time"

	"github.com/lakemerge/lakemerge/storage"
)

// Defaults for the sizes of a Job, in bytes.
const (
	DefaultTargetFileSize = 256 << 20
	DefaultMaxRewrite     = 20 << 30
	DefaultMemory         = 1 << 30
)

// Mode says what a load does with the rows that the table already has.
type Mode string

// The modes of a load.
const (
	ModeAppend Mode = "append"
	ModeMerge  Mode = "merge"
	// ModeSchema evolves the schema and loads no row. A source may then be a Delta table.
	ModeSchema Mode = "schema"
	// ModeOverwrite replaces the rows, ModeOverwritePartitions those of the partitions that the sources have rows for,
	// and ModeRecreate the rows and the schema.
	ModeOverwrite           Mode = "overwrite"
	ModeOverwritePartitions Mode = "overwrite-partitions"
	ModeRecreate            Mode = "recreate"
	// ModeStage evolves the schema and writes the rows to Job.StageDir, for another engine to merge.
	ModeStage Mode = "stage"
	// ModeSCD2 keeps history: each version of a key is a row, with __START_AT and __END_AT.
	ModeSCD2 Mode = "scd2"
)

// ColumnOrder says whose order the table's columns have.
type ColumnOrder string

// The orders of columns.
const (
	// OrderTable keeps the table's order, with new columns last.
	OrderTable  ColumnOrder = "table"
	OrderSource ColumnOrder = "source"
)

// FileOrder says in which order files load, and so which of them wins a key.
type FileOrder string

// The orders of files.
const (
	// OrderName takes the sources in turn, and the files of a folder or glob in natural order: batch9, batch10.
	OrderName FileOrder = "name"
	// OrderModified takes the files of all sources by the time when they were last modified, oldest first.
	OrderModified FileOrder = "modified"
)

// A Feed names a replication tool whose change files a load reads.
type Feed string

// The feeds.
const (
	// FeedDMS is what AWS Database Migration Service writes to S3, as CSV or Parquet.
	FeedDMS Feed = "dms"
	// FeedDebezium is Debezium's events, as JSON.
	FeedDebezium Feed = "debezium"
)

// A CopyChoice is a value of Job.Copies.
type CopyChoice string

// The choices for a copy. Each is recorded, so that the next run does not ask again.
const (
	CopiesSkip CopyChoice = "skip"
	CopiesLoad CopyChoice = "load"
)

// A ChangeChoice is a value of Job.Changed.
type ChangeChoice string

// The choices for a changed file. Each is recorded, so that the next run does not ask again.
const (
	// ChangedAppend keeps the file's earlier rows, and ChangedReplace deletes them, which needs lineage.
	ChangedAppend  ChangeChoice = "append"
	ChangedReplace ChangeChoice = "replace"
	ChangedSkip    ChangeChoice = "skip"
)

// Dedupe says which of a file's rows with one key wins.
type Dedupe string

// DedupeLast takes a file's rows as being in order, oldest first.
const DedupeLast Dedupe = "last"

// A DerivedColumn is a name, and the expression that gives its values.
type DerivedColumn struct{ Name, Expr string }

// A Shard is one of Count parts of a job's files, numbered from 0.
type Shard struct{ Index, Count int }

// A Job describes one load. Only Table and Sources are required.
type Job struct {
	// Table is the local path or URI of the Delta table. The first load creates it.
	Table string
	// Sources are files, folders and globs, as local paths or URIs.
	Sources []string
	// Pattern keeps only those files of a folder or glob whose name matches one of these globs.
	Pattern []string
	// Ignore leaves out the files and folders of a folder or glob that match one of these globs.
	// One without a slash matches a name at any depth, and one with a slash the path below the source.
	Ignore []string
	// MinAge leaves the files of a folder or glob for a later run until they have not been modified for so long.
	MinAge time.Duration
	// FileOrder defaults to OrderName.
	FileOrder FileOrder
	// Archive is a folder that the files move to once they are loaded, under their paths below the source.
	// It is found by ResolveSource if a source is in the same store, and else by Resolve.
	Archive string
	// Format is one of [FormatNames], such as csv. By default each file's extension decides, then its content.
	Format string
	// Feed reads the files as a replication tool's, which say what each row does. It needs a Key.
	Feed Feed
	// NoFolderColumns keeps folder names such as day=2026-01-31 from becoming columns.
	NoFolderColumns bool
	// NormalizeNames replaces spaces and ,;{}()= in the sources' column names with underscores.
	// The other fields of the job then use the new names.
	NormalizeNames bool
	// Reload loads files even if the table already holds their content.
	Reload bool
	// Copies says what to do with a file whose content was loaded from elsewhere.
	// By default it is ErrBadData, unless loading it is harmless.
	Copies CopyChoice
	// Changed says what to do with a loaded file that has changed, and not only grown.
	// By default a merge loads it, and in an append it is ErrBadData.
	Changed ChangeChoice
	// MaxFiles, unless it is 0, leaves all but the first so many pending files for a later run.
	MaxFiles int
	// Shard, if set, loads only that part of the files, so that several workers can append at once.
	Shard *Shard

	// Mode defaults to ModeMerge if Key is set, and else to ModeAppend.
	Mode Mode
	// Key names the columns that identify a row in a merge.
	Key []string
	// InsertOnly leaves matched rows alone.
	InsertOnly bool
	// OrderBy names the column whose greatest value wins among rows with one key, the stored row included.
	// Several have commas between them, as in "file,pos", and a comma in a name is spelled `\,`.
	OrderBy string
	// Dedupe says what to do where a file has a key twice and there is no OrderBy. By default it is ErrBadData.
	Dedupe Dedupe
	// DeleteWhen marks the source rows whose key is to be deleted.
	DeleteWhen *DeleteMarker
	// DeleteMissing takes all the files found as one snapshot, and deletes the rows whose key it lacks.
	DeleteMissing bool
	// AllowEmpty lets a snapshot without rows empty the table.
	AllowEmpty bool
	// StageDir is the folder that takes the batches of ModeStage.
	StageDir string

	// On overrides the action for a kind of schema change.
	On map[ChangeKind]Action
	// Strict rejects every kind of change that On does not name.
	Strict bool
	// Review holds every kind of change that On does not name.
	Review bool
	// ExpectSchema is the path or URI of a file with what "lakemerge schema --json" prints.
	// A table of another shape rejects the load.
	ExpectSchema string
	// Rename gives columns new names, once. Sources with either name land in them from then on.
	Rename map[string]string
	// ColumnOrder defaults to OrderTable.
	ColumnOrder ColumnOrder
	// Cast converts source columns, value by value, to the named Delta types before the schemas are united.
	Cast map[string]string
	// Include keeps only the named source columns, and Exclude leaves the named ones out.
	Include, Exclude []string
	// Derive computes columns, in order, from the sources' and from each other. One takes the place of a
	// source's column of its name. Where then keeps the rows for which it is true. Both are Spark SQL.
	Derive []DerivedColumn
	Where  string
	// Timezone reads timestamps without a zone as instants in this IANA zone.
	Timezone string
	// TruncateNanos drops the digits of a timestamp below a microsecond, where the load would refuse them.
	TruncateNanos bool
	// EmptyPartitionAsNull stores an empty string in a partition column as null, where the load would refuse it.
	EmptyPartitionAsNull bool
	// Rescue loads null for a value or a column that does not fit, and keeps it in the column _rescued_data.
	// Text has the quarantine, and the limit for both.
	Rescue bool
	// Text settles how CSV and JSON sources are read.
	Text TextOptions

	// PartitionBy names a new table's partition columns. An existing table must have the same.
	PartitionBy []string
	// Lineage adds the columns _source_file, _source_row and _loaded_at. A table that has them needs no asking.
	Lineage bool
	// Properties are set on the table. One that is already set must have the same value.
	Properties map[string]string
	// EnableFeatures consents to Delta table features, which shut out the clients that lack them.
	EnableFeatures []string
	// Catalog is glue:DATABASE.TABLE or unity:CATALOG.SCHEMA.TABLE, whose entry is kept equal to
	// the table. The environment names the server and the credentials.
	Catalog string
	// UserMetadata is a remark for the table's history, on the commit that changes rows or schema.
	UserMetadata string

	// TargetFileSize is the size that data files should have; 0 means DefaultTargetFileSize.
	TargetFileSize int64
	// MaxRewrite limits the data that a schema change may rewrite; 0 means DefaultMaxRewrite.
	MaxRewrite int64
	// Memory is the budget that the job's buffers are sized for; 0 means DefaultMemory.
	Memory int64
	// TempDir takes what does not fit in Memory; empty means the system's temporary folder.
	TempDir string

	// Resolve finds the store of a path or URI.
	// By default it serves local files, S3, GCS and Azure, configured by the environment.
	Resolve storage.Resolver
	// ResolveSource does that for Sources. The default is Resolve, if that is set, and else resolve.ForSources.
	ResolveSource storage.Resolver
	// Progress, if set, is told how far the job is. Calls come from any goroutine, one at a time.
	Progress func(Progress)
}

// A DeleteMarker names a source column, which is not stored, and those of its values that mean "delete this key".
type DeleteMarker struct {
	Column string
	Values []string
}

// TextOptions override what is detected in CSV and JSON sources.
type TextOptions struct {
	// Delimiter separates cells, and Decimal is the decimal mark, "." or ",".
	Delimiter, Decimal string
	// Quote encloses cells, and is " by default.
	// Escape, such as \, protects the character after it and spells \N, \t and \n.
	// Comment starts the lines to skip. Each may be "none", which says that the files have no such thing.
	Quote, Escape, Comment string
	// Encoding names that of files without a byte order mark, such as windows-1252. The default is UTF-8.
	Encoding string
	// DateFormat and TimestampFormat are in strftime form.
	DateFormat, TimestampFormat string
	// Null lists spellings of null besides the empty cell.
	Null []string
	// SkipRows is the number of lines above the header; nil detects it.
	SkipRows *int
	// SkipFooter is the number of lines below the rows of a delimited file, not counting blank ones at its very end.
	SkipFooter int
	// NoFooter takes every row as data, also one that looks like totals. It is what --skip-footer 0 says.
	NoFooter bool
	// SkipUnits leaves out a row of units under the header.
	SkipUnits bool
	// Columns names the cells of delimited files that have no header. With FeedDMS it leaves out Op.
	Columns []string
	// NoHeader takes the first row as data.
	NoHeader bool
	// Records is the dotted path of an array inside each JSON document, whose elements are then the rows.
	Records string
	// Sheet names the one to load of each workbook. The default is the only visible one with data.
	Sheet string
	// Quarantine is a folder that takes bad rows and unreadable files of any format, so that the rest can load.
	Quarantine string
	// MaxBadRows fails the load if more rows and files than this would be quarantined or rescued; nil sets no limit.
	MaxBadRows *int64
}

// Progress is a job's position in one of its stages.
type Progress struct {
	// Stage is a short phrase for people, such as "writing".
	Stage string
	// Done and Total share a unit that depends on the stage. Total is 0 if it is not known.
	Done, Total int64
}
