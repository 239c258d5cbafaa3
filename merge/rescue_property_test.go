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

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

// A dirtyFile has rows of the columns id, a and b, whose cells are JSON. Each value occurs once.
// A secret, if there is one, is in a last column s.
type dirtyFile struct {
	name string
	// isText says that a and b are strings in a format with types, and isBroken that the file is cut off.
	isText, isBroken bool
	columns          []string
	rows             [][]string
}

func drawDirtyFile(t *rapid.T, number int, hasSecret bool, next *int) dirtyFile {
	extension := rapid.SampledFrom([]string{"parquet", "arrow", "avro", "xlsx", "csv", "jsonl", "json"}).Draw(t, "format")
	d := dirtyFile{
		name:     fmt.Sprintf("in/%d.%s", number, extension),
		isText:   rapid.Bool().Draw(t, "strings"),
		isBroken: rapid.IntRange(0, 7).Draw(t, "broken") == 7,
		columns:  rapid.SampledFrom([][]string{{"id", "a", "b"}, {"id", "a"}, {"id", "b"}}).Draw(t, "columns"),
	}
	for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(1, 8), 1, 6, rapid.ID).Draw(t, "ids") {
		row := []string{fmt.Sprint(id)}
		for range d.columns[1:] {
			*next++
			spellings := []string{"%d", "%d", "-%d"}
			if d.isText {
				spellings = []string{`"%d"`, `"-%d"`, `"x%d"`}
			}
			row = append(row, fmt.Sprintf(rapid.SampledFrom(spellings).Draw(t, "value"), *next))
		}
		if hasSecret {
			row = append(row, fmt.Sprintf(`"secret%d"`, *next))
		}
		d.rows = append(d.rows, row)
	}
	if hasSecret {
		d.columns = append(slices.Clip(d.columns), "s")
	}
	return d
}

func (d dirtyFile) write(f *fixture) {
	var lines, objects []string
	for _, row := range d.rows {
		members := object{}
		for i, cell := range row {
			members[d.columns[i]] = json.RawMessage(cell)
		}
		lines, objects = append(lines, strings.Join(row, ",")), append(objects, jsonOf(members))
	}
	kind := map[bool]string{false: " long", true: " string"}[d.isText]
	typed := strings.Replace("id long, "+strings.Join(d.columns[1:], kind+", ")+kind, "s long", "s string", 1)
	switch extension := path.Ext(d.name); {
	case d.isBroken:
		f.Write(d.name, "\x1f\x8b secret "+d.name)
	case extension == ".csv":
		f.Write(d.name, strings.Join(d.columns, ",")+"\n"+strings.Join(lines, "\n"))
	case extension == ".jsonl":
		f.Write(d.name, strings.Join(objects, "\n"))
	case extension == ".json":
		f.Write(d.name, "["+strings.Join(objects, ",")+"]")
	case extension == ".xlsx":
		cells := strings.NewReplacer(",", "|", `"`, "").Replace(strings.Join(d.columns, ",") + "\n" + strings.Join(lines, "\n"))
		f.Write(d.name, oneSheet(strings.Split(cells, "\n")...).bytes(f.T))
	case extension == ".avro":
		f.putAvro(d.name, strings.ReplaceAll(typed, ",", ";"), objects...)
	default:
		f.put(d.name, typed, lines...)
	}
}

// valueOf returns a row's value from the one place that has it: its column, or the rescued values.
func valueOf(t tester, row object, name string) string {
	var saved object
	if text, ok := row["_rescued_data"].(string); ok {
		check(t, json.Unmarshal([]byte(text), &saved))
	}
	if saved[name] == nil {
		return jsonOf(row[name])
	}
	equal(t, "the column of a rescued value", jsonOf(row[name]), "null")
	return strings.Trim(jsonOf(saved[name]), `"`)
}

// hidings are the ways to keep the column s out of a table. Those that mask it store its hash in a column.
var hidings = []struct {
	job    merge.Job
	hashIn string
}{
	{},
	{job: without(merge.Job{}, "s")},
	{job: merge.Job{Include: []string{"id", "a", "b"}}},
	{deriving(merge.Job{}, "s=sha2(s, 256)"), "s"},
	{without(deriving(merge.Job{}, "h=sha2(s, 256)"), "s"), "h"},
}

// The table must be what the rows that are not in the quarantine make, value for value.
// A secret is in neither, and its hash in one of them.
func TestEveryValueIsInItsColumnRescuedOrInTheQuarantine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hiding := rapid.IntRange(0, len(hidings)-1).Draw(t, "hiding")
		f, job, hashIn := inMemory(t), withQuarantine(hidings[hiding].job), hidings[hiding].hashIn
		job.Rescue = rapid.Bool().Draw(t, "rescue")
		rules := protocol.Properties{"delta.constraints.positive": "coalesce(a, 1) > 0"}
		f.createRuled(parseColumns("id long, a long, b long"), nil, rules)
		if !job.Rescue || rapid.Bool().Draw(t, "cast") {
			job.Cast = pairs{"a": "long", "b": "long"}
		}
		merges := rapid.Bool().Draw(t, "merge")
		if merges {
			job.Key, job.OrderBy = []string{"id"}, "id" // among equal orders the later row wins
		}
		job.Copies = "load"
		files, next := make([]dirtyFile, rapid.IntRange(1, 6).Draw(t, "files")), 100
		var quarantined int64
		var written []string
		for i := range files {
			files[i] = drawDirtyFile(t, i, hiding > 0, &next)
			files[i].write(f)
			if i == len(files)-1 || rapid.Bool().Draw(t, "load") {
				report := f.load(job)
				quarantined, written = quarantined+report.Rows.Quarantined, append(written, jsonOf(report))
			}
		}
		for _, name := range slices.Concat(f.List("bad"), f.List("table/_delta_log")) {
			written = append(written, f.Read(name))
		}
		written = append(written, jsonOf(f.scan()))
		equal(t, "a leak", hiding > 0 && strings.Contains(strings.Join(written, ""), "secret"), false)

		aside := map[string]asideRow{}
		for _, row := range f.asideRows() {
			for _, value := range strings.FieldsFunc(row.Record, func(r rune) bool { return strings.ContainsRune(`{}":,`, r) }) {
				aside[value] = row
			}
		}
		equal(t, "rows counted as quarantined", quarantined, int64(len(f.asideRows())))
		expected := map[string]pairs{}
		for _, d := range files {
			if d.isBroken {
				mentions(t, strings.Join(f.List("bad"), " "), path.Base(d.name))
				continue
			}
			for i, row := range d.rows {
				values := pairs{}
				for j, cell := range row {
					values[d.columns[j]] = strings.Trim(cell, `"`)
				}
				values["hash"] = "null"
				if hashIn != "" {
					values["hash"] = hashOf(values["s"])
				}
				if kept, isAside := aside[strings.Trim(row[1], `"`)]; isAside {
					mentions(t, kept.Record, values["id"], values["a"], values["b"])
					equal(t, "the hash in the quarantine", jsonOf(kept.Derived[hashIn]), values["hash"])
					equal(t, "is partial", kept.Partial, false)
					isBad := strings.HasPrefix(values["a"], "-") || !job.Rescue && strings.Contains(fmt.Sprint(row), "x")
					equal(t, fmt.Sprint(row, " is set aside for a reason"), isBad || merges && values["a"] == "", true)
					continue
				}
				key := fmt.Sprint(d.name, i)
				if merges {
					key = row[0]
				}
				if expected[key] == nil {
					expected[key] = pairs{"a": "null", "b": "null"}
				}
				maps.Copy(expected[key], values)
			}
		}
		var got, want []string
		for _, row := range expected {
			want = append(want, fmt.Sprintln(row["id"], row["a"], row["b"], row["hash"]))
		}
		for _, row := range f.scan() {
			got = append(got, fmt.Sprintln(row["id"], valueOf(t, row, "a"), valueOf(t, row, "b"), jsonOf(row[hashIn])))
		}
		sameLines(t, "values", got, want)
	})
}

func TestRescuedValuesInAHistoryDoNotDependOnWhenEventsArrive(t *testing.T) {
	job := merge.Job{
		Mode: merge.ModeSCD2, Key: []string{"id"}, OrderBy: "seq", Rescue: true, Cast: pairs{"a": "long", "b": "long"},
	}
	rapid.Check(t, func(t *rapid.T) {
		files := []string{"id,seq,a,b\n1,0,0,x0\n"}
		for seq := range rapid.IntRange(2, 4).Draw(t, "events") {
			form := rapid.SampledFrom([]string{"a\n1,#,#", "a\n1,#,x#", "b\n1,#,#", "b\n1,#,x#", "a,b\n1,#,x#,#"}).Draw(t, "event")
			files = append(files, "id,seq,"+strings.ReplaceAll(form, "#", fmt.Sprint(seq+1))+"\n")
		}
		history := func(files []string) (versions []string) {
			f := inMemory(t)
			for i, content := range files {
				f.Write(fmt.Sprintf("in/%d.csv", i), content)
				_, err := f.try(job)
				check(t, err)
			}
			for _, row := range f.scan() {
				versions = append(versions, fmt.Sprintln(row["seq"], valueOf(t, row, "a"), valueOf(t, row, "b")))
			}
			return versions
		}
		sameLines(t, "versions", history(rapid.Permutation(files).Draw(t, "arrival")), history(files))
	})
}
