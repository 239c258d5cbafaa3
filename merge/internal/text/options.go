// Package text reads CSV and JSON sources as people save them.
//
// A batch takes three steps: Inspect each file, Resolve the profiles together, and Read each file.
// To spare the first pass, Inspect may look at a sample only. Resolve and Read then return
// ErrSampleMisled where the sample was not enough, and the caller starts again without sampling.
package text

import (
	"cmp"
	"errors"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// MaxColumns is the most fields that a file may have, nested ones included.
const MaxColumns = 10_000

// SampleSize is how much of a file's rows a sample takes.
const SampleSize = 1 << 20

const (
	minChunkSize, maxChunkSize = 128 << 10, 2 << 20
	// A chunk grows past that to this many bytes for each leaf, as far as memory allows, since each
	// vector of a batch has a cost of its own.
	leafChunkSize, maxWideChunkSize = 2 << 10, stream.MaxChunkSize
	// chunkCost is about how many bytes of memory a byte of text in flight takes.
	chunkCost = 16
	// leafCost is about what a worker holds for each leaf, whatever its chunk.
	leafCost = 2 << 10
	// elementCost is the same for an element of an array or map, in all the copies that its row passes through.
	elementCost = 64
)

// ErrSampleMisled says that a batch must be inspected again, without sampling.
var ErrSampleMisled = errors.New("the beginning of a file is not typical of the rest")

// Options override what is detected. The zero value detects everything.
type Options struct {
	// Delimiter separates cells, and Decimal is the decimal mark, "." or ",".
	Delimiter, Decimal string
	// Quote and Escape are one character each, and Comment starts the lines to skip. Each may be "none".
	Quote, Escape, Comment string
	// Encoding applies to files without a byte order mark. The default is UTF-8.
	Encoding string
	// DateFormat and TimestampFormat are in strftime form.
	DateFormat, TimestampFormat string
	// Null lists spellings of null besides the empty cell.
	Null []string
	// SkipRows is the number of lines above the header; nil detects it.
	SkipRows *int
	// SkipFooter is the number of lines below the rows of a delimited file.
	SkipFooter int
	// NoFooter takes every row as data, also one that looks like totals.
	NoFooter bool
	// SkipUnits leaves out a row of units under the header.
	SkipUnits bool
	NoHeader  bool
	// Columns names the cells of the delimited files that have no header.
	Columns []string
	// Records is the dotted path of the array in each JSON document whose elements are the rows.
	Records string
	// Sheet names the one to read of each workbook.
	Sheet string
	// Plain says that a program wrote the files as bare rows: they have no titles and no row of
	// units, and a space after a delimiter belongs to the value.
	Plain bool
	// LeadingOp says that delimited files are those of AWS DMS, whose rows may start with an Op that
	// Columns lacks. Key then tells a header from a row.
	LeadingOp bool
	Key       []string
	// Zone makes instants of times without an offset, except in a known column of timestamp_ntz.
	Zone          *time.Location
	TruncateNanos bool
	// Lenient says that Read will be given a reject function. Otherwise Inspect may already fail on a bad row.
	Lenient bool
	// NoQuarantine says that the job could not set bad rows aside, so that no error should advise it.
	NoQuarantine bool
	// Forced gives fields a type that never widens, by dotted path and ignoring case.
	Forced map[string]protocol.Type
	// Untyped gives top-level columns, by folded name, the type that they get if no file has a value.
	Untyped map[string]protocol.Type
	// Rename, if set, gives the name under which a field is looked for in the known schema. Schemas
	// keep the file's spelling.
	Rename func(name string) string
	// Ignore, if set, picks fields that are neither looked at nor in the schema. It is called from several
	// goroutines, with the file's spelling and "element", "key" and "value" for the parts of arrays and maps.
	Ignore func(path []string) bool
	// Fills, if set, tells the known columns that loads fill themselves, besides lineage.
	Fills func(name string) bool
	// Excludes, if set, tells the top-level names that the user left out by name.
	Excludes func(name string) bool
	// Workers parse one file; 0 means one for each processor.
	Workers int
	// Memory is what one file's buffers are sized for; 0 leaves them at their largest.
	Memory int64
	// Expansion is what the arrays and maps of one record may take; 0 sets no limit.
	Expansion int64
	// Limit bounds a record's text; the zero value is stream.DefaultLimit.
	Limit stream.Limit
}

// Settings are checked Options. They are safe for concurrent use.
type Settings struct {
	options  Options
	rules    scalar.Rules
	encoding encoding.Encoding
	// dialect lacks the delimiter, which each file has of its own.
	dialect                              token.Dialect
	forced                               map[string]protocol.Type
	sampleSize, chunkSize, wideChunkSize int
	// rowByRow switches blocks off, for a Sheet, and so that tests can compare the two ways.
	rowByRow bool
	// joinsNames is set for a file that spans a renaming.
	joinsNames bool
}

// NewSettings checks the options. Its errors are of the class fault.ErrUsage.
func NewSettings(o Options) (*Settings, error) {
	if o.Workers <= 0 {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	if named, ok := delimiterNames[strings.ToLower(o.Delimiter)]; ok {
		o.Delimiter = named
	}
	switch {
	case o.SkipRows != nil && *o.SkipRows < 0:
		return nil, fault.Usage("--skip-rows %d is negative", *o.SkipRows)
	case o.SkipFooter < 0:
		return nil, fault.Usage("--skip-footer %d is negative", o.SkipFooter)
	case o.SkipUnits && o.NoHeader:
		return nil, fault.Usage("--skip-units needs a header above the units; with --no-header, pass --skip-rows 1")
	}
	if err := checkColumns(o); err != nil {
		return nil, err
	}
	s := &Settings{
		options:       o,
		encoding:      stream.UTF8,
		sampleSize:    SampleSize,
		chunkSize:     maxChunkSize,
		wideChunkSize: maxWideChunkSize,
		forced:        map[string]protocol.Type{},
	}
	if o.Memory > 0 {
		s.chunkSize = int(min(max(o.Memory/int64(chunkCost*o.Workers), minChunkSize), maxChunkSize))
	}
	for path, t := range o.Forced {
		s.forced[protocol.FoldName(path)] = t
	}
	var err error
	if o.Encoding != "" {
		if s.encoding, err = stream.LookUp(o.Encoding); err != nil {
			return nil, fault.Usage("--encoding %w", err)
		}
	}
	if s.dialect, err = dialectOf(o); err != nil {
		return nil, err
	}
	if s.rules, err = rulesOf(o); err != nil {
		return nil, err
	}
	return s, nil
}

var delimiterNames = map[string]string{
	`\t`: "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ",
	`\001`: "\x01", `\x01`: "\x01", `\u0001`: "\x01", "ctrl-a": "\x01",
}

// none switches off quotes, escapes or comments, and the checks for them.
const none = "none"

func dialectOf(o Options) (d token.Dialect, err error) {
	if d.Quote, err = punctuation("--quote", cmp.Or(o.Quote, `"`)); err != nil {
		return d, err
	}
	if d.Escape, err = punctuation("--escape", cmp.Or(o.Escape, none)); err != nil {
		return d, err
	}
	if d.Escape == d.Quote { // how Spark's users ask for doubled quotes
		d.Escape = 0
	}
	d.EscapesAll = d.Escape != 0
	if !strings.EqualFold(o.Comment, none) {
		d.Comment = o.Comment
	}
	reserved := strings.ReplaceAll(string([]byte{'\r', '\n', d.Quote, d.Escape}), "\x00", "")
	switch {
	case strings.ContainsAny(o.Delimiter, reserved) || !utf8.ValidString(o.Delimiter):
		return d, fault.Usage("--delimiter %q cannot separate cells: "+
			"it must be text without quotes, escapes or line ends", o.Delimiter)
	case strings.ContainsAny(d.Comment, reserved):
		return d, fault.Usage("--comment %q cannot start a line: "+
			"it must be text without quotes, escapes or line ends", o.Comment)
	}
	return d, nil
}

// punctuation reads the value of --quote or --escape, and gives 0 for none.
func punctuation(flag, value string) (byte, error) {
	if strings.EqualFold(value, none) {
		return 0, nil
	}
	const marks = "\"'`\\^~!$%&*+/:<=>?@"
	if len(value) != 1 || !strings.Contains(marks, value) {
		return 0, fault.Usage("%s %q must be none, or one punctuation mark that is no delimiter", flag, value)
	}
	return value[0], nil
}

func (s *Settings) excludes(name string) bool {
	return s.options.Excludes != nil && s.options.Excludes(name)
}

func rulesOf(o Options) (scalar.Rules, error) {
	rules := scalar.Rules{Null: o.Null, Zone: o.Zone, TruncateNanos: o.TruncateNanos}
	switch o.Decimal {
	case "":
	case ".", ",":
		rules.Mark = o.Decimal[0]
	default:
		return rules, fault.Usage(`--decimal %q is neither "." nor ","`, o.Decimal)
	}
	for _, given := range [][2]string{{"--date-format", o.DateFormat}, {"--timestamp-format", o.TimestampFormat}} {
		if given[1] == "" {
			continue
		}
		layout, err := scalar.ParseLayout(given[1])
		if err != nil {
			return rules, fault.Usage("%s %q: %w", given[0], given[1], err)
		}
		rules.Layouts = append(rules.Layouts, layout)
	}
	return rules, nil
}

// fitToWidth gives a file of many leaves larger chunks, and no more workers than memory has room for.
func (s *Settings) fitToWidth(plan *stream.Plan, leaves int) {
	size := min(leafChunkSize*leaves, s.wideChunkSize)
	if memory := int(s.options.Memory); memory > 0 {
		plan.Workers = min(plan.Workers, max(memory/(leafCost*max(leaves, 1)), 1))
		size = min(size, memory/(chunkCost*plan.Workers))
	}
	plan.ChunkSize = max(plan.ChunkSize, size)
}
