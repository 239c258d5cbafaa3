package glue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

const (
	externalTable = "EXTERNAL_TABLE"
	// Athena marks a Delta table with one parameter, and Spark and Trino with another.
	athenaKey = "table_type"
	sparkKey  = "spark.sql.sources.provider"
	// pathKey is the SerDe's parameter from which Spark and Trino take the location.
	pathKey = "path"
	// placeholder ends the location that Spark makes up beside that path.
	placeholder = "-__PLACEHOLDER__"

	// Glue's limits, in UTF-16 units.
	longestComment     = 255
	longestDescription = 2048
)

type entry struct {
	client *client
	stored types.Table
}

func newEntry(c *client, stored types.Table) (catalog.Entry, error) {
	if link := stored.TargetTable; link != nil {
		return nil, fault.Usage("the entry is a link to %s.%s; name that table, in its own account",
			aws.ToString(link.DatabaseName), aws.ToString(link.Name))
	}
	isDelta := func(key string) bool { return strings.EqualFold(stored.Parameters[key], "delta") }
	if stored.StorageDescriptor == nil || !isDelta(athenaKey) && !isDelta(sparkKey) {
		return nil, fault.Usage("the entry is not a Delta table; choose another name, or drop the entry")
	}
	return entry{c, stored}, nil
}

func (e entry) Locations() (uris []string) {
	descriptor := e.stored.StorageDescriptor
	if serde := descriptor.SerdeInfo; serde != nil && serde.Parameters[pathKey] != "" {
		uris = append(uris, serde.Parameters[pathKey])
	}
	if len(uris) == 0 || !e.lacksLocation() {
		uris = append(uris, aws.ToString(descriptor.Location))
	}
	return uris
}

// lacksLocation reports whether Athena cannot find the table.
func (e entry) lacksLocation() bool {
	location := aws.ToString(e.stored.StorageDescriptor.Location)
	return location == "" || strings.HasSuffix(location, placeholder)
}

func (e entry) Matches(t catalog.Table) bool {
	want := e.updated(t)
	return !e.lacksLocation() &&
		aws.ToString(e.stored.Description) == aws.ToString(want.Description) &&
		slices.EqualFunc(e.stored.PartitionKeys, want.PartitionKeys, sameColumn) &&
		slices.EqualFunc(e.stored.StorageDescriptor.Columns, want.StorageDescriptor.Columns, sameColumn)
}

// sameColumn allows for Glue, which may store a name in lower case.
func sameColumn(stored, want types.Column) bool {
	same := func(stored, want *string) bool {
		return aws.ToString(stored) == *want || aws.ToString(stored) == strings.ToLower(*want)
	}
	return same(stored.Name, want.Name) && same(stored.Type, want.Type) &&
		aws.ToString(stored.Comment) == aws.ToString(want.Comment)
}

func (e entry) Update(ctx context.Context, t catalog.Table) error {
	c := e.client
	_, err := call(ctx, c, "UpdateTable", c.api.UpdateTable, &awsglue.UpdateTableInput{
		DatabaseName: &c.database, TableInput: e.updated(t), VersionId: e.stored.VersionId,
	})
	if errors.Is(err, errNotFound) {
		return catalog.ErrConflict
	}
	return err
}

// updated returns the whole entry, since Glue forgets what an update leaves out.
func (e entry) updated(t catalog.Table) *types.TableInput {
	logged := fitted(t.Comments())
	comments := logged.With(e.comments(), e.stored.Parameters[catalog.DigestsKey], t.Schema)

	parameters := maps.Clone(e.stored.Parameters)
	delete(parameters, catalog.DigestsKey)
	if len(logged) > 0 {
		parameters[catalog.DigestsKey] = logged.Digests()
	}

	descriptor := *e.stored.StorageDescriptor
	if e.lacksLocation() {
		descriptor.Location = new(t.Location.String())
	}
	descriptor.Columns = []types.Column{}
	partitionKeys := make([]types.Column, len(t.Partitions))
	stored := e.columns()
	for _, field := range t.Schema.Fields {
		column := types.Column{
			Name:    new(oneLine(field.Name)),
			Type:    new(oneLine(catalog.HiveType(field.Type))),
			Comment: optional(comments.Of(field.Name)),
		}
		for _, name := range slices.Backward(catalog.NamesOf(field, t.Schema)) {
			if known, ok := stored[protocol.FoldName(oneLine(name))]; ok {
				column.Parameters = known.Parameters
			}
		}
		// Glue refuses parameters on a partition key, and engines take the partitioning from the log.
		if at := t.PartitionIndex(field.Name); at >= 0 && len(column.Parameters) == 0 {
			column.Parameters = nil
			partitionKeys[at] = column
		} else {
			descriptor.Columns = append(descriptor.Columns, column)
		}
	}
	partitionKeys = slices.DeleteFunc(partitionKeys, func(c types.Column) bool { return c.Name == nil })
	return &types.TableInput{
		Name: e.stored.Name, TableType: e.stored.TableType, Owner: e.stored.Owner, Retention: e.stored.Retention,
		LastAccessTime: e.stored.LastAccessTime, LastAnalyzedTime: e.stored.LastAnalyzedTime,
		Description: optional(comments.Of("")), Parameters: parameters,
		StorageDescriptor: &descriptor, PartitionKeys: partitionKeys,
	}
}

// columns returns the stored ones by their folded names.
func (e entry) columns() map[string]types.Column {
	byName := map[string]types.Column{}
	for _, column := range slices.Concat(e.stored.StorageDescriptor.Columns, e.stored.PartitionKeys) {
		byName[protocol.FoldName(aws.ToString(column.Name))] = column
	}
	return byName
}

func (e entry) comments() catalog.Comments {
	comments := catalog.Comments{}
	comments.Set("", aws.ToString(e.stored.Description))
	for name, column := range e.columns() {
		comments.Set(name, aws.ToString(column.Comment))
	}
	return comments
}

// fitted cuts comments to what Glue takes.
func fitted(comments catalog.Comments) catalog.Comments {
	for column, comment := range comments {
		longest := longestComment
		if column == "" {
			longest = longestDescription
		}
		comments[column] = clip(oneLine(comment), longest)
	}
	return comments
}

func clip(text string, units int) string {
	for at, r := range text {
		units -= utf16.RuneLen(r)
		if units < 0 {
			return text[:at]
		}
	}
	return text
}

// oneLine puts spaces for the characters that Glue refuses in a name, a type or a comment.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
