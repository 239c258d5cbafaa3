package write

import (
	"bytes"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

const otherChoices = "pass --changed append to add its rows to those that are stored, " +
	"or --changed skip to leave it out"

// DeleteReplaced deletes the stored rows of the files that the batch replaces, by their lineage.
// It comes before AppendRows, and sees to the files that the new schema outdates.
func (w *Writer) DeleteReplaced(ctx context.Context) error {
	d, err := w.newDeleter()
	if err != nil {
		return err
	}
	files, others, err := w.Files(ctx, d.couldHold)
	if err != nil {
		return err
	}
	// A racer that moves or changes one of the rows removes a file that this commit removes too.
	w.Result.Txn.ReadWhere(d.couldHold)
	find := func(f *lake.DataFile) (*roaring64.Bitmap, error) { return d.findRows(ctx, f) }
	if err := w.deleteFound(ctx, "deleting replaced rows", files, find); err != nil {
		return err
	}
	if err := d.checkFound(ctx); err != nil {
		return err
	}
	return w.RewriteOutdated(ctx, others)
}

// A deleter deletes the rows that came from some URIs.
type deleter struct {
	w *Writer
	// sources are the files that take their place, and uris holds their values of the source file, sorted.
	sources []*source.File
	uris    []string
	// leaf is the table's for the source file, and stored is that leaf under the name that statistics use.
	leaf   int
	stored column.Leaf

	mu sync.Mutex
	// found holds the URIs that have had a row.
	found map[string]bool
}

func (w *Writer) newDeleter() (*deleter, error) {
	p := w.Plan
	d := &deleter{w: w, found: map[string]bool{}}
	for _, uri := range p.Load.Batch.Replaced {
		d.uris = append(d.uris, lineage.Source(uri))
	}
	slices.Sort(d.uris)
	for _, f := range p.Load.Sources.Files {
		if d.replaces(lineage.Source(f.URI)) {
			d.sources = append(d.sources, f)
		}
	}
	if err := protocol.CheckChange(p.Protocol, p.Metadata); err != nil {
		return nil, fault.Usage("--changed replace must delete the rows of %s: %w; or %s",
			d.sources[0].Label(), err, otherChoices)
	}
	if !lineage.Has(p.Schema) {
		return nil, fault.Usage("--changed replace needs the lineage columns, one of which this load renames; " +
			"make that change in a later one")
	}
	d.leaf, _ = reshape.Leaves(p.Schema, reshape.Path{lineage.SourceFile})
	d.stored = column.Leaves(p.AsStored())[d.leaf]
	return d, nil
}

func (d *deleter) replaces(uri string) bool {
	_, found := slices.BinarySearch(d.uris, uri)
	return found
}

// rangeOf returns what the log knows of a file's sources.
func (d *deleter) rangeOf(add protocol.Add) datafile.Range {
	value, err := d.w.Rewriter.Projection.PartitionValue(add, d.leaf)
	switch {
	case err != nil:
		return datafile.Range{} // opening the file reports it
	case value != nil:
		return datafile.RangeOfRow(value)
	}
	return datafile.ParseStats(add.Stats).Range(d.stored)
}

func (d *deleter) couldHold(add protocol.Add) bool { return d.overlaps(d.rangeOf(add)) }

// overlaps reports whether a range, whose ends allow for cut bounds, may hold one of the URIs.
func (d *deleter) overlaps(r datafile.Range) bool {
	if r.NoValues || r.Ends.Len() == 0 {
		return !r.NoValues
	}
	least, most := string(r.Ends.Bytes(0)), string(r.Ends.Bytes(1))
	at := sort.SearchStrings(d.uris, least)
	return least > most || at < len(d.uris) && d.uris[at] <= most // ends in the wrong order are no bounds
}

// findRows returns the positions of a file's live rows that came from the URIs.
func (d *deleter) findRows(ctx context.Context, f *lake.DataFile) (*roaring64.Bitmap, error) {
	positions := roaring64.New()
	err := d.eachSource(ctx, f, d.overlaps, func(uri []byte, first int64, offsets []int32) {
		if uri == nil || !d.replaces(string(uri)) {
			return
		}
		for _, offset := range offsets {
			positions.Add(uint64(first + int64(offset)))
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.found[string(uri)] = true
	})
	return positions, err
}

// eachSource shows each run of live rows that have one source, which is nil where they name none.
// It leaves out the row groups whose range is not wanted.
func (d *deleter) eachSource(
	ctx context.Context, f *lake.DataFile, wanted func(datafile.Range) bool,
	visit func(uri []byte, first int64, offsets []int32),
) error {
	feeds := f.Feeds[d.leaf : d.leaf+1]
	isWanted := func(group int) bool { return wanted(f.FeedRange(group, feeds[0])) }
	showRuns := func(rows *column.Batch, first int64, offsets []int32) error {
		view := column.ViewOf(&rows.Vectors[0])
		valueOf := func(row int) []byte { return view.Values.Plain(view.Value(row), view.Value(row+1)) }
		for start, end := 0, 0; start < rows.Rows; start = end {
			for end < rows.Rows && bytes.Equal(valueOf(start), valueOf(end)) {
				end++
			}
			var uri []byte
			if !view.IsNull(start) {
				uri = view.Values.Bytes(view.Value(start))
			}
			visit(uri, first, offsets[start:end])
		}
		return nil
	}
	batch := &column.Batch{Vectors: []column.Vector{d.stored.NewVector()}}
	defer batch.Free()
	return f.EachLive(ctx, isWanted, feeds, batch, d.w.storedBatches(), showRuns)
}

// checkFound refuses a source none of whose earlier rows was found, if some stored rows name no source.
// Its rows may be those, as after the lineage was dropped and added again.
func (d *deleter) checkFound(ctx context.Context) error {
	w := d.w
	at := slices.IndexFunc(d.sources, func(f *source.File) bool {
		entry, _ := w.Plan.Load.Batch.Ledger.Lookup(f.URI)
		wasFound := func(o ledger.Origin) bool { return d.found[lineage.Source(o.URI)] }
		return !d.found[lineage.Source(f.URI)] && !slices.ContainsFunc(entry.Origins, wasFound)
	})
	if at < 0 {
		return nil
	}
	mayHaveNulls := func(r datafile.Range) bool { return !r.NoNulls }
	files, _, err := w.Files(ctx, func(add protocol.Add) bool { return mayHaveNulls(d.rangeOf(add)) })
	if err != nil {
		return err
	}
	return w.Rewriter.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		hasNull := false
		err := d.eachSource(ctx, f, mayHaveNulls, func(uri []byte, _ int64, _ []int32) { hasNull = hasNull || uri == nil })
		if err != nil || !hasNull {
			return err
		}
		return fault.Usage("--changed replace finds no stored row of %s, and cannot tell whether those without a %s "+
			"are its rows; %s", d.sources[at].Label(), lineage.SourceFile, otherChoices)
	})
}
