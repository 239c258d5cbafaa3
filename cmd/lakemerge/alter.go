package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

func alterCommand(inv *invocation) *cobra.Command {
	var a merge.Alteration
	cmd := &cobra.Command{
		Use:   "alter TABLE",
		Short: "add, rename, retype or drop columns, and set properties",
		Long: `Makes deliberate changes to a table, in one commit. It changes only metadata where
the table's features allow, and else rewrites the files that it must. A COL may
be a nested path. What the table has already is no error, so a rerun is safe.`,
		Example: `  # Add a required column
  lakemerge alter lake/orders --add priority=integer \
      --backfill priority=0 --not-null priority

  # Erase a column
  lakemerge alter lake/orders --drop customer.email --purge

  # See whether every value would fit another type
  lakemerge alter lake/orders --set-type zip=integer --dry-run`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			apply := func(ctx context.Context, job merge.Job) (*merge.Report, error) {
				a.Table, a.Memory, a.Progress = inv.table, limitMemory(a.Memory), job.Progress
				a.UserMetadata = job.UserMetadata
				return merge.Alter(ctx, a)
			}
			result := runJob(cmd.Context(), apply, merge.Job{}, inv.stderr)
			inv.reportWith(result.Report, alterSummary(result.Report)+catalogSummary(result.Catalog))
			inv.record(result)
			return result.err
		},
	}
	addColumn := func(name, typeName string) error {
		a.Add = append(a.Add, merge.NewColumn{Name: name, Type: typeName})
		return nil
	}
	addComment := func(value string) error {
		name, text, ok := strings.Cut(value, "=")
		if !ok {
			name, text = "", value
		}
		return option.Into(&a.Comment)(name, text)
	}
	addClustering := func(value string) error {
		a.ClusterBy = orEmpty(a.ClusterBy) // nil would leave the clustering as it is
		if value == "" {
			return nil
		}
		return option.List(&a.ClusterBy)(value)
	}
	addFlags(cmd, "Columns",
		flag{"add", "COL=TYPE,...", "add nullable columns", option.Types(addColumn)},
		flag{"backfill", "COL=VALUE", "put a value in the place of a column's nulls; repeat it for more",
			option.Pair("COL=VALUE, such as priority=0", option.Into(&a.Backfill))},
		listFlag("not-null", "COL,...", "forbid nulls, which no stored row may have", &a.NotNull),
		listFlag("drop-not-null", "COL,...", "allow nulls", &a.DropNotNull),
		flag{"set-type", "COL=TYPE,...", "change types, checking every stored value",
			option.Types(option.Into(&a.SetType))},
		listFlag("drop", "COL,...", "take columns out; later loads leave them out too", &a.Drop),
		switchFlag("purge", "rewrite the files that hold dropped columns, or lack a field in a map", &a.Purge),
		flag{"comment", "COL=TEXT", "describe a column, or with no COL the table; repeat it for more", addComment},
		loadFlag("rename", option.Renames(&a.Rename)),
		loadFlag("timezone", option.String(&a.Timezone)),
	)
	addFlags(cmd, "Table",
		flag{"property", "KEY=VALUE", "set or change a table property; repeat it for more",
			option.Properties(&a.Properties)},
		listFlag("unset-property", "KEY,...", "remove table properties", &a.UnsetProperties),
		flag{"cluster-by", "COL,...", "set the clustering columns, or with '' none; no row is moved", addClustering},
		switchFlag("dry-run", "check and say what would be done, and change nothing", &a.DryRun),
		loadFlag("enable-feature", option.List(&a.EnableFeatures)),
		loadFlag("catalog", option.String(&a.Catalog)),
		loadFlag("expect-schema", option.String(&a.ExpectSchema)),
		loadFlag("max-rewrite", option.Limit(&a.MaxRewrite)),
		loadFlag("target-file-size", option.Size(&a.TargetFileSize)),
		loadFlag("memory", option.Size(&a.Memory)),
		loadFlag("temp-dir", option.String(&a.TempDir)),
	)
	return cmd
}

func alterSummary(r *merge.Report) string {
	var done []string
	if r.Rows.Updated > 0 {
		done = append(done, console.Count(r.Rows.Updated, "row")+" filled")
	}
	if r.Files.Removed > 0 {
		done = append(done, console.Count(r.Files.Removed, "data file")+" rewritten")
	}
	table, work := console.Escape(r.Table), cmp.Or(strings.Join(done, ", "), "metadata only")
	switch r.Status {
	case merge.StatusUnchanged:
		return fmt.Sprintf("Nothing to alter. %s is at version %d.\n", table, *r.Version)
	case merge.StatusPlanned:
		return fmt.Sprintf("Would alter: %s. %s is at version %d; nothing was written.\n",
			work, table, *r.Version)
	case merge.StatusAltered:
		return fmt.Sprintf("Altered: %s.\n%s is at version %d.\n", work, table, *r.Version)
	default:
		return ""
	}
}
