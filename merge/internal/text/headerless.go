package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// ErrOtherWidth marks the refusal of a file that Options.Columns do not fit.
var ErrOtherWidth = errors.New("the file has other columns than those named")

func checkColumns(o Options) error {
	switch {
	case len(o.Columns) > MaxColumns:
		return fault.Usage("--columns names more than the limit of %d columns", MaxColumns)
	case slices.Contains(o.Columns, ""):
		return fault.Usage("--columns has an empty name")
	case hasRepeat(o.Columns):
		return fault.Usage("--columns names a column twice")
	case o.SkipUnits && len(o.Columns) > 0:
		return fault.Usage("--skip-units needs a header above the units; with --columns, pass --skip-rows 1")
	}
	return nil
}

// expectsHeader reports whether the header is to be looked for, also below the first row.
func (o *Options) expectsHeader() bool { return !o.NoHeader && len(o.Columns) == 0 && !o.Plain }

// isHeaderless reports whether the first row is data.
func (s *sniffer) isHeaderless(rows []headRow) (bool, error) {
	switch o := &s.settings.options; {
	case o.LeadingOp:
		return s.isHeaderlessDMS(rows)
	case o.NoHeader:
		return true, nil
	case len(o.Columns) > 0:
		return s.isDataUnderColumns(rows)
	}
	return false, nil
}

// isDataUnderColumns lets a header that agrees with --columns name its own file's, in its own order.
func (s *sniffer) isDataUnderColumns(rows []headRow) (bool, error) {
	o, first := &s.settings.options, rows[0]
	named := countFunc(first.cells, func(cell string) bool { return reshape.HasName(o.Columns, cell) })
	isWords := first.looksLikeNames() && !hasRepeat(first.cells)
	isMostlyNames := 2*named > first.count
	switch {
	case named == len(first.cells) && isMostlyNames && !hasRepeat(first.cells):
		return false, nil
	case !isWords || s.startsWithOp(first):
		return true, nil
	case named == len(o.Columns) && named > 1:
		return false, nil
	case isMostlyNames || s.hasWordsAboveValues(rows):
		return false, fault.BadData("%s: %s looks like a header with other names than --columns; "+
			"leave out --columns to take its names, or pass --skip-rows %d to drop it, or --no-header if it is data",
			s.where(first.line), s.quote(first), s.linesAbove(first)+1)
	}
	return true, nil
}

// hasWordsAboveValues is typedBelow, but for the columns that are known to be text.
func (s *sniffer) hasWordsAboveValues(rows []headRow) bool {
	o, first := &s.settings.options, rows[0]
	root := rootTarget(s.settings, s.known)
	for i, cell := range first.cells[:min(len(first.cells), len(o.Columns))] {
		isWord := isText(cell) && !scalar.IsNullWord(cell) && !slices.Contains(o.Null, cell)
		if isWord && classBelow(rows, i) != scalar.Text && root.child(o.Columns[i]).known.Kind != protocol.String {
			return true
		}
	}
	return false
}

// namesByColumns names the cells of a file without a header. It never lets a file be narrower than
// --columns, since nothing says that the columns which it lacks are the last.
func (s *sniffer) namesByColumns(rows []headRow) ([]string, error) {
	o, first := &s.settings.options, rows[0]
	hasOp := o.LeadingOp && s.allStartWithOp(rows)
	// In a change file, a value that is no operation is refused later, with its line.
	mayHaveOp := hasOp || o.LeadingOp && !dms.IsFullLoad(s.input.Name)
	switch {
	case first.count == len(o.Columns) && !hasOp:
		return o.Columns, nil
	case first.count == len(o.Columns)+1 && mayHaveOp:
		return append([]string{dms.OpColumn}, o.Columns...), nil
	}
	return nil, fault.Mark(ErrOtherWidth, s.refuseColumns(rows, hasOp))
}

func (s *sniffer) refuseColumns(rows []headRow, hasOp bool) error {
	o, first := &s.settings.options, rows[0]
	width := first.count - oneIf(hasOp)
	cells := plural(width, "cell")
	if hasOp {
		cells = dms.OpColumn + " and " + cells
	}
	var remedy string
	switch {
	case len(rows) > 1 && rows[1].count != first.count && !hasOp:
		remedy = fmt.Sprintf("if it is a title, pass --skip-rows %d", s.linesAbove(rows[1]))
	case !o.LeadingOp && s.looksLikeDMS(rows):
		remedy = "if AWS DMS wrote the file, pass --feed dms"
	case width > len(o.Columns) || width == 0:
		remedy = "name all its columns in their order, and leave out those not wanted with --exclude"
	default:
		remedy = "if the source has gained columns since, load the older files first with those that they have, " +
			"as in " + fault.ValueFlag("--columns", strings.Join(o.Columns[:width], ","))
	}
	if hasOp && first.count == len(o.Columns) {
		remedy += fmt.Sprintf("; if %s is a value of %s, "+
			"load this file with --mode merge --dedupe last in place of --feed",
			column.Quote(first.cells[0]), fieldName(o.Columns[0]))
	}
	return fault.BadData("%s: %s has %s, and --columns names %d; %s",
		s.where(first.line), s.quote(first), cells, len(o.Columns), remedy)
}

// refuseAsHeader explains a first row that looks like data, where nothing names the columns.
func (s *sniffer) refuseAsHeader(rows []headRow) error {
	first := rows[0]
	remedy := "add one, or name the columns with --columns, or pass --no-header"
	if s.looksLikeDMS(rows) {
		remedy = "if AWS DMS wrote the file, pass --feed dms and name the table's columns with --columns; " +
			"otherwise add one, or pass --no-header"
	}
	return fault.BadData("%s: %s looks like data and not like a header; %s, "+
		"or --skip-rows %d to take it as the header",
		s.where(first.line), s.quote(first), remedy, s.linesAbove(first))
}

// delimiterByColumns returns the one that an Op or the number of --columns points to, or "".
// Without a header, a few rows are too little for bestSplit to tell a delimiter from text.
func (s *sniffer) delimiterByColumns() (string, error) {
	o := &s.settings.options
	var fitting []*splitHead
	for _, delimiter := range delimiters {
		r := readHead(s.head, s.whole, separatedBy(s.layout.dialect, delimiter))
		if len(r.rows) == 0 {
			return "", nil
		}
		first := r.rows[0]
		if first.count > 1 && s.startsWithOp(first) {
			return delimiter, nil
		}
		fits := first.count == len(o.Columns) || o.LeadingOp && first.count == len(o.Columns)+1
		if fits && first.count > 1 && first.flaw == token.NoFlaw {
			fitting = append(fitting, r)
		}
	}
	if len(fitting) == 0 {
		return "", nil
	}
	better := func(a, b *splitHead) int {
		return cmp.Or(cmp.Compare(b.votes, a.votes), cmp.Compare(b.typedShare(), a.typedShare()))
	}
	slices.SortStableFunc(fitting, better)
	if len(fitting) > 1 && better(fitting[0], fitting[1]) == 0 {
		return "", s.refuseTie(fitting[0].rows[0], fitting[0], fitting[1])
	}
	return fitting[0].Delimiter, nil
}
