package table

import (
	"context"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
)

// CheckRoomForManifests refuses a table whose symlink manifests would not fit in memory. Call it
// before a commit, since a refusal after one would leave them stale.
func CheckRoomForManifests(ctx context.Context, table *lake.Snapshot, b budget.Budget) error {
	listed := b.ManifestFiles()
	if err := listed.AddListing(table); err != nil {
		return err
	}
	for add, err := range table.Files(ctx) {
		if err != nil {
			return err
		}
		listed.Add(budget.StoredFile(add))
	}
	return listed.Err()
}
