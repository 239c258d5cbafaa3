package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A shape is shared by the files that have the same columns, their folders' included.
type shape struct {
	*conform.Shape
	// raw is the file's own columns, then the folders', which are strings.
	raw protocol.Type
	// shown is what the union sees of raw.
	shown  protocol.Type
	marker *marker
	// derivation is nil unless the job has expressions.
	derivation *derivation
	// steps fill the table's leaves and then the marker's, once the Set is bound.
	steps    []conform.Step
	bindings []column.Binding
	unstored []string
	// rescued lists the fields that are rescued from every row.
	rescued []reshape.Path
	// original is made when it is first needed.
	original *original
}

// folderColumns returns the folder values that are not overruled by a column in the file.
func (f *File) folderColumns() []discover.FolderValue {
	inFile := func(v discover.FolderValue) bool { return f.own.Index(v.Name) >= 0 }
	return slices.DeleteFunc(slices.Clone(f.Folders), inFile)
}

func (s *Set) makeShapes() error {
	type key struct {
		own      *schema
		folders  string
		inferred bool
	}
	shapes := map[key]*shape{}
	folderTypes := s.folderTypes()
	for _, f := range s.Files {
		folders := f.folderColumns()
		var names strings.Builder
		for _, folder := range folders {
			names.WriteString(strconv.Quote(folder.Name))
		}
		id := key{f.own, names.String(), f.isInferred()}
		if shapes[id] == nil {
			var err error
			if shapes[id], err = s.newShape(f, folders, folderTypes); err != nil {
				return fmt.Errorf("%s: %w", f.Label(), err)
			}
		}
		f.shape = shapes[id]
		if err := f.checkColumns(); err != nil {
			return err
		}
	}
	if s.options.Derive != nil {
		if err := s.deriveColumns(folderTypes); err != nil {
			return err
		}
	}
	return s.findMarkers()
}

// findMarkers takes the marker out of what the union sees of each shape.
func (s *Set) findMarkers() (err error) {
	done := map[*shape]bool{}
	for _, f := range s.Files {
		if done[f.shape] {
			continue
		}
		done[f.shape] = true
		if f.shape.marker, err = s.options.Marker.in(f.shape.shown, f.isInferred() && !s.storesMarker); err != nil {
			return fmt.Errorf("%s: %w", f.Label(), err)
		}
		f.shape.shown = s.withoutMarker(f.shape.shown)
	}
	return nil
}

func (s *Set) newShape(
	f *File, folders []discover.FolderValue, folderTypes map[string]protocol.Type,
) (*shape, error) {
	out := &shape{raw: protocol.StructOf(slices.Clip(f.own.Fields)...)}
	for _, folder := range folders {
		t := protocol.Of(protocol.String)
		if folderTypes[protocol.FoldName(folder.Name)].Kind == protocol.Void {
			t = protocol.Of(protocol.Void)
		}
		out.raw.Fields = append(out.raw.Fields, protocol.Optional(folder.Name, t))
	}
	var err error
	if out.Shape, err = s.options.Rules.Apply(out.raw, s.table); err != nil {
		return nil, err
	}
	out.shown = s.withFolderTypes(out.Schema, folders, folderTypes)
	return out, nil
}

func (s *Set) withFolderTypes(
	schema protocol.Type, folders []discover.FolderValue, folderTypes map[string]protocol.Type,
) protocol.Type {
	if len(folders) == 0 {
		return schema
	}
	shown := protocol.StructOf(slices.Clone(schema.Fields)...)
	for _, folder := range folders {
		// Binding then casts the text to this type, value by value.
		name := protocol.FoldName(folder.Name)
		if i := shown.Index(folder.Name); i >= 0 && !s.options.Casts[name] {
			shown.Fields[i].Type = folderTypes[name]
		}
	}
	return shown
}

// folderTypes gives each folder column, by folded name, the type that it is known to have,
// or else the one that its values plainly have.
func (s *Set) folderTypes() map[string]protocol.Type {
	types := map[string]protocol.Type{}
	for _, f := range s.Files {
		for _, folder := range f.folderColumns() {
			name := protocol.FoldName(folder.Name)
			switch t := plainType(folder); {
			case types[name].Kind == protocol.Void:
				types[name] = t
			case t.Kind != protocol.Void && t.Kind != types[name].Kind:
				types[name] = protocol.Of(protocol.String)
			}
		}
	}
	if len(types) == 0 {
		return types
	}
	for _, field := range s.known().Fields {
		name := protocol.FoldName(field.Name)
		isPrimitive := field.Type.Kind != protocol.Void && !field.Type.IsNested()
		if isPrimitive && types[name].Kind != protocol.Void {
			types[name] = field.Type
		}
	}
	return types
}

// plainType returns long or date for a value that is spelled just as that type would spell it.
func plainType(folder discover.FolderValue) protocol.Type {
	if folder.Null {
		return protocol.Of(protocol.Void)
	}
	for _, t := range []protocol.Type{protocol.Of(protocol.Long), protocol.Of(protocol.Date)} {
		values := column.NewValues(column.Width(t))
		err := column.Parse(t, folder.Value, &values)
		if err == nil && column.Format(t, &values, 0) == folder.Value {
			return t
		}
	}
	return protocol.Of(protocol.String)
}

// Bind plans how each file fills the schema that the union gave.
func (s *Set) Bind(target protocol.Type) error {
	for _, f := range s.Files {
		if f.shape.steps != nil {
			continue
		}
		wanted := protocol.StructOf(slices.Clip(target.Fields)...)
		if f.shape.marker != nil {
			wanted.Fields = append(wanted.Fields, f.shape.marker.field)
		}
		steps, err := f.shape.bind(wanted, column.CountLeaves(target))
		if err != nil {
			return fmt.Errorf("%s: %w", f.Label(), err)
		}
		for i := range steps {
			steps[i].From = f.own.fileLeaf(steps[i].From)
		}
		f.shape.steps = steps
		find := column.ByName(target)
		for _, field := range f.shape.shown.Fields {
			if find(field) < 0 {
				f.shape.unstored = append(f.shape.unstored, field.Name)
			}
		}
		for leaf, step := range steps[:column.CountLeaves(target)] {
			if f.shape.derivation.fills(leaf) != nil {
				step.Binding = column.Binding{} // as for a column of the file's own
			}
			f.shape.bindings = append(f.shape.bindings, step.Binding)
		}
	}
	return nil
}

// Bindings says which of the table's leaves the file has.
// Files with the same columns return the same slice.
func (f *File) Bindings() []column.Binding { return f.shape.bindings }

// Unstored names the file's columns that the schema which it is bound to lacks.
func (f *File) Unstored() []string { return f.shape.unstored }
