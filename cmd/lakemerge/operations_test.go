package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/jobfile"
	"github.com/lakemerge/lakemerge/merge"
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

var sampleLine = regexp.MustCompile(`^(lakemerge_[a-z_]+)\{(?:[a-z]+="(?:[^"\\\n]|\\["\\n])+",?)+\} \d+(?:\.\d+)?$`)

// checkMetrics holds a file to the text format: each family in one piece after its type, and no series twice.
func checkMetrics(t *testing.T, path string, want ...string) {
	t.Helper()
	text, family, seen := readText(t, path), "", map[string]bool{}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if declared, ok := strings.CutPrefix(line, "# TYPE "); ok {
			family = strings.TrimSuffix(declared, " gauge")
		} else if sample := sampleLine.FindStringSubmatch(line); !strings.HasPrefix(line, "# HELP ") && (sample == nil || sample[1] != family) {
			t.Errorf("%q is out of place", line)
		}
		series := line[:strings.LastIndex(line, " ")]
		if seen[series] {
			t.Errorf("%s is there twice", series)
		}
		seen[series] = true
	}
	for _, line := range want {
		if !strings.Contains(text, "\nlakemerge_"+line+"\n") {
			t.Errorf("%s is not in\n%s", line, text)
		}
	}
}

func TestMetrics(t *testing.T) {
	samples, _ := filepath.Abs(samplesDir)
	t.Chdir(t.TempDir())
	provideFile(t, "job.yaml", `{defaults: {table: t, sources: '`+samples+`/orders'}, tables: [{name: "a\"\\\nb"}, {name: c, sources: none}]}`)
	for _, c := range []struct {
		args []string
		code int
		want []string
	}{
		{[]string{"plan", "t", samples + "/orders"}, exitOK, []string{`table_status{run="m",command="plan",table="t",status="planned"} 1`}},
		{[]string{"load", "t", samples + "/orders"}, exitOK, []string{
			`exit_code{run="m",command="load"} 0`, `rows{run="m",command="load",table="t",kind="inserted"} 10`,
			`files{run="m",command="load",table="t",kind="loaded"} 4`, `table_version{run="m",command="load",table="t"} 0`,
			`schema_changes{run="m",command="load",table="t",kind="add",action="apply"} 7`,
		}},
		{[]string{"load", "t", samples + "/narrowed"}, exitRejected, []string{`table_exit_code{run="m",command="load",table="t"} 3`}},
		{[]string{"load", "t\xff", "in", "--nonsense"}, exitUsage, []string{"table_status{run=\"m\",command=\"load\",table=\"t\ufffd\",status=\"failed\"} 1"}},
		{[]string{"run", "job.yaml"}, exitUsage, []string{
			`files{run="m",command="run",name="a\"\\\nb",table="t",kind="skipped"} 4`, `table_exit_code{run="m",command="run",name="c",table="t"} 2`,
		}},
		{[]string{"run", "none.yaml"}, exitUsage, []string{`exit_code{run="m",command="run"} 2`}},
	} {
		if code := run(t.Context(), append(c.args, "--metrics-file", "m.prom"), io.Discard, io.Discard); code != c.code {
			t.Errorf("%q: got exit %d", c.args, code)
		}
		checkMetrics(t, "m.prom", c.want...)
	}

	var stderr strings.Builder
	code := run(t.Context(), []string{"load", "u", samples + "/orders", "--metrics-file", "none/m.prom"}, io.Discard, &stderr)
	if code != exitOK || !strings.HasPrefix(stderr.String(), "warning: --metrics-file: cannot write none/m.prom") {
		t.Errorf("a committed load without its metrics gives %d, %s", code, &stderr)
	}
	run(t.Context(), []string{"load", "--help", "--metrics-file", "help.prom"}, io.Discard, io.Discard)
	run(t.Context(), []string{"scan", "t", "--metrics-file", "scan.prom"}, io.Discard, io.Discard)
	if entries, _ := os.ReadDir("."); len(entries) != 4 {
		t.Errorf("there is more than job.yaml, m.prom, t and u: %v", entries)
	}
}

// That is what "--metrics-file $UNSET job.yaml" comes to.
func TestAWrongCallPutsNoMetricsInPlaceOfAnotherFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, args := range map[string][]string{"job.yaml": {"run"}, "a.csv": {"load", "t"}} {
		provideFile(t, name, "precious")
		if code := run(t.Context(), append(args, "--metrics-file", name), io.Discard, io.Discard); code != exitUsage || readText(t, name) != "precious" {
			t.Errorf("%s: got %d, %s", name, code, readText(t, name))
		}
	}
	for _, command := range []string{"run", "load"} {
		run(t.Context(), []string{command, "--metrics-file", "m.txt"}, io.Discard, io.Discard)
		checkMetrics(t, "m.txt", `exit_code{run="m",command="`+command+`"} 2`)
	}
}

func TestARetryGoesBeforeEveryOtherFailure(t *testing.T) {
	outcomes := []outcome{{err: merge.ErrBadData}, {}, {err: merge.ErrUsage}, {err: errors.New("timeout")}, {err: merge.ErrHeld}}
	if code := exitCode(failureOf(outcomes)); code != exitRetry {
		t.Errorf("got %d", code)
	}
}

func TestTablesShareOneBudget(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off") // leaves the test's own runtime alone
	const mib = 1 << 20
	for _, c := range []struct {
		parallel, memory int64
		own, want        [3]int64
	}{
		{1, 0, [3]int64{100, 200, 50}, [3]int64{100, 200, 50}},
		{2, 0, [3]int64{100, 240, 50}, [3]int64{100, 120, 50}},
		{8, 240, [3]int64{0, 4000, 0}, [3]int64{80, 80, 80}},
		{3, 128, [3]int64{}, [3]int64{64, 64, 64}},
		{3, 100, [3]int64{}, [3]int64{100, 100, 100}},
	} {
		var entries []jobfile.Entry
		for i, own := range c.own {
			entries = append(entries, jobfile.Entry{Tables: []string{string(rune('0' + i))}, Job: merge.Job{Memory: own * mib}})
		}
		var mu sync.Mutex
		var got [3]int64
		do := func(_ context.Context, job merge.Job) (*merge.Report, error) {
			mu.Lock()
			defer mu.Unlock()
			got[job.Table[0]-'0'] = job.Memory / mib
			return &merge.Report{}, nil
		}
		inv := &invocation{stdout: console.NewStream(io.Discard), stderr: console.NewStream(io.Discard)}
		if (&runFlags{parallel: c.parallel, memory: c.memory * mib}).runAll(t.Context(), inv, do, entries); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOverviewListsEveryCommand(t *testing.T) {
	out := console.NewStream(io.Discard)
	overview := overview(out)
	for _, cmd := range commands() {
		if !regexp.MustCompile(`(?m)^  ` + cmd.name + ` +` + regexp.QuoteMeta(cmd.summary) + `$`).MatchString(overview) {
			t.Errorf("the overview lacks %s", cmd.name)
		}
	}
}
