package discover

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A Naming says how the names of a feed's files tell their order, whichever folders they are in.
type Naming struct {
	// IsFullLoad tells the files that together hold all the source's rows.
	IsFullLoad func(uri string) bool
	// TimeOf returns the time in the name of a file of changes, as text that sorts rightly, or "".
	TimeOf func(uri string) string
}

// A Position is where a file stands in the order of a Naming.
type Position struct {
	Phase Phase
	key   string
}

// A Phase is a stretch of that order.
type Phase uint8

// The phases, first to last.
const (
	// FullLoad files share one position, since no key is in two of them.
	FullLoad Phase = iota
	// Timed files go by the time in their names. Their folders may spell the day first.
	Timed
	// Untimed files go by their paths, in natural order.
	Untimed
)

// PositionOf returns the position of a file, or the one that it will have when it has arrived.
func (n *Naming) PositionOf(uri string) Position {
	path := finalPath(filepath.ToSlash(uri))
	if n.IsFullLoad(path) {
		return Position{Phase: FullLoad}
	}
	if time := n.TimeOf(path); time != "" {
		return Position{Timed, time}
	}
	return Position{Untimed, string(appendNatural(nil, path))}
}

// Compare orders two positions.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Phase, other.Phase), strings.Compare(p.key, other.key))
}

// sort keeps the order of files with one position.
func (n *Naming) sort(files []File) {
	positions := make(map[string]Position, len(files))
	for _, f := range files {
		positions[f.URI] = n.PositionOf(f.URI)
	}
	slices.SortStableFunc(files, func(a, b File) int { return positions[a.URI].Compare(positions[b.URI]) })
}
