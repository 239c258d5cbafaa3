package lake

import (
	"errors"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrHasValue is the error for a value in a field that a Projection takes to be Valueless.
var ErrHasValue = errors.New("it has a value")

// withNullTypes returns a file's schema in which the valueless fields have the null type.
func (p *Projection) withNullTypes(file protocol.Type) protocol.Type {
	for _, path := range p.Valueless {
		file = p.withNullType(file, p.schema, path)
	}
	return file
}

func (p *Projection) withNullType(have, want protocol.Type, path []string) protocol.Type {
	if len(path) == 0 {
		return protocol.Of(protocol.Void)
	}
	if have.Kind != want.Kind {
		return have
	}
	at := want.Index(path[0])
	wanted := want.Fields[at]
	if want.Kind == protocol.Struct {
		at = p.match(have)(wanted)
	}
	if at >= 0 {
		have.Fields = slices.Clone(have.Fields)
		have.Fields[at].Type = p.withNullType(have.Fields[at].Type, wanted.Type, path[1:])
	}
	return have
}
