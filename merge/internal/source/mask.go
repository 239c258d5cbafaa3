package source

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
)

// quotation matches a file's text in a message, as column.Quote spells it.
var quotation = regexp.MustCompile(`(^|[ (])("(?:[^"\\]|\\.)*")…?`)

// nullRemedy matches the one remedy that repeats a value.
var nullRemedy = regexp.MustCompile(`; if it means null, pass --null (?:\$?'(?:[^']|'\\'')*'|\S+)`)

// hideQuotes takes out of a message the texts that it quotes, except for single marks and those that may be shown.
func hideQuotes(message string, mayShow func(text string) bool) string {
	hidden := quotation.ReplaceAllStringFunc(message, func(match string) string {
		parts := quotation.FindStringSubmatch(match)
		text, err := strconv.Unquote(parts[2])
		if err == nil && (mayShow(text) || len(text) == 1 && strings.ContainsAny(text, ",;|\t .")) {
			return match
		}
		return parts[1] + `"…"`
	})
	if hidden == message {
		return message
	}
	return nullRemedy.ReplaceAllString(hidden, "")
}

// hideText makes a message about a text file safe for a job that masks a column. A title, a footer
// or a malformed row may hold such a value anywhere, so only names are still quoted.
func (s *Set) hideText(message string) string {
	expressions := s.options.Derive
	if !expressions.MayMask() {
		return message
	}
	return hideQuotes(message, func(name string) bool {
		return expressions.Reads(name) || reshape.Index(s.table, name) >= 0
	})
}

// hideTextIn is hideText for an error. One about a single value that the job stores stays as it is.
func (s *Set) hideTextIn(err error) error {
	if err == nil || !s.options.Derive.MayMask() {
		return err
	}
	if misfit, ok := errors.AsType[*text.MisfitError](err); ok {
		name := s.named(misfit.Path)[0]
		if !slices.ContainsFunc(s.namesOf(name), s.options.Derive.Masks) {
			return err
		}
	}
	return storage.Errorf(err, "%s", s.hideText(err.Error()))
}

// hideValue takes a masked column's value out of an error, as when that fails a cast.
func (f *File) hideValue(bad *column.ValueError) {
	if f.shape == nil || f.shape.derivation == nil || f.shape.derivation.Step == nil {
		return
	}
	top, _, _ := strings.Cut(bad.Column, ".")
	if slices.ContainsFunc([]string{bad.Column, top, NormalName(top)}, f.shape.derivation.IsMasked) {
		bad.Value = "a masked value"
	}
}
