// Package text reads CSV and JSON sources as people save them.
//
// A batch takes three steps: Inspect each file, Resolve the profiles together, and Read each file.
// To spare the first pass, Inspect may look at a sample only. Resolve and Read then return
// ErrSampleMisled where the sample was not enough, and the caller starts again without sampling.
package text

import (
	"errors"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// MaxColumns is the most fields that a file may have, nested ones included.
const MaxColumns = 10_000

const (
	sampleSize                 = 1 << 20
	minChunkSize, maxChunkSize = 128 << 10, 2 << 20
	// chunkCost is about how many bytes of memory a byte of text in flight takes.
	chunkCost = 16
	// elementCost is the same for an element of an array or map, in all the copies that its row passes through.
	elementCost = 64
)

// ErrSampleMisled says that a batch must be inspected again, without sampling.
var ErrSampleMisled = errors.New("the beginning of a file is not typical of the rest")

// Options override what is detected. The zero value detects everything.
type Options struct {
	// Delimiter separates cells, and Decimal is the decimal mark, "." or ",".
	Delimiter, Decimal string
	// Encoding applies to files without a byte order mark.
	Encoding string
	// DateFormat and TimestampFormat are in strftime form.
	DateFormat, TimestampFormat string
	// Null lists spellings of null besides the empty cell.
	Null []string
	// SkipRows is the number of lines above the header; nil detects it.
	SkipRows *int
	// SkipFooter is the number of lines below the rows of a delimited file.
	SkipFooter int
	NoHeader   bool
	// Zone makes instants of times without an offset, except in a known column of timestamp_ntz.
	Zone          *time.Location
	TruncateNanos bool
	// Lenient says that Read will be given a reject function. Otherwise Inspect may already fail on a bad row.
	Lenient bool
	// Forced gives fields a type that never widens, by dotted path and ignoring case.
	Forced map[string]protocol.Type
	// Rename, if set, gives the name under which a field is looked for in the known schema. Schemas keep the file's spelling.
	Rename func(name string) string
	// Ignore, if set, picks fields that are neither looked at nor in the schema. It is called from several
	// goroutines, with the file's spelling and "element", "key" and "value" for the parts of arrays and maps.
	Ignore func(path []string) bool
	// Workers parse one file; 0 means one for each processor.
	Workers int
	// Memory is what one file's buffers are sized for; 0 leaves them at their largest.
	Memory int64
	// Expansion is what the arrays and maps of one record may take; 0 sets no limit.
	Expansion int64
}

// Settings are checked Options. They are safe for concurrent use.
type Settings struct {
	options               Options
	rules                 scalar.Rules
	encoding              *stream.Encoding
	forced                map[string]protocol.Type
	sampleSize, chunkSize int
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
	case strings.ContainsAny(o.Delimiter, "\"\r\n") || !utf8.ValidString(o.Delimiter):
		return nil, fault.Usage("--delimiter %q cannot separate cells: it must be text without quotes or line ends", o.Delimiter)
	case o.SkipRows != nil && *o.SkipRows < 0:
		return nil, fault.Usage("--skip-rows %d is negative", *o.SkipRows)
	case o.SkipFooter < 0:
		return nil, fault.Usage("--skip-footer %d is negative", o.SkipFooter)
	}
	s := &Settings{options: o, sampleSize: sampleSize, chunkSize: maxChunkSize, forced: map[string]protocol.Type{}}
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
	if s.rules, err = rulesOf(o); err != nil {
		return nil, err
	}
	return s, nil
}

var delimiterNames = map[string]string{`\t`: "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}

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
