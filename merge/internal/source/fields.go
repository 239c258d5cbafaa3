package source

import (
	"context"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// A Field is a field at any depth, with the first file that has it.
type Field struct {
	conform.Field
	File *File
}

// Fields lists what the files and their folders have. Where types are inferred, the columns that
// the rules leave out are not among them; SkippedFields has those.
func (s *Set) Fields() []Field {
	list := fieldList{set: s, seen: map[string]bool{}}
	done := map[any]bool{}
	for _, f := range s.Files {
		switch {
		case f == nil, f.own == nil: // Inspect failed before it
		case f.shape != nil && !done[f.shape]:
			done[f.shape] = true
			list.add(f, f.shape.raw)
		case f.shape == nil && !done[f.own]:
			done[f.own] = true
			list.add(f, f.own.Type)
		}
	}
	return list.fields
}

// SkippedFields reads the inferred files again, for the names in the columns that are left out.
// No value in those may fail the job, so it returns the names that it met before any error.
func (s *Set) SkippedFields(ctx context.Context) []Field {
	var mu sync.Mutex
	list := fieldList{set: s, seen: map[string]bool{}}
	for _, inferrer := range s.inferrers() {
		files := s.filesOf(inferrer)
		_ = flow.Each(ctx, len(files), s.inferenceWorkers(files), func(i int) error {
			add := func(path []string) {
				mu.Lock()
				defer mu.Unlock()
				schema := schemaWith(path, s.options.TextOptions.Rename)
				list.add(files[i], reshape.UnderNames(schema, s.table))
			}
			_ = s.withText(ctx, files[i], func(content *fetch.Reader) error {
				in := s.input(files[i], content)
				in.Known = s.table
				return files[i].format.adapter.(format.Inferrer).ListFields(ctx, in, add)
			})
			return nil
		})
	}
	return list.fields
}

// schemaWith returns a schema of one path.
func schemaWith(path []string, rename func(string) string) (t protocol.Type) {
	for _, name := range slices.Backward(path) {
		t = protocol.StructOf(protocol.Optional(rename(name), t))
	}
	return t
}

// A fieldList holds each field once under each of its spellings.
type fieldList struct {
	set    *Set
	fields []Field
	seen   map[string]bool
}

func (l *fieldList) add(f *File, schema protocol.Type) {
	for _, field := range l.set.options.Rules.Fields(schema) {
		if id := field.Path.Child(field.Spelled).Quoted(); !l.seen[id] {
			l.seen[id] = true
			l.fields = append(l.fields, Field{field, f})
		}
	}
}
