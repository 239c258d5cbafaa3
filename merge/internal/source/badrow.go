package source

import (
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// A badRow gives the job's expressions the values of a row that cannot be loaded. It is a derive.BadRow.
type badRow struct {
	*redactor
	record string
	raw    *column.Batch
	flaws  []column.Flaw
}

func (b *badRow) parse(fields ...protocol.Field) *column.Batch {
	return b.reader.(format.Redactor).Parse(b.record, protocol.StructOf(fields...))
}

// IsMalformed reports whether the record's values cannot be told apart.
func (b *badRow) IsMalformed() bool { return b.raw == nil && b.parse() == nil }

// Inputs converts some leaves of the expressions' inputs.
func (b *badRow) Inputs(leaves []int) (_ derive.Rows, ok bool) {
	vectors := make([]column.Vector, column.CountLeaves(b.shape.derivation.Inputs))
	for _, leaf := range leaves {
		v := b.input(leaf)
		if v == nil {
			return derive.Rows{}, false
		}
		vectors[leaf] = *v
	}
	return b.inputs(1, vectors, deletesNone), true
}

// input returns one leaf of the inputs, or nil if the row has no sound value for it.
func (b *badRow) input(leaf int) *column.Vector {
	d := b.shape.derivation
	field := column.Leaves(d.Inputs)[leaf].Path[0]
	isInFolder := b.own.Index(field.Name) < 0 && b.shape.raw.Index(field.Name) >= 0
	if b.raw == nil && !isInFolder {
		first, _ := reshape.Leaves(d.Inputs, reshape.Path{field.Name})
		return b.parseInput(field, leaf-first)
	}
	if b.feeds == nil {
		return nil
	}
	feed, own := b.feeds[d.firstInput+leaf], (*column.Vector)(nil)
	if hasFlaw(b.flaws, feed.From) {
		return nil
	}
	if feed.From >= 0 {
		own = &b.raw.Vectors[feed.From]
	}
	if feed.Convert == nil {
		return own
	}
	converted := b.shape.steps[d.firstInput+leaf].NewVector()
	if feed.Convert(&converted, own, 1) != nil {
		return nil
	}
	return &converted
}

// parseInput goes by the input's type, since the file's schema lacks what only its bad rows have.
func (b *badRow) parseInput(field protocol.Field, leaf int) *column.Vector {
	if at := b.own.Index(field.Name); at >= 0 {
		field.Name = b.own.spelled.Fields[at].Name
	}
	if parsed := b.parse(field); parsed != nil {
		return &parsed.Vectors[leaf]
	}
	return nil
}
