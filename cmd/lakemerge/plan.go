package main

import "github.com/lakemerge/lakemerge/merge"

func planCommand() *command {
	return withJob(merge.Plan, &command{
		name: "plan", summary: "show what a load would do, and write nothing",
		about: `Shows what a load would do to the schema, and exits as the load would on that
decision. It takes the flags of load, writes nothing and needs only read access.`,
		examples: []example{
			{"See how new files would change the schema", "lake/orders incoming/orders"},
			{"Fail a check, with exit code 3, on any drift", "lake/orders incoming/orders --strict --json"},
		},
	})
}
