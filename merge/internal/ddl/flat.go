package ddl

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A flatColumn is a top-level field as a database has it.
type flatColumn struct {
	protocol.Field
	quoted, sqlType string
	limit           length
}

func (c flatColumn) notNull() string {
	if c.Nullable {
		return ""
	}
	return " NOT NULL"
}

func (c flatColumn) definition() string { return c.quoted + " " + c.sqlType + c.notNull() }

func flatten(db database, schema protocol.Type) ([]flatColumn, error) {
	columns := make([]flatColumn, len(schema.Fields))
	for i, field := range schema.Fields {
		var limit length
		declared := enforce.Lengths(protocol.StructOf(field))[0]
		if field.Type.Kind == protocol.String && declared.IsSet() {
			limit = parseLength(declared.String())
		}
		columns[i] = flatColumn{field, db.quote(field.Name), db.typeOf(field.Type, limit), limit}
		if columns[i].sqlType == "" {
			return nil, fault.Usage("column %q has the type %s, for which %s has none; "+
				"drop the column or change its type", field.Name, field.Type, db)
		}
		if err := checkName(db, field.Name); err != nil {
			return nil, err
		}
	}
	return columns, db.fit(columns)
}

// A flatChange is a change as a database makes it.
type flatChange struct {
	change
	oldColumns, newColumns []flatColumn
	statements             []string
}

func newFlatChange(db database, table string, c change) (f flatChange, err error) {
	f.change = c
	if f.oldColumns, err = flatten(db, c.before); err != nil {
		return f, err
	}
	if f.newColumns, err = flatten(db, c.after); err != nil {
		return f, err
	}
	if c.Before == nil {
		f.statements = []string{db.create(table, spellEach(f.newColumns, flatColumn.definition))}
		return f, nil
	}
	f.statements = f.alter(db, table)
	if c.shiftsTimes() {
		var hasZones bool
		f.statements, hasZones = db.inZone(c.Zone, f.statements)
		if !hasZones {
			return f, c.refuseZone()
		}
	}
	return f, nil
}

func (f flatChange) alter(db database, table string) (statements []string) {
	origins := reshape.Origins(f.before, f.after)
	if f.deletesAllRows() {
		statements = append(statements, "DELETE FROM "+table)
		for i, at := range origins { // there may be no cast between the types, and no value needs one
			if at < 0 {
				continue
			}
			before, after := f.oldColumns[at], f.newColumns[i]
			if before.sqlType != after.sqlType && !protocol.Widens(before.Type, after.Type) {
				origins[i] = -1
			}
		}
	}
	drop := func(name string) {
		statements = append(statements, "ALTER TABLE "+table+" DROP COLUMN "+db.quote(name))
	}
	renamings, dropped, last := renamesAndDrops(f.before, f.after, origins)
	for _, name := range dropped {
		drop(name)
	}
	for _, m := range renamings {
		statements = append(statements, db.rename(table, m))
	}
	for _, i := range f.order(origins) {
		c, backfill := f.newColumns[i], ""
		if text, given := f.Backfill[c.Name]; given {
			backfill = db.literal(c.Type, text)
		}
		if origins[i] < 0 {
			statements = append(statements, db.add(table, c, backfill)...)
		} else {
			statements = append(statements, f.modify(db, table, f.oldColumns[origins[i]], c, backfill)...)
		}
	}
	if last != "" {
		drop(last)
	}
	return statements
}

// order puts first the columns that give up some length, which makes room in the row for the others.
func (f flatChange) order(origins []int) []int {
	var shrinking, others []int
	for i, at := range origins {
		if at >= 0 && f.newColumns[i].limit.chars < f.oldColumns[at].limit.chars {
			shrinking = append(shrinking, i)
		} else {
			others = append(others, i)
		}
	}
	return append(shrinking, others...)
}

// modify fills a column's nulls once it has the type for the value, and before it forbids them.
func (f flatChange) modify(db database, table string, before, after flatColumn, backfill string) []string {
	step := func(from, to flatColumn) []string {
		if from.sqlType == to.sqlType && from.Nullable == to.Nullable {
			return nil
		}
		return db.modify(table, from, to, temporaryName(0, f.before, f.after))
	}
	if backfill == "" {
		return step(before, after)
	}
	retyped := after
	retyped.Nullable = before.Nullable
	fill := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", table, after.quoted, backfill)
	return slices.Concat(step(before, retyped), []string{fill}, step(retyped, after))
}

// leftInJSON reports whether values that the target holds as JSON keep a shape that the table's no longer have.
func (f flatChange) leftInJSON() bool {
	return !f.deletesAllRows() && slices.ContainsFunc(f.differences, func(d reshape.Difference) bool {
		return len(d.Path) > 1 && (d.Kind == reshape.Renamed || d.Kind == reshape.Dropped || d.Kind == reshape.Retyped)
	})
}
