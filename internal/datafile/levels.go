package datafile

import (
	"context"
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
)

// ShowsValues reports whether the footer shows that a leaf has a value in some row.
// If it does not, the leaf may still have one.
func (f *File) ShowsValues(leaf int) bool {
	for group := range f.RowGroups() {
		meta := f.chunk(group, leaf)
		nulls, counted := meta.Statistics.NullCount.Get()
		// Some writers put a zero where they have not counted, and then give no bounds either.
		if counted && nulls < meta.NumValues && meta.Statistics.Max.Valid {
			return true
		}
	}
	return false
}

var errFoundValue = errors.New("the leaf has a value")

// HighestLevel returns the greatest definition level in a leaf's rows, or 0 if there are none.
// It reads up to the first value, and never takes the footer's word that there is none.
func (f *File) HighestLevel(ctx context.Context, leaf int) (uint8, error) {
	described := f.Leaf(leaf)
	if f.ShowsValues(leaf) {
		return described.MaxDef, nil
	}
	levels := LevelsFeed(leaf)
	var highest uint8
	for group := range f.RowGroups() {
		err := f.EachOf(ctx, group, levels, described.NewVector(), func(_ int64, rows *column.Vector) error {
			highest = max(highest, slices.Max(rows.Def))
			if highest == described.MaxDef {
				return errFoundValue
			}
			return nil
		})
		if errors.Is(err, errFoundValue) {
			break
		}
		if err != nil {
			return 0, err
		}
	}
	return highest, nil
}
