package text

import (
	"cmp"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// A node gathers what the good rows of a file, or of a part of it, have at one path.
type node struct {
	target
	evidence scalar.Evidence
	shapes   shapes
	// line is where the field first appears, or 0 if no good row has it, and spelling is its name there.
	line     int64
	spelling string
	// clash is set if one object has the field in two spellings.
	clash *caseClash
	// uses counts the times that the field is there, and objects those when it is an object.
	uses, objects int64
	// order lists the children that good rows have. byName has all, by their folded name and by spellings of it.
	order  []*node
	byName map[string]*node
	parent *node

	row struct {
		shapes        shapes
		uses, objects int64
		spelling      string
		clash         *caseClash
	}
	// object is the serial number of the last object that had the field, and key its spelling there.
	object int64
	key    string
}

type caseClash struct {
	line          int64
	first, second string
}

func newNode(t target, parent *node) *node {
	n := &node{target: t, evidence: scalar.Evidence{Column: t.column()}, parent: parent}
	if parent != nil {
		n.spelling = t.path[len(t.path)-1]
	}
	return n
}

// merge adds the sums of a later part of the file, and returns how many fields that adds.
func (n *node) merge(later *node) (added int) {
	n.evidence.Merge(&later.evidence)
	n.shapes |= later.shapes
	n.uses += later.uses
	n.objects += later.objects
	n.clash = cmp.Or(n.clash, later.clash)
	for _, child := range later.order {
		name := protocol.FoldName(child.spelling)
		own := n.byName[name]
		if own == nil {
			own = newNode(child.target, n)
			added++
			own.line, own.spelling = child.line, child.spelling
			if n.byName == nil {
				n.byName = map[string]*node{}
			}
			n.byName[name] = own
			n.order = append(n.order, own)
		}
		added += own.merge(child)
	}
	return added
}

// widest returns the object with the most fields, at or below a node.
func (n *node) widest() *node {
	widest := n
	n.walk(func(other *node) {
		if len(other.order) > len(widest.order) {
			widest = other
		}
	})
	return widest
}

// walk calls a function for every node below, except within those of mixed shapes.
func (n *node) walk(visit func(*node)) {
	for _, child := range n.order {
		visit(child)
		if !child.shapes.isMixed() {
			child.walk(visit)
		}
	}
}
