package stream

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

func TestAFooterTakesExactlyItsLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end")
		line := rapid.Map(rapid.SampledFrom([]int{0, 1, 30_000, 64<<10 - 2, 64<<10 - 1, 200_000}), func(n int) string { return strings.Repeat("x", n) + end })
		rows := strings.Join(rapid.SliceOfN(line, 0, 8).Draw(t, "rows"), "")
		below := append(rapid.SliceOfN(line, 0, 3).Draw(t, "footer"), "Total")
		tail := rapid.SampledFrom([]string{"", end, end + " " + end}).Draw(t, "tail")
		got, err := io.ReadAll(&footer{text: iotest.HalfReader(strings.NewReader(rows + strings.Join(below, "") + tail)), lines: len(below), limit: DefaultLimit})
		if err != nil || string(got) != rows {
			t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(rows))
		}
	})
}

func TestAFooterIsNotHeldWithoutLimit(t *testing.T) {
	endless := &footer{text: strings.NewReader(strings.Repeat("x", 2<<20) + "\n"), lines: 1, limit: Limit{Record: 1 << 20}}
	if _, err := io.ReadAll(endless); !errors.Is(err, fault.ErrBadData) {
		t.Errorf("got %v", err)
	}
}
