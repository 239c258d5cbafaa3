package output

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// A round is some partitions whose rows wait in one bucket, and are sorted out when a sink closes.
// Thousands of buckets would each go to disk a few rows at a time, and the list of those pieces
// would grow with the rows.
type round struct {
	partitions []*partition
	// rows has all the table's leaves.
	rows   *spill.Bucket
	picked []int32
}

// place decides where the rows of a batch's new partitions wait. It has rows of so many in all.
func (s *Sink) place(fresh []*partition, touched int) {
	// Rows that come in the order of their partitions make long pieces as they are.
	const few = 16
	size := s.table.Budget.Partitions(len(s.table.Leaves))
	if touched <= few || len(s.partitions) <= size {
		return
	}
	for _, p := range fresh {
		if len(s.rounds) == 0 || len(s.rounds[len(s.rounds)-1].partitions) == size {
			shape := column.NewBatch(s.table.Schema)
			s.rounds = append(s.rounds, &round{rows: s.store.NewBucket(shape)})
		}
		p.round = s.rounds[len(s.rounds)-1]
		p.round.partitions = append(p.round.partitions, p)
	}
}

// putOff copies the picked rows of the partitions that are in a round, and returns the others.
func (s *Sink) putOff(ctx context.Context, batch *column.Batch, touched []*partition) ([]*partition, error) {
	others := touched[:0]
	for _, p := range touched {
		if p.round == nil {
			others = append(others, p)
			continue
		}
		p.round.picked = append(p.round.picked, p.picked...)
		p.picked = nil
	}
	var shares []spill.Share
	for _, r := range s.rounds {
		if r.picked != nil {
			shares = append(shares, spill.Share{Bucket: r.rows, Rows: r.picked})
			r.picked = nil
		}
	}
	if shares == nil {
		return others, nil
	}
	return others, spill.Scatter(ctx, batch.Vectors[:len(s.table.Leaves)], shares, s.table.Budget.Workers())
}

// writeRound gives a round's rows to their partitions, and writes those.
func (s *Sink) writeRound(ctx context.Context, r *round) error {
	for _, p := range r.partitions {
		p.round = nil
	}
	write := func(batch *column.Batch) error { return s.Write(ctx, batch, nil) }
	if err := r.rows.TakeEach(ctx, groupRows, s.table.Budget.Batch(), write); err != nil {
		return err
	}
	return s.finish(ctx, r.partitions)
}
