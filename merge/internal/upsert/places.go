package upsert

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A Place names a stored row that a Lookup has found. It is never negative.
type Place = rowRef

// NewRow stands for the Place of an event that is inserted.
const NewRow Place = -1

// Places say to which rows some events go, which spares their merge the join.
// No two may go to one row.
type Places struct {
	targets []*target
	// pairs holds each event's tag, with its ordinal, and its place.
	pairs *spill.Bucket
}

// Stage adds rows to a merge's events, each with its tag and its place.
func (p *Places) Stage(
	ctx context.Context, staged *events.Staged, vectors []column.Vector, tags, places []int64,
) error {
	numbered := events.Numbered(tags, staged.Count)
	pairs := []column.Vector{column.Longs(numbered), column.Longs(places)}
	if err := spill.Scatter(ctx, pairs, []spill.Share{{Bucket: p.pairs}}, 1); err != nil {
		return err
	}
	return staged.Add(ctx, vectors, tags)
}

// takePlaces records what a join would find.
func (m *Merge) takePlaces(ctx context.Context, places *Places) error {
	copy(m.targets, places.targets)
	return places.pairs.Drain(func(b *column.Batch) error {
		var found matches
		tags := events.Numbers(&b.Vectors[0])
		for i, place := range events.Numbers(&b.Vectors[1]) {
			switch tag := events.Tag(tags[i]); {
			case place == NewRow:
				m.inserts.Add(uint64(tag.Number()))
				found.counts.Inserted++
			case tag.Deletes():
				found.deleted = append(found.deleted, place)
			default:
				found.update(place, []events.Tag{tag})
			}
		}
		return m.recordMatches(ctx, &found)
	})
}
