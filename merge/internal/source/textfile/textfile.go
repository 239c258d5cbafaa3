// Package textfile is the format of CSV and JSON sources, which package text parses.
package textfile

import (
	"context"
	"io"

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
	return Conversion{}.Inspect(ctx, in)
}

// NewRewriter is text.Input's, for a format whose rows are made from JSON records.
type NewRewriter = func(row *text.Column) text.Rewriter

// A Conversion lets another format read its files as text. The zero Conversion takes a file as it is.
type Conversion struct {
	// NewRewriter, if set, makes the rows of JSON records.
	NewRewriter NewRewriter
	// Transcode, if set, turns the stored bytes into JSON in UTF-8.
	Transcode func(stored io.Reader) (io.Reader, error)
	// Converter, if set, turns them into a sheet instead.
	Converter Converter
}

// A Converter makes a text.Sheet of a file in another format.
type Converter interface {
	// Open starts a pass. It may keep what it has read of the content until Close.
	Open(content io.ReaderAt) (io.Reader, error)
	// Close ends a series of passes. Another may follow, with the content opened anew.
	Close()
	// NonData is text.Input's.
	NonData() map[int64]text.RowKind
	// Notes are for the report.
	Notes() []string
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
	return Conversion{}.ListFields(ctx, in, visit)
}

// CountLines counts as the rows' positions do, after decompressing and decoding.
func (Format) CountLines(in format.Input, bytes int64) (lines int64, isWhole bool, err error) {
	return in.Text.CountLines(in.Label, io.NewSectionReader(in.Content, 0, in.Size), bytes)
}
