// Package register keeps a table's entry in a catalog equal to its log.
package register

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/catalog/glue"
	"github.com/lakemerge/lakemerge/merge/internal/catalog/unity"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// ErrAfterCommit marks a failure to write the entry of a table that the job has changed.
var ErrAfterCommit = errors.New("the commit landed, but the catalog's entry is not up to date")

var catalogs = map[string]func(context.Context, catalog.Name) (catalog.Catalog, error){
	catalog.Glue:  glue.Open,
	catalog.Unity: unity.Open,
}

// A Status says what became of an entry. The values are documented at merge.EntryStatus.
type Status string

// The statuses of an entry.
const (
	Created   Status = "created"
	Updated   Status = "updated"
	Unchanged Status = "unchanged"
	Missing   Status = "missing"
	Stale     Status = "stale"
	Failed    Status = "failed"
)

// A Registrar ties a name in a catalog to a table.
type Registrar struct {
	Name     catalog.Name
	catalog  catalog.Catalog
	location storage.Location
	resolve  storage.Resolver
	// found is the entry as Open read it, or nil.
	found catalog.Entry
}

// Open refuses a name that belongs to another table. It writes nothing.
func Open(ctx context.Context, name string, table storage.Location, resolve storage.Resolver) (*Registrar, error) {
	parsed, err := catalog.ParseName(name)
	if err != nil {
		return nil, err
	}
	r := &Registrar{Name: parsed, location: table, resolve: resolve}
	r.catalog, err = catalogs[parsed.Kind](ctx, parsed)
	if err == nil {
		r.found, err = r.get(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("--catalog %s: %w", parsed, err)
	}
	return r, nil
}

func (r *Registrar) get(ctx context.Context) (catalog.Entry, error) {
	entry, err := r.catalog.Get(ctx)
	if entry == nil || err != nil {
		return nil, err
	}
	for _, uri := range entry.Locations() {
		if !r.isTable(ctx, uri) {
			return nil, fault.Usage("the entry is for the table at %q, not %q; "+
				"choose another name, or drop the entry", storage.Redact(uri), r.location)
		}
	}
	return entry, nil
}

// isTable lets the stores say whether two spellings are one place. Engines differ on whether they
// escape a location.
func (r *Registrar) isTable(ctx context.Context, uri string) bool {
	if !strings.Contains(uri, ":/") && !filepath.IsAbs(uri) {
		return false
	}
	if rest, ok := strings.CutPrefix(uri, "s3n:"); ok {
		uri = "s3:" + rest
	}
	unescaped, _ := url.PathUnescape(uri)
	return slices.ContainsFunc([]string{uri, unescaped}, func(spelling string) bool {
		location, err := r.resolve(ctx, spelling)
		return err == nil && location.String() == r.location.String()
	})
}

// Compare says how the entry that Open found stands to a table with this metadata.
func (r *Registrar) Compare(metadata protocol.Metadata) (Status, error) {
	table, err := r.describe(metadata)
	switch {
	case err != nil:
		return Failed, err
	case r.found == nil:
		return Missing, nil
	case r.found.Matches(table):
		return Unchanged, nil
	}
	return Stale, nil
}

// Sync makes the entry say what the latest version of the log does. Committed is the version that
// the job has made, or nil. If there is one, an error is ErrAfterCommit and of no other
// class, since those promise that the table is as it was.
func (r *Registrar) Sync(ctx context.Context, committed *int64) (Status, error) {
	status, err := r.sync(ctx)
	switch {
	case err == nil:
		return status, nil
	case committed == nil:
		return Failed, fmt.Errorf("--catalog %s: %w", r.Name, err)
	}
	return Failed, fault.Mark(ErrAfterCommit, fmt.Errorf(
		"version %d is committed, but %s is not up to date: %s; run again to finish",
		*committed, r.Name, err.Error()))
}

// sync reads the entry before the log, so it never puts older columns over a racer's. And it reads
// the log again after a write, since a racer may have found nothing to do just before that.
func (r *Registrar) sync(ctx context.Context) (Status, error) {
	status := Unchanged
	var written protocol.Metadata
	for tries := 1; tries <= commit.MostAttempts; tries++ {
		started := time.Now()
		entry, err := r.get(ctx)
		if err != nil {
			return Failed, err
		}
		latest, err := lake.Open(r.location).Latest(ctx)
		if err != nil {
			return Failed, err
		}
		table, err := r.describe(latest.Metadata())
		if err != nil {
			return Failed, err
		}
		// What was written counts as right, however the catalog has respelled it.
		if entry != nil && (entry.Matches(table) || written.Equal(latest.Metadata())) {
			return status, nil
		}
		done, err := r.write(ctx, entry, table)
		switch {
		case errors.Is(err, catalog.ErrConflict):
			err = commit.Pause(ctx, time.Since(started), tries)
		case status == Created:
			written = latest.Metadata()
		default:
			written, status = latest.Metadata(), done
		}
		if err != nil {
			return Failed, err
		}
	}
	return Failed, fmt.Errorf("gave up after %d attempts: %w", commit.MostAttempts, catalog.ErrConflict)
}

func (r *Registrar) write(ctx context.Context, entry catalog.Entry, table catalog.Table) (Status, error) {
	if entry == nil {
		return Created, r.catalog.Create(ctx, table)
	}
	return Updated, entry.Update(ctx, table)
}

func (r *Registrar) describe(metadata protocol.Metadata) (catalog.Table, error) {
	schema, err := metadata.Schema()
	return catalog.Table{
		Location: r.location, Comment: metadata.Description,
		Schema: schema, Partitions: metadata.PartitionColumns,
	}, err
}
