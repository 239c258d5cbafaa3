package main

import (
	"io/fs"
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
			if strings.Contains(text, "| jq ") {
				needProgram(t, "jq")
			}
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

var (
	citedTest   = regexp.MustCompile("`(?:[\\w/]+/)?((?:Test|Fuzz)[A-Z]\\w*|test_\\w+(?:\\.py)?|\\w+\\.txtar)`")
	definedTest = regexp.MustCompile(`(?m)^(?:func|def) (\w+)\(`)
)

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	const root = "../.."
	exists := map[string]bool{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && path != root && (strings.HasPrefix(name, ".") || name == "node_modules") {
			return fs.SkipDir
		}
		exists[name] = true
		if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "test_") && strings.HasSuffix(name, ".py") {
			for _, match := range definedTest.FindAllStringSubmatch(readText(t, path), -1) {
				exists[match[1]] = true
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	pages, _ := filepath.Glob(root + "/docs/*.md") // the pattern is well formed
	for _, page := range pages {
		for _, match := range citedTest.FindAllStringSubmatch(readText(t, page), -1) {
			if !exists[match[1]] {
				t.Errorf("%s names %s, and there is no such test", page, match[1])
			}
		}
	}
	_, table, _ := strings.Cut(readText(t, root+"/docs/guarantees.md"), "| Guarantee | Tests |\n|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.SplitSeq(table, "\n") {
		if !citedTest.MatchString(row) {
			t.Errorf("the guarantee %q names no test", row)
		}
	}
}
