package ledger

import (
	"context"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/storage"
)

// SegmentID returns the id of the segment that a file of the table is, if it is one.
func SegmentID(table storage.Location, file string) (id int64, isSegment bool) {
	digits := strings.TrimSuffix(file[strings.LastIndex(file, "/")+1:], ".ledger")
	id, err := strconv.ParseInt(digits, 10, 64)
	return id, err == nil && id > 0 && locate(table, id).Path == file
}

// Needs returns the ids of the older segments that complete a head's record.
func Needs(ctx context.Context, table storage.Location, head int64) ([]int64, error) {
	s, err := readSegment(ctx, table, head)
	if err != nil {
		return nil, err
	}
	return s.older, nil
}
