package merge

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/merge/internal/alter"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/write"
	"github.com/lakemerge/lakemerge/storage"
)

// An Alteration describes deliberate changes to a table. Columns are named as in a [Job], by any name that they
// have had. Types may hold char(n) and varchar(n). What the table has already is no error, so it may be run again.
type Alteration struct {
	Table string

	// Add puts nullable columns last in their structs.
	Add []NewColumn
	// Drop takes columns out, and keeps later loads from adding them again.
	Drop []string
	// Purge also takes the bytes of all dropped columns out of the live data files,
	// and gives their maps all their fields.
	Purge bool
	// Rename maps names to new ones. Sources with either name land in the column from then on.
	Rename map[string]string
	// SetType maps columns to types, to which each stored value must convert exactly.
	SetType map[string]string
	// Backfill maps columns to the value, as text, that takes the place of their nulls.
	Backfill map[string]string
	// NotNull forbids nulls, which no stored row may have, and DropNotNull allows them.
	NotNull, DropNotNull []string
	// Comment maps columns, or "" for the table, to comments. An empty one is removed.
	Comment map[string]string
	// ClusterBy, unless it is nil, replaces the clustering columns; an empty list leaves none. No row is moved.
	ClusterBy []string

	// Properties are set or changed. The stored rows must meet a new CHECK constraint.
	Properties      map[string]string
	UnsetProperties []string

	// DryRun does all but write.
	DryRun bool

	// These are as in a [Job]. Timezone is that of the wall-clock times in SetType and Backfill.
	Catalog                            string
	EnableFeatures                     []string
	ExpectSchema, Timezone, TempDir    string
	UserMetadata                       string
	TargetFileSize, MaxRewrite, Memory int64
	Resolve                            storage.Resolver
	Progress                           func(Progress)
}

// A NewColumn is a column, or a field of a struct, to add.
type NewColumn struct{ Name, Type string }

// Alter makes an alteration in one commit. It changes only metadata where the table's features allow that,
// and else rewrites the files that it must. The report and the errors are as those of [Load].
func Alter(ctx context.Context, alteration Alteration) (*Report, error) {
	spec, err := alter.New(ctx, alteration.target(), alteration.edits())
	if err != nil {
		return newReport(alteration.Table).end(err)
	}
	return retry(ctx, spec.Target, alteration.Progress, func(a *attempt, _ job.Restart) error {
		if err := alterOnce(ctx, spec, a); err != nil {
			return err
		}
		spec.AdviseOnErasure(a.plan, a.log)
		return nil
	})
}

// alterOnce takes an alteration through the stages that it shares with a load.
func alterOnce(ctx context.Context, spec *alter.Spec, a *attempt) (err error) {
	a.committedAs = StatusAltered
	if a.table, err = table.ForAlter(ctx, spec.Target, spec.UnsetProperties); err != nil {
		return err
	}
	if a.plan, err = spec.Plan(ctx, a.table, a.log); err != nil {
		return err
	}
	if err := write.CheckRewrite(ctx, a.plan, a.log); err != nil {
		return err
	}
	a.written, err = write.Run(ctx, a.plan, spec, a.log)
	if errors.Is(err, alter.ErrNothingToDo) {
		a.plan = a.plan.WithoutChanges()
		return nil
	}
	if err != nil || spec.Target.DryRun {
		return err
	}
	a.outcome, err = commit.Run(ctx, a.plan, a.written, a.log)
	return err
}

func (a Alteration) target() job.Target {
	return withDefaults(job.Target{
		Table: a.Table, Resolve: a.Resolve, DryRun: a.DryRun, Catalog: a.Catalog, UserMetadata: a.UserMetadata,
		Properties: a.Properties, Features: a.EnableFeatures, ExpectSchema: a.ExpectSchema,
		TargetFileSize: a.TargetFileSize, MaxRewrite: a.MaxRewrite,
		Budget: budget.Budget{Memory: a.Memory, TempDir: a.TempDir},
	})
}

func (a Alteration) edits() alter.Edits {
	edits := alter.Edits{
		Drop: a.Drop, Purge: a.Purge, Rename: a.Rename, SetType: a.SetType, Backfill: a.Backfill,
		NotNull: a.NotNull, DropNotNull: a.DropNotNull, Comment: a.Comment, ClusterBy: a.ClusterBy,
		UnsetProperties: a.UnsetProperties, Timezone: a.Timezone,
	}
	for _, added := range a.Add {
		edits.Add = append(edits.Add, alter.Column(added))
	}
	return edits
}
