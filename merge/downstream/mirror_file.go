package downstream

import (
	"bufio"
	"context"
	"encoding/json"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
)

var markerField = protocol.Optional(mirror.MarkerColumn, protocol.Of(protocol.Integer))

// A mirrorFile takes the changes of one version.
type mirrorFile struct {
	nestedAsJSON bool
	writer       *datafile.RowWriter
}

// writeFile makes a version's file visible whole, or not at all.
func (w *mirrorWriter) writeFile(ctx context.Context, c *commit, files *fileQueue) error {
	name := mirror.FileName(w.last + 1)
	upload, err := w.Folder.Store.Create(ctx, w.Folder.Join(name).Path)
	if err != nil {
		return err
	}
	defer upload.Abort()
	layout := datafile.NewLayout(w.fileSchema(c.schema.rowType))
	out := bufio.NewWriter(upload)
	f := &mirrorFile{nestedAsJSON: w.NestedAsJSON, writer: layout.NewRowWriter(out, w.shares.Output)}
	defer f.writer.Release()
	// It always encodes.
	note, _ := json.Marshal(origin{originFormat, w.table.Metadata().ID, c.version})
	f.writer.AddNote(originKey, string(note))
	counted := w.summary
	if err := c.read(ctx, files, w.shares, &counted, f.add); err != nil {
		return err
	}
	for _, finish := range []func() error{f.writer.Close, out.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	if _, err := upload.Finish(); err != nil {
		return err
	}
	w.last++
	w.summary = counted
	w.summary.Files = append(w.summary.Files, name)
	return nil
}

func (m Mirror) fileSchema(table protocol.Type) protocol.Type {
	schema := logicalType(table)
	for i, field := range schema.Fields {
		if m.NestedAsJSON && isNested(field) {
			schema.Fields[i].Type = protocol.Of(protocol.String)
		}
	}
	schema.Fields = append(schema.Fields, markerField)
	return schema
}

// logicalType returns a type without physical names, ids or NOT NULL, which a mirror does not
// support.
func logicalType(t protocol.Type) protocol.Type {
	fields := t.Fields
	t.Fields = nil
	for i, field := range fields {
		isKey := t.Kind == protocol.Map && i == 0
		t.Fields = append(t.Fields, protocol.Field{
			Name:     field.Name,
			Type:     logicalType(field.Type),
			Nullable: !isKey,
		})
	}
	return t
}

// add writes a change's rows with their marker. The vectors are shared, not copied.
func (f *mirrorFile) add(c change) error {
	rows := c.rows()
	marked, rest := &column.Batch{Rows: rows.Rows}, rows.Vectors
	for _, field := range c.schema.rowType.Fields {
		own := rest[:column.CountLeaves(field.Type)]
		rest = rest[len(own):]
		if f.nestedAsJSON && isNested(field) {
			text, err := asJSON(field, &column.Batch{Rows: rows.Rows, Vectors: own})
			if err != nil {
				return err
			}
			own = []column.Vector{text}
		}
		marked.Vectors = append(marked.Vectors, own...)
	}
	marker := forChange[int32](c, mirror.Insert, mirror.Update, mirror.Delete)
	marked.Vectors = append(marked.Vectors, repeated(marker, rows.Rows))
	return f.writer.Write(marked, rows.Rows)
}

func repeated(marker int32, rows int) column.Vector {
	markers := column.NewBatch(protocol.StructOf(markerField)).Vectors[0]
	markers.Def = column.AppendRepeat(nil, markers.MaxDef, rows)
	for range rows {
		column.Append(&markers.Values, marker)
	}
	return markers
}

func asJSON(field protocol.Field, rows *column.Batch) (text column.Vector, err error) {
	columns, err := rowtext.Columns(protocol.StructOf(field), rows)
	if err != nil {
		return text, err
	}
	field.Type = protocol.Of(protocol.String)
	text = column.NewBatch(protocol.StructOf(field)).Vectors[0]
	for row := range rows.Rows {
		if columns[0].IsNull(row) {
			text.AppendNulls(1)
		} else {
			text.Def = append(text.Def, text.MaxDef)
			text.Values.AppendString(columns[0].Text(row))
		}
	}
	return text, nil
}
