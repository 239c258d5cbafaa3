package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)([^\n]*)\n\n```(yaml|console)\n(.*?)^```$")
	yamlName    = regexp.MustCompile("`([^` ]+\\.yaml)`")
	prompt      = regexp.MustCompile(`(?m)^\$ `)
)

func manualPages() []string {
	pages, _ := filepath.Glob("../../docs/*.md") // the patterns are well formed
	internals, _ := filepath.Glob("../../docs/internals/*.md")
	return slices.Concat(pages, internals, []string{"../../README.md", "../../CHANGELOG.md"})
}

// TestManualExamples runs a page's console blocks in order, beside the samples. In their output "..." stands for any text.
// A YAML block is the file that the line above it names.
func TestManualExamples(t *testing.T) {
	bash := needProgram(t, "bash")
	for _, page := range manualPages() {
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
	for _, page := range manualPages() {
		for _, match := range citedTest.FindAllStringSubmatch(readText(t, page), -1) {
			if !exists[match[1]] {
				t.Errorf("%s names %s, and there is no such test", page, match[1])
			}
		}
	}
	_, table, _ := strings.Cut(readText(t, root+"/docs/internals/guarantees.md"), "| Guarantee | Tests |\n|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.SplitSeq(table, "\n") {
		if !citedTest.MatchString(row) {
			t.Errorf("the guarantee %q names no test", row)
		}
	}
}

var (
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range manualPages() {
		for _, link := range localLink.FindAllStringSubmatch(readText(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readText(t, target), -1), isAnchor) {
				t.Errorf("%s links to %s#%s, which is not there", page, link[1], anchor)
			}
		}
	}
}

// The provider's tests run the example.
func TestTheDAGOfTheRecipesIsTheExample(t *testing.T) {
	_, dag, _ := strings.Cut(readText(t, "../../integration/airflow/example_dags/lakemerge_catalog.py"), "\n\n")
	if !strings.Contains(readText(t, "../../docs/recipes.md"), "```python\n"+dag+"```") {
		t.Errorf("docs/recipes.md lacks this DAG:\n%s", dag)
	}
}
