package conform

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A Field is a source's field at any depth, as the rules see it.
type Field struct {
	// Path has the table's names, and Spelled is the source's own for the last of them.
	Path    reshape.Path
	Spelled string
	// Included and Excluded say that a rule names the field, or one around it.
	Included, Excluded bool
}

// Fields lists a source's fields, whether or not the rules keep them.
func (r *Rules) Fields(source protocol.Type) []Field {
	root, _ := r.mark(source) // Apply reports a double cast
	return root.appendFields(nil, Field{})
}

func (n *node) appendFields(fields []Field, outer Field) []Field {
	if n.Type.IsVariant() {
		return fields
	}
	for i := range n.children {
		child := &n.children[i]
		field := Field{
			Path: outer.Path.Child(child.Name), Spelled: reshape.Spelled(child.Field),
			Included: outer.Included || child.included, Excluded: outer.Excluded || child.excluded,
		}
		fields = child.appendFields(append(fields, field), field)
	}
	return fields
}

// Picks reports whether the rules may leave a field out.
func (r *Rules) Picks() bool { return len(r.includes)+len(r.excludes) > 0 }

// Excludes reports whether --exclude names a top-level column.
func (r *Rules) Excludes(name string) bool {
	return r.Fields(protocol.StructOf(protocol.Optional(name, protocol.Type{})))[0].Excluded
}

// LeavesOut reports whether a top-level column is left out whatever it holds, so that a reader need not look at it.
func (r *Rules) LeavesOut(name string) bool {
	field := r.Fields(protocol.StructOf(protocol.Optional(name, protocol.Type{})))[0]
	mayLookInside := func(rule *rule) bool { return strings.Contains(rule.pattern, ".") }
	return field.Excluded || len(r.includes) > 0 && !field.Included && !slices.ContainsFunc(r.includes, mayLookInside)
}

// LooksInside reports whether --include or --exclude may pick among the fields of a top-level
// column, given its names.
func (r *Rules) LooksInside(names []string) bool {
	root := &node{}
	for _, name := range names {
		root.Type.Fields = append(root.Type.Fields, protocol.Optional(name, protocol.Type{}))
	}
	root.addChildren()
	for _, rule := range slices.Concat(r.includes, r.excludes) {
		for dot, letter := range rule.pattern {
			if letter == '.' && root.childrenMatching(rule.pattern[:dot], true, reshape.Names) != nil {
				return true
			}
		}
	}
	return false
}
