// Package ipc reads Arrow IPC sources: files, also known as Feather version 2, and streams.
//
// arrow-go decodes the messages. This package finds them, and first checks each length that the
// library would allocate for, because a failed allocation cannot be recovered from.
package ipc

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	fileMagic    = "ARROW1"
	featherMagic = "FEA1"
	continuation = "\xff\xff\xff\xff"
)

// Detect reports whether a file that starts with these bytes, of which it needs eight, is Arrow IPC.
// It accepts Feather version 1 too, so that reading can refuse it by name.
func Detect(head []byte) bool {
	if bytes.HasPrefix(head, []byte(continuation)) {
		return len(head) >= 8 && littleEndian.Uint32(head[4:])%4 == 0 && int32(littleEndian.Uint32(head[4:])) > 0
	}
	return bytes.HasPrefix(head, []byte(fileMagic+"\x00\x00")) ||
		bytes.HasPrefix(head, []byte(featherMagic+"\x00\x00\x00\x00"))
}

// Schema returns the schema of a file or stream. Its errors are those of Read.
func Schema(r io.ReaderAt, size int64) (protocol.Type, error) {
	d, err := open(r, size, 0)
	if err != nil {
		return protocol.Type{}, err
	}
	defer d.records.Release()
	return d.schema, nil
}

// Read passes every row to emit, in batches of a few megabytes that are reused once emit returns.
// It holds one of the file's own record batches in memory at a time, and fails with ErrTooLarge
// if that with the dictionaries, or one row, takes more than limit bytes.
//
// Damage is fault.ErrBadData, and so is a *column.ValueError, whose Row counts from the file's start.
// The errors of r, ctx and emit come back as they are.
func Read(
	ctx context.Context, r io.ReaderAt, size, limit int64,
	opts arrowconv.Options, emit func(*column.Batch) error,
) error {
	d, err := open(r, size, limit)
	if err != nil {
		return err
	}
	defer d.records.Release()
	d.opts = opts
	if opts.Flaws != nil {
		d.opts.Flaws = func(flaw column.Flaw) {
			flaw.Err.Row += d.row
			opts.Flaws(flaw)
		}
	}
	for batch := column.NewBatch(d.schema); ; batch.Reset() {
		if err := d.fill(ctx, batch); err != nil || batch.Rows == 0 {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
}

// DurationLeaves takes the ARROW:schema value of a Parquet footer, and names the type of each leaf,
// by its index, that is a duration; Parquet itself calls those longs. It returns nil if the value
// does not parse.
func DurationLeaves(arrowSchemaBase64 string) map[int]string {
	encoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(arrowSchemaBase64, "="))
	if err != nil {
		return nil
	}
	schema, err := Schema(bytes.NewReader(encoded), int64(len(encoded)))
	if err != nil {
		return nil
	}
	durations := map[int]string{}
	for i, leaf := range column.Leaves(schema) {
		if strings.HasPrefix(leaf.Type.Name, "duration[") {
			durations[i] = leaf.Type.Name
		}
	}
	return durations
}

type decoder struct {
	src     *source
	held    memoryLimit
	records *arrowipc.Reader
	schema  protocol.Type
	opts    arrowconv.Options
	// Of the current record's rows, used have been taken; of the file's, row.
	used, row int64
	ended     bool
}

func open(r io.ReaderAt, size, limit int64) (*decoder, error) {
	d := &decoder{src: &source{r: r, size: size}}
	d.held = memoryLimit{limit: limit, byID: map[int64]int64{}}
	if head, _ := d.src.peek(0, min(size, int64(len(featherMagic)))); string(head) == featherMagic {
		return nil, fault.Unreadable("it is a Feather version 1 file, which is not supported; " +
			"save it as Feather version 2 or Parquet")
	}
	return d, d.guard(func() error {
		messages, err := newMessages(d.src, &d.held)
		if err != nil {
			return err
		}
		d.records, err = arrowipc.NewReaderFromMessageReader(messages, arrowipc.WithEnsureNativeEndian(true))
		if err != nil {
			return err
		}
		d.schema = arrowconv.FromSchema(d.records.Schema())
		return nil
	})
}

// guard runs a step of decoding, and sorts out whose fault its failure is.
func (d *decoder) guard(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		var badValue *column.ValueError
		switch {
		case d.src.failure != nil:
			err = d.src.failure
		case d.held.refusal != nil:
			err = fault.Mark(fault.ErrBadData, d.held.refusal)
		case errors.As(err, &badValue):
			badValue.Row += d.row
			err = fault.Mark(fault.ErrBadData, err)
		case err != nil:
			err = fault.Unreadable("it is not readable as Arrow IPC: %s; write or copy the file again",
				describe(err))
		}
	}()
	return step()
}

// describe drops the library's prefixes, and quotes what its messages may repeat from the file.
func describe(err error) string {
	text := strings.NewReplacer("arrow/ipc: ", "", "arrow/array: ", "").Replace(err.Error())
	quoted := fmt.Sprintf("%.300q", text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// fill appends rows until the batch is full or the file ends.
func (d *decoder) fill(ctx context.Context, batch *column.Batch) error {
	for !d.ended && batch.Rows < batchRows && batch.Size() < batchBytes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := d.guard(func() error { return d.step(batch) }); err != nil {
			return err
		}
	}
	return nil
}

// step appends a slice of the current record, or moves to the next record if that one is used up.
func (d *decoder) step(batch *column.Batch) error {
	record := d.records.RecordBatch()
	if record == nil || d.used == record.NumRows() {
		d.used, d.ended = 0, !d.records.Next()
		if d.ended {
			return d.records.Err()
		}
		return validate(d.records.RecordBatch())
	}
	rows, err := rowsThatFit(record, d.used, &d.held)
	if err != nil {
		return err
	}
	slice := record.NewSlice(d.used, d.used+rows)
	defer slice.Release()
	if err := arrowconv.AppendRecord(batch, slice, d.opts); err != nil {
		return err
	}
	d.used, d.row = d.used+rows, d.row+rows
	return nil
}
