package azure

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
	"github.com/lakemerge/lakemerge/storage/storagetest"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

// tidy deletes a file's folders once they are empty, since the suite expects no trace of a deleted file.
type tidy struct{ storage.Store }

func (s tidy) Delete(ctx context.Context, file string) error {
	err := s.Store.Delete(ctx, file)
	for dir := path.Dir(file); err == nil && dir != "." && s.Store.Delete(ctx, dir) == nil; {
		dir = path.Dir(dir)
	}
	return err
}

func TestContract(t *testing.T) {
	for name, hierarchical := range map[string]bool{"flat": false, "hierarchical": true} {
		t.Run(name, func(t *testing.T) {
			storagetest.RunContract(t, func(t *testing.T) storage.Location {
				f, cfg := newFake(t, hierarchical)
				t.Cleanup(func() {
					f.mu.Lock()
					defer f.mu.Unlock()
					if len(f.staged) > 0 {
						t.Error("blocks were left behind")
					}
				})
				store := objecttest.Must(New(cfg, "box"))
				if hierarchical {
					store = tidy{store}
				}
				return storage.Location{Store: store, Path: "root"}
			})
		})
	}
}

// list spells folders with a last slash.
func list(ctx context.Context, s storage.Store, dir string, opts storage.ListOptions) (paths []string) {
	for info, err := range s.List(ctx, dir, opts) {
		if objecttest.Must(info, err).IsDir {
			info.Path += "/"
		}
		paths = append(paths, info.Path)
	}
	return paths
}

func TestFolderEntries(t *testing.T) {
	f, cfg := newFake(t, true)
	s, ctx := open(cfg, objecttest.Quick), t.Context()
	f.blobs["in"], f.blobs["in/empty"] = entry{isFolder: true}, entry{isFolder: true}
	expect(t, "write", s.Put(ctx, "in/day/zero", nil), nil, "")
	for name, isDir := range map[string]bool{"in": true, "in/empty": true, "in/day/zero": false} {
		if info, err := s.Stat(ctx, name); err != nil || info.IsDir != isDir {
			t.Errorf("%s: got %+v, %v", name, info, err)
		}
	}
	if got := list(ctx, s, "in", storage.ListOptions{Recursive: true}); !slices.Equal(got, []string{"in/day/zero"}) {
		t.Errorf("the files are %q", got)
	}
	_, err := s.Get(ctx, "in/empty")
	expect(t, "read a folder", err, fs.ErrNotExist, "folder")
	expect(t, "write over a folder", s.Put(ctx, "in/day", nil), storage.ErrConfig, "folder")
	expect(t, "write below a file", s.Put(ctx, "in/day/zero/x", nil), storage.ErrConfig, "folder")
	expect(t, "delete a full folder", s.Delete(ctx, "in/day"), storage.ErrConfig, "not empty")
	expect(t, "delete a file", s.Delete(ctx, "in/day/zero"), nil, "")
	expect(t, "delete an empty folder", s.Delete(ctx, "in/empty"), nil, "")
	if got := list(ctx, s, "in", storage.ListOptions{}); !slices.Equal(got, []string{"in/day/"}) {
		t.Errorf("the folders left are %q", got)
	}
	f.On("list", 1, refuse(404, "PathNotFound"))
	if got := list(ctx, s, "absent", storage.ListOptions{}); got != nil {
		t.Errorf("an absent folder holds %q", got)
	}
}

func TestTheServerSkipsTheStartOfALog(t *testing.T) {
	f, cfg := newFake(t, true)
	for _, name := range []string{"07.json", "08.json", "09.json", "10.json", "11.json"} {
		f.blobs["log/"+name] = entry{data: []byte("{}")}
	}
	want, opts := []string{"log/10.json", "log/11.json"}, storage.ListOptions{After: "log/10"}
	if got := list(t.Context(), open(cfg, objecttest.Quick), "log", opts); !slices.Equal(got, want) || f.Requests() != "list" {
		t.Errorf("got %q after %s", got, f.Requests())
	}
	f.On("list", objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "startFrom", "ignored", 1)
		f.serve(w, r)
	})
	if got := list(t.Context(), open(cfg, objecttest.Quick), "log", opts); !slices.Equal(got, want) {
		t.Errorf("from a server that does not: got %q", got)
	}
}

// However an account sorts and marks its folders, a listing is that of the files alone.
func TestListingsMatchAModel(t *testing.T) {
	flat, flatConfig := newFake(t, false)
	nested, nestedConfig := newFake(t, true)
	stores := map[*fake]storage.Store{flat: open(flatConfig, objecttest.Quick), nested: open(nestedConfig, objecttest.Quick)}
	names := rapid.StringMatching(`d(/(a|a-b|a\.c|a0|-|_x|é)){1,3}`)
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		files, folders := map[string]entry{}, map[string]entry{}
		for _, name := range rapid.SliceOfN(names, 0, 12).Draw(t, "files") {
			files[name] = entry{data: make([]byte, rapid.IntRange(0, 1).Draw(t, "size"))}
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				folders[dir] = entry{isFolder: true}
			}
		}
		maps.DeleteFunc(files, func(name string, _ entry) bool { return folders[name].isFolder })
		flat.mu.Lock()
		nested.mu.Lock()
		flat.blobs, nested.blobs = maps.Clone(files), maps.Clone(files)
		maps.Copy(nested.blobs, folders)
		for _, dir := range slices.Sorted(maps.Keys(folders)) {
			if mark := rapid.SampledFrom([]string{"none", "metadata", "empty", "slash"}).Draw(t, "mark"); mark == "slash" {
				flat.blobs[dir+"/"] = entry{}
			} else if mark != "none" {
				flat.blobs[dir] = entry{isFolder: mark == "metadata"}
			}
		}
		flat.mu.Unlock()
		nested.mu.Unlock()

		opts := storage.ListOptions{
			Recursive: rapid.Bool().Draw(t, "recursive"), After: rapid.OneOf(rapid.Just(""), names).Draw(t, "after"),
			Skip: func(name string) bool { return name == "_x" },
		}
		if !opts.Recursive {
			maps.Copy(files, folders)
		}
		var want []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if name > opts.After && !strings.Contains(name, "_x") && (opts.Recursive || path.Dir(name) == "d") {
				want = append(want, name+map[bool]string{true: "/"}[files[name].isFolder])
			}
		}
		for f, s := range stores {
			if got := list(ctx, s, "d", opts); !slices.Equal(got, want) {
				t.Fatalf("hierarchical: %v\n got %q\nwant %q", f.hierarchical, got, want)
			}
		}
	})
}
