package source

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/source/arrow"
	"github.com/lakemerge/lakemerge/merge/internal/source/avro"
	"github.com/lakemerge/lakemerge/merge/internal/source/deltatable"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/source/parquet"
	"github.com/lakemerge/lakemerge/merge/internal/source/textfile"
	"github.com/lakemerge/lakemerge/merge/internal/source/xlsx"
)

// formats lists the formats of files, in the order in which messages name them.
var formats = []*Format{
	{"parquet", nil, "Parquet", list{".parquet", ".parq", ".pq"}, parquet.Format{}},
	{"arrow", list{"ipc", "feather"}, "Arrow IPC", list{".arrow", ".arrows", ".feather", ".ipc"}, arrow.Format{}},
	{"avro", nil, "Avro", list{".avro"}, avro.Format{}},
	{"csv", nil, "CSV", list{".csv", ".psv"}, textfile.Format{}},
	{"tsv", nil, "CSV", list{".tsv", ".tab"}, textfile.Format{}},
	{"jsonl", list{"ndjson"}, "JSON", list{".jsonl", ".ndjson", ".ldjson"}, textfile.Format{}},
	{"json", nil, "JSON", list{".json"}, textfile.Format{}},
	{"xlsx", nil, "Excel", list{".xlsx", ".xlsm"}, xlsx.Format{}},
}

// deltaTable is the format of the folders that discover marks as tables. --format cannot name it.
var deltaTable = &Format{name: "delta", adapter: deltatable.Format{}}

// compressions are the extensions that may follow those of a format.Sniffer.
var compressions = list{".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"}

// A Format is a row of the table of formats. Rows that share a title or an adapter are adjacent.
type Format struct {
	// name and aliases are what --format takes.
	name    string
	aliases list
	// title is the format's name in a sentence.
	title      string
	extensions list
	adapter    format.Format
}

type list = []string

// ParseFormat returns the format that --format names. It is nil for no name, which means detection.
func ParseFormat(name string) (*Format, error) {
	found := formatNamed(strings.ToLower(name))
	if found == nil && name != "" {
		return nil, fault.Usage("--format %q is not known; use %s", name, FormatNames())
	}
	return found, nil
}

// FeedFormat returns the format of a feed whose files an adapter of its own reads.
func FeedFormat(name string, adapter format.Format) *Format {
	return &Format{name: name, adapter: adapter}
}

// FormatNames lists what --format takes, as a phrase.
func FormatNames() string { return listFormats(func(f *Format) string { return f.name }) }

func listFormats(word func(*Format) string) string {
	var words []string
	for _, f := range formats {
		words = append(words, word(f))
	}
	return fault.OneOf(slices.Compact(words))
}

func findFormat(matches func(*Format) bool) *Format {
	if i := slices.IndexFunc(formats, matches); i >= 0 {
		return formats[i]
	}
	return nil
}

func formatNamed(name string) *Format {
	return findFormat(func(f *Format) bool { return f.name == name || slices.Contains(f.aliases, name) })
}

// formatByExtension returns nil if the file's name says nothing.
func formatByExtension(file string) *Format {
	file = strings.ToLower(file)
	extension := path.Ext(file)
	compressed := slices.Contains(compressions, extension)
	if compressed {
		extension = path.Ext(strings.TrimSuffix(file, extension))
	}
	return findFormat(func(f *Format) bool {
		return slices.Contains(f.extensions, extension) && (!compressed || can[format.Sniffer](f))
	})
}

// PartNamed returns the sheet or path of records that the options name, if the file's format has parts.
// It does not open the file.
func PartNamed(file string, options Options) filepart.Part {
	f := cmp.Or(options.Format, formatByExtension(file))
	if !can[format.Parted](f) {
		return ""
	}
	return f.adapter.(format.Parted).PartNamed(f.name, options.TextOptions)
}

// can reports whether a format has a capability. A format that is not yet detected has none.
func can[Capability any](f *Format) bool {
	if f == nil {
		return false
	}
	_, ok := f.adapter.(Capability)
	return ok
}

// adapters returns those that have a capability, each once.
func adapters[Capability comparable]() (found []Capability) {
	for _, f := range formats {
		if adapter, ok := f.adapter.(Capability); ok {
			found = append(found, adapter)
		}
	}
	return slices.Compact(found)
}
