package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func listing(readers, writers string) Protocol {
	return Protocol{3, 7, strings.Fields(readers), strings.Fields(readers + " " + writers)}
}

func TestGates(t *testing.T) {
	const never = changeRows + 1
	legacy := Protocol{MinReaderVersion: 2, MinWriterVersion: 6}
	for _, c := range []struct {
		protocol            Protocol
		property, key, text string
		typ                 Type
		from                access
		name                string
	}{
		{protocol: legacy, from: never},
		{protocol: listing("deletionVectors v2Checkpoint variantType typeWidening-preview", "clustering rowTracking allowColumnDefaults"), from: never},
		{protocol: Protocol{MinReaderVersion: 4, MinWriterVersion: 7}, from: readRows, name: "minReaderVersion 4"},
		{protocol: Protocol{MinReaderVersion: 1, MinWriterVersion: 8}, from: maintain, name: "minWriterVersion 8"},
		{protocol: listing("catalogManaged", ""), from: readRows, name: "catalogManaged"},
		{protocol: listing("catalogOwned-preview", ""), from: readRows, name: "catalogOwned-preview"},
		{protocol: listing("", "coordinatedCommits-preview"), from: maintain, name: "coordinatedCommits-preview"},
		{protocol: listing("", "unheardOf"), from: maintain, name: "unheardOf"},
		{protocol: listing("variantShredding variantShredding-preview", "collations collations-preview"), from: never},
		{protocol: listing("", "icebergCompatV2"), from: maintain, name: "icebergCompatV2"},
		{protocol: legacy, property: "delta.appendOnly=TRUE", from: changeRows, name: "appendOnly"},
		{protocol: legacy, property: "delta.enableChangeDataFeed=true", from: never},
		{protocol: legacy, property: "delta.constraints.c=x > 0", from: never},
		{protocol: legacy, property: "delta.columnMapping.mode=name", from: readRows, name: "columnMapping"},
		{protocol: legacy, key: "delta.invariants", text: `"x"`, from: never},
		{protocol: legacy, key: "delta.generationExpression", text: `"x"`, from: never},
		{protocol: legacy, key: "delta.identity.start", text: `1`, from: never},
		{protocol: legacy, key: "CURRENT_DEFAULT", text: `"1"`, from: never},
		{protocol: legacy, key: "__CHAR_VARCHAR_TYPE_STRING", text: `"char(1)"`, from: never},
		{protocol: legacy, key: typeChangesKey, text: `[{"fromType":"long","toType":"double"}]`, from: readRows, name: "typeWidening"},
		{protocol: listing("variantType", ""), typ: Variant(), from: never},
		{protocol: legacy, typ: Type{Kind: Foreign, Name: "interval day"}, from: readRows, name: "interval day"},
		{protocol: legacy, typ: ArrayOf(Of(Void)), from: appendRows, name: "void"},
	} {
		field := Optional("x", c.typ)
		if c.key != "" {
			field.setMetadata(c.key, json.RawMessage(c.text))
		}
		key, value, _ := strings.Cut(c.property, "=")
		m, _ := NewMetadata(StructOf(Optional("s", ArrayOf(StructOf(Optional("id", Of(Long)), field)))), nil, Properties{key: value})
		for wanted, gate := range []func(Protocol, Metadata) error{CheckRead, CheckMaintain, CheckAppend, CheckChange} {
			err := gate(c.protocol, m)
			refusal, _ := errors.AsType[*UnsupportedError](err)
			if refuses := access(wanted) >= c.from; refuses != (err != nil) || refuses && (refusal == nil || refusal.Name != c.name) {
				t.Errorf("%q, gate %d: %v", c.name, wanted, err)
			}
		}
	}
}

func TestForNewTable(t *testing.T) {
	for _, c := range []struct {
		schema, features string
		properties       Properties
		want             string
	}{
		{"struct<a:map<int,int>>", "", Properties{"delta.enableDeletionVectors": "false"}, "{1 2 [] []} map[delta.enableDeletionVectors:false]"},
		{"struct<a:array<timestamp_ntz>>", "", nil, "{3 7 [timestampNtz] [timestampNtz]} map[]"},
		{"struct<a:int>", "", Properties{"delta.constraints.Pos": "a > 0"}, "{1 3 [] []} map[delta.constraints.pos:a > 0]"},
		{"struct<a:timestamp_ntz>", "", Properties{"delta.constraints.c": "a IS NULL"},
			"{3 7 [timestampNtz] [checkConstraints timestampNtz]} map[delta.constraints.c:a IS NULL]"},
		{"struct<a:int>", "changeDataFeed", nil, "{1 4 [] []} map[delta.enableChangeDataFeed:true]"},
		{"struct<a:int>", "columnmapping", Properties{"DELTA.columnMapping.mode": "ID"}, "{2 5 [] []} map[delta.columnMapping.mode:id]"},
		{"struct<a:int>", "inCommitTimestamp", nil, "{1 7 [] [inCommitTimestamp]} map[delta.enableInCommitTimestamps:true]"},
		{"struct<a:int>", "typeWidening", Properties{PropColumnMappingMode: "name"},
			"{3 7 [columnMapping typeWidening] [columnMapping typeWidening]} map[delta.columnMapping.mode:name delta.enableTypeWidening:true]"},
	} {
		p, properties, err := ForNewTable(mustParse(t, c.schema), c.properties, strings.Fields(c.features))
		if got := fmt.Sprint(p, properties); err != nil || got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func TestUpgrade(t *testing.T) {
	for _, c := range []struct {
		from          Protocol
		feature, want string
	}{
		{Protocol{1, 2, nil, nil}, "", "{1 2 [] []}"},
		{Protocol{1, 2, nil, nil}, "timestampNtz", "{3 7 [timestampNtz] [appendOnly invariants timestampNtz]}"},
		{Protocol{1, 6, nil, nil}, "columnMapping", "{2 6 [] []}"},
		{Protocol{1, 7, nil, []string{"future"}}, "columnMapping", "{2 7 [] [future columnMapping]}"},
		{Protocol{2, 5, nil, nil}, "deletionVectors", "{3 7 [columnMapping deletionVectors] " +
			"[appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping deletionVectors]}"},
		{listing("typeWidening-preview", ""), "typeWidening", "{3 7 [typeWidening-preview] [typeWidening-preview]}"},
	} {
		p, _, err := c.from.Upgrade(Properties{PropDeletionVectors: "true"}, nil, strings.Fields(c.feature))
		if got := fmt.Sprint(p); err != nil || got != c.want || !p.Covers(c.from) || c.from.Covers(p) != p.Equal(c.from) {
			t.Errorf("%v with %q: got %s, %v; want %s", c.from, c.feature, got, err, c.want)
		}
	}
	for _, feature := range []string{"icebergCompatV2", "nonsense", "", "deletionVectors"} {
		if _, _, err := listing("", "").Upgrade(nil, Properties{PropDeletionVectors: "false"}, []string{feature}); err == nil {
			t.Errorf("%q was enabled", feature)
		}
	}
}

func TestUpgradeNamesTheConstraintsToCheck(t *testing.T) {
	current := Properties{"delta.constraints.c": "a > 0"}
	for request, want := range map[string]string{"C=a > 0": "", "c=a > 1": "delta.constraints.c", "d=a > 0": "delta.constraints.d"} {
		name, text, _ := strings.Cut(request, "=")
		_, upgraded, err := (Protocol{1, 3, nil, nil}).Upgrade(current, Properties{propConstraintPrefix + name: text}, nil)
		if got := strings.Join(upgraded.NewConstraints(current), " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", request, got, err, want)
		}
	}
}

func TestProperties(t *testing.T) {
	valid, err := Properties{"Owner": " x ", "delta.APPENDONLY": "True", PropTxnRetention: "1 Week  12 hours"}.Validate()
	if got := fmt.Sprint(valid); err != nil ||
		got != "map[Owner: x  delta.appendOnly:true delta.setTransactionRetentionDuration:interval 1 week 12 hours]" {
		t.Errorf("got %s, %v", got, err)
	}
	if got, _ := valid.TxnRetention(); got != 180*time.Hour {
		t.Errorf("retention is %v", got)
	}
	if got := (Properties{PropFileRetention: "interval 99999999 weeks"}).FileRetention(); got < 200*365*day {
		t.Errorf("a long retention overflowed to %v", got)
	}
	for key, value := range map[string]string{
		"delta.apendOnly": "true", PropAppendOnly: "yes", propCheckpointInterval: "0", PropFileRetention: "1 month",
		"delta.constraints.c": " ", "delta.enableIcebergCompatV2": "true", propMaxColumnID: "3",
		"delta.minReaderVersion": "3", PropIndexedColumns: "-2",
	} {
		if _, err := (Properties{key: value}).Validate(); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s=%s: %v", key, value, err)
		}
	}
}

func TestMapColumns(t *testing.T) {
	unmapped, _ := NewMetadata(mustParse(t, "struct<a:int,l:array<struct<b:int>>>"), nil, nil)
	next, _ := unmapped.WithSchema(mustParse(t, "struct<a:int,l:array<struct<b:int,c:int>>>"))
	next.Configuration = Properties{PropColumnMappingMode: "name"}
	mapped, err := MapColumns(next, &unmapped)
	if err != nil || CheckChange(Protocol{MinReaderVersion: 2, MinWriterVersion: 5}, mapped) != nil {
		t.Fatalf("%+v, %v", mapped, err)
	}
	describe := func(m Metadata) (text string) {
		schema, _ := m.Schema()
		schema.eachStructField(func(f *Field) {
			id, _ := f.ID()
			text += fmt.Sprintf("%d:%.4s ", id, f.PhysicalName())
		})
		return text + m.Configuration[propMaxColumnID]
	}
	if got := describe(mapped); got != "1:a 2:l 3:b 4:col- 4" {
		t.Errorf("switching on gave %s", got)
	}
	schema, _ := mapped.Schema()
	next, _ = mapped.WithSchema(StructOf(schema.Fields[0], Optional("l", Of(Long))))
	if next, _ = MapColumns(next, &mapped); describe(next) != "1:a 5:col- 5" {
		t.Errorf("dropping a column and adding its name again gave %s", describe(next))
	}
	next.Configuration = nil
	if _, err := MapColumns(next, &mapped); err == nil || describe(next) != "0:a 0:l " {
		t.Errorf("without the mode the fields are %s, and the change gave %v", describe(next), err)
	}
}

func TestTypeChanges(t *testing.T) {
	const earlier = `{"toType":"short","fromType":"byte","other":1}`
	before := Field{Metadata: map[string]json.RawMessage{typeChangesKey: json.RawMessage("[" + earlier + "]")}}
	after, err := before.WithTypeChange(TypeChange{From: Of(Short), To: DecimalOf(12, 2), FieldPath: "element"})
	want := "[" + earlier + `,{"fromType":"short","toType":"decimal(12,2)","fieldPath":"element"}]`
	if got := string(after.Metadata[typeChangesKey]); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if changes, _ := before.TypeChanges(); len(changes) != 1 || changes[0].From.Kind != Byte {
		t.Errorf("the original now has %v", changes)
	}
	if _, err := before.WithTypeChange(TypeChange{From: Of(Long), To: Of(Double)}); err == nil {
		t.Error("long to double was recorded")
	}
}
