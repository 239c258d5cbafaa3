package column

import "bytes"

// CheckNotNull returns a ValueError for the first row in which a field on the leaf's path is null and may not be.
func CheckNotNull(leaf Leaf, v *Vector) error {
	var level uint8
	for i, f := range leaf.Path {
		if !f.Nullable {
			if entry := bytes.IndexByte(v.Def, level); entry >= 0 {
				return &ValueError{
					Row: int64(v.RowOfEntry(entry)), Column: Leaf{Path: leaf.Path[:i+1]}.Name(),
					Value: "null", Problem: "is not allowed, since the table's column is NOT NULL; give every row a value",
				}
			}
		}
		level += levelsOf(f.Type)
	}
	return nil
}
