package source

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// A redactor prepares the bad rows of one file for the quarantine, which may hold no more than the
// table would have. So a record loses the fields that the job leaves out or replaces or that are
// withheld, and gains what is derived from them. Where an expression fails, its inputs stay,
// unless they are masked.
type redactor struct {
	*File
	set *Set
	// feeds are nil if the file is not bound.
	feeds []datafile.Feed
	// kept caches the results of keeps, by joined path.
	kept map[string]bool
}

func (s *Set) newRedactor(f *File, feeds []datafile.Feed) *redactor {
	return &redactor{File: f, set: s, feeds: feeds, kept: map[string]bool{}}
}

// reject gives a row to a Rejecter, unless --where leaves it out. raw has it as the file's leaves,
// or is nil if the format has refused it.
func (r *redactor) reject(reject Rejecter, row format.BadRow, raw *column.Batch, flaws []column.Flaw) error {
	options, d := &r.set.options, r.shape.derivation
	if !options.Rules.Picks() && d == nil && len(r.set.withheld) == 0 && r.set.closed == nil {
		return reject(row)
	}
	var derived derive.BadRowResult
	if d != nil {
		derived = d.EvalBadRow(&badRow{r, row.Raw, raw, flaws})
	}
	if derived.IsLeftOut {
		r.set.filtered.Add(1)
		return nil
	}
	picker := text.Picker{
		Shows: func(spelled []string) bool {
			path := r.path(spelled)
			return slices.ContainsFunc(derived.Needed, path.Within) || r.keeps(path)
		},
		LooksInside: r.looksInside,
	}
	original := row.Raw
	var isExact bool
	if redactor, ok := r.reader.(format.Redactor); ok {
		row.Raw, isExact = redactor.Redact(original, picker)
	} else {
		picker.LooksInside = func(string) bool { return false } // a string is no more than that
		row.Raw, isExact = text.RedactJSON(original, picker)
	}
	if raw == nil && row.Raw != original {
		isShown := func(value string) bool { return strings.Contains(row.Raw, value) }
		row.Reason = hideQuotes(row.Reason, isShown)
		if !isShown(row.Value) {
			row.Value = ""
		}
	}
	isInput := func(path reshape.Path) bool { return options.Derive.Reads(path[0]) }
	lacksInput := row.Raw != original && slices.ContainsFunc(r.set.withheld, isInput)
	row.Derived, row.IsPartial = derived.Derived, !isExact || derived.IsPartial || lacksInput
	return reject(row)
}

// looksInside is text.Picker's LooksInside.
func (r *redactor) looksInside(name string) bool {
	top := r.path([]string{name})
	isInside := func(withheld reshape.Path) bool { return withheld.Within(top) }
	return r.set.excludesInside(name, r.set.named(reshape.Path{name})[0]) ||
		slices.ContainsFunc(r.set.withheld, isInside) || r.set.mayHaveOutside(top[0])
}

// path translates a path that the file spells into the names that the table and the job use.
func (r *redactor) path(spelled []string) reshape.Path {
	path, stored := slices.Clone(r.set.named(spelled)), r.set.table
	for i, name := range path {
		at := reshape.Index(stored, name)
		if at < 0 {
			break
		}
		path[i], stored = stored.Fields[at].Name, stored.Fields[at].Type
	}
	return path
}

// keeps reports whether the job stores a field as it is.
func (r *redactor) keeps(path reshape.Path) bool {
	key := strings.Join(path, "\x00")
	isKept, isKnown := r.kept[key]
	if !isKnown {
		options := &r.set.options
		schema := reshape.UnderNames(branch(r.own.Type, path), r.set.table)
		leaves := column.Leaves(schema)
		isKept = len(options.Rules.Keeps(schema).Fields) > 0 &&
			!r.set.withholds(reshape.PathOf(leaves[len(leaves)-1])) && !r.set.isOutside(path) &&
			!slices.ContainsFunc(r.set.namesOf(path[0]), options.Derive.Derives)
	}
	if len(r.kept) < text.MaxColumns {
		r.kept[key] = isKept
	}
	return isKept
}

// Withhold keeps fields that the table does not take out of bad rows and rescued values too.
func (s *Set) Withhold(fields []reshape.Path) { s.withheld = fields }

// withholds reports whether a field is withheld, or one around it.
func (s *Set) withholds(path []string) bool {
	return slices.ContainsFunc(s.withheld, reshape.Path(path).Within)
}

// WithholdAllBut keeps the fields that a schema lacks out of bad rows, also those that only such
// rows have, and that no source's schema therefore names.
func (s *Set) WithholdAllBut(schema protocol.Type) { s.closed = &schema }

// isOutside reports whether a record's field is one of those. A bad row needs its marker to be mended.
func (s *Set) isOutside(path reshape.Path) bool {
	if s.closed == nil || path.Is(reshape.Path{s.options.Marker.Column}) {
		return false
	}
	t := *s.closed
	for _, name := range path {
		switch {
		case t.IsRepeated():
			t = t.Fields[len(t.Fields)-1].Type
		case t.Kind != protocol.Struct || name == text.Element:
		case reshape.Index(t, name) < 0:
			return true
		default:
			t = t.Fields[reshape.Index(t, name)].Type
		}
	}
	return false
}

// mayHaveOutside reports whether a column's value may have such a field inside.
func (s *Set) mayHaveOutside(name string) bool {
	if s.closed == nil {
		return false
	}
	at := reshape.Index(*s.closed, name)
	if at < 0 {
		return s.isOutside(reshape.Path{name})
	}
	t := s.closed.Fields[at].Type
	for t.IsRepeated() {
		t = t.Fields[len(t.Fields)-1].Type
	}
	return t.Kind == protocol.Struct
}

// branch returns a type that has only the field at a path. It has a map where like has one.
func branch(like protocol.Type, path reshape.Path) protocol.Type {
	if len(path) == 0 {
		return protocol.Type{}
	}
	var inner protocol.Type
	if like.IsRepeated() {
		inner = like.Fields[len(like.Fields)-1].Type
	} else if at := like.Index(path[0]); at >= 0 {
		inner = like.Fields[at].Type
	}
	inner = branch(inner, path[1:])
	switch {
	case path[0] == text.Element:
		return protocol.ArrayOf(inner)
	case like.Kind == protocol.Map:
		return protocol.MapOf(like.Fields[0].Type, inner)
	}
	return protocol.StructOf(protocol.Optional(path[0], inner))
}
