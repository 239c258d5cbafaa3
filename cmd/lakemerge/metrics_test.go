package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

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
	provideFile(t, "first.csv", "id,n\n1,1\n")
	provideFile(t, "odd.csv", "id,n\n2,x\n3,3,3\n4,4\n5,5\n")
	provideFile(t, "cut.parquet", "PAR1")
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
		{[]string{"load", "s", "first.csv"}, exitOK, nil},
		{[]string{"load", "s", "odd.csv", "cut.parquet", "--rescue", "--quarantine", "bad", "--where", "id < 4"}, exitOK, []string{
			`rows{run="m",command="load",table="s",kind="rescued"} 1`, `rows{run="m",command="load",table="s",kind="quarantined"} 1`,
			`rows{run="m",command="load",table="s",kind="filtered"} 2`, `files{run="m",command="load",table="s",kind="quarantined"} 1`,
		}},
		{[]string{"delete", "s", "--where", "id < 3"}, exitOK, []string{
			`rows{run="m",command="delete",table="s",kind="deleted"} 2`, `table_status{run="m",command="delete",table="s",status="deleted"} 1`,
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
	if entries, _ := os.ReadDir("."); len(entries) != 9 {
		t.Errorf("there is more than the sources, the tables, the quarantine and m.prom: %v", entries)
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
