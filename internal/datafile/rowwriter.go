package datafile

import (
	"io"

	"github.com/lakemerge/lakemerge/internal/column"
)

// A RowWriter writes whole rows to one file of any size, in bounded memory.
type RowWriter struct {
	file   *Writer
	limits Scratch
	// group gathers the open row group. To keep an encoder open for each leaf instead would take
	// many times the rows' size in a wide table.
	group *column.Batch
}

// NewRowWriter starts a file whose row groups take about limits.Limit before they are encoded.
// The caller releases the writer.
func (l *Layout) NewRowWriter(out io.Writer, limits Scratch) *RowWriter {
	return &RowWriter{file: l.NewWriter(out), limits: limits}
}

// AddNote puts a key and its value into the footer.
func (w *RowWriter) AddNote(key, value string) { w.file.AddNote(key, value) }

// Write adds the first rows of a batch, and does not keep it.
func (w *RowWriter) Write(batch *column.Batch, rows int) error {
	if rows == batch.Rows && int64(batch.Size()) >= w.limits.Limit { // spares giant rows a copy
		if err := w.endGroup(); err != nil {
			return err
		}
		return w.writeGroup(batch)
	}
	if w.group == nil {
		w.group = batch.Empty()
	}
	w.group.AppendRange(batch, 0, rows)
	if int64(w.group.Size()) < w.limits.Limit {
		return nil
	}
	return w.endGroup()
}

func (w *RowWriter) endGroup() error {
	if w.group == nil {
		return nil
	}
	defer w.group.Free()
	return w.writeGroup(w.group)
}

func (w *RowWriter) writeGroup(rows *column.Batch) error {
	if rows.Rows == 0 {
		return nil
	}
	for leaf := range rows.Vectors {
		encoder := w.file.layout.NewEncoder(leaf, w.limits)
		if err := encoder.Write(&rows.Vectors[leaf]); err != nil {
			encoder.Release()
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
	if w.file.FooterSize() < w.limits.Limit/4 {
		return nil
	}
	return w.file.spillFooter(w.limits.Dir)
}

// Close writes what is left, and the footer. It does not close the underlying writer.
func (w *RowWriter) Close() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	return w.file.Close()
}

// Release removes the temporary file, whether or not the writer was closed.
func (w *RowWriter) Release() { w.file.spilled.Discard() }
