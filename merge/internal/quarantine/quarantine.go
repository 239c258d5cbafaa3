// Package quarantine sets aside the rows that do not fit the table, and the files that cannot be read.
package quarantine

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/scratch"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
)

// A Buffer holds bad rows in a temporary file until the load is known to go ahead.
// One goroutine at a time may use it.
type Buffer struct {
	// Folder takes the files, and Table is the URI of the table that the rows were meant for.
	Folder storage.Location
	Table  string
	Limit  *Limit
	Budget budget.Budget
	// Partial names the sources of which a row is not kept whole.
	Partial []string

	file   *scratch.File
	writer *bufio.Writer
	parts  []part
	rows   int64
	// lastPartial is the source that Partial names last.
	lastPartial *source.File
}

// partSize bounds a file of the quarantine, which is written from memory. A longer row gets a file of its own.
const partSize = 16 << 20

// A part is bad rows of one source, for one file.
type part struct {
	source     *source.File
	start, end int64
}

type line struct {
	Source string `json:"source"`
	// Line is set for text, and Row for other formats.
	Line   int64  `json:"line,omitempty"`
	Row    int64  `json:"row,omitempty"`
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
	Record string `json:"record"`
	// RecordBase64 is set for a record that is not UTF-8, which JSON cannot hold exactly.
	RecordBase64 string `json:"recordBase64,omitempty"`
	// Derived stands for the values that the record lacks since the job replaces them or leaves them out.
	Derived map[string]json.RawMessage `json:"derived,omitempty"`
	Partial bool                       `json:"partial,omitempty"`
}

// Rows returns the number of rows set aside. A nil Buffer has none.
func (b *Buffer) Rows() int64 {
	if b == nil {
		return 0
	}
	return b.rows
}

// Add sets a row aside. The rows of one source come together.
func (b *Buffer) Add(from *source.File, row text.BadRow) error {
	b.rows++
	if err := b.Limit.Count(func() string { return Describe(from, row) }); err != nil {
		return err
	}
	out := line{
		Source: from.URI, Line: row.Line, Column: row.Column, Value: row.Value, Reason: row.Reason, Record: row.Raw,
		Derived: row.Derived, Partial: row.IsPartial,
	}
	if row.IsPartial && b.lastPartial != from {
		b.Partial, b.lastPartial = append(b.Partial, from.Label()), from
	}
	if from.Unit() != "line" {
		out.Line, out.Row = 0, row.Line
	}
	if !utf8.ValidString(row.Raw) {
		out.RecordBase64 = base64.StdEncoding.EncodeToString([]byte(row.Raw))
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(out); err != nil {
		return err
	}
	if err := b.hold(from, encoded.String()); err != nil {
		return notHeld(err)
	}
	return nil
}

func notHeld(err error) error {
	return fmt.Errorf("hold bad rows in a temporary file (--temp-dir chooses where): %w", err)
}

// Describe says where a bad row is, and why it is bad.
func Describe(from *source.File, row text.BadRow) string {
	where := fmt.Sprintf("%s, %s %d", from.Label(), from.Unit(), row.Line)
	if row.Column != "" {
		where += fmt.Sprintf(", column %q", row.Column)
	}
	return where + ": " + row.Reason
}

func (b *Buffer) hold(from *source.File, line string) (err error) {
	var end int64
	if b.file == nil {
		if b.file, err = scratch.Create(b.Budget.TempDir, "quarantine"); err != nil {
			return err
		}
		b.writer = bufio.NewWriter(b.file)
	} else {
		end = b.parts[len(b.parts)-1].end
	}
	last, newEnd := len(b.parts)-1, end+int64(len(line))
	if last < 0 || b.parts[last].source != from || newEnd-b.parts[last].start > partSize {
		b.parts = append(b.parts, part{source: from, start: end})
	}
	b.parts[len(b.parts)-1].end = newEnd
	_, err = b.writer.WriteString(line)
	return err
}

// Publish writes a file for each source that had bad rows, and must come before the commit, so that no row is lost.
//
// A file's name follows from the table and its own content. So a rerun or a racing twin adds no second one, and
// can only replace it with the same. It is put in one step, since an aborted stream would delete a twin's file.
func (b *Buffer) Publish(ctx context.Context) (files []string, err error) {
	if b.file == nil {
		return nil, nil
	}
	if err := b.writer.Flush(); err != nil {
		return nil, notHeld(err)
	}
	files = make([]string, len(b.parts))
	size := func(i int) int64 { return b.parts[i].end - b.parts[i].start }
	err = uploadEach(ctx, b.Budget, len(b.parts), size, func(i int) error {
		part := b.parts[i]
		content := make([]byte, size(i))
		if _, err := b.file.ReadAt(content, part.start); err != nil {
			return notHeld(err)
		}
		file := b.Folder.Join(nameFor(part.source.File, b.Table, content) + ".jsonl")
		if err := file.Store.Put(ctx, file.Path, content); err != nil {
			return fmt.Errorf("write to the quarantine: %w", err)
		}
		files[i] = file.String()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

// uploadEach runs n uploads beside each other, as far as the budget has room for their sizes.
func uploadEach(
	ctx context.Context, b budget.Budget, n int, size func(i int) int64, upload func(i int) error,
) error {
	queue := flow.NewQueue(flow.NewLimit(b.InFlight(), b.Requests()), b.Requests())
	for i := range n {
		task := flow.Task{Bytes: size(i), Make: func() error { return upload(i) }}
		if err := queue.Add(ctx, task); err != nil {
			break
		}
	}
	return queue.Close()
}

// nameFor returns a name, without an extension, for something of a source that was meant for a table.
func nameFor(from discover.File, table string, content []byte) string {
	const longestStem = 100
	stem := path.Base(from.Info.Path)
	stem = strings.ToValidUTF8(stem[:min(len(stem), longestStem)], "")
	return fmt.Sprintf("%s-%016x", stem, xxh3.HashSeed(content, xxh3.HashString(table)))
}

var ownName = regexp.MustCompile(`-[0-9a-f]{16}\.(jsonl|unreadable|reason)$`)

// IsOwnFile reports whether a file has a name that Publish gives.
func IsOwnFile(name string) bool { return ownName.MatchString(name) }

// Close removes the temporary file.
func (b *Buffer) Close() {
	if b != nil {
		b.file.Discard()
	}
}
