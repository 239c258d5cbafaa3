package main

import (
	"strings"
	"testing"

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
