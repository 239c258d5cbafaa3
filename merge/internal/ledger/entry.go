package ledger

import "github.com/lakemerge/lakemerge/merge/internal/filepart"

// An Entry records one content that was seen at one URI.
type Entry struct {
	URI  string
	Size int64
	// Version is the store's. While it stays the same, the content need not be read again.
	Version     string
	Fingerprint Fingerprint
	Status      Status
	// Part is what was taken of the content. Without one the entry stands for all its parts.
	Part filepart.Part
	// Commit is the version of the table that took the content in, and Time its time in Unix
	// seconds. Format 1 has neither, and gives -1 and 0.
	Commit, Time int64
	// Traced says that every row from the file names its source in the lineage columns.
	Traced bool
	// Shared says that the table holds rows of an earlier content of this URI too.
	Shared bool
	// Origins lists the places, first to last, from which the file was moved.
	Origins []Origin
}

// An Origin is a URI, and the Commit of its entry at the time of a move.
type Origin struct {
	URI    string
	Commit int64
}

// A Status says what was done with a content. The numbers are stored.
type Status uint8

// The statuses.
const (
	Loaded Status = iota
	// Marked means that the user has said that the table has the rows.
	Marked
	// Skipped means that the user has chosen to leave out a copy or a change.
	Skipped
	statuses
)

// Content identifies bytes, wherever they are.
type Content struct {
	Size        int64
	Fingerprint Fingerprint
}

// Content returns the entry's.
func (e Entry) Content() Content { return Content{e.Size, e.Fingerprint} }

// Keying is how a keyed load matched its rows, which later loads must not forget.
type Keying struct {
	Key, OrderBy []string
	// Marker is the column of --delete-when, and Deletes holds its values.
	Marker  string
	Deletes []string
	// Feed is the value of --feed, which takes the place of a marker.
	Feed string
	// History says that the table has a row for each version of a key.
	History bool
}

// A Summary is what the record holds beside its entries. Only the head's counts.
type Summary struct {
	// Snapshot is the SnapshotOf the last load's files if they replaced the table's rows, and else empty.
	Snapshot string
	// Last is the URI of the last file loaded, if that was loaded whole.
	Last   string
	Keying Keying
}
