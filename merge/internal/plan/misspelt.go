package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// A nameCheck refuses a name that matches no column where another nearly does. A name that merely
// matches nothing is no error, since columns come and go. So each flag has its own view of which
// near columns show a slip: those that would be harmed, and that nothing else accounts for.
type nameCheck struct {
	spec    *job.Spec
	rules   *conform.Rules
	sources *source.Set
	fields  func() []source.Field
	// table is the schema as the load found it, and union the one that it would leave.
	table, union protocol.Type
}

func (d *loadDraft) nameCheck(sources *source.Set) nameCheck {
	c := nameCheck{
		spec: d.spec, rules: d.spec.Reading.Rules, sources: sources,
		fields: sync.OnceValue(sources.Fields), union: d.Schema,
	}
	if d.Base.Exists() {
		c.table = d.Base.Snapshot.Schema()
	}
	return c
}

func (c nameCheck) all(ctx context.Context) error {
	marker := func() error { return c.marker(ctx) }
	includes := func() error { return c.includes(ctx) }
	for _, check := range []func() error{marker, includes, c.excludes, c.casts, c.renames, c.keys} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// nearest returns the eligible field that a name most likely meant, or nil.
func nearest(name string, fields []source.Field, eligible func(source.Field) bool) *source.Field {
	var near []source.Field
	var paths [][]string
	for _, f := range fields {
		if typo.Nearest(name, [][]string{f.Path}) == 0 && eligible(f) {
			near, paths = append(near, f), append(paths, f.Path)
		}
	}
	if len(near) == 0 {
		return nil
	}
	return &near[typo.Nearest(name, paths)]
}

func misspelt(flag, name string, near *source.Field, outcome, wayOut string) error {
	return fault.Usage("%s %q matches no column, but %s has %q, which would %s; correct the name, or if it is right, %s",
		flag, name, near.File.Label(), near.Path, outcome, wayOut)
}

func (c nameCheck) isStored(f source.Field) bool {
	if reshape.Follow(c.table, f.Path) != nil {
		return true
	}
	// The load may have renamed it, or a struct around it.
	isIt := func(path []string) bool { return reshape.Follow(c.union, path).Is(f.Path) }
	return slices.ContainsFunc(c.table.Paths(), isIt)
}

func (c nameCheck) isLoaded(f source.Field) bool {
	return !f.Excluded && (reshape.Follow(c.union, f.Path) != nil || c.sources.RescuesField(f.Path))
}

// isAmong reports whether one of the names is the field's own.
func (c nameCheck) isAmong(f source.Field, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return reshape.Find(c.union, name).Is(f.Path) })
}

// wanted returns the names by which the job asks for a column.
func (c nameCheck) wanted() []string {
	names := slices.Concat(c.spec.Include, c.spec.Key, c.spec.PartitionBy, c.spec.OrderBy)
	names = slices.AppendSeq(names, maps.Keys(c.spec.Cast))
	return slices.AppendSeq(names, maps.Values(c.spec.Rename))
}

// vouchFor says how a job loads a near column beside a name that is right.
func (c nameCheck) vouchFor(f *source.Field) string {
	if t := reshape.At(c.union, reshape.Follow(c.union, f.Path)).Type; !t.IsNested() && t.Kind != protocol.Void {
		return "name that column too, with " + fault.TypeFlag("--cast", reshape.Spell(c.union, f.Path), t.String())
	}
	return "leave it out of this run"
}

// excludes looks for a column that would leak into the table.
func (c nameCheck) excludes() error {
	for _, name := range c.spec.Exclude {
		if c.rules.HasMatched("--exclude", name) {
			continue
		}
		if path := c.opaqueStart(name); path != nil {
			return fault.Usage("--exclude %q matches no column, and %q would be loaded whole, since its keys are values; "+
				"leave it all out with %s, or drop the name", name, path, fault.Flag("--exclude", path.String()))
		}
		if reshape.Find(c.table, name) != nil { // the table vouches for the name
			continue
		}
		near := nearest(name, c.fields(), func(f source.Field) bool {
			return c.isLoaded(f) && !c.isAmong(f, c.wanted()) && !c.spec.Reading.Derive.Derives(f.Path[0])
		})
		if near != nil {
			return misspelt("--exclude", name, near, "be loaded", c.vouchFor(near))
		}
	}
	return nil
}

// opaqueStart returns the loaded variant, or map of plain values, that a name tries to look into.
func (c nameCheck) opaqueStart(name string) reshape.Path {
	dot := strings.LastIndex(name, ".")
	if dot < 0 {
		return nil
	}
	path := reshape.Find(c.union, name[:dot])
	t := reshape.At(c.union, path).Type
	opaque := t.IsVariant() || t.Kind == protocol.Map && !t.Fields[1].Type.IsNested()
	if opaque && slices.ContainsFunc(c.fields(), func(f source.Field) bool { return f.Path.Is(path) && !f.Excluded }) {
		return path
	}
	return nil
}

// includes looks for a column whose values would be lost.
func (c nameCheck) includes(ctx context.Context) error {
	unknown := func(name string) bool {
		return !c.rules.HasMatched("--include", name) && reshape.Find(c.table, name) == nil
	}
	if !slices.ContainsFunc(c.spec.Include, unknown) {
		return nil
	}
	fields := slices.Concat(c.fields(), c.sources.SkippedFields(ctx))
	for _, name := range c.spec.Include {
		if !unknown(name) {
			continue
		}
		if near := nearest(name, fields, func(f source.Field) bool { return !f.Included && !f.Excluded }); near != nil {
			return misspelt("--include", name, near, "be left out", "add "+fault.Flag("--exclude", near.Path.String()))
		}
	}
	return nil
}

// casts looks for a column that would get, or keep, the wrong type.
func (c nameCheck) casts() error {
	names := slices.Sorted(maps.Keys(c.spec.Cast))
	for _, name := range names {
		if c.rules.HasMatched("--cast", name) || reshape.Find(c.table, name) != nil {
			continue
		}
		// A column that waits for its cast may have no type that the union takes.
		near := nearest(name, c.fields(), func(f source.Field) bool {
			return !f.Excluded && (f.Included || len(c.spec.Include) == 0) && !c.isAmong(f, names)
		})
		switch {
		case near == nil:
		case c.isLoaded(*near):
			return misspelt("--cast", name, near, "not be cast", c.vouchFor(near))
		default:
			return misspelt("--cast", name, near, "not be cast", "add "+fault.Flag("--exclude", near.Path.String()))
		}
	}
	return nil
}

// marker looks for a column whose rows were meant to delete, and would be stored.
func (c nameCheck) marker(ctx context.Context) error {
	if c.spec.DeleteWhen == nil || c.spec.Reading.Allowed != nil || c.sources.HasMarker() {
		return nil
	}
	name, fields := c.spec.DeleteWhen.Column, c.fields()
	if len(c.spec.Include) > 0 {
		fields = slices.Concat(fields, c.sources.SkippedFields(ctx))
	}
	if path := reshape.Find(c.union, name); len(path) > 1 {
		return fault.Usage("--delete-when %q names a nested field, and needs a top-level column; "+
			"write it as one in the source", name)
	}
	if reshape.Find(c.table, name) != nil {
		return nil
	}
	// Many batches lack their marker, and a name as short as op is near too many of a table's columns.
	isShort := len(name) <= 2
	near := nearest(name, fields, func(f source.Field) bool {
		return !f.Excluded && !c.isAmong(f, c.wanted()) && (!isShort || !c.isStored(f))
	})
	if near == nil {
		return nil
	}
	wayOut := "add " + fault.Flag("--exclude", near.Path.String())
	if c.isLoaded(*near) {
		wayOut += ", or " + c.vouchFor(near)
	}
	return misspelt("--delete-when", name, near, "delete nothing", wayOut)
}

// keys only gives a better message, since a load without its key is rejected anyway.
func (c nameCheck) keys() error {
	for i, name := range slices.Concat(c.spec.OrderBy, c.spec.Key) {
		if reshape.Find(c.union, name) != nil || c.isInSources(name) {
			continue
		}
		flag := "--key"
		if i < len(c.spec.OrderBy) {
			flag = "--order-by"
		}
		paths := c.union.Paths()
		if at := typo.Nearest(name, paths); at >= 0 {
			near := reshape.Spell(c.union, paths[at])
			return fault.Usage("%s %q matches no column, but %q nearly does; pass %s, or add the column to the sources",
				flag, name, near, fault.Flag(flag, near))
		}
	}
	return nil
}

// isInSources reports whether a source has a field under this very name, whatever the table calls it.
func (c nameCheck) isInSources(name string) bool {
	placed := reshape.Place(c.union, name)
	return slices.ContainsFunc(c.fields(), func(f source.Field) bool {
		own := f.Path.Parent().Child(f.Spelled)
		return own.Is(placed) || strings.EqualFold(own.String(), name)
	})
}

func (c nameCheck) renames() error {
	for _, old := range slices.Sorted(maps.Keys(c.spec.Rename)) {
		r, err := reshape.FindRenaming(c.union, old, c.spec.Rename[old])
		if err != nil {
			return err
		}
		check := c.oldName
		if reshape.Find(c.table, old) != nil {
			check = c.newName
		}
		if err := check(old, r); err != nil {
			return err
		}
	}
	return nil
}

// oldName looks for a column that would keep its name, and so be split in two.
func (c nameCheck) oldName(old string, r reshape.Renaming) error {
	if c.isInSources(old) || reshape.HasName(slices.Collect(maps.Values(c.spec.Rename)), old) {
		return nil
	}
	brought := func(path reshape.Path) bool {
		return slices.ContainsFunc(c.fields(), func(f source.Field) bool { return f.Path.Is(path) })
	}
	stored := func(path reshape.Path) bool { return path != nil && reshape.Follow(c.table, path) != nil }
	renamed := slices.Collect(maps.Keys(c.spec.Rename))
	// Two columns that stand side by side, in the table or in the sources, are not one.
	paths := slices.DeleteFunc(c.union.Paths(), func(path []string) bool {
		return typo.Nearest(old, [][]string{path}) < 0 ||
			slices.ContainsFunc(renamed, func(name string) bool { return reshape.Find(c.union, name).Is(path) }) ||
			r.Field.Is(path) || stored(r.Field) && stored(path) || brought(r.Field) && brought(path)
	})
	at := typo.Nearest(old, paths)
	if at < 0 {
		return nil
	}
	return fault.Usage("--rename %q: %q matches no column, but %q nearly does; correct the name, or if it is right, %s",
		old+"="+c.spec.Rename[old], old, reshape.Path(paths[at]), "leave the renaming out until a source has it")
}

// newName looks for a new column that the renamed one was meant to become.
func (c nameCheck) newName(old string, r reshape.Renaming) error {
	happened := reshape.Follow(c.table, r.Parent.Child(r.New)) != nil
	if happened || slices.ContainsFunc(c.fields(), func(f source.Field) bool { return f.Path.Is(r.Field) }) {
		return nil
	}
	near := nearest(r.New, c.fields(), func(f source.Field) bool {
		return f.Path.Parent().Is(r.Parent) && c.isLoaded(f) && !c.isStored(f)
	})
	if near == nil {
		return nil
	}
	wayOut := "rename it first with alter " + fault.Flag("--rename", old+"="+r.New)
	return misspelt(fmt.Sprintf("--rename %q:", old+"="+c.spec.Rename[old]), r.New, near, "be added beside it", wayOut)
}
