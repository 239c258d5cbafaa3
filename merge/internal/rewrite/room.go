package rewrite

import (
	"context"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/output"
)

// A Forecast tells which files the commit would get for a stored one.
type Forecast struct {
	// Readded says that it returns, as a copy or with a deletion vector.
	Readded bool
	// Moved and Changes are set if they get rows in its partition.
	Moved   *output.Sink
	Changes *output.Changes
}

// CheckRoom refuses, before any of the files is replaced, a commit that has no room for what takes
// their place. Most may turn out to stay as they are, so if they could be too many it asks about each.
func (r *Rewriter) CheckRoom(
	ctx context.Context, files []protocol.Add, foresee func(i int, f *lake.DataFile) (Forecast, error),
) error {
	if r.Table.CanReplace(len(files)) {
		return nil
	}
	r.Progress.Begin("finding the files to rewrite", output.TotalSize(files))
	var readded atomic.Int64
	return r.Each(ctx, files, nil, func(i int, f *lake.DataFile) error {
		forecast, err := foresee(i, f)
		if err != nil {
			return err
		}
		if forecast.Readded {
			readded.Add(1)
		}
		if err := r.reservePartition(f, forecast); err != nil {
			return err
		}
		return r.Table.CheckRoomFor(int(readded.Load()))
	})
}

func (r *Rewriter) reservePartition(f *lake.DataFile, forecast Forecast) error {
	if forecast.Moved == nil && forecast.Changes == nil {
		return nil
	}
	partition, err := r.partitioner(f)
	if err == nil && forecast.Moved != nil {
		err = forecast.Moved.Reserve(partition)
	}
	if err == nil && forecast.Changes != nil {
		err = forecast.Changes.Reserve(partition)
	}
	return err
}
