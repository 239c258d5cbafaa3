package evolve

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
)

// A union walks the tree of nodes once and builds the decision.
type union struct {
	Decision
	table    protocol.Type
	policy   Policy
	creating bool
}

// A place is a node's position under its closest struct field, whose metadata has its former types
// and untyped elements.
type place struct {
	former  *formerTypes
	untyped *untypedElements
	path    string
}

func (p place) enter(name string) place {
	if p.path != "" {
		name = p.path + "." + name
	}
	return place{p.former, p.untyped, name}
}

// report records a change with the policy's action, unless it has one.
// Only a refusal needs explaining.
func (u *union) report(c Change) {
	if c.Action == "" {
		c.Action, c.ByPolicy = u.policy.Action(c.Kind), true
	}
	if c.Action != Reject && c.Action != Hold {
		c.Reason, c.Remedy = "", ""
	}
	u.Changes = append(u.Changes, c)
}

// storedFields returns the fields of a struct that the table has, with the new ones last.
func (u *union) storedFields(n *node) []protocol.Field {
	var fields []protocol.Field
	for _, child := range n.parts(protocol.Struct) {
		if child.stored == nil {
			fields = append(fields, u.addition(child)...)
			continue
		}
		if u.policy.fills(child) {
			child.lacking = nil
		}
		if child.lacking != nil && (n.parent != nil || !enforce.Supplies(*child.stored)) {
			u.reportMissing(child)
		}
		child.expected = u.policy.Action(Missing) == Reject || u.policy.Action(Missing) == Hold
		field := *child.stored
		u.resolveField(child, &field)
		fields = append(fields, field)
	}
	return fields
}

// reportMissing drops a field only if it is nullable and no source has it.
func (u *union) reportMissing(n *node) {
	c := missing(n)
	wantsDrop := u.policy.Action(Missing) == Drop
	switch {
	case wantsDrop && n.first == nil && n.stored.Nullable && !u.policy.spares(n):
		u.Drops = append(u.Drops, n.path())
	case u.policy.Appends && n.required() != nil:
		c = missingRequired(c, n, n.required())
	case wantsDrop:
		c.Action = Keep
	}
	u.report(c)
}

// required returns the NOT NULL field for which each row needs a value in a stored one:
// itself, or one in its structs.
func (n *node) required() *node {
	if !n.stored.Nullable {
		return n
	}
	for outer := n.parent; outer != nil; outer = outer.parent {
		if outer.stored.Type.IsRepeated() {
			return nil
		}
	}
	if !n.stored.IsRequired() {
		return nil
	}
	return n.children[slices.IndexFunc(n.stored.Type.Fields, protocol.Field.IsRequired)].required()
}

// addition reports a new field of a stored struct, and returns it unless it is left out.
func (u *union) addition(n *node) []protocol.Field {
	var action Action
	if u.creating {
		action = Apply
	}
	if u.policy.ignores(n) || !u.creating && u.policy.Action(Add) == Ignore && n.clash == nil {
		if len(n.sourceTypes) > 0 {
			u.report(added(n, n.sourceTypes[0].Type, Ignore))
		}
		return nil
	}
	at := len(u.Changes)
	fields := u.newField(n)
	if len(fields) > 0 {
		u.Changed = true
		u.report(bothNames(n, added(n, fields[0].Type, action)))
		// The addition goes before the problems inside it.
		last := u.Changes[len(u.Changes)-1]
		u.Changes = slices.Insert(u.Changes[:len(u.Changes)-1], at, last)
	}
	return fields
}

// newField returns a field that the table lacks, unless it has no type that can be stored.
func (u *union) newField(n *node) []protocol.Field {
	if n.name == "" {
		u.report(nameless(n))
		return nil
	}
	field := protocol.Optional(n.name, protocol.Of(protocol.Void))
	u.resolveField(n, &field)
	if field.Type.Kind == protocol.Void {
		return nil
	}
	return []protocol.Field{field}
}

// resolveField gives a struct's field its type and its former types.
func (u *union) resolveField(n *node, field *protocol.Field) {
	switch {
	case n.tooDeep != nil:
		u.report(tooDeep(n))
		return
	case n.clash != nil:
		u.report(clash(n))
		return
	}
	at := place{former: formerTypesOf(*field), untyped: untypedElementsOf(*field)}
	changes, warnings := len(u.Changes), len(u.Warnings)
	*field = enforce.Retype(*field, u.resolve(n, field.Type, at))
	unreported := field.Type.Kind == protocol.Void && len(u.Changes) == changes
	if unreported && (n.stored == nil || len(n.sourceTypes) > 0) {
		// One warning speaks for all that is inside the field.
		u.Warnings = append(u.Warnings[:warnings], untyped(n))
	}
	u.Changed = at.former.writeTo(field) || u.Changed
	u.Changed = at.untyped.writeTo(field) || u.Changed
}

// resolve returns a position's new type, given its stored type, which is void for a new position.
// The result is void if there is no type to store.
func (u *union) resolve(n *node, stored protocol.Type, at place) protocol.Type {
	if at.isUntypedArray(stored) {
		return u.untypedArray(n, stored, at)
	}
	lead, types := u.sameShape(n, stored)
	var result protocol.Type
	switch {
	case lead.Kind == protocol.Void:
		return stored
	case lead.IsVariant():
		result = protocol.Variant()
	case !lead.IsNested():
		result = u.primitive(n, stored, types, at)
	case stored.Kind == protocol.Struct:
		result = protocol.StructOf(u.storedFields(n)...)
	case lead.Kind == protocol.Struct:
		result = u.newStruct(n)
	default:
		result = u.collection(n, lead.Kind, at)
	}
	if n.stored != nil && stored.Kind == protocol.Void && result.Kind != protocol.Void {
		u.Changed = true
		u.report(widened(n, stored, result, n.firstTyped()))
	}
	return result
}

// sameShape decides whether a position is a struct, array, map or primitive: the table's type
// leads, else the first source's. It returns the types of that shape, and reports the others.
func (u *union) sameShape(n *node, stored protocol.Type) (lead sourceType, same []sourceType) {
	lead = sourceType{Type: stored}
	for _, s := range n.sourceTypes {
		switch {
		case s.Kind == protocol.Foreign:
			u.reportType(foreignChange(n, stored, s))
		case lead.Kind == protocol.Void:
			lead = s
			same = append(same, s)
		case s.Kind != lead.Kind && (s.IsNested() || lead.IsNested()),
			lead.IsVariant() && !s.HoldsVariant():
			u.reportType(incompatible(n, lead, s))
		default:
			same = append(same, s)
		}
	}
	return lead, same
}

// reportType reports a source's type, once even if text and other files both have it.
func (u *union) reportType(c Change) {
	for _, earlier := range slices.Backward(u.Changes) {
		if !slices.Equal(earlier.Path, c.Path) {
			break
		}
		if earlier.Kind == c.Kind && earlier.To == c.To {
			return
		}
	}
	u.report(c)
}

func (u *union) newStruct(n *node) protocol.Type {
	var fields []protocol.Field
	for _, child := range n.parts(protocol.Struct) {
		fields = append(fields, u.newField(child)...)
	}
	if len(fields) == 0 {
		return protocol.Of(protocol.Void)
	}
	return protocol.StructOf(fields...)
}

// collection resolves the parts of an array or map. A new map needs a type for both.
func (u *union) collection(n *node, kind protocol.Kind, at place) protocol.Type {
	result := protocol.Type{Kind: kind}
	changes := len(u.Changes)
	var waiting []*node
	for _, child := range n.parts(kind) {
		part := protocol.Field{Name: child.name, Nullable: child.name != "key"}
		if child.stored != nil {
			part = *child.stored
		}
		warnings := len(u.Warnings)
		part.Type = u.resolve(child, part.Type, at.enter(child.name))
		switch {
		case part.Type.Kind != protocol.Void || child.stored != nil:
		case kind == protocol.Array && len(u.Changes) == changes && child.hasOnlyStructs():
			u.Warnings = u.Warnings[:warnings] // one speaks for all that is inside the elements
			part.Type = u.newUntypedElement(child, at.enter(child.name))
		default:
			waiting = append(waiting, child)
		}
		result.Fields = append(result.Fields, part)
	}
	if len(waiting) == 0 && len(result.Fields) > 0 {
		return result
	}
	if len(waiting) < len(result.Fields) && len(u.Changes) == changes {
		// To leave the map out would lose its typed half.
		u.report(halfTyped(n, waiting[0]))
	}
	return protocol.Of(protocol.Void)
}

// primitive returns the least upper bound of a leaf's types,
// and reports those that narrow or have none.
func (u *union) primitive(n *node, stored protocol.Type, types []sourceType, at place) protocol.Type {
	bound := sourceType{Type: stored}
	var arrived []protocol.Type
	// Declared types go first: they must agree among themselves, without the leeway that text has.
	for _, text := range []bool{false, true} {
		for _, s := range types {
			if s.source.Text != text || stored.Equal(s.Type) || at.former.has(at.path, s.Type) {
				continue
			}
			if u.raise(n, &bound, s) && !text {
				arrived = append(arrived, s.Type)
				if protocol.Widens(s.Type, stored) {
					u.report(narrowed(n, stored, s))
				}
			}
		}
	}
	if bound.Equal(stored) {
		return stored
	}
	if stored.Kind != protocol.Void {
		u.Changed = true
		arrived = append(arrived, stored)
		u.Widenings = append(u.Widenings, Widening{
			Path:    n.path(),
			From:    stored,
			To:      bound.Type,
			Checked: !protocol.Widens(stored, bound.Type),
		})
		reason := enforce.Pinned(u.table, u.policy.Properties, n.path())
		u.report(pinned(n, widened(n, stored, bound.Type, bound.source), reason))
	}
	for _, t := range arrived {
		if !t.Equal(bound.Type) {
			at.former.add(at.path, t)
		}
	}
	return bound.Type
}

// raise moves a bound up until it holds a source's type, or reports that it cannot.
func (u *union) raise(n *node, bound *sourceType, s sourceType) bool {
	join := Join
	if s.source.Text {
		join = joinText
	}
	joined, ok := s.Type, true
	if bound.Kind != protocol.Void {
		joined, ok = join(bound.Type, s.Type)
	}
	if !ok {
		u.reportType(incompatible(n, *bound, s))
	} else if !joined.Equal(bound.Type) {
		*bound = sourceType{joined, s.source}
	}
	return ok
}
