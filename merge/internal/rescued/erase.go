package rescued

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// Erase returns a value of the column without what it has of dropped fields, and whether it had any.
func Erase(text []byte, schema protocol.Type, wasDropped func(path []string) bool) ([]byte, bool) {
	e, values := eraser{schema, wasDropped}, Parse(text)
	erased := false
	for key, value := range values {
		if key == filePath {
			continue
		}
		path := reshape.Find(schema, key)
		if path == nil && e.isGone(key) {
			delete(values, key)
			erased = true
		} else if rest, changed := e.inside(value, path); changed {
			values[key], erased = rest, true
		}
	}
	if !erased {
		return text, false
	}
	return values.Encode(), true
}

type eraser struct {
	schema     protocol.Type
	wasDropped func(path []string) bool
}

// isGone reports whether a key names a dropped field, or one inside it.
func (e eraser) isGone(key string) bool {
	for end := range len(key) + 1 {
		if (end == len(key) || key[end] == '.') && e.wasDropped(reshape.Place(e.schema, key[:end])) {
			return true
		}
	}
	return false
}

// inside takes the dropped fields out of a struct, array or map that was rescued whole.
func (e eraser) inside(value json.RawMessage, path reshape.Path) (_ json.RawMessage, erased bool) {
	t := reshape.At(e.schema, path).Type
	if path == nil || !t.IsNested() {
		return value, false
	}
	var cell string
	var elements []json.RawMessage
	var members map[string]json.RawMessage
	var rest any
	switch {
	case json.Unmarshal(value, &cell) == nil: // which may hold JSON
		value, erased = e.inside([]byte(cell), path)
		rest = string(value)
	case json.Unmarshal(value, &elements) == nil:
		if t.Kind == protocol.Array {
			path = path.Child(t.Fields[0].Name)
		}
		erased, rest = e.inElements(elements, path), elements
	case json.Unmarshal(value, &members) == nil:
		erased, rest = e.inMembers(members, path), members
	}
	if erased {
		value, _ = json.Marshal(rest) // it was JSON before
	}
	return value, erased
}

func (e eraser) inElements(elements []json.RawMessage, path reshape.Path) (erased bool) {
	for i, element := range elements {
		if rest, changed := e.inside(element, path); changed {
			elements[i], erased = rest, true
		}
	}
	return erased
}

func (e eraser) inMembers(members map[string]json.RawMessage, path reshape.Path) (erased bool) {
	for reshape.At(e.schema, path).Type.Kind == protocol.Array { // an object that came in the place of a list
		path = path.Child("element")
	}
	isMap := reshape.At(e.schema, path).Type.Kind == protocol.Map
	for _, name := range slices.Collect(maps.Keys(members)) {
		child := path.Child(name)
		if isMap {
			child = path.Child("value")
		}
		if e.wasDropped(child) {
			delete(members, name)
			erased = true
		} else if rest, changed := e.inside(members[name], reshape.Follow(e.schema, child)); changed {
			members[name], erased = rest, true
		}
	}
	return erased
}
