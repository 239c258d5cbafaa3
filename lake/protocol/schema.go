package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// maxNesting bounds the depth of a type, and with it the work that a damaged schema can ask for.
const maxNesting = 256

var errTooDeep = fmt.Errorf("types are nested more than %d deep", maxNesting)

// The JSON forms of nested types and of fields. T is json.RawMessage when reading and any when writing.
type (
	nestedJSON[T any] struct {
		Type              string         `json:"type"`
		Fields            []fieldJSON[T] `json:"fields,omitzero"`
		Element           T              `json:"elementType,omitzero"`
		ContainsNull      *bool          `json:"containsNull,omitzero"`
		Key               T              `json:"keyType,omitzero"`
		Value             T              `json:"valueType,omitzero"`
		ValueContainsNull *bool          `json:"valueContainsNull,omitzero"`
	}
	fieldJSON[T any] struct {
		Name     string                     `json:"name"`
		Type     T                          `json:"type"`
		Nullable bool                       `json:"nullable"`
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
)

// MarshalJSON writes the type as the protocol's schemaString does.
func (t Type) MarshalJSON() ([]byte, error) { return marshal(t.jsonForm()) }

// MarshalJSON writes the field as a member of a struct in a schemaString.
func (f Field) MarshalJSON() ([]byte, error) { return marshal(f.jsonForm()) }

// UnmarshalJSON reads a type of a schemaString. One that lakemerge does not know becomes Foreign.
func (t *Type) UnmarshalJSON(data []byte) (err error) {
	*t, err = decodeType(data, 0)
	return err
}

// UnmarshalJSON reads a member of a struct in a schemaString.
func (f *Field) UnmarshalJSON(data []byte) (err error) {
	var form fieldJSON[json.RawMessage]
	if err := json.Unmarshal(data, &form); err != nil {
		return err
	}
	*f, err = decodeField(form, 0)
	return err
}

type parsedSchema struct {
	text   string
	schema Type
}

// lastSchema spares parsing a schema again for each check of a commit, which is slow if it is wide.
var lastSchema atomic.Pointer[parsedSchema]

// parseSchema reads a schemaString. The caller may change the result.
func parseSchema(text string) (Type, error) {
	last := lastSchema.Load()
	if last == nil || last.text != text {
		schema, err := decodeType([]byte(text), 0)
		if err != nil {
			return Type{}, err
		}
		last = &parsedSchema{text, schema}
		lastSchema.Store(last)
	}
	return last.schema.Clone(), nil
}

func (t Type) jsonForm() any {
	if !t.IsNested() || t.IsVariant() {
		return t.String()
	}
	form := nestedJSON[any]{Type: t.Kind.String()}
	switch t.Kind {
	case Array:
		form.Element, form.ContainsNull = t.Fields[0].Type.jsonForm(), &t.Fields[0].Nullable
	case Map:
		form.Key = t.Fields[0].Type.jsonForm()
		form.Value, form.ValueContainsNull = t.Fields[1].Type.jsonForm(), &t.Fields[1].Nullable
	default:
		form.Fields = make([]fieldJSON[any], len(t.Fields))
		for i, f := range t.Fields {
			form.Fields[i] = f.jsonForm()
		}
	}
	return form
}

func (f Field) jsonForm() fieldJSON[any] {
	if f.Metadata == nil {
		f.Metadata = map[string]json.RawMessage{}
	}
	return fieldJSON[any]{f.Name, f.Type.jsonForm(), f.Nullable, f.Metadata}
}

func decodeType(data []byte, depth int) (Type, error) {
	if depth > maxNesting {
		return Type{}, errTooDeep
	}
	var name string
	if json.Unmarshal(data, &name) == nil && name != "" {
		return storedType(name), nil
	}
	var form nestedJSON[json.RawMessage]
	err := json.Unmarshal(data, &form)
	switch {
	case form.Type == "":
		return Type{}, cmp.Or(err, errors.New("a type has no name"))
	case !slices.Contains(kindNames[Struct:Foreign], form.Type):
		return Type{Kind: Foreign, Name: form.Type}, nil // whatever its other members are
	case err != nil:
		return Type{}, err
	case form.Type == "array":
		element, err := decodeType(form.Element, depth+1)
		t := ArrayOf(element)
		t.Fields[0].Nullable = form.ContainsNull == nil || *form.ContainsNull
		return t, err
	case form.Type == "map":
		key, keyErr := decodeType(form.Key, depth+1)
		value, valueErr := decodeType(form.Value, depth+1)
		t := MapOf(key, value)
		t.Fields[1].Nullable = form.ValueContainsNull == nil || *form.ValueContainsNull
		return t, errors.Join(keyErr, valueErr)
	}
	fields := make([]Field, len(form.Fields))
	for i, f := range form.Fields {
		if fields[i], err = decodeField(f, depth+1); err != nil {
			return Type{}, err
		}
	}
	return StructOf(fields...), nil
}

// storedType reads the name of a primitive type as the log spells it, without the aliases that
// users may type.
func storedType(name string) Type {
	if name == variantName {
		return Variant()
	}
	if kind := slices.Index(kindNames[:Struct], name); kind >= 0 && Kind(kind) != Decimal {
		return Of(Kind(kind))
	}
	if t, err := ParseType(name); err == nil && (t.Kind == Decimal || t.Kind == Void) {
		return t
	}
	return Type{Kind: Foreign, Name: name}
}

func decodeField(form fieldJSON[json.RawMessage], depth int) (Field, error) {
	t, err := decodeType(form.Type, depth)
	if err != nil {
		return Field{}, fmt.Errorf("field %q: %w", form.Name, err)
	}
	if len(form.Metadata) == 0 {
		form.Metadata = nil
	}
	return Field{Name: form.Name, Type: t, Nullable: form.Nullable, Metadata: form.Metadata}, nil
}

// marshal is json.Marshal without the escapes for HTML, which would respell other engines' text.
func marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
