package merge

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// findKeys finds the leaves of --key and --order-by, and rejects the sources that lack one.
func (a *attempt) findKeys(sources []evolve.Source) error {
	a.orderBy = -1
	for _, name := range a.Key {
		leaf, err := a.findRequired("--key", name, sources)
		if err != nil {
			return err
		}
		a.keys = append(a.keys, leaf)
	}
	var err error
	if a.OrderBy != "" {
		a.orderBy, err = a.findRequired("--order-by", a.OrderBy, sources)
	}
	return err
}

func (a *attempt) findRequired(flag, name string, sources []evolve.Source) (int, error) {
	leaves := column.Leaves(a.schema)
	if path := reshape.Find(a.schema, name); path != nil && findLeaf(leaves, name) < 0 {
		name = path.String() // a former name
	}
	leaf := findLeaf(leaves, name)
	if at := a.schema.Index(name); at >= 0 && a.schema.Fields[at].Type.IsNested() || leaf >= 0 && leaves[leaf].MaxRep > 0 {
		return 0, fault.Usage("%s %q must name a primitive column, outside arrays and maps", flag, name)
	}
	missing := Change{
		Kind: KindMissing, Column: name, Action: ActionReject,
		Reason: flag + " needs this column in every source", Remedy: "check the name, or add the column to the source",
	}
	lacking := slices.IndexFunc(sources, func(s evolve.Source) bool { return !s.NoRows && (leaf < 0 || !hasPath(s.Schema, leaves[leaf].Path)) })
	switch {
	case lacking >= 0:
		missing.Source = sources[lacking].Name
	case leaf >= 0:
		return leaf, nil
	}
	if leaf >= 0 {
		missing.Column, missing.From = leaves[leaf].Name(), leaves[leaf].Type.String()
	} else if normal := source.NormalName(name); a.NormalizeNames && findLeaf(leaves, normal) >= 0 {
		missing.Remedy = "under --normalize-names it is called so: " + fault.Flag(flag, normal)
	} else if slices.ContainsFunc(sources, func(s evolve.Source) bool { return s.Schema.Index(name) >= 0 }) {
		missing.Reason, missing.Remedy = flag+" needs this column in the table, and it is not being added", "give it a type with --cast, or let it be added"
	}
	a.report.Changes = append(slices.DeleteFunc(a.report.Changes, func(c Change) bool { return c.Kind == KindMissing && c.Column == missing.Column }), missing)
	return leaf, nil
}

// findLeaf takes a name whole, since it may hold dots, and else as a path.
func findLeaf(leaves []column.Leaf, name string) int {
	named := func(l column.Leaf) bool { return protocol.FoldName(l.Name()) == protocol.FoldName(name) }
	if whole := slices.IndexFunc(leaves, func(l column.Leaf) bool { return len(l.Path) == 1 && named(l) }); whole >= 0 {
		return whole
	}
	return slices.IndexFunc(leaves, named)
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
