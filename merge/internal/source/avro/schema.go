package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
)

// A Kind is the way in which a value is encoded.
type Kind uint8

// The kinds. Those up to String are primitive.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Record
	Array
	Map
	Union
)

var kinds = map[string]Kind{
	"null": Null, "boolean": Boolean, "int": Int, "long": Long, "float": Float, "double": Double,
	"bytes": Bytes, "string": String, "fixed": Fixed, "enum": Enum, "record": Record,
	"error": Record, "array": Array, "map": Map,
}

// A Schema is one of Avro's types. All uses of a named type share one, so it may contain itself.
type Schema struct {
	Kind Kind
	// Name is the full name of a named type, and else that of the kind.
	Name string
	// Logical is empty unless the logical type is known and valid. Precision and Scale are a decimal's.
	Logical          string
	Precision, Scale int

	Size    int      // of a Fixed
	Symbols []string // of an Enum
	Fields  []Field  // of a Record
	Items   *Schema  // of an Array, or the values of a Map
	Members []*Schema

	// Attributes are those of the JSON object, with numbers as json.Number.
	Attributes map[string]any
}

// A Field is one of a record's.
type Field struct {
	Name string
	Type *Schema
}

var nullSchema = &Schema{Kind: Null, Name: "null"}

// NotNull returns the type of the values that are not null, which for a union of several is the union.
func (s *Schema) NotNull() (_ *Schema, nullable bool) {
	if s.Kind != Union {
		return s, s.Kind == Null
	}
	found := nullSchema
	for _, member := range s.Members {
		switch {
		case member.Kind == Null:
			nullable = true
		case found == nullSchema:
			found = member
		default:
			found = s
		}
	}
	return found, nullable || found == nullSchema
}

// parseSchema checks only what decoding depends on. Ordinary writers break the specification's
// other rules: Polars gives its records no name, and many defaults do not fit their fields.
func parseSchema(text []byte) (*Schema, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return namedTypes{}.parse(tree, "")
}

// maxName bounds what each use of a name or namespace copies.
const maxName = 4 << 10

var errLongName = errors.New("a name is longer than 4 KiB")

// namedTypes holds the types that are defined so far, by their full names.
type namedTypes map[string]*Schema

func (named namedTypes) parse(tree any, namespace string) (*Schema, error) {
	switch tree := tree.(type) {
	case string:
		return named.lookUp(tree, namespace)
	case []any:
		return named.parseUnion(tree, namespace)
	case map[string]any:
		return named.parseObject(tree, namespace)
	}
	return nil, errors.New("a type is missing")
}

func (named namedTypes) lookUp(name, namespace string) (*Schema, error) {
	if kind, found := kinds[name]; found && kind <= String {
		return &Schema{Kind: kind, Name: name}, nil
	}
	for _, full := range []string{fullName(name, namespace), name} {
		if s := named[full]; s != nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("the type %s is not defined", column.Quote(name))
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (named namedTypes) parseUnion(members []any, namespace string) (*Schema, error) {
	s := &Schema{Kind: Union, Name: "union"}
	for _, tree := range members {
		member, err := named.parse(tree, namespace)
		if err != nil {
			return nil, err
		}
		if member.Kind == Union {
			return nil, errors.New("a union is a member of another")
		}
		s.Members = append(s.Members, member)
	}
	return s, nil
}

func (named namedTypes) parseObject(object map[string]any, namespace string) (_ *Schema, err error) {
	name, _ := object["type"].(string)
	kind, isKind := kinds[name]
	if !isKind {
		return named.parse(object["type"], namespace)
	}
	if len(namespace) > maxName {
		return nil, errLongName
	}
	s := &Schema{Kind: kind, Name: name, Attributes: object}
	switch kind {
	case Array:
		s.Items, err = named.parse(object["items"], namespace)
	case Map:
		s.Items, err = named.parse(object["values"], namespace)
	case Record:
		s.Fields, err = named.parseFields(object["fields"], named.define(s, namespace))
	case Enum:
		named.define(s, namespace)
		s.Symbols, err = parseSymbols(object["symbols"])
	case Fixed:
		named.define(s, namespace)
		s.Size = wholeNumber(object["size"])
		if s.Size < 0 {
			err = fmt.Errorf("the type %s has no size", column.Quote(s.Name))
		}
	}
	s.setLogical()
	return s, err
}

// define names a type, and returns the namespace of the types inside it.
func (named namedTypes) define(s *Schema, namespace string) string {
	if own, found := s.Attributes["namespace"].(string); found {
		namespace = own
	}
	name, _ := s.Attributes["name"].(string)
	s.Name = fullName(name, namespace)
	named[s.Name] = s
	return s.Name[:max(strings.LastIndexByte(s.Name, '.'), 0)]
}

func (named namedTypes) parseFields(tree any, namespace string) (_ []Field, err error) {
	list, isList := tree.([]any)
	if !isList {
		return nil, errors.New("a record has no list of fields")
	}
	fields := make([]Field, len(list))
	for i := range fields {
		object, _ := list[i].(map[string]any)
		if fields[i].Name, err = parseName(object["name"]); err != nil {
			return nil, err
		}
		if fields[i].Type, err = named.parse(object["type"], namespace); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func parseSymbols(tree any) (_ []string, err error) {
	list, _ := tree.([]any)
	symbols := make([]string, len(list))
	for i := range symbols {
		if symbols[i], err = parseName(list[i]); err != nil {
			return nil, err
		}
	}
	return symbols, nil
}

func parseName(tree any) (string, error) {
	name, isString := tree.(string)
	if !isString {
		return "", errors.New("a field or symbol has no name")
	}
	if len(name) > maxName {
		return "", errLongName
	}
	if strings.ContainsRune(name, utf8.RuneError) { // which the JSON decoder puts for such bytes
		return "", fmt.Errorf("the name %s is not valid UTF-8", column.Quote(name))
	}
	return name, nil
}

// wholeNumber returns -1 for an attribute that is none. Some writers put it in quotes.
func wholeNumber(attribute any) int {
	n, err := strconv.Atoi(fmt.Sprint(attribute))
	if err != nil || n < 0 || n > math.MaxInt32 {
		return -1
	}
	return n
}

// setLogical passes over a logical type that is unknown or invalid, as the specification asks.
func (s *Schema) setLogical() {
	name, _ := s.Attributes["logicalType"].(string)
	var isValid bool
	switch name {
	case "decimal":
		s.Precision = wholeNumber(s.Attributes["precision"])
		if scale, found := s.Attributes["scale"]; found {
			s.Scale = wholeNumber(scale)
		}
		isValid = (s.Kind == Bytes || s.Kind == Fixed) && s.Scale >= 0 && s.Precision >= max(s.Scale, 1)
	case "big-decimal":
		isValid = s.Kind == Bytes
	case "uuid": // a string stays as it is
		isValid = s.Kind == Fixed && s.Size == 16
	case "duration":
		isValid = s.Kind == Fixed && s.Size == 12
	case "date", "time-millis":
		isValid = s.Kind == Int
	case "time-micros", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
		"local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos":
		isValid = s.Kind == Long
	}
	if isValid {
		s.Logical = name
	}
}
