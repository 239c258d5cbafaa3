package export

import (
	"bufio"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

type parquetWriter struct {
	*datafile.RowWriter
	out *bufio.Writer
}

func newParquetWriter(out *bufio.Writer, schema protocol.Type, limits datafile.Scratch) (Writer, error) {
	layout, err := datafile.NewExportLayout(schema)
	if err != nil {
		return nil, err
	}
	return &parquetWriter{layout.NewRowWriter(out, limits), out}, nil
}

func (w *parquetWriter) Close() error {
	defer w.Release()
	if err := w.RowWriter.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}
