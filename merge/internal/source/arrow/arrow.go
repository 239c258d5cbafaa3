// Package arrow is the format of Arrow IPC sources, which package ipc decodes.
package arrow

import (
	"context"
	"errors"
	"io"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/ipc"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// Format reads Arrow IPC files and streams.
type Format struct{}

var _ format.Signed = Format{}

// HasSignature reports whether the head is that of a file or a stream.
func (Format) HasSignature(head []byte) bool { return ipc.Detect(head) }

// Inspect reads the schema.
func (Format) Inspect(_ context.Context, in format.Input) (format.Inspection, error) {
	schema, err := ipc.Schema(in.Content, in.Size)
	if err != nil {
		return format.Inspection{}, explain(err)
	}
	return format.Inspection{Schema: schema, Reader: reader{in.Options, in.Size}}, nil
}

type reader struct {
	options *format.Options
	size    int64
}

func (r reader) Read(ctx context.Context, content io.ReaderAt, request format.Request) error {
	options := arrowconv.Options{TruncateNanos: r.options.TruncateNanos, Skip: request.LevelsOnly, Flaws: request.Flaws}
	emit := func(batch *column.Batch) error { return request.Emit(batch, nil) }
	return explain(ipc.Read(ctx, content, r.size, r.options.Budget.RecordBatch(), options, emit))
}

func explain(err error) error {
	if errors.Is(err, ipc.ErrTooLarge) {
		return format.TooLarge(err)
	}
	return err
}
