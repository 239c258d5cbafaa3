package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch enters a new folder with these files, and links written as "link>target".
func scratch(t *testing.T, entries ...string) storage.Location {
	t.Chdir(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, ">")
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		if isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(name), 0o666))
		}
	}
	root, err := Locate(".")
	must(t, err)
	return root
}

func onDisk(t *testing.T) (names []string) {
	must(t, filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, filepath.ToSlash(name))
		return err
	}))
	return names[1:]
}

func TestContract(t *testing.T) {
	storagetest.RunContract(t, func(t *testing.T) storage.Location { return scratch(t).Join("root") })
}

func TestLocate(t *testing.T) {
	root := scratch(t, "real/sub/file", "link>real/sub", "chain>link", "dangling>real/later")
	must(t, os.Symlink(root.Join("real").String(), "absolute"))
	for spelling, want := range map[string]string{
		"./real//sub/":        "real/sub",
		"chain/file":          "real/sub/file",
		"link/../new/table":   "real/new/table",
		"new/../link/new":     "real/sub/new",
		"dangling/table":      "real/later/table",
		"absolute/sub":        "real/sub",
		root.String() + "/./": "",
	} {
		if got, err := Locate(spelling); err != nil || got != root.Join(want) || !filepath.IsAbs(got.String()) {
			t.Errorf("%s: got %v, %v; want %s", spelling, got, err, want)
		}
	}
}

func TestWrongPathsAreConfigurationErrors(t *testing.T) {
	root := scratch(t, "file", "dir/file", "loop>loop", "dangling>nowhere")
	store, ctx := root.Store, t.Context()
	locate := func(path string) error { _, err := Locate(path); return err }
	get := func(path string) error { _, err := store.Get(ctx, root.Join(path).Path); return err }
	var listErr error
	for _, err := range store.List(ctx, root.Join("file").Path, storage.ListOptions{}) {
		listErr = err
	}
	for i, err := range []error{
		locate(""), locate("a\x00"), locate("loop"), locate("file/table"), locate(strings.Repeat("x", 300)),
		get("file/below"), get("dir"), listErr,
		store.Put(ctx, root.Join("file/a/b").Path, nil), store.Put(ctx, root.Join("dangling/a").Path, nil),
		store.Put(ctx, root.Join("dir").Path, nil), store.PutIfAbsent(ctx, root.Join("dir").Path, nil),
		store.Put(ctx, root.Join("new", strings.Repeat("x", 300), "a").Path, nil), store.Delete(ctx, root.Join("dir").Path),
	} {
		if !errors.Is(err, storage.ErrConfig) || errors.Is(err, fs.ErrExist) || strings.Contains(err.Error(), temporaryPrefix) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
	if got := onDisk(t); len(got) != 5 {
		t.Errorf("left behind: %v", got)
	}
}

func TestListFollowsLinksWithoutLooping(t *testing.T) {
	root := scratch(t, "in/file", "out/file", "unrelated", "in/alias>file", "in/out>../out", "in/out2>../out",
		"in/self>.", "in/up>..", "out/back>../in", "in/dangling>nowhere", "in/loop>loop")
	var got []string
	for info, err := range root.Store.List(t.Context(), root.Join("in").Path, storage.ListOptions{Recursive: true}) {
		must(t, err)
		got = append(got, strings.ReplaceAll(info.Path+">"+info.Target, root.Path+"/", ""))
	}
	if want := []string{"in/alias>in/file", "in/file>", "in/out/file>out/file"}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestAnOpenReaderNoticesAChange(t *testing.T) {
	file := scratch(t, "file").Join("file")
	info, err := file.Store.Stat(t.Context(), file.Path)
	must(t, err)
	reader, err := file.Store.Open(t.Context(), info)
	must(t, err)
	defer reader.Close()
	_, err = reader.ReadAt(make([]byte, 2), 0)
	must(t, err)
	must(t, os.Truncate("file", 1))
	if _, err := reader.ReadAt(make([]byte, 2), 2); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestAReplacementWithTheSameTimeAndSizeIsANewVersion(t *testing.T) {
	file := scratch(t, "old", "new").Join("old")
	before, err := file.Store.Stat(t.Context(), file.Path)
	must(t, err)
	must(t, os.Chtimes("new", before.Modified, before.Modified))
	must(t, os.Rename("new", "old"))
	if after, err := file.Store.Stat(t.Context(), file.Path); err != nil || after.Version == before.Version {
		t.Errorf("got %+v, %v after %+v", after, err, before)
	}
}

func TestCleaningUpLeavesOnlyWhatWasThere(t *testing.T) {
	root := scratch(t)
	must(t, os.Mkdir("mine", 0o777))
	store, ctx, table := root.Store, t.Context(), root.Join("mine/table")
	writer, err := store.Create(ctx, table.Join("a=1/b=2/part").Path)
	must(t, err)
	commit := table.Join("log/0").Path
	must(t, store.PutIfAbsent(ctx, commit, nil))
	if err := store.PutIfAbsent(ctx, commit, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	writer.Abort()
	if got := onDisk(t); !slices.Equal(got, []string{"mine", "mine/table", "mine/table/log", "mine/table/log/0"}) {
		t.Errorf("after Abort: %v", got)
	}
	must(t, store.Delete(ctx, commit))
	if got := onDisk(t); !slices.Equal(got, []string{"mine"}) {
		t.Errorf("after Delete: %v", got)
	}
}

func TestCleaningUpNeverFailsARacer(t *testing.T) {
	table := scratch(t).Join("a/b/table")
	var racers sync.WaitGroup
	for i := range 8 {
		process := &store{}
		racers.Go(func() {
			for range 300 {
				writer, err := process.Create(t.Context(), table.Join(fmt.Sprint(i)).Path)
				if err != nil {
					t.Error(err)
					return
				}
				writer.Abort()
			}
		})
	}
	racers.Wait()
}

func TestReplacingAFileDropsHadoopsChecksum(t *testing.T) {
	dir := t.TempDir()
	checksum := filepath.Join(dir, "._last_checkpoint.crc")
	if err := os.WriteFile(checksum, []byte("of the old content"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Locate(filepath.Join(dir, "_last_checkpoint"))
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Store.Put(t.Context(), file.Path, []byte("{}")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(checksum); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the checksum is still there: %v", err)
	}
}
