package source

// SchemaMemory estimates what describes the columns of the wide files, once they are bound to a
// table of so many leaves. The first file's is a part of what any job needs.
func (s *Set) SchemaMemory(leaves int) (bytes int64) {
	const (
		wide = 256
		// Each text file keeps what was found in its columns, and each shape its fields and steps.
		perInferred, perField, perStep = 200, 300, 400
	)
	seen := map[*shape]bool{}
	for i, f := range s.Files {
		if i > 0 && f.isInferred() && f.own.leaves >= wide {
			bytes += perInferred * int64(f.own.leaves)
		}
		if i > 0 && !seen[f.shape] && leaves >= wide {
			bytes += perField*int64(f.own.leaves) + perStep*int64(leaves)
		}
		seen[f.shape] = true
	}
	return bytes
}
