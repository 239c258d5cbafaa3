package source

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// packedWords is a binary format whose types are inferred, as a workbook's are. It counts the files
// that are inspected beside another.
type packedWords struct {
	words
	open, overlaps *atomic.Int64
}

func (p packedWords) Inspect(ctx context.Context, in format.Input) (format.Inspection, error) {
	if p.open.Add(1) > 1 {
		p.overlaps.Add(1)
	}
	defer p.open.Add(-1)
	time.Sleep(time.Second)
	return p.words.Inspect(ctx, in)
}

func (packedWords) Infer(files []format.Inspection, _ protocol.Type) ([]protocol.Type, error) {
	return slices.Repeat([]protocol.Type{files[0].Schema}, len(files)), nil
}

func (packedWords) ListFields(context.Context, format.Input, func([]string)) error { return nil }

func TestSmallPackedFilesAreInspectedInTurn(t *testing.T) {
	original, packed := formats, packedWords{open: new(atomic.Int64), overlaps: new(atomic.Int64)}
	t.Cleanup(func() { formats = original })
	formats = append(slices.Clip(formats), &Format{"words", nil, "Words", list{".words"}, packed})
	files := map[string]string{}
	for i := range 5 {
		files[fmt.Sprint(i, ".words")] = wordsSignature + "one"
	}
	synctest.Test(t, func(t *testing.T) {
		if got := readFirstColumn(t, files); len(got) != len(files) {
			t.Errorf("got %q", got)
		}
	})
	if n := packed.overlaps.Load(); n > 0 {
		t.Errorf("%d files were inspected beside another, in a budget that has room for one", n)
	}
}
