package text

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// The names of the parts of arrays and maps.
const (
	elementName = "element"
	keyName     = "key"
	valueName   = "value"
)

// A target is what the known schema and the options expect at one path of a file. It is not safe
// for concurrent use.
type target struct {
	settings *Settings
	path     []string
	// collection is the path of the outermost array or map around the field, or nil.
	collection []string
	// known is Void for a new field.
	known                             protocol.Type
	nested, required, forced, ignored bool
	find                              func(protocol.Field) int
}

func rootTarget(settings *Settings, known protocol.Type) target {
	known.Kind = protocol.Struct
	return target{settings: settings, known: known}
}

func (t *target) name() string { return strings.Join(t.path, ".") }

func (t *target) isNew() bool { return t.known.Kind == protocol.Void }

func (t *target) column() scalar.Column {
	return scalar.Column{
		Rules:  &t.settings.rules,
		Known:  t.known,
		Forced: t.forced,
		Name:   t.settings.knownName(t.name()),
	}
}

// castFlag spells the cast of the top-level column that the field is in.
func (t *target) castFlag(to string) string {
	return fault.TypeFlag("--cast", t.settings.knownName(t.path[0]), to)
}

// wantsObject reports whether the known type is a struct or a map. There, [] is how PHP and others write no object.
func (t *target) wantsObject() bool {
	return t.known.Kind == protocol.Struct || t.known.Kind == protocol.Map
}

// child returns the target of a struct's field, or of a part of an array or map.
func (t *target) child(name string) target {
	c := target{settings: t.settings, path: append(slices.Clip(t.path), name), forced: t.forced}
	c.collection = t.collection
	if c.collection == nil && (t.known.IsRepeated() || t.isNew() && name == elementName) {
		c.collection = t.path
	}
	var aliases []string
	if i := t.indexOf(name); i >= 0 {
		field := t.known.Fields[i]
		c.known, c.required = field.Type, !field.Nullable
		if reshape.FormerNames(field) != nil {
			aliases = reshape.Names(field)
		}
	}
	if len(t.settings.forced) > 0 {
		for _, alias := range append(aliases, name) {
			path := reshape.Path(t.path).Child(alias)
			for _, spelling := range []string{path.String(), path.Quoted()} {
				if forced, ok := t.settings.forced[protocol.FoldName(t.settings.knownName(spelling))]; ok {
					c.known, c.forced = forced, true
				}
			}
		}
	}
	c.nested = c.known.IsNested()
	// The options may mean a renamed field by another of its names.
	ignore := t.settings.options.Ignore
	c.ignored = ignore != nil && aliases == nil && !t.known.IsRepeated() && ignore(c.path)
	return c
}

// indexOf returns the place of a file's field among the known ones, or -1.
func (t *target) indexOf(name string) int {
	if t.find == nil {
		t.find = reshape.ByAnyName(t.known)
	}
	return t.find(protocol.Field{Name: t.settings.knownName(name)})
}

// knownName returns the name that a file's field has in the known schema.
func (s *Settings) knownName(name string) string {
	if s.options.Rename == nil {
		return name
	}
	return s.options.Rename(name)
}
