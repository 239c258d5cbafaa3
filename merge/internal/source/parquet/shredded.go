package parquet

import (
	"context"
	"io"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// withWholeVariants returns a file's schema with each shredded variant as a plain one,
// and whether there is any.
func withWholeVariants(t protocol.Type) (whole protocol.Type, found bool) {
	if t.Name == protocol.ShreddedVariant {
		return protocol.Variant(), true
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		inside, isInside := withWholeVariants(field.Type)
		t.Fields[i].Type, found = inside, found || isInside
	}
	return t, found
}

// An unshredder reads a file with shredded variants as rows, since its leaves are not its schema's.
type unshredder struct {
	options *format.Options
	size    int64
}

func (u unshredder) Read(ctx context.Context, content io.ReaderAt, request format.Request) error {
	file, err := datafile.Open(content, u.size, readOptions(u.options))
	if err != nil {
		return err
	}
	batch := column.NewBatch(request.Schema)
	defer batch.Free()
	feeds, err := wholeFeeds(file, request, batch)
	if err != nil {
		return err
	}
	options := u.options.Budget.Batches()
	if request.Flaws != nil {
		options.Flaws = func(flaw column.Flaw) {
			flaw.Leaf = slices.IndexFunc(feeds, func(f datafile.Feed) bool { return f.From == flaw.Leaf })
			request.Flaws(flaw)
		}
	}
	emit := func(int64) error {
		if err := request.Emit(batch, nil); err != nil {
			return err
		}
		return context.Cause(ctx)
	}
	for group := range file.RowGroups() {
		if err := file.Batches(group, feeds, batch, options, emit); err != nil {
			return err
		}
	}
	return nil
}

// wholeFeeds returns a feed for each leaf of the request, and fits the batch to those of levels alone.
func wholeFeeds(file *datafile.File, request format.Request, batch *column.Batch) ([]datafile.Feed, error) {
	bindings, err := column.Bind(file.Schema(), request.Schema, column.ByName)
	if err != nil {
		return nil, err
	}
	feeds := make([]datafile.Feed, len(bindings))
	for i, leaf := range column.Leaves(request.Schema) {
		switch binding := bindings[i]; {
		case file.IsShredded(leaf, binding):
			if feeds[i], err = file.Unshred(leaf, binding); err != nil {
				return nil, err
			}
		case request.LevelsOnly != nil && request.LevelsOnly[i]:
			feeds[i], batch.Vectors[i] = datafile.LevelsFeed(binding.From), batch.Vectors[i].WithoutValues()
		default:
			feeds[i].From = binding.From
		}
	}
	return feeds, nil
}
