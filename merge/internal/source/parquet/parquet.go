// Package parquet is the format of Parquet sources.
package parquet

import (
	"context"
	"errors"
	"io"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/ipc"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// Format reads Parquet files, whose row groups can be spliced.
type Format struct{}

var (
	_ format.Signed  = Format{}
	_ format.Splicer = Format{}
)

// HasSignature accepts encrypted files too, so that Inspect can refuse them by name.
func (Format) HasSignature(head []byte) bool { return datafile.IsParquet(head) }

// Inspect reads the footer.
func (f Format) Inspect(_ context.Context, in format.Input) (format.Inspection, error) {
	file, err := f.OpenRowGroups(in)
	if errors.Is(err, datafile.ErrDamaged) && isGzip(in.Content) {
		err = fault.Unreadable("it is compressed with gzip as a whole, so its columns cannot be read; " +
			"unpack it, or upload it without Content-Encoding: gzip")
	}
	if err != nil {
		return format.Inspection{}, err
	}
	if whole, isShredded := withWholeVariants(file.Schema()); isShredded {
		return format.Inspection{Schema: whole, NoRows: file.Rows() == 0, Reader: unshredder{in.Options, in.Size}}, nil
	}
	return format.Inspection{Schema: file.Schema(), NoRows: file.Rows() == 0, Footer: file}, nil
}

// isGzip finds a file that kept its name when it was packed, as an upload to GCS may.
func isGzip(content io.ReaderAt) bool {
	var magic [2]byte
	_, err := content.ReadAt(magic[:], 0)
	return err == nil && string(magic[:]) == "\x1f\x8b"
}

// OpenRowGroups opens the file within the job's budget.
func (Format) OpenRowGroups(in format.Input) (*datafile.File, error) {
	options := readOptions(in.Options)
	options.ReadAhead = in.Content.ReadSize()
	return datafile.Open(in.Content, in.Size, options)
}

func readOptions(job *format.Options) datafile.ReadOptions {
	options := job.Budget.Reading()
	options.TruncateNanos, options.Durations = job.TruncateNanos, ipc.DurationLeaves
	options.MaxExpansion, options.MaxRow = job.Budget.Expansion(), job.Budget.Row()
	return options
}
