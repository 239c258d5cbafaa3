package unity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	// longestTurn is how long a marker counts. After that, its run is taken for dead.
	longestTurn = requestTimeout
	turnPoll    = 100 * time.Millisecond
)

// inTurn lets one of a table's runs at a time create the entry. The open-source server accepts two
// creations of a name that overlap, and can then neither read nor delete it.
// A run that had to wait gets ErrConflict.
func (c *client) inTurn(ctx context.Context, table storage.Location, create func() error) error {
	// A dead run's marker is passed, not replaced, so that only one of those who wait goes on.
	var markers []storage.Location
	for {
		marker := c.file(table, fmt.Sprintf("turn.%d", len(markers)))
		markers = append(markers, marker)
		err := marker.Store.PutIfAbsent(ctx, marker.Path, nil)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := outlast(ctx, marker); err != nil {
			return err
		}
	}
	err := create()
	for _, marker := range markers {
		_ = marker.Store.Delete(context.WithoutCancel(ctx), marker.Path) // one that stays only ages
	}
	return err
}

// outlast waits until a marker is too old to count. It returns ErrConflict if its run ends first.
func outlast(ctx context.Context, marker storage.Location) error {
	firstSeen := time.Now() // the store's clock may be ahead
	for {
		info, err := marker.Store.Stat(ctx, marker.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return catalog.ErrConflict
		case err != nil:
			return err
		case max(time.Since(info.Modified), time.Since(firstSeen)) > longestTurn:
			return nil
		}
		select {
		case <-time.After(turnPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
