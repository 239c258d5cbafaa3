package text

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// findSummaryRows reads a delimited file in order, and returns its rows of totals, headings and footnotes.
// A label alone is not enough, since Total is a company too, so the pass adds up the columns.
func (p *Profile) findSummaryRows(ctx context.Context) ([]BadRow, error) {
	r, err := p.openAtData()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	f := &totalsFinder{
		options: &p.settings.options, scanner: p.newScanner(), pattern: &p.layout.pattern,
		sums: newSums(len(p.layout.names)), votes: map[labelAt]int{},
		footnotes: footnoteFinder{pattern: &p.layout.pattern},
	}
	f.starts = []sums{f.sums.clone()}
	if _, err := r.Run(ctx, p.plan(func() stream.Task { return &inOrder{each: f.readChunk} })); err != nil {
		return nil, err
	}
	return f.withFootnotes(f.summaryRows()), nil
}

// inOrder is a task that does all its work in the order of the file.
type inOrder struct {
	each  func(*stream.Chunk) error
	chunk *stream.Chunk
}

func (t *inOrder) Parse(chunk *stream.Chunk) { t.chunk = chunk }
func (t *inOrder) Finish() error             { return t.each(t.chunk) }
func (*inOrder) Release()                    {}

// A totalsFinder adds up the ordinary rows, and holds the others against the sums.
type totalsFinder struct {
	options *Options
	scanner *scanner
	pattern *pattern
	sums    sums
	// starts holds the sums at the top and at recent candidates, where the group that a subtotal covers may begin.
	starts []sums
	// above is the last ordinary row, and lastLine the last line that --skip-footer would count.
	above    []string
	lastLine int64

	candidates []candidate
	// tail is the index of the first candidate that no ordinary row follows.
	tail int
	// opening holds the cells of a labelled first row, which may sum up all the others.
	opening []string
	// votes counts the rows of each label that add up, less those that do not.
	votes map[labelAt]int

	footnotes footnoteFinder
}

// A candidate is a row that may not be data.
type candidate struct {
	labelAt
	line     int64
	quoted   string
	evidence evidence
	// mayBeData says that the row would load.
	isNote, mayBeData bool
}

// evidence says when a candidate is taken for a row of totals.
type evidence uint8

const (
	// withOthers means only if most rows with its label add up, and nearTotals only if it ends the file beside totals.
	withOthers evidence = iota
	nearTotals
	// atEnd means also if no ordinary row follows, unless most rows with its label do not add up.
	atEnd
	// lastTotal means also if no ordinary row follows.
	lastTotal
	certain
)

func (f *totalsFinder) readChunk(chunk *stream.Chunk) error {
	s := f.scanner
	s.reset(chunk)
	for f.next() {
		if s.bad != nil && (!s.isMalformed() || s.raw[0] == '#') {
			continue
		}
		cells := s.trimmedCells()
		if f.footnotes.isNote(cells) {
			f.footnotes.notes = append(f.footnotes.notes, f.complete(cells, candidate{isNote: true}))
		}
		f.takeRow(cells)
	}
	for i := range f.above {
		f.above[i] = strings.Clone(f.above[i])
	}
	// Blank lines count above a footer, and not at the very end.
	if f.options.SkipFooter > 0 {
		f.lastLine = chunk.Line + stream.CountLines(chunk.Text) - 1
	} else if text := strings.TrimRight(chunk.Text, " \t\r\n"); text != "" {
		f.lastLine = chunk.Line + stream.CountLines(text)
	}
	return s.fatal
}

// next is the scanner's, and notes whether that passes a blank row.
func (f *totalsFinder) next() bool {
	s := f.scanner
	blankRows := s.summary.blankRows
	hasRow := s.next()
	f.footnotes.afterBlank = f.footnotes.afterBlank || s.summary.blankRows > blankRows
	return hasRow
}

func (f *totalsFinder) takeRow(cells []string) {
	s, p := f.scanner, f.pattern
	short, at := s.csv.Count < s.layout.minCells, p.findLabel(cells)
	switch isCandidate := p.isCandidate(cells, short); {
	case s.layout.nonData[s.line] != 0:
		f.add(cells, candidate{labelAt: at, evidence: certain, isNote: s.layout.nonData[s.line] == NoteRow})
		f.startGroup()
	case isCandidate && at.label == noLabel:
		f.add(cells, candidate{evidence: certain, isNote: true})
	case isCandidate && (short || p.isMisfit(at.column, cells[at.column])):
		f.add(cells, candidate{labelAt: at, evidence: certain})
		f.startGroup()
	case s.isMalformed():
	case isCandidate:
		f.takeLabelled(cells, at)
	case at.label == meanLabel || isPhrase(cells) && len(p.columns) > 1:
		f.add(cells, candidate{labelAt: labelAt{label: meanLabel}, evidence: nearTotals, isNote: at.label == noLabel})
	case p.hasUnusualStart(cells) || p.lacksText(cells):
		f.takeUnlabelled(cells)
	default:
		f.takeOrdinary(cells)
	}
}

// takeLabelled weighs a row with a label in a column of text. The more it looks like data, the better it must add up.
func (f *totalsFinder) takeLabelled(cells []string, at labelAt) {
	p := f.pattern
	gap := p.hasGap(cells)
	likeData := !gap && p.hasOwnText(cells, at.column, f.above)
	opens := f.sums.rows == 0 && len(f.candidates) == 0 && !likeData
	closesGroup := at.label == phraseLabel || at.column > 0 && repeats(cells, at.column-1, f.above)
	isHeading := at.column == firstFilled(cells) && (at.label == wordLabel || strings.Contains(cells[at.column], ":"))
	var strong, weak bool
	for _, start := range f.starts {
		found := f.sums.compare(start, cells, at.column+1)
		strong = strong || found.strong > 0 && (!likeData || 2*found.strong >= found.numbers)
		weak = weak || found.matches > 0 && !likeData && 2*found.matches >= found.numbers
	}
	c := candidate{labelAt: at}
	switch {
	case at.label == plainLabel && (strong || weak || gap):
		c.evidence = certain
	case opens:
		f.opening = slices.Clone(cells)
		for i := range f.opening {
			f.opening[i] = strings.Clone(f.opening[i])
		}
	case strong, weak && (gap || closesGroup):
		c.evidence = lastTotal
		f.votes[at]++
	case weak, gap && isHeading:
		c.evidence = atEnd
		f.takeOrdinary(cells)
	default:
		f.votes[at]--
		f.takeOrdinary(cells)
	}
	f.add(cells, c)
	f.startGroup()
	if c.evidence == withOthers && !opens {
		f.tail = len(f.candidates)
	}
}

// takeUnlabelled weighs a row that only has a gap or a word out of place. All its numbers must
// match the sums strongly.
func (f *totalsFinder) takeUnlabelled(cells []string) {
	addsUp := func(start sums) bool {
		found := f.sums.compare(start, cells, 0)
		return found.strong > 0 && found.strong == found.numbers
	}
	hasOwnDate := f.pattern.columns[0].class == scalar.Temporal &&
		scalar.Classify(cellOf(cells, 0)) == scalar.Temporal && !repeats(cells, 0, f.above)
	if hasOwnDate || !slices.ContainsFunc(f.starts, addsUp) {
		f.votes[labelAt{}]--
		f.takeOrdinary(cells)
		return
	}
	c := candidate{evidence: atEnd}
	if addsUp(f.starts[0]) {
		c.evidence = lastTotal
	}
	f.add(cells, c)
	f.startGroup()
}

func (f *totalsFinder) takeOrdinary(cells []string) {
	f.sums.add(f.pattern, cells)
	f.above = f.above[:0]
	for i := range f.scanner.csv.Cells {
		f.above = append(f.above, f.scanner.csv.Cell(i))
	}
	f.tail = len(f.candidates)
}

func (f *totalsFinder) add(cells []string, c candidate) {
	f.candidates = append(f.candidates, f.complete(cells, c))
}

// complete gives a candidate what is known of the scanner's row.
func (f *totalsFinder) complete(cells []string, c candidate) candidate {
	s := f.scanner
	c.line, c.quoted = s.line, column.Quote(s.raw)
	c.mayBeData = !s.isMalformed() && !f.pattern.contradictsKnown(cells)
	return c
}

func (f *totalsFinder) startGroup() {
	const mostStarts = 16
	if len(f.starts) == mostStarts {
		f.starts = slices.Delete(f.starts, 1, 2)
	}
	f.starts = append(f.starts, f.sums.clone())
}

// summaryRows returns the rows that are not data, in their order. Rows with the same label are all
// totals or all data.
func (f *totalsFinder) summaryRows() (rows []BadRow) {
	if f.opening != nil && f.opensWithTotals() {
		f.candidates[0].evidence = certain
	}
	endsInTotals := false
	for _, c := range f.candidates[f.tail:] {
		if c.evidence == lastTotal || c.evidence == atEnd && f.votes[c.labelAt] >= 0 {
			f.votes[c.labelAt] += oneIf(c.label == noLabel) // the only evidence for subtotals without a label
			endsInTotals = true
		}
		endsInTotals = endsInTotals || c.evidence == certain && !c.isNote
	}
	for i, c := range f.candidates {
		inFooter := i >= f.tail
		if c.evidence == certain || f.votes[c.labelAt] > 0 || inFooter && endsInTotals {
			rows = append(rows, BadRow{Line: c.line, Reason: f.reason(c, inFooter)})
		}
	}
	return rows
}

// withFootnotes puts the notes that end the file in place of the rows that have been found among them.
func (f *totalsFinder) withFootnotes(rows []BadRow) []BadRow {
	notes := f.footnotes.notes
	rows = slices.DeleteFunc(rows, func(row BadRow) bool { return len(notes) > 0 && row.Line >= notes[0].line })
	for _, note := range notes {
		rows = append(rows, BadRow{Line: note.line, Reason: f.reason(note, true)})
	}
	return rows
}

func (f *totalsFinder) opensWithTotals() bool {
	found := f.sums.compare(f.starts[0], f.opening, f.candidates[0].column+1)
	return found.strong > 0 || f.pattern.hasGap(f.opening) && (found.matches > 0 || f.sums.rows == 0)
}

func (f *totalsFinder) reason(c candidate, inFooter bool) string {
	reason := c.quoted + " looks like a row of totals"
	if c.isNote {
		reason = c.quoted + " looks like a heading or a footnote"
	}
	if inFooter {
		lines := f.lastLine - c.line + 1 + int64(f.options.SkipFooter)
		reason += fmt.Sprintf("; if every file ends so, --skip-footer %d leaves it out", lines)
	} else if f.options.NoQuarantine {
		reason += "; take it out of the file"
	}
	if c.mayBeData {
		reason += "; --skip-footer 0 says that every row is data"
	}
	return reason
}
