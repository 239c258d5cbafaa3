// Package rescued defines the column that keeps the values which fit no other.
package rescued

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// Column is the column's name, and filePath the member of its objects that names the source.
// Both are as Databricks has them.
const (
	Column   = "_rescued_data"
	filePath = "_file_path"
)

// IsName reports whether a name is the column's.
func IsName(name string) bool { return protocol.FoldName(name) == Column }

// Leaf returns the column's in a schema, or -1 if that has no such string.
func Leaf(schema protocol.Type) int {
	at := schema.Index(Column)
	if at < 0 || schema.Fields[at].Type.Kind != protocol.String {
		return -1
	}
	leaf, _ := reshape.Leaves(schema, reshape.Path{Column})
	return leaf
}

// Values are one row's, by Key, and the file that they are from.
type Values map[string]json.RawMessage

// Key returns the name under which a field's value is kept.
func Key(schema protocol.Type, path reshape.Path) string {
	switch stored := reshape.Follow(schema, path); {
	case path.String() == filePath:
		return path.Quoted()
	case stored != nil:
		return reshape.Spell(schema, stored)
	}
	return path.String()
}

// Parse reads a value of the column. Any other text than an object is kept under the column's name.
func Parse(text []byte) Values {
	values := Values{}
	if text != nil && (json.Unmarshal(text, &values) != nil || values == nil) {
		return Values{Column: rowtext.AppendString(nil, string(text))}
	}
	return values
}

// SetFile names the source.
func (v Values) SetFile(uri string) { v[filePath] = rowtext.AppendString(nil, uri) }

// Encode returns a value of the column, with the file last. It is nil if there is no value to keep.
func (v Values) Encode() (text []byte) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(key string) bool { return key == filePath })
	if len(keys) == 0 {
		return nil
	}
	if v[filePath] != nil {
		keys = append(keys, filePath)
	}
	var size int
	for _, key := range keys {
		size += len(`,"":}`) + len(key) + len(v[key])
	}
	text = make([]byte, 0, size)
	for _, key := range keys {
		text = rowtext.AppendString(append(text, ','), key)
		text = append(append(text, ':'), v[key]...)
	}
	text[0] = '{'
	return append(text, '}')
}

// Same reports whether two values of the column differ in their file at most. Nil stands for null.
func Same(a, b []byte) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	if bytes.Equal(a, b) {
		return true
	}
	first, second := Parse(a), Parse(b)
	delete(first, filePath)
	delete(second, filePath)
	return bytes.Equal(first.Encode(), second.Encode())
}

// Update returns a row's value of the column after an event. The stored values stay where keeps
// says so, and the event's come in where takes does. Values that come again keep their first file.
func Update(stored, incoming []byte, keeps, takes func(key string) bool) []byte {
	if stored == nil && incoming == nil {
		return nil
	}
	values, news := Parse(stored), Parse(incoming)
	maps.DeleteFunc(values, func(key string, _ json.RawMessage) bool { return key != filePath && !keeps(key) })
	// Where the event's values are all that is left, its text is kept, which need not be ours.
	isVerbatim := len(values.Encode()) == 0
	for key, value := range news {
		switch {
		case key == filePath:
		case !takes(key):
			isVerbatim = false
		case news[filePath] != nil:
			values[key], values[filePath] = value, news[filePath]
		default:
			values[key] = value
		}
	}
	updated := values.Encode()
	if isVerbatim {
		updated = incoming
	}
	if Same(stored, updated) {
		return stored
	}
	return updated
}

// At returns a row's value in a view of the column, or nil for null.
func At(v *column.View, row int) []byte {
	if v.IsNull(row) {
		return nil
	}
	if text := v.Values.Bytes(v.Value(row)); text != nil {
		return text
	}
	return []byte{}
}

// Append is the inverse of At.
func Append(v *column.Vector, text []byte) {
	if text == nil {
		v.AppendNulls(1)
		return
	}
	v.Def = append(v.Def, v.MaxDef)
	v.Values.AppendBytes(text)
}
