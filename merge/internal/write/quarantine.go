package write

import (
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

func newLimit(l *plan.Load) *quarantine.Limit {
	return &quarantine.Limit{Most: l.Spec.MaxBadRows, Used: int64(len(l.Batch.Unreadable))}
}

func newQuarantine(spec *job.Spec, limit *quarantine.Limit) *quarantine.Buffer {
	return &quarantine.Buffer{
		Folder: spec.QuarantineFolder, Table: spec.Location.String(),
		Limit: limit, Budget: spec.Budget,
	}
}

// quarantineAttachment publishes the bad rows before the commit, so that none is lost.
// They stay after a failure, since a racing twin's commit may rest on the same files.
func quarantineAttachment(buffer *quarantine.Buffer, log *job.Log) attachment.Attachment {
	return attachment.Attachment{
		Prepare: func(ctx context.Context, _ *lake.Txn) error {
			defer buffer.Close()
			return publish(ctx, buffer, log)
		},
		Abort: func(context.Context) error {
			buffer.Close()
			return nil
		},
	}
}

func publish(ctx context.Context, buffer *quarantine.Buffer, log *job.Log) error {
	files, err := buffer.Publish(ctx)
	for _, uri := range files {
		log.Note("the rows that were set aside are in %s", uri)
	}
	for _, name := range buffer.Partial {
		log.Warn("%s: the quarantine lacks some values of the rows that it marks as partial, since they may be "+
			"masked or left out; keep the file until those rows are mended", name)
	}
	return err
}

// rejecter returns where a source's bad rows go, or nil if they fail the load.
func (w *Writer) rejecter(o *source.Open) source.Rejecter {
	if w.quarantine == nil {
		return nil
	}
	l := w.Plan.Load
	if l.Spec.ReplacesRows() && w.Plan.Base.Exists() || slices.Contains(l.Batch.Replaced, o.URI) {
		return func(row text.BadRow) error {
			return fault.BadData("%s. This load replaces stored rows, so one that --quarantine set aside "+
				"would look deleted; mend the source", quarantine.Describe(o.File, row))
		}
	}
	return func(row text.BadRow) error { return w.quarantine.Add(o.File, row) }
}

// countingRescued returns a visitor that also counts the rows with rescued values.
func (w *Writer) countingRescued(o *source.Open, visit source.Visitor) source.Visitor {
	return func(rows *source.Rows) error {
		if err := visit(rows); err != nil || rows.AreFilteredDeletes {
			return err
		}
		w.Result.Rescued += int64(len(rows.Rescued))
		for _, row := range rows.Rescued {
			describe := func() string {
				return quarantine.Describe(o.File, text.BadRow{Line: rows.Position(row), Reason: "it has a value to rescue"})
			}
			if err := w.badRows.Count(describe); err != nil {
				return err
			}
		}
		return nil
	}
}

// QuarantineAlone sets aside the bad rows of a first load that has no column to make a table of, and counts them.
func QuarantineAlone(ctx context.Context, l *plan.Load, log *job.Log) (int64, error) {
	if l.Spec.Quarantine == "" || !l.Spec.Mode.ReadsRows() {
		return 0, nil
	}
	buffer := newQuarantine(l.Spec, newLimit(l))
	defer buffer.Close()
	if err := l.Sources.ReadBadRows(ctx, buffer.Add); err != nil {
		return 0, err
	}
	if l.Spec.DryRun {
		return buffer.Rows(), nil
	}
	return buffer.Rows(), publish(ctx, buffer, log)
}
