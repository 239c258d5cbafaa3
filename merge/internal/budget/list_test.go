package budget_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

func TestTheMemoryThatARefusalNamesHoldsTwiceTheList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		beside, bytes := rapid.Int64Range(0, 1<<30).Draw(t, "beside"), rapid.Int64Range(0, 1<<32).Draw(t, "bytes")
		listIn := func(mebibytes int64) *budget.List {
			return budget.Budget{Memory: mebibytes << 20}.Beside(beside).DataFiles()
		}
		memory := rapid.Int64Range(64, 4096).Draw(t, "MiB")
		list := listIn(memory)
		if list.Add(bytes) {
			if err := list.Err(); err != nil || bytes > memory<<20*5/8 {
				t.Fatalf("the list is said to fit: %v", err)
			}
			return
		}
		var more int64
		_, remedy, _ := strings.Cut(list.Err().Error(), "; ")
		if _, err := fmt.Sscanf(remedy, "pass --memory %dMiB", &more); err != nil || !errors.Is(list.Err(), fault.ErrUsage) {
			t.Fatal(list.Err())
		}
		if err := listIn(more).Check(2 * bytes); err != nil {
			t.Fatal(err)
		}
	})
}
