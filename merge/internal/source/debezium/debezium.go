// Package debezium reads Debezium's change events as flat rows.
//
// Each event that changes a table becomes one JSON object, with the row's columns, the order and the
// operation, which package text then reads as it does any JSON. A survey of all the files comes
// first, so that the types of their schema blocks are known by then. Avro is spelled as JSON on its way in.
//
// The meaning of an event is in event.go, position.go and logical.go, which know nothing of JSON.
package debezium

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/source/textfile"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// The columns that a row has besides the source table's.
const (
	// OpColumn holds the event's operation, of which Delete and Truncate remove rows.
	OpColumn = "__op"
	Create   = opCreate
	Delete   = opDelete
	Truncate = opTruncate
	// PositionColumn holds a string that sorts as the database's log does.
	PositionColumn = "_position"
)

// Syntax is the name of the text format that the events are read as. It takes all layouts of JSON.
const Syntax = string(text.JSONLines)

// A Format reads the events of one job.
type Format struct {
	key flagColumns
	// The order is made of the position, fields of the event's metadata, and columns of its row.
	addsPosition  bool
	metadataOrder []string
	rowOrder      flagColumns
}

var (
	_ format.Surveyor = (*Format)(nil)
	_ format.Inferrer = (*Format)(nil)
	_ format.Grower   = (*Format)(nil)
)

// New returns the format for a job's --key, --order-by and --rename.
func New(key, orderBy []string, rename map[string]string) *Format {
	f := &Format{}
	for _, name := range key {
		f.key = append(f.key, newFlagColumn(name, rename))
	}
	for _, name := range orderBy {
		_, isMetadata := metadataName(name)
		switch {
		case strings.EqualFold(name, PositionColumn):
			f.addsPosition = true
		case isMetadata:
			f.metadataOrder = append(f.metadataOrder, name)
		default:
			f.rowOrder = append(f.rowOrder, newFlagColumn(name, rename))
		}
	}
	return f
}

// Inspect finds what the values of a file's rows need.
func (f *Format) Inspect(ctx context.Context, in format.Input) (format.Inspection, error) {
	r := &reader{file: in.Label, settings: in.Text, makesTable: len(in.Table.Fields) == 0}
	c, err := conversion(in, f.newRewriter(in.Options, &r.untyped))
	if err != nil {
		return format.Inspection{}, err
	}
	found, err := c.Inspect(ctx, in)
	r.rows, found.Reader = found.Reader, r
	return found, err
}

// Infer gives the columns that no schema block types the types that their values need.
func (*Format) Infer(files []format.Inspection, known protocol.Type) ([]protocol.Type, error) {
	rewritten := slices.Clone(files)
	for i, file := range files {
		rewritten[i].Reader = file.Reader.(*reader).rows
	}
	schemas, err := textfile.Format{}.Infer(rewritten, known)
	if len(schemas) == 0 {
		return nil, err
	}
	columns := files[0].Reader.(*reader).settings.Columns(known)
	for i := range schemas {
		schemas[i] = withKnownTypes(schemas[i], columns)
	}
	return schemas, err
}

// ListFields lists those of the rows.
func (f *Format) ListFields(ctx context.Context, in format.Input, visit func(path []string)) error {
	c, err := conversion(in, f.newRewriter(in.Options, new(atomic.Bool)))
	if err != nil {
		return err
	}
	return c.ListFields(ctx, in, visit)
}

// CountLines counts as the rows' positions do. An Avro file that has grown is loaded again.
func (*Format) CountLines(in format.Input, bytes int64) (lines int64, isWhole bool, err error) {
	if c, err := conversion(in, nil); err != nil || c.Transcode != nil {
		return 0, false, err
	}
	return textfile.Format{}.CountLines(in, bytes)
}
