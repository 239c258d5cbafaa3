package merge_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/arrowconv"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/stage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func staging(job merge.Job) merge.Job {
	job.Mode, job.StageDir = merge.ModeStage, "staged"
	return job
}

// A batch is what a consumer sees of a staged folder.
type batch struct {
	stage.Manifest
	f      *fixture
	folder string
}

func (f *fixture) batches() (found []batch) {
	for _, name := range f.List("staged") {
		if path.Base(name) == "_manifest.json" {
			b := batch{f: f, folder: path.Dir(name)}
			check(f.T, json.Unmarshal([]byte(f.Read(name)), &b.Manifest))
			found = append(found, b)
		}
	}
	return found
}

func (b batch) rows(schema protocol.Type, files ...stage.File) (rows []object) {
	for _, file := range files {
		read := b.f.readFile(protocol.Add{Path: "../" + b.folder + "/" + file.Path, Size: file.Size}, schema)
		equal(b.f.T, "rows of "+file.Path, int64(len(read)), file.Rows)
		rows = append(rows, read...)
	}
	return rows
}

// mergeInto does what the manual says of a manifest, and reports whether that is promised to be exact.
func (b batch) mergeInto(m *model, job merge.Job) (exact bool) {
	exact = true
	by, before := modelBatch{job: job}, m.rows
	schema := protocol.StructOf(protocol.Optional("column", protocol.Of(protocol.Integer)), protocol.Optional("order", protocol.Of(protocol.Long)))
	if b.OrderBy != nil {
		schema.Fields[1].Type = b.Schema.Fields[b.Schema.Index(b.OrderBy[0])].Type
	}
	for i, key := range b.Keys {
		schema.Fields = append(schema.Fields, protocol.Optional(fmt.Sprint("key", i), b.Schema.Fields[b.Schema.Index(key[0])].Type))
	}
	list := func(files []stage.File) map[string]object {
		entries := map[string]object{}
		for _, entry := range b.rows(schema, files...) {
			for i, key := range b.Keys {
				entry[key[0]] = entry[fmt.Sprint("key", i)]
			}
			entries[fmt.Sprint(by.keyOf(entry), " ", entry["column"])] = entry
		}
		return entries
	}
	earlier, late := list(b.Earlier), list(b.Late)
	seen := map[string]bool{}
	m.rows = slices.Clone(before)
	for i, file := range slices.Concat(b.Files, b.Deletes) {
		for _, row := range b.rows(b.Schema, file) {
			key, deletes, found := by.keyOf(row), i >= len(b.Files), false
			equal(b.f.T, "a key comes twice", seen[key] && job.Key != nil, false)
			seen[key] = true
			m.rows = slices.DeleteFunc(m.rows, func(stored *modelRow) bool {
				if job.Key == nil || by.keyOf(stored.values) != key {
					return false
				}
				exact = exact && (!found || !file.Replaces)
				if found = true; b.InsertOnly {
					return false
				}
				order, place, source := stored.values[job.OrderBy], -1, row
				isNewer := !isBelow(row[job.OrderBy], order)
				if deletes {
					source = nil
				}
				stored.values, _ = overlayCarried(stored.values, source, b.Schema, nil, func(column []string) bool {
					place++
					if entry := late[fmt.Sprint(key, " ", place)]; entry != nil && jsonOf(entry["order"]) == jsonOf(order) {
						return true
					}
					entry := earlier[fmt.Sprint(key, " ", place)]
					carried := file.Replaces || slices.ContainsFunc(file.Columns, func(c []string) bool { return slices.Equal(c, column) })
					return isNewer && carried && (entry == nil || !isBelow(entry["order"], order))
				})
				return deletes && isNewer
			})
			if !found && !deletes {
				m.rows = append(m.rows, &modelRow{values: row})
			}
		}
	}
	m.rows = slices.DeleteFunc(m.rows, func(row *modelRow) bool { return b.DeleteMissing && !seen[by.keyOf(row.values)] })
	return exact
}

func isBelow(a, b any) bool {
	var x, y int64
	return json.Unmarshal([]byte(jsonOf(b)), &y) == nil && b != nil && (a == nil || json.Unmarshal([]byte(jsonOf(a)), &x) == nil && x < y)
}

func overlayCarried(stored, source object, t protocol.Type, parent []string, applies func(column []string) bool) (_ object, anyApplies bool) {
	out := object{}
	maps.Copy(out, stored)
	for _, field := range t.Fields {
		var sets bool
		column, value := append(slices.Clip(parent), field.Name), source[field.Name]
		if field.Type.Kind != protocol.Struct {
			sets = applies(column)
		} else {
			storedPart, _ := stored[field.Name].(object)
			sourcePart, _ := value.(object)
			var both object
			if both, sets = overlayCarried(storedPart, sourcePart, field.Type, column, applies); value != nil {
				value = both
			}
		}
		if anyApplies = anyApplies || sets; sets && value == nil {
			delete(out, field.Name)
		} else if sets {
			out[field.Name] = value
		}
	}
	return out, anyApplies
}

func TestAStagedBatchMergesAsItsSourcesWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, direct, staged := inMemory(t), &model{}, &model{}
		layout := merge.Job{PartitionBy: pick(t, "partitions", nil, []string{"region"}), Properties: pick(t, "mapping", nil, mapped)}
		layout.Key = pickKey(t)
		for step := range 4 {
			job := drawJob(t, layout, step)
			files := make([]modelFile, rapid.IntRange(1, 4).Draw(t, "files"))
			for i := range files {
				files[i] = drawFile(t, job, step == 0 && i == 0)
				t.Logf("%s\n%s", spellColumns(files[i].schema), jsonOf(files[i].rows))
				f.putObjects(fmt.Sprintf("%s/%d.parquet", job.Sources[0], i), arrowconv.ToSchema(files[i].schema), 100, files[i].rows)
			}
			if _, accepted := direct.load(job, files); !accepted {
				f.refuse(staging(job), merge.ErrBadData)
				continue
			}
			f.load(staging(job))
			batches := f.batches()
			last := batches[len(batches)-1]
			equal(t, "sequence", last.Sequence, int64(len(batches)))
			last.Late = nil // which the model lacks, and the next test has
			if !last.mergeInto(staged, job) {
				return
			}
			sameLines(t, "rows", staged.lines(), direct.lines())
			f.wantRows()
		}
	})
}

// The first runs are merged, and the others are staged behind each other.
func TestAnyOrderOfStagedEventsGivesOneTable(t *testing.T) {
	tempDir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		table := feedTable{Job: marked(keyed("id"), "D")}
		table.Mode, table.OrderBy, table.Copies = merge.ModeMerge, "seq", merge.CopiesLoad
		table.On = map[merge.ChangeKind]merge.Action{merge.KindNarrow: merge.ActionUpcast}
		f, waiting := inMemory(t), rapid.Permutation(drawChanges(t)).Draw(t, "arrival")
		merged, rows := pick(t, "runs that are merged", 0, 1, 3), &model{}
		var arrived []change
		for step := 0; len(waiting) > 0; step++ {
			count := rapid.IntRange(1, min(len(waiting), 5)).Draw(t, "events of a run")
			job := from(table.Job, fmt.Sprint("in/", step))
			job.Memory, job.TempDir = pick[int64](t, "memory", 0, 1), tempDir
			table.write(t, f, job.Sources[0], waiting[:count])
			arrived, waiting = append(arrived, waiting[:count]...), waiting[count:]
			if step < merged {
				f.load(job)
				rows = table.want(arrived)
				continue
			}
			f.load(staging(job))
			f.batches()[step-merged].mergeInto(rows, job)
			sameLines(t, "rows", rows.lines(), table.want(arrived).lines())
		}
	})
}

func TestStagingWholeRowsReadsNoDataFile(t *testing.T) {
	job := keyed("id")
	job.OrderBy = "at"
	f := loaded(t, job, "id long, at long, a string", `1,5,"stored"`)
	for _, name := range f.List("table") {
		if path.Ext(name) == ".parquet" {
			f.Remove(name)
		}
	}
	f.put("in/b.parquet", "id long, at long, a string", `1,4,"late"`, `2,6,"new"`)
	equal(t, "rows", f.load(staging(job)).Rows, merge.RowCounts{Staged: 2})
}

func TestAnEarlierValueDoesNotOverwriteANewerRow(t *testing.T) {
	job := merge.Job{Key: []string{"id"}, OrderBy: "at"}
	f, m := inMemory(t), &model{rows: []*modelRow{{values: object{"id": 1, "at": 7, "a": "stored"}}, {values: object{"id": 2, "at": 3, "a": "stored"}}}}
	f.put("in/a.parquet", "id long, at long, a string", `1,5,"early"`, `2,5,"early"`)
	f.put("in/b.parquet", "id long, at long, b string", `1,9,"late"`, `2,9,"late"`)
	f.load(staging(job))
	f.batches()[0].mergeInto(m, job)
	sameLines(t, "rows", m.lines(), []string{`{"a":"stored","at":9,"b":"late","id":1}`, `{"a":"early","at":9,"b":"late","id":2}`})
}

func TestStagingChecksWhatTheTableWould(t *testing.T) {
	f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id integer, p string", `1,"x"`)
	f.put("in/b.parquet", "id long, p string", `2,""`)
	f.refuse(staging(merge.Job{}), merge.ErrBadData, "empty")
	equal(t, "files left", len(f.List("staged")), 0)

	job := merge.Job{Mode: merge.ModeStage, StageDir: "in/staged", EmptyPartitionAsNull: true}
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Staged: 1})
	f.wantStoredTypes()
	f.wantDataChange(false)
	equal(t, "a rerun beside its own batch", f.load(job).Status, merge.StatusUnchanged)
}

func TestRacersStageInTurn(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.put("a/a.parquet", "id long", "2")
	f.put("b/a.parquet", "id long", "3")
	_, err := f.interrupted(func() { f.load(staging(from(merge.Job{}, "a"))) }).try(staging(from(merge.Job{}, "b")))
	check(t, err)
	var got []string
	for _, b := range f.batches() {
		got = append(got, fmt.Sprint(b.Sequence, jsonOf(b.rows(b.Schema, b.Files...))))
	}
	sameLines(t, "batches", got, []string{`1[{"id":2}]`, `2[{"id":3}]`})
}

func TestABatchIsCompletedWhereItWasStaged(t *testing.T) {
	f := loaded(t, staging(merge.Job{}), "id long", "1")
	f.Remove(f.batches()[0].folder + "/_manifest.json")
	_, err := f.try(merge.Job{Mode: merge.ModeStage, StageDir: "tomorrow"})
	check(t, err)
	equal(t, "batches", len(f.batches()), 1)
}

func TestARerunCompletesTheSameBatch(t *testing.T) {
	job := staging(marked(keyed("id"), "D"))
	start := loaded(t, merge.Job{}, "id long", "1")
	start.put("in/b.parquet", "id long, v string, op string", `1,null,"D"`, `2,"b","U"`)
	failEachCall(t, start, loading(job).on, func(f *fixture, _ error, _ storagetest.Fault) {
		equal(f.T, "a manifest without its commit", len(f.batches()) > int(f.Snapshot().Version()), false)
		f.load(job)
		batches := f.batches()
		equal(f.T, "batches and commits", [2]int{len(batches), int(f.Snapshot().Version())}, [2]int{1, 1})
		equal(f.T, "rows", jsonOf(batches[0].rows(batches[0].Schema, batches[0].Files...)), `[{"id":2,"v":"b"}]`)
		equal(f.T, "Parquet files", strings.Count(strings.Join(f.List("staged"), " ")+" ", ".parquet "), 1)
	})
}

func TestAStagedNullClearsAStructOfWhichTheSourceHasNoField(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.jsonl", `{"id":1,"home":{"city":"a","at":{"x":1,"zip":1}}}`)
	f.load(merge.Job{})
	f.alter(merge.Alteration{Drop: []string{"home.at.zip"}})

	f.Write("in/b.jsonl", `{"id":1,"home":{"city":"b","at":null}}`+"\n"+`{"id":2,"home":{"city":"b","at":{"zip":2}}}`)
	f.load(staging(keyed("id")))
	m := &model{}
	for id := range 2 {
		m.rows = append(m.rows, &modelRow{values: object{"id": id + 1, "home": object{"city": "a", "at": object{"x": 1}}}})
	}
	f.batches()[0].mergeInto(m, keyed("id"))
	sameLines(t, "rows", m.lines(), []string{`{"home":{"city":"b"},"id":1}`, `{"home":{"at":{"x":1},"city":"b"},"id":2}`})
}
