package budget_test

import (
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func TestSharesFitTheWhole(t *testing.T) {
	for memory := int64(1 << 20); memory <= 1<<42; memory += memory / 2 {
		b := budget.Budget{Memory: memory}
		for stage, bytes := range map[string]int64{
			"append":   b.Buffered() + b.InFlight() + b.RowGroup() + b.Batch() + b.Cursors(),
			"matching": b.Buffered() + b.Index() + b.Batch() + b.Cursors(),
			"updating": b.Buffered() + b.InFlight() + b.RowGroup() + int64(b.Workers())*b.Patch(),
		} {
			if bytes > memory*3/4 {
				t.Errorf("%s takes %d of %d bytes", stage, bytes, memory)
			}
		}
		if b.Chunk() > b.InFlight() || b.RowGroup() > b.Buffered() {
			t.Errorf("of %d bytes, one chunk or row group exceeds its share", memory)
		}
	}
}

func TestTheSmallestBudgetStillWorks(t *testing.T) {
	// A chunk limit of 0 would mean none.
	if b := (budget.Budget{Memory: 1}); b.Workers() != 1 || b.Requests() < 1 || b.OpenFiles() != 1 || b.Chunk() < 1 {
		t.Errorf("%d workers, %d requests, %d files, chunks of %d", b.Workers(), b.Requests(), b.OpenFiles(), b.Chunk())
	}
}

type bucket struct{ storage.Store }

func (bucket) UploadMemory(writers int) int64 { return int64(writers) * 16 << 20 }

func TestUploadsTakeTheirRoomFromTheBuffers(t *testing.T) {
	whole := budget.Budget{Memory: 128 << 20}
	plain := whole.WritingTo(storage.Location{Store: storagetest.NewMemory()})
	inBucket := whole.WritingTo(storage.Location{Store: bucket{}})
	if plain != whole || inBucket.Buffered() > whole.Buffered()*2/3 {
		t.Errorf("buffers have %d bytes without uploads, and %d with them", plain.Buffered(), inBucket.Buffered())
	}
}

func TestNarrowPartitionsEachWaitInPiecesWorthListing(t *testing.T) {
	b := budget.Budget{Memory: 256 << 20}
	for _, leaves := range []int{1, 2, 32} {
		if piece := b.Buffered() / int64(b.Partitions(leaves)); piece < 32<<10 {
			t.Errorf("with %d leaves a partition has %d bytes", leaves, piece)
		}
	}
}
