package main

import (
	"context"
	"io"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/downstream"
)

func planCommand() *command {
	p := &plan{}
	cmd := withJob(p.do, &command{
		name: "plan", summary: "show what a load would do, and write nothing",
		about: `Shows what a load would do to the schema, and exits as the load would on that
decision. It takes the flags of load, writes nothing and needs only read access.`,
		examples: []example{
			{"See how new files would change the schema", "lake/orders incoming/orders"},
			{"Fail a check, with exit code 3, on any drift", "lake/orders incoming/orders --strict --json"},
			{"Prepare a warehouse for the change", "lake/orders incoming/orders --ddl postgres --name public.orders"},
		},
	})
	cmd.groups = append(cmd.groups, flagGroup{"Downstream", targetFlags("ddl", "print the change as SQL for", &p.target)})
	p.report, cmd.run = cmd.run, p.run
	return cmd
}

type plan struct {
	target downstream.Target
	// report does the job and prints its report.
	report func(context.Context, *invocation, []string) error
	script string
}

func (p *plan) do(ctx context.Context, job merge.Job) (*merge.Report, error) {
	report, err := merge.Plan(ctx, job)
	if p.target.Dialect == "" || err != nil && report.Status != merge.StatusHeld {
		return report, err
	}
	var unspeakable error
	if p.script, unspeakable = p.target.Planned(job, report); unspeakable != nil {
		report.Status = merge.StatusFailed
		return report, unspeakable
	}
	return report, err
}

// run leaves standard output to the script, if one is asked for, and sends the report to standard error.
func (p *plan) run(ctx context.Context, inv *invocation, operands []string) error {
	if p.target == (downstream.Target{}) {
		return p.report(ctx, inv, operands)
	}
	if err := checkTarget("ddl", p.target); err != nil {
		return err
	}
	stdout := inv.stdout
	if inv.stdout = inv.stderr; inv.json {
		inv.stdout = console.NewStream(io.Discard)
	}
	err := p.report(ctx, inv, operands)
	if inv.stdout = stdout; inv.json {
		inv.answer(struct {
			*merge.Report
			DDL string `json:"ddl"`
		}{inv.outcomes[0].Report, p.script})
	} else {
		printScript(inv.stdout, p.script)
	}
	return err
}
