package debezium

import (
	"context"
	"encoding/base64"
	"io"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// A reader gives the rows of one file.
type reader struct {
	file     string
	rows     format.Reader
	settings *text.Settings
	// makesTable says that the load chooses all the types, and untyped that some row has no schema block.
	makesTable bool
	untyped    atomic.Bool
}

func (r *reader) Remarks() format.Remarks {
	remarks := r.rows.(format.Remarker).Remarks()
	if r.makesTable && r.untyped.Load() {
		remarks.Notes = append(remarks.Notes, r.file+": the events have no schema block, so values are stored "+
			"as Debezium sends them: by default decimals in base64, and dates and times as counts")
	}
	return remarks
}

func (r *reader) Read(ctx context.Context, content io.ReaderAt, request format.Request) error {
	leaves, emit := column.Leaves(request.Schema), request.Emit
	request.Emit = func(batch *column.Batch, lines []int64) error {
		decoded, err := decodeBinaries(batch, leaves)
		if err != nil {
			return err
		}
		return emit(decoded, lines)
	}
	return r.rows.Read(ctx, content, request)
}

// Redact judges the columns in both images of an event, and keeps the envelope around them.
func (r *reader) Redact(record string, columns text.Picker) (redacted string, isExact bool) {
	var p parser
	isSound := p.parse(record) == nil
	shows := func(path []string) bool {
		if len(path) > 1 && path[0] == "payload" && isWrapper(p.top) {
			path = path[1:]
		} else if isSound && isWrapper(p.top) {
			return true
		}
		_, isMetadata := metadataName(path[0])
		if !p.flattened && (path[0] == "before" || path[0] == "after") {
			return len(path) > 1 && columns.Shows(path[1:])
		}
		return isSound && (isMetadata || !p.flattened) || columns.Shows(path)
	}
	return text.RedactJSON(record, text.Picker{Shows: shows, LooksInside: columns.LooksInside})
}

func (r *reader) Parse(record string, schema protocol.Type) *column.Batch {
	batch := r.rows.(format.Redactor).Parse(record, schema)
	if batch != nil {
		batch, _ = decodeBinaries(batch, column.Leaves(schema))
	}
	return batch
}

// decodeBinaries returns a batch with the bytes of the values that came through JSON in base64.
func decodeBinaries(batch *column.Batch, leaves []column.Leaf) (_ *column.Batch, err error) {
	decoded := &column.Batch{Rows: batch.Rows, Vectors: slices.Clone(batch.Vectors)}
	var buffer []byte
	for i, leaf := range leaves {
		if leaf.Type.Kind != protocol.Binary {
			continue
		}
		encoded, values := &batch.Vectors[i].Values, column.NewValues(0)
		for at := range encoded.Len() {
			if buffer, err = base64.StdEncoding.AppendDecode(buffer[:0], encoded.Bytes(at)); err != nil {
				return nil, err
			}
			values.AppendBytes(buffer)
		}
		decoded.Vectors[i].Values = values
	}
	return decoded, nil
}
