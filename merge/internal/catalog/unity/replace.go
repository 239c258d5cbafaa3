package unity

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// replace deletes the entry and creates it again, on an open-source server without the Delta API.
// If the run dies in between, the next one finds the comments and properties in the backup.
func (e entry) replace(ctx context.Context, t catalog.Table) error {
	if err := e.checkReplaceable(ctx); err != nil {
		return err
	}
	c, backup := e.client, e.client.backup(t.Location)
	content, err := json.Marshal(e.stored)
	if err != nil {
		return err
	}
	if err := backup.Store.Put(ctx, backup.Path, content); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // an interruption must not leave the name unknown
	err = c.call(ctx, http.MethodDelete, c.tablePath(), nil, nil)
	if err != nil && refusalOf(err).status != http.StatusNotFound {
		return err
	}
	return c.create(ctx, t, e.stored)
}

// checkReplaceable refuses to lose an owner or a grant. Neither is put back from the backup,
// since whoever may write to the table's folder could then grant themselves anything.
func (e entry) checkReplaceable(ctx context.Context) error {
	c := e.client
	var grants struct {
		Assignments []struct{ Privileges []string } `json:"privilege_assignments"`
	}
	err := c.call(ctx, http.MethodGet, "/permissions/table/"+url.PathEscape(c.fullName()), nil, &grants)
	if err != nil && refusalOf(err).status != http.StatusNotFound {
		return err
	}
	isOurs := e.stored.Properties[creatorKey] != "" && e.stored.Owner == e.stored.CreatedBy
	wouldLose := e.stored.Owner != "" && !isOurs
	for _, assignment := range grants.Assignments {
		wouldLose = wouldLose || len(assignment.Privileges) > 0
	}
	if wouldLose {
		return fault.Usage("this server can change columns only by replacing the entry, which would lose " +
			"its owner or its grants; upgrade the server, or drop the entry and grant on its schema")
	}
	return nil
}

// backup has the entry while it is being replaced.
func (c *client) backup(table storage.Location) storage.Location { return c.file(table, "json") }

// readBackup returns the zero entry if there is none.
func (c *client) readBackup(ctx context.Context, table storage.Location) (former tableInfo, _ error) {
	backup := c.backup(table)
	content, err := backup.Store.Get(ctx, backup.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return former, nil
	}
	if err != nil {
		return former, err
	}
	if err := json.Unmarshal(content, &former); err != nil {
		return former, fault.Usage("the entry's backup %s is damaged: %v; delete it", backup, err)
	}
	return former, nil
}
