package mode

import (
	"context"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// evolveSchema loads no row.
func evolveSchema(ctx context.Context, w *write.Writer) (write.Operation, error) {
	return write.Operation{}, w.RewriteAllOutdated(ctx)
}

// appendRows adds the sources' rows, in the place of the earlier ones of the files that the batch replaces.
func appendRows(ctx context.Context, w *write.Writer) (write.Operation, error) {
	operation := plainWrite(w, "Append")
	if w.Plan.ReplacesFiles() {
		if err := w.DeleteReplaced(ctx); err != nil {
			return operation, err
		}
		return operation, w.AppendRows(ctx)
	}
	if err := w.AppendRows(ctx); err != nil {
		return operation, err
	}
	return operation, w.RewriteAllOutdated(ctx)
}

// plainWrite describes a commit as Spark does that of a DataFrame's write.
func plainWrite(w *write.Writer, saveMode string) write.Operation {
	partitions := append([]string{}, w.Plan.Metadata.PartitionColumns...)
	return write.Operation{Parameters: map[string]string{"mode": saveMode, "partitionBy": table.Parameter(partitions)}}
}

// overwrite replaces all the table's rows.
func overwrite(ctx context.Context, w *write.Writer) (write.Operation, error) {
	w.Result.Attachments = append(w.Result.Attachments, remembered.Reset(w.Plan.Base.Snapshot))
	return plainWrite(w, "Overwrite"), replaceAll(ctx, w)
}

func replaceAll(ctx context.Context, w *write.Writer) error {
	files, err := w.AllFiles(ctx) // first, since they may be too many
	if err != nil {
		return err
	}
	if err := w.AppendRows(ctx); err != nil || !w.Plan.Base.Exists() {
		return err
	}
	w.Result.Txn.ReadWhere(func(protocol.Add) bool { return true })
	if len(files) == 0 {
		return nil
	}
	if err := w.Plan.Load.Spec.CheckSnapshot(w.Result.Counts.Inserted); err != nil {
		return err
	}
	return w.Remove(ctx, files)
}

// overwritePartitions replaces the partitions that the sources have rows for.
func overwritePartitions(ctx context.Context, w *write.Writer) (write.Operation, error) {
	operation := plainWrite(w, "Overwrite")
	operation.Parameters["partitionOverwriteMode"] = "Dynamic"
	if err := w.AppendRows(ctx); err != nil || !w.Plan.Base.Exists() {
		return operation, err
	}
	return operation, replacePartitions(ctx, w)
}

func replacePartitions(ctx context.Context, w *write.Writer) error {
	isReplaced, err := inWrittenPartitions(w)
	if err != nil {
		return err
	}
	replaced, others, err := w.Files(ctx, isReplaced)
	if err != nil {
		return err
	}
	if err := w.CheckRewriteOf(ctx, others); err != nil {
		return err
	}
	w.Result.Txn.ReadWhere(isReplaced)
	if len(replaced) == 0 {
		return w.RewriteOutdated(ctx, others)
	}
	if err := w.Remove(ctx, replaced); err != nil {
		return err
	}
	if w.Plan.Load.Batch.Counts.Skipped > 0 && w.PartitionsByRow() {
		w.Log.Warn("files that were loaded before are not read again, so any rows that they had in the replaced " +
			"partitions are gone; --reload reads them too")
	}
	return w.RewriteOutdated(ctx, others)
}

// inWrittenPartitions returns a test of whether a stored file is in a partition that has got new rows.
func inWrittenPartitions(w *write.Writer) (func(protocol.Add) bool, error) {
	written, err := w.Out.Wait()
	partitions := map[string]bool{}
	for _, add := range written {
		partitions[table.Parameter(add.PartitionValues)] = true
	}
	// Writers spell one value in several ways, so each is spelled again as ours are.
	// A value that no reader can parse is in none of the partitions.
	return func(add protocol.Add) bool {
		partitioner, err := w.Out.PartitionerOf(w.Rewriter.Projection, add)
		return err == nil && partitions[table.Parameter(partitioner.Values(0))]
	}, err
}
