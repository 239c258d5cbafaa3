package enforce_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

func FuzzFieldMetadata(f *testing.F) {
	columns := []string{"id", "text", "nested"}
	for i, seeds := range []notes{
		{"": identity(1, 2, 7, true), "default": {"CURRENT_DEFAULT": "1 + 2"}, "invariant": {"delta.invariants": `{"expression":{"expression":"id > 0"}}`}},
		{"char": {lengths: "char(3)"}, "varchar": {lengths: "varchar(5)"}, "generated": {generated: "concat('a', id)"}},
		{"": {lengths: "struct<a b:array<char(2)>,m:map<varchar(1),decimal(5,2)>>"}},
	} {
		for _, entries := range seeds {
			f.Add(uint8(i), must(json.Marshal(entries)))
		}
	}
	wider := must(protocol.ParseType("struct<a b:array<string>,m:map<string,decimal(9,2)>,more:int>"))
	f.Fuzz(func(t *testing.T, which uint8, metadata []byte) {
		var entries map[string]any
		if json.Unmarshal(metadata, &entries) != nil {
			return
		}
		name := columns[int(which)%len(columns)]
		tb := newTable("id:long,text:string,nested:struct<a b:array<string>,m:map<string,decimal(5,2)>>", notes{name: entries}, "")
		enforce.Retype(tb.schema.Fields[2], wider)
		if _, err := tb.compile(); err != nil && !errors.Is(err, fault.ErrUsage) {
			t.Fatalf("%#v", err)
		}
	})
}
