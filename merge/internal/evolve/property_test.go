package evolve_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

func holds(wide, narrow protocol.Type) bool {
	return wide.Equal(narrow) || protocol.Widens(narrow, wide)
}

func TestJoinIsTheLeastUpperBound(t *testing.T) {
	var plain, all []protocol.Type
	for kind := protocol.Boolean; kind <= protocol.TimestampNtz; kind++ {
		if kind != protocol.Decimal {
			plain = append(plain, protocol.Of(kind))
		}
	}
	for precision := 1; precision <= protocol.MaxPrecision; precision++ {
		for scale := range precision + 1 {
			all = append(all, protocol.DecimalOf(precision, scale))
		}
	}
	all = append(all, plain...)
	check := func(t interface{ Fatalf(string, ...any) }, a, b protocol.Type) {
		bound, ok := evolve.Join(a, b)
		for _, other := range all {
			if above := holds(other, a) && holds(other, b); above != (ok && holds(other, bound)) {
				t.Fatalf("Join(%s, %s) = %s, %v, but that %s holds both is %v", a, b, bound, ok, other, above)
			}
		}
	}
	for _, a := range plain {
		for _, b := range all {
			check(t, a, b)
		}
	}
	rapid.Check(t, func(t *rapid.T) { check(t, rapid.SampledFrom(all).Draw(t, "a"), rapid.SampledFrom(all).Draw(t, "b")) })
}

// families gives each name types that mostly have a bound, so that most batches are accepted.
var families = map[string][]string{
	"n": {"integer", "long", "short", "byte", "decimal(5,2)", "decimal(24,1)", "void"},
	"x": {"integer", "double", "float", "short", "long", "void"},
	"d": {"date", "timestamp_ntz", "void"},
}

func drawFields(t *rapid.T, depth int) string {
	names := []string{"n", "x", "d", "s", "xs", "m"}
	if depth == 0 {
		names = names[:3]
	}
	var fields []string
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 3, rapid.ID).Draw(t, "names") {
		var typeName string
		switch name {
		case "s":
			typeName = "struct<" + drawFields(t, depth-1) + ">"
		case "xs":
			typeName = "array<struct<" + drawFields(t, depth-1) + ">>"
		case "m":
			typeName = "map<string," + rapid.SampledFrom(families["n"]).Draw(t, "value") + ">"
		default:
			typeName = rapid.SampledFrom(families[name]).Draw(t, "type")
		}
		if rapid.Bool().Draw(t, "upper") {
			name = strings.ToUpper(name)
		}
		fields = append(fields, name+":"+typeName)
	}
	return strings.Join(fields, ",")
}

func drawBatch(t *rapid.T) []evolve.Source {
	return files(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "text "}).Draw(t, "text") + drawFields(t, 2)
	}), 0, 4).Draw(t, "batch")...)
}

// canonical spells a schema with its former types, whatever the order and case of its fields.
func canonical(t protocol.Type) string {
	if !t.IsNested() {
		return t.String()
	}
	var parts []string
	for _, f := range t.Fields {
		parts = append(parts, fmt.Sprintf("%s:%s%s", strings.ToLower(f.Name), canonical(f.Type), f.Metadata[evolve.FormerTypesKey]))
	}
	slices.Sort(parts)
	return fmt.Sprint(t.Kind, parts)
}

// covers reports whether every typed leaf of a schema has a place in the union.
func covers(union, t protocol.Type) bool {
	if !t.IsNested() {
		return t.Kind == protocol.Void || holds(union, t) || t.Kind == protocol.Long && union.Kind == protocol.Double
	}
	return !slices.ContainsFunc(t.Fields, func(f protocol.Field) bool {
		var place protocol.Type
		if i := union.Index(f.Name); i >= 0 && union.Kind == t.Kind {
			place = union.Fields[i].Type
		}
		return !covers(place, f.Type)
	})
}

func TestUnionProperties(t *testing.T) {
	changes := 0
	rapid.Check(t, func(t *rapid.T) {
		table := protocol.StructOf()
		for range 5 {
			sources, before := drawBatch(t), table.Clone()
			d := evolve.Unite(table, sources, evolve.Policy{})
			if !reflect.DeepEqual(table, before) {
				t.Fatalf("the table's schema was changed in place")
			}
			shuffled := evolve.Unite(table, rapid.Permutation(sources).Draw(t, "order"), evolve.Policy{})
			if d.Rejected() != shuffled.Rejected() || !d.Rejected() && canonical(d.Schema) != canonical(shuffled.Schema) {
				t.Fatalf("order matters:\n%+v\n%+v", d, shuffled)
			}
			if d.Rejected() {
				continue
			}
			if d.Changed == reflect.DeepEqual(d.Schema, table) {
				t.Fatalf("Changed = %v from %s to %s", d.Changed, table, d.Schema)
			}
			for _, source := range append(sources, evolve.Source{Schema: evolve.WithoutUntyped(table)}) {
				if !covers(d.Schema, source.Schema) {
					t.Fatalf("%s does not hold %s", d.Schema, source.Schema)
				}
			}
			if again := evolve.Unite(d.Schema, sources, evolve.Policy{}); again.Changed || again.Rejected() {
				t.Fatalf("the same batch changes the table again: %+v", again)
			}
			if table = d.Schema; d.Changed {
				changes++
			}
		}
	})
	if changes == 0 {
		t.Error("no batch was accepted and changed the table")
	}
}
