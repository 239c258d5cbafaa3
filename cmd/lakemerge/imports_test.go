package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	const root, module = "../..", "github.com/lakemerge/lakemerge/"
	layers := []string{"cmd", "merge", "lake", "storage"}
	for rank, layer := range layers {
		err := fs.WalkDir(os.DirFS(root), layer, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				target, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
				if top, _, _ := strings.Cut(target, "/"); ours && slices.Contains(layers[:rank], top) {
					t.Errorf("%s imports %s, but imports run %s", path, target, strings.Join(layers, " → "))
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}
