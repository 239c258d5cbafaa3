package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// voidNullFields gives the null type to each declared field that is in conflict and is null in
// every row of its file. Such a field has a type only because its writer had to name one, as
// pandas names double. Files without a conflict are not read.
func (s *Set) voidNullFields(ctx context.Context) error {
	conflicts := s.findConflicts()
	var decoding sync.Mutex // the budget has room for the pages or record batch of one file
	nulls := make([][]position, len(s.Files))
	err := s.inspectEach(ctx, len(s.Files), s.options.Budget.Requests(), func(i int) (err error) {
		if f := s.Files[i]; len(conflicts[f.declared]) > 0 && !f.showsValues {
			nulls[i], err = s.findNullFields(ctx, f, conflicts[f.declared], &decoding)
		}
		return s.Files[i].Blame(err)
	})
	for i, f := range s.Files {
		if f.declared != nil {
			f.own = s.internVoided(f.declared, nulls[i])
		}
	}
	if slices.ContainsFunc(nulls, func(fields []position) bool { return len(fields) > 0 }) {
		s.keepLastTypes(nulls)
	}
	return err
}

// keepLastTypes gives a declared type back to each field that now has none in any file. It takes the
// type that holds all the others or, failing that and for a nested field, the first. Without a type
// the column could not be added, and its empty lists would be lost.
func (s *Set) keepLastTypes(nulls [][]position) {
	typed, seen, declared := outlines{}, map[*schema]bool{}, map[string][]protocol.Type{}
	typed.add(s.table)
	for i, f := range s.Files {
		if f.own == nil { // its types are yet to be inferred
			return
		}
		if !seen[f.own] {
			seen[f.own] = true
			typed.add(f.own.Type)
			for _, p := range nulls[i] {
				declared[p.path] = append(declared[p.path], p.Type)
			}
		}
	}
	holdsAll := func(p position) bool {
		isOther := func(t protocol.Type) bool { return !t.Equal(p.Type) && !protocol.Widens(t, p.Type) }
		return !slices.ContainsFunc(declared[p.path], isOther)
	}
	for _, isChosen := range []func(position) bool{holdsAll, func(p position) bool { return len(p.indexes) > 1 }} {
		keepsType := func(p position) bool {
			_, isTyped := typed[p.path]
			return !isTyped && p.Kind != protocol.Foreign && !s.isTypedByJob(p) && isChosen(p)
		}
		for i, f := range s.Files {
			if slices.ContainsFunc(nulls[i], keepsType) {
				nulls[i] = slices.DeleteFunc(nulls[i], keepsType)
				f.own = s.internVoided(f.declared, nulls[i])
				typed.add(f.own.Type)
			}
		}
	}
}

// findNullFields returns those of a file's fields that are null in every row.
func (s *Set) findNullFields(
	ctx context.Context, f *File, fields []position, decoding *sync.Mutex,
) ([]position, error) {
	data, err := s.cache.Open(ctx, f.Store, f.Info)
	if err != nil {
		return nil, err
	}
	defer data.Keep()
	data.Expect() // a small file is fetched while it waits for its turn
	find := nullsInRows
	if _, ok := f.splicer(); ok {
		find = s.nullsInRowGroups
	}
	decoding.Lock()
	defer decoding.Unlock()
	nulls, hasRows, err := find(ctx, f, data, fields)
	if err != nil || !hasRows && s.options.SchemaOnly { // an empty file is then there for its types
		return nil, err
	}
	return nulls, nil
}

// nullsInRowGroups reads the levels of the fields alone.
func (s *Set) nullsInRowGroups(
	ctx context.Context, f *File, data *fetch.Reader, fields []position,
) (nulls []position, hasRows bool, err error) {
	file, err := f.format.adapter.(format.Splicer).OpenRowGroups(s.input(f, data))
	if err != nil {
		return nil, false, err
	}
	for _, field := range fields {
		var chunks []fetch.Range
		for group := range file.RowGroups() {
			chunks = file.AppendRanges(chunks, group, []datafile.Feed{{From: field.leaf}})
		}
		if !file.ShowsValues(field.leaf) {
			data.Expect(chunks...)
		}
		highest, err := file.HighestLevel(ctx, field.leaf)
		if err != nil {
			return nil, false, err
		}
		if highest <= field.nullLevel {
			nulls = append(nulls, field)
		}
	}
	return nulls, file.Rows() > 0, nil
}

var errNoNullFields = errors.New("each field has a value")

// nullsInRows reads rows until each of the fields has had a value.
func nullsInRows(
	ctx context.Context, f *File, data *fetch.Reader, fields []position,
) (nulls []position, hasRows bool, err error) {
	data.Expect(fetch.Range{End: data.Size()})
	nulls = slices.Clone(fields)
	request := format.Request{
		Schema:     f.declared.spelled,
		LevelsOnly: slices.Repeat([]bool{true}, f.declared.leaves),
	}
	request.Emit = func(batch *column.Batch, _ []int64) error {
		hasRows = true
		nulls = slices.DeleteFunc(nulls, func(field position) bool {
			return slices.Max(batch.Vectors[field.leaf].Def) > field.nullLevel
		})
		if len(nulls) == 0 {
			return errNoNullFields
		}
		return nil
	}
	err = f.reader.Read(ctx, data, request)
	if errors.Is(err, errNoNullFields) {
		err = nil
	}
	return nulls, hasRows, err
}

// showsValues reports whether the footer shows a value in every column.
func showsValues(file *datafile.File, leaves int) bool {
	for leaf := range leaves {
		if !file.ShowsValues(leaf) {
			return false
		}
	}
	return true
}

// internVoided returns a schema in which some fields have the null type.
func (s *Set) internVoided(declared *schema, nulls []position) *schema {
	if len(nulls) == 0 {
		return declared
	}
	own := &schema{Type: declared.Type, spelled: declared.spelled, leaves: declared.leaves}
	for leaf := 0; leaf < declared.leaves; {
		own.fileLeaves = append(own.fileLeaves, leaf)
		outermost := slices.IndexFunc(nulls, func(field position) bool { return field.leaf == leaf })
		if outermost < 0 {
			leaf++
			continue
		}
		own.Type = withVoid(own.Type, nulls[outermost].indexes)
		leaf += column.CountLeaves(nulls[outermost].Type)
	}
	id := fmt.Sprintf("%p%s", declared, appendIdentity(nil, own.Type))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schemas[id] == nil {
		s.schemas[id] = own
	}
	return s.schemas[id]
}

// withVoid returns a copy of a type in which the field that the indexes lead to is void.
func withVoid(t protocol.Type, indexes []int) protocol.Type {
	if len(indexes) == 0 {
		return protocol.Of(protocol.Void)
	}
	t.Fields = slices.Clone(t.Fields)
	field := &t.Fields[indexes[0]]
	field.Type = withVoid(field.Type, indexes[1:])
	return t
}

// fileLeaf returns the file's index for one of the schema's leaves, or for a folder's after them.
func (own *schema) fileLeaf(leaf int) int {
	switch {
	case own.fileLeaves == nil || leaf < 0:
		return leaf
	case leaf < len(own.fileLeaves):
		return own.fileLeaves[leaf]
	default:
		return own.leaves + leaf - len(own.fileLeaves)
	}
}
