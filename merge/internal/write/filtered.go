package write

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// filteredDeletes are those that --where leaves out for their other values. That is right while no
// loaded row has their key. If one has, to apply the delete and to drop it would both be guesses.
type filteredDeletes struct {
	// keys is an empty stage, for its cover.
	keys  *events.Staged
	files []*source.File
	// waiting has each delete as its key's hash, its place in files, its index and its position.
	waiting *spill.Bucket

	mu sync.Mutex
	// byHash holds those that are being looked for.
	byHash  map[uint64][]filteredDelete
	matched []filteredDelete
}

type filteredDelete struct {
	file            *source.File
	index, position int64
}

func (w *Writer) newFilteredDeletes() *filteredDeletes {
	return &filteredDeletes{
		keys:    events.New(w.eventRules(), w.Out, w.Spill),
		waiting: w.Spill.NewBucket(column.BatchOfLongs(nil, nil, nil, nil)),
		byHash:  map[uint64][]filteredDelete{},
	}
}

func (d *filteredDeletes) add(file *source.File, rows *source.Rows) error {
	if len(d.files) == 0 || d.files[len(d.files)-1] != file {
		d.files = append(d.files, file)
	}
	var hashes, files, indexes, positions []int64
	encoder := d.keys.Key.NewEncoder()
	for row, hash := range keys.Hash(nil, encoder.Encode(events.Pick(rows.Vectors, d.keys.Keys))) {
		hashes, files = append(hashes, int64(hash)), append(files, int64(len(d.files)-1))
		indexes, positions = append(indexes, rows.Index(row)), append(positions, rows.Position(row))
	}
	d.keys.Cover.Add(encoder)
	return d.waiting.Add(column.BatchOfLongs(hashes, files, indexes, positions))
}

// enter puts a batch of those that wait into byHash.
func (d *filteredDeletes) enter(batch *column.Batch) error {
	hashes, files := events.Numbers(&batch.Vectors[0]), events.Numbers(&batch.Vectors[1])
	indexes, positions := events.Numbers(&batch.Vectors[2]), events.Numbers(&batch.Vectors[3])
	for row, hash := range hashes {
		entered := filteredDelete{d.files[files[row]], indexes[row], positions[row]}
		d.byHash[uint64(hash)] = append(d.byHash[uint64(hash)], entered)
	}
	return nil
}

// match takes rows of the table's leaves. It is safe for concurrent use.
func (d *filteredDeletes) match(vectors []column.Vector, counts func(row int) bool) {
	hashes := keys.Hash(nil, d.keys.Key.NewEncoder().Encode(events.Pick(vectors, d.keys.Keys)))
	d.mu.Lock()
	defer d.mu.Unlock()
	for row, hash := range hashes {
		if found, isDeleted := d.byHash[hash]; isDeleted && counts(row) {
			d.matched = append(d.matched, found...)
			delete(d.byHash, hash)
		}
	}
}

// checkFilteredDeletes refuses one whose key a stored or a staged row has. It looks for as many
// at a time as fit in memory.
func (w *Writer) checkFilteredDeletes(ctx context.Context, d *filteredDeletes, staged *events.Staged) error {
	const entryBytes = 112 // in byHash, with room for the map to grow
	left, _ := d.waiting.Size()
	if left == 0 {
		return nil
	}
	d.keys.Cover.Close()
	files, _, err := w.Files(ctx, w.CouldMatch(d.keys))
	if err != nil {
		return err
	}
	// Without a quarantine, most is 0.
	for ; left > 0 && int64(len(d.matched)) <= w.refusals.most; left, _ = d.waiting.Size() {
		clear(d.byHash)
		if err := d.waiting.Cut(w.Out.Budget.Index()/entryBytes, math.MaxInt64).Drain(d.enter); err != nil {
			return err
		}
		if err := w.matchFilteredDeletes(ctx, d, files, staged); err != nil {
			return err
		}
	}
	if d.matched == nil {
		return nil
	}
	return w.refuseFilteredDeletes(d.matched)
}

func (w *Writer) matchFilteredDeletes(
	ctx context.Context, d *filteredDeletes, files []protocol.Add, staged *events.Staged,
) error {
	lookup := upsert.Lookup{Staged: d.keys, Files: files, Rewriter: w.Rewriter}
	lookup.Filter = keys.NewFilter(4 * int64(len(d.byHash)))
	for hash := range d.byHash {
		lookup.Filter.Add(hash)
	}
	_, err := lookup.Run(ctx, func(rows *column.Batch, _ []upsert.Place) error {
		d.match(rows.Vectors, func(int) bool { return true })
		return nil
	})
	if err != nil {
		return err
	}
	return staged.EachNumbered(func(vectors []column.Vector) error {
		tags := events.Numbers(&vectors[len(vectors)-1])
		d.match(vectors, func(row int) bool { return !events.Tag(tags[row]).Deletes() })
		return context.Cause(ctx)
	})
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
	if w.quarantine != nil && int64(len(matched)) > w.refusals.most {
		return tooManyRefusals(matched[0].file, bad, w.refusals.most)
	}
	found := &source.FindingsError{First: matched[0].file.Blame(&bad)}
	for _, d := range matched {
		found.Findings.AddRow(d.file, d.index, bad)
	}
	return found
}
