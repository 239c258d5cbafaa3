package protocol

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

func mustParse(t testing.TB, text string) Type {
	t.Helper()
	parsed, err := ParseType(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func drawType(t *rapid.T, depth int) Type {
	kind := Kind(rapid.IntRange(0, int(min(Map, TimestampNtz+Kind(3*depth)))).Draw(t, "kind"))
	switch kind {
	case Decimal:
		precision := rapid.IntRange(1, MaxPrecision).Draw(t, "precision")
		return DecimalOf(precision, rapid.IntRange(0, precision).Draw(t, "scale"))
	case Array:
		return ArrayOf(drawType(t, depth-1))
	case Map:
		return MapOf(drawType(t, depth-1), drawType(t, depth-1))
	case Struct:
		var fields []Field
		for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
			fields = append(fields, Optional(fmt.Sprintf("Größe, <%d>.x", i), drawType(t, depth-1)))
		}
		return StructOf(fields...)
	default:
		return Of(kind)
	}
}

func TestTypesSurviveJSONAndText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawType(t, 3)
		var got Type
		text, _ := json.Marshal(want)
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %v, %v", text, got, err)
		}
		if got, err := ParseType(want.String()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s was parsed as %v, %v", want, got, err)
		}
	})
}

const foreignSchema = `{"type":"struct","fields":[` +
	`{"name":"a<b","type":"long","nullable":false,"metadata":{"big":12345678901234567890123,"o":{"z":1.50,"a":"<&>"}}},` +
	`{"name":"l","type":{"type":"array","elementType":"interval day","containsNull":false},"nullable":true,"metadata":{}},` +
	`{"name":"m","type":{"type":"map","keyType":"string","valueType":"variant","valueContainsNull":false},"nullable":true,"metadata":{}}]}`

func TestSchemaKeepsWhatOthersWrote(t *testing.T) {
	schema, err := Metadata{SchemaString: foreignSchema}.Schema()
	if err != nil {
		t.Fatal(err)
	}
	if got := schema.Fields[2].Type.Fields[1].Type; !got.IsVariant() {
		t.Errorf("variant was read as %#v", got)
	}
	if m, _ := (Metadata{}).WithSchema(schema); m.SchemaString != foreignSchema {
		t.Errorf("written back as %s", m.SchemaString)
	}
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"INT": "integer", " BigInt ": "long", "tinyint": "byte", "smallint": "short", "bool": "boolean", "real": "float",
		"double  precision": "double", "decimal(7)": "decimal(7,0)", "NUMERIC ( 12 , 2 )": "decimal(12,2)", "decimal": "decimal(10,0)",
		"map<text, array<int>>": "map<string,array<integer>>", "struct<`a:b`: int, C d:date>": "struct<a:b:integer,C d:date>",
	} {
		if got := mustParse(t, text).String(); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		"", "foreign", "time", "varchar(3)", "decimal(39,0)", "decimal(3,4)", "decimal(0)", "decimal(3", "int>", "array",
		"array<>", "array<int", "array<int,int>", "map<int>", "struct<a>", "struct<a:int,A:int>", strings.Repeat("array<", 1000),
	} {
		if got, err := ParseType(text); err == nil {
			t.Errorf("%q was accepted as %s", text, got)
		}
	}
}

func FuzzSchema(f *testing.F) {
	for _, seed := range []string{foreignSchema, `"decimal(5,2)"`, `{"type":"array"}`, `{"type":"udt"}`, "null", "map<int,struct<`a`:dec(3)>>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseType(text)
		if err != nil && first.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		written, err := first.MarshalJSON()
		if err != nil || new(Type).UnmarshalJSON(written) != nil {
			t.Fatalf("%q was read, but cannot be written and read again: %s, %v", text, written, err)
		}
	})
}

func TestPaths(t *testing.T) {
	if got := EncodePath("p=a%2Fb c+é:/x.parquet"); got != "p=a%252Fb%20c%2B%C3%A9%3A/x.parquet" {
		t.Errorf("encoded as %s", got)
	}
	for uri, want := range map[string]string{"a+b%2520": "a+b%20", "100%": "100%", "%zz%4": "%zz%4", "é%41": "éA"} {
		if got := DecodePath(uri); got != want {
			t.Errorf("%s decodes to %s, want %s", uri, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if path := string(rapid.SliceOf(rapid.Byte()).Draw(t, "path")); DecodePath(EncodePath(path)) != path {
			t.Fatalf("%q does not survive", path)
		}
	})
}

func TestActionJSON(t *testing.T) {
	for want, action := range map[string]Action{
		`"partitionValues":{"a":null,"b":"x"}`:     {Add: &Add{PartitionValues: PartitionValues{"a": "", "b": "x"}}},
		`"partitionValues":{}`:                     {Remove: &Remove{}},
		`"partitionColumns":[],"configuration":{}`: {Metadata: &Metadata{}},
		`"readerFeatures":[],"writerFeatures":[]`:  {Protocol: &Protocol{MinReaderVersion: 3, MinWriterVersion: 7}},
		`"minWriterVersion":2}`:                    {Protocol: &Protocol{1, 2, []string{}, []string{}}},
	} {
		if got, _ := json.Marshal(action); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
	const odd = `{"timestamp":"noon","operation":"X","operationParameters":{"a":[1],"b":"c"},"more":1}`
	var info CommitInfo
	if err := json.Unmarshal([]byte(odd), &info); err != nil || info.Operation != "X" || string(info.Raw) != odd ||
		!reflect.DeepEqual(info.Parameters, map[string]string{"a": "[1]", "b": "c"}) {
		t.Errorf("read as %+v, %v", info, err)
	}
}
