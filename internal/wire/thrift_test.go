package wire_test

import (
	"bytes"
	"testing"

	"github.com/lakemerge/lakemerge/internal/wire"
)

// FuzzFooter holds that a footer which is read as a stream loses no row group.
func FuzzFooter(f *testing.F) {
	group := wire.RowGroup{NumRows: 3}
	seed, err := wire.Marshal(&wire.Footer{NumRows: 6, RowGroups: []wire.RowGroup{group, group}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var whole, streamed wire.Footer
		_, wholeErr := wire.Unmarshal(data, &whole)
		groups := 0
		err := wire.ReadFooter(bytes.NewReader(data), int64(len(data)), &streamed, func(*wire.RowGroup) error {
			groups++
			return nil
		})
		if err == nil && wholeErr == nil && groups < len(whole.RowGroups) {
			t.Fatalf("got %d row groups, and %d from the whole", groups, len(whole.RowGroups))
		}
	})
}
