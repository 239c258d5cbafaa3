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
)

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

// knownFromSources returns the known columns but those that loads fill themselves.
func (p *Profile) knownFromSources() []protocol.Field {
	fills := p.settings.options.Fills
	isFilled := func(f protocol.Field) bool { return fills != nil && fills(f.Name) }
	return slices.DeleteFunc(slices.Clone(lineage.Without(p.known).Fields), isFilled)
}

// namesByPosition names the columns of a file without a header: as the known ones, unless those are positional too.
func (s *sniffer) namesByPosition(where string, count int) ([]string, error) {
	known := s.known
	if count != len(known.Fields) {
		known.Fields = s.knownFromSources()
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
