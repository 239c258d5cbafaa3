package source

import (
	"slices"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// mayRescue reports whether a field may be null in the place of its value.
func (s *Set) mayRescue(path reshape.Path) bool {
	if stored := reshape.Follow(s.table, path); stored != nil {
		if reshape.At(s.table, stored).IsRequired() {
			return false
		}
		path = stored
	}
	// An expression would take the null for the value, and may be there to mask it.
	names, expressions := s.namesOf(path[0]), s.options.Derive
	if slices.ContainsFunc(names, expressions.Reads) || slices.ContainsFunc(names, expressions.Derives) {
		return false
	}
	prefix := protocol.FoldName(path.String()) + "."
	isInside := func(name string) bool {
		if stored := reshape.Find(s.table, name); stored != nil {
			return stored.Within(path)
		}
		return strings.HasPrefix(protocol.FoldName(strings.ReplaceAll(name, "`", ""))+".", prefix)
	}
	return s.options.Rescues && !slices.ContainsFunc(s.options.NeverRescued, isInside)
}

// rescuesText returns format.Input's Rescues. Text is kept as it stands, so none is rescued that
// may hold a field which the job leaves out.
func (s *Set) rescuesText() func(path []string, nested bool) bool {
	if !s.options.Rescues {
		return nil
	}
	type field struct {
		path   string
		nested bool
	}
	var answers sync.Map // a column whose type has drifted asks for every row
	return func(spelled []string, nested bool) bool {
		key := field{strings.Join(spelled, "\x00"), nested}
		if answer, isKnown := answers.Load(key); isKnown {
			return answer.(bool)
		}
		path := s.named(spelled)
		rescues := s.mayRescue(path) && (!nested || !s.excludesInside(spelled[0], path[0]))
		answers.Store(key, rescues)
		return rescues
	}
}

// excludesInside reports whether the job may leave out a field inside a top-level column, given
// the name that the file spells and the one that the job uses.
func (s *Set) excludesInside(spelled, name string) bool {
	return s.options.Rules.LooksInside(append(s.namesOf(name), spelled))
}

// hasKeys reports whether a type holds a map or variant, whose keys no rule can leave out.
func hasKeys(t protocol.Type) bool {
	return t.Kind == protocol.Map || t.IsVariant() ||
		slices.ContainsFunc(t.Fields, func(f protocol.Field) bool { return hasKeys(f.Type) })
}

// outermost cuts a path off at its first array, map or variant, which is rescued as a whole.
func outermost(schema protocol.Type, path reshape.Path) reshape.Path {
	for end := 1; end < len(path); end++ {
		if !reshape.IsStruct(reshape.At(schema, path[:end]).Type) {
			return path[:end]
		}
	}
	return path
}

// Rescue hides the field of a rejected change from the union of schemas, so that its values are
// rescued. That holds for all files with the columns of the change's source. It reports whether it could.
func (s *Set) Rescue(c evolve.Change) (done bool) {
	for _, f := range s.Files {
		if f.Name == c.Source && s.rescueField(f, c) {
			done = true
		}
	}
	return done
}

func (s *Set) rescueField(f *File, c evolve.Change) bool {
	shape := f.shape
	if len(c.Path) == 0 || f.own.Index(c.Path[0]) < 0 || !isReadWhole(f.original().schema, 0) {
		return false
	}
	path := reshape.Follow(shape.shown, c.Path)
	if path == nil || reshape.At(shape.shown, path).Type.Kind == protocol.Void {
		return false
	}
	whole := outermost(shape.shown, path)
	retype := func(path reshape.Path, t protocol.Type) {
		shape.shown = reshape.Update(shape.shown, path, func(f *protocol.Field) { f.Type = t })
	}
	switch {
	case !s.mayRescue(whole), hasKeys(reshape.At(shape.shown, whole).Type) && s.excludesInside(whole[0], whole[0]):
		return false
	case c.Is(evolve.Widen) && f.isInferred() && c.OldType.Kind != protocol.Void:
		// A few values have asked for this type. The cast that binding makes finds them.
		retype(path, c.OldType)
		return true
	case reshape.Follow(s.table, whole) != nil:
		retype(whole, protocol.Of(protocol.Void))
	default:
		shape.shown = reshape.Without(shape.shown, whole)
	}
	shape.Shape, shape.rescued = shape.Without(whole), append(shape.rescued, whole)
	return true
}

// isReadWhole reports whether each value of a type is read, and has a name of its own.
func isReadWhole(t protocol.Type, depth int) bool {
	names := map[string]bool{}
	for _, f := range t.Fields {
		names[protocol.FoldName(f.Name)] = true
		if !isReadWhole(f.Type, depth+1) {
			return false
		}
	}
	return len(names) == len(t.Fields) && t.Name != foreign.Union && depth < column.MaxNesting
}

// A rescueTarget is the schema that the files are bound to, with the leaf of its rescued values.
type rescueTarget struct {
	schema protocol.Type
	leaves []column.Leaf
	leaf   int
}

// FillRescued makes every file supply the column of rescued values, if only as null, and null for
// each field that is rescued from it. Otherwise a merge would keep the stored values.
func (s *Set) FillRescued(target protocol.Type) {
	s.rescue = &rescueTarget{target, column.Leaves(target), rescued.Leaf(target)}
	for _, f := range s.Files {
		bindings := f.shape.bindings
		if !bindings[s.rescue.leaf].Supplied() {
			bindings[s.rescue.leaf] = column.Binding{}
		}
		for _, path := range f.shape.rescued {
			path = reshape.Follow(target, path)
			if path == nil {
				continue
			}
			first, end := reshape.Leaves(target, path)
			for leaf := first; leaf < end; leaf++ {
				bindings[leaf].Untyped = true
			}
		}
	}
}

// RescuesField reports whether a field is rescued from all the rows of some file.
func (s *Set) RescuesField(path reshape.Path) bool {
	return slices.ContainsFunc(s.Files, func(f *File) bool {
		return f != nil && f.shape != nil && slices.ContainsFunc(f.shape.rescued, path.Within)
	})
}
