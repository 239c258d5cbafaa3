package merge

import (
	"cmp"
	"context"
	"iter"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/filter"
)

// A Query says which rows of a table to read. The zero Query reads them all.
type Query struct {
	// Columns names top-level columns.
	Columns []string
	// Where is a condition in Spark SQL.
	Where string
	// Memory and TempDir are as in a Job.
	Memory  int64
	TempDir string
}

// Rows are the result of a Query.
type Rows struct {
	Schema protocol.Type
	// Batches yields the rows. A batch is valid until the next one is asked for.
	Batches iter.Seq2[*column.Batch, error]
	// Spare is the part of the query's memory in which the caller may gather rows.
	Spare datafile.Scratch
}

// Scan reads the rows in which the query's condition is true. It skips the files whose statistics
// or partition values rule such a row out.
func Scan(ctx context.Context, snapshot *lake.Snapshot, q Query) (rows Rows, err error) {
	if rows.Schema, _, err = snapshot.Scan(ctx, q.Columns); err != nil {
		return rows, Classify(err)
	}
	whole := budget.Budget{Memory: cmp.Or(q.Memory, DefaultMemory), TempDir: q.TempDir}
	shares, err := whole.ForExport(snapshot.Schema(), rows.Schema)
	if err != nil {
		return rows, err
	}
	snapshot, rows.Spare = snapshot.Within(shares.Limits), shares.Output
	if q.Where == "" {
		_, rows.Batches, err = snapshot.Scan(ctx, q.Columns)
		return rows, Classify(err)
	}
	matching, err := filter.New(q.Where, snapshot.Schema())
	if err != nil {
		return rows, err
	}
	rows.Batches = matching.Scan(ctx, snapshot, rows.Schema)
	return rows, nil
}
