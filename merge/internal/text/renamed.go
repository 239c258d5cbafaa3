package text

import (
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A file of JSON may span the renaming of a field, so that some records have the former name and
// others the present one. Both are then read as the present one, unless a record has both.

// presentName returns the known schema's name for a key, unless the job leaves out that key alone.
func (t *target) presentName(key string) string {
	at := t.indexOf(key)
	if at < 0 || reshape.FormerNames(t.known.Fields[at]) == nil {
		return key
	}
	name := t.known.Fields[at].Name
	if t.leavesOut(key) && !t.settings.excludes(name) {
		return key
	}
	return name
}

// leavesOut reports whether the user excludes a top-level name that no expression reads.
func (t *target) leavesOut(key string) bool {
	return len(t.path) == 0 && t.settings.excludes(key) && t.settings.options.Ignore([]string{key})
}

// readName returns the name that a key is read under.
func (t *target) readName(key string) string {
	if t.settings.joinsNames {
		return t.presentName(key)
	}
	return key
}

// spansRenaming reports whether the objects at or below a node have two names of one field.
func (n *node) spansRenaming() bool {
	names := make(map[string]bool, len(n.order))
	for _, child := range n.order {
		names[protocol.FoldName(n.presentName(child.spelling))] = true
	}
	return len(names) < len(n.order) || slices.ContainsFunc(n.order, (*node).spansRenaming)
}

// hasClash reports whether an object below a node has a field under two keys.
func (n *node) hasClash() (found bool) {
	n.walk(func(n *node) { found = found || n.clash != nil })
	return found
}

// reviseNames reports whether the next pass is to join names, or to keep them apart after all.
func (in *inspection) reviseNames() bool {
	switch {
	case in.settings.joinsNames && in.root.hasClash():
		in.hasBothNames = true
	case in.settings.joinsNames || in.hasBothNames || !in.profile.input.Format.isJSON() || !in.root.spansRenaming():
		return false
	}
	revised := *in.settings
	revised.joinsNames = !in.hasBothNames
	in.settings = &revised
	return true
}
