package source

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A position is a field at any depth of a schema.
type position struct {
	protocol.Type
	// path holds the folded names down to the field, each after a zero byte. indexes leads there too.
	path    string
	indexes []int
	// leaf is the field's first leaf, whose definition level is at most nullLevel where it is null.
	leaf      int
	nullLevel uint8
}

// walk visits the fields inside a position, and those inside each for which visit returns true.
func (p position) walk(visit func(position) bool) {
	child := position{leaf: p.leaf}
	switch {
	case p.IsRepeated():
		child.nullLevel = p.nullLevel + 2
	case p.indexes != nil:
		child.nullLevel = p.nullLevel + 1
	}
	for i, field := range p.Fields {
		child.Type = field.Type
		child.path = p.path + "\x00" + protocol.FoldName(field.Name)
		child.indexes = append(slices.Clip(p.indexes), i)
		if visit(child) {
			child.walk(visit)
		}
		child.leaf += column.CountLeaves(field.Type)
	}
}

// outline is a position's type without the fields inside it.
func (p position) outline() string {
	if p.IsNested() {
		return p.Kind.String() + p.Name
	}
	return p.String()
}

// outlines holds by path the type that some schemas give to a position, or "" if they differ.
type outlines map[string]string

func (o outlines) add(schema protocol.Type) {
	position{Type: schema}.walk(func(p position) bool {
		if p.Kind == protocol.Void {
			return false
		}
		if earlier, found := o[p.path]; found && earlier != p.outline() {
			o[p.path] = ""
		} else {
			o[p.path] = p.outline()
		}
		return true
	})
}

// findConflicts returns, for each schema that files declare, the fields to which the table,
// the job or another file gives another type, or may do so. They are in the schema's order.
func (s *Set) findConflicts() map[*schema][]position {
	stored, incoming := outlines{}, outlines{}
	stored.add(s.table)
	conflicts := map[*schema][]position{}
	awaitsInference := false
	seen := map[*schema]bool{}
	for _, f := range s.Files {
		own := f.own
		if f.declared != nil {
			own = f.declared
			conflicts[own] = nil
		}
		if own == nil {
			awaitsInference = true
		} else if !seen[own] {
			seen[own] = true
			incoming.add(own.Type)
		}
	}
	inConflict := func(p position) bool {
		if outline, found := stored[p.path]; found {
			return outline != p.outline()
		}
		if incoming[p.path] == "" || p.Kind == protocol.Foreign {
			return true
		}
		return !p.IsNested() && (awaitsInference || s.isTypedByJob(p))
	}
	for declared := range conflicts {
		position{Type: declared.Type}.walk(func(p position) bool {
			switch {
			case p.Kind == protocol.Void, p.Name == foreign.Union: // a union is unread, so only seems null
				return false
			case len(p.indexes) == 1 && s.options.Rules.LeavesOut(declared.Fields[p.indexes[0]].Name):
				return false
			case inConflict(p):
				conflicts[declared] = append(conflicts[declared], p)
			}
			return true
		})
	}
	return conflicts
}

// isTypedByJob reports whether --cast or --delete-when names a field.
func (s *Set) isTypedByJob(p position) bool {
	name := strings.ReplaceAll(p.path[1:], "\x00", ".")
	return s.options.Casts[name] || s.options.Casts[strings.ReplaceAll(name, ".element.", ".")] ||
		name == protocol.FoldName(s.options.Marker.Column)
}
