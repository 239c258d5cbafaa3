package token

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// A Dialect is a way to separate cells. Quotes open only at the start of a cell, and are doubled inside it.
type Dialect struct {
	Delimiter string
	// Spaced says that spaces after a delimiter are not part of the cell.
	Spaced bool
}

// A Cell is the text of one value, unquoted.
type Cell struct {
	Text   string
	Quoted bool
}

// A Flaw is what is wrong with a record's quotes.
type Flaw uint8

// The flaws of a record.
const (
	Sound Flaw = iota
	// StrayQuote means text after a closing quote.
	StrayQuote
	// OpenQuote means that the text ends inside quotes.
	OpenQuote
)

// A CSV reads delimited records. Its fields describe the current one, and the cells' texts are valid until Reset.
type CSV struct {
	Dialect
	// AllQuoted says that quotes mean nothing in this file, so that no cell is marked as Quoted.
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

	text     string
	at       int
	nextLine int64
	unquoted []byte
	// Where these bytes next occur, or the text's length. An offset before at is out of date.
	nextLF, nextCR, nextQuote int
}

// Reset turns the reader to a text that starts a record in the given line.
func (r *CSV) Reset(text string, line int64) {
	r.text, r.at, r.nextLine, r.unquoted = text, 0, line, r.unquoted[:0]
	r.nextLF, r.nextCR, r.nextQuote = -1, -1, -1
}

// Offset returns where the next record starts.
func (r *CSV) Offset() int { return r.at }

// Next reads a record, or returns false at the end.
func (r *CSV) Next() bool {
	if r.at == len(r.text) {
		return false
	}
	r.Line, r.Flaw, r.Overflow = r.nextLine, Sound, false
	end := min(r.find(&r.nextLF, '\n'), r.find(&r.nextCR, '\r'))
	if r.find(&r.nextQuote, '"') < end || !r.splitPlain(end) {
		end = r.splitAny()
	}
	if r.Raw, r.at = r.text[r.at:end], end; end < len(r.text) {
		r.at = afterLineEnd(r.text, end)
	}
	r.nextLine++
	return true
}

func (r *CSV) find(next *int, b byte) int {
	if *next < r.at {
		if *next = r.at + strings.IndexByte(r.text[r.at:], b); *next < r.at {
			*next = len(r.text)
		}
	}
	return *next
}

// splitPlain splits a line without quotes by a bit mask of its delimiters, which spares a branch for each byte.
func (r *CSV) splitPlain(end int) bool {
	const span = 64
	text, start := r.text, r.at
	if r.Spaced || len(r.Delimiter) > 1 || end+span > len(text) || r.MaxCells == 0 {
		return false
	}
	cells, count, pattern := slices.Grow(r.Cells[:0], r.MaxCells)[:r.MaxCells], 0, lowBits*uint64(r.Delimiter[0])
	for base := start; base < end; base += span {
		var mask uint64
		part, size := text[base:base+span], min(end-base, span)
		for i := 0; i < size; i += 8 {
			mask |= zeroBytes(word(part, i)^pattern) << (i % span)
		}
		if mask &= 1<<size - 1; count+bits.OnesCount64(mask) >= len(cells) {
			return false
		}
		for ; mask != 0; mask &= mask - 1 {
			at := base + bits.TrailingZeros64(mask)
			cells[count].Text, cells[count].Quoted = text[start:at], false
			count, start = count+1, at+1
		}
	}
	cells[count] = Cell{Text: text[start:end]}
	r.Cells, r.Count = cells[:count+1], count+1
	return true
}

// splitAny splits a record of any form, and returns its end.
func (r *CSV) splitAny() int {
	text, at, cells := r.text, r.at, r.Cells[:0]
	for r.Count = 1; ; r.Count++ {
		for r.Spaced && at < len(text) && text[at] == ' ' {
			at++
		}
		var cell Cell
		if at < len(text) && text[at] == '"' {
			cell, at = r.quotedCell(at)
		} else {
			end := r.cellEnd(text, at)
			cell.Text, at = text[at:end], end
		}
		if len(cells) < r.MaxCells {
			cells = append(cells, cell)
		} else if strings.TrimSpace(cell.Text) != "" {
			r.Overflow = true
		}
		if at == len(text) || isLineEnd(text[at]) {
			break
		}
		at += len(r.Delimiter)
	}
	r.Cells = cells
	return at
}

// cellEnd finds the next delimiter or line end.
func (d *Dialect) cellEnd(text string, at int) int {
	first := d.Delimiter[0]
	for ; at < len(text); at++ {
		for at+8 < len(text) {
			w := word(text, at)
			if marks := equal(w, first) | below(w, '\r'+1); marks != 0 {
				at += firstMarked(marks)
				break
			}
			at += 8
		}
		if b := text[at]; b == first && (len(d.Delimiter) == 1 || strings.HasPrefix(text[at:], d.Delimiter)) || isLineEnd(b) {
			break
		}
	}
	return at
}

// closingQuote finds the quote that ends a cell whose text starts at an offset, or gives -1.
func closingQuote(text string, at int) (end int, doubled bool) {
	for {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return -1, doubled
		}
		if at += next + 1; at == len(text) || text[at] != '"' {
			return at - 1, doubled
		}
		at, doubled = at+1, true
	}
}

func (r *CSV) quotedCell(open int) (Cell, int) {
	closing, doubled := closingQuote(r.text, open+1)
	if closing < 0 {
		r.Flaw, r.FlawedCell = OpenQuote, r.Count-1
		return Cell{Text: r.text[open:]}, len(r.text)
	}
	inner, end := r.text[open+1:closing], r.cellEnd(r.text, closing+1)
	var breaks int64
	if closing > min(r.nextLF, r.nextCR) {
		breaks = stream.CountLines(inner)
		r.nextLine += breaks
	}
	if end > closing+1 && strings.Trim(r.text[closing+1:end], " \t") != "" {
		// Files of tabs often use no quoting at all, so that a cell may begin with a quotation.
		if r.Flaw == Sound && (r.Delimiter != "\t" || breaks > 0 || strings.Contains(inner, "\t")) {
			r.Flaw, r.FlawedCell = StrayQuote, r.Count-1
		}
		return Cell{Text: r.text[open:end]}, end
	}
	if doubled {
		inner = r.undouble(inner)
	}
	return Cell{Text: inner, Quoted: !r.AllQuoted}, end
}

func (r *CSV) undouble(text string) string {
	start := len(r.unquoted)
	for {
		before, after, found := strings.Cut(text, `""`)
		if r.unquoted = append(r.unquoted, before...); !found {
			return stream.View(r.unquoted[start:])
		}
		r.unquoted, text = append(r.unquoted, '"'), after
	}
}

// Cut is the stream.Cutter of a dialect. It goes from quote to quote, and so costs little where there are few.
func (d *Dialect) Cut(chunk *stream.Chunk) (int, error) {
	if chunk.Last {
		return len(chunk.Text), nil
	}
	text, whole := strings.TrimSuffix(chunk.Text, "\r"), 0
	for from := 0; ; {
		open := d.openingQuote(text, from)
		if end := lastLineEnd(text[from:open]); end > 0 {
			whole = from + end
		}
		if open == len(text) {
			return whole, nil
		}
		closing, _ := closingQuote(text, open+1)
		if closing < 0 {
			return whole, nil
		}
		from = closing + 1
	}
}

// openingQuote finds the next quote that starts a cell, from an offset that is outside quotes, or gives the text's length.
func (d *Dialect) openingQuote(text string, from int) int {
	for at := from; ; at++ {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		at += next
		before := text[from:at]
		if d.Spaced {
			before = strings.TrimRight(before, " ")
		}
		if before == "" && from == 0 || before != "" && (isLineEnd(before[len(before)-1]) || d.endsWithDelimiter(before)) {
			return at
		}
	}
}

// endsWithDelimiter allows for one such as "||", of which "|||" holds one and then text.
func (d *Dialect) endsWithDelimiter(text string) bool {
	if len(d.Delimiter) == 1 || !strings.HasSuffix(text, d.Delimiter) {
		return text[len(text)-1:] == d.Delimiter
	}
	at := len(strings.TrimRight(text, d.Delimiter))
	for {
		if at = d.cellEnd(text, at) + len(d.Delimiter); at >= len(text) {
			return at == len(text)
		}
	}
}
