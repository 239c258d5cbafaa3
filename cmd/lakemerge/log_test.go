package main

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
)

type logRecord struct {
	Time                    time.Time
	Level, Event, Msg, Name string
}

// logOf runs a command with a structured log, which must hold nothing but records.
func logOf(t *testing.T, args ...string) (code int, records []logRecord) {
	t.Helper()
	var stderr strings.Builder
	code = run(t.Context(), args, io.Discard, &stderr)
	for line := range strings.Lines(stderr.String()) {
		var r logRecord
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.Time.IsZero() || r.Level == "" || strings.ContainsFunc(line[:len(line)-1], console.IsControl) {
			t.Fatalf("%q logs %q: %v", args, line, err)
		}
		records = append(records, r)
	}
	return code, records
}

func TestEveryCommandLogsItsMistakesAsJSON(t *testing.T) {
	for _, name := range append(commandNames(), "nonsense") {
		for _, args := range [][]string{{name, "--no\x1bflag\n", "--log-format", "json"}, {"--log-format=json", name, "--none"}} {
			if code, records := logOf(t, args...); code != exitUsage || len(records) != 1 || records[0].Level != "error" {
				t.Errorf("%q: got %d, %v", args, code, records)
			}
		}
	}
	if code := run(t.Context(), []string{"version", "--log-format", "xml"}, io.Discard, io.Discard); code != exitUsage {
		t.Errorf("an unknown format gives %d", code)
	}
}

func TestLogOfARun(t *testing.T) {
	dir := t.TempDir()
	provideFile(t, filepath.Join(dir, "a.csv"), "title\n\nid;v\n1;2\n3;4\n")
	provideFile(t, filepath.Join(dir, "b.csv"), "id,v,new\n1,2,3\n")
	provideFile(t, filepath.Join(dir, "job.yaml"), "tables: [{name: a, table: t, sources: a.csv}, {name: b, table: t, sources: b.csv, strict: true}]")
	code, records := logOf(t, "--log-format", "json", "run", filepath.Join(dir, "job.yaml"), "--json", "--set", "X=1")
	var got []string
	for _, r := range records {
		if event := r.Name + ":" + r.Event; len(got) == 0 || got[len(got)-1] != event {
			got = append(got, event)
		}
	}
	if want := ":warning a:note a:result b:output b:error b:result :error"; code != exitRejected || strings.Join(got, " ") != want {
		t.Errorf("got %d, %v", code, records)
	}
}
