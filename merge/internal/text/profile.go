package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// A Profile is what Inspect found in one file. It holds no data and no open file.
type Profile struct {
	// Complete says that the whole file was inspected, and Rows counts the good rows that were.
	Complete bool
	Rows     int64

	input    Input
	known    protocol.Type
	settings *Settings
	layout   layout
	fields   []*field
	// present is the result of requiredKeys.
	present map[string][]string
	// provisional says that the batch's types rest on a sample of some file.
	provisional     bool
	notes, warnings []string
	summary         atomic.Pointer[scanResult]
}

// A field is one path that a file has, and what its values need. Files may share one.
type field struct {
	name     string
	shapes   shapes
	finding  scalar.Finding
	children []*field
	// unnamed marks a column that the header has a cell for but no name.
	unnamed bool
}

// Notes say what was detected or skipped, each naming the file. After a sample, Read may add to them.
func (p *Profile) Notes() []string {
	notes := slices.Clone(p.notes)
	for _, note := range p.summary.Load().notes {
		notes = append(notes, p.input.Name+": "+note)
	}
	return notes
}

// Warnings say what the user may not have meant, each naming the file.
func (p *Profile) Warnings() []string { return p.warnings }

// CheckFooter refuses a file that --skip-footer would rob of data, as one that comes without its footer.
// After a sample, only Read shows that.
func (p *Profile) CheckFooter() error {
	found := p.summary.Load()
	if found.dataRows == 0 {
		return nil
	}
	lines := p.settings.options.SkipFooter
	return fault.BadData("%s: --skip-footer %d would leave out %s, which looks like data, so the file may be cut short; "+
		"if it is whole, load it with --skip-footer %d, and with a --where if that row is to stay out",
		p.input.Name, lines, found.lostRow, lines-found.dataRows)
}

// FooterWarnings say that --skip-footer may have left out a row of data. After a sample,
// Read may add to them.
func (p *Profile) FooterWarnings() []string {
	lost := p.summary.Load().lostRow
	if lost == "" {
		return nil
	}
	return []string{fmt.Sprintf("%s: --skip-footer leaves out %s, "+
		"which looks like an ordinary row; load files with another footer apart", p.input.Name, lost)}
}

// A Price is a number with a currency sign.
type Price struct {
	Path []string
	// Where names the file, the line and the field.
	Sign, Where string
}

// Prices returns the first of each field that has any.
func (p *Profile) Prices() []Price { return p.pricesIn(p.fields, nil) }

func (p *Profile) pricesIn(fields []*field, parent reshape.Path) (prices []Price) {
	for _, f := range fields {
		if found := f.finding.Prices; len(found) > 0 {
			path := parent.Child(f.name)
			prices = append(prices, Price{path, string(found[0].Sign), locate(p.input.Name, found[0].Line, path.String())})
		} else if len(f.children) > 0 {
			prices = append(prices, p.pricesIn(f.children, parent.Child(f.name))...)
		}
	}
	return prices
}

func (p *Profile) note(format string, args ...any) {
	p.notes = append(p.notes, p.input.Name+": "+fmt.Sprintf(format, args...))
}

func (p *Profile) open() (*stream.Reader, error) {
	r, err := stream.Open(p.input.Name, p.input.Open(), p.input.Size, p.settings.encoding)
	if err != nil {
		return nil, err
	}
	r.Limit = cmp.Or(p.settings.options.Limit, r.Limit)
	switch o := &p.settings.options; {
	case !p.input.Format.isJSON():
		r.SkipFooter(o.SkipFooter)
	case o.Records != "":
		r.Unwrap(o.Records)
	}
	return r, nil
}

// Records returns the path in the file's JSON documents from which the rows come, or "".
func (p *Profile) Records() string {
	if !p.input.Format.isJSON() {
		return ""
	}
	return p.settings.options.Records
}

// HasDocuments reports whether the rows are the file's JSON documents themselves.
func (p *Profile) HasDocuments() bool {
	return p.input.Format.isJSON() && p.settings.options.Records == "" && p.input.NewRewriter == nil
}

func (p *Profile) newScanner() *scanner {
	s := &scanner{
		file:        p.input.Name,
		layout:      &p.layout,
		rescues:     p.input.Rescues,
		maxElements: cmp.Or(p.settings.options.Expansion, math.MaxInt64) / elementCost,
	}
	if p.input.Format == Sheet {
		s.sheet = &p.settings.options
	}
	if p.input.NewRewriter != nil {
		s.rewriting = &rewriting{Rewriter: p.input.NewRewriter(p.settings.Columns(p.known))}
	}
	return s
}

func (p *Profile) plan(newTask func() stream.Task) stream.Plan {
	return stream.Plan{
		Cut:       p.layout.cutter(p.input.Name),
		NewTask:   newTask,
		ChunkSize: p.settings.chunkSize,
		Workers:   p.settings.options.Workers,
	}
}
