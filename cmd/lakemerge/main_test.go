package main

import (
	"context"
	"os"
	"strings"
	"testing"
)

func TestInterruptedLoadSaysSoAndLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr strings.Builder
	table := t.TempDir()
	code := run(ctx, []string{"load", table, samplesDir + "/orders", "--json"}, &stdout, &stderr)
	entries, _ := os.ReadDir(table)
	if code != exitRetry || len(entries) != 0 || !strings.Contains(stdout.String(), `"error":"interrupted`) || !strings.HasPrefix(stderr.String(), "error: interrupted") {
		t.Errorf("got %d, %v, %s, %s", code, entries, &stdout, &stderr)
	}
}
