package unity

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

type object = map[string]any

// Update changes the entry in place through the Delta API, so it keeps its id, owner and grants.
// The tables API cannot change columns.
func (e entry) Update(ctx context.Context, t catalog.Table) error {
	isMasked := func(c columnInfo) bool { return c.Mask != nil }
	if e.stored.RowFilter != nil || slices.ContainsFunc(e.stored.Columns, isMasked) {
		return e.needsRepair("the entry has a row filter or a column mask, which an update might remove")
	}
	c := e.client
	path := fmt.Sprintf("/delta/v1/catalogs/%s/schemas/%s/tables/%s",
		url.PathEscape(c.catalog), url.PathEscape(c.schema), url.PathEscape(c.table))
	var loaded struct {
		Metadata struct {
			Etag string
			UUID string `json:"table-uuid"`
		}
	}
	loadErr := c.call(ctx, http.MethodGet, path, nil, &loaded)
	// The etag must be that of the entry whose comments are kept.
	if err := e.checkUnchanged(ctx); err != nil {
		return err
	}
	switch status := refusalOf(loadErr).status; {
	case status != 0 && e.isOnDatabricks():
		return e.needsRepair("this workspace lets no outside client change the columns (" + loadErr.Error() + ")")
	case status == http.StatusNotFound, status == http.StatusNotImplemented:
		return e.replace(ctx, t)
	case loadErr != nil:
		return loadErr
	}
	err := c.call(ctx, http.MethodPost, path, object{
		"requirements": []object{
			{"type": "assert-table-uuid", "uuid": loaded.Metadata.UUID},
			{"type": "assert-etag", "etag": loaded.Metadata.Etag},
		},
		"updates": e.updates(t),
	}, nil)
	switch status := refusalOf(err).status; {
	case status == http.StatusConflict:
		return catalog.ErrConflict
	case status != 0 && e.isOnDatabricks():
		return e.needsRepair(err.Error())
	}
	return err
}

func (e entry) checkUnchanged(ctx context.Context) error {
	now, err := e.client.Get(ctx)
	if err == nil && (now == nil || !reflect.DeepEqual(now.(entry).stored, e.stored)) {
		return catalog.ErrConflict
	}
	return err
}

func (e entry) updates(t catalog.Table) []object {
	want := e.updated(t)
	schema := protocol.StructOf()
	for _, column := range want.Columns {
		schema.Fields = append(schema.Fields, column.field())
	}
	updates := []object{
		{"action": "set-columns", "columns": apiType(schema)},
		{"action": "set-partition-columns", "partition-columns": append([]string{}, t.Partitions...)},
	}
	if want.Comment != e.stored.Comment {
		updates = append(updates, object{"action": "set-table-comment", "comment": want.Comment})
	}
	const key = catalog.DigestsKey
	switch digests := want.Properties[key]; digests {
	case e.stored.Properties[key]:
	case "":
		updates = append(updates, object{"action": "remove-properties", "removals": []string{key}})
	default:
		updates = append(updates, object{"action": "set-properties", "updates": object{key: digests}})
	}
	return updates
}

// apiType spells a type for the Delta API, whose keys are not quite the log's.
func apiType(t protocol.Type) any {
	switch {
	case !t.IsNested(), t.IsVariant():
		return t.String()
	case t.Kind == protocol.Array:
		element := t.Fields[0]
		return object{"type": "array", "element-type": apiType(element.Type), "contains-null": element.Nullable}
	case t.Kind == protocol.Map:
		key, value := t.Fields[0], t.Fields[1]
		return object{
			"type": "map", "key-type": apiType(key.Type),
			"value-type": apiType(value.Type), "value-contains-null": value.Nullable,
		}
	}
	fields := make([]object, len(t.Fields))
	for i, f := range t.Fields {
		metadata := object{}
		for key, value := range f.Metadata {
			metadata[key] = value
		}
		fields[i] = object{"name": f.Name, "type": apiType(f.Type), "nullable": f.Nullable, "metadata": metadata}
	}
	return object{"type": "struct", "fields": fields}
}

// needsRepair never replaces an entry of Databricks, whose tags, policies and lineage would go with it.
func (e entry) needsRepair(why string) error {
	c := e.client
	return fault.Usage("%s; run MSCK REPAIR TABLE %s.%s.%s SYNC METADATA in Databricks",
		why, enforce.Backquote(c.catalog), enforce.Backquote(c.schema), enforce.Backquote(c.table))
}
