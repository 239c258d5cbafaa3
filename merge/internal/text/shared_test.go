package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/testdata/heap"
)

// The estimate decides which batches are refused, so it must be near what the profiles hold.
func TestSharedCountsWhatProfilesHold(t *testing.T) {
	const files, columns = 300, 100
	row := func(cell func(c int) string) string {
		cells := make([]string, columns)
		for c := range cells {
			cells[c] = cell(c)
		}
		return strings.Join(cells, ",") + "\n"
	}
	numbers := func(i int) string { return row(func(c int) string { return fmt.Sprint(i * c) }) }
	header := func(i int) string { return row(func(c int) string { return fmt.Sprintf("c%d_%d", i, c) }) }
	for name, c := range map[string]struct {
		content func(i int) string
		most    int // for each column of each file
		schemas int64
	}{
		"alike":      {func(i int) string { return header(0) + numbers(i) }, 32, 1},
		"two shapes": {func(i int) string { return header(i%2) + numbers(i) }, 40, 2},
		"titled":     {func(i int) string { return fmt.Sprintf("Report %d\n\n", i) + header(0) + numbers(i) }, 170, 1},
		"all unlike": {func(i int) string { return header(i) + numbers(i) }, 450, files},
	} {
		settings, _ := NewSettings(Options{})
		inputs, profiles, shared := make([]Input, files), make([]*Profile, files), &Shared{}
		for i := range inputs {
			inputs[i] = inputOf("in.csv", c.content(i))
			inputs[i].Shared = shared
		}
		before := heap.Live()
		for i, input := range inputs {
			var err error
			if profiles[i], err = Inspect(t.Context(), input, typeOf(""), settings, false); err != nil {
				t.Fatal(err)
			}
		}
		held := heap.Live() - before
		counted, leaves, names := shared.Memory()
		if ratio := float64(counted) / float64(held); ratio < 0.8 || ratio > 1.3 || held > c.most*files*columns {
			t.Errorf("%s: %d bytes are held, and %d counted", name, held, counted)
		}
		if leaves != c.schemas*columns || names != leaves || len(profiles[files-1].fields) != columns || len(inputs) != files {
			t.Errorf("%s: %d leaves", name, leaves)
		}
	}
}
