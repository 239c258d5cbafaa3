package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
)

// provideFile writes a file, unless it is a sample, which must then have that content.
func provideFile(t *testing.T, path, content string) {
	t.Helper()
	if sample, err := os.ReadFile(path); err == nil && string(sample) != content {
		t.Errorf("the manual's copy of %s differs from it", filepath.Base(path))
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}

// bareEnvironment has the test binary on its PATH as lakemerge, and none of the machine's settings.
func bareEnvironment(more ...string) []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"AWS_EC2_METADATA_DISABLED=true", "GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull,
	}, more...)
}

func newRoot() *cobra.Command {
	nowhere := console.NewStream(io.Discard)
	return rootCommand(&invocation{stdout: nowhere, stderr: nowhere})
}

func commands() []*cobra.Command { return newRoot().Commands() }

func commandNames() (names []string) {
	for _, cmd := range commands() {
		names = append(names, cmd.Name())
	}
	return names
}
