package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/jobfile"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// minJobMemory is the least that a job must get for one more to run at once.
const minJobMemory = 64 << 20

// A task is an entry's job for one of its tables.
type task struct {
	name string
	job  merge.Job
}

// runAll does every job, whatever becomes of the others, and returns the outcomes in the file's order.
func (f *runFlags) runAll(
	ctx context.Context, inv *invocation, do jobFunc, entries []jobfile.Entry,
) []outcome {
	var tasks []task
	var mostMemory int64 // that any one job would take alone
	standard := defaultMemory()
	for _, entry := range entries {
		mostMemory = max(mostMemory, cmp.Or(entry.Job.Memory, standard))
		for _, table := range entry.Tables {
			entry.Job.Table = table
			tasks = append(tasks, task{entry.Name, entry.Job})
		}
	}
	budget := limitMemory(cmp.Or(f.memory, mostMemory))
	affordable := budget / minJobMemory
	queues := splitIntoQueues(ctx, tasks, f.parallel > 1 && affordable > 1)
	workers := min(f.parallel, int64(len(queues)), max(affordable, 1))
	if workers < f.parallel && affordable < min(f.parallel, int64(len(tasks))) {
		allowed := console.Count(workers, "table")
		inv.stderr.Note("the memory allows " + allowed + " at once; raise --memory for more")
	}

	unlessInterrupted := func(ctx context.Context, job merge.Job) (*merge.Report, error) {
		if err := ctx.Err(); err != nil {
			return &merge.Report{Table: job.Table, Status: merge.StatusFailed}, err
		}
		return do(ctx, job)
	}
	outcomes := make([]outcome, len(tasks))
	var showing sync.Mutex
	var group errgroup.Group
	group.SetLimit(int(workers))
	for _, queue := range queues {
		group.Go(func() error {
			for _, at := range queue {
				t := tasks[at]
				t.job.Memory = min(cmp.Or(t.job.Memory, budget), budget/workers)
				log := inv.stderr.WithSubject(t.name)
				log.Interactive = log.Interactive && workers == 1 // bars would overwrite each other
				outcomes[at] = runJob(ctx, unlessInterrupted, t.job, log)
				outcomes[at].Name = t.name
				showing.Lock()
				inv.showOutcome(outcomes[at])
				showing.Unlock()
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the outcomes
	return outcomes
}

// splitIntoQueues returns lists of tasks that must each run in order: one for each table, however
// it is spelled, or else one for all.
func splitIntoQueues(ctx context.Context, tasks []task, byTable bool) (queues [][]int) {
	locate := resolve.FromEnvironment()
	queueOf := map[string]int{}
	for at, t := range tasks {
		var table string
		if byTable {
			// Tables that cannot be located share a queue, in which their jobs will say why.
			if location, err := locate(ctx, t.job.Table); err == nil {
				table = location.String()
			}
		}
		if _, ok := queueOf[table]; !ok {
			queueOf[table] = len(queues)
			queues = append(queues, nil)
		}
		queues[queueOf[table]] = append(queues[queueOf[table]], at)
	}
	return queues
}

type runSummary[T any] struct {
	Tables []T     `json:"tables"`
	Error  *string `json:"error"`
}

type listedEntry struct {
	Name  string  `json:"name"`
	Group *string `json:"group"`
	// Table is a string, or a list of them for an entry with several tables.
	Table any `json:"table"`
}

func (inv *invocation) listEntries(entries []jobfile.Entry) {
	listed := make([]listedEntry, len(entries))
	rows := [][]string{{"name", "group", "table"}}
	for i, entry := range entries {
		listed[i] = listedEntry{Name: entry.Name, Table: entry.Tables}
		if len(entry.Tables) == 1 {
			listed[i].Table = entry.Tables[0]
		}
		if entry.Group != "" {
			listed[i].Group = &entry.Group
		}
		for _, table := range entry.Tables {
			rows = append(rows, []string{entry.Name, entry.Group, table})
		}
	}
	inv.answer(runSummary[listedEntry]{Tables: listed}, strings.Join(console.Align(rows), "\n")+"\n")
}

// showOutcome prints what a load alone would, as soon as the table is done. Its JSON waits for the
// summary.
func (inv *invocation) showOutcome(o outcome) {
	one := &invocation{stdout: inv.stdout, stderr: inv.stderr.WithSubject(o.Name), json: inv.json}
	if inv.json {
		one.stdout = console.NewStream(io.Discard)
	} else {
		inv.stdout.Heading("== " + console.Escape(o.Name))
	}
	one.report(o.Report)
	if o.err != nil {
		one.showError(o.err)
	} else if inv.json && !inv.stderr.IsStructured() { // a scheduler's log shows how far the run is
		line := strings.ReplaceAll(strings.TrimSpace(summary(o.Report)), "\n", " ")
		one.stderr.Message(console.Faint, "done", line)
	}
	inv.record(o)
}

// summarize lists the outcomes, and returns an error of the class that decides the exit code.
func (inv *invocation) summarize(outcomes []outcome) error {
	rows := [][]string{{"name", "table", "status", "version", "changes", "files", "rows"}}
	for _, o := range outcomes {
		var version, files, counts string
		if o.Version != nil {
			version = fmt.Sprint(*o.Version)
		}
		if o.err == nil && o.Status != merge.StatusUnchanged {
			files, counts = console.Number(o.Files.Loaded), rowCounts(o.Rows)
		}
		changes := console.Number(len(o.Changes))
		rows = append(rows, []string{o.Name, o.Table, string(o.Status), version, changes, files, counts})
	}
	err := failureOf(outcomes)
	inv.answer(runSummary[outcome]{outcomes, errorText(err)}, "\n"+strings.Join(console.Align(rows), "\n")+"\n")
	return err
}

// failureOf names the entries that failed, and wraps the error with the lowest exit code.
// That is 1 if any table may be retried.
func failureOf(outcomes []outcome) error {
	const mostNamed = 10
	var deciding error
	var failed []string
	for _, o := range outcomes {
		if o.err == nil {
			continue
		}
		if deciding == nil || exitCode(o.err) < exitCode(deciding) {
			deciding = o.err
		}
		failed = append(failed, fmt.Sprintf("%s (exit %d)", o.Name, exitCode(o.err)))
	}
	if deciding == nil {
		return nil
	}
	count := fmt.Sprintf("%d of %s", len(failed), console.Count(len(outcomes), "table"))
	if len(failed) > mostNamed {
		failed = append(failed[:mostNamed], "and more")
	}
	return storage.Errorf(deciding, "%s did not succeed: %s", count, strings.Join(failed, ", "))
}
