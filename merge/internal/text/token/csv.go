package token

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// A Flaw is what is wrong with a record's quotes.
type Flaw uint8

// The flaws of a record.
const (
	NoFlaw Flaw = iota
	// StrayQuote means text after a closing quote.
	StrayQuote
	// OpenQuote means that the text ends inside quotes.
	OpenQuote
)

// A CSV reads delimited records. Its fields describe the current one, and the cells' texts are valid until Reset.
type CSV struct {
	Dialect
	Texts
	// AllQuoted says that quotes mean nothing in this file, so that no cell is a QuotedCell.
	AllQuoted bool
	// MaxCells bounds Cells. Count goes on, and Overflow says that a cell which was left out has text.
	MaxCells int
	Cells    []Cell
	Count    int
	Overflow bool
	// Raw is the record without its line end, and Line the number of its first line.
	Raw  string
	Line int64
	// Flaw is the record's worst, and FlawedCell the index of the cell that has it.
	Flaw       Flaw
	FlawedCell int
	// Commented marks a comment line, which has no cells.
	Commented bool
	// QuotedBreak says that a line ends inside quotes, and Escaped that cells outside quotes may have escapes.
	QuotedBreak, Escaped bool

	at       int
	nextLine int64
	// Where these bytes next occur, or the text's length. An offset before at is out of date.
	nextLF, nextCR, nextEscape int
}

// Reset turns the reader to a text that starts a record in the given line.
func (r *CSV) Reset(text string, line int64) {
	r.Chunk, r.at, r.nextLine, r.decoded = text, 0, line, r.decoded[:0]
	r.nextLF, r.nextCR, r.nextEscape = -1, -1, -1
}

// Cell returns the text of one of the record's cells.
func (r *CSV) Cell(index int) string { return r.Text(r.Cells[index]) }

// Offset returns where the next record starts.
func (r *CSV) Offset() int { return r.at }

// LastLine returns the number of the record's last line.
func (r *CSV) LastLine() int64 { return r.nextLine - 1 }

// Next reads a record, or returns false at the end.
func (r *CSV) Next() bool {
	if r.at == len(r.Chunk) {
		return false
	}
	r.Line, r.Flaw, r.Overflow, r.QuotedBreak = r.nextLine, NoFlaw, false, false
	r.Cells, r.Count = r.Cells[:0], 0
	r.Commented = r.Comment != "" && strings.HasPrefix(r.Chunk[r.at:], r.Comment)
	r.Escaped = r.EscapesAll && r.find(&r.nextEscape, r.Escape) < min(r.lineEnd()+len("\r\\"), len(r.Chunk))
	var end int
	if r.Commented {
		end = r.lineEnd()
	} else {
		end = r.split()
	}
	r.Pass(end)
	return true
}

// SplitPlain looks at the next record without passing it. If that is a line of MaxCells cells without
// quotes, it puts them in the room, which must have SplitRoom more, and returns them.
// It is for dialects that are Simple.
func (r *CSV) SplitPlain(room []Cell) []Cell {
	if count, ended := r.splitPlain(r.at, room); ended && count == r.MaxCells {
		return room[:count]
	}
	return nil
}

// Pass moves past the record that ends at an offset, and sets Raw.
func (r *CSV) Pass(end int) {
	r.Raw = r.Chunk[r.at:end]
	r.at = end
	if end < len(r.Chunk) {
		r.at = afterLineEnd(r.Chunk, end)
	}
	r.nextLine++
}

func (r *CSV) find(next *int, b byte) int {
	if *next < r.at {
		*next = r.at + strings.IndexByte(r.Chunk[r.at:], b)
		if *next < r.at {
			*next = len(r.Chunk)
		}
	}
	return *next
}

// lineEnd returns where the record's first line ends.
func (r *CSV) lineEnd() int { return min(r.find(&r.nextLF, '\n'), r.find(&r.nextCR, '\r')) }

// split reads the record's cells, and returns its end.
func (r *CSV) split() int {
	for at := r.at; ; at += len(r.Delimiter) {
		at = r.appendCells(at)
		if len(r.Cells) > r.MaxCells {
			hasText := func(c Cell) bool { return strings.TrimSpace(r.Text(c)) != "" }
			r.Overflow = r.Overflow || slices.ContainsFunc(r.Cells[r.MaxCells:], hasText)
			r.Cells = r.Cells[:r.MaxCells]
		}
		if at == len(r.Chunk) || isLineEnd(r.Chunk[at]) {
			return at
		}
	}
}

// appendCells reads at least one cell from an offset on, and returns the end of the last.
func (r *CSV) appendCells(at int) (end int) {
	text := r.Chunk
	for r.Spaced && at < len(text) && text[at] == ' ' {
		at++
	}
	quoted := at < len(text) && text[at] == r.Quote && r.Quote != 0
	if !quoted && !r.Spaced && !r.Escaped && len(r.Delimiter) == 1 {
		r.Cells = slices.Grow(r.Cells, 2*SplitRoom)
		if count, _ := r.splitPlain(at, r.Cells[len(r.Cells):cap(r.Cells)]); count > 0 {
			r.Cells, r.Count = r.Cells[:len(r.Cells)+count], r.Count+count
			return int(r.Cells[len(r.Cells)-1].End)
		}
	}
	r.Count++
	var cell Cell
	if quoted {
		cell, end = r.quotedCell(at)
	} else {
		cell, end = r.unquotedCell(at)
	}
	r.Cells = append(r.Cells, cell)
	return end
}

// splitPlain reads the cells up to one with a quote, many at once, and reports whether they end the line.
func (r *CSV) splitPlain(at int, room []Cell) (count int, ended bool) {
	quote := cmp.Or(r.Quote, '\n')
	if hasAVX2 {
		count = splitAVX2(r.Chunk, at, r.Delimiter[0], quote, room)
	} else {
		count = splitWords(r.Chunk, at, r.Delimiter[0], quote, room)
	}
	if end := int(room[count].End); end < len(r.Chunk) && isLineEnd(r.Chunk[end]) {
		return count + 1, true
	}
	return count, false
}

// unquotedCell reads a cell that starts at an offset, and returns its end.
func (r *CSV) unquotedCell(start int) (Cell, int) {
	if !r.Escaped {
		end := r.cellEnd(r.Chunk, start)
		return between(start, end), end
	}
	end := r.escapedCellEnd(r.Chunk, start)
	text := r.Chunk[start:end]
	r.nextLine += stream.CountLines(text)
	if r.spellsNull(text) {
		return Cell{}, end
	}
	return r.decode(text, false), end
}

// quotedCell reads a cell whose opening quote is at an offset, and returns its end.
func (r *CSV) quotedCell(open int) (Cell, int) {
	origin := QuotedCell
	if r.AllQuoted {
		origin = BareCell
	}
	if end := r.simpleCellEnd(r.Chunk, open); end > 0 {
		return Cell{uint32(open + 1), uint32(end - 1), origin}, end
	}
	closing, doubled := r.closingQuote(r.Chunk, open+1)
	if closing < 0 {
		r.Flaw, r.FlawedCell = OpenQuote, r.Count-1
		return between(open, len(r.Chunk)), len(r.Chunk)
	}
	inner, end := r.Chunk[open+1:closing], r.cellEnd(r.Chunk, closing+1)
	if closing > r.lineEnd() {
		breaks := stream.CountLines(inner)
		r.nextLine += breaks
		r.QuotedBreak = r.QuotedBreak || breaks > 0
		r.Escaped = r.Escaped || r.EscapesAll // the search for an escape ended with the first line
	}
	if end > closing+1 && strings.Trim(r.Chunk[closing+1:end], " \t") != "" {
		if r.Flaw == NoFlaw && !r.isQuotation(inner) {
			r.Flaw, r.FlawedCell = StrayQuote, r.Count-1
		}
		if r.EscapesAll { // the quotes are text
			return r.decode(r.Chunk[open:end], false), end
		}
		return between(open, end), end
	}
	cell := between(open+1, closing)
	if doubled || r.Escape != 0 && strings.IndexByte(inner, r.Escape) >= 0 {
		cell = r.decode(inner, true)
	}
	cell.Origin = origin
	return cell, end
}

// decode returns a cell's text without its escapes, and without doubled quotes if it is quoted.
func (r *CSV) decode(text string, quoted bool) Cell {
	start := len(r.Chunk) + len(r.decoded)
	r.decoded = r.appendDecoded(slices.Grow(r.decoded, len(text)), text, quoted)
	return between(start, len(r.Chunk)+len(r.decoded))
}
