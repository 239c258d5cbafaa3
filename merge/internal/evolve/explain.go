package evolve

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

func added(n *node, t protocol.Type, action Action) Change {
	source := cmp.Or(n.firstTyped(), n.first)
	return Change{
		Kind: Add, Path: n.path(), Column: n.column(), Source: source.Name,
		To: t.String(), NewType: t, Action: action,
		Reason: "the table has no such column, and the policy does not add one",
		Remedy: "add it with --on add=apply, or leave it out with " + exclude(n) +
			" or --on add=ignore",
	}
}

// bothNames rejects an addition under the former name of a renamed field.
// A source keeps that name only if it has the present one too.
func bothNames(n *node, c Change) Change {
	if renamed := n.parent.renamedTo[protocol.FoldName(n.name)]; renamed != "" {
		c.Action = Reject
		c.Reason = fmt.Sprintf("the column was renamed to %s, and the source has both names",
			column.Printable(renamed))
		c.Remedy = "correct the source; or load this file alone with " + exclude(n) +
			", which discards what it has under that name; " +
			"or make that a column of its own with alter " + fault.TypeFlag("--add", n.column(), c.To)
	}
	return c
}

func widened(n *node, from, to protocol.Type, source *Source) Change {
	remedy := "widen it with --on widen=apply"
	if from.Kind != protocol.Void {
		remedy += ", or keep its type with " + cast(n, from) + ", which checks every value"
	}
	return Change{
		Kind: Widen, Path: n.path(), Column: n.column(), Source: source.Name,
		From: from.String(), To: to.String(), OldType: from, NewType: to,
		Reason: "the column needs a wider type, and the policy does not widen one",
		Remedy: remedy,
	}
}

// firstTyped describes the first type for an array that has only been empty, or for its elements.
func firstTyped(n *node, t protocol.Type) Change {
	c := widened(n, protocol.Of(protocol.Void), t, cmp.Or(n.firstTyped(), n.first))
	c.From = n.stored.Type.String()
	return c
}

// pinned rejects a widening whatever the policy says, if there is a reason to keep the type.
func pinned(n *node, c Change, reason string) Change {
	if reason != "" {
		c.Action = Reject
		c.Reason = "the column needs a wider type, but must keep its own: " + reason
		c.Remedy = "keep its type with " + cast(n, n.stored.Type) +
			", which checks every value, or drop that rule from the table"
	}
	return c
}

func narrowed(n *node, stored protocol.Type, s sourceType) Change {
	return Change{
		Kind: Narrow, Path: n.path(), Column: n.column(), Source: s.source.Name,
		From: stored.String(), To: s.String(),
		Reason: fmt.Sprintf("%s is narrower than the table's %s, and the column never had that type",
			s.Type, stored),
		Remedy: fmt.Sprintf("load it as %s with --on narrow=upcast, or with %s for this column alone",
			stored, cast(n, stored)),
	}
}

func missing(n *node) Change {
	return Change{
		Kind: Missing, Path: n.path(), Column: n.column(), Source: n.lacking.Name,
		From:   n.stored.Type.String(),
		Reason: "the source lacks this column, and the policy does not allow that",
		Remedy: "supply the column, or load without it with --on missing=keep",
	}
}

// missingRequired rejects the lack of a field that is NOT NULL, or has such a field in it.
func missingRequired(c Change, n, required *node) Change {
	c.Action = Reject
	c.Reason = "the source lacks this column, which is NOT NULL"
	if required != n {
		c.Reason = "the source lacks this column, whose field " +
			column.Printable(required.column()) + " is NOT NULL"
	}
	c.Remedy = "supply the column, or allow nulls with alter " +
		fault.Flag("--drop-not-null", required.column())
	return c
}

// incompatible describes a source's type that has no bound with the type so far,
// which is the table's or an earlier source's.
func incompatible(n *node, bound, s sourceType) Change {
	origin := "the table's " + column.Printable(bound.String())
	if bound.source != nil {
		origin = fmt.Sprintf("the %s that %s needs",
			column.Printable(bound.String()), column.Printable(bound.source.Name))
	}
	return Change{
		Kind: Incompatible, Path: n.path(), Column: n.column(), Source: s.source.Name,
		From: bound.String(), To: s.String(),
		Reason: fmt.Sprintf("no type holds both %s and %s", column.Printable(s.String()), origin),
		Remedy: incompatibleRemedy(n, bound.Type, s.Type),
	}
}

func incompatibleRemedy(n *node, bound, t protocol.Type) string {
	leaveOut := ", or leave it out with " + exclude(n)
	remedy := "correct the source" + leaveOut
	zoned := bound.Kind == protocol.Timestamp || t.Kind == protocol.Timestamp
	switch {
	case bound.IsNested() || t.IsNested() || bound.Kind == protocol.Foreign:
		if n.stored != nil && n.within == protocol.Struct {
			remedy += "; " + Replacing(n.parent.stored.Type, n.column(), n.name, t)
		}
	case bound.Kind == protocol.Timestamp && t.Kind == protocol.TimestampNtz:
		remedy = "name the zone of its wall-clock times with --timezone ZONE"
	case zoned && bound.Kind.IsTemporal() && t.Kind.IsTemporal():
		remedy = "convert it with " + cast(n, bound) + " --timezone ZONE"
		if n.stored != nil && bound.Kind == protocol.Date {
			remedy += "; if it has times of day, change the table with alter " +
				fault.TypeFlag("--set-type", n.column(), t.String()) + " --timezone ZONE"
		}
	case n.stored == nil && t.Kind == protocol.String:
		remedy = "make the new column text with " + cast(n, t) + leaveOut
	case convertible(bound, t):
		remedy = "convert it with " + cast(n, bound) + ", which checks every value" + leaveOut
		if n.stored != nil {
			remedy += "; if the source is right, change the table with alter " +
				fault.TypeFlag("--set-type", n.column(), t.String())
		}
	}
	return remedy
}

// Replacing says how a field gets a type that its stored values cannot take.
// A bare renaming would lead later files to the old field.
func Replacing(parent protocol.Type, path, name string, t protocol.Type) string {
	find, free := reshape.ByAnyName(parent), name+"_old"
	for n := 2; find(protocol.Field{Name: free}) >= 0; n++ {
		free = fmt.Sprintf("%s_old%d", name, n)
	}
	typeName := t.String()
	if conform.CheckStorable("--add", path, t) != nil {
		typeName = "TYPE"
	}
	return fmt.Sprintf("to start the column anew and keep its values beside it, run alter %s %s",
		fault.Flag("--rename", path+"="+free), fault.TypeFlag("--add", path, typeName))
}

// convertible reports whether a cast between two different primitive types is worth suggesting.
func convertible(a, b protocol.Type) bool {
	if a.Kind == protocol.String || b.Kind == protocol.String {
		return true
	}
	hasBinary := a.Kind == protocol.Binary || b.Kind == protocol.Binary
	return !hasBinary && a.Kind.IsTemporal() == b.Kind.IsTemporal()
}

// unstorable describes a column that no policy can let in.
func unstorable(n *node, source *Source, reason, remedy string) Change {
	return Change{
		Kind: Incompatible, Path: n.path(), Column: n.column(), Source: source.Name,
		Action: Reject, Reason: reason, Remedy: remedy,
	}
}

func foreignChange(n *node, stored protocol.Type, s sourceType) Change {
	target := protocol.Of(protocol.String)
	if stored.Kind.IsNumeric() {
		target = stored
	}
	c := unstorable(n, s.source, "Delta has no type for "+column.Printable(s.String()),
		"convert it with "+cast(n, target)+", or leave it out with "+exclude(n))
	if s.Name == foreign.Union { // no cast could keep its values
		c.Remedy = "write its members as columns of their own, or leave it out with " + exclude(n)
	}
	c.To = s.String()
	if stored.Kind != protocol.Void {
		c.From = stored.String()
	}
	return c
}

func clash(n *node) Change {
	return unstorable(n, n.clash,
		fmt.Sprintf("the source has both %q and %q, which are one name to Delta",
			n.spellings[0], n.spellings[1]),
		"rename one where the file is written, or leave both out with "+exclude(n))
}

func nameless(n *node) Change {
	return unstorable(n, n.first, "a field has no name",
		"name it where the file is written, or choose the columns to load with --include")
}

func tooDeep(n *node) Change {
	return unstorable(n, n.tooDeep,
		fmt.Sprintf("it nests more than %d levels deep", column.MaxNesting),
		"flatten it where the file is written, or leave it out with "+exclude(n))
}

func halfTyped(n, part *node) Change {
	remedy := "leave it out with " + exclude(n)
	if len(part.sourceTypes) == 0 {
		remedy = "give it one with " + cast(part, protocol.Of(protocol.String)) + ", or " + remedy
	}
	return unstorable(n, n.firstTyped(), "the map's "+part.name+" has no type", remedy)
}

func noColumns(source *Source) Change {
	return Change{
		Kind: Incompatible, Action: Reject, Source: source.Name,
		Reason: "no column has a type, and a table needs at least one",
		Remedy: "give a column a type with --cast COL=TYPE, " +
			"or load a file that has typed columns first",
	}
}

func untyped(n *node) string {
	warning := fmt.Sprintf(
		"column %s in %s has no type yet, and is left out until a source brings one",
		column.Printable(n.column()), column.Printable(n.first.Name))
	if len(n.sourceTypes) > 0 {
		warning += "; its empty values are not kept"
	}
	return warning
}

func untypedElement(n *node) string {
	lists := "empty lists"
	if len(n.sourceTypes) > 0 {
		lists = "lists of objects without a value, which read as null"
	}
	return fmt.Sprintf("column %s in %s has only %s, so its elements are string until a source brings one; "+
		"another type then rewrites the files that have the column, which %s avoids",
		column.Printable(n.parent.column()), column.Printable(n.first.Name), lists,
		fault.TypeFlag("--cast", n.inRules(), "TYPE"))
}

// exclude spells the flags that load a source without a field.
func exclude(n *node) string {
	name := n.inRules()
	if strings.Contains(name, "*") { // outside backquotes it is a wildcard
		name = n.path().Quoted()
	}
	if n.expected {
		return fault.Flag("--exclude", name) + " --on missing=keep"
	}
	return fault.Flag("--exclude", name)
}

func cast(n *node, t protocol.Type) string { return fault.TypeFlag("--cast", n.inRules(), t.String()) }
