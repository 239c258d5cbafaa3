package text

import (
	"regexp"
	"strings"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// asides are what a report should mention about a file's rows.
type asides struct {
	blankRows int
	// lastBlank is the line of the last blank row, and lastBare that of the last with delimiters.
	lastBlank, lastBare int64
	// lastLine is the line of the last record, and totals says that it looks like a row of totals.
	lastLine int64
	totals   bool
	// footer quotes the lines that were skipped at the end, and lostRow the first of them that looks like a row.
	footer, lostRow string
}

var totalsRow = regexp.MustCompile(`^[\s",;|]*(?i:(grand )?totals?|sum|summe|gesamt):?"?\s*[,;|\t]`)

func (a *asides) noteBlank(line int64, raw string) {
	if a.blankRows, a.lastBlank = a.blankRows+1, line; strings.TrimSpace(raw) != "" {
		a.lastBare = line
	}
}

func (a *asides) noteFooter(r *stream.Reader, l *layout) {
	text := r.Footer()
	if text == "" {
		return
	}
	a.footer = column.Quote(text)
	for _, row := range readHead(text, true, l.dialect.Delimiter).rows {
		if raw := text[row.start:row.end]; l.isOrdinary(row) && !totalsRow.MatchString(raw) {
			a.lostRow = column.Quote(strings.TrimSpace(raw))
			return
		}
	}
}

func (a *asides) merge(later asides) {
	a.lastBlank, a.lastBare = max(a.lastBlank, later.lastBlank), max(a.lastBare, later.lastBare)
	if a.blankRows += later.blankRows; later.lastLine > 0 {
		a.lastLine, a.totals = later.lastLine, later.totals
	}
}

// linesFromLast returns the --skip-footer that would leave out the last record too.
func (a *asides) linesFromLast(skipped int) int64 {
	end := a.lastBare
	if skipped > 0 { // blank lines count above a footer, and not at the very end
		end = a.lastBlank
	}
	return max(end-a.lastLine, 0) + 1 + int64(skipped)
}

func patternOf(row headRow) []scalar.Class {
	classes := make([]scalar.Class, len(row.cells))
	for i, cell := range row.cells {
		classes[i] = scalar.Classify(cell)
	}
	return classes
}

// isOrdinary reports whether a row has a cell for each column, and numbers and dates where the first row has them.
func (l *layout) isOrdinary(row headRow) bool {
	if row.count < len(l.names) || len(row.cells) > len(l.names) || 2*row.filled <= len(l.firstRow) {
		return false
	}
	for i, class := range patternOf(row) {
		if i < len(l.firstRow) && row.cells[i] != "" && l.firstRow[i] != scalar.Label && class != l.firstRow[i] {
			return false
		}
	}
	return true
}
