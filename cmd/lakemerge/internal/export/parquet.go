package export

import (
	"bufio"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// rowGroupBytes bounds the rows that are buffered, measured before encoding.
const rowGroupBytes = 64 << 20

type parquetWriter struct {
	out    *bufio.Writer
	layout *datafile.Layout
	file   *datafile.Writer
	// group gathers the open row group. To keep an encoder open for each leaf instead would take
	// many times the rows' size in a wide table.
	group *column.Batch
}

func newParquetWriter(out *bufio.Writer, schema protocol.Type) (Writer, error) {
	layout, err := datafile.NewExportLayout(schema)
	if err != nil {
		return nil, err
	}
	group := column.NewBatch(schema)
	return &parquetWriter{out: out, layout: layout, file: layout.NewWriter(out), group: group}, nil
}

func (w *parquetWriter) Write(batch *column.Batch, rows int) error {
	if rows == batch.Rows && batch.Size() >= rowGroupBytes { // spares giant rows a copy
		if err := w.endGroup(); err != nil {
			return err
		}
		return w.writeGroup(batch)
	}
	w.group.AppendRange(batch, 0, rows)
	if w.group.Size() < rowGroupBytes {
		return nil
	}
	return w.endGroup()
}

func (w *parquetWriter) endGroup() error {
	defer w.group.Free()
	if w.group.Rows == 0 {
		return nil
	}
	return w.writeGroup(w.group)
}

func (w *parquetWriter) writeGroup(rows *column.Batch) error {
	for leaf := range rows.Vectors {
		encoder := w.layout.NewEncoder(leaf, datafile.Scratch{})
		if err := encoder.Write(&rows.Vectors[leaf]); err != nil {
			return err
		}
		chunk, err := encoder.Finish()
		if err != nil {
			return err
		}
		if err := w.file.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (w *parquetWriter) Close() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}
