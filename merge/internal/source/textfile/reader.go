package textfile

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

type reader struct {
	profile *text.Profile
	Conversion
	// content is what the profile opens. It is set only while the file is inspected or read.
	content io.ReaderAt
	size    int64
	// sampling says that the next pass stops after the file's beginning.
	sampling bool
}

// Inspect is Format.Inspect for the converted text.
func (c Conversion) Inspect(ctx context.Context, in format.Input) (format.Inspection, error) {
	r := &reader{Conversion: c}
	if err := r.inspect(ctx, in, in.Text); err != nil {
		return format.Inspection{}, err
	}
	return format.Inspection{
		NoRows:  r.profile.Complete && r.profile.Rows == 0,
		Sampled: !r.profile.Complete,
		Reader:  r,
		Lines:   true,
		BadRows: true,
		Part:    partAt(r.profile.Records()),

		Documents: r.profile.HasDocuments(),
		OneRow:    r.profile.Rows == 1,
		Prices:    r.profile.Prices(),
	}, nil
}

// ListFields is Format.ListFields for the converted text.
func (c Conversion) ListFields(ctx context.Context, in format.Input, visit func(path []string)) error {
	options := in.TextOptions
	options.Ignore = func(path []string) bool {
		visit(path)
		return false
	}
	settings, err := text.NewSettings(options)
	if err != nil {
		return err
	}
	return (&reader{Conversion: c}).inspect(ctx, in, settings)
}

func (r *reader) inspect(ctx context.Context, in format.Input, settings *text.Settings) (err error) {
	r.content, r.size, r.sampling = in.Content, in.Size, in.Sample
	defer r.release()
	input := text.Input{
		Name:        in.Label,
		Format:      text.Format(in.FormatName),
		Size:        in.Size,
		Table:       in.Table,
		Open:        r.open,
		NewRewriter: r.NewRewriter,
		Rescues:     in.Rescues,
		Shared:      in.Shared,
	}
	if r.Converter != nil {
		input.Format, input.Open, input.NonData = text.Sheet, r.openConverted, r.Converter.NonData()
	}
	r.profile, err = text.Inspect(ctx, input, in.Known, settings, in.Sample)
	return err
}

func (r *reader) openConverted() io.Reader {
	converted, err := r.Converter.Open(r.content)
	if err != nil {
		return failedReader{err}
	}
	return converted
}

// open starts a pass, and says how far it will go, so that an object is fetched in few requests.
func (r *reader) open() io.Reader {
	wanted := fetch.Range{End: r.size}
	if r.sampling {
		wanted.End = min(r.size, text.SampleSize+text.SampleSize/4) // with what is above the rows
		r.sampling = false
	}
	if planned, ok := r.content.(*fetch.Reader); ok {
		planned.Expect(wanted)
	}
	stored := io.NewSectionReader(r, 0, r.size)
	if r.Transcode == nil {
		return stored
	}
	transcoded, err := r.Transcode(stored)
	if err != nil {
		return failedReader{err}
	}
	const byteOrderMark = "\ufeff" // which outranks --encoding
	return io.MultiReader(strings.NewReader(byteOrderMark), transcoded)
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// ReadAt is only asked for bytes within the listed size.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.content.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		err = errors.New("the file is shorter than when it was listed")
	}
	return n, err
}

func (r *reader) release() {
	r.content = nil
	if r.Converter != nil {
		r.Converter.Close()
	}
}

func (r *reader) Read(ctx context.Context, content io.ReaderAt, request format.Request) error {
	r.content = content
	defer r.release()
	if err := r.profile.Read(ctx, request.Schema, request.Emit, request.Reject, request.Originals); err != nil {
		return err
	}
	return r.profile.CheckFooter()
}

func (r *reader) Redact(record string, picker text.Picker) (redacted string, isExact bool) {
	return r.profile.Redact(record, picker)
}

func (r *reader) Parse(record string, schema protocol.Type) *column.Batch {
	return r.profile.Parse(record, schema)
}

func (r *reader) Remarks() format.Remarks {
	notes := r.profile.Notes()
	if r.Converter != nil {
		notes = append(notes, r.Converter.Notes()...)
	}
	return format.Remarks{
		Notes:    notes,
		Warnings: r.profile.Warnings(),
		LostRows: r.profile.FooterWarnings(),
	}
}
