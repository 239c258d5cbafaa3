package ddl

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A sparkAlter collects the statements of one change.
type sparkAlter struct {
	spark
	change
	table   string
	lengths []enforce.Length

	list                   []string
	renamesOrDrops, widens bool
}

func (a *sparkAlter) alter(format string, args ...any) {
	a.list = append(a.list, "ALTER TABLE "+a.table+" "+fmt.Sprintf(format, args...))
}

func (a *sparkAlter) path(p reshape.Path) string { return join(p, a.quote) }

func (a *sparkAlter) lengthsAt(p reshape.Path) []enforce.Length {
	first, end := reshape.Leaves(a.after, p)
	return a.lengths[first:end]
}

func (a *sparkAlter) statements() []string {
	if a.deletesAllRows() {
		return []string{"CREATE OR REPLACE" + a.create(a.table, a.change)[len("CREATE"):]}
	}
	oldChecks, newChecks := a.notNullChecks(a.before, nil), a.notNullChecks(a.after, nil)
	for _, r := range oldChecks {
		if !slices.Contains(newChecks, r) {
			a.alter("DROP CONSTRAINT IF EXISTS %s", r.name)
		}
	}
	a.alterStruct(nil, a.before, a.after)
	var copied reshape.Path
	for _, d := range a.differences {
		if needsCopy(d) && (copied == nil || !d.Path.Within(copied)) {
			copied = a.outsideCollections(d.Path)
			a.copyAs(copied)
		}
	}
	a.backfill()
	for _, d := range a.differences {
		a.alterField(d)
	}
	for _, r := range newChecks {
		if !slices.Contains(oldChecks, r) {
			a.alter("ADD CONSTRAINT %s CHECK (%s)", r.name, r.condition)
		}
	}
	return append(a.features(), a.list...)
}

// A notNullCheck is the constraint that stands for NOT NULL, which Spark cannot give to a field
// that exists. It must go while its field changes, and so it differs whenever that does.
type notNullCheck struct{ name, condition, field string }

func (a *sparkAlter) notNullChecks(schema protocol.Type, parent reshape.Path) (found []notNullCheck) {
	for _, field := range reshape.At(schema, parent).Type.Fields {
		path := parent.Child(field.Name)
		if !field.Nullable {
			first, end := reshape.Leaves(schema, path)
			lengths := enforce.Lengths(schema)[first:end]
			r := notNullCheck{
				name:      fmt.Sprintf("not_null_%08x", crc32.ChecksumIEEE([]byte(a.path(path)))),
				condition: a.path(path) + " IS NOT NULL",
				field:     fmt.Sprint(field.PhysicalName(), reshape.FormerNames(field), field.Type, lengths),
			}
			if len(parent) > 0 {
				r.condition += " OR " + a.path(parent) + " IS NULL"
			}
			found = append(found, r)
		}
		if reshape.IsStruct(field.Type) {
			found = append(found, a.notNullChecks(schema, path)...)
		}
	}
	return found
}

// backfill fills the nulls of the fields that an UPDATE can reach.
func (a *sparkAlter) backfill() {
	var paths []reshape.Path
	for name := range a.Backfill {
		path := reshape.Find(a.after, name)
		if path != nil && reshape.Spell(a.after, path) == name && len(a.outsideCollections(path)) == len(path) {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, slices.Compare)
	for _, path := range paths {
		value := a.literal(reshape.At(a.after, path).Type, a.Backfill[reshape.Spell(a.after, path)])
		update := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", a.table, a.path(path), value)
		if len(path) > 1 {
			update += " AND " + a.path(path.Parent()) + " IS NOT NULL"
		}
		a.list = append(a.list, update)
	}
}

// outsideCollections cuts a path at the first array or map.
func (a *sparkAlter) outsideCollections(path reshape.Path) reshape.Path {
	for end := 1; end < len(path); end++ {
		if reshape.At(a.after, path[:end]).Type.IsRepeated() {
			return path[:end]
		}
	}
	return path
}

// alterStruct drops, renames and adds the fields at a path, and then those inside them.
func (a *sparkAlter) alterStruct(parent reshape.Path, before, after protocol.Type) {
	if before.Kind != after.Kind || before.IsVariant() || after.IsVariant() {
		return
	}
	origins := reshape.Origins(before, after)
	renamings, dropped, last := renamesAndDrops(before, after, origins)
	a.renamesOrDrops = a.renamesOrDrops || len(renamings)+len(dropped) > 0
	for _, name := range dropped {
		a.alter("DROP COLUMN %s", a.path(parent.Child(name)))
	}
	for _, m := range renamings {
		a.alter("RENAME COLUMN %s TO %s", a.path(parent.Child(m.from)), a.quote(m.to))
	}
	for i, field := range after.Fields {
		path := parent.Child(field.Name)
		if origins[i] >= 0 {
			a.alterStruct(path, before.Fields[origins[i]].Type, field.Type)
			continue
		}
		var position string
		if slices.ContainsFunc(origins[i:], func(at int) bool { return at >= 0 }) {
			position = " FIRST"
			if i > 0 {
				position = " AFTER " + a.quote(after.Fields[i-1].Name)
			}
		}
		a.alter("ADD COLUMNS (%s %s%s)", a.path(path), a.definition(field, a.lengthsAt(path), false), position)
	}
	if last != "" {
		a.alter("DROP COLUMN %s", a.path(parent.Child(last)))
	}
}

func needsCopy(d reshape.Difference) bool {
	return d.Kind == reshape.Retyped || d.Kind == reshape.Length && !lengthens(d)
}

// copyAs changes a type in a way that ALTER COLUMN cannot.
func (a *sparkAlter) copyAs(path reshape.Path) {
	field, parent := reshape.At(a.after, path), path.Parent()
	temporary := a.path(parent.Child(temporaryName(0, reshape.At(a.after, parent).Type)))
	a.renamesOrDrops = true
	a.alter("ADD COLUMNS (%s %s AFTER %s)",
		temporary, a.definition(field, a.lengthsAt(path), false), a.quote(path.Name()))
	plainType := a.typeOf(field.Type, make([]enforce.Length, len(a.lengths)), false)
	value := fmt.Sprintf("CAST(%s AS %s)", a.path(path), plainType)
	if a.changesShape(path) { // as the first elements of empty lists do, which no cast allows
		value = fmt.Sprintf("from_json(to_json(named_struct('v', %s)), %s).v", a.path(path), a.text("v "+plainType))
	}
	a.list = append(a.list, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s IS NOT NULL",
		a.table, temporary, value, a.path(path)))
	a.alter("DROP COLUMN %s", a.path(path))
	a.alter("RENAME COLUMN %s TO %s", temporary, a.quote(path.Name()))
}

// changesShape reports whether something at or inside a path becomes another kind of nested type.
func (a *sparkAlter) changesShape(path reshape.Path) bool {
	return slices.ContainsFunc(a.differences, func(d reshape.Difference) bool {
		return d.Kind == reshape.Retyped && d.Path.Within(path) && d.After.Type.IsNested()
	})
}

func (a *sparkAlter) alterField(d reshape.Difference) {
	switch path := a.path(d.Path); {
	case d.Kind == reshape.Widened, d.Kind == reshape.Length && lengthens(d):
		a.widens = a.widens || d.Kind == reshape.Widened
		a.alter("ALTER COLUMN %s TYPE %s", path, a.typeOf(d.After.Type, a.lengthsAt(d.Path), false))
	case d.Kind == reshape.Comment:
		a.alter("ALTER COLUMN %s COMMENT %s", path, a.text(d.To))
	case d.Kind == reshape.Dropped, len(a.outsideCollections(d.Path)) < len(d.Path):
	case d.Kind == reshape.Nullability && d.After.Nullable:
		a.alter("ALTER COLUMN %s DROP NOT NULL", path)
	}
}

// features switches on what the statements need, where the table may lack it.
func (a *sparkAlter) features() (statements []string) {
	isNtz := func(f protocol.Field) bool { return f.Type.Kind == protocol.TimestampNtz }
	getsMapping := a.renamesOrDrops || a.After.MappingMode() != protocol.MappingNone ||
		needsMapping(a.after) && !needsMapping(a.before)
	set := func(property string, needed bool) {
		if needed {
			statements = append(statements, "ALTER TABLE "+a.table+" SET TBLPROPERTIES ("+property+")")
		}
	}
	set(mappingProperty, a.Before.MappingMode() == protocol.MappingNone && getsMapping)
	set(wideningProperty, !a.Before.Configuration.IsTrue(protocol.PropTypeWidening) &&
		(a.widens || a.After.Configuration.IsTrue(protocol.PropTypeWidening)))
	set("'delta.feature.timestampNtz' = 'supported'", anyField(a.after, isNtz) && !anyField(a.before, isNtz))
	return statements
}
