package merge_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// A model is a table as a plain list of rows, which loads files one by one.
type model struct{ rows []*modelRow }

type modelRow struct {
	values object
	// before is nil for a row that the current batch inserted.
	before           object
	matched, applied bool
}

type modelFile struct {
	schema protocol.Type
	rows   []object
}

// A modelBatch is one job under way.
type modelBatch struct {
	*model
	job merge.Job
	// newest holds, by key, the source row with the greatest order so far.
	newest map[string]object
}

func (m *model) lines() (lines []string) {
	for _, row := range m.rows {
		lines = append(lines, jsonOf(row.values))
	}
	return lines
}

// load returns the job's counts, or false if it must be refused as bad data.
func (m *model) load(job merge.Job, files []modelFile) (merge.RowCounts, bool) {
	b := modelBatch{m, job, map[string]object{}}
	if !b.accepts(files) {
		return merge.RowCounts{}, false
	}
	stored := len(m.rows)
	for i, row := range m.rows {
		m.rows[i] = &modelRow{values: row.values, before: row.values}
	}
	for _, file := range files {
		for _, row := range b.winners(file.rows) {
			b.apply(file.schema, row)
		}
	}
	if job.DeleteMissing {
		m.rows = slices.DeleteFunc(m.rows, func(row *modelRow) bool { return row.before != nil && !row.matched })
	}
	return b.counts(stored), true
}

func (b modelBatch) accepts(files []modelFile) bool {
	rows := 0
	for _, file := range files {
		if rows += len(file.rows); b.job.OrderBy == "" && len(b.winners(file.rows)) < len(file.rows) {
			return false
		}
	}
	return rows > 0 || !b.job.DeleteMissing || b.job.AllowEmpty
}

func (b modelBatch) keyOf(row object) string {
	var parts []any
	for _, name := range b.job.Key {
		parts = append(parts, row[name])
	}
	return jsonOf(parts)
}

// older reports whether a row's order is below another's. Null is the lowest.
func (b modelBatch) older(row, other object) bool {
	x, hasX := row[b.job.OrderBy].(int)
	y, hasY := other[b.job.OrderBy].(int)
	return hasY && (!hasX || cmp.Less(x, y))
}

// winners returns the one row that counts of each key in a file.
func (b modelBatch) winners(rows []object) []object {
	if b.job.Key == nil {
		return rows
	}
	best := map[string]object{}
	for _, row := range rows {
		if key := b.keyOf(row); !b.older(row, best[key]) {
			best[key] = row
		}
	}
	return slices.Collect(maps.Values(best))
}

func (b modelBatch) apply(schema protocol.Type, source object) {
	key, deletes := b.keyOf(source), source["op"] == "D"
	if b.older(source, b.newest[key]) {
		return
	}
	b.newest[key] = source
	source = maps.Clone(source)
	delete(source, "op")
	found := false
	b.rows = slices.DeleteFunc(b.rows, func(row *modelRow) bool {
		if b.job.Key == nil || b.keyOf(row.values) != key {
			return false
		}
		found, row.matched = true, true
		switch {
		case b.job.InsertOnly && row.before == nil && b.job.OrderBy != "":
			row.values = source // the greatest of the batch is the one that is inserted
		case b.job.InsertOnly:
			row.applied = true
		case b.older(source, row.values):
		case deletes:
			return true
		case b.job.On[merge.KindMissing] == merge.ActionNull:
			row.values, row.applied = source, true
		default:
			row.values, row.applied = overlay(row.values, source, schema), true
		}
		return false
	})
	if !found && !deletes {
		b.rows = append(b.rows, &modelRow{values: source})
	}
}

// overlay returns a struct with the fields that the source has, and the earlier values of the rest.
func overlay(earlier, source object, schema protocol.Type) object {
	out := object{}
	maps.Copy(out, earlier)
	for _, field := range schema.Fields {
		switch value := source[field.Name].(type) {
		case nil:
			delete(out, field.Name)
		case object:
			inner, _ := earlier[field.Name].(object)
			out[field.Name] = overlay(inner, value, field.Type)
		default:
			out[field.Name] = value
		}
	}
	return out
}

func (b modelBatch) counts(stored int) merge.RowCounts {
	counts := merge.RowCounts{Deleted: int64(stored)}
	for _, row := range b.rows {
		if row.before == nil {
			counts.Inserted++
			continue
		}
		switch counts.Deleted--; {
		case jsonOf(row.values) != jsonOf(row.before):
			counts.Updated++
		case row.applied:
			counts.Unchanged++
		case row.matched:
			counts.Skipped++
		}
	}
	return counts
}
