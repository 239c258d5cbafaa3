package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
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

func runCommand() *command {
	f := &runFlags{parameters: map[string]string{}, parallel: 1}
	return &command{
		name: "run", operands: []string{"JOB.yaml"}, summary: "load the tables that a job file lists",
		about: `Loads each table that a YAML file lists, with the flags of load as its keys:

  defaults:
    on: {narrow: upcast}
  tables:
    - name: orders
      table: s3://lake/orders
      sources: [drop/orders/${DAY}]
      key: [id]

Paths are relative to the file. One table's failure does not stop the others.
The exit code is 1 if any table may be retried, else the lowest of the failures'.`,
		examples: []example{
			{"Load every table, four at a time", "nightly.yaml --parallel 4"},
			{"Load one group for one day", "nightly.yaml --only sales --set DAY=2026-01-31"},
			{"Watch for drift, and write nothing", "nightly.yaml --plan --metrics-file drift.prom"},
		},
		groups: []flagGroup{{"Tables", []flag{
			{"only", "NAME,...", "take only the entries with these names or groups", addList(&f.only)},
			{"set", "NAME=VALUE", "fill ${NAME}, before the environment does; repeat it for more", f.setParameter},
			switchFlag("plan", "show what each load would do, and write nothing", &f.plan),
			switchFlag("list", "check the file and list its entries, and touch no table", &f.list),
		}}, {"Resources", []flag{
			{"parallel", "N", "work on up to N tables at once (default 1)", f.setParallel},
			{"memory", "SIZE", "the memory that they share (default: the most that an entry asks for)", f.setMemory},
		}}, monitoringFlags},
		failed: func(_ string, err error) any { return runSummary[outcome]{[]outcome{}, errorText(err)} },
		run: func(ctx context.Context, inv *invocation, operands []string) error {
			entries, err := f.read(inv, operands[0])
			if err == nil {
				entries, err = selectEntries(entries, f.only)
			}
			switch {
			case err != nil:
				return err
			case f.list:
				inv.listEntries(entries)
				return nil
			case f.plan:
				return inv.summarize(f.runAll(ctx, inv, merge.Plan, entries))
			default:
				return inv.summarize(f.runAll(ctx, inv, merge.Load, entries))
			}
		},
	}
}

func (f *runFlags) setParameter(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return errors.New("write it as NAME=VALUE, such as DAY=2026-01-31")
	}
	f.parameters[name] = value
	return nil
}

func (f *runFlags) setParallel(value string) (err error) {
	if f.parallel, err = option.ParseCount(value); err != nil || f.parallel == 0 {
		return errors.New("give a whole number, 1 or more")
	}
	return nil
}

func (f *runFlags) setMemory(value string) error {
	var job merge.Job
	memory, _ := option.Find("memory")
	err := memory.Set(&job, value)
	f.memory = job.Memory
	return err
}

func (f *runFlags) read(inv *invocation, path string) ([]jobfile.Entry, error) {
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
	options := jobfile.Options{Path: path, Lookup: lookup, Nearest: closest}
	for _, own := range runCommand().flags() {
		options.RunFlags = append(options.RunFlags, own.name)
	}
	entries, err := jobfile.Parse(content, options)
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if err == nil || !strings.Contains(string(content), "${"+name) { // a mistake may have kept it from being looked up
			inv.stderr.Message(console.Yellow, "warning", "--set "+name+" has no effect, since no entry uses ${"+name+"}")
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

// selectEntries keeps, in the file's order, the entries whose name or group is wanted. With no wish it keeps all.
func selectEntries(entries []jobfile.Entry, wanted []string) ([]jobfile.Entry, error) {
	var known []string
	for _, entry := range entries {
		known = append(known, entry.Name, cmp.Or(entry.Group, entry.Name))
	}
	for _, word := range wanted {
		if !slices.Contains(known, word) {
			return nil, usagef("--only: no entry has the name or group %q; did you mean %s? --list shows them all", word, closest(word, known))
		}
	}
	return slices.DeleteFunc(entries, func(entry jobfile.Entry) bool {
		return len(wanted) > 0 && !slices.Contains(wanted, entry.Name) && !slices.Contains(wanted, entry.Group)
	}), nil
}
