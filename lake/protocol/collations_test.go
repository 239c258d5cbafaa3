package protocol

import (
	"encoding/json"
	"testing"
)

func TestARenameMovesNoCollationToAnotherString(t *testing.T) {
	const stored = `{"name":"labels","nullable":true,
		"type":{"type":"map","keyType":"string","valueContainsNull":true,
			"valueType":{"type":"map","keyType":"string","valueType":"string","valueContainsNull":true}},
		"metadata":{"__COLLATIONS":{"tags.value.key":"icu.de"}}}`
	var field Field
	if err := json.Unmarshal([]byte(stored), &field); err != nil {
		t.Fatal(err)
	}
	field.RefitCollations("tags")
	if got, want := string(field.Metadata["__COLLATIONS"]), `{"labels.value.key":"icu.de"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
