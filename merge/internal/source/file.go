// Package source reads a job's files, whatever their format, as rows of the table.
package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
)

// A File is a source that is to be loaded.
type File struct {
	discover.File
	// Fingerprint is that of the bytes that were read. It is set by Open.Finish.
	Fingerprint ledger.Fingerprint

	format *Format
	// These are from the file's format.Inspection.
	reader                          format.Reader
	part                            filepart.Part
	noRows, sampled, lines, badRows bool
	documents, oneRow               bool
	prices                          []text.Price
	groups                          int
	footerMemory                    int64
	// showsValues says that the footer proves that no field is all null.
	showsValues bool

	// quotedBy is set for a text file, whose messages quote its content. That Set masks them.
	quotedBy *Set

	// own is the schema of the file's own columns, and shape adds those of its folders.
	own   *schema
	shape *shape
	// declared is own as the file states it, with the types of its all-null fields.
	// It is nil if the types are inferred, or the source gives no rows.
	declared *schema
}

// record keeps the small parts of an inspection. Files share schemas, and footers are read again.
func (f *File) record(found format.Inspection) {
	f.reader, f.part = found.Reader, found.Part
	f.noRows, f.sampled = found.NoRows, found.Sampled
	f.lines, f.badRows = found.Lines, found.BadRows
	f.documents, f.oneRow = found.Documents, found.OneRow
	f.prices = found.Prices
}

// withContent opens a file for one call, ahead of its loading.
func (s *Set) withContent(ctx context.Context, f *File, use func(*fetch.Reader) error) error {
	reader, err := s.cache.Open(ctx, f.Store, f.Info)
	if err != nil {
		return err
	}
	defer reader.Keep()
	return use(reader)
}

func (f *File) remarks() format.Remarks {
	remarker, ok := f.reader.(format.Remarker)
	if !ok {
		return format.Remarks{}
	}
	r := remarker.Remarks()
	if f.quotedBy == nil {
		return r
	}
	hide := func(messages []string) (safe []string) {
		for _, message := range messages {
			safe = append(safe, f.quotedBy.hideText(message))
		}
		return safe
	}
	return format.Remarks{Notes: hide(r.Notes), Warnings: hide(r.Warnings), LostRows: hide(r.LostRows)}
}

// Label is the file's name as a message shows it.
func (f *File) Label() string { return column.Printable(f.Name) }

// HasRows reports whether the file may have a row.
func (f *File) HasRows() bool { return !f.noRows }

// Has reports whether the job takes a top-level column from the file or its folders.
func (f *File) Has(name string) bool { return f.shape.shown.Index(name) >= 0 }

// Unit is what the positions in the file count.
func (f *File) Unit() string {
	if f.lines {
		return "line"
	}
	return "row"
}

// Blame puts an error from reading the file in its class, and names the file and the row.
func (f *File) Blame(err error) error {
	err = f.explain(err)
	if errors.Is(err, fault.ErrUnreadable) {
		return &FindingsError{err, Findings{files: map[content]error{contentOf(f.File): err}}}
	}
	return err
}

func (f *File) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if bad, ok := errors.AsType[*column.ValueError](err); ok {
		f.hideValue(bad)
		return fault.BadData("%s, %s %d: %w", f.Label(), f.Unit(), bad.Row+1, bad)
	}
	if f.quotedBy != nil {
		err = f.quotedBy.hideTextIn(err)
	}
	switch {
	case errors.Is(err, datafile.ErrTooLarge):
		return fmt.Errorf("%s: %w", f.Label(), format.TooLarge(err))
	case errors.Is(err, datafile.ErrDamaged):
		return fault.Unreadable("%s cannot be read as Parquet: %w; replace the file or move it away",
			f.Label(), err)
	case errors.Is(err, storage.ErrChanged), errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s was changed or removed during the run; run again once it is complete: %w",
			f.Label(), err)
	case f.isNamedIn(err.Error()):
		return err
	default:
		return fmt.Errorf("%s: %w", f.Label(), err)
	}
}

// isNamedIn reports whether a message starts with the file's name, and not just a word like it.
func (f *File) isNamedIn(message string) bool {
	return strings.HasPrefix(message, f.Label()+": ") || strings.HasPrefix(message, f.Label()+", line ")
}

// A schema is shared by all the files that have it, so that 100,000 files hold it once.
type schema struct {
	protocol.Type
	// spelled has the names as the files do.
	spelled protocol.Type
	// leaves counts the file's. fileLeaves gives the file's leaf for each of Type's, if they differ.
	leaves     int
	fileLeaves []int
}

// appendIdentity appends bytes that are equal only for equal types.
func appendIdentity(id []byte, t protocol.Type) []byte {
	id = append(append(id, byte(t.Kind), byte(t.Precision), byte(t.Scale)), t.Name...)
	for _, f := range t.Fields {
		id = appendIdentity(strconv.AppendBool(strconv.AppendQuote(id, f.Name), f.Nullable), f.Type)
	}
	return append(id, ')')
}
