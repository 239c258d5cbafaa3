package text

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// takeHeader completes the layout from the header and the first rows, and leaves the reader below the header.
func (s *sniffer) takeHeader(r *splitHead, at int) error {
	rows, l, o := r.rows[at:], &s.layout, &s.settings.options
	first, data := rows[0], rows[1:]
	if err := s.takeNames(rows); err != nil {
		return err
	}
	if at > 0 {
		s.noteTitle(first.line, strings.Join(r.rows[0].cells, " "))
	}
	for _, title := range r.rows[:at] {
		l.preamble.addTitle(title.cells)
	}
	s.takeCellStyle(r.Spaced, rows)
	switch {
	case !l.headerless:
		l.preamble.setHeader(first.cells)
	case !o.NoHeader: // a file with a header may have been appended
		l.preamble.setHeader(l.names)
	}
	if l.headerless {
		data, first.end = rows, first.start
	}
	l.pattern = s.patternOf(data)
	if len(data) > 0 && !l.headerless && !o.Plain {
		s.takeUnits(data[0])
	}
	s.chooseChecks()
	s.skip(first.end)
	return nil
}

// takeNames names the columns by the first row, or refuses it.
func (s *sniffer) takeNames(rows []headRow) (err error) {
	l, o := &s.layout, &s.settings.options
	first := rows[0]
	where := s.where(first.line)
	raw := strings.TrimSpace(s.head[first.start:first.end])
	if err := s.checkControlLine(rows); err != nil {
		return err
	}
	if err := s.checkParameters(rows); err != nil {
		return err
	}
	switch {
	case first.count > MaxColumns:
		return fault.BadData("%s: the row has %d cells, more than the limit of %d columns; "+
			"check the --delimiter",
			where, first.count, MaxColumns)
	case first.flaw != token.NoFlaw && l.suggestsOtherQuoting(raw, first.flaw):
		return errOtherQuoting
	}
	if l.headerless, err = s.isHeaderless(rows); err != nil {
		return err
	}
	switch {
	case l.headerless && len(o.Columns) > 0:
		l.names, err = s.namesByColumns(rows)
		l.minCells = first.count
		return err
	case l.headerless:
		l.names, err = s.namesByPosition(where, first.count)
		l.minCells = first.count
		return err
	case first.flaw == token.StrayQuote && first.count == 1:
		return fault.BadData("%s: the header %s has text after a closing quote; "+
			"if it has several names, say what separates them, as in --delimiter space",
			where, s.quote(first))
	case first.flaw != token.NoFlaw:
		l.maxCells = MaxColumns
		return fault.BadData("%s: the header %s", where, l.flawProblem(raw, first.flaw))
	case o.SkipRows != nil || !o.expectsHeader():
	case (looksLikeData(rows) || s.fitsKnown(rows) || s.isDMSChanges(rows)) && s.knownNames().in(first) == 0:
		return s.refuseAsHeader(rows)
	}
	// Cells without a name at the header's end are columns where the rows have them too.
	// Where they do not, a value there is the sign of a stray delimiter.
	columns := len(first.cells)
	if 2*countFunc(rows[1:], func(row headRow) bool { return row.count >= first.count }) > len(rows[1:]) {
		columns = first.count
	}
	l.names, err = s.headerNames(first, columns)
	l.minCells = len(first.cells)
	return err
}

// takeCellStyle sets the padding and quoting that all the first rows, header included, have in common.
func (s *sniffer) takeCellStyle(spaced bool, rows []headRow) {
	l, data := &s.layout, rows[1:]
	if spaced {
		s.note("ignored the spaces after each delimiter")
	}
	// Extra cells are padding only where every row has them. Otherwise a delimiter has strayed.
	l.maxCells = rows[0].count
	differs := func(row headRow) bool { return row.count != data[0].count || len(row.cells) > len(l.names) }
	if len(data) > 0 && !slices.ContainsFunc(data, differs) && !s.isNamedByColumns() {
		l.maxCells = max(l.maxCells, data[0].count)
	}
	// In a sheet, quotes mark the cells that are text.
	l.allQuoted = s.input.Format != Sheet && all(rows, func(row headRow) bool { return row.allQuoted })
	if l.allQuoted && slices.ContainsFunc(data, func(row headRow) bool { return row.hasEmptyQuotes }) {
		s.note(`every cell is quoted, so "" is read as null`)
	}
	if l.quoting == assumeBackslash {
		s.note(`read \" inside quotes as a quote`)
	}
	if l.headerless && !s.isNamedByColumns() && l.names[0] != positionalName(0) {
		s.note("took the cells as the table's columns, in their order")
	}
}

func (s *sniffer) isNamedByColumns() bool {
	return s.layout.headerless && len(s.settings.options.Columns) > 0
}

func (s *sniffer) chooseChecks() {
	l, o := &s.layout, &s.settings.options
	l.findsTotals = !o.NoFooter
	l.findsComments = o.Comment == ""
	l.findsEscapes = o.Escape == "" && !slices.Contains(o.Null, scalar.EscapedNull)
	// Prose is full of commas, semicolons and spaces, so only other delimiters make a line inside
	// quotes look like a row.
	const commonInProse = ",; "
	l.findsLiteralQuotes = o.Quote == "" && !strings.Contains(commonInProse, l.dialect.Delimiter)
}
