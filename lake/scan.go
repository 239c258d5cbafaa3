package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrNoColumn marks a name that is none of the table's columns.
var ErrNoColumn = errors.New("the table has no such column")

// errScanStopped ends a scan whose caller has seen enough.
var errScanStopped = errors.New("the scan was stopped")

// Scan returns the schema and the rows of the named top-level columns, or of all if there are none.
// A batch is valid until the next one is asked for.
func (s *Snapshot) Scan(ctx context.Context, columns []string) (protocol.Type, iter.Seq2[*column.Batch, error], error) {
	if err := protocol.CheckRead(s.Protocol(), s.Metadata()); err != nil {
		return protocol.Type{}, nil, err
	}
	schema, err := pickColumns(s.Schema(), columns)
	if err != nil {
		return protocol.Type{}, nil, err
	}
	return schema, func(yield func(*column.Batch, error) bool) {
		scan := scanner{projection: s.Project(schema), batch: column.NewBatch(schema), live: column.NewBatch(schema), yield: yield}
		for add, err := range s.Files(ctx) {
			if err == nil {
				err = scan.file(ctx, add)
			}
			if err != nil {
				if !errors.Is(err, errScanStopped) {
					yield(nil, err)
				}
				return
			}
		}
	}, nil
}

func pickColumns(schema protocol.Type, names []string) (protocol.Type, error) {
	if len(names) == 0 {
		return schema, nil
	}
	picked := protocol.StructOf()
	for _, name := range names {
		i := schema.Index(name)
		if i < 0 {
			return picked, fmt.Errorf("%w: %q; its schema lists those that it has", ErrNoColumn, name)
		}
		if picked.Index(name) < 0 {
			picked.Fields = append(picked.Fields, schema.Fields[i])
		}
	}
	return picked, nil
}

type scanner struct {
	projection  *Projection
	batch, live *column.Batch
	rows        []int32
	yield       func(*column.Batch, error) bool
}

func (s *scanner) file(ctx context.Context, add protocol.Add) error {
	f, err := s.projection.Open(ctx, add)
	if err != nil {
		return err
	}
	defer f.Close()
	for group := range f.RowGroups() {
		err := f.Batches(group, f.Feeds, s.batch, datafile.BatchOptions{Bytes: 8 << 20, Cursors: 256 << 20}, func(first int64) error {
			if batch := s.withoutDeleted(f, first); batch.Rows > 0 && !s.yield(batch, nil) {
				return errScanStopped
			}
			return context.Cause(ctx)
		})
		if err != nil {
			return f.Blame(err)
		}
	}
	return nil
}

func (s *scanner) withoutDeleted(f *DataFile, first int64) *column.Batch {
	if f.Deleted.IsEmpty() {
		return s.batch
	}
	s.rows = f.LiveRows(s.rows[:0], first, s.batch.Rows)
	s.live.Reset()
	s.live.AppendRows(s.batch, s.rows)
	return s.live
}
