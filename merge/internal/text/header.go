package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// maxTitleRows is how far down a header is looked for.
const maxTitleRows = 30

// knownNames holds the folded names of the known columns, former ones too. The zero value knows none.
type knownNames struct {
	folded   map[string]bool
	settings *Settings
}

func (p *Profile) knownNames() knownNames {
	names := knownNames{make(map[string]bool, len(p.known.Fields)), p.settings}
	for _, f := range p.known.Fields {
		for _, name := range reshape.Names(f) {
			names.folded[protocol.FoldName(name)] = true
		}
	}
	return names
}

func (k knownNames) in(row headRow) int {
	count := 0
	for _, cell := range row.cells {
		count += oneIf(len(k.folded) > 0 && k.folded[protocol.FoldName(k.settings.knownName(cell))])
	}
	return count
}

// findHeader returns the index of the header among the rows. That is 0 unless there is good reason.
func (r *splitHead) findHeader(known knownNames) int {
	if len(r.rows) == 0 {
		return 0
	}
	at := r.findBelowTitles(known)
	if later := findBelowParameters(r.rows[at:], known); later.isCertain {
		return at + later.index
	}
	return at
}

func (r *splitHead) findBelowTitles(known knownNames) int {
	var mostFilled, mostKnown int
	for i, row := range r.rows[:min(len(r.rows), maxTitleRows)] {
		named := known.in(row)
		mostlyKnown := named > mostKnown && 2*named >= row.filled
		switch {
		case mostlyKnown && (i == 0 && named == row.filled || row.filled > mostFilled && r.spans(i)):
			return i
		case i == 0 && r.spans(0) && row.filled > 1 && row.filled >= len(row.cells)-1:
			return 0
		case i > 0 && mostKnown == 0 && row.filled > max(mostFilled, 1) && r.spans(i) && row.looksLikeNames():
			return i * oneIf(r.hasTitle(i))
		}
		mostFilled = max(mostFilled, row.filled)
		mostKnown = max(mostKnown, named*oneIf(row.filled == named))
	}
	return 0
}

// spans reports whether a row is wide enough to name the values of most rows below it.
func (r *splitHead) spans(i int) bool {
	beyond := 0
	for _, row := range r.rows[i+1:] {
		beyond += oneIf(len(row.cells) > len(r.rows[i].cells))
	}
	return 2*beyond < len(r.rows)-i
}

func (row *headRow) looksLikeNames() bool {
	isValue := func(cell string) bool { return scalar.Classify(cell) != scalar.Text && !isYear(cell) }
	return row.filled >= len(row.cells)-1 && !slices.ContainsFunc(row.cells, isValue)
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && year >= 1900 && year <= 2100
}

// hasTitle reports whether the rows above a possible header are not themselves a header with faulty rows below.
func (r *splitHead) hasTitle(header int) bool {
	if rows := r.rows[header:]; !mostlyRegular(rows) || len(rows) == 1 && header > 1 {
		return false
	}
	if r.rows[header].afterBlank {
		return true
	}
	phrases, notes := true, true
	for _, row := range r.rows[:header] {
		text := strings.Join(row.cells, "")
		isPhrase := row.filled == 1 && strings.Contains(text, " ") && r.rows[header].filled > 2
		isNote := row.filled == 1 || row.filled < row.count || row.typedCells() > 0 || strings.Contains(text, ":")
		phrases = phrases && (isPhrase || strings.HasPrefix(text, "#"))
		notes = notes && isNote
	}
	return phrases || notes && typedBelow(r.rows[header:])
}

// mostlyRegular reports whether most rows are as wide as the first.
func mostlyRegular(rows []headRow) bool {
	regular, width := 0, len(rows[0].cells)
	for _, row := range rows {
		regular += oneIf(row.count >= width && len(row.cells) <= width && row.flaw == token.NoFlaw)
	}
	return 3*regular >= 2*len(rows)
}

// classBelow returns the class of all values below a cell of the first row, or Text if they have none in common.
func classBelow(rows []headRow, column int) scalar.Class {
	return new(pattern).commonClass(rows[1:], column)
}

// isText reports whether a cell is neither empty nor a number, date or boolean.
func isText(cell string) bool { return cell != "" && scalar.Classify(cell) == scalar.Text }

// typedBelow reports whether the first row has text above a column of numbers, dates or truth values.
func typedBelow(rows []headRow) bool {
	for i, cell := range rows[0].cells {
		if isText(cell) && !scalar.IsNullWord(cell) && classBelow(rows, i) != scalar.Text {
			return true
		}
	}
	return false
}

// looksLikeData reports whether the first row is like those below it, and so no header.
func looksLikeData(rows []headRow) bool {
	for i, cell := range rows[0].cells {
		class := scalar.Classify(cell)
		if class != scalar.Text && !isYear(cell) && (len(rows) == 1 || class == classBelow(rows, i)) {
			return !typedBelow(rows)
		}
	}
	return false
}

// fitsKnown reports whether a first row of words could be a row of the table, with nothing to mark it as a header.
// The row may be narrower than the table, which has the columns of folders and of other files too.
func (p *Profile) fitsKnown(rows []headRow) bool {
	known := lineage.Without(p.known).Fields
	first, columns := rows[0], len(known)
	surplus := max(first.count-columns, 0)
	if first.count < 2 || columns == 0 || surplus > 0 && p.settings.options.Ignore == nil || typedBelow(rows) {
		return false
	}
	textColumns := surplus
	for _, f := range known {
		textColumns += oneIf(f.Type.Kind == protocol.String)
	}
	for _, cell := range first.cells {
		if _, cast := p.settings.forced[protocol.FoldName(p.settings.knownName(cell))]; cast {
			return false
		}
		textColumns -= oneIf(isText(cell) && !slices.Contains(p.settings.options.Null, cell))
	}
	return textColumns >= 0
}

// positionalName names a column that the header does not.
func positionalName(index int) string { return "column" + strconv.Itoa(index+1) }

// headerNames checks a header's names, and returns a copy of one for each of the columns.
func (s *sniffer) headerNames(header headRow, columns int) ([]string, error) {
	names := make([]string, columns)
	for i, name := range header.cells {
		if !utf8.ValidString(name) {
			return nil, fault.BadData("%s: the name %s %s", s.where(header.line), column.Quote(name), undecodable)
		}
		if strings.Contains(name, "\x00") {
			return nil, fault.BadData("%s: the name %s has a NUL; %s",
				s.where(header.line), column.Quote(name), wideEncodingRemedy)
		}
		names[i] = strings.Clone(name)
	}
	return names, s.numberRepeats(names, header.line)
}

// numberRepeats turns a name that comes again into name_2, or the next such name that is free.
// An excluded name is left as it is, or its repeat would get past --exclude. That of a
// masked one must be masked or excluded too.
func (s *sniffer) numberRepeats(names []string, line int64) error {
	taken := make(map[string]bool, len(names))
	for _, name := range names {
		taken[protocol.FoldName(name)] = true
	}
	counts := make(map[string]int, len(names))
	for i, given := range names {
		name := cmp.Or(given, positionalName(i))
		folded := protocol.FoldName(name)
		if given != "" {
			counts[folded]++
		}
		repeats := counts[folded] > 1 || given == "" && taken[folded]
		if !repeats || s.settings.excludes(name) && !s.isMasked(name) {
			continue
		}
		number := max(counts[folded], 2)
		for taken[fmt.Sprint(folded, "_", number)] {
			number++
		}
		taken[fmt.Sprint(folded, "_", number)] = true
		names[i] = fmt.Sprint(name, "_", number)
		if s.isMasked(name) && !s.settings.excludes(names[i]) {
			repeat := s.settings.knownName(names[i])
			return fault.BadData("%s: the header has the name %s twice, and --derive reads the first; the one in "+
				"cell %d is called %s, so give that a --derive too, or pass %s",
				s.where(line), fieldName(name), i+1, fieldName(repeat), fault.Flag("--exclude", repeat))
		}
		s.note("the header has the name %s twice, so the column in cell %d is called %s",
			column.Quote(name), i+1, fieldName(names[i]))
	}
	return nil
}

// isMasked reports whether a column, under any of its names, is read though it is not stored as it is.
func (s *sniffer) isMasked(name string) bool {
	names := []string{name}
	if at := reshape.Index(s.known, s.settings.knownName(name)); at >= 0 {
		names = reshape.Names(s.known.Fields[at])
	}
	ignore := s.settings.options.Ignore
	return slices.ContainsFunc(names, func(name string) bool {
		return s.settings.excludes(name) && ignore != nil && !ignore([]string{name})
	})
}

func twoSpellings(where, first, second string) error {
	return fault.Rejected("%s: %s and %s are in one record, and names match whatever their case; rename one",
		where, column.Quote(first), column.Quote(second))
}

// namesByPosition names the columns of a file without a header: as the known ones, unless those are positional too.
func namesByPosition(where string, count int, known protocol.Type) ([]string, error) {
	if count != len(known.Fields) {
		known = lineage.Without(known)
	}
	names := make([]string, count)
	isPositional := func(f protocol.Field) bool { return f.Name == positionalName(0) }
	positional := len(known.Fields) == 0 || slices.ContainsFunc(known.Fields, isPositional)
	if !positional && count != len(known.Fields) {
		return nil, fault.BadData("%s: the row has %s and the table %s, so --no-header cannot match them; add a header",
			where, plural(count, "cell"), plural(len(known.Fields), "column"))
	}
	for i := range names {
		names[i] = positionalName(i)
		if !positional {
			names[i] = known.Fields[i].Name
		}
	}
	return names, nil
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
