package main

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
)

func TestReportForPeople(t *testing.T) {
	report := &merge.Report{Table: "t", Status: merge.StatusRejected, Warnings: []string{"odd \x1b[2J"}, Changes: []merge.Change{
		{Kind: merge.KindAdd, Column: "chan\nnel", To: "string", Action: merge.ActionApply},
		{Kind: merge.KindWiden, Column: "qty", From: "integer", To: "long", Action: merge.ActionApply},
		{Kind: merge.KindNarrow, Column: "n", From: "long", To: "short", Action: merge.ActionUpcast},
		{Kind: merge.KindMissing, Column: "coupon", From: "string", Action: merge.ActionKeep},
		{Kind: merge.KindNarrow, Column: "id", From: "long", To: "integer", Action: merge.ActionReject, Source: "a", Reason: "b", Remedy: "c"},
		{Kind: merge.KindAdd, Column: "x", To: "date", Action: merge.ActionHold, Source: "d"},
	}}
	var stdout, stderr strings.Builder
	(&invocation{stdout: console.NewStream(&stdout), stderr: console.NewStream(&stderr)}).report(report)
	if want := `+ chan\nnel  string
~ qty        integer → long
= n          long arrives as short; upcast
= coupon     string is missing; the column stays
! id         long → integer narrows
    in:  a
    why: b
    fix: c
? x          date is new; held
    in:  d
`; stdout.String() != want {
		t.Errorf("standard output is\n%s", &stdout)
	}
	if got := stderr.String(); !strings.HasPrefix(got, `warning: odd \x1b[2J`+"\n! id") || !strings.Contains(got, "fix: c\n? x") {
		t.Errorf("standard error is\n%s", got)
	}

	var screen strings.Builder
	terminal := console.NewStream(&screen)
	terminal.Terminal = true
	(&invocation{stdout: terminal, stderr: terminal}).report(report)
	if strings.Count(screen.String(), "fix: c") != 1 {
		t.Errorf("a terminal shows\n%s", &screen)
	}
}

func TestNearest(t *testing.T) {
	choices := []string{"load", "plan", "on", "partition-by", "pattern", "key"}
	for word, want := range map[string]string{
		"laod": "load", "LOAD": "load", "partition": "partition-by", "partition_by": "partition-by", "keys": "key", "ok": "", "vacuum": "", "": "",
	} {
		if got := nearest(word, choices); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestCgroupLimit(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		100:           {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/memory.max": "100\n", "sys/fs/cgroup/a/b/memory.max": "900\n"},
		200:           {"proc/self/cgroup": "3:cpu:/x\n2:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "200\n"},
	} {
		root := fstest.MapFS{}
		for name, content := range files {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := cgroupLimit(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestOutputIsWholeOrAbsent(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("failed midway")
	for _, c := range []struct {
		text string
		err  error
	}{{"whole", nil}, {"half", failure}} {
		err := writeWhole(t.Context(), filepath.Join(dir, "out"), func(w io.Writer) error {
			_, err := io.WriteString(w, c.text)
			return errors.Join(err, c.err)
		})
		content, _ := os.ReadFile(filepath.Join(dir, "out"))
		if entries, _ := os.ReadDir(dir); !errors.Is(err, c.err) || string(content) != "whole" || len(entries) != 1 {
			t.Errorf("got %v, %q and %v", err, content, entries)
		}
	}
}

type brokenWriter struct{ err error }

func (w brokenWriter) Write([]byte) (int, error) { return 0, w.err }

func TestBrokenStandardOutput(t *testing.T) {
	table := filepath.Join(t.TempDir(), "t")
	for _, c := range []struct {
		args []string
		err  error
		code int
		says string
	}{
		{[]string{"load", table, samplesDir + "/orders"}, syscall.ENOSPC, exitOK, "warning: the load is committed"},
		{[]string{"scan", table}, syscall.EPIPE, exitOK, ""},
		{[]string{"scan", table, "--format", "parquet"}, syscall.EPIPE, exitOK, ""},
		{[]string{"scan", table, "--json"}, syscall.EPIPE, exitOK, ""},
		{[]string{"scan", table}, syscall.ENOSPC, exitRetry, "error: "},
		{[]string{"schema", table}, syscall.ENOSPC, exitRetry, "error: "},
		{[]string{"load", table, samplesDir + "/narrowed"}, syscall.EPIPE, exitRejected, "! id"},
	} {
		var stderr strings.Builder
		code := run(t.Context(), c.args, brokenWriter{c.err}, &stderr)
		if said := stderr.String(); code != c.code || !strings.HasPrefix(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%q with %v: got %d, %q", c.args, c.err, code, said)
		}
	}
}

func TestInterruptedLoadSaysSoAndLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr strings.Builder
	table := t.TempDir()
	code := run(ctx, []string{"load", table, samplesDir + "/orders", "--json"}, &stdout, &stderr)
	entries, _ := os.ReadDir(table)
	if code != exitRetry || len(entries) != 0 || !strings.Contains(stdout.String(), `"error":"interrupted`) || !strings.HasPrefix(stderr.String(), "error: interrupted") {
		t.Errorf("got %d, %v, %s, %s", code, entries, &stdout, &stderr)
	}
}

func TestManualNamesEveryFlag(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	var manual []byte
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	for _, cmd := range commands() {
		for _, group := range cmd.groups {
			for _, f := range group.flags {
				if !strings.Contains(string(manual), "`"+strings.TrimSpace(f.synopsis())+"`") {
					t.Errorf("the manual lacks %s of %s", f.synopsis(), cmd.name)
				}
			}
		}
	}
}
