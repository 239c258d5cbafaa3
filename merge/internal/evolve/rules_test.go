package evolve_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
)

func annotate(field *protocol.Field, key, value string) {
	field.Metadata = map[string]json.RawMessage{key: json.RawMessage(value)}
}

func TestColumnsThatTheTableFillsAreNotMissing(t *testing.T) {
	table := schema("a:int,id:long,twice:int,note:string,b:int")
	annotate(&table.Fields[1], "delta.identity.start", "1")
	annotate(&table.Fields[2], "delta.generationExpression", `"a * 2"`)
	annotate(&table.Fields[3], "CURRENT_DEFAULT", `"'none'"`)
	for i := range table.Fields {
		table.Fields[i].Nullable = false
	}
	wantChanges(t, evolve.Unite(table, files("a:int"), policy(t, "strict appends")), "missing b integer> reject f0")
}

func TestRulesPinTypes(t *testing.T) {
	table := schema("a:int,twice:int,s:struct<x:int,y:int>,l:array<int>,free:int,id:long")
	annotate(&table.Fields[1], "delta.generationExpression", `"a * 2"`)
	annotate(&table.Fields[4], "CURRENT_DEFAULT", `"1"`)
	annotate(&table.Fields[5], "delta.identity.start", "1")
	p := policy(t, "")
	p.Properties = protocol.Properties{"delta.constraints.c": "S.x > 0 AND s IS NOT NULL AND size(l) > 0"}
	d := evolve.Unite(table, files("a:long,twice:long,s:struct<x:long,y:long>,l:array<long>,free:long,id:decimal(20,0)"), p)
	reasons := map[string]string{
		"a": "a * 2", "twice": "generated", "s.x": `constraint "c"`, "s.y": "", "l.element": `constraint "c"`, "free": "", "id": "identity",
	}
	if len(d.Changes) != len(reasons) {
		t.Fatalf("got %v", d.Changes)
	}
	for _, c := range d.Changes {
		if want := reasons[c.Column]; (c.Action == evolve.Reject) != (want != "") || !strings.Contains(c.Reason, want) {
			t.Errorf("%s: %s, %q", c.Column, c.Action, c.Reason)
		}
	}
}

func TestDeclaredLengthsFollowTheType(t *testing.T) {
	const key = "__CHAR_VARCHAR_TYPE_STRING"
	table := schema("s:array<struct<code:string,n:int>>")
	annotate(&table.Fields[0], key, `"array<struct<code:char(2),n:int>>"`)
	d := evolve.Unite(table, files("s:array<struct<code:string,n:long,more:string>>"), policy(t, ""))
	var got string
	if err := json.Unmarshal(d.Schema.Fields[0].Metadata[key], &got); err != nil || got != "array<struct<code:char(2),n:bigint,more:string>>" {
		t.Errorf("got %s, %v", got, err)
	}
}
