package plan

import (
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// Rename applies renamings, and returns the old names of those for which the table has neither name.
// One may wait for another, as in a=b with b=c. With once, one that has happened is not repeated after it was undone.
func (d *Draft) Rename(renames map[string]string, once bool) (unmatched []string, err error) {
	waiting := slices.Sorted(maps.Keys(renames))
	for {
		var refused change.List
		var again []string
		unmatched = nil
		for _, old := range waiting {
			r, err := reshape.FindRenaming(d.Schema, old, renames[old])
			if err != nil {
				return nil, err
			}
			if r.Field == nil {
				again, unmatched = append(again, old), append(unmatched, old)
				continue
			}
			switch c := d.renameOne(r, once); c.Action {
			case evolve.Reject:
				again, refused = append(again, old), append(refused, c)
			case evolve.Apply:
				d.Changes = append(d.Changes, c)
			}
		}
		if len(again) == len(waiting) {
			d.Changes = append(d.Changes, refused...)
			return unmatched, nil
		}
		waiting = again
	}
}

// renameOne returns a change without an action if the field has its name already.
func (d *Draft) renameOne(r reshape.Renaming, once bool) change.Change {
	switch {
	case once && r.HasHappened(d.Schema):
		return change.Change{}
	case r.IsAlias(d.Schema):
		d.Schema = reshape.WithAlias(d.Schema, r.Field, r.Old)
		return change.Change{}
	}
	c := change.Change{Kind: change.Rename, Action: evolve.Apply, From: r.Field.Name(), To: r.New}
	c = c.At(d.Schema, r.Parent.Child(r.New))
	return c.Unless(d.Table().Rename(r.Field, r.New))
}

// withNewRenames returns a union in which each new column that is renamed has its new name, and takes the old one too.
func (d *loadDraft) withNewRenames(union protocol.Type) (_ protocol.Type, matched bool) {
	t := reshape.Table{Schema: &union, Partitions: new([]string), Properties: new(protocol.Properties)}
	for _, old := range d.newRenames {
		r, err := reshape.FindRenaming(union, old, d.spec.Rename[old])
		if err == nil && r.Field == nil && d.isRenamedInput(r) {
			union = reshape.With(union, nil, protocol.Optional(r.New, protocol.Of(protocol.Void)))
			r.Field = reshape.Path{r.New}
		}
		if err != nil || r.Field == nil {
			continue
		}
		matched = true
		if !r.IsAlias(union) && t.Rename(r.Field, r.New) != nil {
			_ = t.Drop(r.Field) // the files bring both names, which are one column
		}
		if path := reshape.Follow(union, r.Parent.Child(r.New)); path != nil {
			union = reshape.WithAlias(union, path, r.Old)
		}
	}
	return union, matched
}

// isRenamedInput reports whether an expression reads the column, which the job may leave out of the union.
func (d *loadDraft) isRenamedInput(r reshape.Renaming) bool {
	return len(r.Parent) == 0 && slices.ContainsFunc([]string{r.Old, r.New}, d.spec.Reading.Derive.Reads)
}

// bringsRenamedInput reports whether a file has such a column, under either name.
func (d *loadDraft) bringsRenamedInput(sources *source.Set) bool {
	return slices.ContainsFunc(d.newRenames, func(old string) bool {
		r, err := reshape.FindRenaming(d.Schema, old, d.spec.Rename[old])
		hasIt := func(columns protocol.Type) bool { return columns.Index(r.Old) >= 0 || columns.Index(r.New) >= 0 }
		return err == nil && d.isRenamedInput(r) && sources.FileWith(hasIt) != nil
	})
}

// keepOldNames lets the columns that a load both adds and renames take their old names in later loads too.
func (d *loadDraft) keepOldNames() {
	for _, old := range d.newRenames {
		renamed, marker := d.spec.Rename[old], d.spec.DeleteWhen
		r, err := reshape.FindRenaming(d.Schema, old, renamed)
		switch {
		case marker != nil && r.Field == nil && reshape.HasName([]string{old, renamed}, marker.Column):
		case err == nil && r.Field == nil && d.isRenamedInput(r):
		case err != nil || r.Field == nil:
			d.Log.Warn("--rename %q matches no column of the table or of any source", old+"="+renamed)
		case r.IsAlias(d.Schema):
			d.Schema = reshape.WithAlias(d.Schema, r.Field, r.Old)
		default:
			c := change.Change{
				Kind: change.Rename, Action: evolve.Reject, From: r.Old, To: r.New,
				Reason: "a source has both names", Remedy: "leave one out with --exclude, or leave out the --rename",
			}
			d.Changes = append(d.Changes, c.At(d.Schema, r.Parent.Child(r.New)))
		}
	}
}
