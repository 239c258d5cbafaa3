package source

import (
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A derivation is how the files of a shape go through --derive and --where.
type derivation struct {
	*derive.Step
	// readable is the shape of all the columns, those that the job leaves out too.
	readable *conform.Shape
	// The rest is set by Bind. The inputs' steps lie between those of the table and of the marker.
	firstInput, inputs int
	outputs            []output
}

// An output is a leaf, of the table or the marker, that an expression fills.
type output struct {
	*derive.Output
	leaf int
	to   protocol.Type
}

// deriveColumns compiles the job's expressions for all the shapes, and gives each its derived columns.
func (s *Set) deriveColumns(folderTypes map[string]protocol.Type) (err error) {
	var firsts []*File
	var sources []evolve.Source
	sourceOf := map[*shape]int{}
	for _, f := range s.Files {
		if at, seen := sourceOf[f.shape]; seen {
			sources[at].NoRows = sources[at].NoRows && f.noRows
			continue
		}
		readable, err := s.options.Rules.CastsAlone().Apply(f.shape.raw, s.options.Derive.AsSourceOf(s.table))
		if err != nil {
			return fmt.Errorf("%s: %w", f.Label(), err)
		}
		if err := s.checkBothNames(f); err != nil {
			return err
		}
		f.shape.derivation = &derivation{readable: readable}
		schema := s.withFolderTypes(readable.Schema, f.folderColumns(), folderTypes)
		sourceOf[f.shape], firsts = len(sources), append(firsts, f)
		sources = append(sources, evolve.Source{Name: f.Name, Schema: schema, Text: f.isInferred(), NoRows: f.noRows})
	}
	if s.program, err = s.options.Derive.Compile(s.table, sources); err != nil {
		return err
	}
	for i, f := range firsts {
		f.shape.derivation.Step = s.program.For(sources[i].Schema)
		f.shape.shown = f.shape.derivation.Applied(f.shape.shown)
	}
	return nil
}

// checkBothNames refuses a file that has a column under its former name and its present one, if an
// expression makes the column of the former alone. The union sees neither, so it cannot reject them.
func (s *Set) checkBothNames(f *File) error {
	expressions, own := s.options.Derive, f.shape.raw
	for _, field := range s.table.Fields {
		for _, former := range reshape.FormerNames(field) {
			losesValues := expressions.Derives(former) && expressions.Reads(former) && !expressions.Reads(field.Name)
			if losesValues && own.Index(former) >= 0 && own.Index(field.Name) >= 0 {
				return fault.Rejected("%s has both %q and %q, to which that was renamed, and --derive reads only the first; "+
					"correct the source, or read both there with coalesce", f.Label(), former, field.Name)
			}
		}
	}
	return nil
}

// bind returns the steps that fill the wanted fields, whose first tableLeaves leaves are the table's.
// A derived column's step gives nulls, and never the source's own column of that name.
func (s *shape) bind(wanted protocol.Type, tableLeaves int) ([]conform.Step, error) {
	d, own := s.derivation, wanted
	if d != nil { // the plan keeps the copy, and a batch may have thousands of shapes
		own.Fields = slices.Clone(wanted.Fields)
	}
	for i, field := range own.Fields {
		if d != nil && d.Replaces(field) {
			own.Fields[i].Name = "\x00derived"
		}
	}
	plan, err := s.Bind(own)
	if err != nil {
		return nil, err
	}
	if d == nil {
		return plan.Steps, nil
	}
	inputs, err := d.readable.Bind(d.Inputs)
	if err != nil {
		return nil, err
	}
	d.firstInput, d.inputs = tableLeaves, len(inputs.Steps)
	for leaf, l := range column.Leaves(wanted) {
		if leaf >= tableLeaves {
			leaf += d.inputs
		}
		if out := d.Output(l.Path[0].Name); out != nil && len(l.Path) == 1 && l.Type.Kind != protocol.Void {
			d.outputs = append(d.outputs, output{out, leaf, l.Type})
		}
	}
	return slices.Insert(plan.Steps, tableLeaves, inputs.Steps...), nil
}

// fills returns the output for a leaf, or nil.
func (d *derivation) fills(leaf int) *output {
	if d != nil {
		if at := slices.IndexFunc(d.outputs, func(out output) bool { return out.leaf == leaf }); at >= 0 {
			return &d.outputs[at]
		}
	}
	return nil
}

func (d *derivation) markerLeaf() int { return d.firstInput + d.inputs }
