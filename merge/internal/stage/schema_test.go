package stage

import (
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

func TestABatchKeepsFormerNamesAndNoOtherMetadata(t *testing.T) {
	zip := reshape.WithText(protocol.Optional("zip", protocol.Of(protocol.String)), reshape.CommentKey, "five digits")
	table := protocol.StructOf(protocol.Optional("home", protocol.StructOf(zip)))
	table = reshape.WithAlias(table, reshape.Path{"home", "zip"}, "postal")

	staged := reshape.At(SchemaOf(table), reshape.Path{"home", "zip"})
	if !slices.Equal(reshape.FormerNames(staged), []string{"postal"}) || len(staged.Metadata) != 1 {
		t.Errorf("the staged field has the metadata %s, want only its former name", staged.Metadata)
	}
}
