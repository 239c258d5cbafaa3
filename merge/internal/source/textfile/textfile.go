// Package textfile is the format of CSV and JSON sources, which package text parses.
package textfile

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// Format reads every text.Format, so that a column has one type across CSV and JSON files.
type Format struct{}

var (
	_ format.Sniffer  = Format{}
	_ format.Inferrer = Format{}
	_ format.Grower   = Format{}
	_ format.Parted   = Format{}
	_ format.Remarker = (*reader)(nil)
	_ format.Redactor = (*reader)(nil)
)

// Sniff looks for JSON records or delimited rows.
func (Format) Sniff(head []byte, options *format.Options) (name, advice string) {
	found, advice := options.Text.Detect(head)
	return string(found), advice
}

// Inspect finds how the file is written and what its values need.
func (Format) Inspect(ctx context.Context, in format.Input) (format.Inspection, error) {
	return InspectRewritten(ctx, in, Rewriting{})
}

// NewRewriter is text.Input's, for a format whose rows are made from JSON records.
type NewRewriter = func(row *text.Column) text.Rewriter

// A Rewriting says how a file's rows are made.
type Rewriting struct {
	NewRewriter NewRewriter
	// Transcode, if set, turns the stored bytes into JSON in UTF-8.
	Transcode func(stored io.Reader) (io.Reader, error)
}

// InspectRewritten is Format.Inspect for the rows that a rewriter makes.
func InspectRewritten(
	ctx context.Context, in format.Input, rewriting Rewriting,
) (format.Inspection, error) {
	return (&reader{Rewriting: rewriting}).inspection(ctx, in)
}

// A Converter makes a text.Sheet of a file in another format.
type Converter interface {
	// Open starts a pass. It may keep what it has read of the content until Close.
	Open(content io.ReaderAt) (io.Reader, error)
	// Close ends a series of passes. Another may follow, with the content opened anew.
	Close()
	// Totals is text.Input's.
	Totals() map[int64]bool
	// Notes are for the report.
	Notes() []string
}

// InspectConverted is Format.Inspect for the text that a converter makes.
func InspectConverted(ctx context.Context, in format.Input, c Converter) (format.Inspection, error) {
	return (&reader{converter: c}).inspection(ctx, in)
}

func (r *reader) inspection(ctx context.Context, in format.Input) (format.Inspection, error) {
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

// PartNamed is that of --records, in a format of JSON.
func (Format) PartNamed(formatName string, options text.Options) filepart.Part {
	if f := text.Format(formatName); f != text.JSON && f != text.JSONLines {
		return ""
	}
	return partAt(options.Records)
}

func partAt(path string) filepart.Part {
	if path == "" {
		return ""
	}
	return filepart.Records(path)
}

// Infer gives each column the type that its values need in all the files.
func (Format) Infer(files []format.Inspection, known protocol.Type) ([]protocol.Type, error) {
	profiles := make([]*text.Profile, len(files))
	for i, file := range files {
		profiles[i] = file.Reader.(*reader).profile
	}
	return text.Resolve(profiles, known)
}

// ListFields inspects the file once more, with no column left out.
func (Format) ListFields(ctx context.Context, in format.Input, visit func(path []string)) error {
	return ListRewrittenFields(ctx, in, Rewriting{}, visit)
}

// ListRewrittenFields is Format.ListFields for the rows that a rewriter makes.
func ListRewrittenFields(
	ctx context.Context, in format.Input, rewriting Rewriting, visit func(path []string),
) error {
	return (&reader{Rewriting: rewriting}).listFields(ctx, in, visit)
}

// ListConvertedFields is Format.ListFields for the text that a converter makes.
func ListConvertedFields(ctx context.Context, in format.Input, c Converter, visit func(path []string)) error {
	return (&reader{converter: c}).listFields(ctx, in, visit)
}

func (r *reader) listFields(ctx context.Context, in format.Input, visit func(path []string)) error {
	options := in.TextOptions
	options.Ignore = func(path []string) bool {
		visit(path)
		return false
	}
	settings, err := text.NewSettings(options)
	if err != nil {
		return err
	}
	return r.inspect(ctx, in, settings)
}

// CountLines counts as the rows' positions do, after decompressing and decoding.
func (Format) CountLines(in format.Input, bytes int64) (lines int64, isWhole bool, err error) {
	return in.Text.CountLines(in.Label, io.NewSectionReader(in.Content, 0, in.Size), bytes)
}

type reader struct {
	profile *text.Profile
	Rewriting
	// converter is nil for a file that is text itself.
	converter Converter
	// content is what the profile opens. It is set only while the file is inspected or read.
	content io.ReaderAt
	size    int64
	// sampling says that the next pass stops after the file's beginning.
	sampling bool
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
	}
	if r.converter != nil {
		input.Format, input.Open, input.Totals = text.Sheet, r.openConverted, r.converter.Totals()
	}
	r.profile, err = text.Inspect(ctx, input, in.Known, settings, in.Sample)
	return err
}

func (r *reader) openConverted() io.Reader {
	converted, err := r.converter.Open(r.content)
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
	if r.converter != nil {
		r.converter.Close()
	}
}

func (r *reader) Read(ctx context.Context, content io.ReaderAt, request format.Request) error {
	r.content = content
	defer r.release()
	if err := r.profile.ReadOriginals(ctx, request.Schema, request.Emit, request.Reject, request.Originals); err != nil {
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
	if r.converter != nil {
		notes = append(notes, r.converter.Notes()...)
	}
	return format.Remarks{
		Notes:    notes,
		Warnings: r.profile.Warnings(),
		LostRows: r.profile.FooterWarnings(),
	}
}
