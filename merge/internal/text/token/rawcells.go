package token

// RawCells returns the current record's cells as they are written, with their quotes and escapes.
func (r *CSV) RawCells() (cells []string) {
	again := CSV{Dialect: r.Dialect, Escaped: r.Escaped}
	again.Reset(r.Raw, r.Line)
	for start := 0; start <= len(r.Raw); {
		at := start
		for r.Spaced && at < len(r.Raw) && r.Raw[at] == ' ' {
			at++
		}
		var end int
		if at < len(r.Raw) && r.Raw[at] == r.Quote && r.Quote != 0 {
			_, end = again.quotedCell(at)
		} else {
			_, end = again.unquotedCell(at)
		}
		cells = append(cells, r.Raw[start:end])
		start = end + len(r.Delimiter)
	}
	return cells
}
