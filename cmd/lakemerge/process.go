package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake"
)

var errInterrupted = errors.New("interrupted by a signal")

// duplicateWindow is the time in which a further signal counts as the first: timeout(1), and any
// wrapper that passes on what its group was sent, deliver each signal twice.
const duplicateWindow = 500 * time.Millisecond

// interruptible returns a context that the first SIGINT or SIGTERM cancels, so that the job
// can remove its files. A second one ends the process at once.
func interruptible() context.Context {
	signal.Ignore(syscall.SIGPIPE) // a closed log must not end a job midway; the write fails instead
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first := time.Now()
		cancel()
		for next := range signals {
			if time.Since(first) >= duplicateWindow {
				os.Exit(128 + int(next.(syscall.Signal)))
			}
		}
	}()
	return ctx
}

// explainInterruption replaces the error of the step that was cancelled, unless it was the commit.
func explainInterruption(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, lake.ErrUnknownOutcome) {
		return errInterrupted
	}
	return err
}

// startProfile writes a CPU profile to the file that LAKEMERGE_CPUPROFILE names, if any.
func startProfile(stderr *console.Stream) (stop func()) {
	path := os.Getenv("LAKEMERGE_CPUPROFILE")
	if path == "" {
		return func() {}
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	return func() {
		if err == nil {
			pprof.StopCPUProfile()
			err = file.Close()
		}
		if err != nil {
			stderr.Warn("no CPU profile was written: " + err.Error())
		}
	}
}
