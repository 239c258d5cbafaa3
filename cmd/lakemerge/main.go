// Lakemerge loads files into Delta Lake tables while their schema drifts.
//
// Run "lakemerge --help" for the commands, or see docs/cli.md.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
	_ "time/tzdata" // --timezone must work in an image that holds this binary alone

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// The exit codes, which schedulers depend on.
const (
	exitOK = iota
	exitRetry
	exitUsage
	exitRejected
	exitHeld
	exitBadData
)

func main() {
	cobra.EnableCommandSorting = false // the help lists commands in the order of their use
	os.Exit(run(interruptible(), os.Args[1:], os.Stdout, os.Stderr))
}

// An invocation is one run of the program.
type invocation struct {
	args           []string
	stdout, stderr *console.Stream
	json           bool
	// table is the TABLE argument, once it is known.
	table string
	// printedJSON says that standard output has its one JSON object.
	printedJSON bool
	// committed says that the table has changed.
	committed bool
	// showedHelp says that help was shown in place of the command's work.
	showedHelp bool
	// outcomes are those of the jobs that have ended.
	outcomes []outcome
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	start := time.Now()
	inv := &invocation{
		args:   args,
		stdout: console.NewStream(stdout),
		stderr: console.NewStream(stderr),
		json:   asksForJSON(args),
	}
	if peekValue(args, "log-format") == "json" {
		inv.stderr.SetStructured()
	}
	stopProfile := startProfile(inv.stderr)
	defer stopProfile()

	cmd, err := inv.execute(ctx)
	err = explainInterruption(ctx, err)
	err = inv.checkOutput(err)
	err = withoutSecrets(err)
	inv.writeMetrics(ctx, cmd, err, time.Since(start))
	if err != nil {
		if inv.json && !inv.printedJSON {
			inv.printJSON(failureJSON(cmd.Name(), inv.table, err))
		}
		inv.showError(err)
	}
	return exitCode(err)
}

func (inv *invocation) showError(err error) {
	inv.stderr.Message(console.Red, "error", err.Error(),
		console.Field{Name: "exit_code", Value: exitCode(err)})
}

// checkOutput decides what a failed write to standard output means for a command's result.
func (inv *invocation) checkOutput(err error) error {
	failure := inv.stdout.Err()
	switch {
	case failure == nil || err != nil && !errors.Is(err, failure):
		return err
	case errors.Is(failure, syscall.EPIPE): // the reader has all that it wants
		return nil
	case inv.committed: // any other exit code promises an unchanged table
		inv.stderr.Warn("the change is committed, but its report could not be written: " +
			failure.Error())
		return nil
	default:
		return failure
	}
}

// withoutSecrets keeps an error's class, and redacts a URI that it quotes, such as a misplaced argument.
func withoutSecrets(err error) error {
	if err == nil {
		return nil
	}
	return storage.Errorf(err, "%s", storage.Redact(err.Error()))
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, merge.ErrRejected):
		return exitRejected
	case errors.Is(err, merge.ErrHeld):
		return exitHeld
	case errors.Is(err, merge.ErrBadData):
		return exitBadData
	case errors.Is(err, merge.ErrUsage):
		return exitUsage
	default:
		return exitRetry
	}
}

// openSnapshot returns a version of a table, or the latest if version is nil.
func openSnapshot(ctx context.Context, uri string, version *int64) (*lake.Snapshot, error) {
	location, err := resolve.FromEnvironment()(ctx, uri)
	if err != nil {
		return nil, merge.Classify(err)
	}
	var snapshot *lake.Snapshot
	if version == nil {
		snapshot, err = lake.Open(location).Latest(ctx)
	} else {
		snapshot, err = lake.Open(location).At(ctx, *version)
	}
	return snapshot, merge.Classify(err)
}
