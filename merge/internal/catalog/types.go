package catalog

import (
	"regexp"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
)

var (
	sqlNames = map[protocol.Kind]string{
		protocol.Byte: "tinyint", protocol.Short: "smallint", protocol.Integer: "int", protocol.Long: "bigint",
	}
	plainName = regexp.MustCompile(`^\w+$`)
)

// SparkType spells a type as Spark's catalogs do, as in "array<struct<id:bigint>>".
func SparkType(t protocol.Type) string { return spell(t, false) }

// HiveType is SparkType without the types that Hive lacks: a timestamp without a zone is its
// timestamp, and a variant is the struct that stores it.
func HiveType(t protocol.Type) string { return spell(t, true) }

func spell(t protocol.Type, forHive bool) string {
	switch {
	case sqlNames[t.Kind] != "":
		return sqlNames[t.Kind]
	case forHive && t.Kind == protocol.TimestampNtz:
		return "timestamp"
	case !t.IsNested(), t.IsVariant() && !forHive:
		return t.String()
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = spell(field.Type, forHive)
		if t.Kind == protocol.Struct {
			parts[i] = quoted(field.Name) + ":" + parts[i]
		}
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}

func quoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return enforce.Backquote(name)
}
