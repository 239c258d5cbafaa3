package source

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// MayGrow reports whether a file's name allows a format to which lines can be added.
func MayGrow(name string) bool {
	named := formatByExtension(name)
	return named == nil || can[format.Grower](named)
}

// Unpacked returns a file's name without the extension of its compression, if it has one.
func Unpacked(name string) string {
	if extension := path.Ext(name); slices.Contains(compressions, strings.ToLower(extension)) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// Unpack copies a file's bytes without their compression, or those before any damage.
func Unpack(to io.Writer, file *io.SectionReader) error {
	err := stream.Unpack(to, "", file, file.Size())
	if errors.Is(err, fault.ErrBadData) {
		return nil // loading it says what is wrong
	}
	return err
}

// CountLines counts the lines in a file's first bytes, as format.Grower does.
// isWhole is false for a format that cannot grow.
func CountLines(
	found discover.File, content *fetch.Reader, bytes int64, options Options,
) (lines int64, isWhole bool, err error) {
	s, f := newSet(0, protocol.Type{}, options), &File{File: found, format: options.Format}
	if f.format == nil {
		f.format, err = detect(f.Name, content, f.Info.Size, s.formatOptions)
	}
	if err == nil && can[format.Grower](f.format) {
		lines, isWhole, err = f.format.adapter.(format.Grower).CountLines(s.input(f, content), bytes)
	}
	if errors.Is(err, fault.ErrBadData) {
		return 0, false, nil // loading it says what is wrong
	}
	return lines, isWhole, err
}

// withoutLoaded takes from a grown file's rows those that an earlier load took, and counts them.
func (f *File) withoutLoaded(rows *column.Batch, lines []int64) (_ *column.Batch, loaded int) {
	loaded, _ = slices.BinarySearch(lines, f.LoadedLines+1)
	if loaded == 0 {
		return rows, 0
	}
	var kept []int32
	for row := loaded; row < rows.Rows; row++ {
		kept = append(kept, int32(row))
	}
	rest := rows.Empty()
	rest.AppendRows(rows, kept)
	return rest, loaded
}
