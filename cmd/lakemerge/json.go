package main

import (
	"bytes"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

// printJSON prints the one JSON object of a run.
func (inv *invocation) printJSON(object any) {
	inv.printedJSON = true
	inv.stdout.Printf("%s\n", console.JSON(object))
}

// answer prints a result as JSON or as text, whichever is asked for.
func (inv *invocation) answer(object any, text string) {
	if inv.json {
		inv.printJSON(object)
	} else {
		inv.stdout.Printf("%s", text)
	}
}

// startJSONList opens the one JSON object with a list, whose elements the caller then streams.
func (inv *invocation) startJSONList(name string) { inv.stdout.Printf(`{%q:[`, name) }

// endJSONList closes that list, and ends the object with the members of rest.
func (inv *invocation) endJSONList(rest any) {
	inv.printedJSON = true
	inv.stdout.Printf("\n],%s\n", bytes.TrimPrefix(console.JSON(rest), []byte("{")))
}

// failureJSON returns the object for an error that a command had no chance to report.
// A command with a report prints that, so that its members are there on failure too.
func failureJSON(command, table string, err error) any {
	failedUpkeep := upkeep.Report{
		Table:    table,
		Status:   merge.StatusFailed,
		Warnings: []string{},
		Error:    errorText(err),
	}
	switch command {
	case "load", "plan", "alter", "delete":
		return reportForJSON(merge.Report{Table: table, Status: merge.StatusFailed}, err)
	case "run":
		return runSummary[outcome]{[]outcome{}, errorText(err)}
	case "optimize":
		return upkeep.OptimizeReport{Report: failedUpkeep}
	case "vacuum":
		return upkeep.VacuumReport{Report: failedUpkeep, Paths: []string{}}
	case "restore":
		return upkeep.RestoreReport{Report: failedUpkeep, Sources: []string{}}
	default:
		return struct {
			Table string `json:"table,omitempty"`
			Error string `json:"error"`
		}{table, err.Error()}
	}
}

func errorText(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}

// orEmpty keeps an empty list from being printed as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func orEmptyMap(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}
