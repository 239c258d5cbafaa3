package evolve

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// FormerTypesKey is the field metadata key that lists the types a column once had, or that arrived beside
// its own. The value is a string, which every reader's metadata model takes: sorted, space-separated types,
// each after "position:" if it is inside an array or map, as in "element.value:integer element.value:short".
const FormerTypesKey = "lakemerge.formerTypes.v1"

// formerTypes holds the former types of one struct field, as entries of FormerTypesKey.
type formerTypes struct {
	own []string
	// recorded is what the protocol's own record of type changes tells.
	recorded []string
	grown    bool
}

func formerTypesOf(field protocol.Field) *formerTypes {
	var former formerTypes
	// A record that cannot be read is no record, which only makes the rules stricter.
	var entries string
	if raw, ok := field.Metadata[FormerTypesKey]; ok && json.Unmarshal(raw, &entries) == nil {
		former.own = strings.Fields(entries)
	}
	if changes, err := field.TypeChanges(); err == nil {
		for _, change := range changes {
			former.recorded = append(former.recorded, entry(change.FieldPath, change.From))
		}
	}
	return &former
}

func entry(position string, t protocol.Type) string {
	if position == "" {
		return t.String()
	}
	return position + ":" + t.String()
}

func (f *formerTypes) has(position string, t protocol.Type) bool {
	wanted := entry(position, t)
	return slices.Contains(f.own, wanted) || slices.Contains(f.recorded, wanted)
}

func (f *formerTypes) add(position string, t protocol.Type) {
	if added := entry(position, t); !slices.Contains(f.own, added) {
		f.own, f.grown = append(f.own, added), true
	}
}

// writeTo gives the field a copy of its metadata with the added types, and reports whether there were any.
func (f *formerTypes) writeTo(field *protocol.Field) bool {
	if !f.grown {
		return false
	}
	slices.Sort(f.own)
	metadata := make(map[string]json.RawMessage, len(field.Metadata)+1)
	maps.Copy(metadata, field.Metadata)
	metadata[FormerTypesKey], _ = json.Marshal(strings.Join(f.own, " ")) // a string always encodes
	field.Metadata = metadata
	return true
}
