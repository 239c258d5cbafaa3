package downstream

import (
	"context"
	"iter"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A fileQueue opens the files of some commits ahead of their reading, also across commits.
// Those of each commit come in the order Removed, Added, Feed.
type fileQueue struct {
	next  func() (*lake.DataFile, error, bool)
	close func()
}

func openFiles(ctx context.Context, commits []*commit) *fileQueue {
	files := func(yield func(*lake.Projection, lake.FileRows) bool) {
		all := func(projection *lake.Projection, files []lake.FileRows) bool {
			for _, file := range files {
				if !yield(projection, file) {
					return false
				}
			}
			return true
		}
		// A projection outweighs its schema, so only those of the present one are held.
		var schema *tableSchema
		var rows, feed *lake.Projection
		for _, c := range commits {
			if c.schema != schema {
				schema = c.schema
				rows, feed = schema.layout.Project(schema.rowType), schema.layout.ProjectFeed()
			}
			if !all(c.projectRemoved(rows), c.Removed) || !all(rows, c.Added) || !all(feed, c.Feed) {
				return
			}
		}
	}
	next, stop := iter.Pull2(lake.OpenRows(ctx, files))
	return &fileQueue{next, stop}
}

// projectRemoved returns what reads a commit's removed files, given what reads its added ones.
func (c *commit) projectRemoved(added *lake.Projection) *lake.Projection {
	stored := c.removedFrom
	switch stored {
	case c.schema:
		return added
	case c.removedAs:
		return stored.layout.Project(stored.rowType)
	default:
		return stored.layout.Project(reshape.AsStored(stored.rowType, c.schema.successor))
	}
}

// take shows visit the next files, and closes them.
func (q *fileQueue) take(count int, visit func(*lake.DataFile) error) error {
	for range count {
		file, err, _ := q.next()
		if err != nil {
			return err
		}
		err = visit(file)
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
