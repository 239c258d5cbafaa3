package text

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A load is a batch of files to read, with what is known about them.
type load struct {
	// name's extension gives the format of all the files. It is in.csv by default.
	name  string
	files []string
	// known lists fields as in "id:long,tags:array<string>". A name that ends with ! is NOT NULL.
	known            string
	options          Options
	sample, rowByRow bool
	// chunkSize, if set, is also the size of a sample.
	chunkSize int
}

// An outcome is a load's result in a form that is easy to compare.
type outcome struct {
	schemas, rows, notes []string
	lines                []int64
	bad                  []BadRow
	restarted            bool
	err                  error
}

func typeOf(fields string) protocol.Type {
	if fields == "" {
		return protocol.StructOf()
	}
	t, err := protocol.ParseType("struct<" + strings.ReplaceAll(fields, "!", "") + ">")
	if err != nil {
		panic(err)
	}
	var mark func(protocol.Type)
	mark = func(t protocol.Type) {
		for i, f := range t.Fields {
			t.Fields[i].Nullable = f.Nullable && !strings.Contains(fields, f.Name+"!")
			mark(f.Type)
		}
	}
	mark(t)
	return t
}

func detect(head string) (Format, bool) {
	settings, _ := NewSettings(Options{})
	format, _ := settings.Detect([]byte(head))
	return format, format != ""
}

// inputOf takes the format from the name's first extension.
func inputOf(name, content string) Input {
	format := Format(strings.Split(name, ".")[1])
	return Input{Name: name, Format: format, Size: int64(len(content)), Open: func() io.Reader {
		return strings.NewReader(content)
	}}
}

func (l load) run() outcome {
	o := l.attempt()
	if errors.Is(o.err, ErrSampleMisled) && l.sample {
		l.sample = false
		o = l.attempt()
		o.restarted = true
	}
	return o
}

func (l load) attempt() (o outcome) {
	ctx, known := context.Background(), typeOf(l.known)
	settings, err := NewSettings(l.options)
	if err != nil {
		return outcome{err: err}
	}
	settings.rowByRow = l.rowByRow
	if l.chunkSize > 0 {
		settings.chunkSize, settings.wideChunkSize, settings.sampleSize = l.chunkSize, l.chunkSize, l.chunkSize
	}
	profiles := make([]*Profile, len(l.files))
	for i, content := range l.files {
		name := "in.csv"
		if l.name != "" {
			name = l.name
		}
		if i > 0 {
			name = path.Join(strconv.Itoa(i), name)
		}
		input := inputOf(name, content)
		input.Table = known
		if profiles[i], err = Inspect(ctx, input, known, settings, l.sample); err != nil {
			return outcome{err: err}
		}
	}
	schemas, err := Resolve(profiles, known)
	if err != nil {
		return outcome{err: err}
	}
	for i, p := range profiles {
		if o.err = o.read(p, schemas[i], l.options.Lenient); o.err != nil {
			break
		}
	}
	return o
}

func (o *outcome) read(p *Profile, schema protocol.Type, lenient bool) error {
	o.schemas = append(o.schemas, strings.TrimSuffix(strings.TrimPrefix(schema.String(), "struct<"), ">"))
	var reject func(BadRow) error
	if lenient {
		reject = func(bad BadRow) error { o.bad = append(o.bad, bad); return nil }
	}
	err := p.Read(context.Background(), schema, func(batch *column.Batch, lines []int64) error {
		o.rows, o.lines = append(o.rows, render(schema, batch)...), append(o.lines, lines...)
		return nil
	}, reject, nil)
	o.notes = slices.Concat(o.notes, p.Notes(), p.Warnings(), p.FooterWarnings())
	return err
}

// A leafReader steps through a vector's entries and values.
type leafReader struct {
	*column.Vector
	entry, value int
}

// render puts a batch's rows together again, and panics if its vectors do not add up.
func render(schema protocol.Type, batch *column.Batch) []string {
	leaves := make([]leafReader, len(batch.Vectors))
	for i := range leaves {
		leaves[i].Vector = &batch.Vectors[i]
	}
	rows := make([]string, batch.Rows)
	for i := range rows {
		rows[i] = renderFields(schema, leaves, 0, 0, "|")
	}
	for _, leaf := range leaves {
		if leaf.entry != len(leaf.Def) || leaf.value != leaf.Values.Len() || leaf.Rows() != batch.Rows {
			panic(fmt.Sprintf("a vector does not hold %d rows: %+v", batch.Rows, leaf.Vector))
		}
	}
	return rows
}

func renderFields(t protocol.Type, leaves []leafReader, def, rep uint8, separator string) string {
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		count := column.CountLeaves(f.Type)
		parts[i], leaves = renderValue(f.Type, leaves[:count], def, rep), leaves[count:]
	}
	return strings.Join(parts, separator)
}

func renderValue(t protocol.Type, leaves []leafReader, def, rep uint8) string {
	first := &leaves[0]
	if level := first.Def[first.entry]; level == def || t.IsRepeated() && level == def+1 {
		for i := range leaves {
			if leaves[i].Def[leaves[i].entry] != level {
				panic("the leaves of a field disagree")
			}
			leaves[i].entry++
		}
		return []string{"null", "[]"}[level-def]
	}
	switch {
	case len(t.Fields) == 0:
		first.entry, first.value = first.entry+1, first.value+1
		if t.Kind == protocol.Struct {
			return "{}"
		}
		return column.Format(t, &first.Values, first.value-1)
	case t.Kind == protocol.Struct:
		return "{" + renderFields(t, leaves, def+1, rep, " ") + "}"
	}
	var items []string
	for len(items) == 0 || first.entry < len(first.Rep) && first.Rep[first.entry] == rep+1 {
		items = append(items, renderFields(t, leaves, def+2, rep+1, "="))
	}
	return "[" + strings.Join(items, " ") + "]"
}

// A scenario is one file and what it must give: a schema and rows, or an error.
type scenario struct {
	title, content, known string
	options               Options
	// want is the schema, then each row, joined by " / ".
	want string
	// says must be in the notes, or in the error if nothing is wanted. With neither there must be no notes.
	says []string
}

func check(t *testing.T, name string, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.title, func(t *testing.T) {
			for _, chunkSize := range []int{0, 1, 16} {
				s.verify(t, load{name: name, files: []string{s.content}, known: s.known, options: s.options, sample: true, chunkSize: chunkSize}.run(), chunkSize == 0)
			}
		})
	}
}

func (s scenario) verify(t *testing.T, o outcome, checkNotes bool) {
	t.Helper()
	said := strings.Join(o.notes, "\n")
	switch got := strings.Join(append(o.schemas, o.rows...), " / "); {
	case s.want == "" && !errors.Is(o.err, fault.ErrBadData):
		t.Fatalf("got %s and error %v, want bad data", got, o.err)
	case s.want == "":
		said = o.err.Error()
	case o.err != nil || got != s.want:
		t.Fatalf("got  %s and error %v\nwant %s", got, o.err, s.want)
	case !checkNotes:
		return
	case s.says == nil && said != "":
		t.Errorf("unexpected notes: %s", said)
	}
	for _, part := range s.says {
		if !strings.Contains(said, part) {
			t.Errorf("%q is not in: %s", part, said)
		}
	}
}

func says(parts ...string) []string { return parts }
