package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// wornTable has all that upkeep deals with. Its next commit writes a checkpoint.
func wornTable(t tester) *fixture {
	f := twoPartitions(t, "enableDeletionVectors=true", "enableChangeDataFeed=true", "checkpointInterval=2")
	f.upsert(`"id":3,"p":"b","v":"new"`)
	old := f.List("table/_delta_log")
	f.upsert(`"id":1,"p":"a","v":"new"`)
	f.upsert(`"id":4,"p":"a","v":"new"`)
	f.append(`"id":6,"p":"b","v":"new"`)
	f.Write("table/p=a/part-00000000-0000-0000-0000-000000000000.parquet", "a crashed load's")
	f.Write("table/_lakemerge/0000000000000000042.ledger", "a crashed load's")
	for _, name := range old {
		f.ages.by.Store(name, 40*day)
	}
	return f
}

func (f *fixture) clone(t tester) *fixture {
	twin := inMemory(t, f.job)
	for _, name := range f.List("") {
		twin.Write(name, f.Read(name))
		if age, ok := f.ages.by.Load(name); ok {
			twin.ages.by.Store(name, age)
		}
	}
	return twin
}

var commands = map[string]func(context.Context, upkeep.Options) error{
	"optimize": func(ctx context.Context, o upkeep.Options) error {
		_, err := upkeep.Optimize(ctx, upkeep.OptimizeOptions{Options: o})
		return err
	},
	"vacuum": func(ctx context.Context, o upkeep.Options) error {
		_, err := upkeep.Vacuum(ctx, upkeep.VacuumOptions{Options: o, Retain: forced.Retain, Force: true})
		return err
	},
	"restore": func(ctx context.Context, o upkeep.Options) error {
		_, err := upkeep.Restore(ctx, upkeep.RestoreOptions{Options: o, Version: 2})
		return err
	},
}

// state spells the rows, the number of files that hold them, and how many sources count as loaded.
func (f *fixture) state() string {
	job := merge.Job{Table: "table", Sources: []string{"in"}, Key: []string{"id"}, Resolve: f.Resolve}
	plan, err := merge.Plan(f.T.Context(), job)
	check(f.T, err)
	return fmt.Sprint(f.rows(), len(f.Adds()), plan.Files.Skipped)
}

// disturbances runs a command on copies of a table for as long as disturb reports that it got in its way.
func disturbances(t *testing.T, name string, cleansUp bool, disturb func(n int, f *fixture) (what string, err error)) {
	start := wornTable(t)
	calm := start.clone(t)
	check(t, commands[name](t.Context(), calm.options()))
	before, after, survived := start.state(), calm.state(), 0
	for n := 1; ; n++ {
		f := start.clone(t)
		what, err := disturb(n, f)
		if what == "" {
			check(t, err)
			equal(t, "the command was disturbed", n > 1, true)
			t.Logf("%d disturbances, of which the command survived %d", n-1, survived)
			return
		}
		unknown, state := errors.Is(err, lake.ErrUnknownOutcome), f.state()
		if err == nil && state != after || err != nil && state != before && (!unknown || state != after) {
			t.Fatalf("after %s, with error %v, the table is %s", what, err, state)
		}
		if slices.ContainsFunc([]error{merge.ErrUsage, merge.ErrBadData}, func(class error) bool { return errors.Is(err, class) }) {
			t.Fatalf("after %s no scheduler would retry: %v", what, err)
		}
		if err == nil {
			survived++
		} else if cleansUp && !unknown && name != "vacuum" {
			sameLines(t, "files after "+what, f.List("table"), start.List("table"))
		}
		check(t, commands[name](t.Context(), f.options()))
		equal(t, "the table after "+what+" and a rerun", f.state(), after)
		if name == "vacuum" {
			left := func(f *fixture) []string {
				return slices.DeleteFunc(f.List("table"), func(file string) bool { return file >= logName(6, "") && file < "table/_delta_log/_" })
			}
			sameLines(t, "files after "+what+" and a rerun", left(f), left(calm))
		}
	}
}

func TestEachStorageCallFailsInTurn(t *testing.T) {
	for name, command := range commands {
		for _, fault := range []storagetest.Fault{storagetest.Before, storagetest.After, storagetest.Crash} {
			t.Run(name+"/"+string(fault), func(t *testing.T) {
				t.Parallel()
				disturbances(t, name, fault != storagetest.Crash, func(n int, f *fixture) (string, error) {
					faulty := storagetest.NewFaulty(f.Through)
					faulty.FailAt(n, fault)
					err := command(t.Context(), f.via(faulty).options())
					if !faulty.Injected() {
						return "", err
					}
					return fmt.Sprint(faulty.Calls()[n-1]), err
				})
			})
		}
	}
}

func TestCancellingAtEachStep(t *testing.T) {
	for name, command := range commands {
		t.Run(name, func(t *testing.T) {
			disturbances(t, name, true, func(n int, f *fixture) (step string, _ error) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				options := f.options()
				options.Progress = func(p merge.Progress) {
					if n--; n == 0 {
						step = fmt.Sprint(p)
						cancel()
					}
				}
				err := command(ctx, options)
				return step, err
			})
		})
	}
}
