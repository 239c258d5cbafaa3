// Package catalog is the contract between a job and the catalogs that give a table a name.
//
// An error of the class fault.ErrUsage will not go away by itself. No error holds a credential.
package catalog

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

// ErrConflict marks a write that met another entry than the one that was read.
var ErrConflict = errors.New("another writer changed the entry")

// A Catalog reaches the entry of one name.
type Catalog interface {
	// Get returns the entry, or nil if there is none. It refuses one that is not a Delta table
	// that a job may write to, and a name whose database or schema does not exist.
	Get(ctx context.Context) (Entry, error)
	// Create fails with ErrConflict if there is an entry.
	Create(ctx context.Context, t Table) error
}

// An Entry is what a catalog held under a name when it was read.
type Entry interface {
	// Locations returns each URI that an engine may take for the table's.
	Locations() []string
	// Matches reports whether Update would change nothing.
	Matches(t Table) bool
	// Update gives the entry the table's columns, and keeps all that others have set on it.
	// It may fail with ErrConflict.
	Update(ctx context.Context, t Table) error
}

// A Table is what an entry must say, by one version of the log.
type Table struct {
	Location   storage.Location
	Comment    string
	Schema     protocol.Type
	Partitions []string
}

// PartitionIndex returns a column's place among the partition columns, or -1.
func (t Table) PartitionIndex(column string) int {
	return slices.IndexFunc(t.Partitions, func(name string) bool {
		return protocol.FoldName(name) == protocol.FoldName(column)
	})
}

// IsTLSMismatch reports whether a connection failed in a way that only another setting mends.
func IsTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}
