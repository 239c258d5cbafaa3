package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)([^\n]*)\n\n```(yaml|console)\n(.*?)^```$")
	yamlName    = regexp.MustCompile("`([^` ]+\\.yaml)`")
	prompt      = regexp.MustCompile(`(?m)^\$ `)
)

// TestManualExamples runs a page's console blocks in order, beside the samples. In their output "..." stands for any text.
// A YAML block is the file that the line above it names.
func TestManualExamples(t *testing.T) {
	bash := needProgram(t, "bash")
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text := readText(t, page)
		if !strings.Contains(text, "```console") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(samplesDir)); err != nil {
				t.Fatal(err)
			}
			blocks := fencedBlock.FindAllStringSubmatch(strings.ReplaceAll(text, "```\n\n```", "```\n\n\n\n```"), -1)
			if want := strings.Count(text, "```yaml") + strings.Count(text, "```console"); len(blocks) != want || want == 0 {
				t.Fatalf("found %d of %d examples", len(blocks), want)
			}
			for _, block := range blocks {
				if block[2] == "yaml" {
					provideFile(t, filepath.Join(dir, yamlName.FindStringSubmatch(block[1])[1]), block[3])
					continue
				}
				for _, example := range prompt.Split(block[3], -1)[1:] {
					line, want, _ := strings.Cut(example, "\n")
					shell := exec.Command(bash, "-c", line)
					shell.Dir, shell.Env = dir, bareEnvironment()
					got, _ := shell.CombinedOutput()
					if !regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + `$`).Match(got) {
						t.Errorf("$ %s\n%s\nbut the manual has\n%s", line, got, want)
					}
				}
			}
		})
	}
}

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
	return append([]string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0"}, more...)
}
