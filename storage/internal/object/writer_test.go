package object

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestPartsInFlightKeepToTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, want := range map[int64]int{30 << 20: 1, 200 << 20: 4, 1 << 30: 8, math.MaxInt64: 8} {
		debug.SetMemoryLimit(limit)
		if got := cap(New(nil, Options{Limits: DefaultLimits}).(*store).uploads); got != want {
			t.Errorf("%d parts with a limit of %d, want %d", got, limit, want)
		}
	}
}
