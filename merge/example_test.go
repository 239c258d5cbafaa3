package merge_test

import (
	"context"
	"fmt"
	"os"

	"github.com/lakemerge/lakemerge/merge"
)

// Load daily files whose schema drifts. The second run finds nothing new.
func Example() {
	table, err := os.MkdirTemp("", "orders")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer os.RemoveAll(table)

	job := merge.Job{Table: table, Sources: []string{"../testdata/orders"}, Key: []string{"id"}}
	for range 2 {
		report, err := merge.Load(context.Background(), job)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s: version %d, %d files, %d rows inserted\n", report.Status, *report.Version, report.Files.Loaded, report.Rows.Inserted)
	}
	// Output:
	// loaded: version 0, 4 files, 10 rows inserted
	// unchanged: version 0, 0 files, 0 rows inserted
}
