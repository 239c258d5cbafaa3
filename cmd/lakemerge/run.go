package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/jobfile"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

// runFlags are the flags of the run command.
type runFlags struct {
	only       []string
	parameters map[string]string
	plan, list bool
	parallel   int64
	memory     int64
}

func runCommand(inv *invocation) *cobra.Command {
	f := &runFlags{parameters: map[string]string{}, parallel: 1}
	cmd := &cobra.Command{
		Use:   "run JOB.yaml",
		Short: "load the tables that a job file lists",
		Long: `Loads each table that a YAML file lists, with the flags of load as its keys:

  defaults:
    on: {narrow: upcast}
  tables:
    - name: orders
      table: s3://lake/orders
      sources: [drop/orders/${DAY}]
      key: [id]

Paths are relative to the file. One table's failure does not stop the others.
The exit code is 1 if any table may be retried, else the lowest of the failures'.`,
		Example: `  # Load every table, four at a time
  lakemerge run nightly.yaml --parallel 4

  # Load one group for one day
  lakemerge run nightly.yaml --only sales --set DAY=2026-01-31

  # Watch for drift, and write nothing
  lakemerge run nightly.yaml --plan --metrics-file drift.prom`,
		RunE: func(cmd *cobra.Command, operands []string) error { return f.run(cmd, inv, operands[0]) },
	}
	addFlags(cmd, "Tables",
		listFlag("only", "NAME,...", "take only the entries with these names or groups", &f.only),
		flag{"set", "NAME=VALUE", "fill ${NAME}, before the environment does; repeat it for more",
			option.Pair("NAME=VALUE, such as DAY=2026-01-31", f.setParameter)},
		switchFlag("plan", "show what each load would do, and write nothing", &f.plan),
		switchFlag("list", "check the file and list its entries, and touch no table", &f.list),
	)
	addFlags(cmd, "Resources",
		flag{"parallel", "N", "work on up to N tables at once (default 1)", option.Positive(&f.parallel)},
		flag{"memory", "SIZE",
			"the memory that they share (default: the most that an entry asks for)", option.Size(&f.memory)},
	)
	addFlags(cmd, "Monitoring", metricsFlag())
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, inv *invocation, path string) error {
	entries, err := f.read(inv, path, flagNames(cmd))
	if err != nil {
		return err
	}
	if entries, err = selectEntries(entries, f.only); err != nil {
		return err
	}
	if f.list {
		inv.listEntries(entries)
		return nil
	}
	do := merge.Load
	if f.plan {
		do = merge.Plan
	}
	return inv.summarize(f.runAll(cmd.Context(), inv, do, entries))
}

func (f *runFlags) setParameter(name, value string) error {
	f.parameters[name] = value
	return nil
}

func (f *runFlags) read(inv *invocation, path string, ownFlags []string) ([]jobfile.Entry, error) {
	content, err := readJobFile(path)
	if err != nil {
		return nil, err
	}
	unused := maps.Clone(f.parameters)
	lookup := func(name string) (string, bool) {
		if value, ok := f.parameters[name]; ok {
			delete(unused, name)
			return value, true
		}
		return os.LookupEnv(name)
	}
	options := jobfile.Options{Path: path, Lookup: lookup, Nearest: closest, RunFlags: ownFlags}
	entries, err := jobfile.Parse(content, options)
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		// A mistake in the file may have kept the name from being looked up.
		if err == nil || !strings.Contains(string(content), "${"+name) {
			inv.stderr.Warn("--set " + name + " has no effect, since no entry uses ${" + name + "}")
		}
	}
	if err != nil {
		return nil, usageError{err}
	}
	return entries, nil
}

func readJobFile(path string) (content []byte, err error) {
	if strings.Contains(path, "://") {
		return nil, usagef("the job file is a URI; copy it to this machine, and give its path")
	}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, jobfile.MaxSize+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usagef("cannot read the job file %s: %w; check the path", path, failure.Err)
	}
	return content, err
}

// selectEntries keeps the entries whose name or group is wanted, or all if none is.
func selectEntries(entries []jobfile.Entry, wanted []string) ([]jobfile.Entry, error) {
	if len(wanted) == 0 {
		return entries, nil
	}
	var known []string
	for _, entry := range entries {
		known = append(known, entry.Name, cmp.Or(entry.Group, entry.Name))
	}
	for _, word := range wanted {
		if !slices.Contains(known, word) {
			return nil, usagef("--only: no entry has the name or group %q; "+
				"did you mean %s? --list shows them all", word, closest(word, known))
		}
	}
	return slices.DeleteFunc(entries, func(entry jobfile.Entry) bool {
		return !slices.Contains(wanted, entry.Name) && !slices.Contains(wanted, entry.Group)
	}), nil
}
