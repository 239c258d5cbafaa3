// Package downstream carries a table's changes to other systems: its schema as SQL, and its rows as
// JSON events or as a Fabric Open Mirroring folder. It talks to no database or broker.
//
// Each function takes the version of the table at which its range ends. Errors are in the classes
// of package merge.
package downstream

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/ddl"
	"github.com/lakemerge/lakemerge/merge/internal/mode"
)

// A Target is a table in a SQL system.
type Target struct {
	// Dialect is spark, postgres, mysql, sqlserver or oracle.
	Dialect string
	// Name is table or schema.table, with double quotes around a part that holds a dot.
	// It defaults to the name of the Delta table's folder.
	Name string
}

// Check refuses a dialect or a name that is not valid.
func (t Target) Check() error {
	if err := ddl.CheckDialect(t.Dialect); err != nil {
		return err
	}
	_, err := t.name("")
	return err
}

func (t Target) name(folder string) (ddl.Name, error) {
	if t.Name == "" {
		return ddl.Name{path.Base(folder)}, nil
	}
	return ddl.ParseName(t.Name)
}

func (t Target) render(folder string, script ddl.Script) (text string, err error) {
	if script.Name, err = t.name(folder); err != nil {
		return "", err
	}
	return script.Text(t.Dialect)
}

// Create returns the script that creates the target with the columns of a version.
func (t Target) Create(table *lake.Snapshot) (string, error) {
	step := ddl.Step{Version: table.Version(), After: table.Metadata()}
	script := ddl.Script{Steps: []ddl.Step{step}, Version: step.Version, Final: step.After}
	return t.render(table.Table().Location().Path, script)
}

// Alter returns the script that makes the schema changes of the commits from a version on. Version
// 0 creates the target.
func (t Target) Alter(ctx context.Context, table *lake.Snapshot, from int64) (string, error) {
	script := ddl.Script{Version: table.Version(), Final: table.Metadata()}
	for r, err := range table.Revisions(ctx, from) {
		if err != nil {
			return "", merge.Classify(err)
		}
		step := ddl.Step{Version: r.Version, Backfill: backfillOf(r.Info), Restores: isRestore(r.Info)}
		if isAlter(r.Info) {
			step.Zone = r.Info.Parameters["timezone"]
		}
		if !r.Redefines() && len(step.Backfill) == 0 {
			continue
		}
		step.After = r.After.Metadata()
		if r.Before != nil {
			step.Before = new(r.Before.Metadata())
		}
		if step.ReplacesRows, err = replacesAllRows(ctx, r); err != nil {
			return "", merge.Classify(err)
		}
		script.Steps = append(script.Steps, step)
	}
	return t.render(table.Table().Location().Path, script)
}

// Planned returns the script for the change that merge.Plan reports for a job, as the table's next
// version. It is empty if the columns stay as they are.
func (t Target) Planned(job merge.Job, plan *merge.Report) (string, error) {
	if plan.After == nil {
		return "", t.Check()
	}
	replaces := mode.Named(string(job.Mode)).ReplacesAll()
	step := ddl.Step{Before: plan.Before, After: *plan.After, ReplacesRows: replaces}
	if plan.Version != nil {
		step.Version = *plan.Version + 1
	}
	script := ddl.Script{Steps: []ddl.Step{step}, Version: step.Version, Final: step.After, Planned: true}
	return t.render(folderOf(job.Table), script)
}

// folderOf returns a path that ends in the name of a table's folder, as its location will.
func folderOf(table string) string {
	if !strings.Contains(table, "://") {
		if absolute, err := filepath.Abs(table); err == nil {
			return filepath.ToSlash(absolute)
		}
	} else if uri, err := url.Parse(table); err == nil && uri.Scheme == "file" {
		return path.Clean(uri.Path)
	}
	return table
}
