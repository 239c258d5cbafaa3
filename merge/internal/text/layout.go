package text

import (
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// framing is how a file's records are told apart.
type framing uint8

const (
	delimited framing = iota
	jsonLines
	jsonValues
)

// A layout is what the top of a file says about the rest.
type layout struct {
	framing framing
	// start is the offset in the decoded text after the header, and line the number of the line there.
	start, line int64

	dialect token.Dialect
	quoting quoting
	// names are the columns, of which one with no name in the header is "".
	names []string
	// headerless says that the first row is data.
	headerless bool
	// A row has a cell for each column up to the last with a name, and may add empty ones up to maxCells.
	minCells, maxCells int
	// allQuoted says that the file quotes every cell, so that "" is its only way to write null.
	allQuoted bool

	// Files may share names and preamble.
	preamble *preamble
	pattern  pattern
	// laterHeader is the line of a row that may be the header after all, or 0.
	laterHeader int64
	// summaryRows gives the reason against each row of totals by its line, once the file has been searched for them.
	summaryRows map[int64]string
	// nonData is the Input's.
	nonData map[int64]RowKind
	// These checks are on unless the user has settled the matter.
	findsTotals, findsComments, findsEscapes, findsLiteralQuotes bool
}

func (l *layout) cutter(name string) stream.Cutter {
	switch l.framing {
	case delimited:
		return l.dialect.Cut
	case jsonLines:
		return token.CutLines
	default:
		return (&token.Framer{Name: name}).Cut
	}
}

// A sniffer finds a file's layout, and leaves the reader at its first record.
type sniffer struct {
	*Profile
	reader  *stream.Reader
	head    string
	whole   bool
	quoting quoting
}

func (s *sniffer) sniff() error {
	s.layout = layout{line: 1, dialect: s.settings.dialect, quoting: s.quoting, nonData: s.input.NonData}
	s.layout.preamble = &preamble{}
	if s.quoting == assumeBackslash {
		s.layout.dialect.Escape = '\\'
	}
	if err := s.peek(); err != nil {
		return err
	}
	if problem := describeBinary(s.head); problem != "" {
		return fault.Unreadable("%s: the content is not %s text but %s", s.input.Name, s.input.Format, problem)
	}
	if looksLikeMarkup(s.head) {
		return fault.Unreadable("%s: the content is HTML or XML, not %s; if a download failed, get the file again",
			s.input.Name, s.input.Format)
	}
	if format := s.input.Format; format.isJSON() {
		s.layout.framing = jsonValues
		if s.settings.options.Records == "" && oneRecordALine(s.head, s.whole, format) {
			s.layout.framing = jsonLines
		}
		return nil
	}
	delimiter, err := s.skipTop()
	if err != nil {
		return err
	}
	if err := s.skipComments(delimiter); err != nil {
		return err
	}
	return s.sniffTable(delimiter)
}

// peek takes a head of enough lines to judge by, or at least one.
func (s *sniffer) peek() error {
	for size := HeadSize; ; size *= 4 {
		if err := s.peekSize(min(size, s.reader.Limit.Record)); err != nil {
			return err
		}
		lines := stream.CountLines(s.head)
		enough := lines > MaxTitleRows || size >= SampleSize && (lines > 1 || s.input.Format.isJSON())
		if s.whole || enough || size >= s.reader.Limit.Record {
			return nil
		}
	}
}

func (s *sniffer) peekSize(size int) (err error) {
	s.head, s.whole, err = s.reader.Peek(size)
	return err
}

func (s *sniffer) skip(size int) {
	s.reader.Skip(size)
	s.head = s.head[size:]
	s.layout.start += int64(size)
	s.layout.line = s.reader.Line
}

// skipTop passes Excel's sep= line and the lines that the user names, and returns the delimiter if
// either gives it.
func (s *sniffer) skipTop() (string, error) {
	o := &s.settings.options
	delimiter := o.Delimiter
	line, rest, _ := token.CutLine(s.head)
	line = strings.ReplaceAll(line, `"`, "")
	const size = len("sep=;")
	hasPrefix := len(line) >= size && strings.EqualFold(line[:size-1], "sep=")
	if hasPrefix && strings.Trim(line[size:], line[size-1:size]+" ") == "" {
		s.note("skipped line 1, %s", column.Quote(line))
		if delimiter == "" {
			delimiter = strings.Clone(line[size-1 : size])
		}
		s.layout.preamble.addTitle([]string{line[:size-1]})
		s.skip(len(s.head) - len(rest))
	}
	for o.SkipRows != nil && s.layout.line <= int64(*o.SkipRows) && s.head != "" {
		_, rest, _ := token.CutLine(s.head)
		if rest == "" && !s.whole {
			if err := s.peek(); err != nil {
				return "", err
			}
			_, rest, _ = token.CutLine(s.head)
		}
		if rest == "" && !s.whole {
			return "", s.tooLong()
		}
		s.skip(len(s.head) - len(rest))
	}
	return delimiter, s.peek()
}

func (s *sniffer) tooLong() error {
	return fault.BadData("%s: no record ends within the limit of %s; "+
		"look for a quote that is never closed, or pass --quote none",
		s.where(0), s.reader.Limit)
}

// where names a line of the head.
func (s *sniffer) where(line int64) string {
	return fmt.Sprintf("%s, line %d", s.input.Name, s.layout.line+line)
}

// linesAbove returns the --skip-rows that makes a row of the head the header.
func (s *sniffer) linesAbove(row headRow) int64 { return s.layout.line + row.line - 1 }

func (s *sniffer) quote(row headRow) string {
	return column.Quote(strings.TrimSpace(s.head[row.start:row.end]))
}

func (s *sniffer) noteTitle(lines int64, first string) {
	s.note("skipped %s above the header, starting with %s", plural(int(lines), "line"), column.Quote(first))
}

func (s *sniffer) sniffTable(delimiter string) (err error) {
	o := &s.settings.options
	if delimiter == "" && len(o.Columns) > 0 {
		if delimiter, err = s.delimiterByColumns(); err != nil {
			return err
		}
	}
	for {
		r, header, err := s.chooseSplit(delimiter)
		if err != nil {
			return err
		}
		if r.Spaced && o.Plain {
			r.Spaced = false
			r.split(s.head, s.whole)
		}
		s.layout.dialect = r.Dialect
		switch {
		case len(r.rows) > 0:
			return s.takeHeader(r, header)
		case s.whole:
			s.skip(len(s.head))
			return nil
		case len(s.head) >= s.reader.Limit.Record:
			return s.tooLong()
		}
		if err := s.peekSize(min(8*len(s.head), s.reader.Limit.Record)); err != nil {
			return err
		}
	}
}

// chooseSplit settles the delimiter and the header's row together, as each is evidence for the other.
func (s *sniffer) chooseSplit(delimiter string) (*splitHead, int, error) {
	o := &s.settings.options
	header := func(r *splitHead) int {
		if o.SkipRows != nil || !o.expectsHeader() {
			return 0
		}
		return r.findHeader(s.knownNames())
	}
	usual := ","
	if s.input.Format == TSV {
		usual = "\t"
		if delimiter == "" && strings.Contains(s.head, usual) {
			delimiter = usual
		}
	}
	if delimiter != "" {
		r := readHead(s.head, s.whole, separatedBy(s.layout.dialect, delimiter))
		return r, header(r), nil
	}
	if best, tied := bestSplit(s.head, s.whole, s.layout.dialect); best != nil {
		at := header(best)
		switch first := best.rows[at]; {
		case tied != nil:
			return nil, 0, s.refuseTie(first, best, tied)
		case first.count > 1 && (s.input.Format != TSV || best.votes > max(len(best.rows), 2)):
			if best.Delimiter != usual {
				s.note("cells are separated by %q", best.Delimiter)
			}
			return best, at, nil
		case best.Delimiter != usual && s.input.Format != TSV && o.SkipRows == nil &&
			best.votes == len(best.rows)-1 && s.knownNames().in(first) == 0:
			return nil, 0, fault.BadData("%s: this could be a title above cells separated by %q, "+
				"or the header of a single column; pass --skip-rows %d or --skip-rows %d",
				s.where(first.line), best.Delimiter, s.linesAbove(best.rows[1]), s.linesAbove(first))
		}
	}
	if usual == "," && o.Decimal == "," {
		usual = ";"
	}
	return readHead(s.head, s.whole, separatedBy(s.layout.dialect, usual)), 0, nil
}

func (s *sniffer) refuseTie(row headRow, one, other *splitHead) error {
	return fault.BadData("%s: the cells could be separated by %q or by %q; name one with --delimiter",
		s.where(row.line), one.Delimiter, other.Delimiter)
}

// columnName returns the name of the column at an index.
func (l *layout) columnName(index int) string {
	if l.names[index] == "" {
		return positionalName(index)
	}
	return l.names[index]
}
