// Package filepart names the parts of a file that load apart: a workbook's sheets, and the arrays of
// records in a JSON document.
//
// The first part that a table takes from a file goes by the file's URI. Each further one has a
// URI of its own, so the ledger and lineage take it for a file like any other.
package filepart

import (
	"regexp"
	"strings"
)

// A Part is a kind, an equals sign and a name, as the ledger stores it. The zero Part is all of a file.
type Part string

const (
	sheet = "sheet"
	// sideSheet is one that a load without --sheet passes over, as it does a hidden one.
	sideSheet = "side-sheet"
	records   = "records"
)

// Sheet returns the part that a sheet is.
func Sheet(name string) Part { return Part(sheet + "=" + name) }

// SideSheet is Sheet for one that a load passes over for another, unless it is named.
func SideSheet(name string) Part { return Part(sideSheet + "=" + name) }

// Records returns the part at a path. Without one it is the document around the records.
func Records(path string) Part { return Part(records + "=" + path) }

func (p Part) cut() (kind, name string) {
	kind, name, _ = strings.Cut(string(p), "=")
	return kind, name
}

// Sheet returns the name of the sheet that the part is, or "".
func (p Part) Sheet() string {
	if kind, name := p.cut(); kind != records {
		return name
	}
	return ""
}

// Records returns the path of the records that the part is, or "".
func (p Part) Records() string {
	if kind, path := p.cut(); kind == records {
		return path
	}
	return ""
}

// A Choice is a job's --sheet and --records.
type Choice struct{ Sheet, Records string }

// Takes reports whether a recorded part is the one that the job wants of its file.
// A job that names none abides by an earlier choice.
func (c Choice) Takes(p Part) bool {
	switch kind, name := p.cut(); kind {
	case sheet:
		return c.Sheet == "" || strings.EqualFold(c.Sheet, name)
	case sideSheet:
		return strings.EqualFold(c.Sheet, name)
	case records:
		return c.Records == "" || c.Records == name
	}
	return true
}

var escapeSlashes = strings.NewReplacer("/", "%2F", `\`, "%5C")

// URI returns that of the job's part of a file, whose own URI stands for another part.
func (c Choice) URI(file string, other Part) string {
	chosen := Sheet(c.Sheet)
	if kind, _ := other.cut(); kind == records {
		chosen = Records(c.Records)
	}
	return file + "#" + escapeSlashes.Replace(string(chosen))
}

var fragment = regexp.MustCompile(`#(` + sheet + `|` + records + `)=[^/\\]*$`)

// File returns the URI of the file that a part is in. Any other URI comes back as it is.
func File(uri string) string {
	if !strings.Contains(uri, "#") { // as nearly all of a ledger's are
		return uri
	}
	return fragment.ReplaceAllString(uri, "")
}
