package object

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

func TestPartsInFlightKeepToTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, parts := range map[int64]int64{30 << 20: 1, 200 << 20: 4, 1 << 30: 8, math.MaxInt64: 8} {
		debug.SetMemoryLimit(limit)
		store := New(nil, Options{Limits: DefaultLimits}).(storage.Uploader)
		if got, want := store.UploadMemory(2), (2+parts)*DefaultLimits.PartSize; got != want {
			t.Errorf("two writers hold %d bytes with a limit of %d, want %d", got, limit, want)
		}
	}
}
