package text

import (
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

func styleOf(root *node, l *layout) *scalar.FileStyle {
	style := &scalar.FileStyle{Delimiter: l.dialect.Delimiter}
	root.walk(func(n *node) {
		if !n.shapes.isMixed() {
			style.Add(&n.evidence)
		}
	})
	return style
}

// needsOtherColumns reports whether some column cannot be settled by its own values.
func needsOtherColumns(root *node, style *scalar.FileStyle) (found bool) {
	root.walk(func(n *node) { found = found || style.NeedsOtherColumns(&n.evidence) })
	return found
}

// A settler reduces a file's nodes to its fields.
type settler struct {
	*Profile
	style *scalar.FileStyle
	// remarks are in order, and columns says which each is about.
	remarks []string
	columns map[string][]string
}

func (p *Profile) settle(root *node, style *scalar.FileStyle) (err error) {
	s := settler{Profile: p, style: style, columns: map[string][]string{}}
	if p.fields, err = s.children(root); err != nil {
		return err
	}
	s.markUnnamed()
	for _, remark := range s.remarks {
		p.note("read %s in %s", remark, listFields(s.columns[remark]))
	}
	return nil
}

// listFields spells the first few of some names.
func listFields(names []string) string {
	const most = 5
	spelled := make([]string, min(len(names), most))
	for i := range spelled {
		spelled[i] = fieldName(names[i])
	}
	list := strings.Join(spelled, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

func (s *settler) markUnnamed() {
	l := &s.layout
	index := make(map[string]int, len(s.fields))
	for at, f := range s.fields {
		index[f.name] = at
	}
	empty := l.maxCells - len(l.names)
	for i, name := range l.names {
		at, found := index[positionalName(i)]
		if name != "" || !found {
			continue
		}
		s.fields[at].unnamed = true
		if s.fields[at].shapes != 0 {
			s.note("the header has no name in cell %d, so the column is called %s", i+1, positionalName(i))
		} else {
			empty++
		}
	}
	if empty > 0 {
		s.note("ignored %s without a name", plural(empty, "empty column"))
	}
}

func (s *settler) children(parent *node) ([]*field, error) {
	fields := make([]*field, len(parent.order))
	for i, n := range parent.order {
		f := &field{name: n.spelling, shapes: n.shapes}
		fields[i] = f
		if clash := n.clash; clash != nil {
			return nil, twoSpellings(locate(s.input.Name, clash.line, parent.name()), clash.first, clash.second)
		}
		if n.shapes.isMixed() {
			s.note("%s is read as JSON text, as its values are not all objects, all arrays or all neither",
				fieldName(n.name()))
			continue
		}
		var err error
		if f.children, err = s.children(n); err != nil {
			return nil, err
		}
		f.finding = s.style.Settle(&n.evidence)
		s.remarkOn(n, f.finding)
	}
	return fields, nil
}

func (s *settler) remarkOn(n *node, finding scalar.Finding) {
	if reason := n.evidence.WhyString(finding); reason != "" {
		s.note("%s is read as string, as %s", fieldName(n.name()), reason)
	}
	for _, remark := range finding.Remarks() {
		if s.columns[remark] == nil {
			s.remarks = append(s.remarks, remark)
		}
		s.columns[remark] = append(s.columns[remark], n.name())
	}
}
