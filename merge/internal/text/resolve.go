package text

import (
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// Resolve returns each file's schema: the fields that it has, in its order and spelling, with the types
// that the values of all the files need. A field keeps its known nullability. It is Void if it is new and
// always null, or nested and always null in that file. Schemas may share memory, and must not be changed.
//
// A value that can be read in two ways is an error. Where the rest of a sampled file could still
// make its column a string, the error is also ErrSampleMisled.
func Resolve(profiles []*Profile, known protocol.Type) ([]protocol.Type, error) {
	if len(profiles) == 0 {
		return nil, nil
	}
	root := &union{target: rootTarget(profiles[0].settings, known)}
	sampled := slices.ContainsFunc(profiles, func(p *Profile) bool { return !p.Complete })
	for _, p := range profiles {
		p.provisional = sampled
		root.add(p.fields)
	}
	schemas := make([]protocol.Type, len(profiles))
	latest := map[uint64]protocol.Type{}
	for i, p := range profiles {
		if err := root.checkAmbiguities(p, p.fields); err != nil {
			return nil, err
		}
		columns := hashColumns(p.fields)
		if schema := root.structOf(p.fields); !schema.Equal(latest[columns]) {
			latest[columns] = schema
		}
		schemas[i] = latest[columns]
	}
	return schemas, nil
}

// A union gathers one path of all the files.
type union struct {
	target
	shapes   shapes
	summary  scalar.Summary
	children map[string]*union
	// firstPrice quotes the first number with a currency sign.
	firstPrice string
	currency   rune
}

func (u *union) child(name string) *union {
	folded := protocol.FoldName(u.settings.knownName(name))
	if u.children[folded] == nil {
		if u.children == nil {
			u.children = map[string]*union{}
		}
		u.children[folded] = &union{target: u.target.child(name)}
	}
	return u.children[folded]
}

func (u *union) add(fields []*field) {
	for _, f := range fields {
		child := u.child(f.name)
		child.shapes |= f.shapes
		child.summary.Merge(f.finding.Summary)
		child.add(f.children)
		if prices := f.finding.Prices; len(prices) > 0 && child.firstPrice == "" {
			child.firstPrice, child.currency = prices[0].Quoted, prices[0].Sign
		}
	}
}

// primitive returns the type of a field that is not nested, or false.
func (u *union) primitive() (protocol.Type, bool) {
	if u.isNew() && u.shapes.isMixed() {
		return protocol.Of(protocol.String), true
	}
	column := u.column()
	return column.TypeFor(u.summary), !u.known.IsNested() && u.shapes&^scalarShape == 0
}

func (u *union) structOf(fields []*field) protocol.Type {
	t := protocol.Type{Kind: protocol.Struct, Fields: make([]protocol.Field, 0, len(fields))}
	for _, f := range fields {
		if field := u.child(f.name).fieldOf(f); !f.unnamed || field.Type.Kind != protocol.Void {
			t.Fields = append(t.Fields, field)
		}
	}
	return t
}

func (u *union) fieldOf(f *field) protocol.Field {
	t, primitive := u.primitive()
	switch {
	case primitive && t.Kind == protocol.Void && len(u.path) == 1:
		name := protocol.FoldName(u.settings.knownName(f.name))
		if untyped, found := u.settings.options.Untyped[name]; found {
			t = untyped
		}
	case primitive || u.forced:
	case f.shapes == 0 || f.shapes == emptyArrayShape && u.shapes&objectShape != 0:
		t = protocol.Of(protocol.Void)
	case u.known.Kind == protocol.Map:
		t = protocol.Type{Kind: protocol.Map, Fields: []protocol.Field{u.part(f, keyName), u.part(f, valueName)}}
	case f.shapes.isArray():
		t = protocol.Type{Kind: protocol.Array, Fields: []protocol.Field{u.part(f, elementName)}}
	default:
		t = u.structOf(f.children)
	}
	return protocol.Field{Name: f.name, Type: t, Nullable: !u.required}
}

// part returns a part of an array or map, which a file lacks if all its arrays or maps are empty.
func (u *union) part(parent *field, name string) protocol.Field {
	f := &field{name: name}
	if i := slices.IndexFunc(parent.children, func(f *field) bool { return f.name == name }); i >= 0 {
		f = parent.children[i]
	}
	return u.child(name).fieldOf(f)
}

// checkAmbiguities returns an error for each of a file's columns that has a value with two readings.
func (u *union) checkAmbiguities(p *Profile, fields []*field) error {
	var errs []error
	for _, f := range fields {
		child := u.child(f.name)
		t, primitive := child.primitive()
		switch ambiguity := f.finding.Ambiguity; {
		case !primitive:
			errs = append(errs, child.checkAmbiguities(p, f.children))
		case p.provisional && child.summary.IsOnlyNullWords():
			return ErrSampleMisled
		case ambiguity != nil && t.Kind != protocol.String:
			err := fault.BadData("%s: %s", locate(p.input.Name, ambiguity.Line, child.name()), ambiguity.Message)
			if p.provisional && child.isNew() {
				err = fault.Mark(ErrSampleMisled, err)
			}
			errs = append(errs, err)
		case t.Kind.IsNumeric():
			errs = append(errs, child.checkCurrency(p, f.finding.Prices))
		}
	}
	return errors.Join(errs...)
}

// checkCurrency refuses a second currency sign in a column of numbers, where it would be lost.
func (u *union) checkCurrency(p *Profile, prices []scalar.Price) error {
	at := slices.IndexFunc(prices, func(price scalar.Price) bool { return price.Sign != u.currency })
	if at < 0 {
		return nil
	}
	remedy := "keep the column as text with " + p.textRemedy(u.path)
	if u.forced {
		remedy = "leave out the --cast"
	}
	return fault.BadData("%s: %s has another currency sign than %s, and a number keeps neither; %s",
		locate(p.input.Name, prices[at].Line, u.name()), prices[at].Quoted, u.firstPrice, remedy)
}
