package merge

import (
	"cmp"
	"context"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/mode"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// Validate returns the [ErrUsage] with which [Load] would refuse the job whatever its table and its sources hold.
// It turns to no store.
func (j Job) Validate() error {
	spec, err := job.New(j.options(false))
	if err != nil {
		return Classify(err)
	}
	if _, _, err := protocol.ForNewTable(protocol.Type{}, spec.Properties, spec.Features); err != nil {
		return fault.Usage("--enable-feature: %w", err)
	}
	// Without sources, only the patterns are read.
	_, err = discover.Find(context.Background(), nil, nil, discover.Options{Pattern: spec.Pattern, Ignore: spec.Ignore})
	return err
}

// options hands a job to the first stage, with the default sizes.
func (j Job) options(dryRun bool) job.Options {
	on := make(map[string]string, len(j.On))
	for kind, action := range j.On {
		on[string(kind)] = string(action)
	}
	var derived []derive.Column
	for _, c := range j.Derive {
		derived = append(derived, derive.Column(c))
	}
	return job.Options{
		Target: withDefaults(job.Target{
			Table: j.Table, Resolve: j.Resolve, DryRun: dryRun, UserMetadata: j.UserMetadata,
			Properties: j.Properties, Features: j.EnableFeatures, Catalog: j.Catalog,
			ExpectSchema: j.ExpectSchema, EmptyPartitionAsNull: j.EmptyPartitionAsNull,
			TargetFileSize: j.TargetFileSize, MaxRewrite: j.MaxRewrite,
			Budget: budget.Budget{Memory: j.Memory, TempDir: j.TempDir},
		}),

		Sources: j.Sources, Pattern: j.Pattern, ResolveSource: j.ResolveSource, Format: j.Format,
		Ignore: j.Ignore, MinAge: j.MinAge, FileOrder: string(j.FileOrder), Archive: j.Archive,
		NoFolderColumns: j.NoFolderColumns, NormalizeNames: j.NormalizeNames, FeedName: string(j.Feed),
		Reload: j.Reload, Copies: string(j.Copies), Changed: string(j.Changed), MaxFiles: j.MaxFiles,
		Shard: (*job.Shard)(j.Shard),

		ModeName: string(j.Mode), Modes: mode.All(), StageDir: j.StageDir,
		Key: j.Key, InsertOnly: j.InsertOnly, OrderBy: splitNames(j.OrderBy), Dedupe: string(j.Dedupe),
		DeleteWhen: j.DeleteWhen.marker(), DeleteMissing: j.DeleteMissing, AllowEmpty: j.AllowEmpty,

		On: on, Strict: j.Strict, Review: j.Review, Rename: j.Rename, ColumnOrder: string(j.ColumnOrder),
		Cast: j.Cast, Include: j.Include, Exclude: j.Exclude, Derive: derived, Where: j.Where,
		Timezone: j.Timezone, TruncateNanos: j.TruncateNanos, PartitionBy: j.PartitionBy, Lineage: j.Lineage,

		Text: j.Text.options(), Quarantine: j.Text.Quarantine, MaxBadRows: j.Text.MaxBadRows, Rescue: j.Rescue,
	}
}

// splitNames cuts a list at the commas that no backslash protects.
func splitNames(list string) (names []string) {
	if list == "" {
		return nil
	}
	for part := range strings.SplitSeq(list, ",") {
		if last := len(names) - 1; last >= 0 && strings.HasSuffix(names[last], `\`) {
			names[last] = strings.TrimSuffix(names[last], `\`) + "," + part
		} else {
			names = append(names, part)
		}
	}
	return names
}

func (m *DeleteMarker) marker() *source.Marker {
	if m == nil {
		return nil
	}
	return &source.Marker{Column: m.Column, Values: m.Values}
}

func (o TextOptions) options() text.Options {
	return text.Options{
		Delimiter: o.Delimiter, Quote: o.Quote, Escape: o.Escape, Comment: o.Comment, Encoding: o.Encoding,
		Decimal: o.Decimal, DateFormat: o.DateFormat, TimestampFormat: o.TimestampFormat, Null: o.Null,
		SkipRows: o.SkipRows, NoHeader: o.NoHeader, SkipUnits: o.SkipUnits,
		SkipFooter: o.SkipFooter, NoFooter: o.NoFooter, Columns: o.Columns,
		Records: o.Records, Sheet: o.Sheet,
	}
}

func withDefaults(t job.Target) job.Target {
	t.TargetFileSize = cmp.Or(t.TargetFileSize, DefaultTargetFileSize)
	t.MaxRewrite = cmp.Or(t.MaxRewrite, DefaultMaxRewrite)
	t.Budget.Memory = cmp.Or(t.Budget.Memory, DefaultMemory)
	return t
}

// FormatNames lists the values of Job.Format as a phrase, for help texts.
func FormatNames() string { return source.FormatNames() }

// FeedNames lists the values of Job.Feed as a phrase, for help texts.
func FeedNames() string { return job.FeedNames() }

// ModeNames lists the values of Job.Mode as a phrase, for help texts.
func ModeNames() string { return job.ModeNames(mode.All()) }
