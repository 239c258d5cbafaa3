package variant

import (
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/variant"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

func TestAnObjectOpensAsItWasEnclosed(t *testing.T) {
	for _, count := range []int{1, 255, 256, 70_000} {
		var names []string
		var fields []member
		var values []byte
		for id := range count {
			names = append(names, string(rune(0x20000-id)))
			fields = append(fields, member{names[id], id, len(values)})
			values = appendString(values, []byte(names[id]))
		}
		object := enclose(values, 0, variant.BasicObject, fields)
		decoded, err := variant.Decode(variant.Metadata{Strings: names}, object)
		if err != nil {
			t.Fatal(err)
		}
		opened, _, err := openObject(object, names)
		if err != nil || len(opened) != count {
			t.Fatalf("opened %d of %d fields: %v", len(opened), count, err)
		}
		for i, field := range decoded.ObjectValue().Fields {
			if field.Name != names[count-1-i] || field.Value.Str() != field.Name || opened[i] != fields[i] {
				t.Fatalf("field %d of %d is %v, and opens as %v", i, count, field, opened[i])
			}
		}
		if _, _, err := openObject(object[:len(object)-1], names); err == nil {
			t.Errorf("a cut object of %d fields was opened", count)
		}
	}
}

func plainBytes(int) (format.Type, format.LogicalTypeValue) { return format.ByteArray, nil }

func groupOf(t testing.TB, fields string) protocol.Type {
	group, err := protocol.ParseType("struct<" + fields + ">")
	if err != nil {
		t.Fatal(err)
	}
	return group
}

func TestLayoutsThatAreNoShredding(t *testing.T) {
	for _, fields := range []string{
		"typed_value:binary",
		"metadata:binary,value:long,typed_value:binary",
		"metadata:binary,typed_value:array<binary>",
		"metadata:binary,typed_value:array<struct<other:binary,value:binary>>",
		"metadata:binary,typed_value:map<string,binary>",
	} {
		if _, err := NewShredded(groupOf(t, fields), 2, 0, plainBytes); err == nil {
			t.Errorf("%s was taken", fields)
		}
	}
}

// The input is the levels and values of each leaf, which need not agree.
func FuzzAppendValues(f *testing.F) {
	group := groupOf(f, "metadata:binary,value:binary,typed_value:struct<a:struct<typed_value:array<struct<value:binary>>>>")
	shredded, err := NewShredded(group, 2, 0, plainBytes)
	if err != nil {
		f.Fatal(err)
	}
	const metadata = "\x01\x02\x00\x01\x02ab"
	f.Add(metadata, "\x02\x01\x01\x00\x01\x00", "\x02\x02\x07\x07", "\x00\x01")
	f.Add(metadata, "\x02\x01\x00\x00\x01\x00", "\x02\x02\x07", "\x00")
	f.Add("\x01\x00\x00", "\x12\xff\xff\xff\xff", "\x02\x02", "")
	f.Fuzz(func(t *testing.T, metadata, rest, defs, reps string) {
		leaves := column.NewBatch(protocol.StructOf(protocol.Optional("v", group))).Vectors
		for i, def := range []byte(defs) {
			leaf := &leaves[min(i, 2)]
			if leaf.Def = append(leaf.Def, min(def, leaf.MaxDef)); def >= leaf.MaxDef {
				leaf.Values.AppendString([]string{metadata, rest, "\x00"}[min(i, 2)])
			}
		}
		leaves[2].Rep = []byte(reps + strings.Repeat("\x00", len(defs)))[:len(leaves[2].Def)]
		whole := leaves[0].Empty()
		if shredded.AppendValues(&whole, leaves) == nil && whole.Values.Len() != leaves[0].Values.Len() {
			t.Errorf("%d values for %d variants", whole.Values.Len(), leaves[0].Values.Len())
		}
	})
}
