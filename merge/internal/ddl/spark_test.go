package ddl

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
)

// definition reads columns as "name type", each followed by "!" if it is NOT NULL, and by "@x" if its physical name is x.
func definition(t *testing.T, columns ...string) *protocol.Metadata {
	t.Helper()
	m, schema := protocol.Metadata{}, protocol.StructOf()
	for _, text := range columns {
		text, physical, mapped := strings.Cut(text, "@")
		text, notNull := strings.CutSuffix(text, "!")
		at := strings.LastIndex(text, " ")
		kind, lengths, err := enforce.ParseType(text[at+1:])
		if err != nil {
			t.Fatal(err)
		}
		field := protocol.Field{Name: text[:at], Type: kind, Nullable: !notNull}
		if mapped {
			m.Configuration = m.Configuration.With(protocol.PropColumnMappingMode, "name")
			field.Metadata = map[string]json.RawMessage{
				"delta.columnMapping.id": json.RawMessage("1"), "delta.columnMapping.physicalName": json.RawMessage(`"` + physical + `"`),
			}
		}
		schema.Fields = append(schema.Fields, enforce.WithLengths(field, lengths))
	}
	m, err := m.WithSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	return &m
}

func TestSpark(t *testing.T) {
	for name, c := range map[string]struct {
		before, after *protocol.Metadata
		want          string
	}{
		"create": {nil, definition(t, "id long!", "a `b varchar(3)", "s array<struct<x:integer>>"), `
CREATE TABLE T (
  ´id´ BIGINT NOT NULL,
  ´a ´´b´ VARCHAR(3),
  ´s´ ARRAY<STRUCT<´x´: INT>>
) USING DELTA
TBLPROPERTIES ('delta.columnMapping.mode' = 'name')`},
		"nested": {definition(t, "s array<struct<x:integer,y:date>>"), definition(t, "s array<struct<x:long,z:string>>", "n string"), `
ALTER TABLE T SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')
ALTER TABLE T SET TBLPROPERTIES ('delta.enableTypeWidening' = 'true')
ALTER TABLE T DROP COLUMN ´s´.´element´.´y´
ALTER TABLE T ADD COLUMNS (´s´.´element´.´z´ STRING)
ALTER TABLE T ADD COLUMNS (´n´ STRING)
ALTER TABLE T ALTER COLUMN ´s´.´element´.´x´ TYPE BIGINT`},
		"swap": {definition(t, "a long@1", "b long@2"), definition(t, "b long@1", "a long@2"), `
ALTER TABLE T RENAME COLUMN ´a´ TO ´lakemerge_tmp_1´
ALTER TABLE T RENAME COLUMN ´b´ TO ´lakemerge_tmp_2´
ALTER TABLE T RENAME COLUMN ´lakemerge_tmp_1´ TO ´b´
ALTER TABLE T RENAME COLUMN ´lakemerge_tmp_2´ TO ´a´`},
		"retype": {definition(t, "a long@1"), definition(t, "a string@1"), `
ALTER TABLE T ADD COLUMNS (´lakemerge_tmp_0´ STRING AFTER ´a´)
UPDATE T SET ´lakemerge_tmp_0´ = CAST(´a´ AS STRING) WHERE ´a´ IS NOT NULL
ALTER TABLE T DROP COLUMN ´a´
ALTER TABLE T RENAME COLUMN ´lakemerge_tmp_0´ TO ´a´`},
		"not null": {definition(t, "a long!@1", "k long!@2"), definition(t, "b long!@1", "k long!@2"), `
ALTER TABLE T DROP CONSTRAINT IF EXISTS not_null_X
ALTER TABLE T RENAME COLUMN ´a´ TO ´b´
ALTER TABLE T ADD CONSTRAINT not_null_X CHECK (´b´ IS NOT NULL)`},
		"same": {definition(t, "a long"), definition(t, "a long"), "\n"},
	} {
		statements, err := Spark("/t", c.before, *c.after)
		got := strings.NewReplacer("delta`.`/t`", "T", "`", "´").Replace("\n" + strings.Join(statements, "\n"))
		got = regexp.MustCompile(`_[0-9a-f]{8}`).ReplaceAllString(got, "_X")
		if got = strings.ReplaceAll(got, "´T", "T"); err != nil || got != c.want {
			t.Errorf("%s: got %s\nwant %s\nerror %v", name, got, c.want, err)
		}
	}
}
