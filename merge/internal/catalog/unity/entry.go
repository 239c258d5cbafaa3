package unity

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

type columnInfo struct {
	Name     string `json:"name"`
	TypeName string `json:"type_name"`
	TypeText string `json:"type_text"`
	// TypeJSON is the whole field, as the log spells it.
	TypeJSON       string `json:"type_json"`
	Precision      int    `json:"type_precision"`
	Scale          int    `json:"type_scale"`
	Position       int    `json:"position"`
	Nullable       bool   `json:"nullable"`
	Comment        string `json:"comment,omitempty"`
	PartitionIndex *int   `json:"partition_index,omitempty"`
	Mask           any    `json:"mask,omitempty"`
}

// field returns the zero field if the column has none that can be read.
func (c columnInfo) field() (field protocol.Field) {
	if json.Unmarshal([]byte(c.TypeJSON), &field) != nil {
		return protocol.Field{}
	}
	return field
}

type entry struct {
	client *client
	stored tableInfo
}

func (e entry) Locations() []string { return []string{e.stored.Location} }

func (e entry) Matches(t catalog.Table) bool {
	want := e.updated(t)
	stored := slices.SortedFunc(slices.Values(e.stored.Columns), func(a, b columnInfo) int {
		return cmp.Compare(a.Position, b.Position)
	})
	// Databricks documents no way to give an external table its comment.
	return (e.stored.Comment == want.Comment || e.isOnDatabricks()) &&
		slices.EqualFunc(stored, want.Columns, sameColumn)
}

func (e entry) isOnDatabricks() bool { return e.stored.Metastore != "" }

// sameColumn leaves out how a type is spelled, which is the server's choice after an update.
func sameColumn(a, b columnInfo) bool {
	index := func(c columnInfo) int { return *cmp.Or(c.PartitionIndex, new(-1)) }
	return a.Name == b.Name && a.Nullable == b.Nullable && a.Comment == b.Comment && index(a) == index(b) &&
		sameType(a.field().Type, b.field().Type)
}

func sameType(a, b protocol.Type) bool {
	return a.Equal(b) && slices.EqualFunc(a.Fields, b.Fields, func(f, g protocol.Field) bool {
		return f.Nullable == g.Nullable && sameType(f.Type, g.Type) &&
			reshape.Text(f, reshape.CommentKey) == reshape.Text(g, reshape.CommentKey)
	})
}

// updated returns the entry with the table's columns.
func (e entry) updated(t catalog.Table) tableInfo {
	stored, storedSchema := catalog.Comments{}, protocol.StructOf()
	stored.Set("", e.stored.Comment)
	for _, column := range e.stored.Columns {
		stored.Set(column.Name, column.Comment)
		storedSchema.Fields = append(storedSchema.Fields, column.field())
	}
	logged, digests := t.Comments(), e.stored.Properties[catalog.DigestsKey]
	comments := logged.With(stored, digests, t.Schema)
	for _, field := range t.Schema.Fields {
		logged.SetNested(field.Name, field.Type)
	}

	info := tableInfo{
		Name: e.client.table, Catalog: e.client.catalog, Schema: e.client.schema,
		Type: external, Format: delta, Location: uriOf(t.Location),
		Comment: comments.Of(""), Properties: map[string]string{},
	}
	maps.Copy(info.Properties, e.stored.Properties)
	delete(info.Properties, catalog.DigestsKey)
	if len(logged) > 0 {
		info.Properties[catalog.DigestsKey] = logged.Digests()
	}
	for position, field := range catalog.WithNestedComments(t.Schema, storedSchema, digests).Fields {
		column := describe(reshape.WithText(field, reshape.CommentKey, comments.Of(field.Name)))
		column.Position = position
		if at := t.PartitionIndex(field.Name); at >= 0 {
			column.PartitionIndex = &at
		}
		info.Columns = append(info.Columns, column)
	}
	return info
}

func describe(field protocol.Field) columnInfo {
	text, _ := field.MarshalJSON() // it was read from JSON
	return columnInfo{
		Name: field.Name, Nullable: field.Nullable, Comment: reshape.Text(field, reshape.CommentKey),
		TypeName: typeName(field.Type), TypeText: catalog.SparkType(field.Type), TypeJSON: string(text),
		Precision: field.Type.Precision, Scale: field.Type.Scale,
	}
}

func typeName(t protocol.Type) string {
	switch {
	case t.Kind == protocol.Integer:
		return "INT"
	case t.Kind == protocol.Void:
		return "NULL"
	case t.IsVariant():
		return "VARIANT"
	}
	return strings.ToUpper(t.Kind.String())
}
