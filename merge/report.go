package merge

import (
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// Status is the outcome of a job.
type Status string

// The outcomes of a job.
const (
	StatusLoaded    Status = "loaded"
	StatusUnchanged Status = "unchanged"
	StatusPlanned   Status = "planned"
	StatusRejected  Status = "rejected"
	StatusHeld      Status = "held"
	StatusFailed    Status = "failed"
	// StatusAltered and StatusDeleted are what Alter and Delete give in place of StatusLoaded.
	StatusAltered Status = "altered"
	StatusDeleted Status = "deleted"
)

// ChangeKind is a way in which a source's schema differs from the table's.
type ChangeKind string

// The kinds of schema change.
const (
	KindAdd          ChangeKind = "add"
	KindWiden        ChangeKind = "widen"
	KindNarrow       ChangeKind = "narrow"
	KindIncompatible ChangeKind = "incompatible"
	KindMissing      ChangeKind = "missing"
)

// The kinds of change that only a person asks for. From and To are types, except where noted.
const (
	KindDrop   ChangeKind = "drop"
	KindRetype ChangeKind = "retype"
	// KindLength is a change among string, char(n) and varchar(n).
	KindLength ChangeKind = "length"
	// KindRename has the names, KindComment the comments, and KindNullability "nullable" and "not null".
	KindRename      ChangeKind = "rename"
	KindComment     ChangeKind = "comment"
	KindNullability ChangeKind = "nullability"
	// KindBackfill has the value in To. KindProperty has the property's key in Column, and its values.
	KindBackfill ChangeKind = "backfill"
	KindProperty ChangeKind = "property"
	// KindPurge takes the bytes of dropped columns out of the data files, and has no column.
	KindPurge ChangeKind = "purge"
	// KindClustering has no column either. From and To list the clustering columns.
	KindClustering ChangeKind = "clustering"
)

// Action is what a job does about a schema change.
type Action string

// The actions on a schema change.
const (
	ActionApply  Action = "apply"
	ActionReject Action = "reject"
	ActionHold   Action = "hold"
	ActionIgnore Action = "ignore"
	ActionUpcast Action = "upcast"
	ActionKeep   Action = "keep"
	ActionNull   Action = "null"
	ActionDrop   Action = "drop"
	// ActionCast is a checked cast to the table's type, which an approval gives an incompatible change.
	ActionCast Action = "cast"
	// ActionRescue is what Job.Rescue does in the place of rejecting a type.
	ActionRescue Action = "rescue"
)

// A Report says what a job did, would do, or refused to do.
type Report struct {
	Table  string `json:"table"`
	Status Status `json:"status"`
	// Version is the table's version after the job, or nil if there is no table.
	Version *int64 `json:"version"`
	// Created says that the job created the table, or would.
	Created bool       `json:"created"`
	Changes []Change   `json:"changes"`
	Files   FileCounts `json:"files"`
	Rows    RowCounts  `json:"rows"`
	// Location is the table's URI or absolute path, which is the same however Table spells it.
	// SourceLocations are those of the sources, with a glob's folder in the place of the glob.
	Location        string   `json:"location,omitempty"`
	SourceLocations []string `json:"source_locations,omitempty"`
	// Reviews lists the reviews that hold the job up, or whose approval it uses.
	Reviews []string `json:"reviews,omitempty"`
	// Manifest is the URI of the manifest of the batch that ModeStage wrote or completed.
	Manifest string `json:"manifest,omitempty"`
	// Catalog is nil if the job names none, has no table, or ended before it came to the entry.
	Catalog *CatalogEntry `json:"catalog,omitempty"`
	// Notes say what was detected or skipped in text sources.
	Notes    []string `json:"notes"`
	Warnings []string `json:"warnings"`
	// Error is the message of the job's error, or nil.
	Error *string `json:"error"`

	// Before is the table's metadata as the job found it, or nil if there was no table. After is what the job makes
	// of it, held changes included, or nil if the job did not get to decide or was rejected.
	Before *protocol.Metadata `json:"-"`
	After  *protocol.Metadata `json:"-"`
}

// A Change is one difference between the sources' schemas and the table's.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Column is a dotted path, such as "items.element.qty". Its names are in backquotes where the
	// plain path is also the name of another column.
	Column string `json:"column"`
	// From is the table's type and To the new or the source's type. An addition has no From, a missing column no To.
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Action Action `json:"action"`
	// Source is the first file that shows the difference.
	Source string `json:"source"`
	// Reason and Remedy explain a change that is rejected or held.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// FileCounts counts source files and the table's data files.
type FileCounts struct {
	// Loaded and Skipped count source files. A skipped one was loaded before.
	Loaded  int `json:"loaded"`
	Skipped int `json:"skipped"`
	// Moved counts the skipped files that were found in a new place, Copies those with another's content,
	// skipped or loaded, and Grown the loaded files of which only the new rows were taken.
	Moved  int `json:"moved"`
	Copies int `json:"copies"`
	Grown  int `json:"grown"`
	// Pending counts the files that Job.MaxFiles leaves for a later run, and the unreadable ones
	// that an earlier run has reported. Quarantined counts those that this run reports.
	Pending     int `json:"pending"`
	Quarantined int `json:"quarantined"`
	// Archived counts the source files that moved to Job.Archive, whichever run loaded them.
	Archived int `json:"archived"`
	// Added and Removed count data files.
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// RowCounts counts what happened to rows.
type RowCounts struct {
	Inserted    int64 `json:"inserted"`
	Updated     int64 `json:"updated"`
	Deleted     int64 `json:"deleted"`
	Quarantined int64 `json:"quarantined"`
	// Rescued counts the source rows from which a value was rescued. They are among the others too.
	Rescued int64 `json:"rescued"`
	// Staged counts the rows written for another engine to merge, those that delete included.
	Staged int64 `json:"staged,omitempty"`
	// Filtered counts the rows that Job.Where left out.
	Filtered int64 `json:"filtered,omitempty"`
	// Unchanged counts matched rows that stay as they are.
	Unchanged int64 `json:"unchanged"`
	// Skipped counts matched rows that stay because the source's row is older, by Job.OrderBy.
	Skipped int64 `json:"skipped"`
}

// The classes of a job's error, tested with errors.Is. An error of no class is a
// storage fault or a lost race, and the job may succeed if it is run again.
var (
	// ErrUsage marks a wrong call, configuration or permission, or a table feature that is not supported.
	ErrUsage = fault.ErrUsage
	// ErrRejected marks a schema change that the rules do not allow.
	ErrRejected = fault.ErrRejected
	// ErrHeld marks a schema change that waits for a person.
	ErrHeld = fault.ErrHeld
	// ErrBadData marks an unreadable source, a value that does not fit, a broken constraint or duplicate keys.
	ErrBadData = fault.ErrBadData
)

// Classify puts an error of the lake or storage packages in its class. Those of Load and Plan are in theirs already.
func Classify(err error) error { return fault.Classify(err) }
