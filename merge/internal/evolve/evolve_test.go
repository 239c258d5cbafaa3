package evolve_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// schema parses a struct's fields. Within it, void and time[s] stand for those types.
func schema(fields string) protocol.Type {
	if fields == "" {
		return protocol.StructOf()
	}
	parsed, err := protocol.ParseType("struct<" + strings.NewReplacer("void", "decimal(1,1)", "time[s]", "decimal(2,2)").Replace(fields) + ">")
	if err != nil {
		panic(err)
	}
	return restore(parsed)
}

func restore(t protocol.Type) protocol.Type {
	switch t.String() {
	case "decimal(1,1)":
		return protocol.Of(protocol.Void)
	case "decimal(2,2)":
		return protocol.Type{Kind: protocol.Foreign, Name: "time[s]"}
	}
	for i := range t.Fields {
		t.Fields[i].Type = restore(t.Fields[i].Type)
	}
	return t
}

// files names its sources f0, f1 and so on. A schema may follow "text " or "empty ".
func files(schemas ...string) []evolve.Source {
	sources := make([]evolve.Source, len(schemas))
	for i, fields := range schemas {
		source := &sources[i]
		fields, source.Text = strings.CutPrefix(fields, "text ")
		fields, source.NoRows = strings.CutPrefix(fields, "empty ")
		source.Name, source.Schema = fmt.Sprint("f", i), schema(fields)
	}
	return sources
}

func policy(t *testing.T, spec string) evolve.Policy {
	t.Helper()
	on := map[string]string{}
	for word := range strings.FieldsSeq(spec) {
		if kind, action, ok := strings.Cut(word, "="); ok {
			on[kind] = action
		}
	}
	var otherwise evolve.Action
	if strings.Contains(spec, "strict") {
		otherwise = evolve.Reject
	}
	p, err := evolve.NewPolicy(on, otherwise)
	if err != nil {
		t.Fatal(err)
	}
	p.Appends = strings.Contains(spec, "appends")
	return p
}

func wantChanges(t *testing.T, d evolve.Decision, want string) {
	t.Helper()
	var lines []string
	for _, c := range d.Changes {
		lines = append(lines, fmt.Sprintf("%s %s %s>%s %s %s", c.Kind, c.Column, c.From, c.To, c.Action, c.Source))
		refused := c.Action == evolve.Reject || c.Action == evolve.Hold
		if (c.Reason != "") != refused || (c.Remedy != "") != refused {
			t.Errorf("reason and remedy belong to refusals: %+v", c)
		}
	}
	if got := strings.Join(lines, "; "); got != want {
		t.Errorf("changes:\n got %s\nwant %s", got, want)
	}
	if d.Rejected() != strings.Contains(want, " reject ") || d.Held() != strings.Contains(want, " hold ") {
		t.Errorf("Rejected() = %v, Held() = %v", d.Rejected(), d.Held())
	}
}

func TestUnite(t *testing.T) {
	for _, c := range []struct {
		name, table   string
		sources       []evolve.Source
		policy        string
		want, changes string
	}{
		{"creation ignores the policy", "", files("id:long,a:string", "ID:integer,b:double"), "strict add=ignore",
			"id:long,a:string,b:double", "add id >long apply f0; add a >string apply f0; add b >double apply f1"},
		{"order and case", "a:long,b:string", files("B:string,A:long"), "strict", "a:long,b:string", ""},
		{"every problem at once", "a:long,b:string,c:date", files("a:integer,b:long,d:long", "a:integer,b:long,d:long"), "",
			"a:long,b:string,c:date,d:long",
			"narrow a long>integer reject f0; incompatible b string>long reject f0; missing c date> keep f0; add d >long apply f0"},
		{"bound above both", "a:integer,b:integer", files("a:float,b:decimal(5,2)"), "", "a:double,b:decimal(12,2)",
			"widen a integer>double apply f0; widen b integer>decimal(12,2) apply f0"},
		{"no bound of three", "a:integer", files("a:float", "a:long"), "", "a:double",
			"incompatible a double>long reject f1; widen a integer>double apply f0"},
		{"too many digits", "a:decimal(38,0)", files("a:decimal(3,1)"), "", "a:decimal(38,0)",
			"incompatible a decimal(38,0)>decimal(3,1) reject f0"},
		{"a widening hides no narrowing", "a:integer", files("a:short", "a:long"), "", "a:long",
			"narrow a integer>short reject f0; widen a integer>long apply f1"},
		{"new column in conflict", "", files("a:long", "a:string"), "incompatible=hold", "a:long",
			"add a >long apply f0; incompatible a long>string hold f1"},
		{"one change for text and other files", "a:long", files("a:string", "text a:string"), "", "a:long",
			"incompatible a long>string reject f0"},
		{"nested", "xs:array<struct<q:integer,z:string>>,m:map<short,long>", files("XS:array<struct<n:date,Q:long>>,m:map<integer,long>"), "",
			"xs:array<struct<q:long,z:string,n:date>>,m:map<integer,long>",
			"widen xs.element.q integer>long apply f0; missing xs.element.z string> keep f0; add xs.element.n >date apply f0; " +
				"widen m.key short>integer apply f0"},
		{"shapes differ", "a:array<long>", files("a:struct<element:string>", "a:long"), "", "a:array<long>",
			"incompatible a array<long>>struct<element:string> reject f0; incompatible a array<long>>long reject f1"},
		{"a whole struct is missing once", "id:long,s:struct<a:long,b:long>", files("id:long,s:void", "id:long"), "missing=null",
			"id:long,s:struct<a:long,b:long>", "missing s struct<a:long,b:long>> null f1"},
		{"an empty source misses nothing", "a:long,b:long", files("empty a:long", "text empty "), "strict", "a:long,b:long", ""},
		{"strict, with an exception", "a:short,b:long", files("a:long,c:long"), "strict widen=hold", "a:long,b:long,c:long",
			"widen a short>long hold f0; missing b long> reject f0; add c >long reject f0"},
		{"ignored additions raise no problem", "s:struct<a:long>", files("s:struct<a:long,b:long>,t:time[s]", "s:struct<a:long,b:string>"),
			"add=ignore", "s:struct<a:long>", "add s.b >long ignore f0; add t >time[s] ignore f0"},
		{"upcast", "a:long", files("a:short"), "narrow=upcast", "a:long", "narrow a long>short upcast f0"},
		{"a later source brings the type", "", files("a:void,b:array<void>", "a:long,b:array<date>"), "",
			"a:long,b:array<date>", "add a >long apply f1; add b >array<date> apply f1"},
		{"void in the table", "a:void,b:array<void>,c:void", files("a:struct<x:long>,b:array<long>,c:void"), "",
			"a:struct<x:long>,b:array<long>,c:void", "widen a void>struct<x:long> apply f0; widen b.element void>long apply f0"},
		{"a map's keys are not dropped", "id:long", files("id:long,m:map<string,void>"), "", "id:long", "incompatible m > reject f0"},
		{"foreign types", "a:long", files("a:time[s],b:array<time[s]>"), "incompatible=hold", "a:long",
			"incompatible a long>time[s] reject f0; incompatible b.element >time[s] reject f0"},
		{"no column", "", files("empty a:void", "a:void"), "", "", "incompatible  > reject f1"},
		{"no column and no row", "", files("empty a:void"), "", "", ""},
		{"text never narrows", "a:long,b:double", files("text a:integer,b:long"), "strict", "a:long,b:double", ""},
		{"text takes long to double", "a:long", files("text a:double", "a:long"), "", "a:double", "widen a long>double apply f0"},
		{"only text does", "a:long", files("text a:double", "a:double"), "", "a:double",
			"incompatible a long>double reject f1; widen a long>double apply f0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := schema(c.table)
			d := evolve.Unite(table, c.sources, policy(t, c.policy))
			if want := schema(c.want); !d.Schema.Equal(want) {
				t.Errorf("schema:\n got %s\nwant %s", d.Schema, want)
			}
			if d.Changed != (c.want != c.table) {
				t.Errorf("Changed = %v", d.Changed)
			}
			wantChanges(t, d, c.changes)
		})
	}
}

func TestUntypedFieldsWait(t *testing.T) {
	d := evolve.Unite(schema("id:long"), files("id:void,a:void,b:struct<x:void>,c:struct<x:long,y:void>"), evolve.Policy{})
	wantChanges(t, d, "add c >struct<x:long> apply f0")
	const waits = " in f0 has no type yet, and is left out until a source brings one"
	want := []string{"column a" + waits, "column b" + waits + "; its empty values are not kept", "column c.y" + waits}
	if !slices.Equal(d.Warnings, want) {
		t.Errorf("warnings: %q", d.Warnings)
	}
}

func TestFormerTypes(t *testing.T) {
	table := schema("a:short,m:array<map<string,integer>>,c:long")
	table.Fields[0].Metadata = map[string]json.RawMessage{"comment": []byte(`"kept"`)}
	first := evolve.Unite(table, files(
		"a:long,m:array<map<string,long>>,c:long", "a:integer,m:void,c:long", "text a:byte,m:void,c:double"), evolve.Policy{})
	for i, want := range []string{`"integer short"`, `"element.value:integer"`, `"long"`} {
		if got := string(first.Schema.Fields[i].Metadata[evolve.FormerTypesKey]); got != want {
			t.Errorf("field %d remembers %s, want %s", i, got, want)
		}
	}
	if len(table.Fields[0].Metadata) != 1 || string(first.Schema.Fields[0].Metadata["comment"]) != `"kept"` {
		t.Error("the table's metadata was changed or lost")
	}
	if got := fmt.Sprint(first.Widenings); got != "[{[a] short long false} {[m element value] integer long false} {[c] long double true}]" {
		t.Errorf("widenings: %s", got)
	}
	late := files("a:short,m:array<map<string,integer>>,c:long", "a:integer,m:void,c:double", "a:byte,m:void,c:integer")
	wantChanges(t, evolve.Unite(first.Schema, late, evolve.Policy{}), "narrow a long>byte reject f2; narrow c double>integer reject f2")
}

func TestOtherWritersTypeChangesCount(t *testing.T) {
	table := schema("m:map<long,long>")
	table.Fields[0].Metadata = map[string]json.RawMessage{
		"delta.typeChanges":   []byte(`[{"fromType":"integer","toType":"long","fieldPath":"value"}]`),
		evolve.FormerTypesKey: []byte(`{"not":"a string"}`),
	}
	wantChanges(t, evolve.Unite(table, files("m:map<integer,integer>"), evolve.Policy{}), "narrow m.key long>integer reject f0")
}

func TestNewFieldsAreNullableAndBare(t *testing.T) {
	want := schema("s:struct<m:map<struct<k:long>,array<long>>>")
	var tighten func(protocol.Type)
	tighten = func(t protocol.Type) {
		for i := range t.Fields {
			t.Fields[i].Nullable, t.Fields[i].Metadata = false, map[string]json.RawMessage{"delta.columnMapping.id": []byte("1")}
			tighten(t.Fields[i].Type)
		}
	}
	source := want.Clone()
	tighten(source)
	if got := evolve.Unite(schema(""), []evolve.Source{{Schema: source}}, evolve.Policy{}).Schema; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestMissingNotNull(t *testing.T) {
	table := schema("id:long,s:struct<a:long,b:long>")
	table.Fields[0].Nullable, table.Fields[1].Type.Fields[0].Nullable = false, false
	sources := files("empty s:struct<b:long>", "id:long", "s:struct<b:long>")
	const whole = "; missing s struct<a:long,b:long>> "
	wantChanges(t, evolve.Unite(table, sources, policy(t, "appends")), "missing id long> reject f2"+whole+"reject f1; missing s.a long> reject f2")
	wantChanges(t, evolve.Unite(table, sources, policy(t, "")), "missing id long> keep f2"+whole+"keep f1; missing s.a long> keep f2")
}

func TestBadNamesAndDepth(t *testing.T) {
	long := protocol.Of(protocol.Long)
	nest := func(depth int) protocol.Type {
		t := long
		for range depth - 1 {
			t = protocol.ArrayOf(t)
		}
		return t
	}
	source := protocol.StructOf(
		protocol.Optional("ID", long), protocol.Optional("id", long), protocol.Optional("", long),
		protocol.Optional("a\nb", long), protocol.Optional("A\nB", long), protocol.Optional("deep", nest(column.MaxNesting+1)))
	d := evolve.Unite(schema("id:long"), []evolve.Source{{Name: "f", Schema: source}}, policy(t, "incompatible=hold"))
	wantChanges(t, d, "incompatible id > reject f; incompatible  > reject f; incompatible a\nb > reject f; incompatible deep > reject f")
	for _, c := range d.Changes {
		if strings.Contains(c.Reason+c.Remedy, "\n") {
			t.Errorf("a control character is not quoted: %+v", c)
		}
	}
	deepest := protocol.StructOf(protocol.Optional("deep", nest(column.MaxNesting)))
	if d := evolve.Unite(schema(""), []evolve.Source{{Schema: deepest}}, evolve.Policy{}); !d.Schema.Equal(deepest) {
		t.Errorf("the deepest nesting is refused: %+v", d.Changes)
	}
}

func TestRemedies(t *testing.T) {
	for _, c := range [][3]string{
		{"a:timestamp", "a:timestamp_ntz", "--timezone ZONE"},
		{"a:timestamp", "a:date", "--cast a=timestamp --timezone ZONE"},
		{"a:decimal(5,2)", "a:double", "--cast 'a=decimal(5,2)'"},
		{"a:long", "a:long,t:time[s]", "--cast t=string, or leave it out with --exclude t"},
		{"a:long", "a:date", "correct the source"},
		{"a:long", "a:short", "--on narrow=upcast"},
	} {
		if changes := evolve.Unite(schema(c[0]), files(c[1]), evolve.Policy{}).Changes; !strings.Contains(changes[0].Remedy, c[2]) {
			t.Errorf("%s into %s: %q lacks %q", c[1], c[0], changes[0].Remedy, c[2])
		}
	}
}

func TestBadPolicies(t *testing.T) {
	for want, on := range map[string]map[string]string{
		"no such kind":          {"rename": "apply"},
		"apply, hold or reject": {"widen": "ignore"},
		"null, drop, hold":      {"missing": "apply"},
		"give one":              {"add": "hold", "ADD": "apply"},
	} {
		if _, err := evolve.NewPolicy(on, ""); !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", on, err, want)
		}
	}
}

// A union that is quadratic in sources or columns would take minutes here.
func TestManySourcesAndColumns(t *testing.T) {
	const count = 100_000
	table, sources := protocol.StructOf(), make([]evolve.Source, count)
	for i := range count {
		name := fmt.Sprint("c", i)
		table.Fields = append(table.Fields, protocol.Optional(name, protocol.Of(protocol.Long)))
		sources[i].Schema = protocol.StructOf(table.Fields[i], protocol.Optional("new "+name, protocol.Of(protocol.Date)))
	}
	if d := evolve.Unite(table, sources, evolve.Policy{}); len(d.Changes) != 2*count || len(d.Schema.Fields) != 2*count {
		t.Errorf("%d changes, %d columns", len(d.Changes), len(d.Schema.Fields))
	}
}
