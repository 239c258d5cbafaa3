package main

import "github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"

// answer prints the one JSON object of a run.
func (inv *invocation) answer(object any) {
	inv.answered = true
	inv.stdout.Printf("%s\n", console.JSON(object))
}

// failure returns the JSON object for an error. The command is nil if there is none by the given name.
func (c *command) failure(table string, err error) any {
	if c != nil && c.failed != nil {
		return c.failed(table, err)
	}
	return struct {
		Table string `json:"table,omitempty"`
		Error string `json:"error"`
	}{table, err.Error()}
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
