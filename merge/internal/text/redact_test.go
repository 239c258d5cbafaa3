package text

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// However a record is cut or loses a mark, what is kept of it is JSON without the hidden value.
func TestDamageNeverBringsAHiddenMemberOut(t *testing.T) {
	const record = `{"a":"x","p":{"b":[1,{"s":"secret"}],"s":"secret"},"s":{"k":["secret"]},"c":2}`
	picker := Picker{
		Shows: func(path []string) bool {
			return path[0] != "s" && !slices.Equal(path, []string{"p", "s"}) && !slices.Equal(path, []string{"p", "b", Element, "s"})
		},
		LooksInside: func(name string) bool { return name == "p" },
	}
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(record)-1).Draw(t, "place")
		damaged := record[:at]
		if strings.ContainsAny(record[at:at+1], `{}[]":,`) && rapid.Bool().Draw(t, "goes on") {
			damaged += record[at+1:]
		}
		redacted, isExact := RedactJSON(damaged, picker)
		if isExact || strings.Contains(redacted, "secret") || redacted != "" && !json.Valid([]byte(redacted)) {
			t.Fatalf("%s gives %s, %t", damaged, redacted, isExact)
		}
	})
}
