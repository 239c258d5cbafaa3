package write

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// filteredDeletes are those that --where leaves out for their other values. That is right while no
// loaded row has their key. If one has, to apply the delete and to drop it would both be guesses.
type filteredDeletes struct {
	// keys is an empty stage, for its cover.
	keys   *events.Staged
	byHash map[uint64]filteredDelete

	mu      sync.Mutex
	matched []filteredDelete
}

type filteredDelete struct {
	file            *source.File
	index, position int64
}

func (w *Writer) newFilteredDeletes() *filteredDeletes {
	return &filteredDeletes{keys: events.New(w.eventRules(), w.Out, w.Spill), byHash: map[uint64]filteredDelete{}}
}

func (d *filteredDeletes) add(file *source.File, rows *source.Rows) {
	encoder := d.keys.Key.NewEncoder()
	for row, hash := range keys.Hash(nil, encoder.Encode(events.Pick(rows.Vectors, d.keys.Keys))) {
		d.byHash[hash] = filteredDelete{file, rows.Index(row), rows.Position(row)}
	}
	d.keys.Cover.Add(encoder)
}

// match takes rows of the table's leaves. It is safe for concurrent use.
func (d *filteredDeletes) match(vectors []column.Vector, counts func(row int) bool) {
	hashes := keys.Hash(nil, d.keys.Key.NewEncoder().Encode(events.Pick(vectors, d.keys.Keys)))
	d.mu.Lock()
	defer d.mu.Unlock()
	for row, hash := range hashes {
		if found, isDeleted := d.byHash[hash]; isDeleted && counts(row) {
			d.matched = append(d.matched, found)
			delete(d.byHash, hash)
		}
	}
}

// checkFilteredDeletes refuses one whose key a stored or a staged row has.
func (w *Writer) checkFilteredDeletes(ctx context.Context, d *filteredDeletes, staged *events.Staged) error {
	if len(d.byHash) == 0 {
		return nil
	}
	d.keys.Cover.Close()
	files, _, err := w.Files(ctx, w.CouldMatch(d.keys))
	if err != nil {
		return err
	}
	lookup := upsert.Lookup{Staged: d.keys, Files: files, Rewriter: w.Rewriter}
	lookup.Filter = keys.NewFilter(4 * int64(len(d.byHash)))
	for hash := range d.byHash {
		lookup.Filter.Add(hash)
	}
	_, err = lookup.Run(ctx, func(rows *column.Batch, _ []upsert.Place) error {
		d.match(rows.Vectors, func(int) bool { return true })
		return nil
	})
	if err != nil {
		return err
	}
	err = staged.EachNumbered(func(vectors []column.Vector) error {
		tags := events.Numbers(&vectors[len(vectors)-1])
		d.match(vectors, func(row int) bool { return !events.Tag(tags[row]).Deletes() })
		return nil
	})
	if err != nil || d.matched == nil {
		return err
	}
	return w.refuseFilteredDeletes(d.matched)
}

// refuseFilteredDeletes returns an error for the first, which with a quarantine names them all.
func (w *Writer) refuseFilteredDeletes(matched []filteredDelete) error {
	marker := w.Plan.Load.Spec.Reading.Marker
	bad := column.ValueError{
		Row: matched[0].position - 1, Column: marker.Column, Value: "the delete",
		Problem: fmt.Sprintf("has the key of a loaded row, and values that --where leaves out; if it is meant for "+
			"that row, add OR %s IN ('%s') to the condition, "+
			"and if for another, add the column that tells them apart to --key",
			marker.Column, strings.Join(marker.Values, "', '")),
	}
	found := &source.FindingsError{First: matched[0].file.Blame(&bad)}
	for _, d := range matched {
		found.Findings.AddRow(d.file, d.index, bad)
	}
	return found
}
