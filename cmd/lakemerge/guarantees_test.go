package main

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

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
