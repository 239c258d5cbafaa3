package write

import (
	"bytes"
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

func (a *appender) appendParquet(ctx context.Context, o *source.Open) (err error) {
	queued := false
	for group := 0; group < o.Parquet.RowGroups() && err == nil; group++ {
		var partitioner *output.Partitioner
		if a.canSplice(ctx, o, group) {
			partitioner, err = a.onlyPartition(ctx, o, group)
		}
		switch {
		case err != nil:
		case partitioner == nil:
			err = o.ReadGroup(ctx, group, a.writer.countingRescued(o, a.visitor(ctx, o)), a.writer.rejecter(o))
		default:
			queued = true
			err = a.sink.WriteGroup(ctx, partitioner, a.splice(ctx, o, group))
		}
	}
	switch {
	case queued && err == nil:
		return a.sink.After(ctx, o.Finish, o.Close)
	case queued:
		_ = a.sink.After(ctx, nil, o.Close) // the first failure is the one to report
		return err
	}
	defer o.Close()
	if err != nil {
		return err
	}
	return o.Finish()
}

// canSplice reports whether a row group makes a good one for the table as it is. Others are combined or cut.
func (a *appender) canSplice(ctx context.Context, o *source.Open, group int) bool {
	w, f := a.writer, o.Parquet
	if w.changes != nil || o.NeedsEachRow() {
		return false
	}
	_, rows := f.GroupRows(group)
	fileSize := w.Plan.Target.TargetFileSize
	wellSized := rows > 0 && f.GroupSize(group) <= fileSize+fileSize/4 && (a.lone || output.IsFullGroup(f, group))
	return wellSized && o.KeepsGroup(ctx, group) && w.meetsRulesAsIs(ctx, o, group) && !w.hasBadRow(ctx, o, group)
}

var errSeveralPartitions = errors.New("the row group spans several partitions")

// onlyPartition returns a partitioner for the one partition that all the rows of a row group are in, or nil.
func (a *appender) onlyPartition(ctx context.Context, o *source.Open, group int) (*output.Partitioner, error) {
	out := a.writer.Out
	firstRows := make([]column.Vector, len(out.PartitionLeaves))
	for i, leaf := range out.PartitionLeaves {
		firstRow := &firstRows[i]
		*firstRow = out.Leaves[leaf].NewVector()
		err := o.Parquet.EachOf(ctx, group, o.GroupFeeds[leaf], firstRow.Empty(), func(_ int64, read *column.Vector) error {
			rows := *read
			if err := out.Admit(leaf, &rows); err != nil {
				return err
			}
			if len(firstRow.Def) == 0 {
				firstRow.AppendRange(column.ViewOf(&rows), 0, 1)
			}
			if !repeats(&rows, firstRow) {
				return errSeveralPartitions
			}
			return nil
		})
		if errors.Is(err, errSeveralPartitions) {
			return nil, nil
		} else if err != nil {
			return nil, a.writer.blameSplice(o, err)
		}
	}
	return a.to.Partitioner(func(i int) *column.Vector { return &firstRows[i] }), nil
}

// repeats reports whether every row of a flat vector is the same as the given one.
func repeats(rows, row *column.Vector) bool {
	if column.Count(rows.Def, row.Def[0]) != len(rows.Def) {
		return false
	}
	for i := range rows.Values.Len() {
		if !bytes.Equal(rows.Values.Bytes(i), row.Values.Bytes(0)) {
			return false
		}
	}
	return true
}

func (a *appender) splice(ctx context.Context, o *source.Open, group int) output.Group {
	_, rows := o.Parquet.GroupRows(group)
	a.rows += rows
	blame := func(err error) error { return a.writer.blameSplice(o, err) }
	from := output.Copy{File: o.Parquet, Group: group, Feeds: o.GroupFeeds, Layout: a.layout, Blame: blame}
	return a.to.Copied(ctx, from, o.Parquet.Copy)
}

// blameSplice is Blame for a spliced row group. A splice cannot leave a bad row out, so a load that
// could go on without it starts again.
func (w *Writer) blameSplice(o *source.Open, err error) error {
	_, isBadRow := errors.AsType[*column.ValueError](err)
	spec := w.Plan.Load.Spec
	if isBadRow && (spec.Quarantine != "" || spec.Rescue) && !spec.Restarts.Has(job.CheckGroups) {
		return job.RestartError{Reason: job.CheckGroups}
	}
	return o.Blame(err)
}

// hasBadRow reports whether a row group has a flaw, or fails a cast or a NOT NULL.
// It looks only after an earlier attempt has met such a row in a splice.
func (w *Writer) hasBadRow(ctx context.Context, o *source.Open, group int) bool {
	if !w.Plan.Load.Spec.Restarts.Has(job.CheckGroups) {
		return false
	}
	for i, leaf := range w.Out.Leaves {
		err := o.Parquet.EachOf(ctx, group, o.GroupFeeds[i], leaf.NewVector(), func(_ int64, rows *column.Vector) error {
			return w.Out.Admit(i, new(*rows))
		})
		if err != nil {
			return true
		}
	}
	return false
}
