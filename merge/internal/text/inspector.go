package text

import (
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// shapes is a set of the shapes that a field's values have.
type shapes uint8

const (
	scalarShape shapes = 1 << iota
	objectShape
	arrayShape
)

// A node gathers what the good rows of a file, or of a part of it, have at one path.
type node struct {
	target
	evidence scalar.Evidence
	shapes   shapes
	// line is where the field first appears, or 0 if no good row has it.
	line int64
	// uses counts the times that the field is there, and objects those when it is an object.
	uses, objects int64
	// order lists the children that good rows have. byName has all, by their exact spelling.
	order  []*node
	byName map[string]*node
	parent *node

	row struct {
		shapes        shapes
		uses, objects int64
	}
	// object is the serial number of the last object that had the field.
	object int64
}

func newNode(t target, parent *node) *node {
	return &node{target: t, evidence: scalar.Evidence{Column: t.column()}, parent: parent}
}

// An inspector judges records against the known schema, and sums up the good ones.
type inspector struct {
	*scanner
	root    *node
	columns []*node
	// nodes counts the fields so far, and ignored those that are left out.
	nodes, ignored int
	// touched are the nodes of the current row.
	touched []*node
	objects int64
	// checkNulls makes a null in a NOT NULL field a fault, and present lists, by path, such fields that the file has.
	checkNulls bool
	present    map[string][]string
}

func newInspector(p *Profile, s *scanner) *inspector {
	in := &inspector{scanner: s, root: newNode(rootTarget(p.settings, p.known), nil), checkNulls: p.settings.options.Lenient}
	in.root.line = 1
	for i := range s.layout.names {
		n := in.child(in.root, s.layout.columnName(i))
		if in.columns = append(in.columns, n); !n.ignored {
			n.line, in.root.order = max(s.layout.line-1, 1), append(in.root.order, n)
		}
	}
	return in
}

func (in *inspector) child(parent *node, name string) *node {
	if n := parent.byName[name]; n != nil {
		return n
	}
	name = strings.Clone(name)
	n := newNode(parent.child(name), parent)
	if n.ignored {
		if in.ignored++; in.ignored > MaxColumns {
			return n
		}
	} else if in.nodes++; in.nodes > MaxColumns {
		in.fatal = tooManyFields(locate(in.file, in.line, parent.name()))
		in.json.Abandon()
		n.ignored = true
		return n
	}
	if parent.byName == nil {
		parent.byName = map[string]*node{}
	}
	parent.byName[name] = n
	return n
}

func tooManyFields(where string) error {
	return fault.BadData("%s: the file has more than the limit of %d columns and nested fields; "+
		"if an object's keys are data, read it with --cast COLUMN=string or as a map<string,string>", where, MaxColumns)
}

// judge looks at the scanner's record, and adds it to the sums unless it is bad.
func (in *inspector) judge() {
	switch {
	case in.bad != nil:
	case in.layout.framing == delimited:
		in.cells()
	default:
		in.json.Reset(in.raw)
		in.value(in.root)
		in.endJSON("", in.raw)
	}
	for _, n := range in.touched {
		if n.row.shapes&scalarShape != 0 {
			n.evidence.EndRow(in.bad == nil)
		}
		if in.bad == nil {
			n.shapes, n.uses, n.objects = n.shapes|n.row.shapes, n.uses+n.row.uses, n.objects+n.row.objects
			if n.line == 0 {
				n.line, n.parent.order = in.line, append(n.parent.order, n)
			}
		}
		n.row.shapes, n.row.uses, n.row.objects = 0, 0, 0
	}
	in.touched = in.touched[:0]
}

func (in *inspector) touch(n *node) {
	if n.row.uses++; n.row.uses == 1 {
		in.touched = append(in.touched, n)
	}
}

func (in *inspector) cells() {
	for i, n := range in.columns {
		if n.ignored {
			continue
		}
		switch text, origin, ok := in.cell(i); {
		case !ok || n.evidence.Covers(text, origin):
		case n.nested && !n.evidence.IsNull(text, origin, n.known.Kind):
			in.json.Reset(text)
			in.value(n)
			in.endJSON(n.name(), text)
		default:
			in.touch(n)
			in.scalar(n, text, origin, false)
		}
		if in.bad != nil {
			return
		}
	}
}

func (in *inspector) scalar(n *node, text string, origin scalar.Origin, null bool) {
	switch {
	case null || n.evidence.IsNull(text, origin, n.known.Kind):
		if n.required && in.checkNulls {
			in.refuseNull(&n.target)
		}
	case n.nested:
		in.refuse(n.name(), text, scalar.Problem("is not a valid "+n.known.String()))
	default:
		n.row.shapes |= scalarShape
		if problem := n.evidence.Observe(text, origin, in.line); problem != "" {
			in.refuse(n.name(), text, problem)
		}
	}
}

func (in *inspector) value(n *node) {
	in.touch(n)
	switch first, kind := in.json.Peek(), n.known.Kind; {
	case first != '{' && first != '[':
		if text, origin, null := in.scalarValue(first); null || !n.evidence.Covers(text, origin) {
			in.scalar(n, text, origin, null)
		}
	case kind == protocol.String || kind == protocol.Binary:
		in.scalar(n, in.json.Skip(), scalar.JSONLiteral, false)
	case first == '{' && (kind == protocol.Struct || n.isNew()):
		in.object(n)
	case first == '{' && kind == protocol.Map:
		n.row.shapes |= objectShape
		key, value := in.child(n, keyName), in.child(n, valueName)
		in.entries(&n.target, func(text string) {
			in.touch(key)
			key.row.shapes = scalarShape
			if problem := key.evidence.Observe(text, scalar.JSONString, in.line); problem != "" {
				in.refuse(key.name(), text, problem)
			}
			in.value(value)
		})
	case first == '[' && (kind == protocol.Array || n.isNew()):
		n.row.shapes |= arrayShape
		element := in.child(n, elementName)
		for more := in.json.Enter(']'); more; more = in.json.More(']') {
			in.value(element)
		}
	default:
		in.refuseShape(&n.target)
	}
}

func (in *inspector) object(n *node) {
	n.row.shapes |= objectShape
	n.row.objects++
	in.objects++
	serial := in.objects
	for more := in.json.Enter('}'); more; more = in.json.More('}') {
		key := in.json.Key()
		child := in.child(n, key)
		switch {
		case child.ignored:
			in.json.Skip()
			continue
		case child.object == serial:
			in.refuseRepeat(&n.target, key)
		case n.forced && child.isNew():
			in.refuse(n.name(), key, scalar.Problem("is not a field of "+n.known.String()+", the type that --cast names"))
		}
		child.object = serial
		in.value(child)
	}
	if in.present != nil {
		for _, name := range in.present[n.name()] {
			if child := in.child(n, name); child.object != serial {
				in.refuseNull(&child.target)
			}
		}
	}
}

// merge adds the sums of a later part of the file, and returns how many fields that adds.
func (n *node) merge(later *node) (added int) {
	n.evidence.Merge(&later.evidence)
	n.shapes, n.uses, n.objects = n.shapes|later.shapes, n.uses+later.uses, n.objects+later.objects
	for _, child := range later.order {
		name := child.path[len(child.path)-1]
		own := n.byName[name]
		if own == nil {
			own, added = newNode(child.target, n), added+1
			if own.line = child.line; n.byName == nil {
				n.byName = map[string]*node{}
			}
			n.byName[name], n.order = own, append(n.order, own)
		}
		added += own.merge(child)
	}
	return added
}

// isMixed reports whether a new field has values of several shapes, which only their JSON text can hold.
func (s shapes) isMixed() bool { return s&(s-1) != 0 }

// walk calls a function for every node below, except within those of mixed shapes.
func (n *node) walk(visit func(*node)) {
	for _, child := range n.order {
		if visit(child); !child.shapes.isMixed() {
			child.walk(visit)
		}
	}
}
