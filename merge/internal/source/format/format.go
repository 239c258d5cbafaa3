// Package format defines what package source needs of a file format.
//
// Every format implements Format. What only some can do is an optional interface of the Format
// (Signed, Sniffer, Inferrer, Delegator, Surveyor, Grower, Parted, Splicer), or is declared in the Inspection of a file.
package format

import (
	"context"
	"io"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
)

// A Format reads one kind of source. It is a comparable value, and safe for concurrent use.
//
// Damage is a fault.Unreadable. The caller adds the file's name to an error.
type Format interface {
	// Inspect finds a file's schema, and what is needed to read its rows later.
	Inspect(ctx context.Context, in Input) (Inspection, error)
}

// Options are the job's settings that formats depend on.
type Options struct {
	Budget        budget.Budget
	TruncateNanos bool
	// Sample lets an Inferrer judge a file by its beginning.
	Sample bool
	// Text was made from TextOptions.
	Text        *text.Settings
	TextOptions text.Options
	// Shared may be nil.
	Shared *text.Shared
}

// An Input is one source.
type Input struct {
	*Options
	// Label is the file's name as a message shows it.
	Label string
	// FormatName is the file's row in the table of formats, for a Format that has several.
	FormatName string
	Location   storage.Location
	// Content is valid until the call that it is given to returns. It is nil for a folder.
	Content *fetch.Reader
	Size    int64
	// Table is the table's schema before the load.
	Table protocol.Type
	// Known unites Table with the files that state their types. It is set for an Inferrer only.
	Known protocol.Type
	// Rescues is text.Input's. A format that goes by it gives the values in Request.Originals.
	Rescues func(path []string, nested bool) bool
}

// An Inspection is what a Format found in one file. It holds no rows and no open file.
type Inspection struct {
	// Schema is the one that the file states. An Inferrer leaves it empty.
	Schema protocol.Type
	// NoRows says that the file is known to be empty.
	NoRows bool
	// Sampled says that only the file's beginning was inspected.
	Sampled bool
	// Reader reads the rows. A Splicer may set Footer instead, and a source of a schema alone neither.
	Reader Reader
	Footer *datafile.File
	// Lines says that positions in the file are lines, which Reader gives with each batch.
	Lines bool
	// BadRows says that Reader can skip a bad row and give it to Request.Reject.
	BadRows bool
	// Part is the one that Reader reads, if the file may have several.
	Part filepart.Part
	// Documents says that each row is a whole JSON document, in which --records could find others.
	// OneRow says that there is just one.
	Documents, OneRow bool
	// Prices has the first number with a currency sign in each field.
	Prices []text.Price
}

// A Reader reads the rows of one inspected file.
type Reader interface {
	// Read calls the request's functions one at a time, in the file's order, and stops at their
	// first error. A *column.ValueError of its own counts rows from the file's start.
	Read(ctx context.Context, content io.ReaderAt, request Request) error
}

// A Request says what a Reader is to read, and takes the rows.
type Request struct {
	// Schema is the file's, as Inspect or Infer gave it.
	Schema protocol.Type
	// LevelsOnly, if set, marks the leaves whose values may be left out.
	LevelsOnly []bool
	// Emit takes a vector for each leaf of Schema, and each row's line if positions are lines.
	// The values must be of their types, so strings must be valid UTF-8: nothing checks them later.
	// The Reader may reuse both once Emit returns.
	Emit func(batch *column.Batch, lines []int64) error
	// Reject, if set, takes the bad rows, each ahead of the batch that it lies in.
	// Otherwise the first one is the error.
	Reject func(BadRow) error
	// Flaws, if set, takes the values that no Delta value holds, ahead of the batch that has their
	// rows. Otherwise the first one is the error. A format that gives BadRows needs none.
	Flaws func(column.Flaw)
	// Originals, if set, may be filled ahead of each call of Emit.
	Originals *Originals
}

// Originals tell what a batch was parsed from, where a format knows more than its vectors hold.
type Originals = text.Originals

// A BadRow is a record that cannot be loaded.
type BadRow = text.BadRow

// A Redactor is a Reader whose bad rows have their records as text. See text.Profile.
type Redactor interface {
	Redact(record string, picker text.Picker) (redacted string, isExact bool)
	Parse(record string, schema protocol.Type) *column.Batch
}

// A Remarker is a Reader that has something to report about its file. Reading may add to it.
type Remarker interface {
	Remarks() Remarks
}

// Remarks are sentences for the report, each of which names the file.
type Remarks struct {
	// Notes say what was detected or skipped, and Warnings what the user may not have meant.
	Notes, Warnings []string
	// LostRows are warnings that the file may have given a row too few.
	LostRows []string
}

// HeadSize is how much of a file's beginning Signed and Sniffer are shown.
const HeadSize = text.HeadSize

// A Signed is a Format whose files start with a signature.
type Signed interface {
	HasSignature(head []byte) bool
}

// A Sniffer is a Format without a signature, whose files may be compressed as a whole.
type Sniffer interface {
	// Sniff returns the name of the format that the head looks like. If there is none,
	// advice may say what the file is and how to load it.
	Sniff(head []byte, options *Options) (name, advice string)
}

// An Inferrer is a Format whose files state no types, so that these are inferred from the values
// of the whole batch. Its files are inspected after all others.
type Inferrer interface {
	// Infer returns the schema of each of its files, without the columns that the job leaves out.
	Infer(files []Inspection, known protocol.Type) ([]protocol.Type, error)
	// ListFields calls visit with the path of each field that it meets, also in the columns that
	// the job leaves out. It may do so from several goroutines, and repeat a path.
	ListFields(ctx context.Context, in Input, visit func(path []string)) error
}

// A Delegator is an Inferrer whose files take their types together with those of another.
type Delegator interface {
	Delegate() Inferrer
}

// A Surveyor is an Inferrer whose files state some of their types, anywhere among their rows.
// All its files are surveyed before any is inspected.
type Surveyor interface {
	// Survey reads what one file states. Its result means something to Declare alone.
	Survey(ctx context.Context, in Input) (any, error)
	// Declare returns the known schema with the types that the files state.
	// It refuses files that cannot be loaded together, and names them.
	Declare(surveys []any, known protocol.Type, options *Options) (protocol.Type, error)
}

// A Grower is a Format whose files are lines, and may get more of them at their end.
type Grower interface {
	// CountLines counts those in the first bytes of a file. isWhole says that the last one ends there.
	CountLines(in Input, bytes int64) (lines int64, isWhole bool, err error)
}

// A Parted is a Format whose files may have parts that load apart.
type Parted interface {
	// PartNamed returns the one that the options name, or the zero Part.
	PartNamed(formatName string, options text.Options) filepart.Part
}

// A Splicer is a Format whose files are row groups, which can be copied into the table's files.
type Splicer interface {
	// OpenRowGroups returns a file that reads from the input's content for as long as it is used.
	OpenRowGroups(in Input) (*datafile.File, error)
}

// TooLarge explains an error about a part of a file that does not fit in memory.
func TooLarge(err error) error {
	return fault.BadData("%w; if the file is sound, raise --memory or write it in smaller pieces", err)
}
