package merge

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// readExpected reads the file of --expect-schema. Its partition columns are nil if it does not name them.
func (r *run) readExpected(ctx context.Context) error {
	file, err := r.Resolve(ctx, r.ExpectSchema)
	if err != nil {
		return err
	}
	if info, err := file.Store.Stat(ctx, file.Path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
		return fault.Usage("--expect-schema %q is not a file; write it with 'lakemerge schema TABLE --json'", r.ExpectSchema)
	}
	data, err := file.Store.Get(ctx, file.Path)
	if err != nil {
		return err
	}
	// A redirection in PowerShell writes a byte order mark, and may write UTF-16.
	var shape reshape.Shape
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, &shape)
	}
	if err == nil && shape.Schema.Kind != protocol.Struct {
		err = json.Unmarshal(data, &shape.Schema) // a schema as the Delta log spells it
	}
	if err != nil || shape.Schema.Kind != protocol.Struct {
		return fault.Usage("--expect-schema %q holds no schema; write it with 'lakemerge schema TABLE --json'", r.ExpectSchema)
	}
	r.expected = &shape
	return nil
}

// shapeOf returns a table's shape, which has no fields if there is no table.
func shapeOf(snapshot *lake.Snapshot) reshape.Shape {
	if snapshot == nil {
		return reshape.ShapeOf(protocol.StructOf(), nil)
	}
	return reshape.ShapeOf(snapshot.Schema(), snapshot.Metadata().PartitionColumns)
}

// checkExpected rejects a table that has another shape than the expected one.
func (a *attempt) checkExpected() error {
	if a.expected == nil {
		return nil
	}
	found, partitions := shapeOf(a.snapshot), a.expected.Partitions
	if partitions == nil {
		partitions = found.Partitions
	}
	switch difference := reshape.ShapeOf(a.expected.Schema, partitions).Until(found, nil); {
	case a.snapshot == nil:
		return fault.Rejected("--expect-schema %q describes a table, and there is none; check its path, or leave the flag out to create it", a.ExpectSchema)
	case difference != "":
		return fault.Rejected("the table is not as --expect-schema %q describes it: %s; if that is as it should be, write the file again with 'lakemerge schema TABLE --json'",
			a.ExpectSchema, difference)
	}
	return nil
}
