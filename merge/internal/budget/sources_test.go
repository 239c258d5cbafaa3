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

func TestBothRemediesMakeABatchFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listing := rapid.Int64Range(0, 1<<30).Draw(t, "listing")
		each := rapid.Int64Range(budget.BatchFile, 1<<20).Draw(t, "each")
		check := func(mebibytes int64, count int) error {
			files := budget.Files{Count: count, Bytes: each * int64(count), Each: each, InSteps: true}
			return budget.Budget{Memory: mebibytes << 20}.Beside(listing).CheckFiles(files)
		}
		memory, count := rapid.Int64Range(64, 4096).Draw(t, "MiB"), rapid.IntRange(1, 1e6).Draw(t, "files")
		err := check(memory, count)
		if err == nil {
			return
		}
		var more int64
		var fewer int
		_, remedy, _ := strings.Cut(err.Error(), "; ")
		const format = "pass --memory %dMiB, or load them over several runs with --max-files %d"
		if _, failure := fmt.Sscanf(remedy, format, &more, &fewer); failure != nil || !errors.Is(err, fault.ErrUsage) {
			t.Fatal(err)
		}
		if err := errors.Join(check(more, count), check(memory, fewer)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestALongListingShrinksBuffersAndLeavesRoomForABatch(t *testing.T) {
	whole := budget.Budget{Memory: 256 << 20}
	rest := whole.Beside(1e6 * budget.ListedFile)
	if rest.Buffered() >= whole.Buffered()/2 {
		t.Errorf("buffers have %d of %d bytes", rest.Buffered(), whole.Buffered())
	}
	if err := rest.CheckFiles(budget.Files{Count: 10_000, Bytes: 10_000 * 2000}); err != nil {
		t.Error(err)
	}
}
