package merge

import (
	"context"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/deletion"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
	"github.com/lakemerge/lakemerge/storage"
)

// A Deletion describes the rows to take out of a table.
type Deletion struct {
	Table string
	// Where is a condition in Spark SQL. The rows for which it is true are deleted.
	Where string
	// DryRun counts the rows, and writes nothing.
	DryRun bool

	// These are as in a [Job].
	UserMetadata string
	TempDir      string
	Memory       int64
	Resolve      storage.Resolver
	Progress     func(Progress)
}

// Delete deletes rows in one commit, or makes none if no row matches. It uses deletion vectors if the
// table has them on, and else copies the files. The report and the errors are as those of [Load].
func Delete(ctx context.Context, d Deletion) (*Report, error) {
	target, err := deletion.Target(ctx, d.target(), d.Where)
	if err != nil {
		return newReport(d.Table).end(err)
	}
	return retry(ctx, target, d.Progress, func(a *attempt, _ job.Restart) error {
		return deleteOnce(ctx, target, d.Where, a)
	})
}

func deleteOnce(ctx context.Context, target job.Target, where string, a *attempt) (err error) {
	if a.table, err = table.ForAlter(ctx, target, nil); err != nil {
		return err
	}
	d, err := deletion.New(target, where, a.table)
	if err != nil {
		return err
	}
	a.plan, a.committedAs = d.Plan, StatusDeleted
	written, err := write.Run(ctx, d.Plan, d, a.log)
	if err != nil || written.Counts.Deleted == 0 {
		return err
	}
	a.written = written
	if target.DryRun {
		return nil
	}
	if a.outcome, err = commit.Run(ctx, d.Plan, written, a.log); err != nil {
		return err
	}
	deletion.AdviseOnErasure(written, a.log)
	return nil
}

func (d Deletion) target() job.Target {
	return withDefaults(job.Target{
		Table: d.Table, Resolve: d.Resolve, DryRun: d.DryRun, UserMetadata: d.UserMetadata,
		Budget: budget.Budget{Memory: d.Memory, TempDir: d.TempDir},
	})
}
