package reshape

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// DroppedKey is the table property that lists the dropped fields, as a JSON array of paths, each
// an array of names. A field is there under each name that it has had.
const DroppedKey = "lakemerge.droppedColumns.v1"

// Dropped returns the paths of the dropped fields under their parents' present names.
func (t Table) Dropped() (paths []Path) {
	// CheckFormats refuses what cannot be read.
	_ = json.Unmarshal([]byte((*t.Properties)[DroppedKey]), &paths)
	paths = slices.DeleteFunc(paths, func(p Path) bool { return len(p) == 0 })
	for i, path := range paths {
		if parent := Follow(*t.Schema, path.Parent()); parent != nil {
			paths[i] = parent.Child(path.Name())
		}
	}
	return paths
}

// WasDropped returns a test of whether a field that the schema lacks is to stay out of it.
func (t Table) WasDropped() func(path []string) bool {
	dropped := t.Dropped()
	return func(path []string) bool { return slices.ContainsFunc(dropped, Path(path).Is) }
}

func (t Table) recordDropped(path Path) {
	dropped := slices.DeleteFunc(t.Dropped(), func(p Path) bool { return p.Within(path) })
	holder := At(*t.Schema, path.Parent()).Type
	for i, name := range Names(At(*t.Schema, path)) {
		named := path.Parent().Child(name)
		if (i == 0 || holder.Index(name) < 0) && !slices.ContainsFunc(dropped, named.Is) {
			dropped = append(dropped, named)
		}
	}
	t.setDropped(dropped)
}

func (t Table) forgetDropped(path Path) {
	if dropped := t.Dropped(); slices.ContainsFunc(dropped, path.Is) {
		t.setDropped(slices.DeleteFunc(dropped, path.Is))
	}
}

// ForgetAllDropped lets loads add any field again.
func (t Table) ForgetAllDropped() { t.setDropped(nil) }

func (t Table) setDropped(paths []Path) {
	var text []byte
	if len(paths) > 0 {
		text, _ = json.Marshal(paths) // strings always encode
	}
	t.setProperty(DroppedKey, string(text))
}

// ownKey matches the keys of what lakemerge keeps in properties and field metadata,
// which end in the format's version.
var ownKey = regexp.MustCompile(`^lakemerge\.(?:formerTypes|formerNames|droppedColumns|expressions|selection|currency)\.v(\d+)$`)

// CheckFormats refuses a table whose record of former or dropped columns is of a newer format, or
// cannot be read. To go on would bring dropped columns back, and split a renamed one in two.
func CheckFormats(schema protocol.Type, properties protocol.Properties) error {
	text, set := properties[DroppedKey]
	if set && json.Unmarshal([]byte(text), new([]Path)) != nil {
		return fmt.Errorf("the table's property %s is not a JSON array of paths; "+
			"correct it, or remove it with alter --unset-property", DroppedKey)
	}
	for _, key := range appendKeys(slices.Sorted(maps.Keys(properties)), schema) {
		if match := ownKey.FindStringSubmatch(key); match != nil && match[1] != "1" {
			return fmt.Errorf("the table holds %s, which has a newer format; upgrade lakemerge", key)
		}
	}
	return nil
}

func appendKeys(keys []string, t protocol.Type) []string {
	for _, field := range t.Fields {
		keys = appendKeys(slices.AppendSeq(keys, maps.Keys(field.Metadata)), field.Type)
	}
	return keys
}
