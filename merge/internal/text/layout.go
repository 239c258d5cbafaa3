package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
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
	framing  framing
	encoding *stream.Encoding
	// start is the offset in the decoded text after the header, and line the number of the line there.
	start, line int64

	dialect token.Dialect
	// names are the columns, of which one with no name in the header is "". A row may add empty cells, up to maxCells.
	names    []string
	maxCells int
	// allQuoted says that the file quotes every cell, so that "" is its only way to write null.
	allQuoted bool
	// firstRow is the pattern of the first row of data, by which a footer is told from a row.
	firstRow []scalar.Class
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
	reader *stream.Reader
	head   string
	whole  bool
	// assumed says that invalid UTF-8 is a reason to look for another encoding.
	assumed bool
}

func (s *sniffer) sniff() error {
	s.layout = layout{encoding: s.reader.Encoding, line: 1}
	if err := s.peek(); err != nil {
		return err
	}
	if looksBinary(s.head) {
		return fault.BadData("%s: the content is binary, not %s text; save it as text, or name its --format or --encoding", s.input.Name, s.input.Format)
	}
	if looksLikeMarkup(s.head) {
		return fault.BadData("%s: the content is HTML or XML, not %s; if a download failed, get the file again", s.input.Name, s.input.Format)
	}
	if s.layout.encoding != stream.UTF8 && s.settings.encoding == nil {
		s.note("read as %s", s.layout.encoding.Name)
	}
	if format := s.input.Format; format.isJSON() {
		if s.layout.framing = jsonValues; oneRecordALine(s.head, s.whole, format) {
			s.layout.framing = jsonLines
		}
		return nil
	}
	delimiter, err := s.skipTop()
	if err != nil {
		return err
	}
	return s.sniffTable(delimiter)
}

// peek takes a head of enough lines to judge by, or at least one.
func (s *sniffer) peek() (err error) {
	for size := HeadSize; ; size *= 4 {
		if s.head, s.whole, err = s.reader.Peek(size); err != nil {
			return err
		}
		lines := stream.CountLines(s.head)
		if s.whole || lines > maxTitleRows || size >= sampleSize && (lines > 1 || s.input.Format.isJSON()) || size >= stream.MaxRecord {
			return nil
		}
	}
}

func (s *sniffer) skip(size int) {
	s.reader.Skip(size)
	s.head = s.head[size:]
	s.layout.start, s.layout.line = s.layout.start+int64(size), s.reader.Line
}

// skipTop passes Excel's sep= line and the lines that the user names, and returns the delimiter if either gives it.
func (s *sniffer) skipTop() (string, error) {
	o := &s.settings.options
	delimiter := o.Delimiter
	line, rest, _ := token.CutLine(s.head)
	line = strings.ReplaceAll(line, `"`, "")
	if size := len("sep=;"); len(line) >= size && strings.EqualFold(line[:size-1], "sep=") && strings.Trim(line[size:], line[size-1:size]+" ") == "" {
		if s.note("skipped line 1, %s", column.Quote(line)); delimiter == "" {
			delimiter = strings.Clone(line[size-1 : size])
		}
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
	return fault.BadData("%s: no record ends within the limit of %d MiB; look for a quote that is never closed", s.where(0), stream.MaxRecord>>20)
}

// where names a line of the head.
func (s *sniffer) where(line int64) string {
	return fmt.Sprintf("%s, line %d", s.input.Name, s.layout.line+line)
}

func (s *sniffer) sniffTable(delimiter string) error {
	for {
		r, header, err := s.chooseReading(delimiter)
		if err != nil {
			return err
		}
		s.layout.dialect = r.Dialect
		switch {
		case len(r.rows) > 0:
			return s.takeHeader(r, header)
		case s.whole:
			s.skip(len(s.head))
			return nil
		case len(s.head) >= stream.MaxRecord:
			return s.tooLong()
		}
		if s.head, s.whole, err = s.reader.Peek(min(8*len(s.head), stream.MaxRecord)); err != nil {
			return err
		}
	}
}

// chooseReading settles the delimiter and the header's row together, as each is evidence for the other.
func (s *sniffer) chooseReading(delimiter string) (*reading, int, error) {
	o := &s.settings.options
	header := func(r *reading) int {
		if o.SkipRows != nil || o.NoHeader {
			return 0
		}
		return r.findHeader(s.knownNames())
	}
	usual := ","
	if s.input.Format == TSV {
		if usual = "\t"; delimiter == "" && strings.Contains(s.head, usual) {
			delimiter = usual
		}
	}
	if delimiter != "" {
		r := readHead(s.head, s.whole, delimiter)
		return r, header(r), nil
	}
	if best, rival := bestReading(s.head, s.whole); best != nil {
		at := header(best)
		switch first := best.rows[at]; {
		case rival != nil:
			return nil, 0, fault.BadData("%s: the cells could be separated by %q or by %q; name one with --delimiter", s.where(first.line), best.Delimiter, rival.Delimiter)
		case first.count > 1 && (s.input.Format != TSV || best.votes > max(len(best.rows), 2)):
			if best.Delimiter != usual {
				s.note("cells are separated by %q", best.Delimiter)
			}
			return best, at, nil
		case best.Delimiter != usual && s.input.Format != TSV && o.SkipRows == nil && best.votes == len(best.rows)-1 && s.knownNames().in(first) == 0:
			return nil, 0, fault.BadData("%s: this could be a title above cells separated by %q, or the header of a single column; pass --skip-rows %d or --skip-rows %d",
				s.where(first.line), best.Delimiter, s.layout.line+best.rows[1].line-1, s.layout.line+first.line-1)
		}
	}
	if usual == "," && o.Decimal == "," {
		usual = ";"
	}
	return readHead(s.head, s.whole, usual), 0, nil
}

func (s *sniffer) takeHeader(r *reading, at int) (err error) {
	rows, o := r.rows[at:], &s.settings.options
	first, where := rows[0], s.where(rows[0].line)
	switch {
	case s.assumed && !utf8.ValidString(s.head[:first.end]):
		return errNotUTF8
	case first.count > MaxColumns:
		return fault.BadData("%s: the row has %d cells, more than the limit of %d columns; check the --delimiter", where, first.count, MaxColumns)
	case o.NoHeader:
		s.layout.names, err = namesByPosition(where, first.count, s.known)
		first.end = first.start
	case first.flaw != token.Sound:
		return fault.BadData("%s: the header %s", where, flawProblems[first.flaw])
	case o.SkipRows == nil && (looksLikeData(rows) || s.fitsKnown(rows)) && s.knownNames().in(first) == 0:
		return fault.BadData("%s: %s looks like data and not like a header; add one, or pass --no-header, or --skip-rows %d to take it as the header",
			where, column.Quote(strings.TrimSpace(s.head[first.start:first.end])), s.layout.line+first.line-1)
	default:
		s.layout.names, err = headerNames(where, first)
	}
	if err != nil {
		return err
	}
	if at > 0 {
		title := strings.Join(r.rows[0].cells, " ")
		s.note("skipped %s above the header, starting with %s", plural(int(first.line), "line"), column.Quote(title))
	}
	s.takeHabits(r.Spaced, rows)
	s.skip(first.end)
	return nil
}

// takeHabits sets what all the first rows have in common, starting with the header.
func (s *sniffer) takeHabits(spaced bool, rows []headRow) {
	l, data := &s.layout, rows[1:]
	if spaced {
		s.note("ignored the spaces after each delimiter")
	}
	// Only where every row has them are extra cells a habit, and not the sign of a stray delimiter.
	l.maxCells = rows[0].count
	if len(data) > 0 && !slices.ContainsFunc(data, func(row headRow) bool { return row.count != data[0].count || len(row.cells) > len(l.names) }) {
		l.maxCells = max(l.maxCells, data[0].count)
	}
	if extra := l.maxCells - len(l.names); extra > 0 {
		s.note("ignored %s at the end of the rows", plural(extra, "empty column"))
	}
	l.allQuoted = !slices.ContainsFunc(rows, func(row headRow) bool { return !row.allQuoted })
	if l.allQuoted && slices.ContainsFunc(data, func(row headRow) bool { return row.hasEmptyQuotes }) {
		s.note(`every cell is quoted, so "" is read as null`)
	}
	if first := oneIf(!s.settings.options.NoHeader); s.settings.options.SkipFooter > 0 && first < len(rows) {
		l.firstRow = patternOf(rows[first])
	}
	if s.settings.options.NoHeader && l.names[0] != positionalName(0) {
		s.note("took the cells as the table's columns, in their order")
	}
}

// columnName returns the name of the column at an index.
func (l *layout) columnName(index int) string {
	if l.names[index] == "" {
		return positionalName(index)
	}
	return l.names[index]
}
