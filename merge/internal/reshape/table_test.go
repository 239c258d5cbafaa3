package reshape

import (
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

func TestAClusteringColumnKeepsATypeWithBounds(t *testing.T) {
	text := protocol.Of(protocol.String)
	schema := protocol.StructOf(protocol.Optional("a", text), protocol.Optional("b", text))
	table := Table{Schema: &schema, Clustering: [][]string{{"a"}}}
	for _, c := range []struct {
		name    string
		to      protocol.Kind
		refused bool
	}{{"a", protocol.Boolean, true}, {"a", protocol.Binary, true}, {"a", protocol.Long, false}, {"b", protocol.Boolean, false}} {
		if refusal := table.RefuseType(Path{c.name}, protocol.Of(c.to)); (refusal != nil) != c.refused {
			t.Errorf("%s as %s: got the refusal %v", c.name, protocol.Of(c.to), refusal)
		}
	}
}
