package source

import (
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// An original is a file's own columns before any cast, less the fields that the job leaves out.
// Nothing else of the file may be written anywhere.
type original struct {
	schema protocol.Type
	leaves []column.Leaf
	// bindings lead to the file's leaves.
	bindings []column.Binding
}

func (f *File) original() *original {
	if f.shape.original == nil {
		f.shape.original = f.originalOf(f.shape.Schema)
	}
	return f.shape.original
}

// withInputs is original with the columns that expressions read, which a redactor has yet to judge.
func (f *File) withInputs() *original {
	d := f.shape.derivation
	if d == nil {
		return f.original()
	}
	isUnread := func(field protocol.Field) bool { return reshape.Index(d.Inputs, field.Name) < 0 }
	read := slices.DeleteFunc(slices.Clone(d.readable.Schema.Fields), isUnread)
	for _, field := range f.shape.Schema.Fields {
		if isUnread(field) {
			read = append(read, field)
		}
	}
	return f.originalOf(protocol.StructOf(read...))
}

func (f *File) originalOf(shaped protocol.Type) *original {
	o := &original{schema: reshape.AllNullable(keptOf(f.own.Type, shaped))}
	o.leaves = column.Leaves(o.schema)
	o.bindings, _ = column.Bind(f.own.Type, o.schema, column.ByName) // the shapes are the same
	for i := range o.bindings {
		o.bindings[i].From = f.own.fileLeaf(o.bindings[i].From)
	}
	return o
}

// keptOf returns a type without the fields that its shaped form lacks.
func keptOf(own, shaped protocol.Type) protocol.Type {
	kept, find := own, column.ByName(shaped)
	kept.Fields = nil
	for i, field := range own.Fields {
		if own.Kind == protocol.Struct {
			i = find(field)
		}
		if i >= 0 {
			field.Type = keptOf(field.Type, shaped.Fields[i].Type)
			kept.Fields = append(kept.Fields, field)
		}
	}
	return kept
}

// columns returns the top-level fields of a batch of the file's leaves. One with flaws has one row.
func (o *original) columns(raw *column.Batch, flaws []column.Flaw) ([]*rowtext.Column, error) {
	kept := &column.Batch{Rows: raw.Rows, Vectors: make([]column.Vector, len(o.leaves))}
	schema := o.schema
	for i, b := range o.bindings {
		switch leaf := o.leaves[i]; {
		case b.Absent:
			kept.Vectors[i] = leaf.NewVector()
			kept.Vectors[i].AppendAbsent(&raw.Vectors[b.From], b)
		case hasFlaw(flaws, b.From):
			kept.Vectors[i] = spellOut(raw.Vectors[b.From], leaf.Type, b.From, flaws)
			schema = reshape.Update(schema, reshape.PathOf(leaf), func(f *protocol.Field) {
				f.Type = protocol.Of(protocol.String)
			})
		default:
			kept.Vectors[i] = raw.Vectors[b.From]
		}
	}
	return rowtext.Columns(schema, kept)
}

// record spells a batch's only row as a JSON object.
func (o *original) record(row *column.Batch, flaws []column.Flaw) (string, error) {
	columns, err := o.columns(row, flaws)
	if err != nil {
		return "", err
	}
	var w rowtext.Writer
	w.Object(columns, 0)
	return string(w.Take()), nil
}
