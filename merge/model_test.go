package merge_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// A model is a table as a plain list of rows, which loads files one by one.
type model struct {
	rows []*modelRow
	// deleted holds, by key, the last delete that had an order.
	deleted map[string]object
}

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
}

// A modelEvent is a row of a file.
type modelEvent struct {
	row  object
	file *modelFile
	// undone marks a delete after which its own file has the key's newest row.
	undone bool
}

func (e modelEvent) deletes() bool { return e.row["op"] == "D" }

func (m *model) lines() (lines []string) {
	for _, row := range m.rows {
		lines = append(lines, jsonOf(row.values))
	}
	return lines
}

// load returns the job's counts, or false if it must be refused as bad data.
func (m *model) load(job merge.Job, files []modelFile) (merge.RowCounts, bool) {
	b := modelBatch{m, job}
	if !b.accepts(files) {
		return merge.RowCounts{}, false
	}
	stored := len(m.rows)
	for i, row := range m.rows {
		m.rows[i] = &modelRow{values: row.values, before: row.values}
	}
	var events []modelEvent
	for i, file := range files {
		for _, row := range file.rows {
			events = append(events, modelEvent{row: row, file: &files[i]})
		}
	}
	for _, e := range b.inOrder(events) {
		b.apply(e)
	}
	if job.DeleteMissing {
		m.rows = slices.DeleteFunc(m.rows, func(row *modelRow) bool { return row.before != nil && !row.matched })
	}
	return b.counts(stored), true
}

func (b modelBatch) accepts(files []modelFile) bool {
	rows := 0
	for _, file := range files {
		rows += len(file.rows)
		seen := map[string]bool{}
		for _, row := range file.rows {
			isRepeat := b.job.Key != nil && b.job.OrderBy == "" && seen[b.keyOf(row)]
			if isRepeat || b.job.OrderBy != "" && row["op"] == "D" && row[b.job.OrderBy] == nil {
				return false
			}
			seen[b.keyOf(row)] = true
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

// inOrder sorts events, and leaves out those that a delete follows. An older event than the stored
// row is skipped whole; TestAnyOrderOfEventsGivesOneTable has the rule for its columns.
func (b modelBatch) inOrder(events []modelEvent) (left []modelEvent) {
	if b.job.OrderBy == "" {
		return events
	}
	slices.SortStableFunc(events, func(x, y modelEvent) int {
		if b.older(x.row, y.row) {
			return -1
		}
		return map[bool]int{true: 1}[b.older(y.row, x.row)]
	})
	before := maps.Clone(b.deleted)
	newest, cut := map[string]*modelFile{}, map[string]bool{}
	for _, e := range slices.Backward(events) {
		key := b.keyOf(e.row)
		if cut[key] || !b.job.DeleteMissing && b.older(e.row, before[key]) {
			continue
		}
		if e.deletes() && !b.older(e.row, before[key]) {
			b.deleted = with(b.deleted, key, e.row)
		}
		e.undone, cut[key] = e.deletes() && newest[key] == e.file, e.deletes()
		newest[key] = cmp.Or(newest[key], e.file)
		left = append(left, e)
	}
	slices.Reverse(left)
	return left
}

func with(rows map[string]object, key string, row object) map[string]object {
	if rows == nil {
		rows = map[string]object{}
	}
	rows[key] = row
	return rows
}

func (b modelBatch) apply(e modelEvent) {
	source, schema := e.row, e.file.schema
	key, deletes := b.keyOf(source), e.deletes()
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
		case e.undone:
			row.values = object{b.job.OrderBy: source[b.job.OrderBy]}
			for _, name := range b.job.Key {
				row.values[name] = source[name]
			}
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
