package plan

import (
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// findKeys finds the leaves of --key and --order-by, and rejects the sources that lack one.
func (d *loadDraft) findKeys(sources []evolve.Source) (err error) {
	if d.Load.Keys, err = d.findAll("--key", d.spec.Key, sources); err != nil {
		return err
	}
	d.Load.OrderBy, err = d.findAll("--order-by", d.spec.OrderBy, sources)
	return err
}

// addUntypedKeys lets a truncate, which has only its order, create the table that remembers it.
// The key is void until the first row gives it a type.
func (d *loadDraft) addUntypedKeys() {
	named := slices.Concat(d.spec.Key, d.spec.OrderBy)
	isOther := func(f protocol.Field) bool { return !reshape.HasName(named, f.Name) }
	mayTruncate := len(d.spec.Reading.Marker.Truncates) > 0
	if d.Base.Exists() || !mayTruncate || slices.ContainsFunc(d.Schema.Fields, isOther) {
		return
	}
	void := protocol.Of(protocol.Void)
	for _, name := range slices.Backward(d.spec.Key) {
		if d.Schema.Index(name) < 0 {
			d.Schema.Fields = slices.Insert(slices.Clone(d.Schema.Fields), 0, protocol.Optional(name, void))
			added := change.Change{Kind: change.Add, Action: evolve.Apply, NewType: void, To: void.String()}
			d.Changes = append(d.Changes, added.At(d.Schema, reshape.Path{name}))
		}
	}
}

func (d *loadDraft) findAll(flag string, names []string, sources []evolve.Source) (leaves []int, _ error) {
	for _, name := range names {
		leaf, err := d.findRequired(flag, name, sources)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, leaf)
	}
	return leaves, nil
}

// findRequired returns the leaf of a column that every source must have, or -1.
func (d *loadDraft) findRequired(flag, name string, sources []evolve.Source) (int, error) {
	missing := change.Change{
		Kind: change.Missing, Action: evolve.Reject, Column: name,
		Reason: flag + " needs this column in every source", Remedy: "check the name, or add the column to the source",
	}
	path := reshape.Find(d.Schema, name)
	if path == nil {
		missing.Source = firstWithRows(sources, func(protocol.Type) bool { return true })
		if slices.ContainsFunc(sources, func(s evolve.Source) bool { return s.Schema.Index(name) >= 0 }) {
			missing.Reason = flag + " needs this column in the table, and it is not being added"
			missing.Remedy = "give it a type with --cast, or let it be added"
			if d.Table().WasDropped()(reshape.Path{name}) {
				missing.Remedy = "restore the version before it was dropped, " +
					"or bring it back empty with alter --add"
			}
		}
		d.Changes = append(d.Changes, missing)
		return -1, nil
	}
	index, _ := reshape.Leaves(d.Schema, path)
	leaf := column.Leaves(d.Schema)[index]
	if reshape.At(d.Schema, path).Type.IsNested() || leaf.MaxRep > 0 {
		return 0, fault.Usage("%s %q must name a primitive column, outside arrays and maps", flag, name)
	}
	if collation := reshape.At(d.Schema, path).Collation(); collation != "" {
		return 0, fault.Usage("%s %q has the collation %s, and lakemerge compares strings only by their bytes; "+
			"append to another table, and merge from there with the engine that made this one", flag, name, collation)
	}
	missing.Source = firstWithRows(sources, func(schema protocol.Type) bool { return !hasPath(schema, leaf.Path) })
	if missing.Source != "" {
		missing.From = leaf.Type.String()
		d.Changes = d.Changes.Without(func(c change.Change) bool { return c.Is(change.Missing) && c.IsAt(path) })
		d.Changes = append(d.Changes, missing.At(d.Schema, path))
	}
	return index, nil
}

// firstWithRows returns the name of the first source that has rows and whose schema matches, or "".
func firstWithRows(sources []evolve.Source, matches func(protocol.Type) bool) string {
	for _, s := range sources {
		if !s.NoRows && matches(s.Schema) {
			return s.Name
		}
	}
	return ""
}

func hasPath(t protocol.Type, path []protocol.Field) bool {
	for _, step := range path {
		at := t.Index(step.Name)
		if at < 0 {
			return t.Kind == protocol.Void
		}
		t = t.Fields[at].Type
	}
	return true
}
