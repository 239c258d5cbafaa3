package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers is the order of docs/internals/architecture.md. A package imports only from its own layer and from later ones.
// It is in the layer whose name is the longest start of its path.
var layers = []string{
	"cmd",
	"merge/upkeep", "merge/downstream", "merge",
	"merge/internal/register", "merge/internal/archive", "merge/internal/commit",
	"merge/internal/alter", "merge/internal/deletion", "merge/internal/mode", "merge/internal/write",
	"merge/internal/hold", "merge/internal/plan",
	"merge/internal/batch", "merge/internal/table",
	"merge/internal/job",
	"merge/internal",
	"lake", "internal", "lake/protocol",
	"storage",
	"testdata",
}

func layerOf(t *testing.T, pkg string) int {
	for dir := pkg; dir != "."; dir = path.Dir(dir) {
		if rank := slices.Index(layers, dir); rank >= 0 {
			return rank
		}
	}
	t.Fatalf("%s is in no layer", pkg)
	return 0
}

func TestImportsRunOneWay(t *testing.T) {
	const root, module = "../..", "github.com/lakemerge/lakemerge/"
	check := func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := layerOf(t, path.Dir(name))
		if strings.HasSuffix(name, "_test.go") { // a test may use all of its own top folder
			top, _, _ := strings.Cut(name, "/")
			own = slices.IndexFunc(layers, func(layer string) bool { return strings.HasPrefix(layer, top) })
		}
		for _, spec := range file.Imports {
			target, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if ours && layerOf(t, target) < own {
				t.Errorf("%s imports %s, which is in an earlier layer than %s", name, target, layers[own])
			}
		}
		return nil
	}
	for _, top := range []string{"cmd", "merge", "lake", "internal", "storage"} {
		if err := fs.WalkDir(os.DirFS(root), top, check); err != nil {
			t.Error(err)
		}
	}
}
