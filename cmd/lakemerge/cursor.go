package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

const cursorFormat = 1

// A cursor is the last version of a table whose changes are all written.
type cursor struct {
	Format  int    `json:"format"`
	TableID string `json:"table_id"`
	Version *int64 `json:"version"`
}

// resume starts the range after the cursor, if there is one yet, and has each version that is done
// move it.
func (c *changes) resume(ctx context.Context, table *lake.Snapshot) error {
	file, err := resolve.FromEnvironment()(ctx, c.cursor)
	if err != nil {
		return err
	}
	id := table.Metadata().ID
	c.Done = func(version int64) error {
		content := console.JSON(cursor{cursorFormat, id, &version})
		return file.Store.Put(ctx, file.Path, append(content, '\n'))
	}
	if info, err := file.Store.Stat(ctx, file.Path); err == nil && info.IsDir {
		return usagef("--cursor %s is a folder; name a file", c.cursor)
	}
	data, err := file.Store.Get(ctx, file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || len(data) == 0 {
		return err
	}
	var stored cursor
	err = json.Unmarshal(data, &stored)
	switch {
	case err == nil && stored.Format > cursorFormat:
		return usagef("the cursor %s was written by a newer release of lakemerge; use that one", c.cursor)
	case stored.Format != cursorFormat || stored.Version == nil || *stored.Version < 0:
		return usagef("%s is no cursor; give --cursor a file that lakemerge wrote, or a new one",
			c.cursor)
	case stored.TableID != id:
		return usagef("the cursor %s is of another table, or of one that was deleted since; "+
			"give --cursor a new file", c.cursor)
	case *stored.Version > table.Version() && c.to == nil:
		return usagef("the cursor %s is at version %d, and the table only at %d; "+
			"give --cursor a new file", c.cursor, *stored.Version, table.Version())
	}
	c.From = min(*stored.Version, table.Version()) + 1
	c.Snapshot = false
	return nil
}
