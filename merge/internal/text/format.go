package text

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// Format is a kind of text source, by the name that --format gives it.
type Format string

// The formats. Each is only a first guess at the delimiter or the framing, which the content settles.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
	JSON      Format = "json"
)

func (f Format) isJSON() bool { return f == JSON || f == JSONLines }

// HeadSize is how much of a file Detect wants to see.
const HeadSize = 64 << 10

// An Input is a file to read.
type Input struct {
	Name   string
	Format Format
	// Size is the stored size, and only a hint.
	Size int64
	// Table is the schema of the table that the file is for, as far as it exists. Remedies depend on it.
	Table protocol.Type
	// Open starts a pass over the bytes. Its reader's errors are returned wrapped, in no class.
	Open func() io.Reader
	// NonData holds the lines of a Sheet that the workbook itself shows not to be data.
	NonData map[int64]RowKind
	// NewRewriter may be set for JSON. It is called from several goroutines.
	NewRewriter func(row *Column) Rewriter
	// Rescues, if set, tells the fields in which a value that does not fit becomes null and a Misfit,
	// given whether the value may have fields. It is called from several goroutines.
	Rescues func(path []string, nested bool) bool
	// Shared, if set, is the same for the files of a batch.
	Shared *Shared
}

// Detect finds a file's format by its first HeadSize bytes, which may be compressed.
// If it finds none and the file is no text at all, binary says what it is and how to load it.
func (s *Settings) Detect(head []byte) (format Format, binary string) {
	r, err := stream.Open("", bytes.NewReader(head), int64(len(head)), s.encoding)
	if err != nil {
		return "", ""
	}
	defer r.Close()
	text, whole, _ := r.Peek(HeadSize) // a compressed head ends early
	binary = describeBinary(text)
	if binary != "" {
		return "", binary
	}
	return s.detectContent(text, whole && len(head) < HeadSize), ""
}

func (s *Settings) detectContent(text string, whole bool) Format {
	switch {
	case looksLikeJSON(text, whole) && oneRecordALine(text, whole, JSON):
		return JSONLines
	case looksLikeJSON(text, whole):
		return JSON
	case strings.HasPrefix(strings.ToLower(text), "sep="):
		return CSV
	}
	best, _ := bestSplit(text, whole, s.dialect)
	switch {
	case best == nil || !best.looksLikeTable():
		return ""
	case best.Delimiter == "\t":
		return TSV
	}
	return CSV
}

var markupStart = regexp.MustCompile(`(?is)^\s*(?:<!--.*?-->\s*)*(<!doctype html|<html[> ]|<\?xml )`)

// looksLikeMarkup reports whether a text is one HTML or XML document, and not a column with one in each line.
func looksLikeMarkup(text string) bool {
	tag := markupStart.FindStringSubmatch(text)
	if tag == nil {
		return false
	}
	_, rest, _ := token.CutLine(text[len(tag[0]):])
	return !strings.HasPrefix(rest, tag[1])
}

// looksLikeJSON reports whether a text starts with a valid object, alone or in an array, as far as it goes.
func looksLikeJSON(text string, whole bool) bool {
	var j token.JSON
	j.Reset(text)
	if j.Peek() == '[' && !j.Enter(']') {
		return j.Peek() == 0
	}
	if j.Peek() != '{' {
		return false
	}
	j.Skip()
	return j.Problem == "" || !whole && j.ProblemAt >= len(text)-len("-Infinity")
}

// oneRecordALine reports whether a head is JSON Lines, some of which may be broken, and not an array or indented.
func oneRecordALine(head string, whole bool, format Format) bool {
	if !whole {
		head = head[:token.WholeLines(head)]
	}
	var lines, objects int
	var first string
	for head != "" && lines < sniffedRows {
		var line string
		line, head, _ = token.CutLine(head)
		line = strings.TrimRight(line, " \t")
		if line == "" {
			continue
		}
		lines++
		if lines == 1 {
			first = strings.TrimLeft(line, " \t")
		}
		if line[0] == '{' && line[len(line)-1] == '}' {
			objects++
		}
	}
	var j token.JSON
	j.Reset(first)
	j.Skip()
	switch closed := j.Problem == ""; {
	case closed && j.Peek() == '{' || !closed && strings.HasPrefix(first, "["):
		return false
	case closed && first[0] == '{' && format == JSONLines:
		return true
	}
	if 2*objects > lines {
		return true
	}
	return format == JSONLines && first != "" && first != "{" && (first[0] != '[' || objects > 0)
}

// looksLikeTable tells delimited rows from prose and code that have commas or semicolons.
func (r *splitHead) looksLikeTable() bool {
	header := r.findHeader(knownNames{})
	rows := r.rows[header:]
	if len(rows) < 2 || rows[0].filled < 2 || !mostlyRegular(rows) {
		return false
	}
	for _, name := range rows[0].cells {
		const longestName = 8 // words
		if scalar.Classify(name) != scalar.Text {
			continue
		}
		if len(strings.Fields(name)) > longestName || strings.ContainsAny(name, "<>={}") {
			return false
		}
	}
	return !r.Spaced || typedBelow(rows)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
