package text

import (
	"cmp"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// shapes is a set of the shapes that a field's values have.
type shapes uint8

const (
	scalarShape shapes = 1 << iota
	objectShape
	arrayShape
	// emptyArrayShape is [], which among objects is null.
	emptyArrayShape
)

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
	in := &inspector{
		scanner:    s,
		root:       newNode(rootTarget(p.settings, p.known), nil),
		checkNulls: p.settings.options.Lenient,
	}
	in.root.line = 1
	for i := range s.layout.names {
		n := in.child(in.root, s.layout.columnName(i))
		in.columns = append(in.columns, n)
		if !n.ignored {
			n.line = max(s.layout.line-1, 1)
			in.root.order = append(in.root.order, n)
		}
	}
	return in
}

func (in *inspector) child(parent *node, name string) *node {
	if n := parent.byName[name]; n != nil {
		return n
	}
	name = strings.Clone(name)
	folded := protocol.FoldName(name)
	if n := parent.byName[folded]; n != nil {
		return n
	}
	n := newNode(parent.child(name), parent)
	if n.ignored {
		in.ignored++
		if in.ignored > MaxColumns {
			return n
		}
	} else {
		in.nodes++
		if in.nodes > MaxColumns {
			in.fatal = tooManyFields(in.file, in.line, parent)
			in.json.Abandon()
			n.ignored = true
			return n
		}
	}
	if parent.byName == nil {
		parent.byName = map[string]*node{}
	}
	parent.byName[name], parent.byName[folded] = n, n
	return n
}

func tooManyFields(file string, line int64, parent *node) error {
	remedy := "take the wanted ones with --include"
	if len(parent.path) > 0 {
		remedy = "if the object's keys are data, read it as text with " + parent.castFlag("string")
	}
	if len(parent.path) == 1 {
		remedy += ", or with " + parent.castFlag("map<string,string>")
	}
	return fault.BadData("%s: the file has more than the limit of %d columns and nested fields; %s",
		locate(file, line, parent.name()), MaxColumns, remedy)
}

// inspectRecord looks at the scanner's record, and adds it to the sums unless it is bad.
func (in *inspector) inspectRecord() {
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
			n.shapes |= n.row.shapes
			n.uses += n.row.uses
			n.objects += n.row.objects
			if n.line == 0 {
				n.line = in.line
				n.parent.order = append(n.parent.order, n)
				n.spelling = strings.Clone(cmp.Or(n.row.spelling, n.spelling))
			}
			n.clash = cmp.Or(n.clash, n.row.clash)
		}
		n.row.shapes, n.row.uses, n.row.objects, n.row.spelling, n.row.clash = 0, 0, 0, "", nil
	}
	in.touched = in.touched[:0]
}

func (in *inspector) touch(n *node) {
	n.row.uses++
	if n.row.uses == 1 {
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
		case in.misfits != nil && in.rescuesCell(&n.target, text):
		case n.nested && !n.evidence.IsNull(text, origin, n.known.Kind):
			in.json.Reset(text)
			in.value(n)
			in.endCell(&n.target, text)
		default:
			in.touch(n)
			in.scalar(n, text, origin, false)
		}
		if in.bad != nil {
			return
		}
	}
}

func (in *inspector) scalar(n *node, text string, origin token.Origin, null bool) {
	switch {
	case null || n.evidence.IsNull(text, origin, n.known.Kind):
		if n.required && in.checkNulls {
			in.refuseNull(&n.target)
		}
	case n.nested:
		in.refuseMisfit(&n.target, text, scalar.Problem("is not a valid "+n.known.String()))
	default:
		n.row.shapes |= scalarShape
		if problem := n.evidence.Observe(text, origin, in.line); problem != "" {
			in.refuseValue(&n.target, text, problem)
		}
	}
}

func (in *inspector) value(n *node) {
	in.touch(n)
	switch first, kind := in.json.Peek(), n.known.Kind; {
	case in.misfits != nil && in.rescuesValue(&n.target):
	case first != '{' && first != '[':
		if text, origin, null := in.scalarValue(first); null || !n.evidence.Covers(text, origin) {
			in.scalar(n, text, origin, null)
		}
	case kind == protocol.String || kind == protocol.Binary:
		in.scalar(n, in.json.Skip(), token.JSONLiteral, false)
	case first == '{' && (kind == protocol.Struct || n.isNew()):
		in.object(n)
	case first == '{' && kind == protocol.Map:
		n.row.shapes |= objectShape
		key, value := in.child(n, keyName), in.child(n, valueName)
		in.entries(&n.target, func(text string) {
			in.touch(key)
			key.row.shapes = scalarShape
			if problem := key.evidence.Observe(text, token.JSONString, in.line); problem != "" {
				in.refuseMisfit(&key.target, text, problem)
			}
			in.value(value)
		})
	case first == '[' && n.wantsObject() && in.json.TakeEmptyArray():
		in.scalar(n, "", token.JSONLiteral, true)
	case first == '[' && n.isNew() && in.json.TakeEmptyArray():
		n.row.shapes |= emptyArrayShape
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
		name := n.readName(key)
		child := in.child(n, name)
		switch {
		case child.ignored:
			in.json.Skip()
			continue
		case child.object == serial && child.key != key:
			child.row.clash = &caseClash{in.line, strings.Clone(child.key), strings.Clone(key)}
		case child.object == serial:
			in.refuseRepeat(&n.target, key)
		case n.forced && child.isNew():
			problem := "is not a field of " + n.known.String() + ", the type that --cast names"
			in.refuseMisfit(&n.target, key, scalar.Problem(problem))
		}
		child.object, child.key = serial, key
		child.row.spelling = cmp.Or(child.row.spelling, name)
		in.value(child)
	}
	if in.present != nil {
		for _, name := range in.present[protocol.FoldName(n.name())] {
			if child := in.child(n, name); child.object != serial {
				in.refuseNull(&child.target)
			}
		}
	}
}

// isMixed reports whether a new field has values of several shapes, which only their JSON text can hold.
func (s shapes) isMixed() bool {
	if s&(objectShape|arrayShape) != 0 {
		s &^= emptyArrayShape
	}
	return s&(s-1) != 0
}

// isArray reports whether a field that is not mixed holds arrays.
func (s shapes) isArray() bool { return s&arrayShape != 0 || s == emptyArrayShape }
