package lake

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

// stream lets read go through a file of any size, in little memory.
func (t *Table) stream(ctx context.Context, file storage.Info, read func(*bufio.Reader) error) error {
	reader, err := t.checkpoints.Open(ctx, t.root.Store, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	reader.Expect(fetch.Range{End: file.Size})
	buffer := min(reader.ReadSize(), file.Size)
	return read(bufio.NewReaderSize(io.NewSectionReader(reader, 0, file.Size), int(buffer)))
}

// decodeLines visits the actions of a commit or JSON checkpoint. Without files, a line that
// plainly holds an add or a remove is only checked to be JSON, which is several times faster, and
// stands as unreadFile. damaged marks the errors that are not the reader's.
func decodeLines(
	lines *bufio.Reader, files bool, damaged func(error) error, visit func(checkpoint.Entry) error,
) error {
	isEmpty := true
	for number, atEnd := 1, false; !atEnd; number++ {
		line, err := lines.ReadBytes('\n')
		atEnd = err == io.EOF //nolint:errorlint // a store's error may wrap it
		if err != nil && !atEnd {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		isEmpty = false
		isFile := bytes.HasPrefix(line, []byte(`{"add":`)) || bytes.HasPrefix(line, []byte(`{"remove":`))
		entry := unreadFile
		if files || !isFile || !json.Valid(line) {
			if entry, err = decodeLine(line); err != nil {
				return damaged(fmt.Errorf("line %d: %w", number, err))
			}
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	if isEmpty {
		return damaged(errors.New("the file is empty"))
	}
	return nil
}

var unreadFile = checkpoint.Entry{Action: protocol.Action{Add: &protocol.Add{}}}

func decodeLine(line []byte) (entry checkpoint.Entry, err error) {
	err = json.Unmarshal(line, &entry)
	if err == nil && (entry.Add != nil && entry.Add.Path == "" || entry.Remove != nil && entry.Remove.Path == "") {
		err = errors.New("a file has no path")
	}
	return entry, err
}
