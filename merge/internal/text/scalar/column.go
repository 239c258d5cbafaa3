// Package scalar reads single values from text: what types they could have, and their exact value in one.
package scalar

import (
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// Rules are the user's settings for values.
type Rules struct {
	// Mark is the decimal mark, or 0 to find it from the values.
	Mark byte
	// Layouts are tried before the built-in spellings of dates and times.
	Layouts []*Layout
	// Null lists spellings of null besides the empty cell.
	Null          []string
	Zone          *time.Location
	TruncateNanos bool
}

// Origin is the syntax that a value's text stood in.
type Origin uint8

// The origins of a value.
const (
	Cell Origin = iota
	// QuotedCell differs from Cell only when it is empty: in a column of strings it is then not null.
	QuotedCell
	JSONString
	// JSONLiteral is a number, true or false.
	JSONLiteral
)

// A Column judges the values of one primitive field.
type Column struct {
	*Rules
	// Known is the type that the field already has, or Void if it is new.
	Known protocol.Type
	// Forced keeps Known from widening.
	Forced bool
	// Name is what --cast calls the field.
	Name string
}

func (c *Column) cast(to string) string { return fault.TypeFlag("--cast", c.Name, to) }

func holdsText(kind protocol.Kind) bool {
	return kind == protocol.String || kind == protocol.Binary || kind == protocol.Foreign
}

// IsNull reports whether a text means null in a field of the given kind.
func (r *Rules) IsNull(text string, origin Origin, kind protocol.Kind) bool {
	return (len(r.Null) > 0 || text == "" || text[0]-'!' >= 0x7f-'!') && r.spellsNull(text, origin, kind)
}

func (r *Rules) spellsNull(text string, origin Origin, kind protocol.Kind) bool {
	if text == "" && origin == Cell {
		return true
	}
	trimmed := strings.TrimSpace(text)
	return trimmed == "" && origin <= QuotedCell && !holdsText(kind) || slices.Contains(r.Null, text) ||
		trimmed != "" && slices.Contains(r.Null, trimmed)
}

// parseBoolean reads a truth value. Those that are not plain count only in a column of booleans.
func parseBoolean(text string) (truth, plain, ok bool) {
	if len(text) > len("false") {
		return false, false, false
	}
	for i, word := range [...]string{"false", "true", "no", "yes", "0", "1", "f", "t", "n", "y", "off", "on"} {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return i%2 == 1, i < 4, true
		}
	}
	return false, false, false
}

// parseMoment reads a date or time by the layouts, and else by the built-in spellings that agree with them.
func (r *Rules) parseMoment(text string) (m moment, ok bool) {
	for _, layout := range r.Layouts {
		if m, ok = layout.parse(text); ok {
			return m, true
		}
	}
	if !scanISO(text, &m) {
		if m, ok = parseSpelling(text); !ok {
			return m, false
		}
	}
	for _, layout := range r.Layouts {
		switch {
		case layout.order == "ydm":
			return m, false
		case m.swappable && layout.order == "mdy":
			m.month, m.day, m.swappable = m.day, m.month, false
		case m.swappable && layout.order == "dmy":
			m.swappable = false
		}
	}
	return m, m.valid() || m.swappable && new(m.swapped()).valid()
}

// Class is a coarse kind of value, for telling a header from data.
type Class uint8

// The classes of value.
const (
	Label Class = iota
	Truth
	Number
	Moment
)

// Classify says what a trimmed text looks like under the default rules.
func Classify(text string) Class {
	column := Column{Rules: &Rules{}}
	var seen Tally
	column.observeNew(text, Cell, &seen)
	_, digits := scanDigits(text, 0, 0)
	switch {
	case seen.couldBeMoment():
		return Moment
	case seen.couldBeNumber() && !seen.readings[0].special || digits > 0 && digits == len(text):
		return Number
	case !seen.has(notBoolean) && len(text) > len("no"):
		return Truth
	}
	return Label
}
