package protocol

import "encoding/json"

// collationsKey maps the paths of a field's strings, such as "tags.element", to their collations.
const collationsKey = "__COLLATIONS"

func (f Field) collations() (byPath map[string]string) {
	if raw := f.Metadata[collationsKey]; raw != nil {
		_ = json.Unmarshal(raw, &byPath) // what cannot be read counts as absent
	}
	return byPath
}

// Collation returns that of a string field, or "" if its values compare as bytes.
func (f Field) Collation() string {
	if f.Type.Kind != String {
		return ""
	}
	for _, collation := range f.collations() {
		return collation
	}
	return ""
}

// RefitCollations follows a change of the field's name or type: a collation's path starts with
// the name, and must end at a string.
func (f *Field) RefitCollations(formerName string) {
	stored := f.collations()
	if stored == nil {
		return
	}
	fitted := map[string]string{}
	for _, position := range f.Type.stringPositions() {
		if collation, ok := stored[formerName+position]; ok {
			fitted[f.Name+position] = collation
		}
	}
	f.setMetadata(collationsKey, fitted)
	if len(fitted) == 0 {
		delete(f.Metadata, collationsKey)
	}
}

// stringPositions returns the paths, such as ".element", to the strings that no struct encloses.
func (t Type) stringPositions() (positions []string) {
	if t.Kind == String {
		return []string{""}
	}
	if !t.IsRepeated() {
		return nil
	}
	for _, f := range t.Fields {
		for _, below := range f.Type.stringPositions() {
			positions = append(positions, "."+f.Name+below)
		}
	}
	return positions
}
