// Package evolve decides what a batch of sources does to a table's schema: the union,
// each difference, and the policy's answer to it. Its functions are pure and do no I/O.
package evolve

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A Source is one file's schema, after casts and exclusions.
type Source struct {
	Name   string
	Schema protocol.Type
	// Text marks a source whose types were inferred from values.
	// They never narrow, and are not remembered.
	Text bool
	// NoRows marks a source that is known to be empty, and so misses no column.
	NoRows bool
}

// A Change is one difference between the table and what sources or a person ask of it.
type Change struct {
	Kind   Kind
	Action Action
	// ByPolicy says that the action is the policy's choice, which a person's decision may overrule.
	ByPolicy bool
	// Path leads to the field. It is nil for a change to the whole table, and for a column that is nowhere.
	Path reshape.Path
	// OldType and NewType are set where a field is added or gets another type.
	OldType, NewType protocol.Type
	// Source is the first file that shows the difference.
	Source string

	// The rest is for people, and documented at merge.Change. Column is spelled as in flags.
	Column, From, To string
	Reason, Remedy   string
}

// At returns the change as one to a field of a schema.
func (c Change) At(schema protocol.Type, path reshape.Path) Change {
	c.Path, c.Column = path, reshape.Spell(schema, path)
	return c
}

// IsAt reports whether the change is to this very field.
func (c Change) IsAt(path reshape.Path) bool { return slices.Equal(c.Path, path) }

// FieldIn returns the change's field in a schema, under whichever name it has there, or nil.
func (c Change) FieldIn(schema protocol.Type) reshape.Path {
	return reshape.Find(schema, c.Path.Quoted())
}

// Is reports whether the change is of one of the kinds.
func (c Change) Is(kinds ...Kind) bool { return slices.Contains(kinds, c.Kind) }

// Unless rejects the change if the table refuses it.
func (c Change) Unless(refusal *reshape.Refusal) Change {
	if refusal != nil {
		c.Action, c.Reason, c.Remedy = Reject, refusal.Reason, refusal.Remedy
	}
	return c
}

// A Widening says that a leaf's stored values take a new type.
// A void column that gets a type has none, because it stores nothing. From is void for an array
// that has only been empty, or for its elements, and To may then be nested.
type Widening struct {
	// Path is in the table's spelling, with "element", "key" and "value" inside arrays and maps.
	Path     []string
	From, To protocol.Type
	// Checked marks a step outside the lattice, which needs a rewrite that checks every value.
	Checked bool
}

// A Decision is the outcome of Unite.
type Decision struct {
	// Schema is the union, with held and rejected additions and widenings: store it only if there
	// are none. It has no fields if there is no table and no source has a typed column or a row.
	Schema protocol.Type
	// Changed says that Schema differs from the table's, if only in metadata.
	Changed bool
	// Changes and Widenings are in the order of the schema.
	Changes   []Change
	Widenings []Widening
	Warnings  []string
	// Renamings are the warnings about new columns that may be stored ones under another name.
	Renamings []string
	// Drops lists the fields that the policy drops. Schema still has them.
	Drops [][]string
}

// Rejected reports whether any change is rejected.
func (d Decision) Rejected() bool { return d.takes(Reject) }

// Held reports whether any change waits for a person. A rejection goes before it.
func (d Decision) Held() bool { return d.takes(Hold) }

func (d Decision) takes(action Action) bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Action == action })
}

// Unite returns the union of a table's schema, which is an empty struct for a new table, and those
// of the sources. The order of the sources decides the order and spelling of new fields, but no
// type. The arguments are not changed.
func Unite(table protocol.Type, sources []Source, policy Policy) Decision {
	u := union{table: table, policy: policy, creating: len(table.Fields) == 0}
	root := buildTree(table, sources)
	u.Schema = protocol.StructOf(u.storedFields(root)...)
	if len(u.Schema.Fields) == 0 && !u.Rejected() {
		if i := slices.IndexFunc(sources, func(s Source) bool { return !s.NoRows }); i >= 0 {
			u.Changes = append(u.Changes, noColumns(&sources[i]))
		}
	}
	u.suggestRenames(root)
	return u.Decision
}
