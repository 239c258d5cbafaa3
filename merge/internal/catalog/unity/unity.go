// Package unity keeps a table's entry in Unity Catalog, that of Databricks or the open-source one.
package unity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	external = "EXTERNAL"
	delta    = "DELTA"
	// creatorKey is the property of an entry that lakemerge created.
	creatorKey = "lakemerge.created"
)

// A tableInfo is an entry as the tables API has it.
type tableInfo struct {
	Name       string            `json:"name"`
	Catalog    string            `json:"catalog_name"`
	Schema     string            `json:"schema_name"`
	Type       string            `json:"table_type"`
	Format     string            `json:"data_source_format"`
	Location   string            `json:"storage_location"`
	Columns    []columnInfo      `json:"columns"`
	Comment    string            `json:"comment,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`

	Owner     string `json:"owner,omitempty"`
	CreatedBy string `json:"created_by,omitempty"`
	// Only Databricks has these.
	Metastore string `json:"metastore_id,omitempty"`
	RowFilter any    `json:"row_filter,omitempty"`
}

type client struct {
	*server
	catalog, schema, table string
}

// Open takes the server and the credentials from the environment.
func Open(_ context.Context, name catalog.Name) (catalog.Catalog, error) {
	s, err := serverFromEnvironment()
	if err != nil {
		return nil, err
	}
	return &client{s, name.Parts[0], name.Parts[1], name.Parts[2]}, nil
}

func (c *client) fullName() string { return c.catalog + "." + c.schema + "." + c.table }

func (c *client) tablePath() string { return "/tables/" + url.PathEscape(c.fullName()) }

// file names one of the entry's files in the table's folder.
func (c *client) file(table storage.Location, suffix string) storage.Location {
	digest := sha256.Sum256([]byte(c.fullName()))
	return table.Join("_lakemerge/unity", fmt.Sprintf("%x.%s", digest[:8], suffix))
}

// Get signs in each time, since a load may outlast a token.
func (c *client) Get(ctx context.Context) (catalog.Entry, error) {
	if err := c.signIn(ctx); err != nil {
		return nil, err
	}
	var stored tableInfo
	err := c.call(ctx, http.MethodGet, c.tablePath(), nil, &stored)
	switch refusal := refusalOf(err); {
	case refusal.status == http.StatusNotFound:
		return nil, c.explainAbsence(refusal.code)
	case err != nil:
		return nil, err
	case stored.Type == "":
		return nil, c.notUnity()
	case stored.Type != external:
		return nil, fault.Usage("the entry is of the type %s, and lakemerge writes only to an EXTERNAL table; "+
			"choose another name, and a location outside the catalog's own storage", stored.Type)
	case stored.Format != delta:
		return nil, fault.Usage("the entry is not a Delta table; choose another name, or drop the entry")
	}
	return entry{c, stored}, nil
}

// explainAbsence returns nil if only the table is missing.
func (c *client) explainAbsence(code string) error {
	switch {
	case code == "":
		return c.notUnity()
	case strings.HasPrefix(code, "CATALOG_"):
		return fault.Usage("%s has no catalog %q; create it, or choose another", c.root, c.catalog)
	case strings.HasPrefix(code, "SCHEMA_"):
		return fault.Usage("%s has no schema %q in %q; create it, or choose another", c.root, c.schema, c.catalog)
	}
	return nil
}

func (c *client) Create(ctx context.Context, t catalog.Table) error {
	former, err := c.readBackup(ctx, t.Location)
	if err != nil {
		return err
	}
	return c.create(ctx, t, former)
}

// create gives the new entry the comments and properties of a former one, which may be zero.
func (c *client) create(ctx context.Context, t catalog.Table, former tableInfo) error {
	info := entry{c, former}.updated(t)
	info.Properties[creatorKey] = "true"
	err := c.inTurn(ctx, t.Location, func() error { return c.call(ctx, http.MethodPost, "/tables", info, nil) })
	refusal := refusalOf(err)
	if refusal.status == http.StatusConflict || strings.HasSuffix(refusal.code, "ALREADY_EXISTS") {
		return catalog.ErrConflict
	}
	if err != nil || former.Name == "" {
		return err
	}
	backup := c.backup(t.Location)
	return backup.Store.Delete(ctx, backup.Path)
}

// uriOf escapes a location's path, since Unity parses it as a URI.
func uriOf(location storage.Location) string {
	scheme, rest, isURI := strings.Cut(location.String(), "://")
	if !isURI {
		scheme, rest = "file", "/"+strings.TrimPrefix(filepath.ToSlash(location.String()), "/")
	}
	authority, path, _ := strings.Cut(rest, "/")
	return scheme + "://" + authority + (&url.URL{Path: "/" + path}).EscapedPath()
}
