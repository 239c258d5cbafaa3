package protocol_test

import (
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

func TestWidensFollowsTheProtocol(t *testing.T) {
	types := []protocol.Type{
		protocol.DecimalOf(3, 0), protocol.DecimalOf(5, 2), protocol.DecimalOf(10, 0), protocol.DecimalOf(11, 2),
		protocol.DecimalOf(19, 0), protocol.DecimalOf(22, 2), {Kind: protocol.Foreign, Name: "variant"},
		protocol.ArrayOf(protocol.Of(protocol.Integer)), protocol.ArrayOf(protocol.Of(protocol.Long)),
	}
	for kind := protocol.Void; kind <= protocol.TimestampNtz; kind++ {
		if kind != protocol.Decimal {
			types = append(types, protocol.Of(kind))
		}
	}
	aboveInteger := []string{"long", "double", "decimal(10,0)", "decimal(19,0)", "decimal(22,2)"}
	above := map[string][]string{
		"byte":          append([]string{"short", "integer"}, aboveInteger...),
		"short":         append([]string{"integer"}, aboveInteger...),
		"integer":       aboveInteger,
		"long":          {"decimal(22,2)"},
		"float":         {"double"},
		"date":          {"timestamp_ntz"},
		"decimal(3,0)":  {"decimal(5,2)", "decimal(10,0)", "decimal(11,2)", "decimal(19,0)", "decimal(22,2)"},
		"decimal(5,2)":  {"decimal(11,2)", "decimal(22,2)"},
		"decimal(10,0)": {"decimal(19,0)", "decimal(22,2)"},
		"decimal(11,2)": {"decimal(22,2)"},
		"decimal(19,0)": {"decimal(22,2)"},
	}
	for _, from := range types {
		for _, to := range types {
			if want := slices.Contains(above[from.String()], to.String()); protocol.Widens(from, to) != want {
				t.Errorf("Widens(%s, %s) is not %v", from, to, want)
			}
		}
	}
}

func TestWidensIsAStrictOrder(t *testing.T) {
	var types []protocol.Type
	for kind := protocol.Boolean; kind <= protocol.TimestampNtz; kind++ {
		if kind != protocol.Decimal {
			types = append(types, protocol.Of(kind))
		}
	}
	for precision := 1; precision <= protocol.MaxPrecision; precision++ {
		for _, scale := range []int{0, 1, precision / 2, precision} {
			types = append(types, protocol.DecimalOf(precision, scale))
		}
	}
	for _, a := range types {
		for _, b := range types {
			if !protocol.Widens(a, b) {
				continue
			}
			if protocol.Widens(b, a) {
				t.Fatalf("%s and %s widen to each other", a, b)
			}
			for _, c := range types {
				if protocol.Widens(b, c) && !protocol.Widens(a, c) {
					t.Fatalf("%s widens to %s and that to %s, but not in one step", a, b, c)
				}
			}
		}
	}
}
