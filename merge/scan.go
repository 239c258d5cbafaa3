package merge

import (
	"context"
	"iter"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/filter"
)

// Scan is [lake.Snapshot.Scan] for the rows in which a condition in Spark SQL is true, or for all if
// it is empty. It skips the files whose statistics or partition values rule such a row out.
func Scan(
	ctx context.Context, snapshot *lake.Snapshot, columns []string, where string,
) (protocol.Type, iter.Seq2[*column.Batch, error], error) {
	schema, all, err := snapshot.Scan(ctx, columns)
	if err != nil || where == "" {
		return schema, all, Classify(err)
	}
	matching, err := filter.New(where, snapshot.Schema())
	if err != nil {
		return schema, nil, err
	}
	return schema, matching.Scan(ctx, snapshot, schema), nil
}

// CheckScan refuses a scan whose schema, as Scan returned it, is too wide for some bytes of memory.
func CheckScan(snapshot *lake.Snapshot, schema protocol.Type, memory int64) error {
	// A leaf that is not read is still in each file's footer.
	leaves := max(column.CountLeaves(schema), column.CountLeaves(snapshot.Schema())/4)
	_, err := budget.Budget{Memory: memory}.ForTable(leaves, 0)
	return err
}
