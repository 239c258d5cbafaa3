package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrNoColumn marks a name that is none of the table's columns.
var ErrNoColumn = errors.New("the table has no such column")

// Scan returns the schema and the rows of the named top-level columns, or of all if there are none.
// A batch is valid until the next one is asked for.
func (s *Snapshot) Scan(
	ctx context.Context, columns []string,
) (protocol.Type, iter.Seq2[*column.Batch, error], error) {
	if err := protocol.CheckRead(s.Protocol(), s.Metadata()); err != nil {
		return protocol.Type{}, nil, err
	}
	schema, err := pickColumns(s.Schema(), columns)
	if err != nil {
		return protocol.Type{}, nil, err
	}
	projection := s.Project(schema)
	projection.mayStopEarly = true
	return schema, sequence(func(visit func(*column.Batch) error) error {
		var listErr error
		files := func(yield func(protocol.Add) bool) {
			for add, err := range s.Files(ctx) {
				listErr = err
				if err != nil || !yield(add) {
					return
				}
			}
		}
		err := projection.OpenEach(ctx, files, (*DataFile).ExpectAll, func(f *DataFile) error {
			defer f.Close()
			return f.Read(ctx, visit)
		})
		return cmp.Or(err, listErr)
	}), nil
}

func pickColumns(schema protocol.Type, names []string) (protocol.Type, error) {
	if len(names) == 0 {
		return schema, nil
	}
	picked := protocol.StructOf()
	for _, name := range names {
		i := schema.Index(name)
		if i < 0 {
			return picked, fmt.Errorf("%w: %q%s; name the top-level columns that its schema lists",
				ErrNoColumn, name, typo.Hint(name, schema))
		}
		if picked.Index(name) < 0 {
			picked.Fields = append(picked.Fields, schema.Fields[i])
		}
	}
	return picked, nil
}

// Read shows the live rows in batches, each valid until visit returns. An error of visit is
// returned as it is.
func (f *DataFile) Read(ctx context.Context, visit func(*column.Batch) error) (err error) {
	batch := column.NewBatch(f.schema)
	defer batch.Free()
	for group := 0; group < f.RowGroups() && err == nil; group++ {
		err = f.LiveBatches(ctx, group, f.Feeds, batch, f.Limits,
			func(rows *column.Batch, _ int64, _ []int32) error { return visit(rows) })
	}
	return err
}
