package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
)

// Options say how sources are read.
type Options struct {
	// Format is nil if each file's is to be detected.
	Format *Format
	Rules  *conform.Rules
	// Casts holds the folded names of the columns that Rules cast.
	Casts map[string]bool
	// Derive is nil unless the job has expressions.
	Derive          *derive.Spec
	Text            *text.Settings
	TruncateNanos   bool
	NoFolderColumns bool
	NormalizeNames  bool
	// Marker, if it has a column, tells the rows that delete their key.
	Marker Marker
	// Allowed, if set, gives all that the marker's column may hold in the file of a URI.
	// The marker is then not the user's, and it is in order that no file has it.
	Allowed func(uri string) MarkerValues
	Budget  budget.Budget
	// Cache, if set, is used in place of a new one.
	Cache *fetch.Cache
	// Renamed, if set, is the table's schema plus the new columns that the job renames,
	// under their new names.
	Renamed *protocol.Type
	// SchemaOnly says that the files are read for their schemas alone.
	SchemaOnly bool
	// TextOptions are those that Text was made from.
	TextOptions text.Options
	// Sample lets inferred types rest on the beginning of each file.
	// Any step may then fail with text.ErrSampleMisled.
	Sample bool
	// Quarantines says that the job sets aside what is bad, Findings included.
	Quarantines bool
	Findings    Findings
	// Rescues says that what does not fit is rescued, except in the columns that NeverRescued names.
	Rescues      bool
	NeverRescued []string
	// InSteps says that --max-files can load a backlog over several runs.
	InSteps bool
}

// A Set is the files of one attempt to commit, with their schemas.
type Set struct {
	Files         []*File
	options       Options
	formatOptions *format.Options
	cache         *fetch.Cache
	// unpacking has a place for each large or packed file that may be inspected at once.
	unpacking chan struct{}
	// table is the schema before the load.
	table protocol.Type
	// storesMarker says that the table has a column of the marker's name.
	storesMarker bool
	// lineage is nil unless the table has lineage.
	lineage *lineageColumns
	// program is nil unless the job has expressions. filtered counts the rows that they leave out.
	program  *derive.Program
	filtered atomic.Int64
	// rescue is nil unless the files fill the table's column of rescued values.
	rescue *rescueTarget
	// withheld lists the fields that stay out of bad rows and rescued values.
	withheld []reshape.Path
	// closed, if set, has all the fields that bad rows may show.
	closed *protocol.Type

	// inspected counts files, and statedLeaves the leaves of the different schemas that they state.
	inspected, statedLeaves atomic.Int64

	mu      sync.Mutex
	schemas map[string]*schema
	// largest is the footer of the largest file that can be spliced.
	largest     *datafile.File
	largestFile *File

	batch      *column.Batch
	batchShape *shape
}

// Inspect reads the schemas of the files. table is the table's, or an empty struct.
// progress hears of each file. With an error, the Set holds what was found before it.
func Inspect(
	ctx context.Context, found []discover.File, table protocol.Type, options Options,
	progress func(files int64),
) (*Set, error) {
	s := newSet(len(found), table, options)
	err := s.inspectEach(ctx, len(found), options.Budget.Requests(), func(i int) error {
		f := &File{File: found[i], format: options.Format}
		s.Files[i] = f
		f.Folders = s.nameFolders(f.Folders)
		err := s.detectAndInspect(ctx, f)
		if f.isInferred() {
			return f.Blame(err)
		}
		progress(1)
		return cmp.Or(f.Blame(err), s.checkMemory())
	})
	if err != nil {
		return s, err
	}
	if err := s.voidNullFields(ctx); err != nil {
		return s, err
	}
	for _, inferrer := range s.inferrers() {
		if err := s.infer(ctx, inferrer, progress); err != nil {
			return s, err
		}
	}
	if slices.ContainsFunc(s.Files, (*File).isInferred) {
		// This gives back the types that no inferred one conflicts with.
		if err := s.voidNullFields(ctx); err != nil {
			return s, err
		}
	}
	return s, s.makeShapes()
}

func newSet(files int, table protocol.Type, options Options) *Set {
	s := &Set{
		Files:     make([]*File, files),
		options:   options,
		cache:     cmp.Or(options.Cache, options.Budget.NewCache()),
		unpacking: make(chan struct{}, options.Budget.Inspections()),
		formatOptions: &format.Options{
			Budget:        options.Budget,
			TruncateNanos: options.TruncateNanos,
			Sample:        options.Sample,
			Text:          options.Text,
			TextOptions:   options.TextOptions,
			Shared:        &text.Shared{},
		},
		table:        table,
		storesMarker: reshape.Index(table, options.Marker.Column) >= 0,
		schemas:      map[string]*schema{},
	}
	if options.Renamed != nil {
		s.table = *options.Renamed
	}
	if at := reshape.Index(s.table, options.Marker.Column); at >= 0 {
		s.options.Marker.Column = s.table.Fields[at].Name
	}
	return s
}

// input describes a file to its format.
func (s *Set) input(f *File, content *fetch.Reader) format.Input {
	return format.Input{
		Options:    s.formatOptions,
		Label:      f.Label(),
		FormatName: f.format.name,
		Location:   storage.Location{Store: f.Store, Path: f.Info.Path},
		Content:    content,
		Size:       f.Info.Size,
		Table:      s.table,
		Rescues:    s.rescuesText(),
	}
}

// detectAndInspect finds a file's format, and its schema unless that must be inferred.
func (s *Set) detectAndInspect(ctx context.Context, f *File) error {
	if f.Refusal != nil {
		return f.Refusal
	}
	if f.IsTable {
		f.format = deltaTable
		return s.inspect(ctx, f, nil)
	}
	return s.withContent(ctx, f, func(content *fetch.Reader) (err error) {
		if f.format == nil {
			if f.format, err = detect(f.Name, content, f.Info.Size, s.formatOptions); err != nil {
				return err
			}
		}
		if f.isInferred() {
			return nil
		}
		return s.inspect(ctx, f, content)
	})
}

// inspect reads the schema that a source states.
func (s *Set) inspect(ctx context.Context, f *File, content *fetch.Reader) error {
	found, err := f.format.adapter.Inspect(ctx, s.input(f, content))
	if err != nil {
		return err
	}
	f.record(found)
	f.own = s.intern(found.Schema)
	if found.Reader != nil || found.Footer != nil {
		f.declared = f.own
	}
	if found.Footer != nil {
		s.recordFooter(f, found.Footer)
	}
	return nil
}

func (s *Set) recordFooter(f *File, footer *datafile.File) {
	f.groups, f.footerMemory = footer.RowGroups(), footer.FooterMemory()
	f.showsValues = showsValues(footer, f.own.leaves)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.largest == nil || f.Info.Size > s.largestFile.Info.Size {
		s.largest, s.largestFile = footer.SchemaOnly(), f
	}
}

// intern returns the schema that all files of a type share.
func (s *Set) intern(t protocol.Type) *schema {
	id := appendIdentity(nil, t)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schemas[string(id)] == nil {
		own := &schema{Type: t, spelled: t, leaves: len(column.Leaves(t))}
		if s.options.NormalizeNames {
			own.Type = withNormalNames(t)
		}
		own.Type = reshape.UnderNames(own.Type, s.table)
		s.schemas[string(id)] = own
		s.statedLeaves.Add(int64(own.leaves))
	}
	return s.schemas[string(id)]
}

// Sources describes the files for the union of schemas.
func (s *Set) Sources() []evolve.Source {
	sources := make([]evolve.Source, len(s.Files))
	for i, f := range s.Files {
		sources[i] = evolve.Source{
			Name: f.Name, Schema: f.shape.shown, Text: f.isInferred(), NoRows: f.noRows,
		}
	}
	return sources
}

// FileWith returns the first file whose own columns match, or nil. Inspect need not have succeeded.
func (s *Set) FileWith(matches func(columns protocol.Type) bool) *File {
	for _, f := range s.Files {
		if f != nil && f.own != nil && matches(f.own.Type) {
			return f
		}
	}
	return nil
}

// Keep leaves only some of the files to be read, once all have gone into the union and are bound.
func (s *Set) Keep(wanted func(discover.File) bool) {
	s.Files = slices.DeleteFunc(s.Files, func(f *File) bool { return !wanted(f.File) })
}

// Sampled reports whether any file has been judged by its beginning.
func (s *Set) Sampled() bool {
	return slices.ContainsFunc(s.Files, func(f *File) bool { return f != nil && f.sampled })
}

// Bytes returns the size of all the files.
func (s *Set) Bytes() (total int64) {
	for _, f := range s.Files {
		total += f.Info.Size
	}
	return total
}

// RowGroups returns the number of row groups, counting a file without any as one.
func (s *Set) RowGroups() (total int) {
	for _, f := range s.Files {
		total += max(f.groups, 1)
	}
	return total
}

// Remarks returns what was detected in the files, and what the user may not have meant.
func (s *Set) Remarks() (notes, warnings []string) {
	for _, f := range s.Files {
		remarks := f.remarks()
		notes = append(append(notes, remarks.Notes...), f.wrapperNote()...)
		warnings = append(warnings, remarks.Warnings...)
	}
	if name := s.options.Marker.Column; name != "" && !s.HasMarker() && s.options.Allowed == nil {
		const unused = "no source has the column %q that --delete-when names, so it deletes nothing"
		warnings = append(warnings, fmt.Sprintf(unused, name))
	}
	return notes, append(warnings, s.options.Rules.Unmatched()...)
}

// FooterWarnings returns the warnings that the files may have given a row too few.
func (s *Set) FooterWarnings() (warnings []string) {
	for _, f := range s.Files {
		warnings = append(warnings, f.remarks().LostRows...)
	}
	return warnings
}

// checkColumns refuses a file of which --include and --exclude left nothing to infer.
// Rules do the same for a stated schema.
func (f *File) checkColumns() error {
	if len(f.shape.raw.Fields) == 0 && !f.noRows {
		return fault.Usage("%s has rows but no column to load; check --include and --exclude", f.Label())
	}
	for _, folder := range f.Folders {
		if !utf8.ValidString(folder.Name) && f.shape.shown.Index(folder.Name) >= 0 {
			return f.Blame(folderNotUTF8(folder))
		}
	}
	return nil
}
