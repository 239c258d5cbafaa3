package downstream_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/merge/downstream"
)

// A warehouse follows a table as the manual says: for each version the mysql script, and then the events, by their key.
// As a server would, it refuses a definition that one of its rows does not fit.
type warehouse struct {
	*fixture
	definitions map[string]string
	stored      []record
	next        int64
	// anew says that the next version comes as a snapshot.
	anew bool
}

type record = map[string]json.RawMessage

func (f *fixture) newWarehouse() *warehouse {
	return &warehouse{fixture: f, definitions: map[string]string{}}
}

// follow takes the table's last commit. The key is the first column.
func (w *warehouse) follow() (script string) {
	w.T.Helper()
	table := w.Snapshot()
	script, err := downstream.Target{Dialect: "mysql"}.Alter(w.T.Context(), table, w.next)
	w.check(err)
	for line := range strings.Lines(script) {
		w.execute(strings.TrimRight(line, ";,\n"))
	}
	events, _ := w.events(downstream.Range{From: w.next, Snapshot: w.anew, Key: []string{table.Schema().Fields[0].Name}})
	for _, e := range events {
		w.apply(e)
	}
	var got []string
	for _, row := range w.stored {
		text, _ := json.Marshal(row)
		got = append(got, withoutNulls(text))
	}
	slices.Sort(got)
	w.same(got, w.rows(table))
	w.next, w.anew = table.Version()+1, false
	return script
}

var statement = regexp.MustCompile("^(?:ALTER TABLE `table` (\\w+) COLUMN| |(UPDATE) `table` SET) `(\\w+)` ?(.*?)(?: DEFAULT \\(?'(\\w*)'\\)?)?$")

func (w *warehouse) execute(line string) {
	if line == "DELETE FROM `table`" {
		w.stored = nil
	}
	match := statement.FindStringSubmatch(line)
	if match == nil {
		return
	}
	verb, name, rest, value := match[1]+match[2], match[3], match[4], match[5]
	switch verb {
	case "ALTER":
		return
	case "UPDATE":
		value = strings.Split(rest, "'")[1]
	case "RENAME":
		to := strings.Split(rest, "`")[1]
		for _, row := range w.stored {
			row[to] = row[name]
		}
		w.definitions[to] = w.definitions[name]
		fallthrough
	case "DROP":
		for _, row := range w.stored {
			delete(row, name)
		}
		delete(w.definitions, name)
		return
	default:
		w.definitions[name] = rest
	}
	for _, row := range w.stored {
		if isNull(row[name]) && value != "" {
			row[name] = json.RawMessage(value)
		}
		w.fit(row, name)
	}
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// fit casts between numbers and text.
func (w *warehouse) fit(row record, name string) {
	definition, text := w.definitions[name], strings.Trim(string(row[name]), `"`)
	_, notInt := strconv.ParseInt(text, 10, 32)
	switch null := isNull(row[name]); {
	case definition == "", null && strings.HasSuffix(definition, "NOT NULL"), !null && strings.HasPrefix(definition, "INT") && notInt != nil:
		w.T.Fatalf("the column %s %s cannot take %s", name, definition, text)
	case null:
	case strings.HasPrefix(definition, "LONGTEXT"):
		row[name] = fmt.Appendf(nil, "%q", text)
	default:
		row[name] = json.RawMessage(text)
	}
}

func (w *warehouse) apply(e event) {
	var key, data record
	w.check(json.Unmarshal(e.Key, &key))
	w.check(json.Unmarshal(e.Data, &data))
	for name, value := range key {
		at := slices.IndexFunc(w.stored, func(row record) bool { return string(row[name]) == string(value) })
		if at >= 0 && e.Operation == "INSERT" || at < 0 && e.Operation == "UPDATE" {
			w.T.Fatalf("%s does not fit the rows %s", e, w.stored)
		} else if at >= 0 {
			w.stored = slices.Delete(w.stored, at, at+1)
		}
	}
	for name := range data {
		w.fit(data, name)
	}
	if data != nil {
		w.stored = append(w.stored, data)
	}
}
