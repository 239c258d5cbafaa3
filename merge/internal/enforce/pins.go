package enforce

import (
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// Pinned says why the type of the leaf at a path may not change, or returns "" if it may. As in Spark, a generated
// or identity column keeps its type, and so does what a rule reads, since a wider type can change the rule's result.
// A rule that cannot be compiled pins nothing: Compile refuses the write.
func Pinned(schema protocol.Type, properties protocol.Properties, path []string) string {
	rules, _ := conditionsOf(schema, properties)
	for _, field := range schema.Fields {
		generation, err := generationOf(field)
		generated := err == nil && generation.text != ""
		switch {
		case field.Name == path[0] && isIdentity(field):
			return "it is an identity column"
		case field.Name == path[0] && generated:
			return fmt.Sprintf("it is generated as %q", generation.text)
		case generated:
			rules = append(rules, generation)
		}
	}
	// To ask whether a struct is null does not depend on the types of its fields.
	depends := func(c sqlexpr.Column) bool {
		return c.Type.Kind != protocol.Struct && len(c.Path) <= len(path) && slices.Equal(c.Path, path[:len(c.Path)])
	}
	for _, r := range rules {
		if expr, err := sqlexpr.Compile(r.text, schema, time.Time{}); err == nil && slices.ContainsFunc(expr.Columns(), depends) {
			return r.String() + " depends on it"
		}
	}
	return ""
}
